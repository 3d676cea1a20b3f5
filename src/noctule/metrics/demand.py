"""What a workload asks of a machine, before any simulation, and what its log recorded."""

from collections.abc import Sequence
from math import fsum

from noctule.model.units import MINUTE
from noctule.model.workload import JobSpec

DIVERGENT_RATIO, DIVERGENT_GAP = 2.0, 10 * MINUTE


def served_time(job: JobSpec) -> float | None:
    """Seconds for which the job holds its nodes; None if that depends on the platform."""
    runtime = job.runtime
    return runtime if runtime is None or runtime <= job.walltime else job.walltime


def offered_load(jobs: Sequence[JobSpec], nodes: int) -> float | None:
    """Node-seconds asked for, over those that pass between the first and the last submission.

    Jobs too large for the machine ask for nothing. There is no value without a span, or if a run
    time depends on the platform.
    """
    span = jobs[-1].submit - jobs[0].submit if jobs else 0.0
    if span <= 0 or any(job.runtime is None for job in jobs):
        return None
    return fsum(area(job) for job in jobs if job.size <= nodes) / (nodes * span)


def area(job: JobSpec) -> float:
    return job.size * (served_time(job) or 0.0)


def waits_diverge(recorded: float, simulated: float) -> bool:
    """Whether two mean waits differ both by a large factor and by a time that users notice."""
    low, high = sorted((recorded, simulated))
    return high > DIVERGENT_RATIO * low and high - low > DIVERGENT_GAP
