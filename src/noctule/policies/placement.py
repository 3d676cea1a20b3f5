"""Placements: which of the free nodes a job gets. They never decide whether it starts."""

from heapq import nlargest, nsmallest

from noctule.core.cluster import Cluster
from noctule.core.policy import Placement
from noctule.model.job import Job, spec_of
from noctule.model.nodeset import NodeSet
from noctule.model.power import kinds_of_hosts
from noctule.model.profiles import Delay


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


def least_energy(job: Job, free: NodeSet, cluster: Cluster) -> NodeSet:
    """The hosts on which the job is predicted to use least energy, then the lowest ids.

    A run time is the same on any host, so the lowest busy power wins. Flops last as long as the
    slowest host needs, so each speed is tried as the slowest.
    """
    kinds = [(kind, nodes & free) for kind, nodes in kinds_of_hosts(cluster.platform)]
    timed = isinstance(spec_of(job).profile, Delay)
    choices = []
    for slowest in [0.0] if timed else {kind.speed for kind, _ in kinds}:
        taken, watts = NodeSet(), 0.0
        for kind, nodes in kinds:
            if kind.speed >= slowest:
                part = nodes.lowest(job.size - len(taken))
                taken, watts = taken | part, watts + kind.busy_watts * len(part)
        if len(taken) == job.size:
            choices.append((watts / (slowest or 1.0), taken.bounds))
    return NodeSet.from_bounds(min(choices)[1])


def best_fit(job: Job, free: NodeSet, cluster: Cluster) -> NodeSet:
    """The shared nodes with the fewest GPUs left, then the fewest cores, then the least memory."""
    return NodeSet(nsmallest(job.size, free, key=lambda node: _left(cluster, node)))


def spread(job: Job, free: NodeSet, cluster: Cluster) -> NodeSet:
    """The shared nodes with the most GPUs left if the job needs any, then cores, then memory."""
    first = 0 if "gpus" in job.needs else 1
    return NodeSet(nlargest(job.size, free, key=lambda node: _left(cluster, node)[first:]))


def _left(cluster: Cluster, node: int) -> list[float]:
    left = cluster.nodes.left_on(node)
    return [left.get(name, 0.0) for name in ("gpus", "cores", "memory")]


PLACEMENTS: dict[str, Placement] = {
    "lowest": lowest,
    "compact": compact,
    "fastest": fastest,
    "energy": least_energy,
    "best-fit": best_fit,
    "spread": spread,
}
