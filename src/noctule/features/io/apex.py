"""The APEX workloads (LANL, NERSC and SNL 2016), with the values of Benoit et al. (2023).

A job reads its input, writes a checkpoint after each hour of work, then writes its output.
"""

from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise
from math import ceil, floor
from typing import NamedTuple

import numpy as np

from noctule.generators.recipes import Bytes, Count, Duration
from noctule.model.choices import choose
from noctule.model.errors import InputError
from noctule.model.profiles import Busy, Composed, Delay, Pfs, Profile
from noctule.model.storage import Bandwidth
from noctule.model.units import DAY, HOUR
from noctule.model.workload import JobSpec, Workload

GIB = 2.0**30
CELIO = Bandwidth(200 * GIB, 1.2 * GIB)
MAX_JOBS = 100_000


class ApexClass(NamedTuple):
    """`share` is of the core-hours. The three volumes are multiples of the job's memory."""

    name: str
    share: float
    hours: float
    cores: int
    input: float
    output: float
    checkpoint: float


SITES = {
    "trilab": (
        ApexClass("EAP", 0.20, 262.4, 16384, 0.03, 1.05, 0.3),
        ApexClass("LAP", 0.02, 64, 4096, 0.05, 3.2, 0.75),
        ApexClass("Silverton", 0.05, 128, 32768, 0, 0.43, 2.1),
        ApexClass("VPIC", 0.03, 157.2, 30000, 0.05, 2.7, 0.1875),
        ApexClass("DakotaA", 0.03, 100, 8192, 0.05, 0.085, 0.002),
        ApexClass("DakotaS", 0.03, 100, 4096, 0.005, 0.0204, 0.3),
    ),
    "nersc": (
        ApexClass("ALS", 0.001, 4, 100, 0.3165, 1.0629, 0),
        ApexClass("CESM", 0.06, 240, 8000, 0, 10.2795, 0.32),
        ApexClass("GTS", 0.06, 48, 16512, 0, 0.1478, 0.67),
        ApexClass("HipMer", 0.001, 4, 960, 0.6583, 0.3434, 0),
        ApexClass("Materials", 0.19, 41.7, 2400, 0, 0.2708, 0.5),
        ApexClass("MILC", 0.11, 6, 4096, 0.7388, 0.7388, 0),
        ApexClass("SkySurvey", 0.06, 8, 384, 0.0879, 0.0269, 0),
    ),
}


def apex(
    rng: np.random.Generator,
    *,
    site: str = "nersc",
    duration: Duration = 90 * DAY,
    nodes: Count = 8894,
    cores: Count = 16,
    memory: Bytes = 32 * GIB,
    window: Count | None = None,
) -> Workload:
    """The APEX jobs of NERSC or TriLab, enough to fill the machine for `duration`.

    Each is submitted where first-fit places it, with twice its length alone as its limit. `cores`
    and `memory` are per node. More nodes or more memory raise the pressure, as the PFS stays that
    of Celio. `window = k` keeps only the k-th of the `steady_windows`.
    """
    classes = choose("APEX site", site, SITES)
    if not min(duration, nodes, cores, memory) > 0:
        raise InputError("the duration, nodes, cores and memory must be above 0.")
    weights = [kind.share / (ceil(kind.cores / cores) * kind.hours) for kind in classes]
    expected = nodes * duration / HOUR * sum(weights) / sum(kind.share for kind in classes)
    if expected > MAX_JOBS:
        raise InputError(
            f"this would be about {expected:,.0f} jobs, and the limit is {MAX_JOBS:,}; "
            "shorten the duration."
        )
    chances = np.array(weights) / sum(weights)
    drawn: list[tuple[ApexClass, int, float]] = []
    area = 0.0
    while area < nodes * duration:
        kind = classes[rng.choice(len(classes), p=chances)]
        size = ceil(kind.cores * max(0.95, rng.normal(1, 0.1)) / cores)
        length = kind.hours * HOUR * max(0.95, rng.normal(1, 0.1))
        if size > nodes:
            raise InputError(f"a job of {kind.name} needs {size} nodes; give more than {nodes}.")
        drawn.append((kind, size, length))
        area += size * length
    starts = _first_fit([(size, length) for _, size, length in drawn], nodes)
    placed = sorted(zip(starts, drawn, strict=True), key=lambda pair: pair[0])
    jobs = [
        JobSpec(
            str(number),
            start,
            size,
            2 * length,
            phases_of(kind, size, length, memory),
            application=kind.name,
        )
        for number, (start, (kind, size, length)) in enumerate(placed, start=1)
    ]
    workload = Workload(jobs, nodes, f"apex-{site.lower()}")
    if window is None:
        return workload
    windows = steady_windows(workload, window)
    if len(windows) < window:
        raise InputError(f"there are only {len(windows)} windows; lengthen the duration.")
    return windows[-1]


def steady_windows(workload: Workload, count: int = 20) -> list[Workload]:
    """The longest stretches of an `apex` workload in which no job starts or ends, longest first.

    Each is a workload of what its jobs have left to do. They keep their age as `io_history`, so
    they enter with a yield of 1. Stretches after the last start, as the machine empties, are left
    out.
    """
    ends = [job.submit + job.walltime / 2 for job in workload.jobs]
    last_start = workload.jobs[-1].submit
    events = sorted({0.0, *(end for end in ends if end <= last_start)})
    windows: list[Workload] = []
    for begin, _ in sorted(pairwise(events), key=lambda pair: pair[0] - pair[1])[:count]:
        jobs = [
            replace(
                job,
                submit=0.0,
                profile=_after(job, begin - job.submit),
                extra={"io_history": begin - job.submit},
            )
            for job, end in zip(workload.jobs, ends, strict=True)
            if job.submit <= begin < end
        ]
        windows.append(Workload(jobs, workload.nodes, f"{workload.name}-{len(windows) + 1}"))
    return windows


def phases_of(kind: ApexClass, size: int, length: float, memory: float) -> Composed:
    """The phases of a job that lasts `length` seconds alone."""
    memory_time = memory * size / CELIO.cap(size)
    left = length - (kind.input + kind.output) * memory_time
    if left <= 0:
        raise InputError(f"a job of {kind.name} would have no time to work; give less memory.")
    steps: list[Profile] = [Pfs(kind.input * memory, 0.0)] if kind.input else []
    iteration = HOUR + kind.checkpoint * memory_time
    if kind.checkpoint and (count := floor(left / iteration)):
        steps.append(Composed((Busy(HOUR), Pfs(0.0, kind.checkpoint * memory)), count))
        left -= count * iteration
    return Composed((*steps, Busy(left), Pfs(0.0, kind.output * memory)))


def _after(job: JobSpec, seconds: float) -> Composed:
    """What is left of a job that has run alone for some time."""
    assert isinstance(job.profile, Composed)
    rate = CELIO.cap(job.size) / job.size
    left: list[Profile] = []
    for part in job.profile.steps:
        for step in part.steps * part.repeat if isinstance(part, Composed) else (part,):
            assert isinstance(step, Pfs | Delay)
            if isinstance(step, Delay):
                length = step.seconds
                kept: Profile = Busy(length - seconds)
            else:
                length = (step.bytes_to_read + step.bytes_to_write) / rate
                share = 1 - seconds / length
                kept = Pfs(step.bytes_to_read * share, step.bytes_to_write * share)
            if seconds < length:
                left.append(kept)
            seconds = max(seconds - length, 0.0)
    return Composed(tuple(left))


def _first_fit(jobs: Sequence[tuple[int, float]], nodes: int) -> list[float]:
    """Give each (size, length) in turn the earliest start at which enough nodes stay free."""
    times, free = np.array([0.0, np.inf]), np.array([nodes, 0])  # free[k] holds from times[k] on
    starts = []
    for size, length in jobs:
        edges = np.flatnonzero(np.diff(free >= size, prepend=False))
        opens, closes = edges[::2], edges[1::2]
        first = opens[np.argmax(times[opens] + length <= times[closes])]
        end = times[first] + length
        last = times.searchsorted(end)
        if times[last] != end:
            times, free = np.insert(times, last, end), np.insert(free, last, free[last - 1])
        free[first:last] -= size
        starts.append(float(times[first]))
    return starts
