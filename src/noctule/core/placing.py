"""Whether a job may start, and on which nodes: those that the policy names, or its placement's."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING, Protocol

from msgspec.structs import replace

from noctule.core.node_plan import NodePlan
from noctule.model.errors import DecisionError
from noctule.model.job import Job, State
from noctule.model.masks import Mask, lowest, nodes_of
from noctule.model.nodeset import NodeSet

if TYPE_CHECKING:
    from noctule.core.cluster import Cluster


class Chooser(Protocol):
    """Places the jobs for which not all free nodes will do, where the plan only counts nodes."""

    def nodes_for(self, cluster: Cluster, job: Job) -> NodeSet | None:
        """The best of the free nodes. None leaves the job to the placement."""

    def has_room(self, cluster: Cluster, job: Job) -> bool:
        """Whether those will do."""


def choose_nodes(
    cluster: Cluster, job: Job, asked: NodeSet | str | Iterable[int] | None
) -> NodeSet:
    """Checked, and not yet taken."""
    by_node = cluster._plan.by_node
    if asked is None:
        if by_node and cluster._placement is None:
            return nodes_of(lowest(_open_nodes(cluster, by_node, job), job.size))
        asked = _place(cluster, job)
    refusal = f"cannot start job {job.id}, of size {job.size}, on nodes"
    try:
        nodes = NodeSet(asked)
    except (TypeError, ValueError) as error:
        raise DecisionError(f"{refusal} {asked!r}: {error}.") from None
    if len(nodes) != job.size:
        raise DecisionError(f"{refusal} {nodes}: that is {len(nodes)} of them.")
    free = cluster.nodes.fitting(job)
    if taken := nodes - free:
        unknown = taken - NodeSet(range(cluster.size))
        fault = (
            f"there is no node {unknown}"
            if unknown
            else f"{taken} is not free{' for it' * bool(by_node)}"
        )
        raise DecisionError(f"{refusal} {nodes}: {fault} (free: {free}).")
    return nodes


def _place(cluster: Cluster, job: Job) -> NodeSet:
    """A job that needs sleeping nodes takes all others, and the placement picks the rest."""
    pools, placement = cluster._pools, cluster._placement or _lowest
    if not job.size:  # data staging
        return NodeSet()
    if by_node := cluster._plan.by_node:
        return placement(job, nodes_of(_open_nodes(cluster, by_node, job)), cluster)
    if job.size <= len(offered := pools.offered):
        return placement(job, offered, cluster)
    missing, parked = job.size - (cluster.free_count - pools.parked.count), pools.parked.nodes
    if missing <= 0:
        return pools.pick_beyond_idle(job.size)
    woken = placement(replace(job, size=missing), parked, cluster)
    return cluster.free_nodes - parked | NodeSet(woken)


def _open_nodes(cluster: Cluster, by_node: NodePlan, job: Job) -> Mask:
    """Those on which the job moves no reservation, unless the policy has disregarded them."""
    cluster.plan.release(job)
    shape = by_node.shares.shape_of(job)
    nodes = by_node.open_to(shape, cluster.now, job.estimate)
    return nodes if nodes.bit_count() >= job.size else by_node.shares.fitting(shape)


def _lowest(job: Job, free: NodeSet, cluster: Cluster) -> NodeSet:
    return free.lowest(job.size)


def check_start(cluster: Cluster, job: Job, limit: float | None) -> None:
    if job.state is not State.WAITING:
        raise DecisionError(f"cannot start job {job.id}: it is {job.state}, not waiting.")
    if job.size > cluster.free_count:
        raise DecisionError(
            f"cannot start job {job.id}: it needs {job.size} nodes and {cluster.free_count} "
            f"are free ({str(cluster.free_nodes) or 'none'})."
        )
    if cluster._checks_needs and (lacking := cluster.plan.lacking(job)):
        raise DecisionError(
            f"cannot start job {job.id}, which needs {dict(job.needs) or 'whole nodes'}: there "
            f"are not enough {lacking}. Ask cluster.fits(job) first."
        )
    if limit is not None and not limit > 0:
        raise DecisionError(f"cannot start job {job.id} with a limit of {limit} s.")
