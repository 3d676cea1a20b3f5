"""`noctule advise frequency`."""

from math import inf
from pathlib import Path
from typing import Any

from noctule.cli.options import (
    JSON,
    OVERWRITE,
    argument,
    check_page_folder,
    option,
    output,
)
from noctule.cli.output import print_json, print_table, say, tell, warn
from noctule.features.energy import settings as energy
from noctule.features.energy.tables import in_gigahertz, read_measures
from noctule.metrics.numbers import format_values
from noctule.model.errors import InputError, as_input_error
from noctule.model.units import parse_duration, parse_quantity_in
from noctule.theory.energy import advise_frequency

_SHOWN_EVERY = 2
_WIDEST_RANGE = 50
"""No processor's highest frequency is this many times its lowest."""

_NAME = "advise frequency"


def command(
    table: Path | None = argument("TABLE", "Runs: frequency,time,power[,application]."),
    measure: list[str] | None = option(
        "FREQUENCY,TIME,WATTS", "Without a table: once for each run."
    ),
    max_slowdown: float | None = option(
        "X", "Accept no more than this, as in 1.1 or 10%.", energy.max_slowdown
    ),
    exponent: float | None = option(
        "K", "Dynamic power grows as frequency to this power. Default: fitted."
    ),
    out: Path | None = output("DIR", "Also draw the curves here."),
    overwrite: bool = OVERWRITE,
    json: bool = JSON,
) -> None:
    """Find an application's fluid share and its frequency of least energy, from a few runs."""
    check_page_folder(out, overwrite, _NAME, table)
    if (table is None) == (not measure):
        raise InputError("give either a table of runs, or --measure for each of two runs or more.")
    runs = read_measures(table) if table else {"": list(map(_measure, measure or ()))}
    advice = {}
    for name, own in runs.items():
        with as_input_error(f"{table or '--measure'}{f', application {name!r}' if name else ''}"):
            if max(own)[0] > _WIDEST_RANGE * min(own)[0] > 0:
                raise ValueError(
                    f"the frequencies run from {min(own)[0]:g} to {max(own)[0]:g}; give all in "
                    "one unit"
                )
            advice[name] = advise_frequency(
                own, exponent=exponent, max_slowdown=max_slowdown or inf
            )
    if out is not None:
        from noctule.features.energy.advice_page import frequency_page

        tell(f"Wrote {frequency_page(advice).write(out, overwrite=overwrite, command=_NAME)}.")
    if json:
        return print_json(advice[""] if list(advice) == [""] else {"applications": advice})
    for at, (name, each) in enumerate(advice.items()):
        say("\n" * bool(at) + f"{name}{': ' * bool(name)}{_sentences(each)}\n")
        header = ("Frequency", "Time", "Power", "Energy", "Slowdown", "Saving")
        points = each["curve"][::-_SHOWN_EVERY] if each["best"] else each["measured"][::-1]
        print_table(_rows(points), header, left=())
        for sentence in each["warnings"]:
            warn(f"{name}: {sentence}" if name else sentence)


def _measure(text: str) -> tuple[float, float, float]:
    with as_input_error(f"--measure {text}"):
        if len(parts := text.split(",")) != 3:
            raise ValueError("write a frequency, a time and a power, as in 2.4GHz,100,250")
        bare = not parts[0].strip()[-1:].isalpha()
        frequency = in_gigahertz(parse_quantity_in(parts[0], "Hz"), bare=bare)
        return frequency, parse_duration(parts[1]), parse_quantity_in(parts[2], "W")


def _sentences(advice: dict[str, Any]) -> str:
    best, step = advice["best"], advice["best_measured"]
    fitted = "The measures contradict the fit, so it gives no advice, and the table shows them."
    if best:
        fitted = (
            f"The fluid share is {advice['fluid_share']:.3g}, the static power "
            f"{advice['static_watts']:.4g} W and the dynamic power {advice['dynamic_watts']:.4g} "
            f"W, with the exponent {advice['exponent']:.3g}.\n"
            f"The best frequency is {best['frequency']:.6g}: it saves {best['saving']:.1%} of the "
            f"energy, and takes {best['slowdown'] - 1:.1%} longer."
        )
    return (
        f"{fitted} Of those measured, the best is {step['frequency']:.10g}, which saves "
        f"{step['saving']:.1%}."
    )


def _rows(points: list[dict[str, float]]) -> list[tuple[str, ...]]:
    units = {"seconds": "s", "watts": "W", "joules": "J"}
    columns = (format_values([p[key] for p in points], unit) for key, unit in units.items())
    return [
        (f"{p['frequency']:.6g}", *figures, f"{p['slowdown']:.3f}", f"{p['saving']:.1%}")
        for p, *figures in zip(points, *columns, strict=True)
    ]
