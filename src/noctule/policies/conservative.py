"""Conservative backfilling (Mu'alem and Feitelson 2001).

Each job is promised the earliest slot that moves no other promise. When a job ends, every waiting
job in turn is lifted and placed again, so no start ever moves later. New arrivals come after that.
With a `depth`, only so many of the first jobs have a promise, and the others start if they fit.
"""

from collections.abc import Iterator, Sequence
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

    def on_submit(self, cluster: Cluster, job: Job) -> None:
        self._queue_jumped |= job.priority < 0

    def decide(self, cluster: Cluster) -> None:
        if not cluster.queue:
            return
        plan, waiting = cluster.plan, self.ranking(cluster)
        promises = plan.reservations
        self._compress(cluster, waiting[: self._depth])
        now, promised = cluster.now, 0
        for job in waiting.copy() if len(waiting) <= self._depth else _in_turn(waiting):
            start = promises[job].start if job in promises else plan.reserve(job)
            if start == now and cluster.has_room(job):
                cluster.start(job, backfilled=promised > 0)
            elif (promised := promised + 1) == self._depth:
                return self._backfill(cluster, waiting) if cluster.free_count else None

    def _compress(self, cluster: Cluster, first: Sequence[Job]) -> None:
        plan = cluster.plan
        promises = plan.reservations
        if len(first) < len(cluster.queue):
            for job in promises.keys() - first:  # other jobs have gone ahead of these
                plan.release(job)
                plan.room_events += 1
        starts = [promise.start for promise in promises.values()]
        # A failure, a wrong prediction or a job with priority voids the promises.
        if self._queue_jumped or plan.overbooked or min(starts, default=inf) < cluster.now:
            plan.release_all()
        elif plan.room_events > self._room_events_seen:
            if inf in starts:
                for job in [job for job, promise in promises.items() if promise.start == inf]:
                    plan.release(job)
            for job in first:
                if job in promises:
                    plan.move_forward(job)
        self._room_events_seen, self._queue_jumped = plan.room_events, False

    def _backfill(self, cluster: Cluster, waiting: list[Job]) -> None:
        promises, candidates = cluster.plan.reservations, self._queue.candidates(cluster, waiting)
        while candidates and (job := candidates.next(cluster, inf, cluster.size)):
            if job.state is State.WAITING and job not in promises and cluster.fits(job):
                cluster.start(job, backfilled=True)


def _in_turn(jobs: list[Job]) -> Iterator[Job]:
    """Without the cost of copying a long list, which may lose each job as it starts."""
    at = 0
    while at < len(jobs):
        yield (job := jobs[at])
        at += jobs[at : at + 1] == [job]
