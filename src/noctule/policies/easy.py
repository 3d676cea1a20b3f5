"""EASY backfilling (Lifka 1995; Mu'alem and Feitelson 2001).

Start jobs in their turn. When the head of the queue does not fit, find its shadow time, at which
enough running jobs will have ended, and the extra nodes that it leaves free then. Another job may
start now if it ends by the shadow time, or if it uses only extra nodes.
"""

from collections.abc import Mapping, Sequence
from math import inf

from noctule.core.cluster import Cluster
from noctule.core.policy import Placement, Predictor
from noctule.model.job import Job
from noctule.policies.base import QueuePolicy
from noctule.policies.long_queue import LongQueue
from noctule.policies.orders import Order, arrival, make_order

NEVER = 1.7e308
"""The shadow time behind jobs without a limit. Any job with a limit ends before it."""


def shadow_and_extra(cluster: Cluster, head: Job) -> tuple[float, int]:
    extra = cluster.free_count - head.size
    shadow = inf
    for end, _, size, _ in cluster.releases:
        if extra >= 0 and end > shadow:
            break
        extra += size
        shadow = end
    # With no start in sight, the head needs every node that is free now.
    return (shadow, extra) if extra >= 0 and shadow < inf else (NEVER, 0)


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
        self._backfill_order = None if backfill_order is None else make_order(backfill_order)

    def on_begin(self, cluster: Cluster) -> None:
        in_arrival_order = self._order is arrival and self._backfill_order in (None, arrival)
        self._long_queue = LongQueue(cluster) if in_arrival_order else None
        self._last_pass: tuple[int, Job | None, int] = (0, None, 0)

    def decide(self, cluster: Cluster) -> None:
        if cluster.planning:
            return self._decide_on_plan(cluster)
        if not (waiting := cluster.queue):
            return
        if self._order is arrival:  # `_start_from_head` without its calls: a sixth of the loop
            while waiting and waiting[0].size <= cluster.free_count:
                cluster.start(waiting[0], backfilled=False)
        else:
            waiting = self._start_from_head(cluster)
        if not (free := cluster.free_count) or len(waiting) < 2:
            return
        if self._long_queue and self._long_queue.is_worth_it(len(waiting)):
            return self._long_queue.backfill(*shadow_and_extra(cluster, waiting[0]))
        if not (candidates := [job for job in waiting if job.size <= free]):
            return
        now, (shadow, extra) = cluster.now, shadow_and_extra(cluster, waiting[0])
        for job in self._in_backfill_order(candidates, cluster):
            if job.size > free:
                continue
            if now + job.estimate > shadow:
                if job.size > extra:
                    continue
                extra -= job.size
            cluster.start(job, backfilled=True)
            free -= job.size

    def promises(self, cluster: Cluster) -> Mapping[Job, float]:
        if not cluster.queue or (cluster.planning and cluster.plan.reservations):
            return super().promises(cluster)
        head = self.ranking(cluster)[0]
        if cluster.planning:
            return {head: cluster.plan.earliest_start(head)}
        shadow, _ = shadow_and_extra(cluster, head)
        return {head: inf if shadow == NEVER else shadow}

    def _decide_on_plan(self, cluster: Cluster) -> None:
        """The same rule, for a plan that may also hold outages, power or wake-up times."""
        if not (waiting := cluster.queue):
            return
        plan = cluster.plan
        openings, head, tried = self._last_pass
        if not (plan.openings == openings and waiting[0] is head):
            openings, tried = plan.openings, 0
            if plan.reservations:
                plan.release_all()
            if self._order is not arrival:
                waiting = self._start_from_head(cluster)
            else:
                while waiting and waiting[0].size <= cluster.free_count and plan.fits(waiting[0]):
                    cluster.start(waiting[0], backfilled=False)
            if not waiting:
                return
        # Otherwise nothing has made room since, and only the jobs that have arrived can start.
        head, free = waiting[0], cluster.free_count
        behind = waiting[1:] if free else ()
        candidates = [job for job in behind if job.size <= free and job.rank > tried]
        if candidates or cluster.plan_is_read:
            shadow = held.start if (held := plan.reservations.get(head)) else plan.reserve(head)
            now, extra = cluster.now, plan.free_at(shadow)  # cheaper than asking the plan for each
            candidates = [j for j in candidates if j.size <= extra or now + j.estimate <= shadow]
            for job in self._in_backfill_order(candidates, cluster):
                if job.size <= cluster.free_count and plan.fits(job):
                    cluster.start(job, backfilled=True)
        if self._long_queue and not cluster.plan_is_read:  # in arrival order, and left alone
            self._last_pass = openings, head, waiting[-1].rank

    def _in_backfill_order(self, jobs: list[Job], cluster: Cluster) -> Sequence[Job]:
        if (order := self._backfill_order) is None:
            return jobs
        return sorted(jobs, key=lambda job: (job.priority, order(job, cluster), job.rank))
