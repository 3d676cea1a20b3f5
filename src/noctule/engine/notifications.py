"""The engine as an outside scheduler knows it: through one-byte transfers to the master host."""

from collections import deque
from functools import partial
from math import inf
from typing import Generic, TypeVar, cast

from noctule.engine.clock import Timer, slack
from noctule.engine.costs import Cost
from noctule.engine.simulator import Engine, Progress, Run, RunTask
from noctule.engine.steps import DONE, PRECISION, SteppedClock
from noctule.engine.traffic import MASTER
from noctule.model.job import State
from noctule.model.platform import Platform
from noctule.model.profiles import Busy, Composed, Delay, Foreign

_BRIEF = 1e-6
"""Seconds. A transfer this short, on idle links, is not worth telling the solver about."""
_FREE = 1e100
"""A rate that stands for no link at all, as in a Vivaldi zone."""

Note = TypeVar("Note")


class NotifyingEngine(Engine, Generic[Note]):
    """Carries notes to the master one at a time, first come first served. `receive` moves time.

    Attributes:
        backlog: Whether another note was waiting before the step at which the last one arrived.
    """

    clock: SteppedClock

    def __init__(self, platform: Platform, *, energy: bool = False) -> None:
        super().__init__(platform, energy=energy, clock=SteppedClock())
        self.backlog = False
        self._queue: deque[tuple[Note, int, Run | None]] = deque()
        self._held_up: list[tuple[Note, int, Run | None]] = []
        self._ways: dict[int, tuple[Cost, float]] = {}
        self._budgets: dict[Run, float] = {}
        self._latencies: dict[Run, Timer] = {}
        self._leftovers: dict[Run | None, RunTask] = {}

    # Notes

    def post(self, note: Note, host: int = MASTER, *, metered: bool = False) -> None:
        """A sender that first reads the meters lets the other notes of this step pass."""
        (self._held_up if metered and self.hosts.meter else self._queue).append((note, host, None))

    def post_end(self, note: Note, run: Run) -> None:
        """Tell of a job's end, from its first host."""
        (self._held_up if self.hosts.meter else self._queue).append((note, run._hosts[0], run))

    def look_again(self) -> None:
        """The server has read the meters, and meanwhile the notes of this step were posted."""
        self.backlog = bool(self._queue or self._held_up)

    def receive(self) -> Note | None:
        """Run the platform until a note arrives. None means that none ever will."""
        while not (self._queue or self._held_up):
            if self._step(inf) == inf:
                return None
        if self._held_up:
            self._release()
        note, host, run = self._queue.popleft()
        if not self._carry(host):
            return None
        if run in self._leftovers:
            self._drop(self._leftovers.pop(run))
        return note

    def _carry(self, host: int) -> bool:
        cost, rate = self._ways.get(host) or self._find_way(host)
        latency = cost.latency
        while latency:
            latency -= self._step(latency)
            latency = latency if latency >= PRECISION else 0.0
        if rate >= _FREE:
            return bool(cost.latency) or not self._step(0.0)
        if rate * _BRIEF < 1 or (self.clock.tasks and self._may_meet_a_task(cost)):
            task = RunTask(cost.entries, cost.window)
            task.computing = []
            self._sharing.add(task)
            self.clock.work(task, partial(self._drop, task), self.clock.new_rank())
            while task in self.clock.tasks:
                if self._step(inf) == inf:
                    return False
            return True
        remaining = 1.0
        while remaining >= DONE:
            remaining -= rate * self._step(remaining / rate)
        return True

    def _find_way(self, host: int) -> tuple[Cost, float]:
        cost = self._costs.of_note(host)
        rates = [link.capacity / weight for link, weight in cost.entries]
        self._ways[host] = (
            cost,
            min(cost.window, *rates) if min(rates, default=inf) < _FREE else inf,
        )
        return self._ways[host]

    @staticmethod
    def _may_meet_a_task(cost: Cost) -> bool:
        return any(link.tasks or not link.fatpipe for link, _ in cost.entries)

    def _step(self, at_most: float) -> float:
        if self._sharing.disturbed:
            self._share()
        if self._held_up:
            self._release()
        self.backlog = bool(self._queue)
        return self.clock.step(at_most)

    def _release(self) -> None:
        self._queue += self._held_up
        self._held_up.clear()

    # Jobs

    def kill(self, run: Run) -> Progress:
        if run._task:
            run._task.remaining, run._task.since = self.clock.remaining(run._task), self.clock.now
        return super().kill(run)

    def _begin_step(self, run: Run) -> None:
        """As in Batsim, the limit is a budget that shrinks. Here it never goes below zero."""
        step, clock, budget = run._step, self.clock, self._budgets.get(run, run.limit)
        if isinstance(step, Composed | Foreign):  # no steps, or ranks that have their own
            super()._begin_step(run)
            return
        if isinstance(step, Delay):
            fits = step.seconds < budget + isinstance(step, Busy) * slack(clock.now)
            if isinstance(step, Busy):
                self.hosts.occupy(run._hosts, +1)
            then = partial(self._complete_step if fits else self._time_out, run)
            run._timer = clock.sleep(min(step.seconds, budget), then)
            return
        if (cost := self._cost(run, step)).latency:
            self._latencies[run] = clock.sleep(cost.latency, partial(self._work, run))
        else:
            self._work(run)
        run._timer = clock.sleep(budget, partial(self._expire, run)) if budget < inf else None

    def _work(self, run: Run) -> None:
        cost = self._cost(run, run._step)
        task = run._task = RunTask(cost.entries, cost.window)
        task.computing = cost.computing
        if cost.entries:
            self._sharing.add(task)
        else:
            task.rate = 1.0
        then = partial(self._complete_step, run)
        self.clock.work(task, then, run._rank, 1.0 if cost.entries else 0.0)

    def _share(self) -> None:
        reloaded: list[int] = []
        for task in cast(list[RunTask], self._sharing.solve()):
            if task.rate != task.x:
                self.clock.set_rate(task, task.x)
                reloaded += task.computing
        self.hosts.measure(reloaded)

    def _complete_step(self, run: Run) -> None:
        if run._path and run.limit < inf:
            step = run._step
            spent = step.seconds if isinstance(step, Delay) else self.clock.now - run._step_start
            self._budgets[run] = max(self._budgets.get(run, run.limit) - spent, 0.0)
        super()._complete_step(run)

    def _expire(self, run: Run) -> None:
        """The job is over, but its task uses its hosts and links until its note has arrived."""
        if task := run._task:
            run._task, self._leftovers[run] = None, task
            self.clock.tasks[task][3] = partial(self._drop, task)
        self._time_out(run)

    def _drop(self, task: RunTask) -> None:
        self.clock.drop(task)
        self._sharing.remove(task)
        self.hosts.measure(task.computing)

    def _leave_step(self, run: Run) -> None:
        self.clock.cancel(self._latencies.pop(run, None))
        if run._task:
            self.clock.drop(run._task)
        super()._leave_step(run)

    def _close(self, run: Run, state: State, code: int) -> None:
        self._budgets.pop(run, None)
        super()._close(run, state, code)
