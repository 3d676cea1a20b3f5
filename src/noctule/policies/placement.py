"""Placements: which of the free nodes a job gets. They never decide whether it starts."""

from heapq import nsmallest

from noctule.core.cluster import Cluster
from noctule.core.policy import Placement
from noctule.model.job import Job
from noctule.model.nodeset import NodeSet


def lowest(job: Job, free: NodeSet, cluster: Cluster) -> NodeSet:
    """The lowest ids."""
    return free.lowest(job.size)


def compact(job: Job, free: NodeSet, cluster: Cluster) -> NodeSet:
    """The fewest fragments: the tightest run of ids that fits, after the longest runs if none."""
    runs = sorted((high - low, low) for low, high in free.intervals())
    parts, needed = [], job.size
    while runs[-1][0] < needed:
        length, low = runs.pop()
        parts.append(NodeSet(range(low, low + length)))
        needed -= length
    low = next(low for length, low in runs if length >= needed)
    return NodeSet.union_of([*parts, NodeSet(range(low, low + needed))])


def fastest(job: Job, free: NodeSet, cluster: Cluster) -> NodeSet:
    """The fastest hosts, then the lowest ids."""
    hosts = cluster.platform.hosts
    return NodeSet(nsmallest(job.size, free, key=lambda node: -hosts[node].speed))


PLACEMENTS: dict[str, Placement] = {"lowest": lowest, "compact": compact, "fastest": fastest}
