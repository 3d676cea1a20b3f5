"""Ordinary policies that pick jobs under the environment's rules."""

from abc import abstractmethod
from collections.abc import Callable, Sequence
from operator import index
from typing import Any, SupportsIndex, TypeAlias

import numpy as np
from numpy.typing import NDArray

from noctule.core.cluster import Cluster
from noctule.core.policy import Policy
from noctule.learn.observation import Observe, action_mask, observe
from noctule.learn.rules import BindingRules, Rules
from noctule.model.errors import DecisionError
from noctule.model.job import Attempt, Job
from noctule.policies.orders import Order, make_order

Act: TypeAlias = Callable[[Any, NDArray[np.bool_]], SupportsIndex]


class Picking(Policy):
    def __init__(self, *, binding: bool = False, backfill: bool = True) -> None:
        self.binding, self.backfill = binding, backfill

    @abstractmethod
    def choose(self, cluster: Cluster, jobs: Sequence[Job]) -> Job | None:
        """One of these jobs, or None to wait."""

    def on_begin(self, cluster: Cluster) -> None:
        self.rules = (BindingRules if self.binding else Rules)(self.backfill)

    def on_submit(self, cluster: Cluster, job: Job) -> None:
        self.rules.submitted(job)

    def on_end(self, cluster: Cluster, attempt: Attempt) -> None:
        self.rules.ended(cluster, attempt)

    def decide(self, cluster: Cluster) -> None:
        self.rules.open(cluster)
        while jobs := self.rules.offer(cluster):
            self.rules.pick(cluster, self.choose(cluster, jobs))


class ScorePolicy(Picking):
    """Picks the job with the lowest score, and the oldest of equals."""

    def __init__(
        self, order: str | Order = "fcfs", *, binding: bool = False, backfill: bool = True
    ) -> None:
        super().__init__(binding=binding, backfill=backfill)
        self.order = make_order(order)

    def choose(self, cluster: Cluster, jobs: Sequence[Job]) -> Job:
        return min(jobs, key=lambda job: (job.priority, self.order(job, cluster)))


class AgentPolicy(Picking):
    """Picks what `act(observation, mask)` answers. The other arguments are the environment's."""

    def __init__(
        self,
        act: Act,
        *,
        slots: int = 128,
        binding: bool = False,
        backfill: bool = True,
        observation: Observe | None = None,
    ) -> None:
        super().__init__(binding=binding, backfill=backfill)
        self.act, self.slots, self.observation = act, slots, observation

    def choose(self, cluster: Cluster, jobs: Sequence[Job]) -> Job | None:
        slots, own = self.slots, self.observation
        jobs = jobs[:slots]
        mask = action_mask(len(jobs), slots, self.rules.may_wait(cluster))
        seen = own(cluster, jobs) if own else observe(cluster, jobs, slots)
        action = index(self.act(seen, mask))
        if not (0 <= action <= slots and mask[action]):
            raise DecisionError(masked(action, len(jobs), slots))
        return jobs[action] if action < slots else None


def masked(action: int, jobs: int, slots: int) -> str:
    why = "the scheduler may not wait now" if action == slots else f"only {jobs} slots hold a job"
    return f"action {action} is masked: {why}. Choose one that the mask allows."
