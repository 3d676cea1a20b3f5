"""Series of intensities and prices, as people download them."""

import re
from collections import Counter
from pathlib import Path
from typing import NamedTuple

from noctule.features.carbon.kinds import Kind
from noctule.formats.cells import parse_date
from noctule.formats.table_layout import name_and_unit
from noctule.formats.tables import InputTable, Row, read_table, refuse_serial_dates
from noctule.model.calendar import UNIX_TIME_FROM, Calendar, Date, TimeZone
from noctule.model.errors import InputError
from noctule.model.units import DAY, HOUR

_TIMES = (
    *("utc time", "datetime utc", "time utc", "utc timestamp", "timestamp utc", "datetime"),
    *("timestamp", "point time", "start time", "start date", "start", "from", "mtu", "date"),
)
_NO_VALUE = {"", "-", "na", "n/a", "n/e", "nan", "null", "none", "#n/a"}
_LARGEST = 1e9
_PLAIN = re.compile(r"-?\d+\.(?!\d{3}$)\d+"), re.compile(r"-?\d+\.\d+")
"""Numbers that read one way: in any file, and in one whose cells are parted by commas."""
_ISO = re.compile(r"\d{4}-\d\d-\d\d[T ][\d:+Z]{5,14}")


class Readings(NamedTuple):
    """The rows of a file. If it is not `dated`, a date's clock is the seconds into the log."""

    path: str | Path
    dates: list[Date]
    values: list[float]
    forecasts: list[float | None]
    dated: bool
    zone: TimeZone | None
    """That of its dates, if the header names it."""
    notes: Counter[str]


def read_series(
    path: str | Path, kind: Kind, column: str | None = None, forecast: str | None = None
) -> Readings:
    named = {"forecast": forecast} if forecast else {}
    named |= {"value": column} if column else {}
    table = read_table(path, {"time": _TIMES})
    for role, name in named.items():
        table.index[role] = _named(table, name)
    if not column:
        table.index["value"] = _likeliest(table, kind)
    factor = _factor(table.header[table.index["value"]], kind)
    own_factor = _factor(table.header[table.index["forecast"]], kind, factor) if forecast else 1

    notes: Counter[str] = Counter()
    dates, values, forecasts, dated = [], [], [], None
    for row in table.rows(lambda: notes.update(["rows of totals left out"])):
        if (value := _value(row, "value", kind)) is None:
            notes["rows with no value left out"] += 1
            continue
        date, is_date = _date(row)
        if is_date != (dated := is_date if dated is None else dated):
            raise row.error("time", "mixes dates and durations; write all times alike")
        dates.append(date)
        values.append(value * factor)
        if forecast:
            expected = _value(row, "forecast", kind)
            forecasts.append(expected and expected * own_factor)
    if not dates:
        raise InputError(f"{path}: has no row with a value.")
    heading = table.header[table.index["time"]]
    if not dated:  # days from 1900, for any year from 1990 to 2050
        for year in range(20, 81, 5):
            refuse_serial_dates(table, "time", Calendar(year * 365.25 * DAY))
    if factor != 1:
        notes[f"values multiplied by {factor:g} to be {kind.unit}"] = len(values)
    return Readings(path, dates, values, forecasts, bool(dated), _zone(heading), notes)


def _named(table: InputTable, name: str) -> int:
    for key in (str.lower, lambda text: re.sub(r"[\W_]", "", text.lower()), _bare):
        if len(found := [at for at, c in enumerate(table.header) if key(c) == key(name)]) == 1:
            return found[0]
    has = ", ".join(filter(None, table.header))[:400]
    raise InputError(f"{table.path}: has no single column {name[:60]!r}; it has {has}.")


def _bare(name: str) -> str:
    return name_and_unit(name)[0]


def _likeliest(table: InputTable, kind: Kind) -> int:
    taken = table.index["time"], table.index.get("forecast")
    others = {at: name for at, name in enumerate(table.header) if name and at not in taken}
    usual = [at for h in kind.headers for at, name in others.items() if _bare(name) == _bare(h)]
    if usual:
        found = [at for at in usual if _bare(others[at]) == _bare(others[usual[0]])]
    else:
        hinted = [at for at, name in others.items() if re.search(kind.hint, name.lower())]
        found = [at for at in hinted if "forecast" not in others[at].lower()]
    if len(found) == 1:
        return found[0]
    # A lone column of another name may be the other series, given to the wrong flag.
    names = ", ".join(others[at] for at in found or others)[:400]
    raise InputError(
        f"{table.path}: cannot tell which column holds the {kind.label.lower()}; name it with "
        f"--{kind.name}-column, among: {names or 'none'}."
    )


def _factor(heading: str, kind: Kind, default: float = 1.0) -> float:
    text = heading.lower()
    found = (factor for unit, factor in kind.units.items() if re.search(unit, text))
    return next(found, 1.0 if re.search("[mk]wh", text) else default)


def _zone(heading: str) -> TimeZone | None:
    if found := re.search(r"(?i)(?:utc|gmt) ?([+-]\d\d?)(?::(\d\d))?", heading):
        minutes = int(found[2] or 0) * (-1 if found[1][0] == "-" else 1)
        return TimeZone(int(found[1]) * HOUR + minutes * 60)
    if re.search(r"(?i)utc|gmt", heading):
        return TimeZone(0.0)
    return TimeZone(0.0, "Europe/Brussels") if re.search(r"(?i)\bces?t\b", heading) else None


def _value(row: Row, column: str, kind: Kind) -> float | None:
    text = row.cells[row.table.index[column]]
    if _PLAIN[row.table.separator == ","].fullmatch(text):  # a tenth of the cost of `number`
        value = float(text)
    elif row.text(column).lower() in _NO_VALUE:
        return None
    else:
        value = row.number(column)
    if abs(value) > _LARGEST:
        raise row.error(column, "is past the limit of 1e9; correct it")
    if value < 0 and kind.name == "carbon":
        raise row.error(column, "is negative, which no intensity is; leave a missing value empty")
    return value


def _date(row: Row) -> tuple[Date, bool]:
    if _ISO.fullmatch(text := row.cells[row.table.index["time"]]):
        try:
            return parse_date(text), True
        except ValueError:
            pass  # the row says what is wrong, below
    if " - " in (text := row.text("time")):  # a period, as ENTSO-E writes it
        row.cells[row.table.index["time"]] = text.partition(" - ")[0]
    if row.is_date("time"):
        return row.written_date("time"), True
    seconds = row.duration("time")
    return ((seconds, 0.0), True) if seconds > UNIX_TIME_FROM else ((seconds, None), False)
