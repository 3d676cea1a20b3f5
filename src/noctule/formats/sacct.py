"""The output of Slurm's `sacct --parsable2`, with any columns in any order."""

import re
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from functools import lru_cache
from itertools import pairwise
from math import inf
from pathlib import Path

from noctule.formats.files import MAX_LINES
from noctule.formats.job_tables import JobList, open_table, size_column
from noctule.formats.tables import InputTable, Row
from noctule.model.errors import InputError
from noctule.model.units import MINUTE, parse_duration
from noctule.model.workload import Workload

_NODES, _CPUS = ["NNodes", "AllocNodes", "ReqNodes"], ["NCPUS", "AllocCPUS", "ReqCPUS"]
_COLUMNS: dict[str, list[str]] = {
    "JobID": ["JobIDRaw"],
    "User": ["UID"],
    "AllocTRES": ["ReqTRES", "AllocGRES", "ReqGRES"],
    **{
        name: []
        for name in (
            *("Submit", "Eligible", "Start", "End", "Elapsed", "ElapsedRaw"),
            *("Timelimit", "TimelimitRaw", *_NODES, *_CPUS, "State", "NodeList"),
            *("JobName", "Account", "Partition", "Cluster"),
            *("QOS", "ReqMem", "Constraints", "Reservation"),
        )
    },
}
_NEEDS = [["JobID"], ["Submit"], ["Elapsed", "ElapsedRaw", "Start and End"], _NODES + _CPUS]
_OWN_NAMES = re.compile(rf"\b(?:{'|'.join(_NODES + _CPUS)})\b", re.IGNORECASE)

_NO_TIME = {"", "none", "unknown"}
_NO_LIMIT = {*_NO_TIME, "unlimited", "infinite", "partition_limit", "invalid"}
_UNFINISHED = ("RUNNING", "SUSPENDED", "COMPLETING", "RESIZING")
_FREE_TEXT = {
    *("jobname", "constraints", "comment", "admincomment", "systemcomment", "extra"),
    *("submitline", "workdir", "wckey", "container", "stdin", "stdout", "stderr"),
}
_SHAPES = {
    name: re.compile(shape, re.IGNORECASE)
    for names, shape in (
        (["Submit", "Eligible", "Start", "End"], r"\d.*\d:\d\d.*|\d{9,}|none|unknown"),
        (["Elapsed"], r"[\d-]+:[\d:.]+"),
        (["JobID", "ElapsedRaw", *_NODES, *_CPUS], r"\d\S*"),
        (["State"], r"[a-z_]+(?: by \d+)?"),
    )
    for name in names
}
_STEP = "a step of a job"
_UNREADABLE_SHARE = 0.01
_MOST_STRAY_SEPARATORS = 100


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
    jobs, ignored = JobList(path, states), _Ignored(table, size_from)
    for row in _rows(table, jobs):
        job_id = row.text("JobID")
        if "." in job_id:
            jobs.drop(_STEP)
        elif _never_started(row):
            jobs.drop("never started")
        elif (
            row.text("State").upper().startswith(_UNFINISHED) or (runtime := _runtime(row)) is None
        ):
            jobs.drop("still running")
        else:
            submit = row.time("Submit")
            wait = row.time("Start") - submit if "Start" in table else None
            labels = [row.text(name) for name in ("User", "JobName", "Account", "Partition")]
            size = _count(row, size_from)
            job_id, state = job_id or f"line{row.line}", row.text("State")
            if jobs.add(job_id, submit, size, runtime, _limit(row), wait, labels, state):
                ignored.see(row, submit, size)
    workload = jobs.finish(table, "Submit", dated=True)
    if workload.dropped.keys() == {_STEP} and not workload.jobs:
        raise InputError(
            f"{path}: every JobID has a point, as the steps of a job do; run sacct with "
            "--allocations, and keep its ids as they are."
        )
    workload.notes += ignored.notes(len(workload.jobs))
    return workload


def _never_started(row: Row) -> bool:
    return (
        ("Start" in row.table and row.text("Start").lower() in _NO_TIME)
        or row.text("NodeList").lower() == "none assigned"
        or row.text("State").upper() == "PENDING"
    )


def _runtime(row: Row) -> float | None:
    """Seconds that the job ran, or None if it has not ended."""
    open_ended = "End" in row.table and row.text("End").lower() in _NO_TIME
    if open_ended and "State" not in row.table:
        return None
    if "ElapsedRaw" in row.table:
        return row.duration("ElapsedRaw")
    if "Elapsed" in row.table:
        return _clock(row, "Elapsed")
    return None if open_ended else row.time("End") - row.time("Start")


def _limit(row: Row) -> float:
    column = "TimelimitRaw" if "TimelimitRaw" in row.table else "Timelimit"
    text = row.text(column)
    if text.lower() in _NO_LIMIT:
        return inf
    if column == "TimelimitRaw":
        limit = row.number(column) * MINUTE
    elif text.isdecimal() and not row.table.unit(column):
        raise row.error(
            column,
            "may be minutes or seconds; call the column TimelimitRaw for minutes, or Timelimit (s)",
        )
    else:
        limit = _clock(row, column)
    return limit if limit > 0 else inf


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


def _rows(table: InputTable, jobs: JobList) -> Iterator[Row]:
    """The rows whose columns are certain. A few others are dropped, and many are an error."""
    width = len(table.header)
    unreadable: list[int] = []
    first_error = None
    total = 0
    for line, cells in table.records():
        total += 1
        if len(cells) == width - 1 and not table.header[-1]:
            cells.append("")
        aligned = cells if len(cells) == width else _realign(table, cells)
        if aligned is None:
            jobs.drop("cannot be split into its columns")
            unreadable.append(line)
            first_error = first_error or (line, len(cells))
            if len(unreadable) > _UNREADABLE_SHARE * MAX_LINES:  # too many for any file
                break
        else:
            yield Row(table, line, aligned)
    if first_error is None:
        return
    if len(unreadable) == total or len(unreadable) > max(1, _UNREADABLE_SHARE * total):
        raise InputError(
            f"{table.path}, line {first_error[0]}: {first_error[1]} fields where {width} are "
            f"expected, and {len(unreadable):,} of {total:,} rows are like it. Check the list of "
            "columns, or run sacct --parsable2 without free text such as JobName."
        )
    jobs.workload.notes.append(
        "Dropped, since they are cut short or their columns are uncertain: "
        f"line {', '.join(map(str, unreadable[:10]))}{' and more' * (len(unreadable) > 10)}."
    )


def _realign(table: InputTable, cells: list[str]) -> list[str] | None:
    """Put a row with separators inside free text back into its columns, if only one way fits.

    Between two columns of free text, all cells have moved right by the same amount. That shift is
    0 at the start, never falls, and is the number of surplus cells at the end. It must also give
    each date, duration and count its shape.
    """
    width = len(table.header)
    surplus = len(cells) - width
    if not 0 < surplus <= _MOST_STRAY_SEPARATORS:
        return None
    free = [at for at, name in enumerate(table.header) if name.lower() in _FREE_TEXT]
    stretches = [range(left + 1, right) for left, right in pairwise([-1, *free, width])]
    names = {at: name for name, at in table.index.items()}
    fitting = [
        [
            shift
            for shift in range(surplus + 1)
            if (number > 0 or shift == 0)
            and (number < len(free) or shift == surplus)
            and all(
                _SHAPES[names[at]].fullmatch(cells[at + shift].strip())
                for at in stretch
                if names.get(at) in _SHAPES
            )
        ]
        for number, stretch in enumerate(stretches)
    ]
    least, most = [0], [surplus]
    for forward, backward in zip(fitting, reversed(fitting), strict=True):
        least.append(min((s for s in forward if s >= least[-1]), default=surplus + 1))
        most.append(max((s for s in backward if s <= most[-1]), default=-1))
    least, most = least[1:], most[:0:-1]
    aligned = [""] * width
    for stretch, low, high in zip(stretches, least, most, strict=True):
        if low > high or (low < high and any(at in names for at in stretch)):
            return None
        aligned[stretch.start : stretch.stop] = cells[stretch.start + low : stretch.stop + low]
    for number, at in enumerate(free):
        if least[number : number + 2] == most[number : number + 2]:
            aligned[at] = table.separator.join(
                cells[at + least[number] : at + least[number + 1] + 1]
            )
    return aligned


class _Ignored:
    """What the jobs asked of Slurm that a simulation does not give them."""

    def __init__(self, table: InputTable, size_from: str) -> None:
        self._size_from = size_from
        self._cpus_from = next((name for name in _CPUS if name in table), None)
        self._asked: Counter[str] = Counter()
        self._values: dict[str, set[str]] = {"QOS": set(), "Cluster": set()}
        self._cpus_per_node: set[int] = set()

    def see(self, row: Row, submit: float, size: int) -> None:
        text, asked = row.text, self._asked
        asked["GPUs"] += "gpu" in text("AllocTRES").lower()
        asked["memory"] += text("ReqMem")[:1] not in ("", "0")
        asked["node features"] += text("Constraints") != ""
        asked["reservations"] += text("Reservation") != ""
        if text("Eligible").lower() not in _NO_TIME and text("Eligible") != text("Submit"):
            asked["dependencies and holds"] += row.time("Eligible") > submit + MINUTE
        for name, values in self._values.items():
            values.add(text(name))
        if self._cpus_from and self._size_from in _NODES:
            self._cpus_per_node.add(_count(row, self._cpus_from) // size)

    def notes(self, jobs: int) -> list[str]:
        notes = []
        if self._size_from in _CPUS:
            notes.append(f"Sizes were read as CPUs ({self._size_from}), not as nodes.")
        if len(self._cpus_per_node) > 1:
            notes.append(
                f"Jobs used {min(self._cpus_per_node)} to {max(self._cpus_per_node)} CPUs per "
                "node. If they shared nodes, whole nodes overstate the load: use --size-in cpus."
            )
        ignored = [
            f"{what} ({count:,} of the file's {jobs:,} jobs)"
            for what, count in self._asked.items()
            if count
        ]
        if levels := self._values["QOS"] - {""}:
            ignored.append(f"QOS ({len(levels)} in use)")
        if ignored:
            notes.append(f"Not simulated: {', '.join(ignored)}.")
        if len(clusters := self._values["Cluster"] - {""}) > 1:
            notes.append(
                f"Jobs of {len(clusters)} clusters share one machine; use sacct --clusters."
            )
        return notes
