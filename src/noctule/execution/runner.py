"""The runner: it takes programs through their phases, and shares the PFS among their transfers.

The model is that of Benoit, Herault, Perotin, Robert and Vivien (2023). Work and I/O do not
overlap, rates change only at events, and all the events of one date precede one decision.
"""

from collections.abc import Callable
from functools import partial
from heapq import heappop, heappush
from math import inf
from typing import TypeAlias

from noctule.core.agent import Launch
from noctule.core.cluster import Cluster
from noctule.core.timers import Timer
from noctule.core.timing import Length, Timing
from noctule.execution.channels import Channel, FileSystem, Flow
from noctule.model.job import Attempt, Job, State
from noctule.model.phases import Phase, Program, Transfer, Work, return_code
from noctule.theory.io.strategies import TIE, Request

GRACE = 1e-6
"""Seconds. A program that is this close to its end at its limit has only been late by rounding."""

Estimator: TypeAlias = Callable[[Request], float]
"""Gives an application's period, each time that it posts a transfer."""


class Execution:
    """Where the program of one attempt stands.

    Attributes:
        phase: The current one, which `began` then; None between two.
        alone: Seconds that it takes if nothing slows it.
        before: Seconds that the former phases would have taken alone.
        work: Seconds of work in the former phases, at full speed. `worked` is how long they took.
        earlier: The part of `work` that the current phase did before its stretch changed.
        flow: The request with which it posts its transfers, to `channel`.
    """

    __slots__ = (
        "alone",
        "attempt",
        "before",
        "began",
        "channel",
        "earlier",
        "estimator",
        "flow",
        "granted",
        "outcome",
        "phase",
        "program",
        "stretch",
        "ticket",
        "timer",
        "work",
        "worked",
    )

    def __init__(self, attempt: Attempt, launch: Launch, program: Program, index: int) -> None:
        self.attempt, self.program, self.stretch = attempt, program, launch.stretch
        self.outcome = State.FAILED if return_code(launch.profile) else State.SUCCEEDED
        self.phase: Phase | None = None
        self.began = attempt.start
        self.alone = self.before = self.work = self.worked = self.earlier = self.granted = 0.0
        self.ticket = 0
        self.timer: Timer | None = None
        self.channel: Channel[Execution] | None = None
        self.estimator: Estimator | None = None
        self.flow = flow = Flow(self, index)
        flow.release, flow.size, flow.job_id = attempt.start, attempt.job.size, attempt.job.id

    def done(self, now: float) -> float:
        """How many of the current phase's seconds `alone` are behind it."""
        if self.channel:
            return min(self.channel.progress_of(self.flow, now) - self.before, self.alone)
        return min(now - self.began, self.alone) if self.phase else 0.0


class Runner(Timing):
    """Runs every attempt whose launch has a program, and ends it, at its limit if not before.

    A phase is pulled only when the former one has ended, with `cluster.now` at that time.

    Attributes:
        pfs: The file system; None in a run whose programs transfer nothing.
        horizon: The end of the steady window, which strategies may plan for.
        running: The execution of each attempt, from the runner's `on_start` to its `on_end`.
        pending: The number of transfers that are posted and not over, served or not.
        on_pending: Each is called with the time and `pending`, once it has changed.
        on_transfer: Each is called when a transfer ends or is cut, with the execution, the phase
            and the seconds that the part which was moved would have taken alone.
        moves_limit: Kinds of transfer whose delay by other jobs is added to the limit.
    """

    sees_best_effort = True

    def __init__(self, pfs: FileSystem[Execution] | None = None, horizon: float = inf) -> None:
        self.pfs, self.horizon = pfs, horizon
        self.running: dict[Attempt, Execution] = {}
        self.pending = 0
        self.on_pending: list[Callable[[float, int], object]] = []
        self.on_transfer: list[Callable[[Execution, Transfer, float], object]] = []
        self.moves_limit: set[str] = set()
        self._ends: list[tuple[float, int, Execution]] = []  # of work and pauses
        self._over: list[Execution] = []
        self._tickets = self._announced = 0
        self._timer: Timer | None = None

    # What other agents ask

    def work_done(self, attempt: Attempt) -> float:
        """Seconds of work so far, at full speed. It still answers in other agents' `on_end`."""
        if (run := self.running.get(attempt)) is None:  # it ended before its nodes woke
            return 0.0
        return run.work + (run.done(self._cluster.now) / run.stretch if _works(run) else 0.0)

    def add_to(self, length: Length, job: Job) -> None:
        if job.attempts and (run := self.running.get(job.attempts[-1])):
            length.done += self.work_done(run.attempt)
            length.stretch, length.is_followed = run.stretch, True
            if not _works(run):
                length.pauses += run.alone - run.done(self._cluster.now)

    def phase(self, attempt: Attempt) -> Phase | None:
        run = self.running.get(attempt)
        return run.phase if run else None

    def interrupt(self, attempt: Attempt) -> float:
        """End the current phase if it is work, and return its seconds done, at full speed.

        That also becomes the phase's `seconds`. The next phase is pulled at this same instant,
        after the caller has returned.
        """
        run, now = self.running.get(attempt), self._cluster.now
        if run is None or not isinstance(phase := run.phase, Work):
            return 0.0
        phase.seconds = run.earlier + run.done(now) / run.stretch
        self._close(run, now, run.done(now))
        self._continue_at(run, now)
        self._wake(now)
        return phase.seconds

    def extend(self, attempt: Attempt, seconds: float) -> None:
        """Move a running attempt's limit, and the end that the plan expects with it."""
        cluster, run = self._cluster, self.running[attempt]
        if run.timer:
            cluster.extend(attempt, seconds)
            run.timer.cancel()
            self._set_limit(run)

    def set_stretch(self, attempt: Attempt, stretch: float) -> None:
        """From now on, work takes `stretch` times as long as at full speed."""
        run, now = self.running[attempt], self._cluster.now
        if _works(run):
            phase, done = run.phase, run.done(now)
            left = (run.alone - done) / run.stretch
            earlier = run.earlier + done / run.stretch
            self._close(run, now, done)
            run.phase, run.began, run.alone, run.earlier = phase, now, left * stretch, earlier
            self._continue_at(run, now + run.alone)
            self._wake(now)
        run.stretch = stretch

    def share_again(self, channel: Channel[Execution]) -> None:
        """Bring a channel up to now, before a change that must be followed by new rates."""
        channel.advance(self._cluster.now)
        channel.stale = True
        self._wake(self._cluster.now)

    # Hooks

    def on_begin(self, cluster: Cluster) -> None:
        self._cluster = cluster
        self._channels = self.pfs.channels if self.pfs else ()

    def on_start(self, cluster: Cluster, attempt: Attempt, launch: Launch) -> None:
        if launch.program is not None:
            self.running[attempt] = run = Execution(attempt, launch, launch.program, self._tickets)
            self._continue_at(run, cluster.now)
            self._wake(cluster.now)
            if attempt.limit < inf:
                self._set_limit(run)

    def on_end(self, cluster: Cluster, attempt: Attempt) -> None:
        if run := self.running.get(attempt):
            if run.channel:
                self._wake(cluster.now)
            if run.phase:
                self._close(run, cluster.now, run.done(cluster.now))
            if run.timer:
                run.timer.cancel()
            run.ticket = 0
            del self.running[attempt], run.flow.owner, run.program  # no cycle keeps them in memory

    # Inner steps

    def _tick(self) -> None:
        """Apply everything that is due, then let the strategy decide once."""
        cluster, ends, channels = self._cluster, self._ends, self._channels
        now = cluster.now
        soon = now + TIE + now * 1e-15
        for channel in channels:
            channel.advance(now)
            if channel.due <= soon:
                for flow in channel.ending_by(soon):
                    self._step(flow.owner, now)
        while ends and (ends[0][0] <= soon or ends[0][1] != ends[0][2].ticket):
            _, ticket, run = heappop(ends)
            if ticket == run.ticket:
                self._step(run, now)

        due = ends[0][0] if ends else inf
        for channel in channels:
            if channel.stale:
                channel.share(now, self.horizon if self.horizon > soon else inf)
            if channel.due < due:
                due = channel.due
        if self._timer and self._timer.callback:
            self._timer.cancel()
        self._timer = cluster.call_at(due if due > now else now, self._tick) if due < inf else None

        if self.pending != self._announced:
            self._announced = self.pending
            for listener in self.on_pending:
                listener(now, self.pending)
        if self._over:
            over, self._over = self._over, []
            for run in over:
                if run.attempt.state is State.RUNNING:
                    cluster.finish(run.attempt, run.outcome)

    def _step(self, run: Execution, now: float) -> None:
        """Count the current phase as done, and begin the next that is not empty."""
        if run.phase:
            self._close(run, now, run.alone)
        run.began = now
        for phase in run.program:
            if isinstance(phase, Transfer):
                if phase.volume > 0:
                    return self._post(run, phase, now)
            elif phase.seconds > 0:
                run.phase = phase
                run.alone = phase.seconds * run.stretch if type(phase) is Work else phase.seconds
                run.ticket = self._tickets = self._tickets + 1  # _continue_at, inlined
                return heappush(self._ends, (now + run.alone, run.ticket, run))
        self._over.append(run)

    def _post(self, run: Execution, phase: Transfer, now: float) -> None:
        assert self.pfs, "a program transfers, in a run that asked for no file system"
        flow = run.flow
        run.channel = self.pfs.post(flow, phase, now)
        run.phase, run.alone = phase, flow.volume / flow.cap
        flow.progress = run.before
        if run.estimator:
            flow.period = run.estimator(flow)
        self.pending += 1

    def _close(self, run: Execution, now: float, done: float) -> None:
        """End the current phase, of which `done` seconds alone are behind."""
        phase = run.phase
        if isinstance(phase, Transfer):
            assert run.channel
            run.channel.withdraw(run.flow, now)
            run.channel, run.flow.last_end = None, now
            self.pending -= 1
            for listener in self.on_transfer:
                listener(run, phase, done)
            if phase.kind in self.moves_limit and run.attempt.state is State.RUNNING:
                owed = max(now - run.began - done, 0.0) - run.granted
                run.granted = 0.0
                if abs(owed) > TIE:
                    self.extend(run.attempt, owed)
        elif type(phase) is Work:
            run.work += done / run.stretch
            run.worked += done
            run.earlier = 0.0
        run.before += done
        run.phase, run.ticket = None, 0

    def _continue_at(self, run: Execution, time: float) -> None:
        run.ticket = self._tickets = self._tickets + 1  # any former entry in the heap is void
        heappush(self._ends, (time, run.ticket, run))

    def _wake(self, now: float) -> None:
        timer = self._timer
        if timer is None or timer.time > now:
            if timer:
                timer.cancel()
            self._timer = self._cluster.call_at(now, self._tick)

    def _set_limit(self, run: Execution) -> None:
        time = max(run.attempt.start + run.attempt.limit, self._cluster.now)
        run.timer = self._cluster.call_at(time, partial(self._at_limit, run))

    def _at_limit(self, run: Execution) -> None:
        now, attempt, timer = self._cluster.now, run.attempt, run.timer
        self._tick()
        grace = GRACE
        while run.phase and (grace := grace - max(run.alone - run.done(now), TIE)) >= 0:
            self._step(run, now)
            self._tick()
        if attempt.state is not State.RUNNING or run.timer is not timer:  # ended, or extended
            return
        if isinstance(run.phase, Transfer) and run.phase.kind in self.moves_limit:
            # How much it is owed is known only at the transfer's end: until then, advance enough.
            run.granted += (advance := max(run.alone, now - run.began))
            self.extend(attempt, advance)
        else:
            self._cluster.finish(attempt, State.TIMED_OUT)


def _works(run: Execution) -> bool:
    return type(run.phase) is Work
