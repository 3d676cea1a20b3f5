"""`cluster.nodes`: which nodes are in service, and which a job is given last."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from math import inf
from typing import TYPE_CHECKING

from noctule.core.steps import Steps
from noctule.model.decisions import SetPstate
from noctule.model.nodeset import NodeSet

if TYPE_CHECKING:
    from noctule.core.cluster import Cluster


class Nodes:
    """
    Attributes:
        outages: Those that the plan expects, as (start, end, node count).
    """

    def __init__(self, cluster: Cluster) -> None:
        self._cluster, self._pools = cluster, cluster._pools
        self.outages: Sequence[tuple[float, float, int]] = ()

    @property
    def idle(self) -> NodeSet:
        """Free nodes that are neither parked nor lent to a best-effort task."""
        return self._pools.idle.nodes

    @property
    def idle_count(self) -> int:
        return self._pools.idle.count

    @property
    def parked(self) -> NodeSet:
        return self._pools.parked.nodes

    @property
    def parked_count(self) -> int:
        return self._pools.parked.count

    @property
    def down(self) -> NodeSet:
        return self._pools.down.nodes

    def park(self, nodes: NodeSet) -> None:
        """Make the idle ones among these nodes the last that a job is given. They stay free."""
        self._pools.parked.add(self._pools.idle.take(nodes).bounds)

    def unpark(self, nodes: NodeSet) -> None:
        """Make the parked ones among these nodes idle. A job that takes a node also unparks it."""
        self._pools.idle.add(self._pools.parked.take(nodes).bounds)
        self._cluster._plan.room_events += 1

    def withdraw(self, nodes: NodeSet, *, until: float = inf, reason: str = "node down") -> None:
        """Take nodes out of service until `restore`: free ones at once, busy ones as jobs end.

        Best-effort tasks on them are killed for `reason`. `until` only tells the plan when to count
        on them again. Withdrawals nest: a node returns when each has been matched by a `restore`.
        """
        self._cluster.tasks.clear(nodes, reason)
        free = self._pools.withdraw(nodes, until)
        self._cluster.planning |= until < inf
        self._service_changed(free, in_service=False)

    def restore(self, nodes: NodeSet) -> None:
        self._service_changed(self._pools.restore(nodes), in_service=True)

    def expect_outages(self, outages: Sequence[tuple[float, float, int]]) -> None:
        """Tell the plan of coming outages, in place of any former list.

        When one begins, drop it from the list and `withdraw` its nodes.
        """
        self.outages = outages
        self._cluster.planning = True
        self._cluster.request_pass()
        self._cluster._replan()

    def set_pstate(self, nodes: NodeSet, pstate: int, *, switches: bool = False) -> None:
        """Have the simulator change these nodes' power state. The cluster does not track it.

        A start that follows a switch waits for its end on Batsim, so give it that `Launch.delay`.
        """
        self._cluster._outbox.append(SetPstate(nodes, pstate, switches))

    def _drain(self, freed: NodeSet) -> None:
        """A job has left these nodes, and those that were withdrawn meanwhile go down."""
        if drained := self._pools.draining.take(freed):
            self._pools.down.add(self._pools.idle.take(drained).bounds)
            self._service_changed(drained, in_service=False)

    def _service_changed(self, nodes: NodeSet, *, in_service: bool) -> None:
        cluster = self._cluster
        cluster.free_count += len(nodes) if in_service else -len(nodes)
        cluster.request_pass()
        cluster._replan()
        if nodes:
            for hook in cluster._hooks.service:
                hook(cluster, nodes, in_service)

    def _free_over_time(self) -> Steps:
        """Worked out from scratch, leaving out the policy's reservations."""
        cluster, pools = self._cluster, self._pools
        draining = pools.draining.nodes
        changes: Counter[float] = Counter()
        for end, _, size, attempt in cluster.releases:
            changes[end] += size - len(attempt.nodes & draining) if draining else size
            for time, pool in pools.returns.items() if draining else ():
                changes[max(time, end)] += len(attempt.nodes & draining & pool.nodes)
        for time, pool in pools.returns.items():
            changes[time] += len(pool.nodes - draining)
        steps = Steps(cluster.now, cluster.free_count)
        for time in sorted(changes):
            steps.add(time, inf, changes[time])
        for start, end, count in self.outages:
            steps.add(start, end, -count)
        return steps
