"""Request strategies: what an application's users learn from its past runs, and then ask for."""

from bisect import bisect_right
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from math import ceil, inf
from typing import NamedTuple

import numpy as np

from noctule.theory.reservations import (
    HPC,
    CheckpointCosts,
    Prices,
    RequestSequence,
    fit_law,
    neuro,
)
from noctule.theory.reservations.learning import learned_sequence
from noctule.theory.reservations.sequences import GROWTH

NEURO_RUNS = 10
"""How many of the last runs NEURO looks at, unless a window is set."""
REFIT_SHARE = 0.1
"""A law is fitted again once this share of its runs is new, since fitting takes milliseconds."""


@dataclass(frozen=True)
class Strategy:
    """How every application makes its requests.

    Attributes:
        rule: A key of `RULES`.
        checkpoints: A key of `CHECKPOINTS`. Each application has its own costs.
        past_runs: Learn from this many runs and then stop, unless there is a window.
        window: Keep learning, from this many of the last runs.
    """

    rule: str = "speculative"
    checkpoints: str = "none"
    fit: str = "auto"
    prices: Prices = HPC
    past_runs: int | None = None
    window: int | None = None

    @property
    def grows(self) -> bool:
        return self.rule in ("neuro", "neuro-avg")


class Step(NamedTuple):
    """One reservation: the work that it aims at, and the checkpoint that ends it, if any."""

    milestone: float
    saves: bool = False
    checkpoint: float = 0.0
    restart: float = 0.0


def step_after(sequence: RequestSequence | None, reached: float, limit: float, grows: bool) -> Step:
    """The next reservation for a job that has outlasted `reached`, and that dies at `limit`.

    Past the sequence comes the limit, or half as much again if the habit `grows` or there is no
    limit. Milestones are rounded up to whole seconds, as batch schedulers want them.
    """
    if sequence is None:
        return Step(limit)
    steps = zip(map(ceil, sequence.milestones), sequence.checkpoints, strict=True)
    beyond = ceil(reached * GROWTH) if grows or limit == inf else limit
    milestone, saves = next(
        (step for step in steps if step[0] > reached), (beyond, sequence.checkpoints[-1])
    )
    if milestone >= limit:
        return Step(limit)
    if not saves:
        return Step(float(milestone))
    checkpoint, restart = sequence.costs.at(np.array([milestone], dtype=float))
    return Step(float(milestone), True, float(checkpoint[0]), float(restart[0]))


class Belief:
    """The law that is fitted to one history of runs, and what follows from it."""

    def __init__(self, strategy: Strategy, runs: Sequence[float], costs: CheckpointCosts) -> None:
        self._strategy, self._costs = strategy, costs
        self.runs = len(runs)
        self._law = fit_law(runs, strategy.fit).law

    @cached_property
    def sequence(self) -> RequestSequence:
        prices, checkpoints = self._strategy.prices, self._strategy.checkpoints
        return learned_sequence(self._law, self.runs, prices, checkpoints, self._costs)

    def expected_work(self, reach: float, survived: float, saved: float = 0.0) -> float:
        """E[(X - saved) * 1{X <= reach} | X > survived]: work before a checkpoint is no gain."""
        values, odds, work = self._tails
        first, last = bisect_right(values, survived), bisect_right(values, reach)
        if first >= last:
            return 0.0
        return (work[first] - work[last] - saved * (odds[first] - odds[last])) / odds[first]

    def survival(self, seconds: float) -> float:
        values, odds, _ = self._tails
        return odds[bisect_right(values, seconds)]

    @cached_property
    def _tails(self) -> tuple[list[float], list[float], list[float]]:
        """Lists, since every pass scores every waiting job, and numpy is slow on scalars."""
        law = self._law
        work = np.cumsum((law.values * law.probabilities)[::-1])[::-1]
        return law.values.tolist(), law.tails().tolist(), [*work.tolist(), 0.0]


class Application:
    """The runs of one application that have ended. Nothing is fitted before a job needs it."""

    def __init__(self, strategy: Strategy, past: Sequence[float], costs: CheckpointCosts) -> None:
        self.strategy, self.costs = strategy, costs
        self._runs = list(past)
        self._belief: Belief | None = None
        self._fitted_at = 0

    def learn(self, length: float) -> None:
        strategy = self.strategy
        if strategy.window or len(self._runs) < (strategy.past_runs or inf):
            self._runs.append(length)

    @property
    def informed(self) -> bool:
        """Whether a run has ended, or as many as the strategy is to start from."""
        return len(self._runs) >= (self.strategy.past_runs or 1)

    def last_runs(self, unless_set: int = 0) -> list[float]:
        """The runs that the strategy looks at. By default, all of them."""
        return self._runs[-(self.strategy.window or self.strategy.past_runs or unless_set) :]

    @property
    def belief(self) -> Belief:
        new = len(self._runs) - self._fitted_at
        if self._belief is None or new > REFIT_SHARE * self._belief.runs:
            self._belief = Belief(self.strategy, self.last_runs(), self.costs)
            self._fitted_at = len(self._runs)
        return self._belief

    def sequence(self) -> RequestSequence | None:
        """What a job that is submitted now will ask for. None stands for its own limit."""
        return RULES[self.strategy.rule](self) if self.informed else None


def _limit(application: Application) -> None:
    """The job's own limit, as without a strategy: the baseline, with the same figures."""


def _longest(application: Application, runs: int = 0, *, average: bool = False) -> RequestSequence:
    """The longest past run, then the job's own limit."""
    costs = None if application.strategy.checkpoints == "none" else application.costs
    return neuro(application.last_runs(runs), costs, average=average)


def _neuro(application: Application) -> RequestSequence:
    """NEURO: the longest of the last runs, then half as much again each time."""
    return _longest(application, NEURO_RUNS)


def _neuro_average(application: Application) -> RequestSequence:
    """NEURO-AVG: the mean of the last runs, then half as much again each time."""
    return _longest(application, NEURO_RUNS, average=True)


def _speculative(application: Application) -> RequestSequence:
    """The sequence of least expected cost, for a law fitted to the past runs."""
    return application.belief.sequence


RULES: dict[str, Callable[[Application], RequestSequence | None]] = {
    "limit": _limit,
    "longest": _longest,
    "neuro": _neuro,
    "neuro-avg": _neuro_average,
    "speculative": _speculative,
}
