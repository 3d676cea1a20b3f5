"""The accounting logs of PBS Pro, OpenPBS and Torque: `date;type;id;name=value ...` on each line.

An `E` record ends a job, and an `R` record ends a run that will be made again.
"""

import re
from collections.abc import Collection, Iterator
from datetime import datetime
from math import inf
from pathlib import Path

from noctule.formats import pbs_resources
from noctule.formats.allocation_columns import Allocation, in_columns
from noctule.formats.allocations import NEVER_STARTED, STILL_RUNNING, AccountingLog
from noctule.formats.files import check_lines, with_plain_line_ends
from noctule.formats.table_records import empty_lines, whole_lines
from noctule.model.calendar import EPOCH
from noctule.model.errors import InputError
from noctule.model.units import DAY, MINUTE, parse_duration
from noctule.model.workload import Workload

_NEXT = r'"?; ?"?'
_RECORD = re.compile(
    rf'^[ \t"]*(\d[\d/.: T-]{{9,24}}){_NEXT}([A-Za-z]){_NEXT}([^;"\s]+)"?; ?(.*)', re.MULTILINE
)
_FIELD = re.compile(r"""(?<!\S)([\w.-]+)=(?:"([^"]*)"(?!\S)|'([^']*)'(?!\S)|(\S*))""")
_DAMAGED = re.compile(r"[^#]*\w=\w|\d\d/[\d/]*(?: [\d:]*(?:;.*)?)?$")
"""What is no title, but a part of a record."""
_FILLER = ' \t";,'
_EVENT = "a record of another event than the end of a run"
_KILLED_AT_LIMIT = "-29"
_ZONE_STEP = 15 * MINUTE


def is_pbs(text: str) -> bool:
    """A table's row can open as a record does, but holds none of PBS's fields."""
    fields = r"(?<![^\s\"])(?:(?:queue|user|requestor)=\S|floating license )"
    return any(re.search(fields, record[4]) for record in _RECORD.finditer(text, 0, 200_000))


def read_pbs(
    path: Path, text: str, *, size_in: str | None = None, states: Collection[str] = ()
) -> Workload:
    """One job for each run that ended. All other records are counted among the dropped rows."""
    check_lines(text, path)
    log = AccountingLog(path, size_in, states)
    offsets: dict[float, float] = {}
    log.add_all(in_columns(_allocations(_lines(text), log, offsets)), may_resize=False)
    return log.dated(offsets)


def _lines(text: str) -> Iterator[tuple[int, str]]:
    """Each with its number. Long runs of empty ones are left out."""
    first = 1
    for stretch in whole_lines(text):
        if not (count := empty_lines(stretch, _FILLER)):
            lines = with_plain_line_ends(stretch).removesuffix("\n").split("\n")
            yield from enumerate(lines, first)
            count = len(lines)
        first += count


def _allocations(
    lines: Iterator[tuple[int, str]], log: AccountingLog, offsets: dict[float, float]
) -> Iterator[Allocation]:
    unended: dict[str, str] = {}
    deleted: set[str] = set()
    requeued_at: dict[str, float] = {}
    events = 0
    for number, line in lines:
        if not (record := _RECORD.match(line)):
            if _DAMAGED.match(line):
                raise InputError(
                    f"{log.path}, line {number}: not a PBS record, which is "
                    "`date;type;id;name=value ...`; correct or remove the line."
                )
            if line.strip(_FILLER):
                log.drop("a line of text")
            continue
        stamp, kind, job, message = record.groups()
        if kind == "E":
            unended.pop(job, None)
        if "[]" in job or kind not in "ER" or (kind == "R" and " end=" not in message):
            events += 1  # the record of a whole array repeats those of its tasks
            if kind in "QS" and "[]" not in job:
                unended[job] = STILL_RUNNING if kind == "S" else NEVER_STARTED
            elif kind == "D":
                deleted.add(job)
            continue
        message = message.rstrip("; \t")
        if message.startswith('"'):  # as a spreadsheet saves it
            message = message[1:-1].replace('""', '"')
        if not message.endswith(('"', "'")) and "=" not in message.rpartition(" ")[2]:
            raise InputError(f"{log.path}, line {number}: is cut short; correct or remove it.")
        fields = {name.lower(): a or b or c for name, a, b, c in _FIELD.findall(message)}
        if fields.get("start") == "0" or ("start" not in fields and "end" in fields):
            log.drop(NEVER_STARTED)
            continue
        try:
            one = _allocation(job, fields)
        except (KeyError, ValueError) as error:
            fault = f"has no field {error}" if type(error) is KeyError else f"is wrong: {error}"
            raise InputError(
                f"{log.path}, line {number}: the record of job {job[:60]} {fault[:200]}; "
                "correct or remove the line."
            ) from None
        assert one.start is not None and one.end is not None
        if (again := requeued_at.get(job, inf)) <= one.start:
            one.submit = again  # as Slurm logs a job that comes back to the queue
        if kind == "R":
            one.state = "requeued"
            if one.runtime:
                requeued_at[job] = one.end
        elif one.state == "failed" and job in deleted:
            one.state = "cancelled"
        if not offsets and (offset := _offset(stamp, one.end)) is not None:
            offsets[one.end] = offset
        yield one
    log.workload.dropped.update(unended.values())
    if events > len(unended):
        log.workload.dropped[_EVENT] += events - len(unended)


def _allocation(job: str, fields: dict[str, str]) -> Allocation:
    start, end = _count(fields["start"]), _count(fields["end"])
    limit = parse_duration(fields.get("resource_list.walltime", 0)) or inf
    # PBS holds the time used against the limit. From start to end also counts suspensions.
    runtime = min(parse_duration(fields.get("resources_used.walltime", 1e12)), float(end - start))
    status = fields.get("exit_status", "")
    timed_out = status == _KILLED_AT_LIMIT or runtime >= limit
    chunks = [chunk.partition("/") for chunk in fields.get("exec_host", "").split("+") if chunk]
    hosts = dict.fromkeys(host for host, _, _ in chunks)
    asked = pbs_resources.totals(fields)
    number, _, server = job.partition(".")
    return Allocation(
        id=number,
        submit=float(_count(fields.get("ctime") or fields["qtime"])),
        runtime=runtime,
        state="completed" if status == "0" else "timeout" if timed_out else status and "failed",
        eligible=_count(fields.get("etime", "0")),
        start=start,
        end=end,
        limit=limit,
        # `nodect` counts chunks, of which several can lie on one node.
        nodes=len(hosts) or _count(fields["resource_list.nodect"]),
        cpus=(cpus := asked["ncpus"] or sum(_cpus_in(slots) for _, _, slots in chunks)),
        user=fields.get("user", ""),
        name=fields.get("jobname", ""),
        account=fields.get("account") or fields.get("group", ""),
        partition=fields.get("queue", ""),
        cluster=server,
        memory=asked["mem"] or asked["pmem"] * cpus,
        gpus=asked["ngpus"],
        gpu_type=pbs_resources.gpu_type(fields),
        exclusive="excl" in fields.get("resource_list.place", ""),
        node_list=",".join(hosts),
        extra=pbs_resources.extra(fields, server) or None,
    )


def _count(text: str) -> int:
    if not (text.isdecimal() and len(text) <= 11):
        raise ValueError(f"{text[:60]!r} is no whole number of up to 11 digits")
    return int(text)


def _cpus_in(slots: str) -> int:
    """PBS Pro writes `0*4`, and Torque `0-2,5`."""
    if "*" in slots:
        return _count(slots.partition("*")[2])
    spans = [span.split("-") for span in (slots or "0").split(",")]
    return sum(_count(span[-1]) - _count(span[0]) + 1 for span in spans)


def _offset(stamp: str, end: float) -> float | None:
    """A record is stamped on the local clock as the run ends, which its fields give in UTC."""
    try:
        local = datetime.strptime(stamp.strip(), "%m/%d/%Y %H:%M:%S") - EPOCH
    except ValueError:
        return None
    offset = round((local.total_seconds() - end) / _ZONE_STEP) * _ZONE_STEP
    return offset if abs(offset) < DAY else None
