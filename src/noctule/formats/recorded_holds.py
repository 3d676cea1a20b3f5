"""How long the jobs that a job follows held it in the log."""

from collections.abc import Sequence

from noctule.model.workload import JobSpec


def count_waits_from_parents(jobs: Sequence[JobSpec]) -> None:
    """Take out of each recorded wait the time before the job's parents had ended."""
    if not (children := [job for job in jobs if job.ties and job.ties.after]):
        return
    ends = {
        job.id: job.recorded_start + job.runtime
        for job in jobs
        if job.recorded_wait is not None and job.runtime is not None
    }
    for job in children:
        ties, wait = job.ties, job.recorded_wait
        if (
            ties
            and wait
            and not ties.recorded_hold
            and (known := [ends[id] for id in ties.after if id in ends])
        ):
            held = min(max(known) + ties.think_time - job.submit - ties.eligible, wait)
            if held > 0:
                job.ties, job.recorded_wait = ties._replace(recorded_hold=held), wait - held
