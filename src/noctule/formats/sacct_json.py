"""The output of `sacct --json`.

Up to Slurm 22.05 a number is plain or null, and a state is a word. Later versions wrap some numbers
as `{"set": true, "infinite": false, "number": 7}`, and give a state as a list of words.
"""

import re
from collections.abc import Collection, Iterator
from math import inf
from pathlib import Path
from typing import Annotated, TypeAlias

from msgspec import DecodeError, Meta, Struct, field, json

from noctule.formats.allocations import NEVER_STARTED, AccountingLog, Allocation
from noctule.formats.files import as_json_text
from noctule.model.errors import InputError
from noctule.model.units import MINUTE
from noctule.model.workload import Workload

_NO_VALUE = 2**32 - 2
"""From here on, Slurm's numbers mean unset or infinite."""
_Plain: TypeAlias = Annotated[int, Meta(ge=-(2**63), le=2**63 - 1)]


class _Wrapped(Struct, gc=False):
    number: _Plain = 0
    set: bool = True
    infinite: bool = False


_Number: TypeAlias = _Plain | _Wrapped | None


class _Time(Struct, gc=False):
    submission: _Number
    start: _Number
    elapsed: _Number
    eligible: _Number = None
    end: _Number = None
    limit: _Number = None


class _State(Struct, gc=False):
    current: str | list[str]


class _Part(Struct, gc=False):
    """A job's place in an array or in a heterogeneous job."""

    job_id: _Number = None
    task_id: _Number = None
    job_offset: _Number = None


class _Resource(Struct, gc=False):
    type: str
    name: str | None = None
    count: _Number = None


class _Resources(Struct, gc=False):
    allocated: list[_Resource] = []
    requested: list[_Resource] = []


class _Owner(Struct, gc=False):
    user: str | None = None
    account: str | None = None


class _Reservation(Struct, gc=False):
    id: _Number = None


class _Job(Struct, gc=False):
    job_id: int
    time: _Time
    state: _State
    allocation_nodes: _Number = None
    tres: _Resources = field(default_factory=_Resources)
    array: _Part = field(default_factory=_Part)
    het: _Part = field(default_factory=_Part)
    association: _Owner | None = None
    reservation: _Reservation | None = None
    user: str | None = None
    name: str | None = None
    account: str | None = None
    partition: str | None = None
    qos: str | None = None
    cluster: str | None = None
    constraints: str | None = None
    nodes: str | None = None


class _Dump(Struct):
    jobs: list[_Job]


def is_sacct_json(text: str) -> bool:
    """Slurm's account of itself comes before or after the jobs, and filters may remove it."""
    ends = text[:50_000] + text[-5000:]
    marks = r'"allocation_nodes"\s*:|"submission"\s*:\s*[\d{]|"[Ss]lurm"\s*:\s*\{\s*"version"'
    return re.search(marks, ends) is not None and not re.search(r'"(profiles|subtime)"\s*:', ends)


def read_sacct_json(
    path: Path, text: str, *, size_in: str | None = None, states: Collection[str] = ()
) -> Workload:
    """The same jobs as from `sacct --parsable2`, on a clock in UTC."""
    text = as_json_text(text, path)
    try:
        if text[:1000].lstrip().startswith("["):  # as `jq .jobs` leaves it
            jobs = json.decode(text, type=list[_Job])
        else:
            jobs = json.decode(text, type=_Dump).jobs
    except (DecodeError, RecursionError) as error:
        raise InputError(
            f"{path}: not the whole output of one sacct --json ({str(error)[:200]}); export it "
            "again, or use sacct --parsable2."
        ) from None
    log = AccountingLog(path, size_in, states)
    log.add_all(_allocations(jobs, log), may_resize="RESIZING" in text)
    return log.dated({})


def _allocations(jobs: list[_Job], log: AccountingLog) -> Iterator[Allocation]:
    for job in jobs:
        time, state, owner = job.time, _state(job.state.current), job.association or _Owner()
        start, end = _number(time.start), _number(time.end)
        if not start or state == "pending" or job.nodes == "None assigned":
            log.drop(NEVER_STARTED)
            continue
        if not (submit := _number(time.submission)):
            log.drop("no submission time")
            continue
        given = job.tres.allocated or job.tres.requested
        counts = {each.type: _number(each.count) or 0 for each in given}
        yield Allocation(
            id=_id(job),
            submit=float(submit),
            runtime=None if end == 0 else float(_number(time.elapsed) or 0),
            state=state,
            eligible=_number(time.eligible),
            start=start,
            end=end,
            limit=(_number(time.limit) or inf) * MINUTE,
            nodes=counts.get("node") or _number(job.allocation_nodes) or 0,
            cpus=counts.get("cpu", 0),
            user=job.user or owner.user or "",
            name=job.name or "",
            account=job.account or owner.account or "",
            partition=job.partition or "",
            qos=job.qos or "",
            cluster=job.cluster or "",
            gpus=any((each.name or "").startswith("gpu") for each in given),
            memory=bool(counts.get("mem")),
            features=bool(job.constraints),
            reservation=bool(job.reservation and _number(job.reservation.id)),
        )


def _number(value: _Number) -> int | None:
    if isinstance(value, _Wrapped):
        value = value.number if value.set and not value.infinite else None
    return value if value is not None and 0 <= value < _NO_VALUE else None


def _state(current: str | list[str]) -> str:
    """A list has the base state first. Like `sacct`, we let two of the flags after it win."""
    words = current.split() if isinstance(current, str) else current
    flags = [word for word in words if word in ("RESIZING", "REQUEUED")]
    return [*flags, *words, ""][0].lower()


def _id(job: _Job) -> str:
    for part, mark, place in (
        (job.array, "_", job.array.task_id),
        (job.het, "+", job.het.job_offset),
    ):
        if (leader := _number(part.job_id)) and (number := _number(place)) is not None:
            return f"{leader}{mark}{number}"
    return str(job.job_id)
