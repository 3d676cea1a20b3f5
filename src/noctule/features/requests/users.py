"""Users who ask for a sequence of reservations (Gainaru et al., ICPP 2019 and TPDS 2020).

A job asks for the first request of its application's sequence. Killed at that limit, it joins the
back of the queue at once with the next. The limit in the workload is the most work that it is ever
given, so the same jobs succeed under every strategy.

Requests rest on runs that have ended. Only `prepare`, which stands for the job itself, reads a
true length.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from noctule.core.agent import Agent, Launch
from noctule.core.cluster import Cluster
from noctule.execution.runner import Runner
from noctule.features.requests.strategies import Application, Step, Strategy, step_after
from noctule.model.job import Attempt, Job, State
from noctule.model.phases import Work
from noctule.model.profiles import Delay
from noctule.model.record import Span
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
        saved: The work in its last checkpoint, from which it restarts in `restart` seconds.
        kept: The work that periodic checkpoints have saved, in a run that takes those instead.
        survived: L, the most work that it has done without ending.
        betting: Whether the running attempt was started in a gap shorter than its request.
        overruled: Whether the policy gave that attempt a shorter limit of its own.
        stretches: By how much each attempt was slowed, where it was.
        working_from: When the work began that each checkpoint saved.
    """

    application: Application
    sequence: RequestSequence | None
    limit: float
    step: Step
    saved: float = 0.0
    restart: float = 0.0
    kept: float = 0.0
    survived: float = 0.0
    betting: bool = False
    overruled: bool = False
    stretches: dict[Attempt, float] = field(default_factory=dict)
    working_from: dict[Attempt, float] = field(default_factory=dict)

    @property
    def request(self) -> float:
        return self.restart + (self.step.milestone - self.saved) + self.step.checkpoint


class Requests(Agent):
    """Sets each job's walltime by a strategy, and resubmits the jobs that outlast it.

    `past` and `costs` give an application's earlier run times and its checkpoint costs.

    Attributes:
        runner: The runner of programs, in a run that has one. It knows how far a job has come.
        progress: The jobs that have not reached their final state.
        informed: For every job with an application, whether past runs were known at its submission.
        lengths: The work of each job that succeeded.
    """

    def __init__(
        self,
        strategy: Strategy,
        past: Mapping[str, Sequence[float]] | None = None,
        costs: Mapping[str, CheckpointCosts] | None = None,
    ) -> None:
        self.strategy, self._past, self._costs = strategy, past or {}, costs or {}
        self._applications: dict[str, Application] = {}
        self.runner: Runner | None = None
        self.progress: dict[Job, Progress] = {}
        self.informed: dict[Job, bool] = {}
        self.lengths: dict[Job, float] = {}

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
            self.progress[job] = Progress(application, sequence, job.walltime, step)
            self.informed[job] = application.informed
        cluster.set_walltime(job, self.progress[job].request)

    def prepare(self, cluster: Cluster, launch: Launch) -> None:
        if (progress := self.progress.get(launch.job)) is None:
            return
        progress.overruled = launch.limit < launch.job.walltime and not progress.betting
        profile, step = launch.profile, progress.step
        if not isinstance(profile, Delay):
            return
        seconds = progress.restart + (profile.seconds - progress.saved)
        if profile.seconds > (progress.limit if progress.betting else step.milestone):
            seconds += step.checkpoint  # the time set aside to save is never used to compute
        if seconds != profile.seconds:
            launch.profile = type(profile)(seconds, profile.ret)
        if type(profile) is Delay and seconds == launch.limit and step.milestone < progress.limit:
            launch.limit += _GRACE

    def on_start(self, cluster: Cluster, attempt: Attempt, launch: Launch) -> None:
        if launch.stretch != 1 and (progress := self.progress.get(attempt.job)):
            progress.stretches[attempt] = launch.stretch

    def on_end(self, cluster: Cluster, attempt: Attempt) -> None:
        job = attempt.job
        if (progress := self.progress.get(job)) is None:
            return
        betting, progress.betting = progress.betting, False
        done, stretch = self._pace(attempt, progress.stretches.get(attempt, 1.0))
        if stretch != 1:
            progress.stretches[attempt] = stretch
        working_from = min(attempt.start + progress.restart * stretch, attempt.end)
        _mark(cluster, attempt, "recovery", attempt.start, working_from)
        if attempt.state is State.SUCCEEDED and progress.restart:
            attempt.useful = attempt.end - working_from
        reached = progress.saved + progress.kept + done - progress.restart
        progress.kept += (attempt.useful or 0.0) / stretch  # set by now only by periodic ones

        timed_out = attempt.state is State.TIMED_OUT and job.state is State.STOPPED
        if timed_out and betting:  # the scheduler's bet, so the job keeps its place and its request
            _lose(cluster, attempt, BET_LOST, working_from)
            progress.survived = max(progress.survived, reached)
            cluster.resubmit(job, keep_place=True, priority=job.priority)
        elif timed_out and progress.step.milestone < progress.limit and not progress.overruled:
            self._ask_for_more(cluster, progress, attempt, working_from, reached)
        else:
            progress.survived = max(progress.survived, min(reached, progress.step.milestone))

    def _pace(self, attempt: Attempt, stretch: float) -> tuple[float, float]:
        """What it did, in seconds alone at full speed, and the mean stretch of its work."""
        if not self.runner or (run := self.runner.running.get(attempt)) is None:
            return (attempt.end - attempt.start) / stretch, stretch
        work, under_way = self.runner.work_done(attempt), run.done(attempt.end)
        worked = run.worked + (under_way if isinstance(run.phase, Work) else 0.0)
        if run.stretch != stretch and work:  # a power cap has slowed it on the way
            stretch = worked / work
        return work + (run.before + under_way - worked), stretch

    def _ask_for_more(
        self, cluster: Cluster, progress: Progress, attempt: Attempt, since: float, reached: float
    ) -> None:
        step = progress.step
        # A slowed job must begin to save before it has reached its milestone.
        reached -= step.checkpoint
        reached = reached if reached < step.milestone - _GRACE else step.milestone
        if step.saves and reached > progress.saved:
            saving = step.checkpoint * progress.stretches.get(attempt, 1.0)
            attempt.reason, attempt.useful = SAVED, max(attempt.end - since - saving, 0.0)
            _mark(cluster, attempt, "checkpoint", since + attempt.useful, attempt.end)
            progress.working_from[attempt] = since
            progress.saved, progress.restart = reached, step.restart
        else:
            _lose(cluster, attempt, TOO_SHORT, since)
        progress.survived = max(progress.survived, reached)
        progress.step = step_after(
            progress.sequence, step.milestone, progress.limit, self.strategy.grows
        )
        cluster.resubmit(attempt.job)

    def on_finish(self, cluster: Cluster, job: Job) -> None:
        if (progress := self.progress.pop(job, None)) is None:
            return
        if job.state is State.SUCCEEDED:
            work = (_useful(each) / progress.stretches.get(each, 1.0) for each in job.attempts)
            self.lengths[job] = length = round(sum(work), 6)
            if length > 0:
                progress.application.learn(length)
            return
        for each in job.attempts:
            if each.reason == SAVED:  # for nothing, as it turns out
                since = progress.working_from[each]
                _mark(cluster, each, "lost", since, since + _useful(each))
                each.useful = 0.0


def _lose(cluster: Cluster, attempt: Attempt, reason: str, since: float) -> None:
    attempt.reason = reason
    if attempt.useful is None:  # otherwise periodic checkpoints have told what is lost
        _mark(cluster, attempt, "lost", since, attempt.end)


def _mark(cluster: Cluster, attempt: Attempt, kind: str, start: float, end: float) -> None:
    if end > start + 1e-9:
        cluster.record.spans.append(Span(start, end, attempt.nodes, kind, attempt.job.id))


def _useful(attempt: Attempt) -> float:
    if attempt.useful is not None:
        return attempt.useful
    return attempt.end - attempt.start if attempt.state is State.SUCCEEDED else 0.0
