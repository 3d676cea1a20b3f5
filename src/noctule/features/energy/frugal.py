"""On mixed servers, the jobs that the cap leaves room for only on the nodes that draw least.

The plan counts nodes and does not name them, so it prices a waiting job on the hungriest ones. A
job for which that price is beyond the cap gets the most frugal free nodes, and is priced on them.
Its reservation takes all the power, which is free only when those nodes are too.
"""

from bisect import bisect_left
from collections.abc import Sequence

from noctule.core.cluster import Cluster
from noctule.core.holds import Hold
from noctule.features.energy.budget import Budget, Option
from noctule.features.energy.hardware import Draw, Hardware
from noctule.features.energy.steps import REQUEUED_PRIORITY, Changes
from noctule.model.job import Job, State
from noctule.model.masks import Mask, mask_of, nodes_of
from noctule.model.nodeset import NodeSet


class Frugal:
    """`away` nodes are beyond the last capacity, and may be any.

    Attributes:
        jobs: By number, the jobs that need such nodes, with their slowest level.
        aside: The holds of those that wait for better nodes to come free.
    """

    def __init__(self, budget: Budget, hardware: Hardware, limits: Changes, away: int) -> None:
        self._budget, self._all, self._away = budget, hardware.all, away
        self._limits, self._last = sorted({limit for _, limit in limits}), limits[-1][1]
        self.jobs: dict[int, int] = {}
        self.aside: list[Hold] = []

    def reprice(self, job: Job, options: Sequence[Option]) -> Sequence[Option]:
        """The options by which the job is planned, from those on the hungriest nodes."""
        self.jobs.pop(job.number, None)
        if options[-1].waking <= self._last:
            return options
        draw, limits = self._budget.waking[options[-1].level], self._limits
        away = draw.least_of(self._all, min(self._away, self._all.bit_count() - job.size))
        best = self._budget.priced(options, draw.least_of(self._all ^ away, job.size))
        if best[-1].waking == options[-1].waking or best[-1].waking > limits[-1]:
            return options
        self.jobs[job.number] = options[-1].level
        return [
            worst._replace(running=min(worst.running, most), waking=min(worst.waking, most))
            for worst, least in zip(options, best, strict=True)
            if least.waking <= limits[-1]
            for most in [limits[bisect_left(limits, least.waking)]]
        ]

    def best_free(self, cluster: Cluster, job: Job) -> Mask:
        """Among equals, awake nodes come first."""
        free, parked = mask_of(cluster.free_nodes), mask_of(cluster.nodes.parked)
        return self._draw(job).least_of(free, job.size, last=parked)

    def nodes_for(self, cluster: Cluster, job: Job) -> NodeSet | None:
        is_mine = job.number in self.jobs and job.size <= cluster.free_count
        return nodes_of(self.best_free(cluster, job)) if is_mine else None

    def has_room(self, cluster: Cluster, job: Job) -> bool:
        return job.number not in self.jobs or not self.is_beyond(job, self.best_free(cluster, job))

    def is_beyond(self, job: Job, mask: Mask) -> bool:
        """Whether the present cap rules out these nodes for such a job, whatever else runs."""
        return job.number in self.jobs and self._draw(job).of(mask) > self._budget.limit

    def set_aside(self, cluster: Cluster, job: Job) -> None:
        """A policy has started it on such nodes, and they may be what another one needs."""
        cluster.kill(job, resubmit=True, priority=REQUEUED_PRIORITY, reason="power cap")
        if job.state is State.WAITING:
            self.aside.append(cluster.hold(job))

    def bring_back(self, cluster: Cluster) -> None:
        for hold in self.aside.copy():
            if hold.job.state is not State.HELD or cluster.has_room(hold.job):
                self.aside.remove(hold)
                hold.release()

    def _draw(self, job: Job) -> Draw:
        return self._budget.waking[self.jobs[job.number]]
