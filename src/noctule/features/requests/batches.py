"""The scheduler of Gainaru, Pallez, Sun and Raghavan (ICPP 2019), which holds its dates.

No start moves forward when a job ends early, so a long request wastes nodes. That is the regime in
which speculative requests pay; under EASY, a long request is free.
"""

from itertools import islice
from math import inf

from noctule.core.cluster import Cluster
from noctule.core.policy import Policy
from noctule.model.errors import InputError
from noctule.model.job import Job


class Batches(Policy):
    """Batches of jobs get fixed dates, largest area first. Other jobs only fill the holes."""

    def __init__(self, batch_size: int = 100) -> None:
        if not isinstance(batch_size, int) or isinstance(batch_size, bool) or batch_size < 1:
            raise InputError(f"--batch-size: {batch_size!r} is no count of jobs; give 1 or more.")
        self.batch_size = batch_size

    def on_begin(self, cluster: Cluster) -> None:
        self._alarm = -inf

    def decide(self, cluster: Cluster) -> None:
        plan, now = cluster.plan, cluster.now
        dates = plan.reservations
        # A failure, or a job that outran its estimate, voids the dates. The order stays.
        if plan.overbooked or any(held.start < now for held in dates.values()):
            placed = sorted(dates, key=dates.__getitem__)
            plan.release_all()
            self._place(cluster, placed)
        if not dates and not cluster.running:
            self._place(cluster, self._next_batch(cluster))
        self._place(cluster, self._next_batch(cluster), batch_end(cluster))

        overtakes = False
        for job in cluster.waiting:
            if job in dates and dates[job].start == now and cluster.has_room(job):
                cluster.start(job, backfilled=overtakes)
            else:
                overtakes = True
        soonest = min((held.start for held in dates.values() if held.start > now), default=inf)
        if soonest not in (inf, self._alarm):
            self._alarm = soonest
            cluster.wake_at(soonest)

    def _next_batch(self, cluster: Cluster) -> list[Job]:
        """The oldest jobs that have no date. One that an agent gave a priority goes first."""
        dates = cluster.plan.reservations
        oldest = islice((job for job in cluster.queue if job not in dates), self.batch_size)
        return sorted(oldest, key=lambda job: (job.priority, -job.size * job.estimate))

    def _place(self, cluster: Cluster, jobs: list[Job], end: float = inf) -> None:
        """Give each its earliest date, if it would then be over by `end`."""
        plan = cluster.plan
        for job in jobs:
            if cluster.now + job.estimate <= end:
                start = plan.reserve(job)
                if start == inf or plan.reservations[job].end > end:
                    plan.release(job)


def batch_end(cluster: Cluster) -> float:
    """When the last job that runs or has a date is planned to end."""
    dated = (held.end for held in cluster.plan.reservations.values())
    return max((*dated, *(each.expected_end for each in cluster.running)), default=cluster.now)
