"""`cluster.nodes`: which nodes are in service, and which a job is given last."""

from __future__ import annotations

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterator, Sequence
from math import inf
from typing import TYPE_CHECKING

from noctule.core.node_plan import NodePlan
from noctule.core.steps import Steps
from noctule.model.decisions import SetPstate
from noctule.model.errors import DecisionError
from noctule.model.job import Attempt, Job
from noctule.model.masks import nodes_of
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

    @property
    def leaving(self) -> NodeSet:
        """Busy nodes that have been withdrawn, and go down once their jobs leave them."""
        return self._pools.draining.nodes

    @property
    def are_counted(self) -> bool:
        """Whether jobs take whole nodes of any kind, so that a count of them says all."""
        return self._cluster._plan.by_node is None

    def fitting(self, job: Job) -> NodeSet:
        """The nodes that have room for the job now and that it may use, whatever is reserved."""
        if by_node := self._cluster._plan.by_node:
            return nodes_of(by_node.shares.fitting(by_node.shares.shape_of(job)))
        return self._pools.free

    def running_on(self, node: int) -> list[Attempt]:
        """The attempts of normal jobs that use a node, oldest first."""
        # `node in each.nodes`, in half its time: each failure asks this of every attempt.
        return [a for a in self._cluster._running if bisect_right(a.nodes.bounds, node) & 1]

    def left_on(self, node: int) -> dict[str, float]:
        """The `cores`, `memory` and `gpus` that are free on a node. Empty if nodes are counted."""
        by_node = self._cluster._plan.by_node
        return by_node.shares.left_on(node) if by_node else {}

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
        self._plan_absences(nodes, +1)
        free = self._pools.withdraw(nodes, until)
        self._plan_absences(nodes, -1)
        self._cluster.free_count -= len(free)
        if until < inf and not self._cluster.planning:
            self._cluster.planning = True
            self._replan()
        self._service_changed(free, in_service=False)

    def restore(self, nodes: NodeSet) -> None:
        self._plan_absences(nodes, +1)
        back = self._pools.restore(nodes)
        self._plan_absences(nodes, -1)  # of those that were withdrawn more than once
        self._cluster.free_count += len(back)
        self._service_changed(back, in_service=True)

    def expect_outages(self, outages: Sequence[tuple[float, float, int]]) -> None:
        """Tell the plan of coming outages, in place of any former list.

        When one begins, drop it from the list and `withdraw` its nodes.
        """
        if outages and not self.are_counted:
            raise DecisionError("where jobs share nodes, an outage must name them: use withdraw.")
        self.outages = outages
        self._cluster.planning = True
        self._cluster.request_pass()
        self._cluster._replan()

    def set_pstate(self, nodes: NodeSet, pstate: int, *, switches: bool = False) -> None:
        """Have the simulator change these nodes' power state. The cluster does not track it.

        A start that follows a switch waits for its end on Batsim, so give it that `Launch.delay`.
        """
        self._cluster._outbox.append(SetPstate(nodes, pstate, switches))

    def _leave(self, by_node: NodePlan, nodes: NodeSet) -> None:
        """A job has left these nodes, on which others may go on."""
        emptied = [node for node in nodes if by_node.shares.is_empty(node)]
        self._count_open(by_node)
        if emptied:
            self._pools.idle.add((freed := NodeSet(emptied)).bounds)
            if self._pools.draining.count:
                self._drain(freed, inf)

    def _count_open(self, by_node: NodePlan) -> None:
        self._cluster.free_count = (by_node.shares.unfilled & by_node.shares.in_service).bit_count()

    def _replan(self) -> None:
        plan, pools = self._cluster._plan, self._pools
        if plan.by_node is None:
            return plan._rebase(self._free_over_time())
        until = dict.fromkeys(pools.down.nodes | pools.draining.nodes, inf)
        for time, pool in pools.returns.items():
            until |= dict.fromkeys(pool.nodes, time)
        plan.by_node.set_outages(until)
        plan.room_events += 1
        self._count_open(plan.by_node)

    def _drain(self, freed: NodeSet, expected_end: float) -> None:
        """A job has left these nodes, and those that were withdrawn meanwhile go down."""
        cluster, pools = self._cluster, self._pools
        if drained := pools.draining.take(freed):
            pools.down.add(pools.idle.take(drained).bounds)
            cluster.free_count -= len(drained)
            if cluster.planning and self.are_counted:
                for until, nodes in pools.by_return(drained):  # the plan has the time after that
                    cluster.plan.occupy(cluster.now, min(until, expected_end), len(nodes))
            self._service_changed(drained, in_service=False)

    def _service_changed(self, nodes: NodeSet, *, in_service: bool) -> None:
        cluster = self._cluster
        cluster.request_pass()
        if not self.are_counted:
            self._replan()
        elif cluster.planning:
            cluster._plan.room_events += 1
        if nodes:
            for hook in cluster._hooks.service:
                hook(cluster, nodes, in_service)

    def _plan_absences(self, nodes: NodeSet, sign: int) -> None:
        """Take the withdrawn ones among these nodes from the plan's count, or give them back.

        That spares each failure the making of a new plan from every attempt and promise.
        """
        cluster = self._cluster
        if cluster.planning and self.are_counted and (out := self._pools.withdrawn_among(nodes)):
            for start, end, count in self._absences(out):
                cluster.plan.occupy(start, end, -sign * count)

    def _absences(self, withdrawn: NodeSet) -> Iterator[tuple[float, float, int]]:
        """As `outages`. A busy node's begins when its attempt is expected to end."""
        for until, nodes in self._pools.by_return(withdrawn):
            busy = self._pools.draining.among(nodes)
            if busy != nodes:
                yield -inf, until, len(nodes) - len(busy)
            while busy:
                (attempt,) = self.running_on(busy.bounds[0])
                yield attempt.expected_end, until, len(busy & attempt.nodes)
                busy -= attempt.nodes

    def _free_over_time(self) -> Steps:
        """Worked out from scratch, leaving out the policy's reservations."""
        cluster, pools = self._cluster, self._pools
        changes: defaultdict[float, int] = defaultdict(int)
        for end, _, size, _ in cluster.releases:
            changes[end] += size
        steps = Steps.of_changes(cluster.now, cluster.free_count + pools.down.count, changes)
        absences = self._absences(pools.down.nodes | pools.draining.nodes)
        for start, end, count in (*absences, *self.outages):
            steps.add(start, end, -count)
        return steps
