"""`noctule advise power`."""

from collections import defaultdict
from importlib.util import find_spec
from pathlib import Path
from statistics import fmean
from typing import Any

from noctule.cli.options import JSON, argument, option, up_to
from noctule.cli.output import print_json, print_table, say, warn
from noctule.features.energy.counter_tables import Samples, read_counters, read_inputs
from noctule.model.errors import InputError, as_input_error
from noctule.plugin.settings import one_of
from noctule.theory.energy.counters import MODELS, PowerModel, power_errors

_WORST = 10


def command(
    measures: Path = argument("MEASURES", "Samples: workload, watts, and a column a counter."),
    model: str = option("NAME", "ridge or network.", one_of("model", lambda: MODELS), "ridge"),
    counters: str | None = option("A,B,...", "Learn from these columns only."),
    predict: Path | None = option("TABLE", "Also give the power of these rows of counters."),
    seed: int = option("N", "Of the network's first weights.", up_to(2**32 - 1, 0), "0"),
    json: bool = JSON,
) -> None:
    """Learn a machine's power from its counters, and give the error on unseen workloads."""
    if not find_spec("sklearn"):
        raise InputError("advise power needs scikit-learn; install Noctule with its extra `learn`.")
    names = [name.strip().lower() for name in counters.split(",")] if counters else []
    samples = read_counters(measures, names)
    new = read_inputs(predict, list(samples.counters)) if predict else None
    with as_input_error(measures):
        errors, baseline = (power_errors(*samples[:3], each, seed) for each in (model, "mean"))
    fitted = PowerModel(samples.counters, samples.watts, model, seed)
    by_workload = defaultdict(list)
    for name, error in zip(samples.workloads, errors.tolist(), strict=True):
        by_workload[name].append(error)
    formula = fitted.formula
    result: dict[str, Any] = {
        "model": model,
        "rows": len(errors),
        "counters": fitted.names,
        "unused_columns": samples.unused,
        "error": float(errors.mean()),
        "baseline_error": float(baseline.mean()),
        "workloads": {name: fmean(own) for name, own in by_workload.items()},
        "formula": formula and {"constant": formula[0], "terms": formula[1]},
        "predicted": fitted.predict(new).tolist() if new else None,
        "warnings": _beyond(samples, new) if new else [],
    }
    if model != "mean" and result["error"] >= result["baseline_error"]:
        result["warnings"].append("The model does no better than the mean power: do not use it.")
    if json:
        return print_json(result)
    _print(result)


def _beyond(samples: Samples, new: dict[str, list[float]]) -> list[str]:
    found = []
    for name, known in samples.counters.items():
        low, high = min(known), max(known)
        if count := sum(not low <= value <= high for value in new[name]):
            found.append(
                f"In {count:,} of the rows to predict, {name} lies outside the measured {low:g} "
                f"to {high:g}. The error above does not hold there."
            )
    return found


def _print(result: dict[str, Any]) -> None:
    workloads = result["workloads"]
    say(
        f"From {result['rows']:,} rows of {len(workloads):,} workloads, with the counters "
        f"{', '.join(result['counters'])}."
    )
    if result["unused_columns"]:
        say(f"Columns left out: {', '.join(result['unused_columns'])}.")
    say(
        f"On workloads that the fit has not seen, {result['model']} misses the power by "
        f"{result['error']:.2%} on average, and the mean power by {result['baseline_error']:.2%}.\n"
    )
    worst = sorted(workloads, key=workloads.get, reverse=True)[:_WORST]
    print_table([(name, f"{workloads[name]:.2%}") for name in worst], ("Worst workloads", "Error"))
    if formula := result["formula"]:
        say(f"\nThe power is {formula['constant']:.6g} W, plus:")
        terms = [(term, f"{watts:.6g}") for term, watts in formula["terms"].items()]
        print_table(terms, ("Term", "Watts for one unit"))
    if result["predicted"]:
        say()
        rows = [(at, f"{watts:.5g}") for at, watts in enumerate(result["predicted"], 1)]
        print_table(rows, ("Row", "Predicted watts"), left=())
    warn(*result["warnings"])
