"""The rows of a series, placed on a run's clock: their zone, their order and their gaps."""

from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from itertools import pairwise
from operator import itemgetter, lt
from pathlib import Path
from statistics import median_low
from typing import NamedTuple

from noctule.features.carbon.series_files import Readings
from noctule.model.calendar import Calendar, TimeZone
from noctule.model.errors import InputError
from noctule.model.series import Series
from noctule.model.units import DAY, HOUR

LONGEST_GAP = DAY
"""Seconds of missing rows that the value before them may stand for."""


class Placed(NamedTuple):
    series: Series
    forecast: Series | None
    gaps: list[tuple[float, float]]
    """Those that are too long to bridge."""
    notes: list[str]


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
