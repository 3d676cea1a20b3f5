"""Conservative backfilling (Mu'alem and Feitelson 2001).

Each job is promised the earliest slot that moves no other promise. When a job ends, every waiting
job in turn is lifted and placed again, so no start ever moves later. New arrivals come after that.
"""

from math import inf

from noctule.core.cluster import Cluster
from noctule.model.job import Job
from noctule.policies.base import QueuePolicy


class Conservative(QueuePolicy):
    """Conservative backfilling: a job may overtake others if it delays none of them."""

    def on_begin(self, cluster: Cluster) -> None:
        self._queue_jumped = False
        self._room_events_seen = 0

    def on_submit(self, cluster: Cluster, job: Job) -> None:
        self._queue_jumped |= job.priority < 0

    def decide(self, cluster: Cluster) -> None:
        if not cluster.queue:
            return
        plan, now = cluster.plan, cluster.now
        promises = plan.reservations
        waiting = list(self.ranking(cluster))
        starts = [promise.start for promise in promises.values()]

        # A failure, a wrong prediction or a job with priority voids the promises.
        if self._queue_jumped or plan.overbooked or min(starts, default=now) < now:
            plan.release_all()
        elif plan.room_events > self._room_events_seen:
            if inf in starts:
                for job in [job for job, promise in promises.items() if promise.start == inf]:
                    plan.release(job)
            for job in waiting:
                if job in promises:
                    plan.move_forward(job)
        self._room_events_seen, self._queue_jumped = plan.room_events, False

        overtakes = False
        for job in waiting:
            start = promises[job].start if job in promises else plan.reserve(job)
            if start == now and cluster.has_room(job):
                cluster.start(job, backfilled=overtakes)
            else:
                overtakes = True
