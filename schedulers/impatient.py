"""Start whatever fits. Once the oldest job has waited too long, kill younger ones to make room.

It shows timers, kills and jobs with several attempts:

noctule run workloads/sample.swf --policy schedulers/impatient.py --patience 6h
"""

from noctule import Cluster, Job, Policy


class Impatient(Policy):
    def __init__(self, patience: float = 12 * 3600) -> None:
        self.patience = patience

    def on_submit(self, cluster: Cluster, job: Job) -> None:
        # Nothing may arrive or end at the moment when its patience runs out, so ask for a pass.
        if job.submit + self.patience > cluster.now:
            cluster.wake_at(job.submit + self.patience)

    def decide(self, cluster: Cluster) -> None:
        oldest = min(cluster.waiting, key=lambda job: job.submit, default=None)
        if oldest and cluster.now >= oldest.submit + self.patience:
            younger = [a.job for a in cluster.running if a.job.submit > oldest.submit]
            if cluster.free_count + sum(job.size for job in younger) >= oldest.size:
                while oldest.size > cluster.free_count:
                    # The last to start has the least to lose. Its nodes are free at once.
                    cluster.kill(younger.pop(), resubmit=True)
                cluster.start(oldest)  # under a power cap, it keeps the nodes until it has power
        for job in sorted(cluster.waiting, key=lambda job: job.submit):
            if cluster.fits(job):
                cluster.start(job)
