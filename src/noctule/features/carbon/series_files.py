"""Series of intensities and prices, as people download them, placed on a run's clock."""

import re
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from itertools import pairwise
from operator import itemgetter, lt
from pathlib import Path
from statistics import median_low
from typing import NamedTuple

from noctule.features.carbon.kinds import Kind
from noctule.formats.cells import parse_date
from noctule.formats.table_layout import name_and_unit
from noctule.formats.tables import InputTable, Row, read_table, refuse_serial_dates
from noctule.model.calendar import UNIX_TIME_FROM, Calendar, Date, TimeZone
from noctule.model.errors import InputError
from noctule.model.series import Series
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
LONGEST_GAP = DAY
"""Seconds of missing rows that the value before them may stand for."""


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


class Placed(NamedTuple):
    series: Series
    forecast: Series | None
    gaps: list[tuple[float, float]]
    """Those that are too long to bridge."""
    notes: list[str]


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


def own_zone(readings: Readings, clock: float) -> TimeZone | None:
    """The zone in which the file is written, at about this date, if it tells."""
    if readings.dates[0][1] is None:
        return readings.zone
    return TimeZone(min(readings.dates, key=lambda date: abs(date[0] - clock))[1] or 0.0)


def place(
    readings: Readings, calendar: Calendar | None, *, repeats: bool = False, since: float = 0.0
) -> Placed:
    """Put the rows on the run's clock. Each holds until the next, and the last for one step.

    Seconds count from the log's beginning, `since` seconds before time 0.
    """
    path, notes, said = readings.path, readings.notes.copy(), list[str]()
    times = _times(readings, calendar, since, said)
    values, forecasts = readings.values, readings.forecasts
    if not all(map(lt, times, times[1:])):
        order = _in_order(readings, times, calendar, notes)
        times, values = [times[at] for at in order], [values[at] for at in order]
        forecasts = forecasts and [forecasts[at] for at in order]
    lengths = [later - time for time, later in pairwise(times)]
    end = times[-1] + (median_low(lengths[-5:]) if lengths else DAY)
    gaps = []
    if readings.dated and lengths:
        step = median_low(lengths)
        for at in [at for at, length in enumerate(lengths) if length > step]:
            # A file may change its step, as from hours to quarters, and months differ in length.
            usual = median_low(lengths[max(at - 3, 0) : at + 4])
            if lengths[at] > 1.5 * usual and lengths[at] - usual > LONGEST_GAP:
                gaps.append((times[at] + usual, times[at + 1]))
            elif lengths[at] > 1.5 * usual:
                notes["gaps bridged by the value before them"] += 1
    if repeats and end - times[0] > DAY and (rest := (end - times[0]) % DAY):
        end -= rest
        kept = sum(time < end for time in times)
        notes["last rows left out, so that whole days repeat"] = len(times) - kept
        times, values, forecasts = times[:kept], values[:kept], forecasts[:kept]
    forecast = None
    if forecasts:
        notes["missing forecasts replaced by the one before"] = forecasts.count(None)
        known = [row for row in zip(times, forecasts, strict=True) if row[1] is not None]
        if not known:
            raise InputError(f"{path}: the column of --forecast is empty; name another.")
        starts = [times[0], *map(itemgetter(0), known[1:])]
        forecast = Series(starts, list(map(itemgetter(1), known)), end, repeats=repeats)
    if counted := [f"{what}: {count:,}" for what, count in notes.items() if count]:
        said.append(f"{Path(path).name}: {'; '.join(counted)}.")
    return Placed(Series(times, values, end, repeats=repeats), forecast, gaps, said)


def _times(
    readings: Readings, calendar: Calendar | None, since: float, said: list[str]
) -> list[float]:
    path, dates = readings.path, readings.dates
    if not readings.dated:
        return [clock - since for clock, _ in dates]
    if calendar is None:
        raise InputError(
            f"{path}: has dates, and the workload has none; give the date of its time 0, as in "
            f"--start-date {Calendar(dates[0][0]).date(0):%Y-%m-%d}."
        )
    if len(is_local := {offset is None for _, offset in dates}) > 1:
        raise InputError(f"{path}: mixes dates with and without a UTC offset; write all alike.")
    if is_local == {True} and (zone := readings.zone or calendar.zone):
        clocks = [clock for clock, _ in dates]
        offsets = _offsets(clocks, zone)
        reading = "on the log's clock"
        if offsets is None and readings.zone:
            raise InputError(f"{path}: has an hour that its zone skips; write each date's offset.")
        if offsets is None:
            offsets, reading = [0.0] * len(clocks), "as UTC, since they ignore summer time"
        if not readings.zone and (zone.offset or zone.name not in (None, "UTC")):
            said.append(
                f"{Path(path).name}: its dates name no zone, and are read {reading}. To say "
                "otherwise, head their column as in `time (UTC)` or `time (UTC+1)`."
            )
        dates = list(zip(clocks, offsets, strict=True))
    try:
        return list(map(calendar.time, dates))
    except ValueError as error:
        raise InputError(f"{path}: each date {error}.") from None


def _offsets(clocks: Sequence[float], zone: TimeZone) -> list[float] | None:
    """None if the zone's clock never shows one of these. An hour shown twice is read in turn."""
    if not (zone.name or zone.changes):
        return [zone.offset] * len(clocks)
    backwards = clocks[0] > clocks[-1]
    offsets, seen = [], set()
    for clock in clocks[::-1] if backwards else clocks:
        offset = zone.offset_on(clock)
        if zone.offset_at(clock - offset) != offset:
            return None
        if clock in seen and zone.offset_at(clock - offset + HOUR) == offset - HOUR:
            offset -= HOUR
        seen.add(clock)
        offsets.append(offset)
    return offsets[::-1] if backwards else offsets


def _in_order(
    readings: Readings, times: Sequence[float], calendar: Calendar | None, notes: Counter[str]
) -> list[int]:
    order: list[int] = []
    for at in sorted(range(len(times)), key=times.__getitem__):
        if not order or times[at] > times[order[-1]]:
            order.append(at)
        elif readings.values[at] == readings.values[order[-1]]:
            notes["repeated rows left out"] += 1
        else:
            raise InputError(
                f"{readings.path}: has two values for {moment(times[at], calendar)}. Keep the rows "
                "of one region, and put the date and the hour in one column; or, if the clock "
                "went back then, add --time-zone."
            )
    return order


def moment(time: float, calendar: Calendar | None) -> str:
    with suppress(OverflowError):
        if calendar:
            return f"{calendar.date(time):%Y-%m-%d %H:%M}"
    return f"{time:,.0f} s"
