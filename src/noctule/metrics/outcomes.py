"""What a mean hides: the jobs that did not complete, and those that starved."""

from collections.abc import Mapping, Sequence
from hashlib import sha256
from math import inf
from typing import Any

from noctule.metrics.courses import course_of
from noctule.model.job import State
from noctule.model.record import Record

COUNTS = ("jobs", "rejected", "killed", "timed_out", "failed", "starved")
"""Shown with the means wherever runs stand side by side."""
JOB_SET = "job_set"
STARVED_SECONDS = 200_000.0
STARVED_FACTOR = 10


def starving_wait(p95_wait: float | None) -> float:
    """A job starved if it waited longer than this."""
    return max(STARVED_SECONDS, STARVED_FACTOR * (p95_wait or 0.0))


def count_starved(record: Record, summary: Mapping[str, Any]) -> int:
    """Among the jobs that the run's summary measures."""
    first, last = summary.get("window_start", -inf), summary.get("window_end", inf)
    bar = starving_wait(summary["p95_wait"])
    return sum(
        job.attempts[-1].start - job.submit > bar and course_of(job).start - job.submit > bar
        for job in record.jobs
        if job.attempts and first <= job.submit < last
    )


def job_set(jobs: Sequence[tuple[str, str, int, str]]) -> str:
    """A mark that two runs share only if they ran the same jobs, and each to the same ending.

    Each job is its workload's name, its id, its size and its final state. The name counts only
    where there are several, since Batsim makes up its own.
    """
    several = len({job[0] for job in jobs}) > 1
    lines = sorted(
        f"{workload if several else ''}!{name} {size:.0f} {state}"
        for workload, name, size, state in jobs
        if state != State.REJECTED
    )
    # The letter keeps a spreadsheet from reading it as a number.
    return "j" + sha256("\n".join(lines).encode(errors="replace")).hexdigest()[:15]


def fates(figures: Mapping[Any, Any]) -> str:
    """The jobs that were rejected, killed or starved, in words; empty if none was.

    >>> fates({"jobs": 438, "rejected": 118, "killed": 0, "starved": 1})
    '118 rejected, 1 starved'
    """
    counts = {key: figures.get(key) or 0 for key in ("rejected", "killed", "starved")}
    return ", ".join(f"{count:,.10g} {key}" for key, count in counts.items() if count > 0)
