"""Jobs that carry their work over to another attempt: after a suspension, or on another size.

The cluster moves the nodes. The run's ledger of work, which `carrier` calls in, moves the work.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable
from functools import partial
from math import ceil
from numbers import Integral
from typing import TYPE_CHECKING

from noctule.core import queueing
from noctule.model.errors import DecisionError
from noctule.model.job import Attempt, Job, State, write
from noctule.model.nodeset import NodeSet
from noctule.model.sizes import Sizes

if TYPE_CHECKING:
    from noctule.core.cluster import Cluster

SUSPENDED, RESIZED = "suspended", "resized"
"""The reasons with which such attempts end."""


class Carrying:
    """
    Attributes:
        carrier: Makes sure that an agent will carry this job's work over, or refuses.
        ordered: The size that each attempt takes at its next scheduling point.
    """

    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster
        self.carrier: Callable[[Cluster, Job], object] | None = None
        self.ordered: dict[Attempt, int] = {}

    def allow(self, job: Job, sizes: Sizes) -> None:
        """From `on_submit`, let a job run on other sizes than its own."""
        write(job, "sizes", sizes)

    def spare(self, job: Job) -> int:
        """How many of its nodes a running job could go on without."""
        return job.size - job.sizes.least if job.sizes and job.sizes.malleable else 0

    def is_starting(self, job: Job) -> bool:
        """Whether a running job has left the queue and not yet run, so that any size is open."""
        resized = len(job.attempts) > 1 and job.attempts[-2].reason == RESIZED
        return not resized and job.attempts[-1].start >= self._cluster.now

    def suspend(self, job: Job, until: float | None) -> None:
        cluster = self._cluster
        if until is not None and not until >= cluster.now:
            raise DecisionError(
                f"cannot suspend job {job.id} until {until}: it is already {cluster.now}."
            )
        if self._is_running(job, "suspend") and self._stop(job, SUSPENDED):
            cluster.hold(job, until)
            queueing.announce(cluster, job)

    def resize(
        self, job: Job, size: int, nodes: NodeSet | str | Iterable[int] | None, at_once: bool
    ) -> None:
        cluster = self._cluster
        if job.state in (State.WAITING, State.HELD):
            if self._checked(job, size) != job.size:
                self._set_size(job, int(size))
            return
        if not self._is_running(job, "resize"):
            return
        size, attempt, sizes = self._checked(job, size), job.attempts[-1], job.sizes
        if size == job.size and nodes is None:
            if attempt in self.ordered:
                self.ordered[attempt] = size
            return
        if not (sizes and (sizes.malleable or self.is_starting(job))):
            kind = "moldable, and keeps the size that it began with" if sizes else "rigid"
            raise DecisionError(f"cannot resize job {job.id}: it is {kind}.")
        if sizes.interval and not at_once and attempt.start < cluster.now:
            if nodes is not None:
                raise DecisionError(
                    f"cannot name the nodes of job {job.id} before its next scheduling point."
                )
            if attempt not in self.ordered:
                points = ceil((cluster.now - attempt.start) / sizes.interval)
                point = max(attempt.start + points * sizes.interval, cluster.now)
                cluster.call_at(point, partial(self._at_point, attempt))
            self.ordered[attempt] = size
        else:
            self._move(attempt, size, self._nodes_for(attempt, size, nodes))

    def _at_point(self, attempt: Attempt) -> None:
        size = self.ordered.pop(attempt)
        if attempt.state is State.RUNNING:
            job = attempt.job
            room = len(attempt.nodes - self._cluster.nodes.leaving) + self._cluster.free_count
            if size <= room or room > job.size:
                self.resize(job, min(size, room), None, at_once=True)

    def _move(self, attempt: Attempt, size: int, nodes: NodeSet) -> None:
        job = attempt.job
        backfilled = job.backfilled
        if self._stop(job, RESIZED):
            if attempt.start == attempt.end and not attempt.energy:  # it never ran on that size
                write(job, "attempts", job.attempts[:-1])
            self._set_size(job, size)
            self._cluster.start(job, nodes, backfilled=backfilled)

    def _nodes_for(
        self, attempt: Attempt, size: int, asked: NodeSet | str | Iterable[int] | None
    ) -> NodeSet:
        """It keeps its lowest nodes, and gains idle ones before those that sleep or are lent."""
        cluster, job = self._cluster, attempt.job
        nodes = attempt.nodes - leaving if (leaving := cluster.nodes.leaving) else attempt.nodes
        refusal = f"cannot resize job {job.id} to {size} nodes"
        if asked is not None:
            if len(named := NodeSet(asked)) != size or named - nodes - cluster.free_nodes:
                raise DecisionError(f"{refusal} on {named}: name that many, its own or free ones.")
            return named
        if size <= len(nodes):
            return nodes.lowest(size)
        if size > len(nodes) + cluster.free_count:
            raise DecisionError(
                f"{refusal}: it can keep {len(nodes)}, and {cluster.free_count} are free."
            )
        idle = cluster.nodes.idle
        nodes |= idle.lowest(min(size - len(nodes), len(idle)))
        if len(nodes) < size:
            nodes |= (cluster.free_nodes - nodes).lowest(size - len(nodes))
        return nodes

    def _set_size(self, job: Job, size: int) -> None:
        """The queue's index and the plan file a job by its size, so it leaves them meanwhile."""
        cluster, former, is_queued = self._cluster, job.size, job.state is State.WAITING
        self._call_carrier(job)
        if is_queued:
            queueing.withdraw(cluster, job)
        write(job, "size", size)
        for hook in cluster._hooks.resize:
            hook(cluster, job, former)
        queueing.set_estimate(cluster, job)
        if is_queued:
            queueing.enqueue(cluster, job)

    def _stop(self, job: Job, reason: str) -> bool:
        """Put it back in its place in the queue, unannounced. False if a hook took it away."""
        self._call_carrier(job)
        self._cluster._stop(job.attempts[-1], State.CONTINUED, reason, job.priority)
        return job.state is State.WAITING

    def _call_carrier(self, job: Job) -> None:
        assert self.carrier, "only a simulation keeps an account of work"
        self.carrier(self._cluster, job)
        self._cluster.record.carries_over = True

    def _is_running(self, job: Job, verb: str) -> bool:
        """A job that has ended at this very instant is left as it is."""
        if job.state is State.RUNNING and not job.best_effort:
            return True
        if job.attempts and job.attempts[-1].end == self._cluster.now:
            return False
        state = "a best-effort task" if job.best_effort else f"{job.state}, not running"
        raise DecisionError(f"cannot {verb} job {job.id}: it is {state}.")

    def _checked(self, job: Job, size: int) -> int:
        least, most = (job.sizes.least, job.sizes.most) if job.sizes else (job.size, job.size)
        if not (isinstance(size, Integral) and least <= size <= most):
            takes = f"from {least} to {most}" if job.sizes else f"{least}, being rigid"
            raise DecisionError(f"cannot give job {job.id} {size!r} nodes: it takes {takes}.")
        return int(size)
