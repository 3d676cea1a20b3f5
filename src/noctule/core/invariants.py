"""What must hold of a cluster after every event."""

from noctule.core.agent import Agent
from noctule.core.cluster import Cluster, queue_place
from noctule.model.job import State
from noctule.model.nodeset import NodeSet

_SLACK = 0.01
"""Seconds by which a limit may be overrun: Batsim's notifications take time."""


def check_invariants(cluster: Cluster) -> None:
    nodes, running = cluster._pools, cluster.running
    pools = (nodes.idle, nodes.lent, nodes.parked, nodes.down)
    parts = [pool.nodes for pool in pools] + [attempt.nodes for attempt in running]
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
        plan, afresh = cluster.plan, cluster.nodes._free_over_time()
        for job, held in plan.reservations.items():
            assert job.state is State.WAITING, "a reservation outlived its job's wait"
            afresh.add(held.start, held.end, -job.size)
        assert list(plan) == list(afresh), "the plan has drifted from the state"


class Validator(Agent):
    """Checks the invariants after every event."""

    def after_policy(self, cluster: Cluster, decided: bool) -> None:
        check_invariants(cluster)

    def before_policy(self, cluster: Cluster) -> None:
        check_invariants(cluster)
