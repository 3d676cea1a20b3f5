"""Jobs that are the tasks of a workflow. Their `extra` says so, and any format can hold that."""

from collections.abc import Iterable, Sequence

from noctule.model.workload import JobSpec

WORKFLOW, CORES, MEMORY = "workflow", "task_cores", "task_memory"
READ, WRITTEN = "input_bytes", "output_bytes"
UNSIZED = "unsized_file"
"""Names a file of the task whose size is not known."""


def is_task(job: JobSpec) -> bool:
    return job.extra is not None and CORES in job.extra


def has_tasks(jobs: Iterable[JobSpec]) -> bool:
    return any(CORES in job.extra for job in jobs if job.extra)


def workflows_in(jobs: Sequence[JobSpec]) -> dict[tuple[str, str, float], list[int]]:
    """The workload, name and submission of each workflow -> the places of its tasks."""
    found: dict[tuple[str, str, float], list[int]] = {}
    for place, job in enumerate(jobs):
        if (extra := job.extra) and CORES in extra:
            key = job.workload, str(extra.get(WORKFLOW, "")), job.submit
            found.setdefault(key, []).append(place)
    return found


def parents_among(jobs: Sequence[JobSpec]) -> list[list[int]]:
    """For each job, the places of those of its parents that are among these jobs."""
    places: dict[str, dict[str, int]] = {name: {} for name in {job.workload for job in jobs}}
    for place, job in enumerate(jobs):
        places[job.workload][job.id] = place
    return [
        [own[id] for id in job.ties.after if id in own] if job.ties else []
        for job in jobs
        for own in (places[job.workload],)
    ]
