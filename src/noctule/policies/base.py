"""What the built-in policies share: a queue order, a predictor and a placement, as arguments."""

from collections.abc import Sequence
from math import inf

from noctule.core.cluster import Cluster
from noctule.core.policy import Placement, Policy, Predictor
from noctule.model.choices import choose
from noctule.model.job import Job
from noctule.model.units import parse_duration
from noctule.policies.orders import Order, arrival, make_order
from noctule.policies.placement import PLACEMENTS, lowest
from noctule.policies.predictors import PREDICTORS


def make_predictor(predictor: str | Predictor) -> Predictor | None:
    """None stands for the user's limit, which needs no work."""
    if isinstance(predictor, str):
        predictor = choose("predictor", predictor, PREDICTORS)()
    return None if type(predictor) is Predictor else predictor


def make_placement(placement: str | Placement) -> Placement | None:
    """None stands for the lowest ids, which the cluster picks faster by itself."""
    if isinstance(placement, str):
        placement = choose("placement", placement, PLACEMENTS)
    return None if placement is lowest else placement


class QueuePolicy(Policy):
    """A policy that ranks its queue.

    Jobs that an agent gave a priority go first. Then come those that have waited longer than
    `starvation`, in the order of arrival, and then the rest by `order`.
    """

    def __init__(
        self,
        *,
        order: str | Order = "fcfs",
        starvation: float | str | None = None,
        predictor: str | Predictor = "limit",
        placement: str | Placement = "lowest",
    ) -> None:
        self._order = make_order(order)
        self._starvation = inf if starvation is None else parse_duration(starvation)
        self.predictor = make_predictor(predictor)
        self.placement = make_placement(placement)

    def ranking(self, cluster: Cluster) -> Sequence[Job]:
        """In arrival order this is the cluster's own queue, which changes as jobs start."""
        queue, order = cluster.queue, self._order
        if order is arrival or len(queue) < 2:
            return queue
        starved_before = cluster.now - self._starvation

        def place(job: Job) -> tuple[int, float]:
            ahead = job.priority < 0 or job.submit < starved_before
            return 2 * job.priority - ahead, 0.0 if ahead else order(job, cluster)

        return sorted(queue, key=place)

    def _start_from_head(self, cluster: Cluster) -> Sequence[Job]:
        """Start jobs in their turn while they fit, and return those that are left, in turn."""
        jobs = self.ranking(cluster)
        if jobs is cluster.queue:
            while jobs and cluster.fits(jobs[0]):
                cluster.start(jobs[0], backfilled=False)
            return jobs
        for started, job in enumerate(jobs):
            if not cluster.fits(job):
                return jobs[started:]
            cluster.start(job, backfilled=False)
        return ()
