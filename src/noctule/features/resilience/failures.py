"""Node failures: the node is out until its repair, and its jobs go back ahead of the queue.

The failures are drawn or read without a look at the schedule, so every policy meets the same ones.
"""

from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import partial
from math import inf
from typing import TypeAlias

from noctule.core.agent import Agent
from noctule.core.cluster import Cluster
from noctule.metrics.node_time import FAILED
from noctule.model.errors import SimulationError
from noctule.model.job import Attempt, Job
from noctule.model.nodeset import NodeSet
from noctule.model.record import Span, Table
from noctule.model.units import format_duration

Failure: TypeAlias = tuple[float, int, float]
"""Time, node and downtime."""

FAILED_PRIORITY, VICTIM_PRIORITY = -2, -1
MAX_FAILURES = 2_000_000
MAX_STRIKES = 10_000
"""Failures that may strike one job, or pass without any progress, before the run is given up."""
_STRIKES_PER_JOB = 50
"""So many more for each running job, since many jobs draw many failures."""


@dataclass
class DrawnFailures(Iterator[Failure]):
    """A law's times and nodes, on a platform that has this `age` at time 0.

    A failure that falls in its node's downtime renews the node, and costs nothing.
    """

    failures: Iterator[tuple[float, int]]
    downtime: float
    age: float
    _repairs: dict[int, float] = field(default_factory=dict)

    def __next__(self) -> Failure:
        time, node = next(self.failures)
        if time < self._repairs.get(node, -inf):
            return time - self.age, node, 0.0
        self._repairs[node] = time + self.downtime
        return time - self.age, node, self.downtime


class Failures(Agent):
    """Replays failures in time order: a list, or an iterator that never ends.

    Those at negative times have aged the platform before the run, and may still hold a node.

    Attributes:
        trace: The failures, if they are a list.
        down_until: The nodes that are out, with the time of their repair.
        observers: Told of the time and the node of every failure.
    """

    def __init__(self, failures: list[Failure] | Iterator[Failure]) -> None:
        self.trace = failures if isinstance(failures, list) else None
        self._failures = iter(failures)
        self._next: Failure | None = None
        self._rows: list[tuple[float, int, float, str | None]] = []
        self._strikes: Counter[Job] = Counter()
        self._fruitless = 0
        self.down_until: dict[int, float] = {}
        self.observers: list[Callable[[float, int], object]] = []

    def on_begin(self, cluster: Cluster) -> None:
        self._next = next(self._failures, None)
        self._strike_all_due(cluster)

    def on_finish(self, cluster: Cluster, job: Job) -> None:
        self._fruitless = 0

    def _strike_all_due(self, cluster: Cluster) -> None:
        while self._next and self._next[0] <= cluster.now:
            self._strike(cluster, *self._next)
            self._next = next(self._failures, None)
        if self._next:
            # The second timer goes behind all others of that instant: a checkpoint or a job that
            # ends at the date of a failure is done.
            time, strike = self._next[0], partial(self._strike_all_due, cluster)
            cluster.call_at(time, partial(cluster.call_at, time, strike))

    def _strike(self, cluster: Cluster, time: float, node: int, downtime: float) -> None:
        for observer in self.observers:
            observer(time, node)
        repair = time + downtime
        if time < 0:
            if repair <= 0:
                return
            time, downtime = 0.0, repair
        struck = cluster.nodes.running_on(node)
        self._rows.append((time, node, downtime, " ".join(a.job.id for a in struck) or None))
        self._take_out(cluster, node, repair)
        for attempt in struck:
            self._strikes[attempt.job] += 1
            job = attempt.job
            spare = cluster.carrying.spare(job)
            if spare and 0 < (lost := len(attempt.nodes & cluster.nodes.leaving)) <= spare:
                cluster.resize(job, job.size - lost, at_once=True)
            else:
                cluster.kill(job, resubmit=True, priority=FAILED_PRIORITY, reason=FAILED)
        if repair <= cluster.now:
            self._repair(cluster, node)
        if self.trace is None:
            self._check_hope(cluster, max(struck, key=lambda a: self._strikes[a.job], default=None))

    def _take_out(self, cluster: Cluster, node: int, repair: float) -> None:
        nodes = NodeSet.from_bounds((node, node + 1))
        if node in self.down_until:
            if repair <= self.down_until[node]:
                return
            cluster.nodes.restore(nodes)  # to tell the plan of the later repair
        self.down_until[node] = repair
        cluster.nodes.withdraw(nodes, until=repair, reason=FAILED)
        if cluster.now < repair < inf:
            cluster.call_at(repair, partial(self._repair, cluster, node))

    def _repair(self, cluster: Cluster, node: int) -> None:
        if self.down_until.get(node, inf) <= cluster.now:
            del self.down_until[node]
            cluster.nodes.restore(NodeSet.from_bounds((node, node + 1)))

    def _check_hope(self, cluster: Cluster, struck: Attempt | None) -> None:
        """Under a law, failures never stop, so nothing else would end a hopeless run."""
        running = len(cluster.releases)
        if struck and struck.useful:
            self._fruitless = 0
        elif struck or (cluster.queue and not running):
            self._fruitless += 1
        if len(self._rows) > MAX_FAILURES:
            raise SimulationError(
                f"the run has met {MAX_FAILURES:,} failures by {format_duration(cluster.now)}, "
                "which is the limit. Give a longer MTBF, or a shorter workload."
            )
        if struck and self._strikes[struck.job] >= MAX_STRIKES:
            job = struck.job
        elif cluster.queue and self._fruitless >= MAX_STRIKES + _STRIKES_PER_JOB * running:
            job = max(cluster.queue, key=self._strikes.__getitem__)
        else:
            return
        if not struck and not cluster.has_room(job):
            raise SimulationError(
                f"job {job.id} would never end: it needs {job.size} of the {cluster.size} nodes, "
                f"and over {MAX_STRIKES:,} failures too many were always down "
                f"({len(self.down_until)} now). Give a shorter downtime or a longer MTBF."
            )
        tries = [attempt.end - attempt.start for attempt in job.attempts] or [0.0]
        raise SimulationError(
            f"job {job.id} would never end: failures have struck its {job.size} nodes "
            f"{self._strikes[job]:,} times, after {format_duration(sum(tries) / len(tries))} on "
            "average. Checkpoint it more often or at less cost, or give a longer MTBF."
        )

    def on_close(self, cluster: Cluster) -> None:
        record = cluster.record
        record.tables["failures"] = Table(("time", "node", "downtime", "job_id"), list(self._rows))
        record.figures["failures"] = len(self._rows)
        record.figures["job_failures"] = sum(row[3] is not None for row in self._rows)
        for time, node, downtime, _ in self._rows:
            end = min(time + downtime, cluster.now)
            record.spans.append(Span(time, end, NodeSet.from_bounds((node, node + 1)), "down"))
        if self.trace and not self._rows:
            side = "begins after the run's end" if self._next else "ends before the run begins"
            record.warnings.append(
                f"No node fails: the trace {side}. Bare times are seconds, and --platform-age "
                "says how far into it the run begins."
            )
        if self._next is None and len(self._rows) >= 20:
            last = self._rows[-1][0]
            if cluster.now - last > 10 * last / len(self._rows):
                record.warnings.append(
                    f"The failure trace ends at {format_duration(last)} and the run at "
                    f"{format_duration(cluster.now)}: no node fails in between."
                )
