"""Portfolio scheduling (after Deng et al. 2013): run EASY in the order whose forecast is best."""

from collections.abc import Sequence

from noctule.core.cluster import Cluster
from noctule.core.policy import Policy
from noctule.features.lookahead.cost import checked_exponent, cost_of
from noctule.model.errors import InputError
from noctule.model.job import Job
from noctule.model.units import HOUR, parse_duration
from noctule.policies import Easy


class Portfolio(Policy):
    """At intervals, forecast EASY in each of several orders, and keep the best until the next."""

    def __init__(
        self,
        orders: str | list[str] = "fcfs,spf,saf,lqf,wfp3",
        interval: float | str = HOUR,
        exponent: float = 2.0,
    ) -> None:
        names = orders.split(",") if isinstance(orders, str) else orders
        self._policies = {name.strip(): Easy(order=name.strip()) for name in names}
        if len(self._policies) < 2:
            raise InputError("--orders: give two or more to choose from, as in fcfs,saf.")
        self._interval, self._exponent = parse_duration(interval), checked_exponent(exponent)

    def on_begin(self, cluster: Cluster) -> None:
        self._chosen, self._next_choice = next(iter(self._policies)), cluster.now

    def decide(self, cluster: Cluster) -> None:
        if cluster.now >= self._next_choice and len(cluster.queue) > 1:
            self._chosen = min(self._policies, key=lambda name: self._cost(name, cluster))
            self._next_choice = cluster.now + self._interval
            cluster.counters[f"chose {self._chosen}"] += 1
        self._policies[self._chosen].decide(cluster)

    def ranking(self, cluster: Cluster) -> Sequence[Job]:
        return self._policies[self._chosen].ranking(cluster)

    def _cost(self, order: str, cluster: Cluster) -> float:
        starts = cluster.forecast(Easy(order=order, placement=self.placement or "lowest"))
        return cost_of({job: starts[job] for job in cluster.queue}, self._exponent)
