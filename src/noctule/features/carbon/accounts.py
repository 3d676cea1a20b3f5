"""Grams and cost: the integral of power times a series, for the machine, its jobs and users."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import pairwise
from operator import itemgetter, mul, sub

from noctule.features.carbon.kinds import Kind
from noctule.metrics.schedule import Window
from noctule.model.job import Job
from noctule.model.record import Record, Table
from noctule.model.series import Series

USERS = "user_accounts"
_KWH = 3.6e6


def machine_figures(
    kind: Kind, series: Series, power: Sequence[Sequence[float]], window: Window
) -> dict[str, float | None]:
    """From rows of time, watts and the watts under jobs, each of which holds until the next."""
    first, last = window
    times = [first if t < first else last if t > last else t for t in map(itemgetter(0), power)]
    seconds = list(map(sub, times[1:], times))
    weights = [b - a for a, b in pairwise(series.totals(times))]
    figures: dict[str, float | None] = {}
    for prefix, column in ("", 1), ("work_", 2):
        watts = list(map(itemgetter(column), power))
        total, joules = sum(map(mul, watts, weights)), sum(map(mul, watts, seconds))
        figures[prefix + kind.total] = total / kind.joules
        figures[prefix + kind.mean] = total / joules if joules else None
    return figures


def job_totals(kind: Kind, series: Series, record: Record) -> dict[Job, float]:
    """Over all of each job's attempts."""
    draws, mean, totals = record.draws or {}, series.mean, {}
    for job in record.jobs:
        total = 0.0
        for attempt in job.attempts:
            joules = attempt.energy or 0.0
            if (pieces := draws.get(attempt)) and (whole := sum(map(itemgetter(2), pieces))):
                total += sum(own * mean(start, end) for start, end, own in pieces) * joules / whole
            else:
                total += joules * mean(attempt.start, attempt.end)
        totals[job] = total / kind.joules
    return totals


def user_table(record: Record, columns: Sequence[str]) -> Table:
    """The sums of these columns of jobs for each user, the largest first."""
    jobs: defaultdict[str, list[Job]] = defaultdict(list)
    for job in record.jobs:
        jobs[job.user or ""].append(job)
    rows: list[Sequence[object]] = [
        (
            *(user, len(own), sum([a.energy or 0.0 for job in own for a in job.attempts]) / _KWH),
            *(sum(map(record.columns[name].__getitem__, own)) for name in columns),
        )
        for user, own in jobs.items()
    ]
    return Table(("user", "jobs", "kwh", *columns), sorted(rows, key=itemgetter(3), reverse=True))
