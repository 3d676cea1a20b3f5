"""EASY backfilling (Lifka 1995; Mu'alem and Feitelson 2001).

Start jobs in their turn. When the head of the queue does not fit, find its shadow time, at which
enough running jobs will have ended, and the extra nodes that it leaves free then. Another job may
start now if it ends by the shadow time, or if it uses only extra nodes.
"""

from collections.abc import Mapping
from math import inf

from noctule.core.cluster import Cluster
from noctule.core.policy import Placement, Predictor
from noctule.model.job import Job
from noctule.policies.base import QueuePolicy
from noctule.policies.orders import Order, make_order
from noctule.policies.queue import BackfillQueue

NEVER = 1.7e308
"""The shadow time behind jobs without a limit. Any job with a limit ends before it."""


class Easy(QueuePolicy):
    """EASY backfilling: a job may overtake others if it does not delay the head of the queue."""

    def __init__(
        self,
        *,
        order: str | Order = "fcfs",
        backfill_order: str | Order | None = None,
        starvation: float | str | None = None,
        predictor: str | Predictor = "limit",
        placement: str | Placement = "lowest",
    ) -> None:
        super().__init__(
            order=order, starvation=starvation, predictor=predictor, placement=placement
        )
        self._behind = BackfillQueue(make_order(backfill_order)) if backfill_order else self._queue

    def decide(self, cluster: Cluster) -> None:
        if cluster.planning:
            cluster.drop_promises()
        if not cluster.queue or not (waiting := self._start_from_head(cluster)):
            return
        head = waiting[0]
        may_backfill = cluster.free_count and len(waiting) > 1
        candidates = self._behind.candidates(cluster, waiting) if may_backfill else None
        if not (candidates or cluster.plan_is_read):
            return
        shadow, extra = reserve(cluster, head)
        while candidates and (job := candidates.next(cluster, shadow, extra)):
            if not cluster.planning or (job is not head and cluster.fits(job)):
                cluster.start(job, backfilled=True)
                if cluster.now + job.estimate > shadow and cluster.nodes.are_counted:
                    extra -= job.size

    def promises(self, cluster: Cluster) -> Mapping[Job, float]:
        if not cluster.queue or (cluster.planning and cluster.plan.reservations):
            return super().promises(cluster)
        head = self.ranking(cluster)[0]
        shadow = (
            cluster.plan.earliest_start(head) if cluster.planning else reserve(cluster, head)[0]
        )
        return {head: inf if shadow == NEVER else shadow}


def reserve(cluster: Cluster, head: Job) -> tuple[float, int]:
    """The head's shadow time, and the extra nodes."""
    if cluster.planning:  # the plan may also hold outages, pools, wake-ups and shared nodes
        shadow = cluster.plan.reserve(head)
        return shadow, cluster.plan.widest_at(shadow)
    shadow, extra = inf, cluster.free_count - head.size
    for end, _, size, _ in cluster.releases:
        if extra >= 0 and end > shadow:
            break
        shadow, extra = end, extra + size
    # With no start in sight, the head needs every node that is free now.
    return (shadow, extra) if extra >= 0 and shadow < inf else (NEVER, 0)
