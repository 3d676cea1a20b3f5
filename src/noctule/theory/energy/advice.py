"""The frequency at which to run an application, from a few measures of it."""

from collections import defaultdict
from collections.abc import Sequence
from math import inf, log, sqrt
from statistics import fmean, median
from typing import Any

from noctule.theory.energy.dvfs import USUAL_SHARES, Dvfs, Measure, fit_dvfs, least

_POINTS = 20
_POOR_FIT = 0.05
_REGRET = 0.02
"""By how much the fit's choice may miss the least measured energy, or pass the slowdown allowed."""
_OUTLIER = 1.5
_CHECKED_STEPS = range(5, 51)
"""Fewer frequencies cannot tell which run is wrong. Among more, one run weighs little."""


def advise_frequency(
    measures: Sequence[tuple[float, float, float]],
    *,
    exponent: float | None = None,
    max_slowdown: float = inf,
) -> dict[str, Any]:
    """From runs as (frequency, seconds, watts): what `noctule advise frequency --json` prints.

    The advice stays within the measured frequencies, in their unit. `best` is the fit's, and None
    if the measures contradict it. `best_measured` ranks the medians of the measures themselves.

    >>> round(advise_frequency([(2, 100, 250), (1, 150, 137.5)])["best"]["frequency"], 3)
    1.121
    """
    runs = [Measure(*run) for run in measures]
    if not all(0 < value < inf for run in runs for value in run):
        raise ValueError("frequencies, times and powers must be above 0")
    warnings = []
    if outlier := _outlier(runs, exponent):
        runs.remove(outlier)
        warnings.append(
            f"One run is left out, since all the others contradict it: {outlier.seconds:g} s and "
            f"{outlier.watts:g} W at {outlier.frequency:g}."
        )
    model, steps = _fit(runs, exponent), _medians(runs)
    highest = steps[-1]["frequency"]
    lowest = steps[0]["frequency"] / highest

    def at(x: float) -> dict[str, float]:
        return {
            "frequency": x * highest,
            "seconds": model.time(x),
            "watts": model.power(x),
            "joules": model.energy(x),
            "slowdown": model.time(x) / model.seconds,
            "saving": 1 - model.energy(x) / model.energy(1),
        }

    best = model.best_frequency(lowest, max_slowdown)
    allowed = {s["frequency"] / highest: s for s in steps if s["slowdown"] <= max_slowdown + 1e-12}
    measured = allowed[least(allowed, (step["joules"] for step in allowed.values()))]
    faults = [
        f"it misses the {what} by {miss:.0%}"
        for what, miss in _misses(model, steps).items()
        if miss > _POOR_FIT
    ]
    chosen = allowed[model.best_step(allowed)]
    if (regret := chosen["joules"] / measured["joules"] - 1) > _REGRET:
        faults.append(
            f"it prefers {chosen['frequency']:g} to {measured['frequency']:g}, and that took "
            f"{regret:.1%} more energy"
        )
    if (slowdown := _slowdown_at(best * highest, steps)) > max_slowdown * (1 + _REGRET):
        faults.append(f"its choice would take {slowdown - 1:.1%} longer")
    if faults:
        warnings.append(f"The measures contradict the fit: {'; '.join(faults)}.")
    if not USUAL_SHARES[0] - 1e-9 <= model.fluid <= USUAL_SHARES[1]:
        warnings.append(
            f"The fluid share of {model.fluid:.3g} lies outside the usual {USUAL_SHARES[0]:g} to "
            f"{USUAL_SHARES[1]:g}: check that all runs did the same work."
        )
    if min(model.static, model.dynamic) < -1e-9:
        warnings.append("The static or the dynamic power is negative: check the powers.")
    return {
        "fluid_share": model.fluid,
        "static_watts": model.static,
        "dynamic_watts": model.dynamic,
        "exponent": model.exponent,
        "best": None if faults else at(best),
        "best_measured": measured,
        "measured": steps,
        "curve": [at(lowest + (1 - lowest) * i / _POINTS) for i in range(_POINTS + 1)],
        "warnings": warnings,
    }


def _medians(runs: Sequence[Measure]) -> list[dict[str, float]]:
    """One row for each frequency, from the lowest up."""
    groups = defaultdict(list)
    for run in sorted(runs):
        groups[run.frequency].append(run)
    steps = [
        {
            "frequency": frequency,
            "runs": len(own),
            "seconds": median(run.seconds for run in own),
            "watts": median(run.watts for run in own),
            "joules": median(run.seconds * run.watts for run in own),
        }
        for frequency, own in groups.items()
    ]
    for step in steps:
        step["slowdown"] = step["seconds"] / steps[-1]["seconds"]
        step["saving"] = 1 - step["joules"] / steps[-1]["joules"]
    return steps


def _fit(runs: Sequence[Measure], exponent: float | None) -> Dvfs:
    typical = [Measure(s["frequency"], s["seconds"], s["watts"]) for s in _medians(runs)]
    model = fit_dvfs(typical, exponent)
    lowest = typical[0].frequency / typical[-1].frequency
    if not min(model.power(lowest), model.power(1), model.time(lowest)) > 0:
        raise ValueError("the fit gives a time or a power below 0; check the measures")
    return model


def _misses(model: Dvfs, steps: Sequence[dict[str, float]]) -> dict[str, float]:
    """The root mean square of the relative errors."""
    top = steps[-1]["frequency"]
    curves = {"times": (model.time, "seconds"), "powers": (model.power, "watts")}
    return {
        what: sqrt(fmean((curve(s["frequency"] / top) / s[key] - 1) ** 2 for s in steps))
        for what, (curve, key) in curves.items()
    }


def _outlier(runs: list[Measure], exponent: float | None) -> Measure | None:
    """The run without which a poor fit becomes good, and which lies far from that fit.

    It is sought only where a frequency has too few runs for their median to resist it.
    """

    def judged(own: Sequence[Measure]) -> tuple[float, Dvfs | None]:
        try:
            model = _fit(own, exponent)
        except ValueError:
            return inf, None
        return max(_misses(model, _medians(own)).values()), model

    steps = _medians(runs)
    if len(steps) not in _CHECKED_STEPS or judged(runs)[0] <= _POOR_FIT:
        return None
    thin = {step["frequency"] for step in steps if step["runs"] < 3}
    found = []
    for at, run in enumerate(runs):
        if run.frequency in thin:
            miss, model = judged(others := runs[:at] + runs[at + 1 :])
            if model and miss <= _POOR_FIT:
                x = run.frequency / max(others).frequency
                ratios = model.time(x) / run.seconds, model.power(x) / run.watts
                if min(ratios) > 0 and max(abs(log(ratio)) for ratio in ratios) > log(_OUTLIER):
                    found.append((miss, run))
    return min(found)[1] if found else None


def _slowdown_at(frequency: float, steps: Sequence[dict[str, float]]) -> float:
    """Between the two nearest measures. Time is linear in 1 / frequency."""
    from numpy import interp

    periods, slowdowns = zip(
        *((1 / s["frequency"], s["slowdown"]) for s in steps[::-1]), strict=True
    )
    return float(interp(1 / frequency, periods, slowdowns))
