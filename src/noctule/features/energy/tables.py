"""Users' tables about energy: a cap or a capacity over time, and measures by frequency."""

import re
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path
from string import ascii_letters
from unicodedata import normalize

from noctule.formats.tables import InputTable, Row, read_table, refuse_serial_dates
from noctule.model.calendar import Calendar
from noctule.model.errors import InputError
from noctule.model.units import parse_quantity_in

MAX_STEPS = 100_000
_TIME = ["start", "from", "start time", "t", "date", "timestamp", "seconds"]
_RUN_TIME = ["seconds", "duration", "runtime", "elapsed", "execution time"]
_NODES = ["capacity", "count", "node count", "available", "available nodes", "value"]
_UNITS = {"W": ("kw", "mw", "w"), "Hz": ("ghz", "mhz", "khz", "hz"), "J": ("kwh", "wh", "kj", "j")}


def with_units(unit: str, *names: str) -> list[str]:
    """These names of a column, also as in `power_kw`, and the bare units."""
    return [
        *names,
        *(f"{name} {each}".strip() for name in (*names[:3], "") for each in _UNITS[unit]),
    ]


_WATTS = with_units("W", "power", "cap", "power cap", "limit", "value")


Steps = list[tuple[float, float]]


def read_cap(path: str | Path, full: float, calendar: Calendar | None, since: float = 0.0) -> Steps:
    """(Time, watts) steps. A percentage is of `full`. `calendar` and `since` are the workload's."""
    table = read_table(path, {"time": _TIME, "watts": _WATTS}, headerless=["time", "watts"])

    def watts(row: Row) -> float:
        part = _part(row, "watts", full)
        if not 0 <= (value := amount_in(row, "watts", "W") if part is None else part) < 1e18:
            raise row.error("watts", "is no power; give watts from 0 up")
        return value

    return _steps(table, calendar, since, watts)


def read_capacity(
    path: str | Path, size: int, calendar: Calendar | None, since: float = 0.0
) -> Steps:
    """(Time, nodes) steps for a machine of `size` nodes. A percentage is rounded down."""

    def nodes(row: Row) -> float:
        part = _part(row, "nodes", size)
        count = row.integer("nodes") if part is None else int(part + 1e-9)
        if not 0 <= count <= size:
            raise row.error("nodes", f"must lie from 0 to the platform's {size} nodes")
        return count

    table = read_table(path, {"time": _TIME, "nodes": _NODES}, headerless=["time", "nodes"])
    return _steps(table, calendar, since, nodes)


def read_measures(path: str | Path) -> dict[str, list[tuple[float, float, float]]]:
    """Application -> its runs as (frequency, seconds, watts). The name is "" if there is none."""
    table = read_table(
        path,
        {"frequency": with_units("Hz", "frequency", "freq", "f"), "time": _RUN_TIME},
        {
            "power": with_units("W", "power", "watts", "mean power", "average power", "avg power"),
            "energy": with_units("J", "energy", "joules"),
            "application": ["app", "benchmark", "program", "name"],
        },
        headerless=["frequency", "time", "power"],
    )
    if "power" not in table and "energy" not in table:
        raise InputError(f"{path}: has no column power or energy; add one, in watts or in joules.")
    runs = defaultdict(list)
    names: dict[str, str] = {}  # each as it was first spelled
    for row in table:
        frequency, seconds = amount_in(row, "frequency", "Hz"), row.duration("time")
        frequency = in_gigahertz(frequency, bare=not _unit_of(row, "frequency", "Hz"))
        drawn = "power" if "power" in table else "energy"
        amount = amount_in(row, drawn, "W" if drawn == "power" else "J")
        for column, value in ("frequency", frequency), ("time", seconds), (drawn, amount):
            if not value > 0:
                raise row.error(column, "must be above 0; correct or remove the row")
        watts = amount if drawn == "power" else amount / seconds
        name = row.text("application")
        runs[names.setdefault(normalize("NFKC", name).casefold(), name)].append(
            (frequency, seconds, watts)
        )
    if not runs:
        raise InputError(f"{path}: lists no run; add a row for each.")
    return dict(runs)


def in_gigahertz(frequency: float, *, bare: bool) -> float:
    """From hertz. A `bare` number stays in whatever unit its author had in mind."""
    return frequency if bare else float(f"{frequency / 1e9:.12g}")


def _steps(
    table: InputTable, calendar: Calendar | None, since: float, value: Callable[[Row], float]
) -> Steps:
    steps: Steps = []
    line = 0
    refuse_serial_dates(table, "time", calendar)
    for row in table:
        dated = row.is_date("time")
        if dated and not calendar:
            raise row.error("time", "is a date, but the workload has none; count seconds from 0")
        if not dated and row.duration("time") < 0:
            raise row.error("time", "lies before the run; count seconds from 0")
        time = row.time_in("time", calendar) if calendar else row.duration("time")
        if not dated and time == row.duration("time"):  # or else it was a Unix time
            time -= since
        if steps and time <= steps[-1][0]:
            raise row.error(
                "time", f"is not later than that of line {line}; put the steps in order"
            )
        if len(steps) == MAX_STEPS:
            raise InputError(f"{table.path}: has more than {MAX_STEPS:,} steps; merge some.")
        steps.append((time, value(row)))
        line = row.line
    if not steps:
        raise InputError(f"{table.path}: lists no step; add a row for each.")
    return steps


def _without(row: Row, column: str, suffix: str) -> Row:
    """The row with this text cut from the end of a cell."""
    cells = list(row.cells)
    cells[row.table.index[column]] = row.text(column).removesuffix(suffix)
    return Row(row.table, row.line, cells)


def _part(row: Row, column: str, whole: float) -> float | None:
    if row.text(column).endswith("%") or row.table.unit(column) == "%":
        return whole * _without(row, column, "%").number(column) / 100
    return None


def _suffix(row: Row, column: str) -> str:
    text = row.text(column)
    number = text.rstrip(ascii_letters)
    return text[len(number) :] if number.rstrip()[-1:].isdigit() else ""


def _unit_of(row: Row, column: str, unit: str) -> str:
    """As written after the number, or after the column's name, or as that name."""
    name = row.table.header[row.table.index[column]]
    ending = re.split(r"[\W_]+", name)[-1]
    return (
        _suffix(row, column) or row.table.unit(column) or ending * (ending.lower() in _UNITS[unit])
    )


def amount_in(row: Row, column: str, unit: str) -> float:
    number = _without(row, column, _suffix(row, column)).number(column)
    written = _unit_of(row, column, unit)
    try:
        return number * parse_quantity_in(f"1{written}", unit)
    except ValueError:
        raise row.error(column, f"has the unit {written!r}; give it in {unit} or k{unit}") from None
