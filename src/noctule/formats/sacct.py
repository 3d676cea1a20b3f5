"""The text that Slurm's `sacct` prints, with any columns in any order."""

import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from functools import partial
from math import inf
from operator import not_
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

from noctule.formats import tres
from noctule.formats.allocation_columns import Allocations
from noctule.formats.allocations import NEVER_STARTED, AccountingLog, mentions_resizing
from noctule.formats.extra_columns import ExtraColumns, Fields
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
) -> Iterator[Allocations]:
    known: dict[str, dict[Any, Any]] = defaultdict(dict)
    lost = ""
    for rows in sacct_rows(table, log):
        block = _with_cut_cells_mended(_started_jobs(rows, log, known["pending"]), log)
        if block:
            lost = lost or next(filter(None, block.texts(LOST)), "")
            yield block.read(partial(_read_block, extras=extras, known=known))
    log.workload.notes += notes_of_loss(lost.split(","))


def _started_jobs(block: Block, log: AccountingLog, known: dict[Any, bool]) -> Block:
    """The rows that are no steps, and whose jobs started. The others are counted."""

    def without(block: Block, reason: str, signs: Iterable[bool]) -> Block:
        keep = list(map(not_, signs))
        if all(keep):
            return block
        log.workload.dropped[reason] += keep.count(False)
        return block.where(keep)

    if "." in "".join(ids := block.texts("JobID")):
        block = without(block, _STEP, ["." in job_id for job_id in ids])
    if "State" in block.table:
        block = without(block, NEVER_STARTED, block.each(_is_pending, block.keys("State"), known))
    for column, words in ("Start", _NO_TIME), ("NodeList", {"none assigned"}):
        if column in block.table:
            texts = block.texts(column)
            if not all(texts) or "n" in "".join(texts).lower():  # each of the words has an n
                block = without(block, NEVER_STARTED, [text.lower() in words for text in texts])
    return block


def _with_cut_cells_mended(block: Block, log: AccountingLog) -> Block:
    ids, is_ruled = block.texts("JobID"), block.table.separator == BLANKS
    if not (is_ruled or "+" in "".join(ids)):
        return block
    for at, job_id in enumerate(ids):
        if is_ruled or job_id.endswith("+"):
            _mend_cut_cells(block.row(at), log)
    return Block(block.table, block.lines, block.cells)


def _read_block(
    block: Block, extras: ExtraColumns, known: dict[str, dict[Any, Any]]
) -> Allocations:
    """`known` keeps what cells have meant."""
    table, ids = block.table, block.texts("JobID")

    def each(read: Callable[[Row], _T], *columns: str) -> list[_T]:
        return block.each(read, block.keys(*columns), known[read.__name__])

    def times(column: str, read: Callable[[Row, str], _T]) -> Sequence[_T | float]:
        is_unix_time = block.texts("Submit")[0].isdecimal()
        return block.durations(column, read) if is_unix_time else block.dates(column, read)

    if not all(ids):
        ids = [job_id or f"line{line}" for job_id, line in zip(ids, block.lines, strict=True)]
    fields: dict[str, Sequence[Any]] = {"id": ids, "submit": times("Submit", Row.time)}
    fields["runtime"] = _runtimes(block, known["elapsed"])
    fields["state"] = each(_state, "State") if "State" in table else block.texts("State")
    if "Eligible" in table:
        fields["eligible"] = times("Eligible", _time)
    if "Start" in table:
        fields["start"] = times("Start", Row.time)
    elif "End" in table:
        fields["end"] = times("End", _time)
    if "Wait" in table:
        fields["wait"] = each(_wait, "Wait")
    fields["limit"] = each(_limit, "TimelimitRaw", "Timelimit")
    held = each(_resources, *_NODES, *_CPUS, *_RESOURCES)
    fields |= zip(_Resources._fields, zip(*held, strict=True), strict=True)
    more = fields.pop("more")
    fields |= {name: block.texts(column) for name, column in _TEXTS.items() if column in table}
    names = [name.lower() for name in table.header]
    if "submitline" in names:
        more = [
            (*own.more, (tres.MEMORY_PER, tres.memory_option(command)))
            if command and own.memory and tres.MEMORY_PER not in dict(own.more)
            else own.more
            for own, command in zip(held, block.columns[names.index("submitline")], strict=True)
        ]
    if extras.places or any(more):
        fields["extra"] = extras.of_block(block, more)
    return Allocations(fields)


class _Resources(NamedTuple):
    nodes: int
    cpus: float
    memory: float = 0.0
    gpus: float = 0.0
    gpu_type: str = ""
    more: Fields = ()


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
    more = {
        **tres.other_resources(given or asked),
        **tres.unasked_pools(given, asked),
        **({tres.MEMORY_PER: per} if per else {}),
    }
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


def _is_pending(row: Row) -> bool:
    return row.text("State").upper() == "PENDING"


def _runtimes(block: Block, known: dict[Any, float]) -> Sequence[float | None]:
    """`_runtime` of each row. Beside an elapsed time, End only tells whether the job ended."""
    table = block.table
    if "ElapsedRaw" not in table and "Elapsed" not in table:
        return [_runtime(block.row(at)) for at in range(len(block))]
    ends = block.texts("End") if "End" in table else ()
    has_ended = [end.lower() not in _NO_TIME for end in ends]
    ended = block if all(has_ended) else block.where(has_ended)
    if "ElapsedRaw" in table:
        elapsed = ended.durations("ElapsedRaw", Row.duration)
    else:
        elapsed = ended.each(lambda row: _clock(row, "Elapsed"), ended.keys("Elapsed"), known)
    if ended is block:
        return elapsed
    rest = iter(elapsed)
    return [next(rest) if own else _runtime(block.row(at)) for at, own in enumerate(has_ended)]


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
