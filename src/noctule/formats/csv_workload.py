"""A workload as a plain table with named columns, one row for each job."""

from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from math import inf
from pathlib import Path

from noctule.formats.allocations import NEVER_STARTED, AccountingLog, Allocation, mentions_resizing
from noctule.formats.csv_needs import NEED_COLUMNS, UNKNOWN, cpus_in, fill_needs, has
from noctule.formats.extra_columns import ExtraColumns
from noctule.formats.job_tables import LOST, USUAL_NAMES, open_table, size_column, unused_columns
from noctule.formats.tables import InputTable, Row
from noctule.model.errors import InputError
from noctule.model.unsimulated import notes_of_loss
from noctule.model.workload import Workload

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
    extras = ExtraColumns(table, also=["name", "deadline"])
    allocations = _allocations(table, log, extras, dated=dated, in_cpus=in_cpus)
    log.add_all(allocations, may_resize=mentions_resizing(text))
    extras.settle_numbers(log.workload.jobs)
    workload = log.finish(table, "submit", dated=dated)
    workload.notes += unused_columns(table, ["name", *["nodes"] * in_cpus])
    return workload


def _shares_a_node(table: InputTable) -> bool:
    """Whether a table with no column of nodes states more than numbers of processors."""
    if "cpu_milli" in table or "cpus" not in table:
        return True
    if NEED_COLUMNS.keys().isdisjoint(table.index):
        return False
    for row in table.rows(on_totals=lambda: None):
        one = Allocation(id="", submit=0, runtime=0, state="", cpus=cpus_in(row))
        memory_without_unit = dict(fill_needs(one, row))
        if memory_without_unit or one.memory or one.gpus or one.cpus % 1:
            return True
    return False


def _allocations(
    table: InputTable, log: AccountingLog, extras: ExtraColumns, *, dated: bool, in_cpus: bool
) -> Iterator[Allocation]:
    states_needs, lost = not NEED_COLUMNS.keys().isdisjoint(table.index), ""
    for number, row in enumerate(table.rows(lambda: log.drop("a row of totals")), 1):
        submit, start = _time(row, "submit", dated), _time(row, "start", dated)
        state = "".join(row.text("state").lower().split()[:1])
        if submit is None or submit < 0 or state == "pending":
            log.drop(NEVER_STARTED if state == "pending" else "no submission time")
            continue
        runtime = 0.0
        if has(row, "runtime"):
            runtime = row.duration("runtime")
        elif start is not None and (end := _time(row, "end", dated)) is not None:
            runtime = end - start - (row.duration("suspended") if has(row, "suspended") else 0)
        elif state == "resizing":
            raise row.error("state", "is a piece of a job, but has no run time; add it")
        lost = lost or row.text(LOST)
        one = Allocation(
            id=row.whole_text("job_id") or str(number),
            submit=submit,
            runtime=runtime,
            state=state,
            eligible=_time(row, "eligible", dated),
            start=start,
            wait=row.duration("wait") if has(row, "wait") else None,
            limit=inf if row.text("walltime").lower() in _NO_LIMIT else row.duration("walltime"),
            nodes=row.integer("nodes") if has(row, "nodes") else int("nodes" not in table),
            cpus=row.integer("cpus") if in_cpus and has(row, "cpus") else cpus_in(row),
            user=row.whole_text("user"),
            name=row.whole_text("application"),
            account=row.whole_text("account"),
            partition=row.whole_text("partition"),
        )
        more: dict[str, object] = dict(fill_needs(one, row)) if states_needs else {}
        if more:
            log.workload.changed[_BARE_MEMORY] += 1
        if has(row, "fluid_share"):
            more["fluid_share"] = row.number("fluid_share")
        if "deadline" in table and "due_after" not in table.header:
            # From the submission, so that it moves with the job. Other text stays a plain field.
            with suppress(InputError):
                if (deadline := _time(row, "deadline", dated)) is not None:
                    more["due_after"] = deadline - submit
        one.extra = extras.of(row, **more)
        yield one
    log.workload.notes += notes_of_loss(lost.split(","))


def _time(row: Row, column: str, dated: bool) -> float | None:
    if not has(row, column):
        return None
    if row.is_date(column) != dated:
        kind = "a date" if dated else "in seconds"
        raise row.error(column, f"is not {kind}, as the first submission is; write all times alike")
    return row.time(column)
