"""What strategies are told of each application."""

from noctule.core.agent import Agent, Launch
from noctule.core.cluster import Cluster
from noctule.execution.io_jobs import Programs
from noctule.execution.runner import Runner
from noctule.model.job import Attempt
from noctule.model.storage import Storage
from noctule.theory.io.estimators import DetectedPeriod, LearnedPeriod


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
