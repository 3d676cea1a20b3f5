"""How jobs fared: wait, response and slowdown, and the means that weigh them.

A job is submitted at r, starts at s, ends at C and holds q nodes, so it runs for p = C - s and
has the area a = q p. On shared nodes, q is its dominant share of each, summed over them.
Jobs that never ran are left out. With a `window`, the jobs are those
submitted in it, each followed to its end. A metric with nothing to average is None, never 0.

Plain means mostly measure how tiny jobs fare (Boëzennec, Dufossé and Pallez 2023): read them
beside the area-weighted response (Goponenko et al. 2022) and the utilization.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby
from math import floor, inf, log10
from operator import mul, sub
from typing import Literal, NamedTuple

from noctule.metrics.schedule import JobTable, Schedule, Window, schedule_of
from noctule.model.errors import InputError

TAU = 10.0
"""Seconds below which a run time no longer inflates the bounded slowdown."""


def waits(jobs: JobTable, *, window: Window | None = None) -> list[float]:
    """s - r for each job."""
    ran = schedule_of(jobs, window)
    return list(map(sub, ran.start, ran.submit))


def responses(jobs: JobTable, *, window: Window | None = None) -> list[float]:
    """C - r for each job."""
    ran = schedule_of(jobs, window)
    return list(map(sub, ran.end, ran.submit))


def slowdowns(jobs: JobTable, *, window: Window | None = None) -> list[float]:
    """(C - r) / p for each job that took any time."""
    ran = schedule_of(jobs, window)
    return [f / p for f, p in zip(responses(ran), runtimes(ran), strict=True) if p > 0]


def bounded_slowdowns(
    jobs: JobTable, *, tau: float = TAU, window: Window | None = None
) -> list[float]:
    """max(1, (C - r) / max(p, tau)) for each job."""
    ran = schedule_of(jobs, window)
    return bounded(responses(ran), runtimes(ran), tau)


def mean_wait(jobs: JobTable, *, window: Window | None = None) -> float | None:
    """The mean of `waits`."""
    return mean(waits(jobs, window=window))


def mean_response(jobs: JobTable, *, window: Window | None = None) -> float | None:
    """The mean of `responses`."""
    return mean(responses(jobs, window=window))


def mean_slowdown(jobs: JobTable, *, window: Window | None = None) -> float | None:
    """The mean of `slowdowns`."""
    return mean(slowdowns(jobs, window=window))


def mean_bounded_slowdown(
    jobs: JobTable, *, tau: float = TAU, window: Window | None = None
) -> float | None:
    """The mean of `bounded_slowdowns`, which papers call AVEbsld."""
    return mean(bounded_slowdowns(jobs, tau=tau, window=window))


def area_weighted_response(jobs: JobTable, *, window: Window | None = None) -> float | None:
    """The mean response, weighted by area. Cutting a job into narrower ones changes nothing."""
    ran = schedule_of(jobs, window)
    return weighted_mean(responses(ran), areas(ran))


def weighted_slowdown(
    jobs: JobTable,
    *,
    weight: Literal["area", "size"] = "area",
    tau: float = TAU,
    window: Window | None = None,
) -> float | None:
    """The mean bounded slowdown, weighted by each job's area or size."""
    ran = schedule_of(jobs, window)
    if weight not in ("area", "size"):
        raise InputError(f"weight is {weight!r}; give 'area' or 'size'.")
    weights = areas(ran) if weight == "area" else ran.widths
    return weighted_mean(bounded_slowdowns(ran, tau=tau), weights)


def non_backfilled_response(jobs: JobTable, *, window: Window | None = None) -> float | None:
    """The mean response of the jobs that waited for their turn (Gainaru et al.).

    Where the scheduler set no flag, a job was backfilled if one submitted before it started later.
    """
    ran = schedule_of(jobs)
    flags = _overtook(ran) if ran.backfilled is None else ran.backfilled
    return mean_response(ran.where([not flag for flag in flags]), window=window)


def wait_percentile(
    jobs: JobTable, percent: float, *, window: Window | None = None
) -> float | None:
    """The wait that `percent` of the jobs stay within, interpolated as numpy does."""
    return percentile(sorted(waits(jobs, window=window)), percent)


class SlowdownBin(NamedTuple):
    """The bounded slowdowns of the jobs whose size or area lies in `[low, high)`."""

    low: float
    high: float
    jobs: int
    mean: float | None
    median: float | None
    max: float


def slowdown_by_size(
    jobs: JobTable, *, tau: float = TAU, window: Window | None = None
) -> list[SlowdownBin]:
    """Bounded slowdown by node count, in powers of two: a curve to read, not an objective."""
    ran = schedule_of(jobs, window)
    lows = [2 ** (size.bit_length() - 1) if size else 0 for size in ran.size]
    return _bins(lows, 2, bounded_slowdowns(ran, tau=tau))


def slowdown_by_area(
    jobs: JobTable, *, tau: float = TAU, window: Window | None = None
) -> list[SlowdownBin]:
    """Bounded slowdown by node-seconds, in powers of ten. Areas under 1 share the first bin."""
    ran = schedule_of(jobs, window)
    lows = [10 ** floor(log10(area)) if area >= 1 else 0 for area in areas(ran)]
    return _bins(lows, 10, bounded_slowdowns(ran, tau=tau))


def bounded(responses: Iterable[float], runtimes: Iterable[float], tau: float) -> list[float]:
    if not 0 < tau < inf:
        raise InputError(f"tau is {tau:g}; give a positive number of seconds, such as 10.")
    rows = zip(responses, runtimes, strict=True)
    # Conditions in place of max() halve the time, and every run pays for this line.
    return [s if (s := f / (p if p > tau else tau)) > 1.0 else 1.0 for f, p in rows]


def runtimes(ran: Schedule) -> Iterator[float]:
    """p for each job. One that restarted from a checkpoint counts with all the work that it kept.

    Its last attempt alone may be seconds long, which would make any response a huge slowdown.
    """
    lengths = map(sub, ran.end, ran.start)
    if ran.suspended is not None:
        lengths = map(sub, lengths, ran.suspended)
    return lengths if ran.useful is None else map(max, lengths, ran.useful)


def areas(ran: Schedule) -> list[float]:
    return list(map(mul, ran.widths, runtimes(ran)))


def mean(values: Sequence[float]) -> float | None:
    return sum(values) / len(values) if values else None


def weighted_mean(values: Sequence[float], weights: Sequence[float]) -> float | None:
    total: float = sum(weights)
    weighted: float = sum(map(mul, values, weights))
    return weighted / total if total else None


def percentile(rising: Sequence[float], percent: float) -> float | None:
    if not 0 <= percent <= 100:
        raise InputError(f"the percentile is {percent:g}; give one from 0 to 100.")
    if not rising:
        return None
    rank = (len(rising) - 1) * percent / 100
    below, above = rising[floor(rank)], rising[min(floor(rank) + 1, len(rising) - 1)]
    return below + (above - below) * (rank % 1)


def _bins(lows: Sequence[int], base: int, values: Sequence[float]) -> list[SlowdownBin]:
    members: dict[int, list[float]] = defaultdict(list)
    for value, low in sorted(zip(values, lows, strict=True)):
        members[low].append(value)
    return [
        SlowdownBin(low, low * base or 1, len(own), mean(own), percentile(own, 50), own[-1])
        for low, own in sorted(members.items())
    ]


def _overtook(ran: Schedule) -> list[bool]:
    """Whether each job started strictly before one that was submitted strictly earlier."""
    flags = [False] * len(ran.submit)
    latest_start = -inf
    arrival = ran.submit.__getitem__
    for _, group in groupby(sorted(range(len(flags)), key=arrival), key=arrival):
        together = list(group)
        for job in together:
            flags[job] = ran.start[job] < latest_start
        latest_start = max(latest_start, *(ran.start[job] for job in together))
    return flags
