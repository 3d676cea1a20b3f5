"""What a workload asks of a machine, before any simulation, and what its log recorded."""

from collections.abc import Callable, Sequence
from math import fsum, inf

from noctule.model.units import MINUTE
from noctule.model.workload import JobSpec

DIVERGENT_RATIO, DIVERGENT_GAP = 2.0, 10 * MINUTE


def served_time(job: JobSpec) -> float | None:
    """Seconds for which the job holds its nodes; None if that depends on the platform."""
    runtime = job.runtime
    return runtime if runtime is None or runtime <= job.walltime else job.walltime


def offered_load(
    jobs: Sequence[JobSpec], nodes: int, node: Sequence[float] = (0, 0, 0)
) -> float | None:
    """Node-seconds asked for, over those that pass between the first and the last submission.

    Jobs too large for the machine ask for nothing. There is no value without a span, or if a run
    time depends on the platform. Where jobs share nodes, it is the load of the busiest resource.

    Args:
        node: The cores, memory and GPUs of the mean node. For a 0, see `largest_node`.
    """
    span = jobs[-1].submit - jobs[0].submit if jobs else 0.0
    if span <= 0 or any(job.runtime is None for job in jobs):
        return None
    fitting = [job for job in jobs if job.size <= nodes]
    has = [stated or most for stated, most in zip(node, largest_node(fitting), strict=True)]
    areas = [
        fsum(area(job) * _share(job, at, amount) for job in fitting)
        for at, amount in enumerate(has)
        if 0 < amount < inf
    ]
    return (max(areas) if areas else fsum(map(area, fitting))) / (nodes * span)


def largest_node(jobs: Sequence[JobSpec]) -> tuple[float, float, float]:
    """The most cores and GPUs that a job needs of one node, and memory without limit."""
    needs = {job.needs for job in jobs if job.needs}
    return max((n.cores for n in needs), default=0), inf, max((n.gpus for n in needs), default=0)


def _share(job: JobSpec, resource: int, on_a_node: float) -> float:
    return job.needs[:3][resource] / on_a_node if job.needs and not job.needs.is_whole else 1.0


def area(job: JobSpec) -> float:
    return job.size * (served_time(job) or 0.0)


def work_measure(jobs: Sequence[JobSpec]) -> Callable[[JobSpec], float]:
    """`area`, with a job that shares nodes counted by its cores, or by its GPUs if none has any."""
    cores, _, gpus = largest_node(jobs)
    if not (cores or gpus):
        return area
    return lambda job: area(job) * _share(job, 0 if cores else 2, cores or gpus)


def waits_diverge(recorded: float, simulated: float) -> bool:
    """Whether two mean waits differ both by a large factor and by a time that users notice."""
    low, high = sorted((recorded, simulated))
    return high > DIVERGENT_RATIO * low and high - low > DIVERGENT_GAP
