"""Checkpoint rules. Each gives the work to do before each checkpoint, until the next failure.

The same rules drive one job alone (`replay_job`) and every job of a simulated cluster. They are
iterators, so that a chunk is chosen only when it begins, from what is known by then.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import partial
from math import inf
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from noctule.theory.resilience import periods
from noctule.theory.resilience.cascades import Regimes
from noctule.theory.resilience.laws import FailureLaw, Floats
from noctule.theory.resilience.next_step import cumulative_hazard, plan_next
from noctule.theory.resilience.periods import Costs

_HAZARD_WINDOW = 3600.0
_REFRESH_GROWTH = 1.03


class History:
    """The failures that a platform has met. Times count from the day its nodes were new."""

    def __init__(self, law: FailureLaw, nodes: int, regimes: Regimes | None = None) -> None:
        self.law = law
        self.regimes = regimes
        self.renewed = np.zeros(nodes)
        self.last_failure = -inf

    def record(self, time: float, node: int) -> None:
        self.renewed[node] = self.last_failure = time


@dataclass(slots=True)
class Exposure:
    """What a rule knows of one job."""

    history: History
    nodes: NDArray[np.intp] | slice
    size: int
    costs: Costs
    clock: Callable[[], float]
    """The age of the platform."""
    equal_chunks: bool = False
    """Whether to shorten a period so that it divides the work."""
    hazard_period: tuple[float, float] = (-inf, 0.0)
    """For the cheap NEXT: until when its period holds, and that period."""

    @property
    def mtbf(self) -> float:
        return self.history.law.mean / self.size

    def ages(self) -> Floats:
        return np.maximum(self.clock() - self.history.renewed[self.nodes], 0.0)

    def fitted(self, period: float, work: float) -> float:
        return work / periods.chunk_count(work, period) if self.equal_chunks else period


Rule: TypeAlias = Callable[[Exposure, float], Iterator[float]]
"""Given a job and the work that it has left, its chunks. The caller cuts the last one short."""


@dataclass(slots=True)
class Every(Iterator[float]):
    """One period for ever. `itertools.repeat` cannot be copied from Python 3.14 on."""

    period: float

    def __next__(self) -> float:
        return self.period


@dataclass(slots=True)
class _Replanned(Iterator[float]):
    """Whenever its chunks run out, it asks `plan` for more, with the work that is left."""

    plan: Callable[[float], list[float]]
    work: float
    chunks: list[float] = field(default_factory=list)

    def __next__(self) -> float:
        self.chunks = self.chunks or self.plan(self.work)
        self.work -= self.chunks[0]
        return self.chunks.pop(0)


def fixed(period: float) -> Rule:
    if not period > 0:
        raise ValueError(f"a checkpoint period must be positive, not {period:g}")
    return lambda job, work: Every(period)


def young_daly(job: Exposure, work: float) -> Iterator[float]:
    """Every sqrt(2 MTBF C) of work, with the MTBF of the job's nodes together."""
    return Every(job.fitted(periods.young_daly_period(job.mtbf, job.costs), work))


def refined(job: Exposure, work: float) -> Iterator[float]:
    """Young/Daly corrected for the recovery, the downtime and the checkpoint itself."""
    return Every(job.fitted(periods.refined_period(job.mtbf, job.costs), work))


def exact(job: Exposure, work: float) -> Iterator[float]:
    """The best period under Exponential failures."""
    if job.equal_chunks:
        return Every(work / periods.best_chunk_count(work, job.mtbf, job.costs))
    return Every(periods.exact_period(job.mtbf, job.costs))


def next_step(job: Exposure, work: float) -> Iterator[float]:
    """NEXT: plan from the ages of the job's nodes, and again after each failure."""
    return _Replanned(partial(_next_chunks, job), work)


def _next_chunks(job: Exposure, work: float) -> list[float]:
    plan = plan_next(job.history.law, job.ages(), work, job.costs.checkpoint)
    if plan.complete:
        return [*plan.chunks[:-1], inf]
    # The end of a plan that was cut short is shaped by an end that the job does not have.
    return list(plan.chunks[: (len(plan.chunks) + 1) // 2])


def cheap_next_step(job: Exposure, work: float) -> Iterator[float]:
    """The exact period for the failure rate that the nodes' ages give over the next hour."""
    return _Replanned(partial(_cheap_chunk, job), work)


def _cheap_chunk(job: Exposure, work: float) -> list[float]:
    if (now := job.clock()) >= job.hazard_period[0]:
        hazard = cumulative_hazard(job.history.law, job.ages(), [_HAZARD_WINDOW])[0]
        mtbf = _HAZARD_WINDOW / max(float(hazard), 1e-30)
        job.hazard_period = now * _REFRESH_GROWTH, periods.exact_period(mtbf, job.costs)
    return [job.fitted(job.hazard_period[1], work)]


def bi_periodic(job: Exposure, work: float) -> Iterator[float]:
    """A short period just after any failure on the platform, and a long one otherwise."""
    if job.history.regimes is None:
        raise ValueError("bi-periodic checkpoints need the platform's two regimes")
    return _Replanned(partial(_regime_chunk, job, job.history.regimes), work)


def _regime_chunk(job: Exposure, regimes: Regimes, work: float) -> list[float]:
    share = job.size / len(job.history.renewed)
    short, long = (periods.young_daly_period(mtbf / share, job.costs) for mtbf in regimes)
    in_cascade = job.clock() - job.history.last_failure < 2 * regimes.cascade
    return [job.fitted(short if in_cascade else long, work)]


RULES: dict[str, Rule] = {
    "young-daly": young_daly,
    "refined": refined,
    "exact": exact,
    "next": next_step,
    "next-cheap": cheap_next_step,
    "bi-periodic": bi_periodic,
}
ADAPTIVE = (next_step, cheap_next_step, bi_periodic)
"""The rules whose chunks depend on the failures so far."""
