"""What must hold of a cluster after every event."""

from noctule.core.agent import Agent
from noctule.core.cluster import Cluster
from noctule.core.queueing import queue_place
from noctule.core.shares import UNIT, in_units
from noctule.model.job import State
from noctule.model.masks import nodes_of
from noctule.model.needs import RESOURCES, WHOLE, Layout, Needs
from noctule.model.nodeset import NodeSet

_SLACK = 0.01
"""Seconds by which a limit may be overrun: Batsim's notifications take time."""


def check_invariants(cluster: Cluster) -> None:
    nodes, running = cluster._pools, cluster.running
    pools = (nodes.idle, nodes.lent, nodes.parked, nodes.down)
    held = [attempt.nodes for attempt in running]
    if by_node := cluster._plan.by_node:
        _check_shares(cluster, by_node.shares.layout)
        held = [NodeSet.union_of(held)]
    _check_pools(cluster)
    parts = [pool.nodes for pool in pools] + held
    assert all(pool.count == len(pool.nodes) for pool in pools), "a pool miscounts its nodes"
    assert sum(map(len, parts)) == cluster.size, "a node is lost, or used twice"
    assert NodeSet.union_of(parts) == NodeSet(range(cluster.size)), "a node is lost"
    assert cluster.free_count == len(cluster.free_nodes), "the free count is wrong"
    assert nodes.lent.nodes == NodeSet.union_of(task.nodes for task in nodes.tasks)
    assert nodes.lent.count == sum(task.job.size for task in nodes.tasks), "tasks overlap"
    assert nodes.draining.nodes <= NodeSet.union_of(parts[len(pools) :])

    queue = cluster.waiting
    assert queue == sorted(set(queue), key=queue_place), "the queue is out of order"
    assert all(job.state is State.WAITING for job in queue)
    assert all(job.state is State.HELD for job in cluster.held)
    assert cluster.releases == sorted(cluster._running.values())
    for end, _, size, attempt in cluster.releases:
        assert attempt.state is attempt.job.state is State.RUNNING
        assert attempt is attempt.job.attempts[-1]
        assert (end, size) == (attempt.expected_end, len(attempt.nodes))
        assert cluster.now <= attempt.start + attempt.limit + _SLACK, "a job escaped its limit"

    if cluster.planning:
        plan = cluster.plan
        for job in plan.reservations:
            assert job.state is State.WAITING, "a reservation outlived its job's wait"
        for job in plan.bookings:
            assert job.state is State.HELD, "a booking outlived its job's hold"
        if not by_node:
            afresh = cluster.nodes._free_over_time()
            for job, promise in (*plan.reservations.items(), *plan.bookings.items()):
                afresh.add(promise.start, promise.end, -job.size)
            assert list(plan) == list(afresh), "the plan has drifted from the state"


def _check_shares(cluster: Cluster, layout: Layout) -> None:
    """From the jobs' own needs, with none of the cluster's bookkeeping."""
    on_node: dict[int, list[Needs]] = {}
    for attempt in cluster.running:
        needs = (spec := attempt.job._spec).needs or WHOLE
        allowed = nodes_of(layout.allowed(needs, spec.partition))
        assert attempt.nodes <= allowed, "a job runs on a node that it may not use"
        for node in attempt.nodes:
            on_node.setdefault(node, []).append(needs)
    for kind, nodes in layout.kinds.items():
        for jobs in (on_node[node] for node in on_node if nodes >> node & 1):
            assert len(jobs) == 1 or not any(n.is_whole for n in jobs), "a whole node is shared"
            for name in RESOURCES:
                used = sum(getattr(needs, name) for needs in jobs)
                assert used <= getattr(kind, name) + len(jobs) / UNIT, f"{name} are overcommitted"


def _check_pools(cluster: Cluster) -> None:
    for name, pool in cluster._plan.pools.items():
        used = sum(in_units(attempt.job.needs.get(name, 0)) for attempt in cluster.running)
        assert not used or used == pool.in_use <= pool.size, f"the pool {name} is overcommitted"


class Validator(Agent):
    """Checks the invariants after every event."""

    def after_policy(self, cluster: Cluster, decided: bool) -> None:
        check_invariants(cluster)

    def before_policy(self, cluster: Cluster) -> None:
        check_invariants(cluster)
