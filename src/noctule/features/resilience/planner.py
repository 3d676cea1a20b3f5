"""What a job's checkpoints cost, and how much work a rule puts between them."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import partial
from math import inf

import numpy as np

from noctule.core.agent import Launch
from noctule.core.cluster import Cluster
from noctule.execution.programs import own_program
from noctule.model.job import Job
from noctule.model.phases import Pause, Transfer, Work
from noctule.model.storage import Storage
from noctule.model.workload import JobSpec
from noctule.theory.resilience.periods import Costs, chunk_count
from noctule.theory.resilience.rules import (
    ADAPTIVE,
    Every,
    Exposure,
    History,
    Rule,
    next_step,
    young_daly,
)


@dataclass
class Planner:
    """The checkpoints of every job of a run.

    Attributes:
        rule: A rule, which needs `history`; or a fixed period, `math.inf` for no checkpoint.
        checkpoint: Seconds; None to write `volume` bytes from each node to `storage`.
        recovery: Seconds; None to read them back.
        platform_age: How long the nodes have served at time 0.
        own_periods: A job's workload and id -> its period, in place of that of its size.
    """

    rule: Rule | float
    checkpoint: float | None
    recovery: float | None
    volume: float = 0.0
    storage: Storage | None = None
    downtime: float = 0.0
    history: History | None = None
    platform_age: float = 0.0
    own_periods: dict[tuple[str, str], float] = field(default_factory=dict)
    _periods: dict[int, float] = field(default_factory=dict)

    def phase(self, kind: str, size: int) -> Pause | Transfer:
        """A "checkpoint" or a "recovery" of a job of this size."""
        write = kind == "checkpoint"
        seconds = self.checkpoint if write else self.recovery
        return (
            Transfer(self.volume * size, write, kind) if seconds is None else Pause(seconds, kind)
        )

    def seconds(self, kind: str, size: int) -> float:
        """How long it takes when no other job uses the file system."""
        if isinstance(phase := self.phase(kind, size), Pause):
            return phase.seconds
        assert self.storage
        return phase.volume / self.storage.cap(size, phase.write)

    def period(self, job: Job | JobSpec) -> float:
        """The period known before a job has nodes. Young/Daly's stands in for a rule that adapts.

        Raises ValueError if the rule's formula does not hold for this size.
        """
        if not callable(self.rule):
            return self.rule
        if self.own_periods and (own := self.own_periods.get((job.workload, job.id))):
            return own
        if (size := job.size) not in self._periods:
            assert self.history
            exposure = Exposure(self.history, slice(None), size, self._costs(size), lambda: 0.0)
            self._periods[size] = next(
                (young_daly if self.rule in ADAPTIVE else self.rule)(exposure, inf)
            )
        return self._periods[size]

    def allowance(self, job: Job, work: float) -> float:
        """Seconds for the checkpoints within this much work."""
        if work == inf:
            return 0.0
        return (chunk_count(work, self.period(job)) - 1) * self.seconds("checkpoint", job.size)

    def chunks(self, cluster: Cluster, launch: Launch, done: float) -> Iterator[float]:
        """The work before each checkpoint, for a running job that has done this much."""
        size = launch.job.size
        if not callable(self.rule) or self.rule not in ADAPTIVE:
            return Every(self.period(launch.job))
        assert self.history
        nodes = np.concatenate([np.arange(*interval) for interval in launch.nodes.intervals()])
        job = Exposure(self.history, nodes, size, self._costs(size), partial(self._age, cluster))
        left = inf
        if self.rule is next_step:  # the job plans for itself, so it knows its length
            own = own_program(cluster, launch)
            left = sum(phase.seconds for phase in own if isinstance(phase, Work)) - done
        return self.rule(job, left if left > 0 else inf)

    def _age(self, cluster: Cluster) -> float:
        return cluster.now + self.platform_age

    def _costs(self, size: int) -> Costs:
        return Costs(
            self.seconds("checkpoint", size), self.seconds("recovery", size), self.downtime
        )
