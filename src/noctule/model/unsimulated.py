"""What logged jobs asked for that a simulation does not give them, and the warnings about it."""

import re
from collections import Counter
from collections.abc import Collection, Iterable
from dataclasses import replace
from itertools import chain

from noctule.model.workload import Workload

_IGNORED, _CLUSTERS = _PREFIXES = "Not simulated: ", "Jobs of "
_LOST, _CURE = "Lost when this log was converted: ", ". Results ignore that; use the original log."
TOTAL_MEMORY, TOTAL_GPUS, FEATURES = "total_memory", "total_gpus", "node_features"
"""The fields of `extra` that hold the needs of a job whose size counts CPUs."""
ALLOCATED_POOLS = "allocated_pools"
"""The field of `extra` with the licences and burst buffers that only AllocTRES names."""
_POOLED = re.compile(r"\b(?:license|bb)/([^=,]+)=")
_UNMET = {
    TOTAL_GPUS: "GPUs",
    TOTAL_MEMORY: "memory",
    FEATURES: "node features",
    "Reservation": "reservations without --policy slurm",
}


def notes_on(workload: Workload, simulated: Collection[str] = ()) -> list[str]:
    """`simulated` names the fields that this run does act on."""
    extras = [job.extra for job in workload.jobs if job.extra]
    fields = Counter(chain.from_iterable(extras))
    unmet = _UNMET | {field: field for field in fields if field.startswith("gres/")}
    lists = fields.keys() & {"ReqTRES", ALLOCATED_POOLS}
    requests = {str(extra.get(key)).lower() for key in lists for extra in extras}
    if pooled := {name for text in requests for name in _POOLED.findall(text)}:
        pooled -= {
            name.lower() for job in workload.jobs if job.needs for name, _ in job.needs.pools
        }
        unmet |= {name: f"{name} without --pool" for name in sorted(pooled)}
    ignored = [
        f"{what} ({fields[field]:,} of {len(workload.jobs):,} jobs)"
        for field, what in unmet.items()
        if fields[field] and field not in simulated
    ]
    levels, clusters = ({str(e[name]) for e in extras if name in e} for name in ("QOS", "Cluster"))
    if len(levels) > 1 and "QOS" not in simulated:
        ignored.append(f"QOS without --policy slurm ({len(levels)} in use)")
    notes = [f"{_IGNORED}{', '.join(ignored)}."] if ignored else []
    if len(clusters) > 1:
        notes.append(f"{_CLUSTERS}{len(clusters)} clusters share one machine; export one alone.")
    return notes


def with_fresh_notes(workload: Workload, simulated: Collection[str] = ()) -> Workload:
    """After a selection, warn only of what applies to the jobs that are left."""
    others = [note for note in workload.notes if not note.startswith(_PREFIXES)]
    if others == workload.notes:
        return workload
    return replace(workload, notes=notes_on(workload, simulated) + others)


def notes_of_loss(facts: Iterable[str]) -> list[str]:
    """The warning for a file that says which facts, such as `GPUs`, its writer could not keep."""
    listed = ", ".join(dict.fromkeys(filter(None, map(str.strip, facts))))
    return [f"{_LOST}{listed[:300]}{_CURE}"] if listed else []


def lost_facts(workload: Workload) -> list[str]:
    """What earlier conversions of this workload lost."""
    lists = [note[len(_LOST) : -len(_CURE)] for note in workload.notes if note.startswith(_LOST)]
    return list(dict.fromkeys(fact for listed in lists for fact in listed.split(", ")))
