"""What logged jobs asked for that a simulation does not give them, and the warnings about it."""

from collections import Counter
from dataclasses import replace

from noctule.model.workload import Workload

_IGNORED, _SHARING, _CLUSTERS = _PREFIXES = "Not simulated: ", "Jobs used ", "Jobs of "


def notes_on(workload: Workload) -> list[str]:
    kinds = Counter(job.asked for job in workload.jobs if job.asked)
    needs: Counter[str] = Counter()
    for asked, jobs in kinds.items():
        needs.update(dict.fromkeys(asked.needs, jobs))
    notes = []
    if len(cpus := {asked.cpus_per_node for asked in kinds} - {0}) > 1:
        notes.append(
            f"{_SHARING}{min(cpus)} to {max(cpus)} CPUs per node. If they shared nodes, whole "
            "nodes overstate the load: use --size-in cpus."
        )
    total = len(workload.jobs)
    ignored = [f"{what} ({jobs:,} of {total:,} jobs)" for what, jobs in sorted(needs.items())]
    if len(levels := {asked.qos for asked in kinds} - {""}) > 1:
        ignored.append(f"QOS ({len(levels)} in use)")
    if ignored:
        notes.append(f"{_IGNORED}{', '.join(ignored)}.")
    if len(clusters := {asked.cluster for asked in kinds} - {""}) > 1:
        notes.append(f"{_CLUSTERS}{len(clusters)} clusters share one machine; export one alone.")
    return notes


def with_fresh_notes(workload: Workload) -> Workload:
    """After a selection, warn only of what applies to the jobs that are left."""
    others = [note for note in workload.notes if not note.startswith(_PREFIXES)]
    if others == workload.notes or not any(job.asked for job in workload.jobs):
        return workload
    return replace(workload, notes=notes_on(workload) + others)
