"""Jobs that do I/O become programs."""

from collections.abc import Collection, Sequence

from noctule.core.agent import Agent, Launch
from noctule.core.cluster import Cluster
from noctule.model.job import spec_of
from noctule.model.phases import Program
from noctule.model.profiles import Delay, Profile
from noctule.model.seeds import stream_seed
from noctule.model.workload import JobSpec
from noctule.programs.profiles import program_of, with_noise


def job_program(spec: JobSpec, profile: Profile, speeds: Sequence[float], seed: int) -> Program:
    """The phases of a job under the run's seed: the same each time, noise included."""
    program = program_of(profile, spec.size, speeds)
    if spec.extra and (noise := spec.extra.get("phase_noise")):
        return with_noise(program, noise, stream_seed(seed, f"phases {spec.workload} {spec.id}"))
    return program


def own_program(cluster: Cluster, launch: Launch) -> Program:
    """The phases of a launch's profile on its nodes. InputError if it cannot be a program."""
    speeds = [1e9]
    if not isinstance(launch.profile, Delay):
        speeds = [cluster.platform.hosts[node].speed for node in launch.nodes]
    return job_program(spec_of(launch.job), launch.profile, speeds, cluster.seed)


class Programs(Agent):
    """Gives its own program to each of these jobs, unless an earlier agent has given it one."""

    def __init__(self, specs: Collection[JobSpec]) -> None:
        self._jobs = {(spec.workload, spec.id) for spec in specs}

    def prepare(self, cluster: Cluster, launch: Launch) -> None:
        if launch.program is None and (launch.job.workload, launch.job.id) in self._jobs:
            launch.program = own_program(cluster, launch)
