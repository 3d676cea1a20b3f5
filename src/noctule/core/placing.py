"""Which nodes a starting job gets: those that the policy names, or those of its placement."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING

from msgspec.structs import replace

from noctule.model.errors import DecisionError
from noctule.model.job import Job
from noctule.model.nodeset import NodeSet

if TYPE_CHECKING:
    from noctule.core.cluster import Cluster


def choose_nodes(
    cluster: Cluster, job: Job, asked: NodeSet | str | Iterable[int] | None
) -> NodeSet:
    """Checked, and not yet taken."""
    if asked is None:
        asked = _place(cluster, job)
    refusal = f"cannot start job {job.id}, of size {job.size}, on nodes"
    try:
        nodes = NodeSet(asked)
    except (TypeError, ValueError) as error:
        raise DecisionError(f"{refusal} {asked!r}: {error}.") from None
    if len(nodes) != job.size:
        raise DecisionError(f"{refusal} {nodes}: that is {len(nodes)} of them.")
    if taken := nodes - cluster.free_nodes:
        unknown = taken - NodeSet(range(cluster.size))
        fault = f"there is no node {unknown}" if unknown else f"{taken} is not free"
        raise DecisionError(f"{refusal} {nodes}: {fault} (free: {cluster.free_nodes}).")
    return nodes


def _place(cluster: Cluster, job: Job) -> NodeSet:
    """A job that needs sleeping nodes takes all others, and the placement picks the rest."""
    pools, placement = cluster._pools, cluster._placement or _lowest
    if not job.size:  # data staging
        return NodeSet()
    if job.size <= len(offered := pools.offered):
        return placement(job, offered, cluster)
    missing, parked = job.size - (cluster.free_count - pools.parked.count), pools.parked.nodes
    if missing <= 0:
        return pools.pick_beyond_idle(job.size)
    woken = placement(replace(job, size=missing), parked, cluster)
    return cluster.free_nodes - parked | NodeSet(woken)


def _lowest(job: Job, free: NodeSet, cluster: Cluster) -> NodeSet:
    return free.lowest(job.size)
