"""Keeping what jobs wait for right, when some of them are copied or left out."""

from collections.abc import Sequence
from dataclasses import replace

from noctule.model.workload import NO_TIES, JobSpec

UNTIED = "copy of a job whose parent was not copied before it: no longer follows it"


def tie_copies(originals: Sequence[JobSpec], copies: Sequence[JobSpec], mark: str) -> int:
    """Make new jobs follow one another as their originals do. Gives how many lost a parent.

    `mark` sets their groups apart from those of other copies.
    """
    pairs = list(zip(originals, copies, strict=True))
    copy_of = {(old.workload, old.id): (new, new.submit - old.submit) for old, new in pairs}
    untied = 0
    for old, new in pairs:
        if ties := old.ties:
            parents = [copy_of[key] for id in ties.after if (key := (old.workload, id)) in copy_of]
            # A parent that was moved round the end of the log would hold it for all that time.
            after = tuple(job.id for job, moved in parents if moved < new.submit - old.submit + 1)
            untied += len(after) < len(ties.after)
            ties = ties._replace(after=after, group=ties.group and ties.group + mark)
            new.ties = None if ties == NO_TIES else ties
    return untied


def with_orphans_held(jobs: list[JobSpec]) -> list[JobSpec]:
    """A job whose parents were all left out stays held for as long as they held it in the log."""
    if not any(job.ties and job.ties.recorded_hold for job in jobs):
        return jobs
    kept = {(job.workload, job.id) for job in jobs}
    return [
        replace(job, ties=ties._replace(eligible=ties.eligible + hold, recorded_hold=0.0))
        if (ties := job.ties)
        and (hold := ties.recorded_hold)
        and kept.isdisjoint((job.workload, id) for id in ties.after)
        else job
        for job in jobs
    ]
