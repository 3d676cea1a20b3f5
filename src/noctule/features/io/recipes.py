"""Workloads that do I/O: three classes of periodic applications, and I/O added to any log."""

from collections import Counter
from dataclasses import replace
from math import ceil, inf
from typing import NamedTuple

from numpy.random import Generator

from noctule.generators.recipes import Bytes, Duration, Positive, Share
from noctule.model.errors import InputError
from noctule.model.profiles import Busy, Composed, Delay, Pfs
from noctule.model.storage import Bandwidth
from noctule.model.workload import JobSpec, Workload

APPLICATIONS = 60
GIVEN_IO = "given I/O phases"
MAX_WRITES = 1_000_000_000
MOST_IO = 0.9
"""The largest share of its time that a job of a log is made to spend in I/O."""


def three_classes(
    rng: Generator,
    *,
    pressure: Positive = 0.8,
    sigma: Share = 0.5,
    noise: Share = 0.5,
    small: int = 20,
    horizon: Duration = 2e6,
    bandwidth: Bytes = 1e9,
) -> Workload:
    """Sixty periodic applications of one node, each able to saturate a PFS of `bandwidth`.

    After Benoit, Herault, Perotin, Robert and Vivien (2023). Iterations last about 1,000 s for
    `small` applications, 10,000 s for 20 and 100,000 s for the rest, with a relative deviation of
    `sigma`. The I/O fractions are random, and sum to `pressure`. A job holds only its mean
    iteration: its `phase_noise` varies each phase by up to `noise` while it runs.
    """
    if not (horizon > 0 and bandwidth > 0 and 0 <= small <= 40):
        raise InputError("horizon and bandwidth must be above 0, and small from 0 to 40.")
    means = [1e3] * small + [1e4] * 20 + [1e5] * (40 - small)
    weights = rng.random(APPLICATIONS).tolist()
    if pressure * max(weights) >= sum(weights):
        raise InputError(f"a pressure of {pressure:g} leaves some job no time to work; lower it.")
    jobs = []
    for number, (mean, weight) in enumerate(zip(means, weights, strict=True), start=1):
        iteration = 0.0
        while iteration <= 2:
            iteration = rng.normal(mean, sigma * mean)
        io = iteration * pressure * weight / sum(weights)
        loop = Composed((Pfs(0.0, io * bandwidth), Busy(iteration - io)), ceil(horizon / iteration))
        profile = Composed((Busy(rng.uniform(0, iteration)), loop))
        extra = {"phase_noise": noise, "io_period": iteration}
        jobs.append(JobSpec(str(number), 0.0, 1, inf, profile, extra=extra))
    return Workload(jobs, APPLICATIONS, "three-classes")


def add_io(
    rng: Generator,
    *,
    log: Workload,
    pressure: Positive,
    bandwidth: Bytes,
    node_bandwidth: Bytes = inf,
    period: Duration = 3600.0,
    limit_factor: Positive = 1.0,
) -> Workload:
    """Turn a part of each job's run time into periodic writes, to reach an I/O pressure.

    A job that is alone lasts as long as before. It is cut into iterations of at most `period`
    seconds, each of work and then a write. Its I/O fraction is uniform at random, and all fractions
    are scaled so that the volume is `pressure` times what the PFS can move from the first
    submission to the last end, were no job to wait. Contention lengthens jobs, so `limit_factor`
    can lengthen their limits. These rules are our own.
    """
    if not min(bandwidth, node_bandwidth, period) > 0:
        raise InputError("the bandwidths and the period must be above 0.")
    log = with_longer_limits(log, limit_factor)
    jobs = list(log.jobs)
    added = periodic_writes(rng, log, pressure, Bandwidth(bandwidth, node_bandwidth), period)
    for i, writes in added.items():
        plain = jobs[i].profile
        assert isinstance(plain, Delay)
        jobs[i] = replace(jobs[i], profile=writes(plain), profile_name=None)
    return replace(log, jobs=jobs, changed=log.changed + Counter({GIVEN_IO: len(added)}))


def with_longer_limits(log: Workload, factor: float) -> Workload:
    return replace(log, jobs=[replace(job, walltime=job.walltime * factor) for job in log.jobs])


class Writes(NamedTuple):
    """Cuts a run time into iterations that write for a `fraction` of theirs, at `rate` a node."""

    fraction: float
    rate: float
    period: float

    def __call__(self, plain: Delay) -> Composed:
        count = max(ceil(plain.seconds / self.period), 1)
        io = plain.seconds / count * self.fraction
        steps = Busy(plain.seconds / count - io), Pfs(0.0, io * self.rate)
        return Composed(steps, count, plain.ret)


def periodic_writes(
    rng: Generator, log: Workload, pressure: float, pfs: Bandwidth, period: float
) -> dict[int, Writes]:
    """The writes that `add_io` gives to each job that is a plain run time, by its position."""
    plain = {i: job for i, job in enumerate(log.jobs) if job.runtime and job.size}
    if not plain:
        raise InputError(f"{log.name}: no job is a plain run time, so none can be given I/O.")
    lengths = {i: min(job.runtime or 0.0, job.walltime) for i, job in plain.items()}
    if sum(lengths.values()) / period > MAX_WRITES:
        raise InputError(
            f"{log.name}: a write every {period:g} s makes over {MAX_WRITES:,}; space them out."
        )
    span = max(job.submit + lengths[i] for i, job in plain.items()) - log.jobs[0].submit
    weights = {i: 1.0 - rng.random() for i in plain}
    loads = {i: lengths[i] * pfs.cap(job.size) / (pfs.total * span) for i, job in plain.items()}
    if pressure > MOST_IO * sum(loads.values()):
        raise InputError(
            f"{log.name}: its jobs can reach a pressure of {MOST_IO * sum(loads.values()):.3g}"
            f" at most, not {pressure:g}; lower it, or raise the nodes' bandwidth."
        )
    scale = _scale(pressure, sorted(((weights[i], loads[i]) for i in plain), reverse=True))
    return {
        i: Writes(min(MOST_IO, scale * weights[i]), pfs.cap(job.size) / job.size, period)
        for i, job in plain.items()
    }


def _scale(target: float, pairs: list[tuple[float, float]]) -> float:
    """The c for which the sum of load * min(MOST_IO, c * weight) is the target.

    The pairs are (weight, load), by falling weight: the order in which jobs reach the ceiling.
    """
    slope = sum(weight * load for weight, load in pairs)
    for weight, load in pairs:
        if target * weight <= MOST_IO * slope:
            return target / slope
        target -= MOST_IO * load
        slope -= weight * load
    return inf
