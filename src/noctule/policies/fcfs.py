"""First come, first served."""

from noctule.core.cluster import Cluster
from noctule.policies.base import QueuePolicy


class Fcfs(QueuePolicy):
    """Start jobs from the head of the queue, and stop at the first that does not fit."""

    def decide(self, cluster: Cluster) -> None:
        cluster.drop_promises()
        waiting = self._start_from_head(cluster)
        if waiting and cluster.planning:  # so that late agents do not delay the head
            cluster.plan.reserve(waiting[0])
