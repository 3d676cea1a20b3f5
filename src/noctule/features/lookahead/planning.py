"""Plan-based scheduling (Kopanski and Rzadca 2021).

Each permutation of the queue gives a plan: every job in turn takes the earliest slot that its nodes
and pools allow. The scheduler searches for the plan with the least sum of squared waits, and starts
the jobs that this plan starts now. It tries every permutation of up to five jobs. For more, it
anneals from the best of nine sorted orders, at a temperature set by how much those differ.
"""

from collections.abc import Callable, Iterator, Sequence
from itertools import permutations
from math import exp
from random import Random

from noctule.core.cluster import Cluster
from noctule.core.policy import Policy
from noctule.features.lookahead.cost import checked_exponent, cost_of
from noctule.model.errors import InputError
from noctule.model.job import Job
from noctule.model.needs import RESOURCES
from noctule.model.seeds import stream_seed

_EXHAUSTIVE_UP_TO = 5
_COOLING, _TEMPERATURES, _SWAPS_AT_EACH = 0.9, 30, 6


class PlanBased(Policy):
    """Search orders of the queue for the plan with the least sum of squared waits."""

    def __init__(self, depth: int = 32, exponent: float = 2.0) -> None:
        if depth < 1:
            raise InputError(f"--depth: {depth} is not a whole number from 1 up.")
        self._depth, self._exponent = depth, checked_exponent(exponent)

    def on_begin(self, cluster: Cluster) -> None:
        self._random = Random(stream_seed(cluster.seed, "annealing"))

    def decide(self, cluster: Cluster) -> None:
        plan, waiting = cluster.plan, cluster.waiting
        plan.release_all()
        if not any(map(cluster.has_room, waiting)):  # no order could start anything
            return
        first, rest = waiting[: self._depth], waiting[self._depth :]
        for job in self._best_order(cluster, first):
            if plan.reserve(job) == cluster.now and cluster.has_room(job):
                cluster.start(job, backfilled=job is not cluster.queue[0])
        for job in rest:
            if cluster.fits(job):
                cluster.start(job, backfilled=job is not cluster.queue[0])

    def _best_order(self, cluster: Cluster, jobs: list[Job]) -> Sequence[Job]:
        def cost(order: Sequence[Job]) -> float:
            trial = cluster.plan.copy()
            starts = {job: trial.reserve(job) for job in order}
            # Summed in one order, so that equal plans cost the same to the last digit.
            return cost_of({job: starts[job] for job in jobs}, self._exponent)

        if len(jobs) <= _EXHAUSTIVE_UP_TO:
            return min(permutations(jobs), key=cost)
        costs = {order: cost(order) for order in dict.fromkeys(_sorted_orders(jobs))}
        best = min(costs, key=costs.__getitem__)
        return self._anneal(best, costs[best], max(costs.values()) - costs[best], cost)

    def _anneal(
        self,
        order: Sequence[Job],
        present: float,
        temperature: float,
        cost: Callable[[Sequence[Job]], float],
    ) -> Sequence[Job]:
        best, least = order, present
        for _ in range(_TEMPERATURES if temperature else 0):
            for _ in range(_SWAPS_AT_EACH):
                swapped, (i, j) = list(order), self._random.sample(range(len(order)), 2)
                swapped[i], swapped[j] = swapped[j], swapped[i]
                if (tried := cost(swapped)) < least:
                    best, least = swapped, tried
                if tried < present or self._random.random() < exp((present - tried) / temperature):
                    order, present = swapped, tried
            temperature *= _COOLING
        return best


def _sorted_orders(jobs: list[Job]) -> Iterator[tuple[Job, ...]]:
    """Arrival, then both ways by size, by pools for each node, by that over size, and by length."""

    def pools(job: Job) -> float:
        amounts = (amount for name, amount in job.needs.items() if name not in RESOURCES)
        return sum(amounts) / max(job.size, 1)

    keys: list[Callable[[Job], float]] = [
        lambda job: job.size,
        pools,
        lambda job: pools(job) / max(job.size, 1),
        lambda job: job.estimate,
    ]
    yield tuple(jobs)
    for key in keys:
        for reverse in (False, True):
            yield tuple(sorted(jobs, key=key, reverse=reverse))
