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

from noctule.formats import tres
from noctule.formats.allocation_columns import Allocation, in_columns
from noctule.formats.allocations import NEVER_STARTED, AccountingLog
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
    name: str | int | None = None


class _Required(Struct, gc=False):
    """`memory` is in the older versions, which do not say what it is per."""

    memory: _Number = None
    memory_per_cpu: _Number = None
    memory_per_node: _Number = None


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
    priority: _Number = None
    flags: list[str] = []
    required: _Required = field(default_factory=_Required)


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
    log.add_all(in_columns(_allocations(jobs, log)), may_resize="RESIZING" in text)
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
        asked = _amounts(job.tres.requested)
        counts = asked | _amounts(job.tres.allocated)
        yield Allocation(
            id=_id(job),
            submit=float(submit),
            runtime=None if end == 0 else float(_number(time.elapsed) or 0),
            state=state,
            eligible=_number(time.eligible),
            start=start,
            end=end,
            limit=(_number(time.limit) or inf) * MINUTE,
            nodes=int(counts.get("node", 0)) or _number(job.allocation_nodes) or 0,
            cpus=counts.get("cpu", 0),
            user=job.user or owner.user or "",
            name=job.name or "",
            account=job.account or owner.account or "",
            partition=job.partition or "",
            cluster=job.cluster or "",
            memory=counts.get("mem", 0.0),
            gpus=tres.gpus_in(counts)[0],
            gpu_type=tres.gpus_in(asked or counts)[1],
            constraint=job.constraints or "",
            node_list=job.nodes or "",
            extra=_extra(job, asked, counts) or None,
        )


def _amounts(resources: list[_Resource]) -> dict[str, float]:
    """As `tres.parse_tres` gives them."""
    return {
        "/".join(filter(None, (each.type, each.name))).lower(): count
        * (tres.MEBIBYTE if each.type == "mem" else 1.0)
        for each in resources
        if (count := _number(each.count))
    }


def _extra(job: _Job, asked: dict[str, float], counts: dict[str, float]) -> dict[str, object]:
    """Under the names of `sacct`'s columns."""
    reservation = job.reservation or _Reservation()
    fields = {
        "QOS": job.qos,
        "Cluster": job.cluster,
        "Reservation": str(reservation.name or _number(reservation.id) or ""),
        "Priority": _number(job.priority),
        "Flags": ",".join(job.flags),
        "ReqTRES": ",".join(
            f"mem={count / tres.MEBIBYTE:.0f}M" if name == "mem" else f"{name}={count:.0f}"
            for name, count in sorted(asked.items())
        ),
        tres.MEMORY_PER: _memory_per(job.required, counts),
        **tres.other_resources(counts),
        **tres.unasked_pools(counts, asked),
    }
    return {name: value for name, value in fields.items() if value not in (None, "")}


def _memory_per(required: _Required, counts: dict[str, float]) -> str:
    if _number(required.memory_per_cpu):
        return "cpu"
    if _number(required.memory_per_node):
        return "node"
    each = (_number(required.memory) or 0) * tres.MEBIBYTE
    fitting = [per for per in ("cpu", "node") if each * counts.get(per, 0) == counts.get("mem")]
    return fitting[0] if len(fitting) == 1 else ""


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
