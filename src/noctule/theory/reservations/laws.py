"""Discrete laws of run times, and the ways to get one from a continuous law.

Aupy et al., "Reservation strategies for stochastic jobs", IPDPS 2019, cut the support into steps
of equal time or of equal probability. Each step's mass goes to its upper end, so a request that
covers a value covers the whole step.
"""

from typing import Any, Protocol, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

Floats: TypeAlias = NDArray[np.float64]

TAIL = 1e-7
"""The probability that is cut off a law with no upper bound."""


class Continuous(Protocol):
    """What is needed of a continuous law. SciPy's frozen distributions have it."""

    def cdf(self, x: Any, /) -> Any: ...
    def ppf(self, q: Any, /) -> Any: ...


class Law:
    """Run times `values`, increasing, with their `probabilities`.

    Equal values are merged, weights are normalized and those of zero are dropped. Without
    weights, every value counts the same.

    >>> Law([40, 20, 20, 20]).probabilities.tolist()
    [0.75, 0.25]
    """

    def __init__(self, values: ArrayLike, weights: ArrayLike | None = None) -> None:
        times = np.asarray(values, dtype=float)
        mass = np.ones_like(times) if weights is None else np.asarray(weights, dtype=float)
        if times.ndim != 1 or not times.size or mass.shape != times.shape:
            raise ValueError("a law needs at least one run time, and one weight for each")
        if not np.all(np.isfinite(times) & (times > 0)):
            raise ValueError("run times must be positive and finite")
        if not np.all(np.isfinite(mass) & (mass >= 0)) or not mass.any():
            raise ValueError("weights must be finite, not negative, and not all zero")
        distinct, place = np.unique(times[mass > 0], return_inverse=True)
        self.values: Floats = distinct
        self.probabilities: Floats = np.bincount(place, mass[mass > 0]) / mass.sum()

    def __len__(self) -> int:
        return len(self.values)

    def __repr__(self) -> str:
        return f"<Law of {len(self)} values from {self.values[0]:g} to {self.longest:g}>"

    @property
    def mean(self) -> float:
        return float(self.values @ self.probabilities)

    @property
    def longest(self) -> float:
        return float(self.values[-1])

    def tails(self) -> Floats:
        """S(0), ..., S(n): 1, then the probability of outlasting each value."""
        return np.append(np.cumsum(self.probabilities[::-1])[::-1], 0.0)

    def survival(self, times: ArrayLike) -> Floats:
        """P(X > t)."""
        return self.tails()[np.searchsorted(self.values, np.asarray(times, float), side="right")]

    def coarsened(self, points: int) -> "Law":
        """At most `points` of the values, each other one being rounded up to the next that is kept.

        Half are spread by probability and half by time, to follow both the bulk and the tail.
        """
        if len(self) <= points:
            return self
        steps = np.arange(1, points // 2) / (points // 2)
        by_probability = np.searchsorted(1 - self.tails()[1:], steps)
        times = self.values[0] + steps * (self.longest - self.values[0])
        by_time = np.searchsorted(self.values, times, side="right") - 1
        kept = self.values[np.unique([*by_probability, *by_time, len(self) - 1])]
        return Law(kept[np.searchsorted(kept, self.values)], self.probabilities)


def kaplan_meier(runs: Floats, killed: Floats) -> tuple[Law, float]:
    """The law of the runs that end within what was seen, and the share of those that do not.

    Each of the `killed` runs needed more than its time, so it hands its weight on to the runs that
    are longer (Kaplan and Meier 1958).

    >>> law, beyond = kaplan_meier(np.array([1.0, 3.0]), np.array([2.0, 4.0]))
    >>> (law.probabilities * (1 - beyond)).tolist(), beyond
    ([0.25, 0.375], 0.375)
    """
    ended = Law(runs)
    if not len(killed):
        return ended, 0.0
    values, ends = np.unique(runs, return_counts=True)
    everything = np.sort(np.append(runs, killed))
    at_risk = len(everything) - np.searchsorted(everything, values)
    survival = np.cumprod(1 - ends / at_risk)
    return Law(values, -np.diff(survival, prepend=1.0)), float(survival[-1])


def equal_time(
    law: Continuous, points: int = 1000, *, lower: float | None = None, upper: float | None = None
) -> Law:
    """Cut a continuous law, between its own bounds or those given, into steps of equal length."""
    return on_grid(law, np.linspace(*support(law, lower, upper), points + 1))


def equal_probability(
    law: Continuous, points: int = 1000, *, lower: float | None = None, upper: float | None = None
) -> Law:
    """Cut a continuous law, between its own bounds or those given, into equally likely steps."""
    lower, upper = support(law, lower, upper)
    levels = np.linspace(law.cdf(lower), law.cdf(upper), points + 1)
    return Law(np.append(law.ppf(levels[1:-1]), upper))


def on_grid(law: Continuous, edges: Floats) -> Law:
    """The law, given that it lies between the first edge and the last."""
    return Law(edges[1:], np.diff(law.cdf(edges)).clip(0))


def support(law: Continuous, lower: float | None, upper: float | None) -> tuple[float, float]:
    """Finite bounds for a law: no negative time, and no tail past the quantile 1 - 1e-7."""
    if lower is None:
        lower = max(0.0, float(law.ppf(0.0)))
    if upper is None:
        upper = float(law.ppf(1.0))
        upper = upper if np.isfinite(upper) else float(law.ppf(1 - TAIL))
    if not 0 <= lower < upper < np.inf:
        raise ValueError(f"a law needs bounds with 0 <= lower < upper, not {lower:g} and {upper:g}")
    return lower, upper
