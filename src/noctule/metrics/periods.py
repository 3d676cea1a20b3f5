"""One run, measured period by period. A job counts in the period of its submission."""

from bisect import bisect_left, bisect_right
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any

from noctule.metrics import jobs as per_job
from noctule.metrics.machine import bounded_window
from noctule.metrics.resources import holdings_of, least_gpu_needs, resource_figures
from noctule.metrics.schedule import Schedule, Window, schedule_of
from noctule.metrics.summary import schedules, summarize_schedules
from noctule.model.record import Record


def period_of(time: float, start: float, length: float) -> int:
    """The index of the period that holds `time`, from 0."""
    index = int((time - start) // length)  # which rounding may have put one off its edges
    return index + (time >= start + (index + 1) * length) - (time < start + index * length)


def by_period(
    record: Record, start: float, length: float, window: Window | None, tau: float, starving: float
) -> Iterator[tuple[int, dict[str, Any]]]:
    """The index and the figures of each period in which a measured job was submitted.

    Together they cover what the run's own summary covers: each lasts until the next one begins,
    and the last until the end of the run or of `window`.
    """
    ran, attempts, submissions, _ = schedules(record)
    first, last = bounded_window(window, submissions, [*attempts.end, *submissions])
    measured = (t for t in submissions if window is None or first <= t < last)
    indices = sorted({period_of(time, start, length) for time in measured}) or [0]
    cuts = [start + index * length for index in indices[1:]]
    members: list[list[Any]] = [[] for _ in indices]
    own: list[list[int]] = [[] for _ in indices]
    overlapping: list[list[int]] = [[] for _ in indices]
    for job in record.jobs:
        members[bisect_right(cuts, job.submit)].append(job)
    for row, submit in enumerate(ran.submit):
        own[bisect_right(cuts, submit)].append(row)
    for row, (begins, ends) in enumerate(zip(attempts.start, attempts.end, strict=True)):
        for at in range(bisect_right(cuts, begins), bisect_left(cuts, ends) + 1):
            overlapping[at].append(row)
    holdings = holdings_of(record, attempts.widths) if record.portions else []
    least = least_gpu_needs(holdings)
    for at, span in enumerate(zip([first, *cuts], [*cuts, last], strict=True)):
        submitted, jobs = [job.submit for job in members[at]], _rows(ran, own[at])
        chosen = schedule_of(jobs, window)
        figures = summarize_schedules(
            chosen,
            _rows(attempts, overlapping[at]),
            submissions=submitted,
            states=Counter(job.state for job in members[at]),
            nodes=record.nodes,
            window=span,
            tau=tau,
            chosen=True,
        )
        if record.portions:
            held = [holdings[row] for row in overlapping[at]]
            figures |= resource_figures(record.portions, held, span, least)
        figures["makespan"] = max(jobs.end) - min(submitted) if jobs.end else None
        figures["starved"] = sum(wait > starving for wait in per_job.waits(chosen))
        yield indices[at], figures | {"area_in_window": sum(per_job.areas(chosen))}


def _rows(table: Schedule, rows: Sequence[int]) -> Schedule:
    columns: list[Any] = [None if c is None else [c[row] for row in rows] for c in table]
    return Schedule(*columns)
