"""Variable capacity: the number of nodes that jobs may use follows a step function."""

from itertools import pairwise
from math import inf

from noctule.core.agent import Agent
from noctule.core.cluster import Cluster
from noctule.features.energy.steps import Changes, Requeues, follow
from noctule.model.job import Attempt
from noctule.model.masks import highest, mask_of, nodes_of
from noctule.model.nodeset import NodeSet
from noctule.model.record import Span

REASON = "capacity drop"


class Capacity(Agent):
    """A drop takes sleeping nodes, then idle ones, then those of tasks, then those that are down.

    If these are too few, it shrinks the youngest jobs that can, and then kills the youngest.
    Unless a `surprise`, the plan has every step.
    """

    def __init__(self, counts: Changes, requeues: Requeues, *, surprise: bool) -> None:
        self._counts, self._requeues, self._surprise = counts, requeues, surprise
        self._taken: list[tuple[float, NodeSet]] = []
        self._away = NodeSet()
        self._due: int | None = None

    def on_begin(self, cluster: Cluster) -> None:
        self._apply(cluster, 0)
        follow(cluster, self._counts, self._note)

    def before_policy(self, cluster: Cluster) -> None:
        if (at := self._due) is not None:  # after every end of this instant
            self._due = None
            self._apply(cluster, at)

    def on_close(self, cluster: Cluster) -> None:
        self._give_back(cluster, len(self._away))

    def _note(self, at: int) -> None:
        self._due = at

    def _apply(self, cluster: Cluster, at: int) -> None:
        count = self._counts[at][1]
        if not self._surprise:
            cluster.nodes.expect_outages([])
        if (missing := cluster.size - count - len(self._away)) < 0:
            cluster.nodes.restore(self._give_back(cluster, -missing))
        while missing > 0:
            if nodes := self._spare(cluster, missing):
                cluster.nodes.withdraw(nodes, reason=REASON)
                self._taken.append((cluster.now, nodes))
                self._away |= nodes
                missing -= len(nodes)
            elif job := next(
                (a.job for a in cluster.running[::-1] if _can_spare(cluster, a)), None
            ):
                size = job.size - min(missing, cluster.carrying.spare(job))
                cluster.resize(job, size, at_once=True)
            else:
                holders = [attempt for attempt in cluster.running if attempt.nodes]
                self._requeues.kill_youngest(cluster, holders, REASON)
        if not self._surprise:
            coming = pairwise([*self._counts[at + 1 :], (inf, 0)])
            outages = [(start, end, count - later) for (start, later), (end, _) in coming]
            cluster.nodes.expect_outages(outages)

    def _spare(self, cluster: Cluster, count: int) -> NodeSet:
        nodes = (
            cluster.nodes.parked
            or cluster.nodes.idle
            or cluster.free_nodes
            or cluster.nodes.down - self._away
        )
        return nodes_of(highest(mask_of(nodes), count))

    def _give_back(self, cluster: Cluster, count: int) -> NodeSet:
        back = self._away.lowest(count)
        self._away -= back
        for since, nodes in self._taken:
            if since < cluster.now and (part := nodes & back):
                cluster.record.spans.append(Span(since, cluster.now, part, "down"))
        self._taken = [(since, left) for since, nodes in self._taken if (left := nodes - back)]
        return back


def _can_spare(cluster: Cluster, attempt: Attempt) -> bool:
    return cluster.carrying.spare(attempt.job) > 0 and not attempt.nodes & cluster.nodes.leaving
