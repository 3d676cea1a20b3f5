"""Backfill the smallest users of the burst buffer first, around a reservation of nodes and bytes.

The buffer is a pool, and a job's need is its column `burst_buffer`:

noctule run workloads/burst-buffer.csv --nodes 8 --pool burst_buffer=10TB \\
    --policy schedulers/burst_buffer.py

With `--reserve false`, a stream of small jobs keeps a job that needs the whole buffer waiting.
"""

from noctule import Cluster, Policy


class BurstBuffer(Policy):
    def __init__(self, reserve: bool = True) -> None:
        self.reserve = reserve

    def decide(self, cluster: Cluster) -> None:
        cluster.plan.release_all()
        queue = cluster.waiting
        # `fits` asks for the job's nodes and for its part of every pool.
        while queue and cluster.fits(queue[0]):
            cluster.start(queue.pop(0), backfilled=False)
        if queue and self.reserve:
            cluster.plan.reserve(queue[0])  # from when its nodes and its bytes are both free
        for job in sorted(queue[1:], key=lambda job: job.needs.get("burst_buffer", 0)):
            if cluster.fits(job):
                cluster.start(job, backfilled=True)
