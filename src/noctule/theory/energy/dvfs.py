"""Time, power and energy against frequency: Da Costa's fluid/rigid model.

The fluid share of a run stretches as the frequency drops, and the rigid rest does not. The
classical model is a fluid share of 1.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import pairwise
from math import inf
from statistics import linear_regression
from typing import NamedTuple

from noctule.theory.energy._roots import rising_root

USUAL_SHARES = (0.0, 1.2)
"""Measured fluid shares pass 1 a little. Outside these, doubt the measures."""
_TIE = 1e-12


def stretch(x: float, fluid: float = 1.0) -> float:
    """T(x) / T(1).

    >>> stretch(0.5), stretch(0.5, fluid=0.25)
    (2.0, 1.25)
    """
    if not x > 0:
        raise ValueError(f"the frequency is {x:g}; give a share of the highest, above 0")
    return 1 + fluid * (1 / x - 1)


def least(frequencies: Iterable[float], energies: Iterable[float]) -> float:
    """The frequency of the least energy. Ties go to the faster."""
    pairs = list(zip(frequencies, energies, strict=True))
    best = min(energy for _, energy in pairs)
    return max(x for x, energy in pairs if energy <= best + _TIE * abs(best))


@dataclass(frozen=True)
class Dvfs:
    """One application on one machine: P(x) = static + dynamic x^exponent, and T(1) = seconds."""

    static: float
    dynamic: float
    fluid: float = 1.0
    seconds: float = 1.0
    exponent: float = 2.0

    def time(self, x: float) -> float:
        return self.seconds * stretch(x, self.fluid)

    def power(self, x: float) -> float:
        return float(self.static + self.dynamic * x**self.exponent)

    def energy(self, x: float) -> float:
        return self.time(x) * self.power(x)

    def best_frequency(self, lowest: float, max_slowdown: float = inf) -> float:
        """The x of least energy from `lowest` to 1, with a stretch of at most `max_slowdown`."""
        if not (0 < lowest <= 1 <= max_slowdown):
            raise ValueError("the lowest frequency must lie in (0, 1], and the slowdown from 1 up")
        if self.fluid > 0:
            lowest = max(lowest, 1 / (1 + (max_slowdown - 1) / self.fluid))
        # With a fluid share above 1 the slope need not be monotonic, so look in each cell.
        grid = [lowest + (1 - lowest) * cell / 64 for cell in range(65)]
        candidates = [lowest, 1.0] + [
            rising_root(self._slope, low, high)
            for low, high in pairwise(grid)
            if self._slope(low) < 0 <= self._slope(high)
        ]
        return least(candidates, map(self.energy, candidates))

    def best_step(self, steps: Iterable[float], max_slowdown: float = inf) -> float:
        """The same among real frequency steps, of which the fastest is always allowed."""
        *slower, fastest = sorted(steps)
        allowed = [x for x in slower if stretch(x, self.fluid) <= max_slowdown + _TIE] + [fastest]
        return least(allowed, map(self.energy, allowed))

    def _slope(self, x: float) -> float:
        """Has the sign of dE/dx."""
        k, fluid = self.exponent, self.fluid
        rise = self.dynamic * x**k * (k * (1 - fluid) * x + (k - 1) * fluid)
        return float(rise - fluid * self.static)


class Measure(NamedTuple):
    """One run: its frequency in any unit, its time, and its mean power."""

    frequency: float
    seconds: float
    watts: float


def fit_dvfs(measures: Iterable[Measure], exponent: float | None = 2.0) -> Dvfs:
    """Least squares, which passes through the mean of each frequency if there are only two.

    x = 1 is the highest frequency measured. The fluid share is not clamped. An exponent of None is
    fitted too, from 1 to 10, if there are four frequencies or more. With fewer it is 2.

    >>> round(fit_dvfs([Measure(2.4, 100, 250), Measure(1.2, 130, 137.5)]).fluid, 9)
    0.3
    """
    runs = list(measures)
    if not all(0 < value < inf for run in runs for value in run):
        raise ValueError("frequencies, times and powers must be above 0")
    if len({run[0] for run in runs}) < 2:
        raise ValueError("a fit needs measures at two different frequencies or more")
    if exponent is None:
        exponent = _best_exponent(runs) if len({run[0] for run in runs}) > 3 else 2.0
    if not 0 < exponent <= 10:
        raise ValueError(f"the exponent is {exponent:g}; give one above 0 and up to 10, such as 2")
    frequencies, times, powers = zip(*runs, strict=True)
    highest = max(frequencies)
    fluid_seconds, seconds = linear_regression([highest / f - 1 for f in frequencies], times)
    dynamic, static = linear_regression([(f / highest) ** exponent for f in frequencies], powers)
    if not seconds > 0:
        raise ValueError("the times do not follow the fluid model: its time at full speed is 0")
    return Dvfs(static, dynamic, fluid_seconds / seconds, seconds, exponent)


def _best_exponent(runs: list[Measure]) -> float:
    from scipy.optimize import minimize_scalar

    highest, powers = max(runs)[0], [run[2] for run in runs]

    def squares(exponent: float) -> float:
        terms = [(run[0] / highest) ** exponent for run in runs]
        dynamic, static = linear_regression(terms, powers)
        return float(
            sum((static + dynamic * t - p) ** 2 for t, p in zip(terms, powers, strict=True))
        )

    return float(minimize_scalar(squares, bounds=(1, 10), options={"xatol": 1e-9}).x)
