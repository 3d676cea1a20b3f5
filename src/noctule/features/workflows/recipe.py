"""The recipe `workflows`: one workflow, submitted again and again."""

from collections import Counter
from dataclasses import replace
from typing import Literal

import numpy as np
from numpy.random import Generator

from noctule.generators.recipes import MAX_JOBS, Count, Duration
from noctule.model.errors import InputError
from noctule.model.tasks import WORKFLOW, is_task
from noctule.model.workload import JobSpec, Workload


def workflows(
    rng: Generator,
    *,
    log: Workload,
    count: Count = 1,
    every: Duration = 0.0,
    arrivals: Literal["poisson", "regular"] = "poisson",
    start: Duration = 0.0,
) -> Workload:
    """Copies of a workflow. The first comes at `start`, and `every` is the mean gap."""
    if not all(map(is_task, log.jobs)) or any(job.submit for job in log.jobs):
        raise InputError(f"{log.name} is not one workflow; give log a WfFormat file.")
    if count * len(log.jobs) > MAX_JOBS:
        raise InputError(f"the recipe would give over {MAX_JOBS:,} jobs; lower count.")
    gaps = rng.exponential(every, count - 1) if arrivals == "poisson" else [every] * (count - 1)
    times = np.cumsum([start, *gaps]).tolist()
    jobs = [_copy(job, copy, time) for copy, time in enumerate(times, 1) for job in log.jobs]
    changed = Counter({what: rows * count for what, rows in log.changed.items()})
    return Workload(jobs, changed=changed, notes=log.notes.copy())


def _copy(job: JobSpec, copy: int, submit: float) -> JobSpec:
    extra, ties = dict(job.extra or {}), job.ties
    extra[WORKFLOW] = f"{extra.get(WORKFLOW, WORKFLOW)}-{copy}"
    if ties:
        after = tuple([f"{copy}-{id}" for id in ties.after])
        ties = ties._replace(after=after, group=ties.group and f"{copy}-{ties.group}")
    return replace(job, id=f"{copy}-{job.id}", submit=submit, extra=extra, ties=ties)
