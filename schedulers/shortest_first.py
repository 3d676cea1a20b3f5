"""Start every job that fits, the shortest limit first. Wide jobs may wait for a long time.

noctule run workloads/sample.swf --policy schedulers/shortest_first.py
"""

from noctule import Cluster, Policy


class ShortestFirst(Policy):
    def decide(self, cluster: Cluster) -> None:
        # Called whenever a job has arrived or ended. `walltime` is the limit that the user asked
        # for: like a real scheduler, a policy never sees how long a job will really run.
        for job in sorted(cluster.waiting, key=lambda job: job.walltime):
            if job.size <= cluster.free_count:
                cluster.start(job)
