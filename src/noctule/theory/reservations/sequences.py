"""Sequences of reservations and what they cost (Aupy et al. 2019; Gainaru et al. 2020).

A job of unknown length tries reservations one after the other. Each aims at a *milestone*, an
amount of work, and succeeds if the job needs no more than that. One that fails is paid in full,
and its work is lost unless it ends with a checkpoint.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import pairwise
from math import inf, isfinite

import numpy as np
from numpy.typing import ArrayLike

from noctule.theory.reservations.laws import Floats, Law

GROWTH = 1.5
"""The ratio between milestones once a job has outlasted its sequence."""


@dataclass(frozen=True)
class Prices:
    """A reservation of length T that is used for t costs `alpha * T + beta * t + gamma`."""

    alpha: float = 1.0
    beta: float = 0.0
    gamma: float = 0.0

    def __post_init__(self) -> None:
        prices = (self.alpha, self.beta, self.gamma)
        if not all(0 <= price < inf for price in prices) or not any(prices):
            raise ValueError("prices must be finite, not negative, and not all zero")


CLOUD = Prices(1, 0, 0)
HPC = Prices(1, 1, 0)


def parse_prices(value: object) -> Prices:
    """A preset's name, or alpha, beta and gamma in a list or between commas.

    >>> parse_prices("Cloud"), parse_prices("1, 0.5, 60").gamma
    (Prices(alpha=1, beta=0, gamma=0), 60.0)
    """
    if isinstance(value, Prices):
        return value
    if preset := {"cloud": CLOUD, "hpc": HPC}.get(str(value).strip().lower()):
        return preset
    parts = value if isinstance(value, list | tuple) else str(value).split(",")
    try:
        alpha, beta, gamma = map(float, parts)
    except ValueError:
        raise ValueError(f"write {value!r} as cloud, hpc or ALPHA,BETA,GAMMA") from None
    return Prices(alpha, beta, gamma)


@dataclass(frozen=True)
class CheckpointCosts:
    """The time to save a job and to restart it: constants, or functions of the milestones."""

    checkpoint: float | Callable[[Floats], Floats] = 0.0
    restart: float | Callable[[Floats], Floats] = 0.0

    def at(self, milestones: Floats) -> tuple[Floats, Floats]:
        """C(v) and R(v)."""
        checkpoint, restart = (
            np.broadcast_to(cost(milestones) if callable(cost) else cost, milestones.shape)
            for cost in (self.checkpoint, self.restart)
        )
        if not np.all((checkpoint >= 0) & (restart >= 0) & np.isfinite(checkpoint + restart)):
            raise ValueError("checkpoint and restart times must be finite and not negative")
        return checkpoint, restart


FREE = CheckpointCosts()


@dataclass(frozen=True)
class RequestSequence:
    """Increasing `milestones`, and whether each reservation ends with a checkpoint.

    >>> sequence = RequestSequence((20, 40, 80), (False, True, False), CheckpointCosts(7, 7))
    >>> sequence.requests, float(sequence.cost(33, CLOUD))
    ((20.0, 47.0, 47.0), 67.0)
    """

    milestones: tuple[float, ...]
    checkpoints: tuple[bool, ...] = ()
    costs: CheckpointCosts = FREE

    def __post_init__(self) -> None:
        if not self.checkpoints:
            object.__setattr__(self, "checkpoints", (False,) * len(self.milestones))
        if not self.milestones or not all(a < b < inf for a, b in pairwise((0, *self.milestones))):
            raise ValueError("milestones must be positive, finite and increasing")
        if len(self.checkpoints) != len(self.milestones):
            raise ValueError("say for each milestone whether it ends with a checkpoint")

    @property
    def requests(self) -> tuple[float, ...]:
        """The time to ask for: restart, work from the last checkpoint on, and checkpoint."""
        saved, restart, checkpoint = self._parts()
        return tuple((restart + (np.array(self.milestones) - saved) + checkpoint).tolist())

    def reaching(self, length: float, upper: float = inf) -> "RequestSequence":
        """The sequence, continued until it covers a job of this length.

        It goes on to `upper` if a bound is known, and else grows by half each time, taking
        checkpoints if its last reservation does.
        """
        milestones, checkpoints = list(self.milestones), list(self.checkpoints)
        while milestones[-1] < length:
            bounded = isfinite(upper) and milestones[-1] < upper
            milestones.append(upper if bounded else milestones[-1] * GROWTH)
            checkpoints.append(checkpoints[-1] and not bounded)
        return replace(self, milestones=tuple(milestones), checkpoints=tuple(checkpoints))

    def cost(self, lengths: ArrayLike, prices: Prices, upper: float = inf) -> Floats:
        """What jobs of these lengths pay. See `reaching` for those that outlast the sequence."""
        lengths = np.asarray(lengths, dtype=float)
        whole = self.reaching(float(lengths.max()), upper)
        saved, restart, _ = whole._parts()
        requests = np.array(whole.requests)
        booked = np.cumsum(prices.alpha * requests + prices.gamma)
        used_by_failures = np.cumsum(requests) - requests
        last = np.searchsorted(whole.milestones, lengths)
        used = used_by_failures[last] + restart[last] + lengths - saved[last]
        return np.asarray(booked[last] + prices.beta * used)

    def expected_cost(self, law: Law, prices: Prices, upper: float = inf) -> float:
        return float(self.cost(law.values, prices, upper) @ law.probabilities)

    def _parts(self) -> tuple[Floats, Floats, Floats]:
        """For each reservation: the work that is saved when it starts, R, and K."""
        milestones, taken = np.array(self.milestones, float), np.array(self.checkpoints)
        checkpoint, restart = self.costs.at(milestones)
        # 1 + the place of the last checkpoint before each reservation, or 0 for none.
        source = np.maximum.accumulate(np.append(0, taken * np.arange(1, len(taken) + 1)))[:-1]
        return np.append(0, milestones)[source], np.append(0, restart)[source], taken * checkpoint


def neuro(
    runs: ArrayLike, costs: CheckpointCosts | None = None, *, average: bool = False
) -> RequestSequence:
    """The neuroscientists' habit: the longest past run, or the mean, then half as much again.

    With `costs`, every reservation ends with a checkpoint. Pass only the last k runs.
    """
    law = Law(runs)
    first = law.mean if average else law.longest
    return RequestSequence((first,), (costs is not None,), costs or FREE)
