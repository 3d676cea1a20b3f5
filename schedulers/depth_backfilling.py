"""Backfill around the first `depth` jobs that wait. At depth 1 this is EASY.

It shows the plan, which holds the number of free nodes at every time to come:

noctule run workloads/sample.swf --policy schedulers/depth_backfilling.py --depth 4
"""

from noctule import Cluster, Policy


class DepthBackfilling(Policy):
    def __init__(self, depth: int = 2) -> None:
        self.depth = depth

    def decide(self, cluster: Cluster) -> None:
        # The cluster keeps running jobs in the plan. Reservations are ours: make them afresh.
        plan = cluster.plan
        plan.release_all()
        passed_over = 0
        for job in cluster.waiting:
            # A job fits if its nodes are free now, and it would move no reservation.
            if cluster.fits(job):
                cluster.start(job, backfilled=passed_over > 0)
                continue
            if passed_over < self.depth:
                plan.reserve(job)  # at its earliest start, given all that is planned so far
            passed_over += 1
