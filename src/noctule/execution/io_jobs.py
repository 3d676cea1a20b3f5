"""Jobs that do I/O become programs."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from noctule.core.agent import Launch
from noctule.core.cluster import Cluster
from noctule.core.timing import Length, Timing
from noctule.execution.programs import Totals, own_program, totals_of
from noctule.model.errors import InputError
from noctule.model.job import Job
from noctule.model.profiles import Delay, Profile
from noctule.model.storage import Storage
from noctule.model.workload import JobSpec


class IoJob(NamedTuple):
    """A job that does I/O. Its `totals` are those of the slowest nodes, without noise.

    `writes` turns a plain run time into work and writes. The job itself keeps its run time, which
    feedback, predictors and requests read.
    """

    spec: JobSpec
    totals: Totals
    writes: Callable[[Delay], Profile] | None = None

    @property
    def profile(self) -> Profile:
        own = self.spec.profile
        return self.writes(own) if self.writes and isinstance(own, Delay) else own

    def length(self, storage: Storage) -> float:
        """Seconds alone, were there no limit."""
        work, read, written, _ = self.totals
        return work + storage.seconds_alone(self.spec.size, read, written)


class Programs(Timing):
    """Gives a program to each job that does I/O, unless an earlier agent has given it one."""

    def __init__(self, jobs: Iterable[IoJob], storage: Storage) -> None:
        self.jobs = {(job.spec.workload, job.spec.id): job for job in jobs}
        self._storage = storage

    def add_to(self, length: Length, job: Job) -> None:
        if (own := self.jobs.get((job.workload, job.id))) is None:
            return
        totals = own.totals
        if own.writes and length.work:  # its run time holds the writes, and so does what it saved
            totals = totals_of(own.writes(Delay(length.work)), own.spec.size)
            length.done *= totals.work / length.work
        length.work = totals.work
        length.transfers = self._storage.seconds_alone(job.size, totals.read, totals.written)

    def prepare(self, cluster: Cluster, launch: Launch) -> None:
        job = self.jobs.get((launch.job.workload, launch.job.id))
        if job and launch.program is None:
            if job.writes and isinstance(launch.profile, Delay):
                launch.program = own_program(
                    cluster, replace(launch, profile=job.writes(launch.profile))
                )
            else:
                launch.program = own_program(cluster, launch)


def communicating(specs: Sequence[JobSpec]) -> Iterator[JobSpec]:
    """Those of these jobs that send messages between their nodes."""
    for spec in specs:
        try:
            if not isinstance(spec.profile, Delay):
                totals_of(spec.profile, spec.size)
        except InputError:
            yield spec
