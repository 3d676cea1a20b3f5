"""A workload as a plain table with named columns, one row for each job."""

from collections.abc import Collection, Iterator, Sequence
from math import inf
from pathlib import Path

from noctule.formats.allocations import NEVER_STARTED, AccountingLog, Allocation, mentions_resizing
from noctule.formats.job_tables import USUAL_NAMES, open_table, size_column, unused_columns
from noctule.formats.tables import InputTable, Row
from noctule.model.workload import Workload

_COLUMNS = {
    "job_id": ["id", "job", "job number"],
    **USUAL_NAMES,
    "nodes": ["size", "res", *USUAL_NAMES["nodes"], "requested number of resources"],
    "application": ["app", "job name", "executable"],
    "account": ["project", "group", "project name"],
    "fluid_share": [],
}
_NEEDS = [["submit"], ["nodes", "cpus"], ["runtime", "start and end"]]
_UNKNOWN = {"", "-", "-1", "na", "n/a", "nan", "null", "none", "unknown"}
_NO_LIMIT = {*_UNKNOWN, "inf", "infinite", "unlimited", "partition_limit"}


def read_csv_workload(
    path: Path,
    text: str,
    *,
    columns: Sequence[str] = (),
    size_in: str | None = None,
    states: Collection[str] = (),
) -> Workload:
    """Times are durations or dates. A job needs a submission, a size and a run time."""
    table = open_table(path, text, _COLUMNS, _NEEDS + [["state"]] * bool(states), columns)
    size_from = size_column(table, ["nodes"], ["cpus"], size_in)
    log = AccountingLog(path, None, states)
    rows = table.rows(on_totals=lambda: None)
    dated = next((row.is_date("submit") for row in rows if _has(row, "submit")), False)
    log.add_all(_allocations(table, log, size_from, dated), may_resize=mentions_resizing(text))
    workload = log.finish(table, "submit", dated=dated)
    workload.notes += unused_columns(table, set(_NEEDS[1]) - {size_from})
    return workload


def _allocations(
    table: InputTable, log: AccountingLog, size_from: str, dated: bool
) -> Iterator[Allocation]:
    for number, row in enumerate(table.rows(lambda: log.drop("a row of totals")), 1):
        submit, start = _time(row, "submit", dated), _time(row, "start", dated)
        state = "".join(row.text("state").lower().split()[:1])
        if submit is None or submit < 0 or state == "pending":
            log.drop(NEVER_STARTED if state == "pending" else "no submission time")
            continue
        runtime = 0.0
        if _has(row, "runtime"):
            runtime = row.duration("runtime")
        elif start is not None and (end := _time(row, "end", dated)) is not None:
            runtime = end - start - (row.duration("suspended") if _has(row, "suspended") else 0)
        elif state == "resizing":
            raise row.error("state", "is a piece of a job, but has no run time; add it")
        yield Allocation(
            id=row.whole_text("job_id") or str(number),
            submit=submit,
            runtime=runtime,
            state=state,
            start=start,
            wait=row.duration("wait") if _has(row, "wait") else None,
            limit=inf if row.text("walltime").lower() in _NO_LIMIT else row.duration("walltime"),
            nodes=row.integer(size_from) if _has(row, size_from) else 0,
            user=row.whole_text("user"),
            name=row.whole_text("application"),
            account=row.whole_text("account"),
            partition=row.whole_text("partition"),
            extra={"fluid_share": row.number("fluid_share")} if _has(row, "fluid_share") else None,
        )


def _has(row: Row, column: str) -> bool:
    return row.text(column).lower() not in _UNKNOWN


def _time(row: Row, column: str, dated: bool) -> float | None:
    if not _has(row, column):
        return None
    if row.is_date(column) != dated:
        kind = "a date" if dated else "in seconds"
        raise row.error(column, f"is not {kind}, as the first submission is; write all times alike")
    return row.time(column)
