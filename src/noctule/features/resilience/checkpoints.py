"""Checkpoints: a job saves its work as it goes, and restarts from what it saved last.

A rule gives the work between two checkpoints. A restart pays a recovery and begins a fresh period,
and no checkpoint follows the last piece of work. A job's limit grows by the time that all this
takes, and shrinks by the work that is saved, so the same jobs succeed as without checkpoints.
"""

from collections.abc import Iterator
from functools import partial
from math import inf

from noctule.core.agent import Launch
from noctule.core.cluster import Cluster
from noctule.core.timing import Length, Timing
from noctule.execution.ledger import Account, Ledger, Place
from noctule.execution.programs import own_program
from noctule.execution.runner import Runner
from noctule.features.resilience.planner import Planner
from noctule.model.job import Attempt, Job, State
from noctule.model.phases import Phase, Work

_ROUNDING = 1e-7
"""Seconds. Less work than this is what subtractions left over."""


class Checkpoints(Timing):
    """Wraps each job's program."""

    def __init__(self, planner: Planner, runner: Runner, ledger: Ledger) -> None:
        self.planner, self.runner, self.ledger = planner, runner, ledger
        self.count = 0
        self._restarted: set[int] = set()
        runner.moves_limit |= {"checkpoint", "recovery"}

    # What node stealing asks

    def saves(self, job: Job) -> int:
        """How many checkpoints the job has finished; 0 once it has ended."""
        return account.checkpoints if (account := self.ledger.accounts.get(job)) else 0

    def save_now(self, attempt: Attempt) -> bool:
        """Start a checkpoint, unless one is under way. False if there is nothing to save."""
        entry = self.ledger.account(attempt.job).entry
        assert isinstance(entry.program, _Program)
        if not entry.pause and entry.since < self.cluster.now:
            entry.program.asked = True
            self.runner.interrupt(attempt)
            return True
        return entry.pause == "checkpoint"

    def limit_after_failure(self, job: Job) -> float:
        """The limit with which a running job would restart, were it killed now."""
        account = self.ledger.account(job)
        return account.limit - account.place.work + self._allowance(job, account, recovers=True)

    def add_to(self, length: Length, job: Job) -> None:
        if not job.size or length.work is None:
            return
        account, planner = self.ledger.account(job), self.planner
        length.pauses += planner.allowance(job, length.work - account.place.work)
        if job.state is State.RUNNING and isinstance(program := account.entry.program, _Program):
            length.done += program.first.work
            if account.entry.pause == "checkpoint":  # the runner knows what is left of this one
                length.pauses = max(length.pauses - planner.seconds("checkpoint", job.size), 0.0)
        else:
            length.done += account.place.work
            length.pauses += planner.seconds("recovery", job.size) * account.recovers

    # Hooks

    def on_begin(self, cluster: Cluster) -> None:
        self.cluster = cluster

    def on_submit(self, cluster: Cluster, job: Job) -> None:
        if not job.size:  # data staging holds no node, so nothing strikes it
            return
        account = self.ledger.account(job)
        account.limit = job.walltime
        added = self._allowance(job, account, recovers=account.recovers) - account.place.work
        cluster.set_walltime(job, job.walltime + added)
        if account.useful and job.attempts[-1].state is not State.CONTINUED:
            self._restarted.add(job.number)

    def on_resize(self, cluster: Cluster, job: Job, former: int) -> None:
        self.on_submit(cluster, job)

    def prepare(self, cluster: Cluster, launch: Launch) -> None:
        if not (job := launch.job).size:
            return
        account, ours = self.ledger.account(job), launch.limit >= job.walltime
        allowance = self._allowance(job, account, recovers=account.recovers) if ours else inf
        launch.program = account.entry.program = _Program(self, launch, account, allowance)

    def on_close(self, cluster: Cluster) -> None:
        cluster.record.figures["checkpoints"] = self.count
        if self._restarted:
            cluster.record.warnings.append(
                f"Jobs that restarted from a checkpoint: {len(self._restarted):,}. Their waits run "
                "to their last attempt, so compare such runs by their responses."
            )

    def _allowance(self, job: Job, account: Account, *, recovers: bool) -> float:
        recovery = self.planner.seconds("recovery", job.size) if recovers else 0.0
        return recovery + self.planner.allowance(job, account.limit - account.place.work)


class _Program(Iterator[Phase]):
    """A job's own phases from its saved place, with its work cut into pieces by checkpoints.

    `allowance` is the seconds of the attempt's limit that are left for checkpoints. It is infinite
    if that limit is the scheduler's own, which must not move.

    Attributes:
        asked: Whether it must checkpoint as soon as it can.
        first: The place at which it began.
    """

    def __init__(
        self, owner: Checkpoints, launch: Launch, account: Account, allowance: float
    ) -> None:
        self._owner, self._launch, self._account = owner, launch, account
        self._allowance, self._recovers = allowance, account.recovers
        self._own = launch.program or own_program(owner.cluster, launch)
        self.first = account.place
        for _ in range(self.first.phase):
            next(self._own, None)
        self._phase, self._work = self.first.phase - 1, self.first.work
        self._done = self._length = self._due = 0.0  # `_due` is the work until a checkpoint
        self._chunks: Iterator[float] | None = None
        self._piece = Work(0.0)
        self.asked = False

    def place(self) -> Place:
        if self._phase < self.first.phase:
            return self.first
        more = self._piece.seconds
        return Place(self._phase, self._done + more, self._length or 1.0, self._work + more)

    def __next__(self) -> Phase:
        owner, account, job = self._owner, self._account, self._launch.job
        if self._recovers:
            self._recovers = False
            return self._pause("recovery")
        seconds, self._piece = self._piece.seconds, Work(0.0)  # less, if it was interrupted
        self._done += seconds
        self._work += seconds
        self._due -= seconds
        if paused := account.entry.pause:
            owner.ledger.end_pause(job)
        while (left := self._length - self._done) <= _ROUNDING:
            if not isinstance(phase := self._next_own(), Work):
                return phase
        if (allowed := account.limit - self._work) <= _ROUNDING:
            # Time that was allowed for checkpoints, and not needed, is not for work.
            owner.cluster.call_at(owner.cluster.now, partial(self._time_out, job.attempts[-1]))
            return Work(inf)
        if paused == "checkpoint":
            owner.count += 1
            if self.asked:  # out of turn, so the rule starts afresh
                self.asked, self._chunks = False, None
        elif self.asked or (self._chunks and self._due <= _ROUNDING):
            return self._pause("checkpoint")
        if self._chunks is None:
            self._chunks = owner.planner.chunks(owner.cluster, self._launch, self._work)
            self._due = 0.0
        if self._due <= _ROUNDING:
            self._due = next(self._chunks)
        self._piece = Work(min(left, self._due, allowed))
        return self._piece

    def _next_own(self) -> Phase:
        phase, first = next(self._own), self.first
        self._phase += 1
        self._length = phase.seconds if isinstance(phase, Work) else 0.0
        # On nodes of another speed, the same flops take another time.
        resumed = self._phase == first.phase
        self._done = first.done * (self._length / first.length) if resumed else 0.0
        return phase

    def _pause(self, kind: str) -> Phase:
        owner, job = self._owner, self._launch.job
        self._allowance -= owner.planner.seconds(kind, job.size)
        if self._allowance < -_ROUNDING:  # the rule adapts, or the checkpoint is out of turn
            owner.runner.extend(job.attempts[-1], -self._allowance)
            self._allowance = 0.0
        owner.ledger.begin_pause(job, kind)
        return owner.planner.phase(kind, job.size)

    def _time_out(self, attempt: Attempt) -> None:
        if attempt.state is State.RUNNING:
            self._owner.cluster.finish(attempt, State.TIMED_OUT)
