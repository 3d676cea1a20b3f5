"""Jobs that do I/O become programs."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import NamedTuple

from noctule.core.agent import Agent, Launch
from noctule.core.cluster import Cluster
from noctule.execution.programs import Totals, own_program
from noctule.execution.runner import Runner
from noctule.model.job import Attempt
from noctule.model.profiles import Delay, Profile
from noctule.model.storage import Storage
from noctule.model.workload import JobSpec
from noctule.theory.io.estimators import DetectedPeriod, LearnedPeriod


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


class Programs(Agent):
    """Gives a program to each job that does I/O, unless an earlier agent has given it one."""

    def __init__(self, jobs: Iterable[IoJob]) -> None:
        self.jobs = {(job.spec.workload, job.spec.id): job for job in jobs}

    def prepare(self, cluster: Cluster, launch: Launch) -> None:
        job = self.jobs.get((launch.job.workload, launch.job.id))
        if job and launch.program is None:
            if job.writes and isinstance(launch.profile, Delay):
                launch.program = own_program(
                    cluster, replace(launch, profile=job.writes(launch.profile))
                )
            else:
                launch.program = own_program(cluster, launch)


class Knowledge(Agent):
    """Tells strategies what is known of each application: its past, and its period.

    `periods` is "known", "learned" or "detected"; None if the strategy reads no period.
    """

    def __init__(
        self, runner: Runner, programs: Programs, storage: Storage, periods: str | None
    ) -> None:
        self.sees_best_effort = periods is not None
        self._runner, self._storage, self._periods = runner, storage, periods
        self._jobs = programs.jobs

    def on_start(self, cluster: Cluster, attempt: Attempt, launch: Launch) -> None:
        if (run := self._runner.running.get(attempt)) is None:
            return
        job = attempt.job
        own = None if job.best_effort else self._jobs.get((job.workload, job.id))
        if own and len(job.attempts) == 1:
            run.before = job.extra.get("io_history", 0.0)
            run.flow.release -= run.before
        if self._periods == "known" and own and own.totals.transfers:
            period = job.extra.get("io_period") or own.length(self._storage) / own.totals.transfers
            run.estimator = lambda request: period
        elif self._periods == "known":  # checkpoints and tasks: the first iteration tells much
            run.estimator = LearnedPeriod(since=run.before)
        elif self._periods:
            run.estimator = LearnedPeriod() if self._periods == "learned" else DetectedPeriod()
