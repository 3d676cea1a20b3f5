"""Da Costa's six DVFS models, from one curve for everything to one for each application."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from math import log1p, sqrt
from random import Random
from statistics import fmean
from typing import NamedTuple, TypeAlias

from noctule.theory.energy.dvfs import Dvfs, Measure, fit_dvfs
from noctule.theory.energy.shares import FLUID_SHARES

Measures: TypeAlias = Mapping[tuple[str, str], Sequence[Measure]]
"""(cluster, application) -> its runs."""


class _Model(NamedTuple):
    by_cluster: bool
    by_application: bool
    only_rand: bool = False
    fluid: bool = False


_MODELS = {
    "Naive rand": _Model(False, False, only_rand=True),
    "Naive all app": _Model(False, False),
    "Per server rand": _Model(True, False, only_rand=True),
    "Per server all app": _Model(True, False),
    "Per app": _Model(True, True),
    "Fluid": _Model(True, True, fluid=True),
}


class Errors(NamedTuple):
    """RMSE in watts, in units of the time at full speed, and in joules per second of such work."""

    power: float
    duration: float
    energy: float


def noise_factor(rng: Random, deviation: float) -> float:
    """A lognormal draw of mean 1 and this standard deviation."""
    variance = log1p(deviation**2)
    return rng.lognormvariate(-variance / 2, sqrt(variance))


def compare_models(measures: Measures) -> dict[str, Errors]:
    """Fit each model, and give its errors on all the runs. Every cluster must have run `rand`."""
    runs = {key: _relative(own) for key, own in measures.items()}
    if lacking := {cluster for cluster, _ in runs if (cluster, "rand") not in runs}:
        raise ValueError(f"cluster {min(lacking)} has no runs of rand, on which two models rest")
    return {name: _errors(model, runs) for name, model in _MODELS.items()}


def _relative(runs: Sequence[Measure]) -> list[Measure]:
    highest = max(run.frequency for run in runs)
    unit = fmean(run.seconds for run in runs if run.frequency == highest)
    return [Measure(f / highest, seconds / unit, watts) for f, seconds, watts in runs]


def _errors(model: _Model, runs: Measures) -> Errors:
    def pool(cluster: str, application: str) -> tuple[str, str]:
        return cluster * model.by_cluster, application * model.by_application

    pools: dict[tuple[str, str], list[Measure]] = defaultdict(list)
    for (cluster, application), own in runs.items():
        if application == "rand" or not model.only_rand:
            pools[pool(cluster, application)] += own
    fits = {key: fit_dvfs(own) for key, own in pools.items()}
    if not model.fluid:
        fits = {key: replace(fit, fluid=1.0, seconds=1.0) for key, fit in fits.items()}
    misses = [
        (fit.power(x) - watts, fit.time(x) - seconds, fit.energy(x) - seconds * watts)
        for key, own in runs.items()
        for fit in [fits[pool(*key)]]
        for x, seconds, watts in own
    ]
    return Errors(*map(_rms, zip(*misses, strict=True)))


def _rms(values: Iterable[float]) -> float:
    return sqrt(fmean(value**2 for value in values))


def synthetic_measures(
    seed: int = 0,
    *,
    noise: float = 0.02,
    repeats: int = 10,
    frequencies: Sequence[float] = (1.0, 0.9, 0.8, 0.7, 0.6, 0.5),
) -> Measures:
    """Invented runs with the measured fluid shares: the real runs were not published.

    Each cluster draws 90 to 190 W of static and 100 to 200 W of dynamic power, and each
    application uses 70% to 130% of the latter. These ranges are our own.
    """
    rng = Random(seed)
    measures = {}
    for cluster, shares in FLUID_SHARES.items():
        static, dynamic = rng.uniform(90, 190), rng.uniform(100, 200)
        for application, fluid in shares.items():
            truth = Dvfs(static, dynamic * rng.uniform(0.7, 1.3), fluid)
            measures[cluster, application] = [
                Measure(
                    x,
                    truth.time(x) * noise_factor(rng, noise),
                    truth.power(x) * noise_factor(rng, noise),
                )
                for x in frequencies
                for _ in range(repeats)
            ]
    return measures
