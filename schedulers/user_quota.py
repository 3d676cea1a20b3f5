"""No user holds more than a share of the machine, unless a single job of theirs needs more.

The constructor's arguments are settings like any other:

noctule run workloads/sample.swf --policy schedulers/user_quota.py --share 0.25
"""

from collections import Counter

from noctule import Cluster, Policy


class UserQuota(Policy):
    def __init__(self, share: float = 0.5) -> None:
        self.share = share

    def decide(self, cluster: Cluster) -> None:
        held: Counter[str | None] = Counter()
        for attempt in cluster.running:
            held[attempt.job.user] += attempt.job.size
        for job in cluster.waiting:
            if held[job.user] and held[job.user] + job.size > self.share * cluster.size:
                # `noctule explain` shows the reason, and the summary shows the counter.
                cluster.explain(job, f"user {job.user} already holds {held[job.user]} nodes")
                cluster.counters["held_back"] += 1
            elif cluster.fits(job):
                cluster.start(job)
                held[job.user] += job.size
