"""The text that Slurm's `sacct` prints, with any columns in any order."""

import re
from collections.abc import Collection, Iterator, Sequence
from functools import lru_cache
from math import inf
from pathlib import Path

from noctule.formats.allocations import NEVER_STARTED, AccountingLog, Allocation, mentions_resizing
from noctule.formats.job_tables import USUAL_NAMES, open_table, size_column, unused_columns
from noctule.formats.sacct_rows import sacct_rows
from noctule.formats.table_layout import BLANKS
from noctule.formats.tables import InputTable, Row
from noctule.model.errors import InputError
from noctule.model.units import MINUTE, parse_duration
from noctule.model.workload import Workload

_NODES, _CPUS = ["NNodes", "AllocNodes", "ReqNodes"], ["NCPUS", "AllocCPUS", "ReqCPUS"]
_COLUMNS: dict[str, list[str]] = {
    "JobID": ["JobIDRaw"],
    "TimelimitRaw": ["TimelimitR"],  # as a column of fixed width is headed
    "AllocTRES": ["ReqTRES", "AllocGRES", "ReqGRES"],
    **{
        name: []
        for name in (
            *("Eligible", "ElapsedRaw", *_NODES, *_CPUS, "NodeList"),
            *("JobName", "Account", "Cluster", "QOS", "ReqMem", "Constraints", "Reservation"),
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
_NEEDS = [["JobID"], ["Submit"], ["Elapsed", "ElapsedRaw", "Start and End"], _NODES + _CPUS]
_OWN_NAMES = re.compile(rf"\b(?:{'|'.join(_NODES + _CPUS)})\b", re.IGNORECASE)

_NO_TIME = {"", "none", "unknown"}
_NO_LIMIT = {*_NO_TIME, "unlimited", "infinite", "partition_limit", "invalid"}
_STEP = "a step of a job"
_CUT_WORDS = {"State": ("CANCELLED", "OUT_OF_MEMORY"), "Timelimit": ("Partition_Limit",)}
"""The words too long for `sacct`'s columns, which their beginnings give away."""
_ONLY_WARNED_OF = ("NodeList", "QOS", "ReqMem", "Constraints", "Reservation")


def is_sacct(text: str, columns: Sequence[str]) -> bool:
    """Whether a table uses Slurm's names for a job's id or submission, and for its size."""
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
    table = open_table(path, text, _COLUMNS, _NEEDS + [["State"]] * bool(states), columns)
    size_from = size_column(table, _NODES, _CPUS, size_in)
    log = AccountingLog(path, "cpus" if size_from in _CPUS else "nodes", states)
    if size_from in _CPUS:
        name = table.header[table.index[size_from]]
        log.workload.notes.append(f"Sizes were read as CPUs ({name}), not as nodes.")
    log.add_all(_allocations(table, log), may_resize=mentions_resizing(text))
    workload = log.finish(table, "Submit", dated=True)
    if workload.dropped.keys() == {_STEP} and not workload.jobs:
        raise InputError(
            f"{path}: every JobID has a point, as the steps of a job do; run sacct with "
            "--allocations, and keep its ids as they are."
        )
    workload.notes += unused_columns(table)
    return workload


def _allocations(table: InputTable, log: AccountingLog) -> Iterator[Allocation]:
    nodes, cpus = (next((n for n in names if n in table), "") for names in (_NODES, _CPUS))
    starts, waits = "Start" in table, "Wait" in table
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
        yield Allocation(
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
            qos=text("QOS"),
            cluster=text("Cluster"),
            gpus="gpu" in text("AllocTRES").lower(),
            memory=text("ReqMem")[:1] not in ("", "0"),
            features=text("Constraints") != "",
            reservation=text("Reservation") != "",
        )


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
        elif column == "AllocTRES":
            log.workload.changed["TRES cut by sacct, so GPUs may go unseen; use --parsable2"] += 1
        elif column not in _ONLY_WARNED_OF:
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
