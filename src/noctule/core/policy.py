"""The policy, which decides who starts where, and the two parts that any policy can be given."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, TypeAlias

from noctule.model.job import Attempt, Job
from noctule.model.nodeset import NodeSet

if TYPE_CHECKING:
    from noctule.core.cluster import Cluster

Placement: TypeAlias = Callable[[Job, NodeSet, "Cluster"], NodeSet]
"""Picks `job.size` of the given nodes, of which there are always enough."""


class Predictor:
    """Plan with the limit that the user asked for.

    A subclass guesses better. Its guess becomes `job.estimate`; jobs still die only at the limit.
    """

    def on_begin(self, cluster: Cluster) -> None:
        """Forget any former run."""

    def predict(self, job: Job) -> float:
        """Seconds that a job which enters the queue is expected to run."""
        return job.walltime

    def correct(self, attempt: Attempt) -> float:
        """A longer estimate, counted from its start, for an attempt that outlived the last one."""
        return attempt.limit

    def observe(self, attempt: Attempt) -> None:
        """Learn from an attempt that has ended."""


class Policy(ABC):
    """A scheduler. Write `decide`; the constructor's arguments become settings of the run."""

    predictor: Predictor | None = None
    placement: Placement | None = None

    @abstractmethod
    def decide(self, cluster: Cluster) -> None:
        """Start, reject or kill jobs.

        Runs once everything due at an instant has happened, if a job arrived or ended, the
        capacity or the power cap changed, or a time given to `cluster.wake_at` has come.
        """

    def on_begin(self, cluster: Cluster) -> None:  # noqa: B027
        """The run begins: set up, or reset, the policy's own state."""

    def on_submit(self, cluster: Cluster, job: Job) -> None:  # noqa: B027
        """A job has entered the queue, for the first time or again."""

    def on_end(self, cluster: Cluster, attempt: Attempt) -> None:  # noqa: B027
        """An attempt has ended, and its nodes are free."""

    def ranking(self, cluster: Cluster) -> Sequence[Job]:
        """The waiting jobs in the order in which this policy considers them."""
        return cluster.waiting

    def promises(self, cluster: Cluster) -> Mapping[Job, float]:
        """The starts that waiting jobs can count on after this pass, for `noctule explain`."""
        reservations = cluster.plan.reservations if cluster.planning else {}
        return {job: held.start for job, held in reservations.items()}
