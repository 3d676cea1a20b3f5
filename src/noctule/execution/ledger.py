"""The ledger of work: what each job has done, what it has saved, and what it has lost.

An attempt's work is unsaved until a checkpoint, a suspension or a resize saves it, or the job
succeeds. What is unsaved when the job goes back to the queue is lost, whoever stopped it. Work is
counted in seconds at full speed on the job's present size, so that it carries over between attempts
of different speeds, and an account is converted when that size changes.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from math import inf, isclose
from typing import NamedTuple, Protocol, TypeVar

from noctule.core.agent import Agent, Launch
from noctule.core.carrying import RESIZED
from noctule.core.cluster import Cluster
from noctule.core.queueing import SHORTEST_ESTIMATE
from noctule.core.timing import Length, Timing
from noctule.execution.runner import Runner
from noctule.metrics.node_time import FAILED, STOLEN
from noctule.model.errors import DecisionError
from noctule.model.job import Attempt, Job, State, profile_of, spec_of, write
from noctule.model.phases import Work
from noctule.model.profiles import Delay
from noctule.model.record import Span

A = TypeVar("A", bound=Agent)


class Place(NamedTuple):
    """`done` seconds into the `length` of a program's `phase`, and all its `work` up to there."""

    phase: int = 0
    done: float = 0.0
    length: float = 1.0
    work: float = 0.0


class Resumable(Protocol):
    """A program that begins at its job's saved place. It checkpoints at once when `asked`."""

    asked: bool

    def place(self) -> Place:
        """How far it has come."""


@dataclass(slots=True)
class Entry:
    """One attempt.

    Attributes:
        since: When its unsaved work began. `until` is when that stopped, if it has.
        pause: "checkpoint" or "recovery", if its program has been doing that from `until`.
        kept: The seconds that it ran before `since`, and has saved.
        stretch: By how much its work is slowed; at its end, the mean.
        kept_stretch: The mean over the seconds that it has kept.
        reached: At its end, how far the job had come, in seconds alone at full speed.
    """

    program: Resumable | None = None
    since: float = inf
    until: float = inf
    pause: str | None = None
    kept: float = 0.0
    stretch: float = 1.0
    kept_stretch: float = 1.0
    reached: float = 0.0


@dataclass(slots=True)
class Account:
    """One job. It restarts from a `place` if it runs a resumable program, or else from `saved`.

    Attributes:
        entry: Its latest attempt.
        saved: The work that is taken off its run time, to which `restart` seconds are added.
        recovers: Whether its next program begins with a recovery.
        limit: Its own limit, while its walltime also holds what its program adds and skips.
        useful: The time that its attempts have kept, at full speed.
        at_stake: The work that it saved at a limit, which is lost unless it succeeds.
    """

    entry: Entry = field(default_factory=Entry)
    saved: float = 0.0
    restart: float = 0.0
    place: Place = field(default_factory=Place)
    recovers: bool = False
    checkpoints: int = 0
    limit: float = inf
    useful: float = 0.0
    at_stake: list[Span] = field(default_factory=list)

    @property
    def kept(self) -> float:
        """How far the job has come for good, in seconds alone at full speed."""
        return self.saved or self.useful


class Ledger(Timing):
    """It comes before the agents that write in it, so that they find each end settled.

    Attributes:
        accounts: The unfinished jobs that have been given one, by `account`.
    """

    def __init__(self, find_runner: Callable[[], Runner | None]) -> None:
        self._find_runner = find_runner
        self.accounts: dict[Job, Account] = {}

    # What other agents do

    def account(self, job: Job) -> Account:
        if job not in self.accounts:
            self.accounts[job] = Account()
        return self.accounts[job]

    def ask_checkpoint(self, job: Job) -> bool:
        """Have a job begin a checkpoint. Gives whether one is now under way."""
        entry = self.account(job).entry
        if entry.program and self._runner and not entry.pause and entry.since < self._cluster.now:
            entry.program.asked = True
            self._runner.interrupt(job.attempts[-1])
            return True
        return entry.pause == "checkpoint"

    def begin_pause(self, job: Job, kind: str) -> None:
        """The job's program begins a "checkpoint" or a "recovery"."""
        entry = self.accounts[job].entry
        entry.pause, entry.until = kind, self._cluster.now

    def end_pause(self, job: Job) -> None:
        account, now = self.accounts[job], self._cluster.now
        entry = account.entry
        assert entry.pause
        assert entry.program
        self._mark(job.attempts[-1], entry.pause, entry.until, now)
        if entry.pause == "checkpoint":
            account.place, account.recovers = entry.program.place(), True
            account.checkpoints += 1
            entry.kept += entry.until - entry.since
            entry.kept_stretch = self._mean_stretch(job.attempts[-1], entry)
        entry.pause, entry.since, entry.until = None, now, inf

    def save_at_end(self, attempt: Attempt, work: float, checkpoint: float, restart: float) -> None:
        """From `on_end`: the attempt's last seconds were a checkpoint, which saved this work."""
        account = self.accounts[attempt.job]
        since, stretch = account.entry.since, account.entry.stretch
        attempt.useful = useful = max(attempt.end - since - checkpoint * stretch, 0.0)
        self._mark(attempt, "checkpoint", since + useful, attempt.end)
        account.saved, account.restart = work, restart
        account.useful += useful / stretch
        if useful:
            account.at_stake.append(_span(attempt, "lost", since, since + useful))

    def add_to(self, length: Length, job: Job) -> None:
        if account := self.accounts.get(job):
            length.done += account.saved
            length.pauses += account.restart

    # Hooks

    def on_begin(self, cluster: Cluster) -> None:
        self._cluster, self._runner = cluster, self._find_runner()

    def on_submit(self, cluster: Cluster, job: Job) -> None:
        if job.attempts:
            self._lose(job.attempts[-1])

    def on_resize(self, cluster: Cluster, job: Job, former: int) -> None:
        """The limit follows the work, so that the same jobs succeed on any size."""
        account, sizes = self.account(job), job.sizes
        assert sizes
        factor = sizes.speedup(former) / sizes.speedup(job.size)
        limit = job.walltime - account.restart if account.limit == inf else account.limit
        account.saved *= factor
        account.useful *= factor
        account.place = account.place._replace(work=account.place.work * factor)
        if account.saved and job.attempts[-1].reason == RESIZED:
            account.restart = sizes.cost
        cluster.set_walltime(job, limit * factor + account.restart)

    def prepare(self, cluster: Cluster, launch: Launch) -> None:
        if account := self.accounts.get(launch.job):
            account.entry = Entry()
            job, own = launch.job, launch.profile
            if (account.saved or job.sizes) and isinstance(own, Delay):
                length = own.seconds * job.sizes.stretch(job.size) if job.sizes else own.seconds
                seconds = account.restart + max(length - account.saved, 0.0)
                if own.seconds == spec_of(job).walltime and isclose(
                    seconds, launch.limit, abs_tol=SHORTEST_ESTIMATE
                ):  # rounding must not decide how a job ends that runs for just its limit
                    seconds = launch.limit
                launch.profile = type(own)(seconds, own.ret)

    def on_start(self, cluster: Cluster, attempt: Attempt, launch: Launch) -> None:
        if launch.stretch != 1 or attempt.job in self.accounts:
            entry = self.account(attempt.job).entry
            entry.since, entry.stretch = cluster.now, launch.stretch

    def on_end(self, cluster: Cluster, attempt: Attempt) -> None:
        if (account := self.accounts.get(attempt.job)) is None:
            return
        entry, end = account.entry, attempt.end
        goes_on = attempt.state is State.CONTINUED
        done = self._measure(attempt, entry)
        entry.reached = account.kept + done - account.restart
        if entry.program:
            if entry.pause:
                self._mark(attempt, entry.pause, entry.until, end)
            account.recovers |= attempt.reason in (FAILED, STOLEN)
            cluster.set_walltime(attempt.job, account.limit)
        else:
            entry.since = attempt.start + account.restart * entry.stretch
            self._mark(attempt, "recovery", attempt.start, min(entry.since, end))
        entry.since, entry.until = min(entry.since, end), min(entry.until, end)

        keeps_all = attempt.state is State.SUCCEEDED or goes_on
        useful = entry.kept + (entry.until - entry.since if keeps_all else 0.0)
        account.useful += useful / (entry.stretch if keeps_all else entry.kept_stretch)
        if entry.program or goes_on or (keeps_all and account.restart):
            attempt.useful = useful
        if goes_on:
            self._carry_over(attempt, account, done)

    def on_finish(self, cluster: Cluster, job: Job) -> None:
        account = self.accounts.pop(job, None)
        if job.sizes:  # the results give what it asked for, and each attempt has its own nodes
            write(job, "size", job.sizes.preferred)
        if account and job.state is not State.SUCCEEDED and account.kept:  # saved for nothing
            cluster.record.spans += account.at_stake
            for attempt in job.attempts:
                attempt.useful = attempt.useful and 0.0

    # Inner steps

    def _measure(self, attempt: Attempt, entry: Entry) -> float:
        """What an attempt has done, in seconds alone at full speed."""
        if not self._runner or (run := self._runner.running.get(attempt)) is None:
            return (attempt.end - attempt.start) / entry.stretch
        work, under_way = self._runner.work_done(attempt), run.done(attempt.end)
        worked = run.worked + (under_way if isinstance(run.phase, Work) else 0.0)
        if run.stretch != entry.stretch and work:  # its frequency has changed on the way
            entry.stretch = worked / work
        return work + (run.before + under_way - worked)

    def _mean_stretch(self, attempt: Attempt, entry: Entry) -> float:
        """Of a program that is between two phases."""
        assert self._runner
        run = self._runner.running[attempt]
        return run.worked / run.work if run.stretch != entry.stretch and run.work else entry.stretch

    def _carry_over(self, attempt: Attempt, account: Account, done: float) -> None:
        entry, runner = account.entry, self._runner
        if entry.program:
            assert runner
            runner.interrupt(attempt)
            account.place, entry.since = entry.program.place(), entry.until
            if entry.until > attempt.start:  # or else its recovery is still to do
                account.recovers = False
            return
        if done > account.restart:
            account.saved, account.restart = account.saved + done - account.restart, 0.0
            job = attempt.job
            self._cluster.set_walltime(job, max(job.walltime - done, SHORTEST_ESTIMATE))

    def _lose(self, attempt: Attempt) -> None:
        account = self.accounts.get(attempt.job)
        entry = account.entry if account else Entry(since=attempt.start, until=attempt.end)
        if entry.program or attempt.useful is None:  # or else it has saved all at its end
            self._mark(attempt, "lost", entry.since, entry.until)

    def _mark(self, attempt: Attempt, kind: str, start: float, end: float) -> None:
        if end > start + 1e-9:
            self._cluster.record.spans.append(_span(attempt, kind, start, end))


def carry(cluster: Cluster, job: Job) -> None:
    """Open an account for a job that is to be suspended or resized.

    A run that has needed no ledger so far gets one now, so that the others pay for none.
    """
    ledger = _among(cluster.agents, Ledger)
    if ledger is None:
        cluster.add_agent(ledger := Ledger(partial(_among, cluster.agents, Runner)))
        for attempt in cluster.running:  # it has not seen them slowed down
            own, runs = spec_of(attempt.job).profile, profile_of(attempt)
            if isinstance(own, Delay) and isinstance(runs, Delay) and own.seconds:
                ledger.account(attempt.job).entry.stretch = runs.seconds / own.seconds
    if not (ledger.account(job).entry.program or isinstance(spec_of(job).profile, Delay)):
        raise DecisionError(
            f"cannot suspend job {job.id}: it has a profile and takes no checkpoints. "
            "Give it a run time, or add --checkpoint."
        )


def _among(agents: Sequence[Agent], kind: type[A]) -> A | None:
    return next((agent for agent in agents if isinstance(agent, kind)), None)


def _span(attempt: Attempt, kind: str, start: float, end: float) -> Span:
    return Span(start, end, attempt.nodes, kind, attempt.job.id)
