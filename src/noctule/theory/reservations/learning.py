"""A law from a few past runs, and what not knowing the true one costs (Gainaru and Pallez 2019).

SciPy is imported only by the fits that need it: it takes longer to load than a sequence to compute.
"""

from collections.abc import Callable
from dataclasses import replace
from math import inf, isfinite
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from noctule.theory.reservations.laws import Continuous, Floats, Law, kaplan_meier, on_grid, support
from noctule.theory.reservations.optimal import optimal_sequence
from noctule.theory.reservations.sequences import (
    FREE,
    GROWTH,
    HPC,
    CheckpointCosts,
    Prices,
    RequestSequence,
)

ENOUGH_RUNS = 100
"""From this many runs on, "auto" trusts the runs themselves, as iSBatch does."""
_FLATTEST = 0.5
"""The least Weibull shape of a tail that no run has shown. A lower one reaches for years."""


class _Member(NamedTuple):
    """One law of a SciPy family. Freezing it would take longer than fitting it."""

    family: Any
    parameters: tuple[float, ...]

    def cdf(self, x: Any, /) -> Any:
        return self.family.cdf(x, *self.parameters)

    def ppf(self, q: Any, /) -> Any:
        return self.family.ppf(q, *self.parameters)


def _likeliest(family: Any, runs: Floats, **fixed: float) -> _Member:
    return _Member(family, family.fit(runs, **fixed))


def _weibull(stats: Any, runs: Floats) -> _Member:
    # The log of a Weibull variable is Gumbel, which SciPy fits by a root and not by a search.
    location, scale = stats.gumbel_l.fit(np.log(runs))
    return _Member(stats.weibull_min, (1 / scale, 0, np.exp(location)))


FAMILIES: dict[str, Callable[[Any, Floats], Continuous]] = {
    "normal": lambda stats, runs: _likeliest(stats.norm, runs),
    "lognormal": lambda stats, runs: _likeliest(stats.lognorm, runs, floc=0),
    "gamma": lambda stats, runs: _likeliest(stats.gamma, runs, floc=0),
    "weibull": _weibull,
    "exponential": lambda stats, runs: _likeliest(stats.expon, runs, floc=0),
    "uniform": lambda stats, runs: _likeliest(stats.uniform, runs),
}
"""Maximum likelihood fits. Each takes `scipy.stats` and the runs."""

FITS = {
    "auto": f"distribution below {ENOUGH_RUNS} runs, discrete from there on",
    "discrete": "every past run is as likely as any other, and nothing else happens",
    "polynomial": "a polynomial through the runs' cumulative distribution",
    "distribution": "the family below that comes closest to the runs",
} | {family: f"semi-clairvoyant: the law is known to be {family}" for family in FAMILIES}


class LawFit(NamedTuple):
    law: Law
    name: str
    """What was used in the end: "discrete", "polynomial" or a family."""


def fit_law(
    runs: ArrayLike,
    fit: str = "auto",
    *,
    upper: float = inf,
    points: int = 200,
    killed: ArrayLike = (),
) -> LawFit:
    """Learn a law from past run times. A family is cut at `upper`, and into `points` steps.

    `killed` has the times of other runs, which needed more than that.
    """
    if fit not in FITS:
        raise ValueError(f"the fit must be one of {', '.join(FITS)}, not {fit!r}")
    runs, killed = within(runs, killed, upper)
    seen, beyond = kaplan_meier(runs, killed)
    if seen.longest > upper:
        raise ValueError(f"a run of {seen.longest:g} is longer than the upper bound of {upper:g}")
    if np.ptp(runs) <= 1e-6 * seen.longest and not beyond:  # no spread that a fit could estimate
        return LawFit(Law([seen.longest]), "discrete")
    is_discrete = fit == "discrete" or (fit == "auto" and len(runs) + len(killed) >= ENOUGH_RUNS)
    levels = 1 - seen.tails()[1:]
    if is_discrete or fit == "polynomial":
        is_discrete |= len(seen) == 1
        law = seen if is_discrete else _polynomial(seen.values, levels)
        law = _with_tail(law, beyond, runs, killed, upper) if beyond else law
        return LawFit(law, "discrete" if is_discrete else fit)

    fitted = {name: _fit(name, runs, killed) for name in ([fit] if fit in FAMILIES else FAMILIES)}
    # Against the tops of the steps, a few close runs would seem exponential.
    middles = (levels - seen.probabilities / 2) * (1 - beyond)
    errors = {
        name: (law.cdf(seen.values) - middles) ** 2 @ seen.probabilities
        for name, law in fitted.items()
    }
    best = min(errors, key=errors.__getitem__)
    return LawFit(_discretise(fitted[best], upper, points), best)


def within(runs: ArrayLike, killed: ArrayLike, upper: float) -> tuple[Floats, Floats]:
    """No run can take longer than `upper`, so one that was killed there is whole."""
    killed = np.asarray(killed, dtype=float)
    whole = np.append(np.asarray(runs, dtype=float), np.minimum(killed[killed >= upper], upper))
    return whole, killed[killed < upper]


def _fit(name: str, runs: Floats, killed: Floats) -> Any:
    """A killed run adds to the likelihood the probability of lasting longer than it did."""
    from scipy import stats

    if not len(killed):
        return FAMILIES[name](stats, runs)
    unit = float(runs.mean())  # the search has tolerances that suit numbers near 1
    runs, killed = runs / unit, killed / unit
    guess = FAMILIES[name](stats, np.append(runs, killed * GROWTH))
    assert isinstance(guess, _Member)
    *shapes, location, scale = guess.parameters
    start = {"loc": location} if location else {"floc": 0}
    data = stats.CensoredData(runs, right=killed)
    *shapes, location, scale = guess.family.fit(data, *shapes, scale=scale, **start)
    return _Member(guess.family, (*shapes, location * unit, scale * unit))


def _with_tail(law: Law, beyond: float, runs: Floats, killed: Floats, upper: float) -> Law:
    """Spread the share `beyond` past the longest killed run, by the runs' Weibull shape."""
    shape = _fit("weibull", runs, killed).parameters[0]
    left = np.append(np.linspace(1, 0.1, 19)[1:], np.geomspace(0.05, 1e-3, 7))
    times = killed.max() * (np.log(beyond * left) / np.log(beyond)) ** (1 / max(shape, _FLATTEST))
    weights = -np.diff(np.append(left[:-1], 0.0), prepend=1.0) * beyond
    return Law(
        np.append(law.values, times.clip(killed.max() * (1 + 1e-6), upper)),
        np.append(law.probabilities * (1 - beyond), weights),
    )


def _polynomial(values: Floats, levels: Floats) -> Law:
    """Degrees 1 to 9 through the empirical CDF; the best one, made into a CDF on 500 points."""
    curves = [
        np.polynomial.Polynomial.fit(values, levels, degree, full=True)[0]
        for degree in range(1, min(10, len(values)))
    ]
    best = min(curves, key=lambda curve: float(np.sum((curve(values) - levels) ** 2)))
    grid = np.linspace(values[0], values[-1], 500)
    return Law(grid, np.diff(np.maximum.accumulate(best(grid).clip(0, 1)), prepend=0))


def _discretise(law: Continuous, upper: float, points: int) -> Law:
    """Equal steps, unless a long tail or a narrow peak would leave only a few for the bulk."""
    lower, upper = support(law, None, upper if isfinite(upper) else None)
    start, quarter, three_quarters, end = law.ppf([1e-3, 0.25, 0.75, 1 - 1e-7])
    if (upper - lower) / points <= (three_quarters - quarter) / 10:
        return on_grid(law, np.linspace(lower, upper, points + 1))
    end = min(end, upper)
    return on_grid(
        law, np.append(lower, np.geomspace(max(start, quarter / 100, end * 1e-12), end, points))
    )


def learned_sequence(
    law: Law,
    runs: int,
    prices: Prices = HPC,
    checkpoints: str = "none",
    costs: CheckpointCosts = FREE,
) -> RequestSequence:
    """The optimal sequence for a law that was learned from so many runs, and may be outlasted.

    The recurrences never save the last reservation's work, since their law ends there. A new run
    outlasts N others once in N + 1 times, so "all" saves it too, and "optional" does if the
    work at stake, at those odds, is worth more than the checkpoint.
    """
    best = optimal_sequence(law, prices, checkpoints, costs)
    saved = max((v for v, d in zip(best.milestones, best.checkpoints, strict=True) if d), default=0)
    checkpoint, _ = costs.at(law.values[-1:])
    worth = (law.longest - saved) / (runs + 1) > checkpoint[0]
    if checkpoints != "none" and (checkpoints != "optional" or worth):
        return replace(best, checkpoints=(*best.checkpoints[:-1], True))
    return best


def makespan_loss(
    sequence: RequestSequence, truth: Law, prices: Prices, best: float | None = None
) -> float:
    """EML: how much more a sequence costs than the optimal one, both under the true law.

    A job that outlasts the sequence asks for the law's longest value. `best` is the optimal
    cost; by default, that without checkpoints.
    """
    if best is None:
        best = optimal_sequence(truth, prices).expected_cost(truth, prices)
    return sequence.expected_cost(truth, prices, upper=truth.longest) / best - 1
