"""Batsim's external events: one JSON object on each line, with a `type` and a `timestamp`."""

import re
from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from msgspec import DecodeError, Struct, ValidationError, convert, json

from noctule.formats import cells
from noctule.formats.batsim_profiles import Amount, explain
from noctule.formats.files import lines_of, read_text
from noctule.formats.tables import MAX_TABLE_LINES
from noctule.model.calendar import Calendar
from noctule.model.errors import InputError
from noctule.model.nodeset import NodeSet

AVAILABLE, UNAVAILABLE = "machine_available", "machine_unavailable"
_ORDER = {AVAILABLE: 0, UNAVAILABLE: 1}
_TEXT_STAMP = re.compile(r'"timestamp"\s*:\s*"([^"]{1,100})"')


class ExternalEvent(NamedTuple):
    time: float
    kind: str
    nodes: NodeSet | None
    """None for a kind that only the scheduler understands."""
    fields: dict[str, Any]
    place: str
    """The file and the line."""
    file: int = 0
    """The place of its file among those that were read together."""


class _Line(Struct):
    type: str
    timestamp: Amount


def read_external_events(
    paths: Iterable[str | Path], hosts: int, calendar: Calendar | None = None, since: float = 0.0
) -> list[ExternalEvent]:
    """The events of all the files, for a machine of so many hosts.

    They come in Batsim's order: by time, then hosts that return, hosts that leave, and the rest.
    A timestamp may be a date in the log's `calendar`; one before time 0 is negative. Seconds count
    from the log's beginning, `since` seconds before time 0.
    """
    events = []
    for index, path in enumerate(paths):
        text = read_text(path)
        orders = set(map(cells.day_comes_first, _TEXT_STAMP.findall(text))) - {None}
        time_of = partial(_time, calendar=calendar, since=since, orders=orders)
        events += [
            _event(line, f"{path}, line {number}", hosts, time_of)._replace(file=index)
            for number, line in enumerate(lines_of(text, path, MAX_TABLE_LINES), 1)
            if line.strip()
        ]
    events.sort(key=lambda event: (event.time, _ORDER.get(event.kind, 2)))
    _check_alternation(events)
    return events


def by_file(events: Iterable[ExternalEvent]) -> list[list[ExternalEvent]]:
    """The events of each file, in the order of the files. No event makes one empty file."""
    files: dict[int, list[ExternalEvent]] = {}
    for event in events:
        files.setdefault(event.file, []).append(event)
    return [files[index] for index in sorted(files)] or [[]]


def _event(
    line: str, place: str, hosts: int, time_of: Callable[[str | float, str], float]
) -> ExternalEvent:
    try:
        fields = json.decode(line)
        stamp = fields.get("timestamp") if isinstance(fields, dict) else None
        date = stamp.strip() if isinstance(stamp, str) and cells.is_date(stamp.strip()) else None
        head = convert(fields | {"timestamp": 0} if date else fields, _Line, strict=False)
    except ValidationError as error:
        raise InputError(
            f'{place}: {explain(error)}; an event has a "type" and a "timestamp" in seconds.'
        ) from None
    except (DecodeError, RecursionError) as error:
        raise InputError(f"{place}: {error}; write one whole JSON object on each line.") from None
    time = time_of(date or head.timestamp, place)
    kind = head.type.strip().lower()
    if kind not in _ORDER:
        return ExternalEvent(time, head.type, None, fields, place)
    try:
        nodes = NodeSet(str(fields.get("resources", "")))
    except ValueError as error:
        raise InputError(f'{place}: {error}; correct "resources".') from None
    if not nodes:
        raise InputError(f'{place}: {kind} names no host; add "resources", as in "0-3 8".')
    if nodes.bounds[-1] > hosts:
        raise InputError(
            f"{place}: there is no host {nodes.bounds[-1] - 1}; use ids from 0 to {hosts - 1}."
        )
    return ExternalEvent(time, kind, nodes, fields, place)


def _time(
    stamp: str | float,
    place: str,
    calendar: Calendar | None,
    since: float,
    orders: set[bool | None],
) -> float:
    """`orders` are those of day and month that the file's dates prove."""
    try:
        if not isinstance(stamp, str):
            time = calendar.place(stamp) if calendar else stamp
            return time - since if time == stamp else time  # or else it was a Unix time
        if not calendar:
            raise ValueError(
                "is a date, which needs a dated log and a noctule.Policy; count seconds from 0"
            )
        if len(orders) != 1 and cells.needs_order(stamp):
            raise ValueError(cells.AMBIGUOUS_ORDER)
        return calendar.time(cells.parse_date(stamp[:100], False not in orders))
    except ValueError as error:
        raise InputError(f"{place}: the timestamp {str(stamp)[:60]!r} {error}.") from None


def _check_alternation(events: list[ExternalEvent]) -> None:
    away = NodeSet()
    for time, kind, nodes, _, place, *_ in events:
        if nodes is None:
            continue
        leaving = kind == UNAVAILABLE
        if wrong := nodes & away if leaving else nodes - away:
            raise InputError(
                f"{place}: at time {time:g}, hosts {wrong} are already "
                f"{kind.removeprefix('machine_')}; take them out of this event."
            )
        away = away | nodes if leaving else away - nodes
