"""The frequency at which to run an application, from a few measures of it."""

from collections.abc import Sequence
from math import inf, sqrt
from statistics import fmean
from typing import Any

from noctule.theory.energy.dvfs import USUAL_SHARES, Measure, fit_dvfs

_POINTS = 20
_POOR_FIT = 0.05


def advise_frequency(
    measures: Sequence[tuple[float, float, float]],
    *,
    exponent: float = 2.0,
    max_slowdown: float = inf,
) -> dict[str, Any]:
    """From runs as (frequency, seconds, watts): what `noctule advise frequency --json` prints.

    The advice stays within the measured frequencies, in their unit.

    >>> round(advise_frequency([(2, 100, 250), (1, 150, 137.5)])["best"]["frequency"], 3)
    1.121
    """
    runs = [Measure(*run) for run in measures]
    model = fit_dvfs(runs, exponent)
    steps = sorted({run.frequency for run in runs})
    highest, lowest = steps[-1], steps[0] / steps[-1]
    if not min(model.power(lowest), model.power(1), model.time(lowest)) > 0:
        raise ValueError("the fit gives a time or a power below 0; check the measures")

    def at(frequency: float) -> dict[str, float]:
        x = frequency / highest
        return {
            "frequency": frequency,
            "seconds": model.time(x),
            "watts": model.power(x),
            "joules": model.energy(x),
            "slowdown": model.time(x) / model.seconds,
            "saving": 1 - model.energy(x) / model.energy(1),
        }

    def measured(frequency: float) -> dict[str, float]:
        own = [run for run in runs if run.frequency == frequency]
        return {
            "frequency": frequency,
            "runs": len(own),
            "seconds": fmean(run.seconds for run in own),
            "watts": fmean(run.watts for run in own),
            "joules": fmean(run.seconds * run.watts for run in own),
        }

    warnings = []
    if not USUAL_SHARES[0] - 1e-9 <= model.fluid <= USUAL_SHARES[1]:
        warnings.append(
            f"The fluid share of {model.fluid:.3g} lies outside the usual {USUAL_SHARES[0]:g} to "
            f"{USUAL_SHARES[1]:g}: check that all runs did the same work."
        )
    if min(model.static, model.dynamic) < -1e-9:
        warnings.append("The static or the dynamic power is negative: check the powers.")
    means = {step: measured(step) for step in steps}
    for key, what in ("seconds", "times"), ("watts", "powers"):
        miss = sqrt(fmean((at(step)[key] / means[step][key] - 1) ** 2 for step in steps))
        if miss > _POOR_FIT:
            warnings.append(f"The model misses the {what} by {miss:.0%}: prefer your measures.")
    by_share = {step / highest: step for step in steps}
    return {
        "fluid_share": model.fluid,
        "static_watts": model.static,
        "dynamic_watts": model.dynamic,
        "exponent": exponent,
        "best": at(highest * model.best_frequency(lowest, max_slowdown)),
        "best_measured": at(by_share[model.best_step(by_share, max_slowdown)]),
        "measured": list(means.values()),
        "curve": [at(steps[0] + (highest - steps[0]) * i / _POINTS) for i in range(_POINTS + 1)],
        "warnings": warnings,
    }
