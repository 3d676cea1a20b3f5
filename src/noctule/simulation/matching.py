"""A workload beside its machine: partitions are settled, and what is not simulated is said."""

from collections import Counter
from dataclasses import replace
from math import inf
from operator import attrgetter

from noctule.formats.named_nodes import names_in
from noctule.model.errors import first_few
from noctule.model.needs import WHOLE, Layout, Needs
from noctule.model.platform import Platform
from noctule.model.workload import JobSpec, Workload
from noctule.simulation.bad_jobs import BadJobError
from noctule.simulation.inference import shares_unstated

_PARTITION = attrgetter("partition")
_Asked = Counter[tuple[Needs | None, str | None]]


def matched(workload: Workload, platform: Platform) -> Workload:
    """The jobs as this machine takes them."""
    if platform.default_partition or platform.exclusive_partitions:
        workload = replace(workload, jobs=[_as_taken(job, platform) for job in workload.jobs])
    if shares_unstated(workload):
        note = (
            "The log shows jobs together on one node, but not what each needed of it, so each "
            "takes whole nodes here and waits are too long. Add their cores, as sacct's NCPUS."
        )
        workload = replace(workload, notes=[*workload.notes, note])
    if not any(job.needs for job in workload.detailed) and not any(map(_PARTITION, workload.jobs)):
        return workload
    asked: _Asked = Counter(map(attrgetter("needs", "partition"), workload.jobs))
    layout = Layout(platform)
    if layout.partitions:
        for partition in dict.fromkeys(partition for _, partition in asked):
            if partition and layout.partitions.isdisjoint(names_in(partition.lower())):
                raise _unknown(partition, workload, platform.name, layout)
    notes = _unsimulated(asked, layout)
    return replace(workload, notes=[*workload.notes, *notes]) if notes else workload


def _as_taken(job: JobSpec, platform: Platform) -> JobSpec:
    if job.partition is None:
        job = replace(job, partition=platform.default_partition)
    if job.needs and (job.partition or "").lower() in platform.exclusive_partitions:
        job = replace(job, needs=job.needs._replace(exclusive=True))
    return job


def _unsimulated(asked: _Asked, layout: Layout) -> list[str]:
    notes = []
    partitions = sorted({partition for _, partition in asked if partition})
    if len(partitions) > 1 and not layout.partitions:
        notes.append(
            f"The log's {len(partitions)} partitions ({first_few(partitions)}) are merged, so any "
            "job may use any node. Describe them with --platform, or choose one with --partition."
        )
    has_memory = any(kind.memory < inf for kind in layout.kinds)
    for field, is_known, what, cure in (
        ("memory", has_memory, "memory", "--memory-per-node or --platform"),
        ("gpu_type", layout.has_gpu_types, "types of GPU", "--platform"),
        ("constraint", layout.features, "features", "--platform"),
    ):
        count = sum(jobs for (needs, _), jobs in asked.items() if getattr(needs or WHOLE, field))
        if count and not is_known:
            notes.append(
                f"The machine does not give its nodes' {what}, so what {count:,} of the jobs ask "
                f"for restricts nothing. Give it with {cure}."
            )
    return notes


def _unknown(partition: str, workload: Workload, machine: str, layout: Layout) -> BadJobError:
    jobs = [job for job in workload.jobs if job.partition == partition]
    known = ", ".join(sorted(layout.partitions)[:50])
    problem = (
        f"job {jobs[0].id} is in the partition {partition!r}, which has no node in {machine} "
        f"({len(jobs):,} of the jobs are). Add it there, or choose among {known} with --partition."
    )
    return BadJobError(problem, jobs[0].id, partition)
