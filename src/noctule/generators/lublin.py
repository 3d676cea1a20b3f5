"""The model of Lublin and Feitelson, "The workload on parallel supercomputers" (JPDC, 2003).

A job is serial, or its size's logarithm is two-stage uniform, often rounded to a power of two.
The logarithm of its run time is hyper-gamma, and larger jobs lean to the longer gamma. The
logarithm of the time between arrivals is gamma, on a clock that follows a daily cycle.

The parameters are the defaults of `WorkloadLublin99`, GridSim's port of the authors' program
`m_lublin99.c`, whose names they keep. They describe a machine of 128 nodes.
"""

from math import inf, log2
from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from scipy.special import gammainc

from noctule.generators.arrivals import Cycle
from noctule.generators.jobs import Limits, assemble, span_at_load
from noctule.generators.laws import Floats, truncated
from noctule.generators.recipes import Count, Positive
from noctule.model.units import DAY
from noctule.model.workload import Workload

MAX_LOG_RUNTIME, MAX_LOG_GAP = 12, 13
BUCKETS, FIRST_BUCKET = 48, 11


class JobClass(NamedTuple):
    serial_prob: float
    pow2_prob: float
    u_low: float
    u_med: float
    u_hi: float
    u_prob: float
    a1: float
    b1: float
    a2: float
    b2: float
    pa: float
    pb: float
    a_arr: float
    b_arr: float
    a_num: float
    b_num: float
    arar: float

    def sizes(self, rng: Generator, count: int, nodes: int) -> Floats:
        shift = log2(nodes / 128)
        med, high = (max(self.u_low, bound + shift) for bound in (self.u_med, self.u_hi))
        first_stage = rng.random(count) < self.u_prob
        log_size = rng.uniform(
            np.where(first_stage, self.u_low, med), np.where(first_stage, med, high)
        )
        kind = rng.random(count)
        power = np.minimum(np.rint(log_size), np.floor(log2(nodes)))
        log_size = np.where(kind < self.serial_prob + self.pow2_prob, power, log_size)
        return np.where(kind < self.serial_prob, 1.0, np.minimum(np.rint(2**log_size), nodes))

    def runtimes(self, rng: Generator, sizes: Floats) -> Floats:
        log_time = np.full(len(sizes), inf)
        while (again := log_time > MAX_LOG_RUNTIME).any():
            short = rng.random(again.sum()) < self.pa * sizes[again] + self.pb
            log_time[again] = rng.gamma(
                np.where(short, self.a1, self.a2), np.where(short, self.b1, self.b2)
            )
        return np.asarray(np.floor(np.exp(log_time)))

    def gaps(self, rng: Generator, count: int) -> Floats:
        law = truncated(lambda r, n: r.gamma(self.a_arr * self.arar, self.b_arr, n), 0, MAX_LOG_GAP)
        return np.exp(law(rng, count))

    def cycle(self) -> Cycle:
        edges = np.arange(FIRST_BUCKET, FIRST_BUCKET + BUCKETS + 1) - 0.5
        weights = np.diff(gammainc(self.a_num, edges / self.b_num))
        return Cycle(np.roll(weights, FIRST_BUCKET - 1), DAY / BUCKETS)


# fmt: off
ALL = JobClass(
    serial_prob=0.244, pow2_prob=0.576, u_low=0.8, u_med=4.5, u_hi=7, u_prob=0.86,
    a1=4.2, b1=0.94, a2=312, b2=0.03, pa=-0.0054, pb=0.78,
    a_arr=10.2303, b_arr=0.4871, a_num=8.1737, b_num=3.9631, arar=1.0225,
)
BATCH = JobClass(
    serial_prob=0.2927, pow2_prob=0.6686, u_low=1.2, u_med=5, u_hi=7, u_prob=0.875,
    a1=6.57, b1=0.823, a2=639.1, b2=0.0156, pa=-0.003, pb=0.6986,
    a_arr=6.0415, b_arr=0.8531, a_num=6.1271, b_num=5.2740, arar=1.0519,
)
INTERACTIVE = JobClass(
    serial_prob=0.1541, pow2_prob=0.625, u_low=1, u_med=3, u_hi=5.5, u_prob=0.705,
    a1=3.8351, b1=0.6605, a2=7.073, b2=0.6856, pa=-0.0118, pb=0.9156,
    a_arr=6.5510, b_arr=0.6621, a_num=8.9186, b_num=3.6680, arar=0.9797,
)
# fmt: on


def lublin(
    rng: Generator,
    *,
    jobs: Count,
    nodes: Count = 128,
    load: Positive | None = None,
    job_types: bool = False,
    limits: Limits | None = None,
) -> Workload:
    """The Lublin-Feitelson model of rigid jobs.

    With `job_types`, batch and interactive jobs are two streams with their own parameters. With
    `load`, all gaps are scaled by one factor, and the daily cycle stays in place.
    """
    classes = (BATCH, INTERACTIVE) if job_types else (ALL,)
    steady = np.concatenate([np.cumsum(each.gaps(rng, jobs)) for each in classes])
    earliest = np.argsort(steady, kind="stable")[:jobs]
    steady = steady[earliest] - steady[earliest[0]]
    members = {each: earliest // jobs == at for at, each in enumerate(classes)}
    sizes, runtimes, submits = np.empty((3, jobs))
    for each, mine in members.items():
        sizes[mine] = each.sizes(rng, int(mine.sum()), nodes)
        runtimes[mine] = each.runtimes(rng, sizes[mine])
    if load is not None and jobs > 1:
        span = np.array([span_at_load(sizes, runtimes, nodes, load)])
        steady *= min(
            each.cycle().steady_time(span)[0] / steady[mine][-1]
            for each, mine in members.items()
            if steady[mine].any()
        )
    for each, mine in members.items():
        submits[mine] = np.rint(each.cycle().real_time(steady[mine]))
    order = np.argsort(submits, kind="stable")
    walltimes = (limits or Limits()).draw(rng, runtimes[order])
    workload = assemble(nodes, submits[order], sizes[order], runtimes[order], walltimes)
    if job_types:
        for job, batch in zip(workload.jobs, members[BATCH][order].tolist(), strict=True):
            job.partition = "batch" if batch else "interactive"
    return workload
