"""The text that Slurm's `sacct` prints, with any columns in any order."""

import re
from collections.abc import Callable, Collection, Iterator, Sequence
from functools import lru_cache
from math import inf
from pathlib import Path
from typing import TypeVar

from noctule.formats import tres
from noctule.formats.allocations import NEVER_STARTED, AccountingLog, Allocation, mentions_resizing
from noctule.formats.extra_columns import ExtraColumns
from noctule.formats.job_tables import LOST, USUAL_NAMES, open_table, size_column, unused_columns
from noctule.formats.sacct_rows import sacct_rows
from noctule.formats.table_layout import BLANKS
from noctule.formats.tables import InputTable, Row
from noctule.model.errors import InputError
from noctule.model.units import MINUTE, parse_duration
from noctule.model.unsimulated import notes_of_loss
from noctule.model.workload import Workload

_T = TypeVar("_T")
_RESOURCES = ("AllocTRES", "ReqTRES", "AllocGRES", "ReqGRES", "ReqMem")
_NODES, _CPUS = ["NNodes", "AllocNodes", "ReqNodes"], ["NCPUS", "AllocCPUS", "ReqCPUS"]
COLUMNS: dict[str, list[str]] = {
    "JobID": ["JobIDRaw"],
    "TimelimitRaw": ["TimelimitR"],  # as a column of fixed width is headed
    **{
        name: []
        for name in (
            *("Eligible", "ElapsedRaw", *_NODES, *_CPUS, "NodeList"),
            *("JobName", "Account", "Cluster", "QOS", "Constraints", "Reservation"),
            *(*_RESOURCES, LOST),
        )
    },
    **{
        name: USUAL_NAMES[name.lower()]
        for name in ("Submit", "Start", "End", "Wait", "Suspended", "User", "Partition", "State")
    },
    "Elapsed": USUAL_NAMES["runtime"],
    "Timelimit": USUAL_NAMES["walltime"],
    "ReqNodes": USUAL_NAMES["nodes"],
    "ReqCPUS": USUAL_NAMES["cpus"],
}
_NEEDS = [["JobID"], ["Submit"], ["Elapsed", "ElapsedRaw", "Start and End"]]
_SIZES = [*_NODES, *_CPUS, "AllocTRES", "ReqTRES"]
_OWN_NAMES = re.compile(rf"\b(?:{'|'.join(_SIZES)})\b", re.IGNORECASE)

_NO_TIME = {"", "none", "unknown"}
_NO_LIMIT = {*_NO_TIME, "unlimited", "infinite", "partition_limit", "invalid"}
_STEP = "a step of a job"
_CUT_WORDS = {"State": ("CANCELLED", "OUT_OF_MEMORY"), "Timelimit": ("Partition_Limit",)}
"""The words too long for `sacct`'s columns, which their beginnings give away."""
_ALSO_EXTRA = ("QOS", "Reservation", "Cluster", "ReqTRES")


def is_sacct(text: str, columns: Sequence[str]) -> bool:
    """Whether a table uses Slurm's names for a job's id or submission, and for its size."""
    if text.startswith("job_id,submit"):  # our own CSV, with some of Slurm's columns after ours
        return False
    for line in [",".join(columns), *text[:20_000].splitlines()]:
        if _OWN_NAMES.search(line) and re.search(r"\b(jobid(raw)?|timelimit)\b", line, re.I):
            return True
    return False


def read_sacct(
    path: Path,
    text: str,
    *,
    columns: Sequence[str] = (),
    size_in: str | None = None,
    states: Collection[str] = (),
) -> Workload:
    """One job for each allocation that ran and ended. Steps are counted among the dropped rows."""
    needs = [*_NEEDS, _SIZES] + [["State"]] * bool(states)
    table = open_table(path, text, COLUMNS, needs, columns)
    in_tres = ["AllocTRES", "ReqTRES"]
    size_from = size_column(table, _NODES + in_tres, _CPUS + in_tres, size_in)
    if size_from in in_tres and not size_in and "node=" not in text.lower():
        size_from = size_column(table, [], _CPUS + in_tres, size_in := "cpus")
    in_cpus = size_from in _CPUS or size_in == "cpus"
    log = AccountingLog(path, "cpus" if in_cpus else "nodes", states)
    if in_cpus:
        name = table.header[table.index[size_from]]
        log.workload.notes.append(f"Sizes were read as CPUs ({name}), not as nodes.")
    extras = ExtraColumns(table, _ALSO_EXTRA, slurm=True)
    log.add_all(_allocations(table, log, extras), may_resize=mentions_resizing(text))
    extras.settle_numbers(log.workload.jobs)
    workload = log.finish(table, "Submit", dated=True)
    if workload.dropped.keys() == {_STEP} and not workload.jobs:
        raise InputError(
            f"{path}: every JobID has a point, as the steps of a job do; run sacct with "
            "--allocations, and keep its ids as they are."
        )
    workload.notes += unused_columns(table)
    return workload


def _allocations(
    table: InputTable, log: AccountingLog, extras: ExtraColumns
) -> Iterator[Allocation]:
    nodes, cpus = (next((n for n in names if n in table), "") for names in (_NODES, _CPUS))
    starts, waits = "Start" in table, "Wait" in table
    names = [name.lower() for name in table.header]
    command = names.index("submitline") if "submitline" in names else None
    has_resources, lost = any(name in table for name in _RESOURCES), ""
    for row in sacct_rows(table, log):
        text = row.text
        job_id = text("JobID")
        if "." in job_id:
            log.drop(_STEP)
            continue
        if _never_started(row):
            log.drop(NEVER_STARTED)
            continue
        if table.separator == BLANKS or job_id.endswith("+"):
            _mend_cut_cells(row, log)
        submit, held = row.time("Submit"), text("Eligible") != text("Submit")
        lost = lost or text(LOST)
        one = Allocation(
            id=job_id or f"line{row.line}",
            submit=submit,
            runtime=_runtime(row),
            state=text("State").partition(" ")[0].lower(),
            eligible=_time(row, "Eligible") if held else submit,
            start=row.time("Start") if starts else None,
            end=None if starts else _time(row, "End"),
            wait=_clock(row, "Wait") if waits and text("Wait").lower() not in _NO_TIME else None,
            limit=_limit(row),
            nodes=_count(row, nodes),
            cpus=_count(row, cpus),
            user=text("User"),
            name=text("JobName"),
            account=text("Account"),
            partition=text("Partition"),
            cluster=text("Cluster"),
            constraint=text("Constraints"),
            node_list=text("NodeList"),
        )
        more = _fill_resources(one, row) if has_resources else {}
        if one.memory and command is not None and tres.MEMORY_PER not in more:
            more[tres.MEMORY_PER] = tres.memory_option(row.cells[command])
        one.extra = extras.of(row, **more)
        yield one
    log.workload.notes += notes_of_loss(lost.split(","))


def _fill_resources(one: Allocation, row: Row) -> dict[str, object]:
    """What it was given wins over what it asked, which hides `--exclusive`. Gives extra fields."""
    given, asked = (_parsed(row, column, tres.parse_tres) for column in ("AllocTRES", "ReqTRES"))
    one.nodes = one.nodes or round(given.get("node") or asked.get("node", 0))
    one.cpus = given.get("cpu") or one.cpus or asked.get("cpu", 0)
    memory, per = _parsed(row, "ReqMem", lambda t: tres.requested_memory(t, one.nodes, one.cpus))
    one.memory = given.get("mem") or (memory if per else asked.get("mem") or memory)
    in_all, given_type = tres.gpus_in_gres(row.text("AllocGRES"))
    per_node, asked_type = tres.gpus_in_gres(row.text("ReqGRES"))
    on_nodes = per_node * max(one.nodes, 1)
    one.memory = round(one.memory)
    one.gpus = tres.gpus_in(given)[0] or tres.gpus_in(asked)[0] or on_nodes or in_all
    # A job that named no type could have had any.
    one.gpu_type = tres.gpus_in(asked or given)[1] or asked_type
    if not (one.gpu_type or asked or per_node):
        one.gpu_type = given_type
    return {**tres.other_resources(given or asked), **({tres.MEMORY_PER: per} if per else {})}


def _parsed(row: Row, column: str, parse: Callable[[str], _T]) -> _T:
    try:
        return parse(row.text(column))
    except ValueError as error:
        raise row.error(column, f"cannot be read: {error}; correct it") from None


def _mend_cut_cells(row: Row, log: AccountingLog) -> None:
    """Complete or leave out what `sacct` cut, and refuse it where a result would depend on it."""
    for column, at in row.table.index.items():
        if not row.is_cut(column):
            continue
        cell = row.text(column)
        words = [word for word in _CUT_WORDS.get(column, ()) if word.startswith(cell[:-1][:9])]
        if words:
            row.cells[at] = words[0]
        elif column == "JobName":  # two names that begin alike must not become one
            row.cells[at] = ""
            log.workload.changed["JobName cut by sacct, so left out; use --parsable2"] += 1
        elif column in (*_RESOURCES, "NodeList", "Constraints"):
            row.cells[at] = ""
            log.workload.changed[f"{column} cut by sacct, so left out; use --parsable2"] += 1
        elif column not in ("QOS", "Reservation"):
            row.whole_text(column)


def _time(row: Row, column: str) -> float | None:
    return None if row.text(column).lower() in _NO_TIME else row.time(column)


def _never_started(row: Row) -> bool:
    return (
        ("Start" in row.table and row.text("Start").lower() in _NO_TIME)
        or row.text("NodeList").lower() == "none assigned"
        or row.text("State").upper() == "PENDING"
    )


def _runtime(row: Row) -> float | None:
    """Seconds that the job ran, or None if it has not ended."""
    open_ended = "End" in row.table and row.text("End").lower() in _NO_TIME
    if open_ended and row.text("State").upper() in ("", "RESIZING"):
        return None
    if "ElapsedRaw" in row.table:
        return row.duration("ElapsedRaw")
    if "Elapsed" in row.table:
        return _clock(row, "Elapsed")
    if open_ended:
        return None
    paused = _clock(row, "Suspended") if row.text("Suspended") else 0.0  # Elapsed leaves it out
    return row.time("End") - row.time("Start") - paused


def _limit(row: Row) -> float:
    column = "TimelimitRaw" if "TimelimitRaw" in row.table else "Timelimit"
    text = row.text(column)
    if text.lower() in _NO_LIMIT:
        return inf
    if column == "TimelimitRaw":
        return row.number(column) * MINUTE
    if text.isdecimal() and not row.table.unit(column):
        raise row.error(
            column,
            "may be minutes or seconds; call the column TimelimitRaw for minutes, or Timelimit (s)",
        )
    return _clock(row, column)


def _clock(row: Row, column: str) -> float:
    seconds = _slurm_seconds(row.text(column))
    return row.duration(column) if seconds is None else seconds


@lru_cache(maxsize=2**17)
def _slurm_seconds(text: str) -> float | None:
    """Slurm writes `[days-][hours:]minutes:seconds`."""
    if ":" not in text:
        return None
    try:
        return parse_duration("0:" + text if text.count(":") == 1 else text)
    except ValueError:
        return None


def _count(row: Row, column: str) -> int:
    text = row.text(column)
    if text.isdecimal():
        return row.integer(column)
    if abridged := re.fullmatch(r"(\d{1,9}(?:\.\d+)?)([KM])", text):  # without --noconvert
        return round(float(abridged[1]) * (1024 if abridged[2] == "K" else 1024**2))
    return row.integer(column) if text else 0
