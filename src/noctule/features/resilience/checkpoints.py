"""Checkpoints: a job saves its work as it goes, and restarts from what it saved last.

A rule gives the work between two checkpoints. A restart pays a recovery and begins a fresh period,
and no checkpoint follows the last piece of work. A job's limit grows by the time that all this
takes, and shrinks by the work that is saved, so the same jobs succeed as without checkpoints.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from math import inf

from noctule.core.agent import Agent, Launch
from noctule.core.cluster import Cluster
from noctule.execution.programs import own_program
from noctule.execution.runner import Runner
from noctule.features.resilience.planner import Planner
from noctule.metrics.node_time import FAILED, STOLEN
from noctule.model.job import Attempt, Job, State
from noctule.model.phases import Program, Work
from noctule.model.record import Span

_ROUNDING = 1e-7
"""Seconds. Less work than this is what subtractions left over."""


@dataclass(slots=True)
class _Saved:
    """A job's last checkpoint: `done` seconds into the `length` of the `phase` with this index.

    Attributes:
        own_limit: The limit that the job would have without checkpoints.
        work: All its work up to there, at full speed.
        restarts: Whether its next attempt begins with a recovery.
        lost: What its last attempt did after that checkpoint.
    """

    own_limit: float = inf
    phase: int = 0
    done: float = 0.0
    length: float = 1.0
    work: float = 0.0
    count: int = 0
    restarts: bool = False
    lost: Span | None = None


@dataclass(slots=True)
class _Run:
    """One attempt.

    Attributes:
        allowance: Seconds of its limit that are left for checkpoints. Infinite if its limit is
            the scheduler's own, which must not move.
        doing: "checkpoint" or "recovery", or None in the job's own phases.
        since: When it began that.
        unsaved: From when to when it ran before the checkpoint that is under way.
        kept: Seconds of its own phases that checkpoints have saved.
        asked: Whether it must checkpoint as soon as it can.
    """

    allowance: float
    doing: str | None = None
    since: float = inf
    unsaved: tuple[float, float] = (0.0, 0.0)
    kept: float = 0.0
    asked: bool = False


class Checkpoints(Agent):
    """Wraps each job's program. Its `ledger` must be among the run's agents too."""

    def __init__(self, planner: Planner, runner: Runner) -> None:
        self._planner, self._runner = planner, runner
        self._saved: dict[Job, _Saved] = {}
        self._runs: dict[Job, _Run] = {}
        self._count = 0
        self._shortened = 0
        self.ledger = _Ledger(self)
        runner.excused |= {"checkpoint", "recovery"}

    # What node stealing asks

    def saves(self, job: Job) -> int:
        """How many checkpoints the job has finished; 0 once it has ended."""
        return self._saved[job].count if job in self._saved else 0

    def save_now(self, attempt: Attempt) -> bool:
        """Start a checkpoint, unless one is under way. False if there is nothing to save."""
        run = self._runs[attempt.job]
        if run.doing is None and run.since < self._cluster.now:
            run.asked = True
            self._runner.interrupt(attempt)
            return True
        return run.doing == "checkpoint"

    def limit_after_failure(self, job: Job) -> float:
        """The limit with which a running job would restart, were it killed now."""
        saved = self._saved[job]
        return saved.own_limit - saved.work + self._allowance(job, restarts=True)

    # Hooks

    def on_begin(self, cluster: Cluster) -> None:
        self._cluster = cluster

    def on_submit(self, cluster: Cluster, job: Job) -> None:
        if not job.size:  # data staging holds no node, so nothing strikes it
            return
        saved = self._saved.setdefault(job, _Saved())
        saved.own_limit = job.walltime
        added = self._allowance(job, restarts=saved.restarts) - saved.work
        cluster.set_walltime(job, job.walltime + added)
        if lost := saved.lost:  # only now is it known that the job goes on
            cluster.record.spans.append(lost)

    def prepare(self, cluster: Cluster, launch: Launch) -> None:
        job = launch.job
        if (saved := self._saved.get(job)) is None:
            return
        own = launch.program or own_program(cluster, launch)
        ours = launch.limit >= job.walltime
        run = _Run(self._allowance(job, restarts=saved.restarts) if ours else inf)
        self._runs[job] = run
        launch.program = self._program(launch, own, saved, run)

    def on_finish(self, cluster: Cluster, job: Job) -> None:
        self._shortened += any(attempt.useful for attempt in job.attempts[:-1])
        if self._saved.pop(job, None) and job.state is not State.SUCCEEDED:
            for attempt in job.attempts:  # saved for nothing
                attempt.useful = 0.0

    def on_close(self, cluster: Cluster) -> None:
        cluster.record.figures["checkpoints"] = self._count
        if self._shortened:
            cluster.record.warnings.append(
                f"Jobs that restarted from a checkpoint: {self._shortened:,}. Their waits run to "
                "their last attempt, so compare such runs by their responses."
            )

    # The program

    def _program(self, launch: Launch, own: Program, saved: _Saved, run: _Run) -> Program:
        job = launch.job
        run.since = self._cluster.now
        if saved.restarts:
            yield from self._spend(job, run, "recovery")
        work = saved.work
        chunks: Iterator[float] | None = None
        due = 0.0
        first, done = saved.phase, saved.done
        for index, phase in enumerate(islice(own, first, None), first):
            if not isinstance(phase, Work):
                yield phase
                continue
            # On nodes of another speed, the same flops take another time.
            done = done * (phase.seconds / saved.length) if index == first else 0.0
            while (left := phase.seconds - done) > _ROUNDING:
                if saved.own_limit - work <= _ROUNDING:
                    self._time_out(job.attempts[-1])
                    yield Work(inf)
                if run.asked or (chunks and due <= _ROUNDING):
                    yield from self._spend(job, run, "checkpoint")
                    saved.phase, saved.done, saved.length = index, done, phase.seconds
                    saved.work, saved.restarts = work, True
                    saved.count += 1
                    self._count += 1
                    if run.asked:  # out of turn, so the rule starts afresh
                        run.asked, chunks = False, None
                if chunks is None:
                    chunks, due = self._planner.chunks(self._cluster, launch, work), 0.0
                if due <= _ROUNDING:
                    due = next(chunks)
                yield (piece := Work(min(left, due, saved.own_limit - work)))
                # The runner shortens a piece that is interrupted.
                done, due, work = done + piece.seconds, due - piece.seconds, work + piece.seconds

    def _spend(self, job: Job, run: _Run, kind: str) -> Program:
        """A checkpoint or a recovery."""
        attempt, now = job.attempts[-1], self._cluster.now
        run.allowance -= self._planner.seconds(kind, job.size)
        if run.allowance < -_ROUNDING:  # the rule adapts, or the checkpoint is out of turn
            self._runner.extend(attempt, -run.allowance)
            run.allowance = 0.0
        run.doing, run.unsaved, run.since = kind, (run.since, now), now
        yield self._planner.phase(kind, job.size)
        self._mark(attempt, run)
        run.kept += now - run.unsaved[0]
        run.doing, run.since = None, self._cluster.now

    def _time_out(self, attempt: Attempt) -> None:
        """Time that was allowed for checkpoints, and not needed, is not for work."""

        def end() -> None:
            if attempt.state is State.RUNNING:
                self._cluster.finish(attempt, State.TIMED_OUT)

        self._cluster.call_at(self._cluster.now, end)

    def _allowance(self, job: Job, *, restarts: bool) -> float:
        saved = self._saved[job]
        recovery = self._planner.seconds("recovery", job.size) if restarts else 0.0
        return recovery + self._planner.allowance(job.size, saved.own_limit - saved.work)

    def _mark(self, attempt: Attempt, run: _Run) -> None:
        if run.doing and run.since < (now := self._cluster.now):
            span = Span(run.since, now, attempt.nodes, run.doing, attempt.job.id)
            self._cluster.record.spans.append(span)

    def _settle(self, attempt: Attempt) -> None:
        job = attempt.job
        if (run := self._runs.pop(job, None)) is None:
            return
        saved = self._saved[job]
        self._mark(attempt, run)
        start, end = run.unsaved if run.doing else (min(run.since, attempt.end), attempt.end)
        attempt.useful = run.kept + (end - start if attempt.state is State.SUCCEEDED else 0.0)
        saved.lost = Span(start, end, attempt.nodes, "lost", job.id) if start < end else None
        saved.restarts |= attempt.reason in (FAILED, STOLEN)
        self._cluster.set_walltime(job, saved.own_limit)


class _Ledger(Agent):
    """Settles an attempt's account early, for the agents that read `Attempt.useful` at its end."""

    def __init__(self, checkpoints: Checkpoints) -> None:
        self._settle = checkpoints._settle

    def on_end(self, cluster: Cluster, attempt: Attempt) -> None:
        self._settle(attempt)
