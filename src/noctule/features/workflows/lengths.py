"""How long a task takes, and on which hosts."""

from noctule.core.agent import Agent, Launch
from noctule.core.cluster import Cluster
from noctule.execution.programs import totals_of
from noctule.model.errors import InputError
from noctule.model.hosts import alike
from noctule.model.job import spec_of
from noctule.model.platform import Platform
from noctule.model.profiles import Delay, Pfs, leaves
from noctule.model.tasks import is_task
from noctule.model.workload import JobSpec


def speeds_of(platform: Platform) -> list[tuple[float, int]]:
    """Runs of consecutive hosts, as their speed and their number."""
    return [(host.speed if host.speeds else 1.0, count) for host, count in alike(platform.hosts)]


def slowness_of(platform: Platform) -> list[float]:
    """For each node, how many times as long as the fastest it takes."""
    speeds = speeds_of(platform)
    fastest = max(speeds)[0]
    return [fastest / speed for speed, count in speeds for _ in range(count)]


def length_of(job: JobSpec, speed: float) -> float:
    """Seconds of work on hosts of the highest `speed`, without I/O."""
    if isinstance(job.profile, Delay):
        return job.profile.seconds
    try:
        return totals_of(job.profile, job.size, [speed]).work
    except InputError:
        raise InputError(
            f"job {job.id} moves data between nodes or stores, so its length is not known before "
            "the run; give it a run time, or flops alone."
        ) from None


def is_timed(job: JobSpec) -> bool:
    """Whether its work is given in seconds, and not in flops."""
    return all(isinstance(step, Delay | Pfs) for step in leaves([job.profile]))


class HostSpeeds(Agent):
    """A task's recorded time is that on the fastest host. Its slowest node sets its pace."""

    def __init__(self, slowness: list[float]) -> None:
        self._slowness = slowness

    def prepare(self, cluster: Cluster, launch: Launch) -> None:
        if is_task(spec := spec_of(launch.job)) and is_timed(spec):
            launch.stretch *= max((self._slowness[node] for node in launch.nodes), default=1.0)
