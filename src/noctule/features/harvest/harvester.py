"""The harvester: it runs a bag of small tasks on idle nodes, as fast as a controller allows.

After Guilloteau et al. (2021 to 2023). Every period the controller says how many tasks to submit.
They wait for idle nodes, and a normal job that needs a node kills its task, which goes back to the
bag and starts from zero. At one instant, ends come first, then kills, then submissions.
"""

from collections import deque
from collections.abc import Callable
from math import floor, inf, isfinite
from numbers import Real
from random import Random
from typing import NamedTuple

from noctule.core.agent import Agent
from noctule.core.cluster import Cluster
from noctule.core.timers import Timer
from noctule.features.harvest.accounts import ENDED, HarvestAccounts, never_ran
from noctule.features.harvest.sensor import Sensor
from noctule.model.errors import DecisionError
from noctule.model.job import Attempt, State, spec_of
from noctule.model.phases import Phase, Transfer, Work
from noctule.model.profiles import Busy
from noctule.model.units import format_duration
from noctule.model.workload import JobSpec
from noctule.theory.control import Carry, Controller, Reading

PATIENCE = 1000
"""Periods, or task lengths if those are longer, without a task done before a bag is given up."""


class Bag(NamedTuple):
    """So many `tasks` of one node. Each works for `seconds`, give or take the share `jitter`, and
    then writes `volume` bytes."""

    tasks: float
    seconds: float
    volume: float
    jitter: float


class Loop(NamedTuple):
    """Who decides, and when. `until` is the stated end of the harvest, or `math.inf`."""

    controller: Controller
    reference: Callable[[Cluster], float]
    period: float
    horizon: float
    until: float


class Harvester(Agent):
    """Records its first `trace` attempts one by one, and all of them as totals."""

    sees_best_effort = True

    def __init__(
        self,
        bag: Bag,
        loop: Loop,
        sensor: Sensor,
        accounts: HarvestAccounts,
        *,
        seed: int,
        trace: int,
        spares_tasks: bool,
    ) -> None:
        self.reads_plan = loop.controller.reads_plan and loop.horizon > 0
        self._bag, self._loop, self._sensor, self._accounts = bag, loop, sensor, accounts
        self._random, self._trace, self._spares_tasks = Random(seed).random, trace, spares_tasks
        self._whole, self._write = Carry(), Transfer(bag.volume)
        self._returned: deque[JobSpec] = deque()
        self._drawn = self._waiting = self._done = 0
        self._reference = self._next_period = self._due = 0.0
        self._progressed = sensor.outside.end if sensor.outside.end < inf else 0.0
        self._timer: Timer | None = None
        self._trace_end: float | None = None
        self._ended: float | None = None

    @property
    def busy(self) -> bool:
        """An endless bag with no stated end stops with the last normal job."""
        if self._ended is not None or self._loop.until < inf:
            return self._ended is None
        patience = PATIENCE * max(self._loop.period, self._bag.seconds)
        return self._bag.tasks < inf and self._cluster.now < self._progressed + patience

    def on_begin(self, cluster: Cluster) -> None:
        self._cluster, self._running = cluster, cluster.tasks
        if not self._spares_tasks:
            cluster.tasks.overlook()

    def after_policy(self, cluster: Cluster, decided: bool) -> None:
        due = cluster.now >= self._due
        if not (due or self._waiting) or not cluster.is_settled:
            return
        if due:
            self._wake(cluster)
        if self._waiting:
            for _ in range(min(self._waiting, cluster.tasks.room)):
                self._start(cluster)
            cluster.tasks.ask_for_nodes(self._waiting)

    def on_end(self, cluster: Cluster, attempt: Attempt) -> None:
        if attempt.job.best_effort:
            self._accounts.add_task(attempt)
            if attempt.state is not State.SUCCEEDED:
                return self._returned.append(spec_of(attempt.job))
            self._done += 1
            if self._done == self._bag.tasks:
                self._stop(cluster)
        if cluster.now > self._progressed:
            self._progressed = cluster.now

    def on_close(self, cluster: Cluster) -> None:
        record, sensor, until = cluster.record, self._sensor, self._loop.until
        record.tasks[:] = [task for task in record.tasks if not never_ran(task)]
        sensed = bool(sensor.pfs or sensor.outside.load)
        self._accounts.write(record, min(until, cluster.now), sensed=sensed)
        if self._trace_end is not None:
            record.figures["harvest_trace_end"] = self._trace_end
        if self._bag.tasks < inf:
            record.figures["harvest_tasks_left"] = left = int(self._bag.tasks) - self._done
            record.figures["harvest_makespan"] = None if left else self._ended
            if left and until == inf:
                record.warnings.append(
                    f"The bag was given up with {left:,} tasks left: none had been done for "
                    f"{format_duration(cluster.now - self._progressed)}. The controller submits "
                    "too few, or they find no node on which they last."
                )
        if not self._drawn:
            record.warnings.append(
                "No best-effort task ran: no node was idle, or the controller submitted none."
            )

    def _wake(self, cluster: Cluster) -> None:
        now, loop, sensor = cluster.now, self._loop, self._sensor
        while (time := sensor.due) <= now:
            self._accounts.add_sample(time, sensor.take(), self._reference)
        if now >= loop.until:
            return self._stop(cluster)
        if now >= self._next_period:
            self._control(cluster)
            # Rounded, or 45 * 0.7 s would fall a hair before an end at 31.5 s, and draw it along.
            self._next_period = round((floor(now / loop.period + 1e-6) + 1) * loop.period, 9)
        # Without a file system, the samples can be caught up at the next period.
        self._due = min(self._next_period, loop.until, sensor.due if sensor.pfs else inf)
        self._timer = cluster.call_at(self._due, tuple)  # only to make it an instant

    def _control(self, cluster: Cluster) -> None:
        now, loop, running = cluster.now, self._loop, len(self._running)
        self._reference = loop.reference(cluster)
        target = cluster.free_count
        if self.reads_plan:
            target = max(min(target, cluster.plan.least_free(now, now + loop.horizon)), 0)
        active = running + self._waiting
        limit = max(cluster.free_count - self._waiting, 0)
        reading = Reading(self._sensor.load, self._reference, limit, active, target)
        output = loop.controller.step(reading)
        if not isinstance(output, Real) or not isfinite(output):
            raise DecisionError(
                f"{type(loop.controller).__name__}.step returned {output!r} at {now:g} s; "
                "return a number of tasks."
            )
        submitted = int(min(self._whole(float(output)), self._bag.tasks - self._done - active))
        self._waiting += submitted
        self._accounts.add_period(now, reading, submitted, running)

    def _start(self, cluster: Cluster) -> None:
        _, mean, volume, jitter = self._bag
        if self._returned:
            spec = self._returned.popleft()
            seconds = spec.runtime or 0.0
        else:
            self._drawn += 1
            seconds = mean * (1 + jitter * (2 * self._random() - 1))
            spec = JobSpec(f"task-{self._drawn}", 0.0, 1, inf, Busy(seconds))
            spec.workload = "harvest"  # a keyword would double the cost of that call
        phases: tuple[Phase, ...] = (Work(seconds), self._write)
        if not (record := len(cluster.record.tasks) < self._trace) and self._trace_end is None:
            self._trace_end = cluster.now
        self._waiting -= 1
        cluster.tasks.start(spec, iter(phases) if volume else None, record=record)

    def _stop(self, cluster: Cluster) -> None:
        self._ended, self._due, self._waiting = cluster.now, inf, 0
        if self._timer:
            self._timer.cancel()
        for task in list(self._running):
            cluster.finish(task, State.KILLED, ENDED)
