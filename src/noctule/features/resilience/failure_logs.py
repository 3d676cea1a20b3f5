"""Failure logs: a `time,node,downtime` table, the LANL release, and the InfiniteHBD trace."""

from collections import Counter, defaultdict, deque
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Literal

import msgspec

from noctule.formats.files import read_text
from noctule.formats.tables import InputTable, Row, read_table, refuse_serial_dates
from noctule.model.calendar import Calendar
from noctule.model.errors import InputError
from noctule.model.platform import Platform
from noctule.model.units import DAY, MINUTE

_MAX_BYTES = 64 * 2**20
_REQUIRED = {"time": ["failure time", "timestamp", "date", "start", "Prob Started"]}
_OPTIONAL = {
    "node": ["nodenumz", "node id", "host", "hostname"],
    "downtime": ["repair time", "duration"],
    "system": [],
    "nodes": [],
}


@dataclass(slots=True)
class FailureLog:
    """Failures as `(time, node, downtime)` in time order. None is a downtime that is not given."""

    failures: list[tuple[float, int, float | None]]
    nodes: int | None = None
    """The size of the machine, where the log states it."""
    notes: list[str] = field(default_factory=list)
    dated: bool = False


def read_failure_log(
    path: str | Path,
    *,
    system: str | None = None,
    platform: Platform | None = None,
    calendar: Calendar | None = None,
) -> FailureLog:
    """Read a log in any of the three formats.

    Args:
        system: Which machine to take from a log of several, as LANL's is.
        platform: The machine on which the log is replayed, where every node must exist.
            Without it, nodes are mere labels and may be missing.
        calendar: That of the jobs, in which dates are placed; those before time 0 are negative.
            Without it, dates become seconds since the first failure.
    """
    text = read_text(path, _MAX_BYTES)
    if text.lstrip().startswith(("[", "{")):
        return _read_infinitehbd(path, text, platform)
    table = read_table(
        path, _REQUIRED, _OPTIONAL, headerless=["time", "node", "downtime"], text=text
    )
    if platform and "node" not in table:
        raise InputError(f"{path}: has no node column; a trace to replay is time,node,downtime.")
    rows, notes = _rows_of_system(table, system)
    if not rows:
        return FailureLog([], notes=[f"{path} holds no failure."])

    dated = rows[0].is_date("time")
    heading = "".join(filter(str.isalpha, table.header[table.index["time"]].lower()))
    lanl = heading.startswith("probstarted")
    if not dated and (lanl or heading == "date"):  # such as a spreadsheet's count of days
        raise rows[0].error(
            "time", "is not a date; write 2024-01-31 13:00, or call a column of seconds time"
        )
    if "job_id" not in table.header:  # as in a run's own table
        refuse_serial_dates(rows, "time", calendar)
    times = [_time(row, dated, calendar) for row in rows]
    origin = min(times) if dated and not calendar else 0.0
    if dated and platform and not calendar:
        first = rows[times.index(origin)].text("time")
        notes.append(f"{path}: its times count from the first failure, {first}.")
    elif calendar and not dated:
        dated = times[0] != rows[0].duration("time")  # Unix times
    # LANL's header gives no unit, and its figures are minutes.
    unit = MINUTE if lanl and not table.unit("downtime") else 1.0
    node_of = _node_reader(platform)
    failures = [
        (
            time - origin,
            node_of(row),
            unit * _not_negative(row, "downtime") if row.text("downtime") else None,
        )
        for time, row in zip(times, rows, strict=True)
    ]
    failures.sort(key=lambda failure: failure[0])
    nodes = rows[0].integer("nodes") if rows[0].text("nodes") else None
    return FailureLog(failures, nodes, notes, dated)


def _time(row: Row, dated: bool, calendar: Calendar | None) -> float:
    if dated and calendar and row.is_date("time"):
        return row.time_in("time", calendar)
    if dated:
        return row.date("time")
    seconds = _not_negative(row, "time")
    return row.time_in("time", calendar) if calendar else seconds


def _rows_of_system(table: InputTable, system: str | None) -> tuple[list[Row], list[str]]:
    rows = list(table)
    systems = Counter(row.text("system") for row in rows)
    if system is None and len(systems) <= 1:
        return rows, []
    if "system" not in table:
        raise InputError(f"{table.path}: has no system column; leave out --failure-system.")
    if system is None or system not in systems:
        listed = ", ".join(f"{name} ({count} rows)" for name, count in systems.most_common(30))
        fault = "covers several machines" if system is None else f"has no system {system!r}"
        raise InputError(f"{table.path}: {fault}; choose with --failure-system among {listed}.")
    note = f"{table.path}: {len(rows) - systems[system]} rows of other systems are left out."
    return [row for row in rows if row.text("system") == system], [note]


def _not_negative(row: Row, column: str) -> float:
    seconds = row.duration(column)
    if seconds < 0:
        raise row.error(column, "is negative; give seconds, or a duration such as 90m")
    return seconds


def _node_reader(platform: Platform | None) -> Callable[[Row], int]:
    if platform is None:
        labels: dict[str, int] = {}
        return lambda row: labels.setdefault(row.text("node"), len(labels))
    names: dict[str, int] = {}

    def node_of(row: Row) -> int:
        if row.text("node")[:1].isalpha():
            names.update({} if names else {host.name: host.id for host in platform.hosts})
            node = names.get(row.text("node"), -1)
        else:
            node = row.integer("node") if row.text("node") else -1
        if not 0 <= node < platform.size:
            raise row.error(
                "node",
                f"is not a node of this platform; give an id from 0 to {platform.size - 1}, "
                "or a host's name",
            )
        return node

    return node_of


class _Event(msgspec.Struct):
    node_id: str
    event_time: Annotated[float, msgspec.Meta(ge=0, le=1e6)]
    """Days."""
    event_type: Literal["fault_start", "fault_end"]


def _read_infinitehbd(path: str | Path, text: str, platform: Platform | None) -> FailureLog:
    """Nodes are numbered in the order of their first fault."""
    try:
        events = msgspec.json.decode(text, type=list[_Event])
    except (msgspec.DecodeError, RecursionError) as error:
        raise InputError(
            f"{path}: not an InfiniteHBD fault trace ({error}); give a list of events with "
            "node_id, event_time and event_type, or a table of time,node,downtime."
        ) from None
    log = FailureLog([])
    ids: dict[str, int] = {}
    under_repair: dict[str, deque[int]] = defaultdict(deque)
    for event in sorted(events, key=lambda e: (e.event_time, e.event_type == "fault_end")):
        time, faults = event.event_time * DAY, under_repair[event.node_id]
        if event.event_type == "fault_start":
            faults.append(len(log.failures))
            log.failures.append((time, ids.setdefault(event.node_id, len(ids)), None))
        elif faults:
            start, node, _ = log.failures[faults[0]]
            log.failures[faults.popleft()] = start, node, time - start
        else:
            raise InputError(
                f"{path}: a fault of node {event.node_id[:60]!r} ends on day "
                f"{event.event_time:g} and never began; add its fault_start or remove it."
            )
    if platform and len(ids) > platform.size:
        raise InputError(
            f"{path}: names {len(ids)} nodes and the platform has {platform.size}; "
            "use a larger platform."
        )
    if platform:
        log.notes.append(f"{path}: its {len(ids)} nodes are numbered as they first fail.")
    return log
