"""What the built-in policies share: a queue order, a predictor and a placement, as arguments."""

from math import inf

from noctule.core.cluster import Cluster
from noctule.core.policy import Placement, Policy, Predictor
from noctule.model.choices import choose
from noctule.model.job import Job
from noctule.model.units import parse_duration
from noctule.policies.orders import Order, make_order
from noctule.policies.placement import PLACEMENTS, lowest
from noctule.policies.predictors import PREDICTORS
from noctule.policies.queue import Queue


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
        limit = inf if starvation is None else parse_duration(starvation)
        self._queue = Queue(make_order(order), limit)
        self._has_own_ranking = type(self).ranking is not QueuePolicy.ranking
        self.predictor = make_predictor(predictor)
        self.placement = make_placement(placement)

    def ranking(self, cluster: Cluster) -> list[Job]:
        """The list may change as jobs start, so do not loop over it then."""
        return self._queue.jobs(cluster)

    def _start_from_head(self, cluster: Cluster) -> list[Job]:
        """Start jobs in their turn while they fit, and return those that are left, in turn."""
        jobs = cluster.queue
        if self._has_own_ranking or len(jobs) > self._queue.as_is_up_to:  # spares two calls
            jobs = self.ranking(cluster)
        while jobs and (head := jobs[0]).size <= cluster.free_count:
            if cluster.planning and not cluster.fits(head):  # a count of nodes is not all
                break
            cluster.start(head, backfilled=False)
            if jobs and jobs[0] is head:
                del jobs[0]
        return jobs
