"""The nodes that were down or draining."""

from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from functools import partial

from noctule.core.agent import Agent
from noctule.core.cluster import Cluster
from noctule.features.slurm.site import Period
from noctule.formats.node_lists import expand
from noctule.model.masks import Mask, members, nodes_of
from noctule.model.workload import JobSpec

_CLEAN_UP = 60.0
"""Seconds between a job's end and the event of the node that it leaves drained."""


class Downtime(Agent):
    """A node finishes its jobs and takes no more."""

    def __init__(self, down: Sequence[tuple[float, Mask]]) -> None:
        self._down, self._now_down = down, 0

    def on_begin(self, cluster: Cluster) -> None:
        for time, nodes in self._down:
            cluster.call_at(max(time, cluster.now), partial(self._change, cluster, nodes))

    def _change(self, cluster: Cluster, down: Mask) -> None:
        if leaving := down & ~self._now_down:
            cluster.nodes.withdraw(nodes_of(leaving))
        if returning := self._now_down & ~down:
            cluster.nodes.restore(nodes_of(returning))
        self._now_down = down


def down_over_time(periods: Sequence[Period]) -> list[tuple[float, Mask]]:
    """From each time on, the nodes that are down. A node's periods may overlap."""
    steps: dict[float, Counter[int]] = defaultdict(Counter)
    for start, end, nodes, _ in periods:
        steps[start].update(members(nodes))
        steps[end].subtract(members(nodes))
    depth: Counter[int] = Counter()
    found, down = [], 0
    for time in sorted(steps):
        for node, step in steps[time].items():
            depth[node] += step
            down = down & ~(1 << node) | (depth[node] > 0) << node
        found.append((time, down))
    return found


def drained_earlier(
    periods: Sequence[Period], jobs: Sequence[JobSpec], ids: Mapping[str, int]
) -> list[Period]:
    """Slurm logs a drain once the node is empty. Ours begins just after the node's last start."""
    if not any("dr" in period.name for period in periods):
        return list(periods)
    stays: dict[int | None, list[tuple[float, float]]] = defaultdict(list)
    for job in sorted(jobs, key=lambda job: job.recorded_start):
        for name in expand(job.recorded_nodes or ""):
            start = job.recorded_start
            stays[ids.get(name)].append((start, start + (job.runtime or 0.0)))
    moved = []
    for period in periods:
        for node in members(period.nodes):
            start, before = period.start, stays[node][: bisect_left(stays[node], (period.start,))]
            if "dr" in period.name and any(end >= start - _CLEAN_UP for _, end in before):
                start = min(start, before[-1][0] + 1)
            moved.append(period._replace(start=start, nodes=1 << node))
    return moved
