"""`noctule advise controller`."""

from dataclasses import asdict
from pathlib import Path
from typing import Any

from noctule.advice.controller import FOR_ADVICE, ControllerAdvice, advise_controller
from noctule.cli.options import (
    JSON,
    OUT,
    OVERWRITE,
    argument,
    check_page_folder,
    run_settings,
)
from noctule.cli.output import print_json, print_table, progress_bar, say, tell, warn
from noctule.metrics.numbers import format_value
from noctule.model.units import format_bytes

_SHOWN_STEPS = (1, 2, 3, 5, 10, 20)

_NAME = "advise controller"


def command(
    measures: Path | None = argument(
        "MEASURES", "A table of tasks,load with perhaps size and time; or a run's folder."
    ),
    out: Path | None = OUT,
    overwrite: bool = OVERWRITE,
    json: bool = JSON,
    settings: dict[str, Any] = run_settings(lambda setting: setting.name in FOR_ADVICE),
) -> None:
    """Identify a file server's load, and tune the harvester's controller for it.

    Without MEASURES it makes step runs in the simulator, by default on the published 100 nodes and
    149MB/s. The controller is pi unless --harvest names another. --out adds a page.
    """
    check_page_folder(out, overwrite, _NAME, measures, *settings.values())
    with progress_bar("Step runs") as progress:
        advice = advise_controller(measures, progress=progress, **settings)
    if json:
        print_json(_as_json(advice))
    else:
        _print(advice)
    if out is not None:
        from noctule.charts.page import Page
        from noctule.features.harvest.advice_page import add_identification

        page = Page("Tuning the harvester", f"From {advice.source}.")
        page.facts(_facts(advice))
        responses = _responses(advice)
        add_identification(page, advice.measures, advice.fit, responses, advice.reference)
        for sentence in advice.warnings:
            page.warning(sentence)
        tell(f"Wrote {page.write(out, overwrite=overwrite, command=_NAME)}.")


def _as_json(advice: ControllerAdvice) -> dict[str, Any]:
    plant = advice.plant
    return {
        "source": advice.source,
        "fit": asdict(advice.fit),
        "plant": asdict(plant) | {"a": plant.a, "b": plant.b},
        "reference": advice.reference,
        "gains": advice.gains and advice.gains._asdict(),
        "response": advice.response._asdict(),
        "delayed_response": advice.delayed._asdict(),
        "warnings": advice.warnings,
    }


def _facts(advice: ControllerAdvice) -> dict[str, str]:
    fit, plant = advice.fit, advice.plant
    of_size = f" of {format_bytes(fit.size)}" if fit.size else ""
    error = "" if fit.error is None else f" ± {fit.error:.2g}"
    facts = {
        "Measures used": f"{fit.used:,}",
        "Left out as saturated": f"{fit.saturated:,}",
        "R squared": f"{fit.r_squared:.3f}",
        f"Steady load per task{of_size} a period": f"{fit.gain:.4g}{error}",
        f"a, b for a period of {plant.period:g} s": f"{plant.a:.4f}, {plant.b:.4g}",
        "Delay in periods": str(plant.delay),
    }
    gains = advice.gains._asdict() if advice.gains else {}
    return facts | {name.title(): f"{gain:.5g}" for name, gain in gains.items() if gain}


def _responses(advice: ControllerAdvice) -> dict[str, Any]:
    both = {"Linear model": advice.response, "With the delay": advice.delayed}
    return both if advice.plant.delay else {"Linear model": advice.response}


def _print(advice: ControllerAdvice) -> None:
    say(f"From {advice.source}:\n")
    print_table(_facts(advice).items())
    say(f"\nPredicted response to a reference of {advice.reference:g}:\n")
    rows = [
        [
            *(name, format_value(r.overshoot, "share")),
            "never" if r.rapidity is None else f"{r.rapidity} periods",
            *(f"{r.precision:.3f}", *(f"{r.loads[k]:.2f}" for k in _SHOWN_STEPS)),
        ]
        for name, r in _responses(advice).items()
    ]
    print_table(
        rows, ["", "Overshoot", "Rapidity", "Precision", *(f"y({k})" for k in _SHOWN_STEPS)]
    )
    say(f"\nTo tune a run for this plant, add --harvest-plant {advice.plant.gain:.4g}.")
    warn(*advice.warnings)
