"""Users who ask for a sequence of reservations (Gainaru et al., ICPP 2019 and TPDS 2020).

A job asks for the first request of its application's sequence. Killed at that limit, it joins the
back of the queue at once with the next. The limit in the workload is the most work that it is ever
given, so the same jobs succeed under every strategy.

Requests rest on runs that have ended. Only `prepare`, which stands for the job itself, reads a
true length.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from noctule.core.agent import Launch
from noctule.core.cluster import Cluster
from noctule.core.timing import Length, Timing
from noctule.execution.ledger import Account, Ledger
from noctule.features.requests.strategies import Application, Step, Strategy, step_after
from noctule.model.job import Attempt, Job, State, spec_of
from noctule.model.profiles import Delay
from noctule.model.workload import JobSpec
from noctule.theory.reservations import CheckpointCosts, RequestSequence
from noctule.theory.reservations.sequences import FREE

SAVED, TOO_SHORT, BET_LOST = "checkpointed at its request", "request too short", "speculation lost"
"""The reasons with which attempts end."""

_GRACE = 1e-3
"""Seconds. Batsim kills a delay that equals its limit, but a job that meets its request is done."""


def application_of(job: Job | JobSpec) -> str | None:
    """Whose past runs tell of this job: its application's, or in a log without any, its user's."""
    return job.application or job.user


@dataclass(slots=True)
class Progress:
    """What the user of an unfinished job knows of it. Work is in seconds at full speed.

    Attributes:
        limit: The job's own limit, from the workload.
        account: What it has saved.
        survived: L, the most work that it has done without ending.
        betting: Whether the running attempt was started in a gap shorter than its request.
        overruled: Whether the policy gave that attempt a shorter limit of its own.
    """

    application: Application
    sequence: RequestSequence | None
    limit: float
    step: Step
    account: Account
    survived: float = 0.0
    betting: bool = False
    overruled: bool = False

    @property
    def request(self) -> float:
        account, step = self.account, self.step
        return account.restart + (step.milestone - account.saved) + step.checkpoint


class Requests(Timing):
    """Sets each job's walltime by a strategy, and resubmits the jobs that outlast it.

    `past` and `costs` give an application's earlier run times and its checkpoint costs.

    Attributes:
        progress: The jobs that have not reached their final state.
        informed: For every job with an application, whether past runs were known at its submission.
        lengths: The work of each job that succeeded.
    """

    def __init__(
        self,
        ledger: Ledger,
        strategy: Strategy,
        past: Mapping[str, Sequence[float]] | None = None,
        costs: Mapping[str, CheckpointCosts] | None = None,
    ) -> None:
        self.strategy, self._past, self._costs = strategy, past or {}, costs or {}
        self._applications: dict[str, Application] = {}
        self._ledger = ledger
        self.progress: dict[Job, Progress] = {}
        self.informed: dict[Job, bool] = {}
        self.lengths: dict[Job, float] = {}

    def add_to(self, length: Length, job: Job) -> None:
        if (progress := self.progress.get(job)) and (length.work or 0) > progress.step.milestone:
            length.pauses += progress.step.checkpoint

    def on_submit(self, cluster: Cluster, job: Job) -> None:
        if job not in self.progress:
            if (name := application_of(job)) is None:
                return
            if name not in self._applications:
                known = self._past.get(name, ()), self._costs.get(name, FREE)
                self._applications[name] = Application(self.strategy, *known)
            application = self._applications[name]
            sequence = application.sequence()
            step = step_after(sequence, 0, job.walltime, self.strategy.grows)
            account = self._ledger.account(job)
            self.progress[job] = Progress(application, sequence, job.walltime, step, account)
            self.informed[job] = application.informed
        cluster.set_walltime(job, self.progress[job].request)

    def prepare(self, cluster: Cluster, launch: Launch) -> None:
        if (progress := self.progress.get(launch.job)) is None:
            return
        progress.overruled = launch.limit < launch.job.walltime and not progress.betting
        profile, own, step = launch.profile, spec_of(launch.job).profile, progress.step
        if not (isinstance(profile, Delay) and isinstance(own, Delay)):
            return
        seconds, reach = profile.seconds, progress.limit if progress.betting else step.milestone
        if step.checkpoint and own.seconds > reach:
            seconds += step.checkpoint  # the time set aside to save is never used to compute
            launch.profile = type(profile)(seconds, profile.ret)
        if type(profile) is Delay and seconds == launch.limit and step.milestone < progress.limit:
            launch.limit += _GRACE

    def on_end(self, cluster: Cluster, attempt: Attempt) -> None:
        job = attempt.job
        if (progress := self.progress.get(job)) is None:
            return
        betting, progress.betting = progress.betting, False
        reached = progress.account.entry.reached
        timed_out = attempt.state is State.TIMED_OUT and job.state is State.STOPPED
        if timed_out and betting:  # the scheduler's bet, so the job keeps its place and its request
            attempt.reason = BET_LOST
            progress.survived = max(progress.survived, reached)
            cluster.resubmit(job, keep_place=True, priority=job.priority)
        elif timed_out and progress.step.milestone < progress.limit and not progress.overruled:
            self._ask_for_more(cluster, progress, attempt)
        else:
            progress.survived = max(progress.survived, min(reached, progress.step.milestone))

    def _ask_for_more(self, cluster: Cluster, progress: Progress, attempt: Attempt) -> None:
        step = progress.step
        # A slowed job must begin to save before it has reached its milestone.
        reached = progress.account.entry.reached - step.checkpoint
        reached = reached if reached < step.milestone - _GRACE else step.milestone
        attempt.reason = TOO_SHORT
        if step.saves and reached > progress.account.saved:
            attempt.reason = SAVED
            self._ledger.save_at_end(attempt, reached, step.checkpoint, step.restart)
        progress.survived = max(progress.survived, reached)
        progress.step = step_after(
            progress.sequence, step.milestone, progress.limit, self.strategy.grows
        )
        cluster.resubmit(attempt.job)

    def on_finish(self, cluster: Cluster, job: Job) -> None:
        if (progress := self.progress.pop(job, None)) and job.state is State.SUCCEEDED:
            self.lengths[job] = length = round(progress.account.useful, 6)
            if length > 0:
                progress.application.learn(length)
