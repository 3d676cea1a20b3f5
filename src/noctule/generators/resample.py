"""New workloads from an old log, by drawing each user's weeks again."""

from collections import Counter, defaultdict
from dataclasses import replace
from operator import attrgetter

from numpy.random import Generator

from noctule.generators.recipes import MAX_JOBS, Count
from noctule.generators.ties import UNTIED, tie_copies
from noctule.model.errors import InputError
from noctule.model.units import WEEK
from noctule.model.workload import JobSpec, Workload


def resample(rng: Generator, *, log: Workload, weeks: Count | None = None) -> Workload:
    """A log resampled by user and week.

    In each new week, each user does again what they did in one week of the log, drawn uniformly
    with replacement; that may be nothing. Jobs keep their weekday and hour, so the cycles, each
    user's habits and the mean load carry over. Jobs without a user count as one user.
    """
    origin = log.jobs[0].submit if log.jobs else 0.0
    logged = int((log.jobs[-1].submit - origin) // WEEK) if log.jobs else 0
    if logged < 2:
        raise InputError(f"{log.name}: resampling needs a log of two whole weeks or more.")
    weeks = weeks or logged
    activity: dict[str | None, dict[int, list[JobSpec]]] = defaultdict(lambda: defaultdict(list))
    unused = 0
    for job in log.jobs:
        week = int((job.submit - origin) // WEEK)
        activity[job.user][week].append(job)
        unused += week == logged
    if weeks * max(len(log.jobs) / logged, len(activity)) > MAX_JOBS:
        raise InputError(f"the recipe would give over {MAX_JOBS:,} jobs; ask for fewer weeks.")

    drawn = [
        (old, [replace(job, submit=job.submit - origin + (week - source) * WEEK) for job in old])
        for by_week in activity.values()
        for week, source in enumerate(rng.integers(logged, size=weeks).tolist())
        if (old := by_week.get(source))
    ]
    jobs = sorted((job for _, copies in drawn for job in copies), key=attrgetter("submit"))
    for number, job in enumerate(jobs, 1):
        job.id = str(number)
    untied = sum(tie_copies(old, copies, f"-{at}") for at, (old, copies) in enumerate(drawn))
    note = (
        f"Resampled from the {logged} whole weeks of {log.name}, which leaves out its last "
        f"{unused:,} jobs and the {log.dropped.total():,} rows that reading it dropped."
    )
    resampled = Workload(
        jobs, log.nodes, changed=+Counter({UNTIED: untied}), notes=[*log.notes, note]
    )
    resampled.calendar = log.calendar and log.calendar.from_time(origin)
    return resampled
