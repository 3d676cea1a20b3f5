"""The text that Slurm's `sacct` prints, with any columns in any order."""

import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from itertools import repeat
from math import inf
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

from noctule.formats import tres
from noctule.formats.allocations import NEVER_STARTED, AccountingLog, Allocation, mentions_resizing
from noctule.formats.extra_columns import ExtraColumns
from noctule.formats.job_tables import LOST, USUAL_NAMES, open_table, size_column, unused_columns
from noctule.formats.row_blocks import Block
from noctule.formats.sacct_rows import sacct_rows
from noctule.formats.table_layout import BLANKS
from noctule.formats.tables import InputTable, Row
from noctule.model.errors import InputError
from noctule.model.units import DAY, HOUR, MINUTE, parse_duration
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
_CLOCK = re.compile(r"(?:(\d{1,5})-)?(\d\d):([0-5]\d):([0-5]\d)")
_STEP = "a step of a job"
_CUT_WORDS = {"State": ("CANCELLED", "OUT_OF_MEMORY"), "Timelimit": ("Partition_Limit",)}
"""The words too long for `sacct`'s columns, which their beginnings give away."""
_TEXTS = {"user": "User", "name": "JobName", "account": "Account", "partition": "Partition"}
_TEXTS |= {"cluster": "Cluster", "constraint": "Constraints", "node_list": "NodeList"}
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
    commands = [name for name in table.header if name.lower() == "submitline"]
    tells_memory = any(name in table for name in _RESOURCES)
    workload.notes += unused_columns(table, also_read=commands if tells_memory else ())
    return workload


def _allocations(
    table: InputTable, log: AccountingLog, extras: ExtraColumns
) -> Iterator[Allocation]:
    known: dict[str, dict[Any, Any]] = defaultdict(dict)
    lost = ""
    for block in sacct_rows(table, log):
        ids = block.texts("JobID")
        unstarted = _never_started(block, known["unstarted"])
        reasons = [
            _STEP if "." in job_id else NEVER_STARTED if never else None
            for job_id, never in zip(ids, unstarted, strict=True)
        ]
        if (is_ruled := table.separator == BLANKS) or "+" in "".join(ids):
            for at, job_id in enumerate(ids):
                if not reasons[at] and (is_ruled or job_id.endswith("+")):
                    _mend_cut_cells(block.row(at), log)
        kept = block.where([not reason for reason in reasons]) if any(reasons) else block
        lost = lost or next(filter(None, kept.texts(LOST)), "")
        made = Allocation.from_columns(_fields(kept, extras, known) if kept.lines else {"id": ()})
        if kept is block:
            yield from made
            continue
        for reason in reasons:
            if reason:
                log.drop(reason)
            else:
                yield next(made)
    log.workload.notes += notes_of_loss(lost.split(","))


def _fields(
    block: Block, extras: ExtraColumns, known: dict[str, dict[Any, Any]]
) -> dict[str, Iterable[Any]]:
    """The fields of an `Allocation`, each for all rows. `known` keeps what cells have meant."""
    table, ids = block.table, block.texts("JobID")

    def each(read: Callable[[Row], _T], *columns: str) -> list[_T]:
        return block.each(read, block.keys(*columns), known[read.__name__])

    if not all(ids):
        ids = [job_id or f"line{line}" for job_id, line in zip(ids, block.lines, strict=True)]
    fields: dict[str, Iterable[Any]] = {"id": ids, "submit": block.times("Submit", Row.time)}
    fields["runtime"] = block.each(_runtime, _runtime_keys(block), known["runtime"])
    fields["state"] = each(_state, "State") if "State" in table else repeat("")
    if "Eligible" in table:
        fields["eligible"] = block.times("Eligible", _time)
    if "Start" in table:
        fields["start"] = block.times("Start", Row.time)
    elif "End" in table:
        fields["end"] = block.times("End", _time)
    if "Wait" in table:
        fields["wait"] = each(_wait, "Wait")
    fields["limit"] = each(_limit, "TimelimitRaw", "Timelimit")
    held = each(_resources, *_NODES, *_CPUS, *_RESOURCES)
    fields |= zip(_Resources._fields[:-1], zip(*held, strict=True), strict=False)
    fields |= {name: block.texts(column) for name, column in _TEXTS.items() if column in table}
    if extras.places or any(name in table for name in _RESOURCES):
        names = [name.lower() for name in table.header]
        commands = block.raw(names.index("submitline")) if "submitline" in names else repeat("")
        more = [
            (*own.more, (tres.MEMORY_PER, tres.memory_option(command)))
            if command and own.memory and tres.MEMORY_PER not in dict(own.more)
            else own.more
            for own, command in zip(held, commands, strict=False)
        ]
        fields["extra"] = extras.of_block(block, more)
    return fields


class _Resources(NamedTuple):
    nodes: int
    cpus: float
    memory: float = 0.0
    gpus: float = 0.0
    gpu_type: str = ""
    more: tuple[tuple[str, object], ...] = ()
    """Fields for `extra`."""


def _resources(row: Row) -> _Resources:
    """What it was given wins over what it asked, which hides `--exclusive`."""
    nodes, count = (
        _count(row, next((name for name in names if name in row.table), ""))
        for names in (_NODES, _CPUS)
    )
    if row.table.index.keys().isdisjoint(_RESOURCES):
        return _Resources(nodes, count)
    given, asked = (_parsed(row, column, tres.parse_tres) for column in ("AllocTRES", "ReqTRES"))
    nodes = nodes or round(given.get("node") or asked.get("node", 0))
    cpus = given.get("cpu") or count or asked.get("cpu", 0)
    memory, per = _parsed(row, "ReqMem", lambda text: tres.requested_memory(text, nodes, cpus))
    memory = given.get("mem") or (memory if per else asked.get("mem") or memory)
    in_all, given_type = tres.gpus_in_gres(row.text("AllocGRES"))
    per_node, asked_type = tres.gpus_in_gres(row.text("ReqGRES"))
    gpus = tres.gpus_in(given)[0] or tres.gpus_in(asked)[0] or per_node * max(nodes, 1) or in_all
    # A job that named no type could have had any.
    gpu_type = tres.gpus_in(asked or given)[1] or asked_type
    if not (gpu_type or asked or per_node):
        gpu_type = given_type
    more = {**tres.other_resources(given or asked), **({tres.MEMORY_PER: per} if per else {})}
    return _Resources(nodes, cpus, round(memory), gpus, gpu_type, tuple(more.items()))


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


def _state(row: Row) -> str:
    return row.text("State").partition(" ")[0].lower()


def _wait(row: Row) -> float | None:
    return None if row.text("Wait").lower() in _NO_TIME else _clock(row, "Wait")


def _never_started(block: Block, known: dict[Any, bool]) -> Iterable[bool]:
    def pending(row: Row) -> bool:
        return row.text("State").upper() == "PENDING"

    signs: list[Iterable[bool]] = [block.each(pending, block.keys("State"), known)]
    for column, words in ("Start", _NO_TIME), ("NodeList", {"none assigned"}):
        if column in block.table:
            signs.append(map(words.__contains__, map(str.lower, block.texts(column))))
    return map(any, zip(*signs, strict=True)) if len(signs) > 1 else signs[0]


def _runtime_keys(block: Block) -> Iterable[Any]:
    """What `_runtime` depends on. Beside an elapsed time, End only tells whether it ended."""
    if not ("ElapsedRaw" in block.table or "Elapsed" in block.table):
        return block.keys("Start", "End", "Suspended", "State")
    elapsed = block.keys("ElapsedRaw", "Elapsed")
    if "End" not in block.table:
        return elapsed
    rows = zip(elapsed, block.texts("End"), block.keys("State"), strict=True)
    return [(own, state, None) if end.lower() in _NO_TIME else own for own, end, state in rows]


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


def _slurm_seconds(text: str) -> float | None:
    """Slurm writes `[days-][hours:]minutes:seconds`."""
    if clock := _CLOCK.fullmatch(text):
        days, hours, minutes, seconds = map(int, clock.groups("0"))
        return days * DAY + hours * HOUR + minutes * MINUTE + seconds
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
