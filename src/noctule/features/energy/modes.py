"""What the plan needs to know of energy: frequencies, wake-up times, and power as a pool.

A job's nodes are planned for its stretched estimate and its power for its whole stretched request,
both after the longest time that its nodes can take to be ready.
"""

from collections.abc import Iterable, Iterator, Sequence

from noctule.core.cluster import Cluster
from noctule.core.plan import Plan
from noctule.core.resources import Mode, Pool
from noctule.core.steps import Steps
from noctule.features.energy.budget import Budget, Option
from noctule.features.energy.frugal import Frugal
from noctule.model.job import Job
from noctule.model.masks import mask_of

POWER = "power"
"""The pool of microwatts that the cap leaves."""
PADDING = 1e-6
"""Seconds added to a planned wait, so that no rounding makes the real one longer."""


class Frequencies:
    """The modes of jobs. Each is labelled with its option, and with whether it wakes nodes.

    Attributes:
        options: A job's number, which its stand-ins share -> its options, from the fastest down.
        power: None without a cap.
        wait: The longest time that nodes take to be ready.
    """

    def __init__(
        self,
        cluster: Cluster,
        budget: Budget | None,
        frugal: Frugal | None,
        fall: float = 0.0,
        rise: float = 0.0,
    ) -> None:
        self._cluster, self._budget, self._frugal = cluster, budget, frugal
        self._fall = fall + PADDING if fall else 0.0
        self.wait = self._fall + rise
        self.options: dict[int, Sequence[Option]] = {}
        self.power = Pool(Steps(cluster.now, 0), until_limit=True) if budget else None
        self._offered = False
        cluster.plan.modes = self
        if self.power:
            cluster.plan.pools[POWER] = self.power

    def offer(self, job: Job, options: Sequence[Option]) -> None:
        frugal = self._frugal
        self.options[job.number] = frugal.reprice(job, options) if frugal else options
        if self.power and job.size:
            least = options[-1].running // job.size
            if self._budget and frugal and job.number in frugal.jobs:
                least = self._budget.running[options[-1].level].least
            if least < self.power.least_per_node or not self._offered:
                self.power.least_per_node, self._offered = least, True

    def now(self, job: Job) -> Iterable[Mode]:
        options, wakes = self._at_hand(job)
        return self.at_once(job, options, wakes, self._cluster.plan)

    def briefly(self, job: Job, seconds: float) -> Iterable[Mode]:
        options, wakes = self._at_hand(job)
        options = [option._replace(stretch=1.0) for option in options]
        modes = self.at_once(job, options, wakes, self._cluster.plan)
        return modes if seconds > self._fall else ()

    def later(self, job: Job) -> Sequence[Mode]:
        return [self._mode(option, self.wait, wakes=True) for option in self.options[job.number]]

    def at_once(
        self, job: Job, options: Sequence[Option], wakes: bool, plan: Plan
    ) -> Iterator[Mode]:
        """`wakes` tells whether any of the job's nodes sleeps."""
        for option in options:
            cost, wait = (option.waking, self.wait) if wakes else (option.running, 0.0)
            if self._budget:
                if plan.pools[POWER].free.values[0] < cost:
                    continue
                if self._fall and not wakes and self._budget.must_switch_off(job.size, cost):
                    wait = self._fall
            yield self._mode(option, wait, wakes=wakes)

    def _mode(self, option: Option, wait: float, *, wakes: bool) -> Mode:
        needs = ((POWER, option.waking if wakes else option.running),) if self.power else ()
        return Mode(option.stretch, wait, needs, (option, wakes))

    def _at_hand(self, job: Job) -> tuple[Sequence[Option], bool]:
        """The job's options on the nodes that it would get now, and whether any of them sleeps."""
        cluster, frugal, options = self._cluster, self._frugal, self.options[job.number]
        if frugal and self._budget and job.number in frugal.jobs:
            mask = frugal.best_free(cluster, job)
            return self._budget.priced(options, mask), bool(mask & mask_of(cluster.nodes.parked))
        return options, self.wait > 0 and job.size > cluster.free_count - cluster.nodes.parked_count
