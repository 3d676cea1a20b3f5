"""Result files: the `jobs.csv` of Batsim 1 to 5, and a run's `attempts.csv` and `spans.csv`.

Each is read into columns under Batsim 4's names, with NaN for a time that never came. A file that
is cut short, or that tells of a schedule which cannot have run, is refused with its line.
"""

from bisect import bisect_right
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import lru_cache
from heapq import heappop, heappush
from math import inf, isnan, nan
from pathlib import Path
from sys import intern
from typing import Any

from noctule.formats.files import MAX_LINES, from_text_cell, read_text
from noctule.formats.table_layout import Columns
from noctule.formats.tables import InputTable, Row, read_table
from noctule.metrics.courses import MEAN_NODES
from noctule.model.errors import InputError
from noctule.model.job import State
from noctule.model.nodeset import NodeSet

SLACK = 1e-4
"""Seconds by which times may disagree: Batsim rounds them, and gives 1e-5 s to an empty job."""
_MAX_NODE = 2**31
_LATEST = 1e100
"""Seconds: far enough below the largest float for sums of squares to stay finite."""
_RERUN = "correct the row, or run the simulation again"

_ALLOCATION: Columns = {
    "starting_time": ["start"],
    "finish_time": ["end"],
    "allocated_resources": ["allocated_processors"],
}
_JOB: Columns = {"job_id": [], "submission_time": [], **_ALLOCATION}
_OUTCOME: Columns = {
    name: [] for name in ("workload_name", "requested_time", "final_state", "useful_time")
}
_JOB_DETAILS: Columns = {
    "requested_number_of_resources": ["requested_number_of_processors"],
    **{name: [] for name in ("success", "execution_time", "waiting_time", "user", "backfilled")},
    **_OUTCOME,
}
_FINAL_STATES = {State.SUCCEEDED, State.FAILED, State.TIMED_OUT, State.KILLED, State.REJECTED}
_FLAGS = {"": nan, "1": 1.0, "true": 1.0, "yes": 1.0, "0": 0.0, "false": 0.0, "no": 0.0}


@dataclass(slots=True)
class ResultFile:
    """The columns of a file. Those that this module does not know are left as text."""

    path: Path
    columns: dict[str, list[Any]]
    lines: list[int]
    notes: list[str] = field(default_factory=list)
    """What is odd about the file, though possible."""


def read_jobs(path: Path) -> ResultFile:
    """One row per job. `proc_alloc`, as in evalys, is the number of nodes that it held."""
    text = read_text(path)
    table = read_table(path, _JOB, _JOB_DETAILS, text=text, max_lines=MAX_LINES)
    names = [*_JOB, *_JOB_DETAILS, "proc_alloc"]
    file = _collect(table, names, ((row, _job(row)) for row in _rows(table)))
    if path.name.endswith("jobs.csv"):
        prefix = str(path).removesuffix("jobs.csv")
        totals = [Path(f"{prefix}schedule.{kind}") for kind in ("csv", "json")]  # versions 4 and 5
        if Path(f"{prefix}machine_states.csv").is_file() and not any(map(Path.is_file, totals)):
            file.notes.append(
                f"{path.name} has no {totals[0].name} or {totals[1].name} beside it, which Batsim "
                "writes last: the simulation may have stopped early, and jobs may be missing."
            )
    if MEAN_NODES in table.header:  # a run of ours that chose the sizes
        return file
    jobs = file.columns
    sizes = zip(file.lines, jobs["requested_number_of_resources"], jobs["proc_alloc"], strict=True)
    if odd := [line for line, asked, held in sizes if held and held != asked]:
        # Batsim 1 writes the nodes last, so its files can be cut and still have every cell.
        if odd[-1] == file.lines[-1] and _ends_in_allocation(table, text):
            raise InputError(f"{path}, line {odd[-1]}: the file is cut short; copy it again.")
        file.notes.append(
            f"Jobs that hold another number of nodes than they asked for: {len(odd):,}, first on "
            f"line {odd[0]} of {path.name}. The metrics count the nodes held."
        )
    return file


def read_attempts(path: Path) -> ResultFile:
    """One row per allocation, those of best-effort tasks included."""
    required, optional = {"job_id": [], **_ALLOCATION}, {**_OUTCOME, "best_effort": []}
    table = read_table(path, required, optional, max_lines=MAX_LINES)
    names = [*required, *optional, "proc_alloc"]
    return _collect(table, names, ((row, _attempt(row)) for row in _rows(table)))


def read_spans(path: Path) -> ResultFile:
    """The stretches of time that a Gantt chart sets apart, under the column names of attempts."""
    table = read_table(path, {**_ALLOCATION, "kind": []}, max_lines=MAX_LINES)
    spans = ((row, (*_allocation(row, endless=True)[:3], row.text("kind"))) for row in _rows(table))
    return _collect(table, [*_ALLOCATION, "kind"], spans)


def count_nodes(file: ResultFile, nodes: int | None) -> int:
    """The size of the machine, checked against the file; or else the least that the file needs."""
    needed = 0
    for line, text in zip(file.lines, file.columns["allocated_resources"], strict=True):
        if text and (beyond := parse_nodes(text)[0].bounds[-1]) > needed:
            needed = beyond
            if nodes is not None and needed > nodes:
                raise InputError(
                    f"{file.path}, line {line}: uses node {needed - 1}, but a machine of {nodes} "
                    f"nodes ends at {nodes - 1}; give its true size with --nodes."
                )
    return nodes or needed


def first_overlap(file: ResultFile) -> str | None:
    """Where two rows first hold a node at once. One may start as the other ends."""
    start, end = file.columns["starting_time"], file.columns["finish_time"]
    allocation, name = file.columns["allocated_resources"], file.columns["job_id"]
    lows: list[int] = []  # the busy intervals, which are disjoint, in rising order
    held: dict[int, tuple[int, int]] = {}  # low -> high, row
    running: list[tuple[float, int, tuple[int, ...]]] = []
    lasting = (row for row in range(len(start)) if end[row] - start[row] > SLACK)
    for row in sorted(lasting, key=start.__getitem__):
        while running and running[0][0] <= start[row] + SLACK:
            for low in heappop(running)[2]:
                del lows[bisect_right(lows, low) - 1], held[low]
        nodes = parse_nodes(allocation[row])[0]
        for low, high in nodes.intervals():
            at = bisect_right(lows, high - 1)
            if at and held[lows[at - 1]][0] > low:
                other, node = held[lows[at - 1]][1], max(low, lows[at - 1])
                return (
                    f"{file.path}, line {file.lines[row]}: job {name[row]!r} overlaps job "
                    f"{name[other]!r} of line {file.lines[other]} on node {node}, "
                    f"from {start[row]:.12g} s to {min(end[row], end[other]):.12g} s"
                )
            lows.insert(at, low)
            held[low] = high, row
        heappush(running, (end[row], row, nodes.bounds[::2]))
    return None


@lru_cache(maxsize=2**14)
def parse_nodes(text: str) -> tuple[NodeSet, int]:
    """The nodes of an allocation, and their number. Small machines repeat allocations often."""
    nodes = NodeSet(text)
    if not nodes or nodes.bounds[-1] > _MAX_NODE:
        raise ValueError(text)
    return nodes, len(nodes)


def _rows(table: InputTable) -> Iterator[Row]:
    for line, cells in table.records():
        if len(cells) < len(table.header) and any(table.header[len(cells) :]):
            raise InputError(
                f"{table.path}, line {line}: the row is cut short, with {len(cells)} of its "
                f"{len(table.header)} cells; copy the file again, or let the simulation finish."
            )
        if "".join(cells[len(table.header) :]).strip():
            raise table.wrong_width(line, cells)
        yield Row(table, line, cells)


def _collect(
    table: InputTable, names: list[str], rows: Iterator[tuple[Row, tuple[Any, ...]]]
) -> ResultFile:
    known = {*table.index.values()}
    others = {
        n: at for at, n in enumerate(table.header) if n and at not in known and n not in names
    }
    file = ResultFile(Path(table.path), {name: [] for name in (*names, *others)}, [])
    columns, places = list(file.columns.values()), list(others.values())
    for row, values in rows:
        file.lines.append(row.line)
        cells = [intern(from_text_cell(row.cells[at])) for at in places]
        for column, value in zip(columns, (*values, *cells), strict=True):
            column.append(value)
    return file


def _job(row: Row) -> tuple[Any, ...]:
    """The values of `_JOB` and `_JOB_DETAILS`, then the nodes held."""
    submit, limit = _number(row, "submission_time"), _number(row, "requested_time")
    if not submit >= 0:
        raise row.error("submission_time", f"is not a time from 0 on; {_RERUN}")
    state, success = intern(row.text("final_state").upper()), _flag(row, "success")
    if state and state not in _FINAL_STATES:
        raise row.error("final_state", f"is not a final state of Batsim's; {_RERUN}")
    if state == State.REJECTED or (
        not row.text("allocated_resources") and not _number(row, "starting_time") >= 0
    ):
        if state == State.SUCCEEDED or success == 1:
            raise row.error("starting_time", f"is no start, yet the job succeeded; {_RERUN}")
        start, end, nodes, held = nan, nan, "", 0
        state = state or State.REJECTED.value
    else:
        start, end, nodes, held = _allocation(row)
        if start < submit - SLACK:
            raise row.error(
                "starting_time", f"lies before the submission at {submit:.12g} s; {_RERUN}"
            )
        _check_difference(row, "waiting_time", start - submit, end)
        _check_difference(row, "execution_time", end - start, end)
        state = state or _state_of_old(success, end - start, limit).value
    asked = _number(row, "requested_number_of_resources")
    return (
        row.text("job_id"),
        submit,
        start,
        end,
        nodes,
        held if isnan(asked) else int(asked),
        int(state == State.SUCCEEDED),
        end - start,
        start - submit,
        intern(row.text("user")),
        _flag(row, "backfilled"),
        intern(row.text("workload_name")),
        limit,
        state,
        _useful(row, state, end - start),
        held,
    )


def _attempt(row: Row) -> tuple[Any, ...]:
    start, end, nodes, held = _allocation(row)
    state = intern(row.text("final_state").upper())
    return (
        row.text("job_id"),
        start,
        end,
        nodes,
        intern(row.text("workload_name")),
        _number(row, "requested_time"),
        state,
        _useful(row, state, end - start),
        _flag(row, "best_effort") == 1,
        held,
    )


def _allocation(row: Row, *, endless: bool = False) -> tuple[float, float, str, int]:
    start = _number(row, "starting_time")
    end = inf if endless and row.text("finish_time") == "inf" else _number(row, "finish_time")
    if not start >= 0:
        raise row.error("starting_time", f"is not a time from 0 on; {_RERUN}")
    if not end >= start:
        raise row.error("finish_time", f"is not a time after the start, {start:.12g} s; {_RERUN}")
    text = row.text("allocated_resources")
    try:
        return start, end, intern(text), parse_nodes(text)[1]
    except ValueError:
        raise row.error(
            "allocated_resources",
            "is not a set of nodes such as 0-3 8; if a spreadsheet changed it, use the original",
        ) from None


def _number(row: Row, column: str) -> float:
    """A finite number, or NaN for an empty cell."""
    text = row.text(column)
    if not text:
        return nan
    if row.table.separator == "," and not row.table.unit(column):  # as Batsim wrote it
        try:
            if abs(value := float(text)) <= _LATEST:
                return value
        except ValueError:
            pass
    value = row.duration(column) if row.table.unit(column) else row.number(column)
    if abs(value) > _LATEST and column != "requested_time":
        raise row.error(column, f"is past the limit of {_LATEST:g}; {_RERUN}")
    return value


def _flag(row: Row, column: str) -> float:
    flag = _FLAGS.get(row.text(column).lower())
    return float(row.number(column) > 0) if flag is None else flag


def _useful(row: Row, state: str, seconds: float) -> float:
    useful = _number(row, "useful_time")
    return useful if useful >= 0 else seconds if state == State.SUCCEEDED else 0.0


def _check_difference(row: Row, column: str, expected: float, end: float) -> None:
    """Refuse a row that contradicts itself by more than a spreadsheet's rounding."""
    if abs(_number(row, column) - expected) > 1 + 1e-5 * end:
        raise row.error(
            column, f"contradicts the row's times, which give {expected:.12g}; {_RERUN}"
        )


def _state_of_old(success: float, seconds: float, limit: float) -> State:
    """The final state, which Batsim writes only from version 3 on."""
    if success != 0:
        return State.SUCCEEDED
    return State.TIMED_OUT if 0 < limit <= seconds + SLACK else State.KILLED


def _ends_in_allocation(table: InputTable, text: str) -> bool:
    last = table.index["allocated_resources"] == len(table.header) - 1
    return last and not text.endswith(("\n", "\r"))
