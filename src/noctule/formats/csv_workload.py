"""A workload as a plain table with named columns, one row for each job."""

from collections import defaultdict
from collections.abc import Callable, Collection, Hashable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from itertools import compress, count
from math import inf
from operator import add, not_
from pathlib import Path
from typing import Any, TypeVar

from noctule.formats.allocation_columns import Allocations
from noctule.formats.allocations import NEVER_STARTED, AccountingLog, mentions_resizing
from noctule.formats.csv_needs import (
    NEED_COLUMNS,
    RESOURCE_COLUMNS,
    UNKNOWN,
    Resources,
    cpus_in,
    has,
    resources_in,
    ties_in,
)
from noctule.formats.extra_columns import ExtraColumns, Fields
from noctule.formats.job_tables import LOST, USUAL_NAMES, open_table, size_column, unused_columns
from noctule.formats.row_blocks import Block
from noctule.formats.tables import InputTable, Row
from noctule.model.errors import InputError
from noctule.model.unsimulated import notes_of_loss
from noctule.model.workload import Workload

_T = TypeVar("_T")
COLUMNS = {
    "job_id": ["id", "job", "job number"],
    **USUAL_NAMES,
    "nodes": ["size", "res", *USUAL_NAMES["nodes"], "requested number of resources"],
    "application": ["app", "job name", "executable"],
    "account": ["project", "group", "project name"],
    "eligible": ["eligible time", "time eligible", "etime", "begin", "not before"],
    "deadline": [],
    "fluid_share": [],
    "name": [],
    LOST: [],
    **NEED_COLUMNS,
}
_NEEDS = [["submit"], ["nodes", "cpus", "cpu_milli", "gpus"], ["runtime", "start and end"]]
_CPUS = ["cpus", "cpu_milli", "cores_per_node"]
_NO_LIMIT = {*UNKNOWN, "inf", "infinite", "unlimited", "partition_limit"}
_LABELS = {"user": "user", "name": "application", "account": "account", "partition": "partition"}
_NO_SUBMISSION = "no submission time"
_BARE_MEMORY = "memory with no unit, so not simulated; write 4GB, or head the column with (MB)"


def read_csv_workload(
    path: Path,
    text: str,
    *,
    columns: Sequence[str] = (),
    size_in: str | None = None,
    states: Collection[str] = (),
) -> Workload:
    """Times are durations or dates. A job needs a submission, a size and a run time."""
    table = open_table(path, text, COLUMNS, _NEEDS + [["state"]] * bool(states), columns)
    if "job_id" not in table and ("after" in table or "cpu_milli" in table):
        table.rename({"name": "job_id"})
    for column in ("eligible", "start", "end", "deadline"):  # times on the same clock
        table.borrow_unit(column, "submit")
    one_node = "nodes" not in table and size_in != "cpus" and _shares_a_node(table)
    in_cpus = not one_node and size_column(table, ["nodes"], _CPUS, size_in) != "nodes"
    log = AccountingLog(path, "cpus" if in_cpus else "nodes", states)
    if one_node:
        log.workload.notes.append(
            "There is no column of nodes, so each job is on one node. With --size-in cpus, each "
            "CPU counts as a node."
        )
    rows = table.rows(on_totals=lambda: None)
    dated = next((row.is_date("submit") for row in rows if has(row, "submit")), False)
    reader = _Reader(table, log, dated=dated, in_cpus=in_cpus)
    log.add_all(reader, may_resize=mentions_resizing(text))
    reader.extras.settle_numbers(log.workload.jobs)
    workload = log.finish(table, "submit", dated=dated)
    workload.notes += unused_columns(table, ["name", *["nodes"] * in_cpus])
    return workload


def _shares_a_node(table: InputTable) -> bool:
    """Whether a table with no column of nodes states more than numbers of processors."""
    if "cpu_milli" in table or "cpus" not in table:
        return True
    if NEED_COLUMNS.keys().isdisjoint(table.index):
        return False

    def states_more(row: Row) -> bool:
        own = resources_in(row, 0, cpus_in(row))
        return bool(own.bare_memory or own.memory or own.gpus or own.cpus % 1)

    seen: set[Hashable] = set()
    for batch in table.whole_batches(on_totals=lambda: None):
        block = Block(table, *batch)
        for at, key in enumerate(block.keys("cpus", *RESOURCE_COLUMNS)):
            if key not in seen and states_more(block.row(at)):
                return True
            seen.add(key)
    return False


class _Reader:
    """Turns a table's rows into allocations, a block at a time."""

    def __init__(
        self, table: InputTable, log: AccountingLog, *, dated: bool, in_cpus: bool
    ) -> None:
        self.extras = ExtraColumns(table, also=["name", "deadline"])
        self._table, self._log, self._dated, self._in_cpus = table, log, dated, in_cpus
        self._known: dict[str, dict[Any, Any]] = defaultdict(dict)
        self._rows_above = 0
        self._lost = ""

    def __iter__(self) -> Iterator[Allocations]:
        for batch in self._table.whole_batches(lambda: self._log.drop("a row of totals")):
            block = Block(self._table, *batch)
            yield block.read(self._allocations)
            self._rows_above += len(block)
        self._log.workload.notes += notes_of_loss(self._lost.split(","))

    def _allocations(self, block: Block) -> Allocations:
        table = self._table
        fields: dict[str, Sequence[Any]] = {
            "id": range(self._rows_above + 1, self._rows_above + len(block) + 1),
            "submit": self._times(block, "submit"),
            "start": self._times(block, "start"),
            "state": self._each(block, _state, "state"),
        }
        faults = [
            NEVER_STARTED if state == "pending" else _NO_SUBMISSION if at is None or at < 0 else ""
            for at, state in zip(fields["submit"], fields["state"], strict=True)
        ]
        if any(faults):
            self._log.workload.dropped.update(filter(None, faults))
            block = block.where(keep := list(map(not_, faults)))
            fields = {name: list(compress(cells, keep)) for name, cells in fields.items()}
        fields["runtime"] = self._runtimes(block, fields["start"], fields["state"])
        self._lost = self._lost or next(filter(None, block.texts(LOST)), "")
        named = zip(block.whole_texts("job_id"), fields["id"], strict=True)
        fields["id"] = [name or str(number) for name, number in named]
        fields["eligible"] = self._times(block, "eligible")
        fields["wait"] = block.durations("wait", _duration)
        fields["limit"] = block.durations("walltime", _limit)
        held = self._each(block, self._resources, "nodes", "cpus", *RESOURCE_COLUMNS)
        fields |= zip(Resources._fields, zip(*held, strict=True), strict=False)
        bare_memory = fields.pop("bare_memory", ())
        fields |= {name: block.whole_texts(own) for name, own in _LABELS.items() if own in table}
        fields |= ties_in(block, fields["id"])
        more = self._further_fields(block, bare_memory, fields["submit"])
        if self.extras.places or any(more):
            fields["extra"] = self.extras.of_block(block, more)
        return Allocations(fields)

    def _each(self, block: Block, read: Callable[[Row], _T], *columns: str) -> list[_T]:
        return block.each(read, block.keys(*columns), self._known[read.__name__])

    def _times(self, block: Block, column: str) -> Sequence[float | None]:
        if column not in self._table:
            return [None] * len(block)
        read = partial(_time, dated=self._dated)
        return block.dates(column, read) if self._dated else block.durations(column, read)

    def _runtimes(
        self, block: Block, starts: Sequence[float | None], states: Sequence[str]
    ) -> Sequence[float | None]:
        """Where none is stated, it is the time from start to end that was not spent suspended."""
        stated = block.durations("runtime", _duration)
        if None not in stated:
            return stated
        runtimes = list(stated)
        asked = [run is None and at is not None for run, at in zip(stated, starts, strict=True)]
        ends = dict(
            zip(compress(count(), asked), self._times(block.where(asked), "end"), strict=True)
        )
        ended = [ends.get(at) is not None for at in range(len(block))]
        pauses = block.where(ended).durations("suspended", _duration)
        for at, pause in zip(compress(count(), ended), pauses, strict=True):
            runtimes[at] = (ends[at] or 0.0) - (starts[at] or 0.0) - (pause or 0)
        for at, runtime in enumerate(runtimes):
            if runtime is None and states[at] == "resizing":
                raise block.row(at).error(
                    "state", "is a piece of a job, but has no run time; add it"
                )
        return [0.0 if runtime is None else runtime for runtime in runtimes]

    def _resources(self, row: Row) -> Resources:
        nodes = row.integer("nodes") if has(row, "nodes") else int("nodes" not in self._table)
        cpus = row.integer("cpus") if self._in_cpus and has(row, "cpus") else cpus_in(row)
        return resources_in(row, nodes, cpus)

    def _further_fields(
        self, block: Block, bare_memory: Sequence[Fields], submits: Sequence[float]
    ) -> Sequence[Fields]:
        """For each row, the fields of `extra` that are not its cells as they stand."""
        more = bare_memory
        if any(bare_memory):
            self._log.workload.changed[_BARE_MEMORY] += sum(map(bool, bare_memory))
        if "fluid_share" in self._table:
            shares = self._each(block, _fluid_share, "fluid_share")
            more = list(map(add, more, shares))
        if "deadline" in self._table and "due_after" not in self._table.header:
            more = [
                own + _due_after(block.row(at), submit, self._dated)
                for at, (own, submit) in enumerate(zip(more, submits, strict=True))
            ]
        return more


def _state(row: Row) -> str:
    return "".join(row.text("state").lower().split()[:1])


def _duration(row: Row, column: str) -> float | None:
    return row.duration(column) if has(row, column) else None


def _limit(row: Row, column: str) -> float:
    return inf if row.text(column).lower() in _NO_LIMIT else row.duration(column)


def _fluid_share(row: Row) -> Fields:
    return (("fluid_share", row.number("fluid_share")),) if has(row, "fluid_share") else ()


def _due_after(row: Row, submit: float, dated: bool) -> Fields:
    """From the submission, so that it moves with the job. Other text stays a plain field."""
    with suppress(InputError):
        if (deadline := _time(row, "deadline", dated)) is not None:
            return (("due_after", deadline - submit),)
    return ()


def _time(row: Row, column: str, dated: bool) -> float | None:
    if not has(row, column):
        return None
    if row.is_date(column) != dated:
        kind = "a date" if dated else "in seconds"
        raise row.error(column, f"is not {kind}, as the first submission is; write all times alike")
    return row.time(column)
