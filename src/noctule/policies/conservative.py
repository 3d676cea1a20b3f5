"""Conservative backfilling (Mu'alem and Feitelson 2001).

Each job is promised the earliest slot that moves no other promise. When a job ends, every waiting
job in turn is lifted and placed again, so no start ever moves later. New arrivals come after that.
With a `depth`, only so many of the first jobs have a promise, and the others start if they fit.
"""

from collections.abc import Iterator
from math import inf
from sys import maxsize

from noctule.core.cluster import Cluster
from noctule.core.policy import Placement, Predictor
from noctule.model.errors import InputError
from noctule.model.job import Job, State
from noctule.policies.base import QueuePolicy
from noctule.policies.orders import Order


class Conservative(QueuePolicy):
    """Conservative backfilling: a job may overtake others if it delays none of them."""

    def __init__(
        self,
        *,
        depth: int | None = None,
        order: str | Order = "fcfs",
        starvation: float | str | None = None,
        predictor: str | Predictor = "limit",
        placement: str | Placement = "lowest",
    ) -> None:
        super().__init__(
            order=order, starvation=starvation, predictor=predictor, placement=placement
        )
        if depth is not None and (depth < 1 or depth != int(depth)):
            raise InputError(f"--depth: {depth} is not a whole number from 1 up.")
        self._depth = int(depth or maxsize)
        self._queue.asks_the_plan = True

    def on_begin(self, cluster: Cluster) -> None:
        self._queue_jumped = False
        self._room_events_seen = 0
        self._shadow = inf

    def on_submit(self, cluster: Cluster, job: Job) -> None:
        self._queue_jumped |= job.priority < 0

    def decide(self, cluster: Cluster) -> None:
        if not cluster.queue:
            return
        plan, waiting, depth = cluster.plan, self.ranking(cluster), self._depth
        promises, now = plan.reservations, cluster.now
        promised = self._compress(cluster, waiting)
        if promised < depth:
            for job in waiting[promised:] if len(waiting) <= depth else _in_turn(waiting, promised):
                start = promises[job].start if job in promises else plan.reserve(job)
                if start == now and cluster.has_room(job):
                    cluster.start(job, backfilled=promised > 0)
                elif (promised := promised + 1) == depth:
                    break
        if promised == depth and cluster.free_count:
            self._backfill(cluster, waiting)

    def _compress(self, cluster: Cluster, waiting: list[Job]) -> int:
        """Bring the promises up to date. Gives how many of the first jobs need no further look.

        At most passes the first jobs hold all the promises and none is due. Seeing that at once
        saves a walk through the queue.
        """
        plan, depth = cluster.plan, self._depth
        holders = list(plan.reservations)
        are_first = len(holders) <= depth and holders == waiting[: len(holders)]
        if not are_first and len(waiting) > depth:
            for job in plan.reservations.keys() - waiting[:depth]:  # others have gone ahead of it
                plan.release(job)
                plan.room_events += 1
        if holders:
            # A failure, a wrong prediction or a job with priority voids the promises.
            if self._queue_jumped or plan.overbooked or plan.first_due() < cluster.now:
                plan.release_all()
            elif plan.room_events > self._room_events_seen:
                plan.release_unplaced()
                plan.compress(waiting[:depth])
        self._room_events_seen, self._queue_jumped = plan.room_events, False
        are_kept = are_first and len(plan.reservations) == len(holders)
        return len(holders) if holders and are_kept and plan.first_due() == inf else 0

    def _backfill(self, cluster: Cluster, waiting: list[Job]) -> None:
        """Start the jobs that have no promise and fit now.

        The time at which one job lacked nodes is a shadow time for the next. It rules out most of
        them with no search of the plan, in this pass and in those that follow.
        """
        plan, candidates = cluster.plan, self._queue.candidates(cluster, waiting)
        promises, now, shadow, extra = plan.reservations, cluster.now, inf, cluster.size
        if now < self._shadow < inf:
            shadow, extra = self._shadow, plan.free_at(self._shadow)
        while candidates and (job := candidates.next(cluster, shadow, extra)):
            if job.state is not State.WAITING or job in promises:
                continue
            if now + job.estimate > (lacking := plan.bottleneck(job.size)):
                self._shadow = shadow = lacking
            elif cluster.fits(job):
                cluster.start(job, backfilled=True)
            if shadow < inf:
                extra = plan.free_at(shadow)


def _in_turn(jobs: list[Job], at: int) -> Iterator[Job]:
    """Without the cost of copying a long list, which may lose each job as it starts."""
    while at < len(jobs):
        yield (job := jobs[at])
        at += at < len(jobs) and jobs[at] is job
