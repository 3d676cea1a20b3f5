"""What of a job's needs, ties and further fields each format can hold, and in which columns."""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from typing import Any

from noctule.formats.csv_workload import COLUMNS as CSV_COLUMNS
from noctule.formats.job_columns import as_cell
from noctule.formats.job_fields import fields_of
from noctule.formats.sacct import COLUMNS as SACCT_COLUMNS
from noctule.formats.table_layout import Columns, name_and_unit
from noctule.formats.tres import MEBIBYTE
from noctule.model.needs import WHOLE
from noctule.model.unsimulated import FEATURES, TOTAL_GPUS, TOTAL_MEMORY
from noctule.model.workload import NO_TIES, JobSpec

_SACCT_EXTRAS = {"qos", "reservation", "cluster", "reqtres"}


def losses(jobs: Sequence[JobSpec], to: str) -> Counter[str]:
    """Each fact that bears on the schedule and that the format cannot hold -> how many jobs."""
    if to not in ("swf", "sacct"):
        return Counter()
    ids = {job.id for job in jobs}
    stating = (job for job in jobs if job.needs or job.ties or job.extra)
    return Counter(fact for job in stating for fact in _lost(job, to == "swf", ids))


def _lost(job: JobSpec, swf: bool, ids: Collection[str]) -> list[str]:
    needs, ties, extra = job.needs or WHOLE, job.ties or NO_TIES, job.extra or {}
    facts: dict[str, object]
    if swf:
        facts = {
            "cores within nodes": needs.cores and not needs.exclusive,
            "GPUs": needs.gpus or TOTAL_GPUS in extra,
            "memory": TOTAL_MEMORY in extra,
            "node features": needs.constraint or FEATURES in extra,
            "pools": needs.pools,
            "reservations": "Reservation" in extra,
            "eligible times": ties.eligible,
            "dependencies": ties.after and swf_parent(job, ids) is None,
            "joint starts": ties.group,
        }
    else:
        facts = {
            "exclusive nodes": needs.exclusive and (needs.cores or needs.gpus),
            "GPU types": needs.gpu_type and _one_type(needs.gpu_type) is None,
            "dependencies": ties.after,
            "joint starts": ties.group
            and not re.fullmatch(rf"{re.escape(ties.group)}\+\d+", job.id),
        }
    return [fact for fact, lost in facts.items() if lost]


def swf_parent(job: JobSpec, ids: Collection[str | None]) -> str | None:
    after = job.ties.after if job.ties else ()
    return after[0] if len(after) == 1 and after[0] in ids else None


def csv_columns(jobs: Sequence[JobSpec], written: Iterable[str]) -> dict[str, list[Any]]:
    """Name -> a cell for each job."""
    stated = [fields_of(job) for job in jobs]
    for fields in stated:
        if "after" in fields:
            fields["after"] = " ".join(fields["after"])
        if "exclusive" in fields:
            fields["exclusive"] = 1
    columns = _columns(stated)
    return columns | _extra_columns(jobs, CSV_COLUMNS, [*written, *columns])


def sacct_columns(jobs: Sequence[JobSpec], written: Iterable[str]) -> dict[str, list[Any]]:
    """Name -> a cell for each job. `Eligible` and `Constraints` are the caller's."""
    rows = [
        {
            "AllocTRES": _tres(job),
            "NodeList": job.recorded_nodes,
            **dict((job.needs or WHOLE).pools),
        }
        for job in jobs
    ]
    columns = {name: cells for name, cells in _columns(rows).items() if any(cells)}
    read = {name: also for name, also in SACCT_COLUMNS.items() if name.lower() not in _SACCT_EXTRAS}
    return columns | _extra_columns(jobs, read, [*written, *columns])


def _columns(rows: Sequence[dict[str, Any]]) -> dict[str, list[Any]]:
    names = dict.fromkeys(name for row in rows for name in row)
    return {name: [as_cell(row.get(name)) for row in rows] for name in names}


def _extra_columns(
    jobs: Sequence[JobSpec], read: Columns, written: Sequence[str]
) -> dict[str, list[Any]]:
    """A field gets `extra_` before its name if the reader would take it for something else."""
    taken = {name_and_unit(name)[0] for name in written}
    free = [(name, *also) for name, also in read.items() if name_and_unit(name)[0] not in taken]
    taken |= {name_and_unit(name)[0] for names in free for name in names}
    pools = {name.lower() for job in jobs if job.needs for name, _ in job.needs.pools}
    return {
        f"extra_{name}" if name_and_unit(name)[0] in taken else name: cells
        for name, cells in _columns([dict(job.extra or {}) for job in jobs]).items()
        if name.lower() not in pools
    }


def _one_type(types: str) -> str | None:
    return None if re.search(r"[|,=]", types) else types


def _tres(job: JobSpec) -> str:
    needs = job.needs or WHOLE
    cpus, memory, gpus = (amount * job.size for amount in needs[:3])
    gpu_type = _one_type(needs.gpu_type or "")
    totals = {"cpu": cpus, "gres/gpu": gpus, f"gres/gpu:{gpu_type}": gpu_type and gpus}
    items = [f"{k}={v:.6f}".rstrip("0").removesuffix(".") for k, v in totals.items() if v]
    if memory:
        whole = round(memory) % MEBIBYTE == 0
        items.append(f"mem={memory / MEBIBYTE:.0f}M" if whole else f"mem={memory / 1024:.9f}K")
    return ",".join([*items, f"node={job.size}"]) if items else ""
