"""The waiting jobs in a policy's order, and the question that backfilling asks of them.

That question is: which is the next job in order that fits in the free nodes, and that either ends
by the shadow time or needs only extra nodes? A short queue is sorted and scanned at each pass. A
long one in a fixed order is kept in a `QueueIndex`, which gives the same answers.
"""

from itertools import chain
from math import inf
from typing import TYPE_CHECKING

from noctule.core.cluster import Cluster
from noctule.model.errors import DecisionError
from noctule.model.job import Job
from noctule.policies.multifactor import Multifactor
from noctule.policies.orders import FIXED_ORDERS, Order, arrival
from noctule.policies.queue_index import (
    Candidates,
    NeedsIndex,
    QueueIndex,
    SizeIndex,
    widest_now,
)
from noctule.policies.queue_tree import Place

if TYPE_CHECKING:
    from noctule.policies.multifactor_columns import MultifactorColumns

INDEX_ABOVE = 64
"""Waiting jobs. The index is dropped again under a quarter of this."""
_ARRIVAL_FACTOR = 6
"""The order of arrival needs no sorting, so a scan stays cheaper up to a longer queue."""


class _Scan(chain[Job]):
    """An iterator over the jobs that are narrow enough, in order."""

    __slots__ = ()

    def next(self, cluster: Cluster, shadow: float, extra: int) -> Job | None:
        now, free = cluster.now, cluster.free_count
        for job in self:
            if (now + job.estimate <= shadow or job.size <= extra) and job.size <= free:
                return job
        return None


class Queue:
    """Jobs that an agent gave a priority go first, then the starved ones, then the rest."""

    asks_the_plan = False
    """Whether backfilling has more reservations to respect than one shadow time can stand for."""
    ranks = True
    """Whether it is asked for `jobs`, and not only for candidates."""

    def __init__(self, order: Order, starvation: float = inf) -> None:
        self.order = order
        self.starvation = inf if order is arrival else starvation
        self._is_fixed = any(order is fixed for fixed in FIXED_ORDERS)
        self._long = INDEX_ABOVE
        self.as_is_up_to = INDEX_ABOVE if order is arrival else 0
        """Up to this length, `jobs` would give the cluster's own queue."""
        self._index: QueueIndex | None = None
        self._columns: MultifactorColumns | None = None

    def place(self, job: Job, cluster: Cluster) -> Place:
        if job.priority < 0 or job.submit < cluster.now - self.starvation:
            return 2 * job.priority - 1, 0.0, job.rank
        return 2 * job.priority, self._score(job, cluster), job.rank

    def _score(self, job: Job, cluster: Cluster) -> float:
        score = self.order(job, cluster)
        if score != score or score is None:  # a NaN would leave the other jobs out of order too
            raise DecisionError(
                f"the order gives job {job.id} the score {score}; give it a number. Its estimate "
                f"is {job.estimate:g} s."
            )
        return score

    def jobs(self, cluster: Cluster) -> list[Job]:
        """Either a list that follows the queue as jobs start, or a new one."""
        queue = cluster.queue
        if (self._index or len(queue) > self._long) and (index := self._indexed(cluster)):
            return index.jobs
        if self.order is arrival or len(queue) < 2:
            return queue
        return self._sorted(queue, cluster)

    def _sorted(self, queue: list[Job], cluster: Cluster) -> list[Job]:
        """The queue is sorted by priority and rank already, and so most often by score alone."""
        order = self.order
        by_score = self.starvation == inf and not (queue[0].priority or queue[-1].priority)
        if isinstance(order, Multifactor):
            if not by_score:
                return self._in_tiers(order, cluster)
            if columns := self._in_columns(order, cluster):
                return columns.ranked(cluster)
            scores = order.scores(queue, cluster)
        elif by_score:
            score = order if self._is_fixed else self._score
            scores = [score(job, cluster) for job in queue]
        else:
            return sorted(queue, key=lambda job: self.place(job, cluster))
        return [queue[at] for at in sorted(range(len(queue)), key=scores.__getitem__)]

    def _in_tiers(self, order: Multifactor, cluster: Cluster) -> list[Job]:
        """By `place`, with all the scores from one call, which is five times as fast."""
        queue, starved_before = cluster.queue, cluster.now - self.starvation
        scored = [job for job in queue if job.priority >= 0 and job.submit >= starved_before]
        scores = dict(zip(scored, order.scores(scored, cluster), strict=True)) if scored else {}
        return sorted(
            queue, key=lambda job: (2 * job.priority - (job not in scores), scores.get(job, 0.0))
        )

    def _in_columns(self, order: Multifactor, cluster: Cluster) -> "MultifactorColumns | None":
        """Once a queue has been long, its columns are kept, and used whenever they are faster."""
        if self._columns not in cluster.queue_watchers:  # it may be that of a former run
            if len(cluster.queue) <= 2 * INDEX_ABOVE:
                return None
            from noctule.policies.multifactor_columns import MultifactorColumns  # needs numpy

            self._columns = MultifactorColumns(order, cluster)
        return self._columns if len(cluster.queue) > INDEX_ABOVE // 2 else None

    def candidates(self, cluster: Cluster, waiting: list[Job]) -> Candidates | None:
        """`waiting` is what is left of `jobs` after the starts in turn. None if none fits."""
        if self._index and waiting is self._index.jobs:
            return self._index.search(cluster)
        free = widest_now(cluster) if cluster.planning else cluster.free_count
        narrow = [job for job in waiting[1:] if job.size <= free]
        return _Scan(narrow) if narrow else None

    def _indexed(self, cluster: Cluster) -> QueueIndex | None:
        """The index, up to date, if the queue is long enough to be worth one."""
        index, length = self._index, len(cluster.queue)
        scans_fast = self.order is arrival and cluster.asks_only_for_nodes
        self._long = INDEX_ABOVE * (_ARRIVAL_FACTOR if scans_fast else 1)
        if index and index not in cluster.queue_watchers:  # it is that of a former run
            index = None
        if index and length < self._long // 4:
            cluster.queue_watchers.remove(index)
            index = None
        elif not index and length > self._long and self._is_fixed:
            by_size = cluster.asks_only_for_nodes and not self.asks_the_plan
            kind = SizeIndex if by_size else NeedsIndex
            sorts = self.ranks and self.order is not arrival
            index = kind(cluster, self.place, self.starvation, sorts=sorts)
        if index:
            index.catch_up(cluster)
        self._index = index
        self.as_is_up_to = self._long if self.order is arrival and not index else 0
        return index


class BackfillQueue(Queue):
    """The same jobs, for a policy that tries those behind the head in another order."""

    ranks = False

    def place(self, job: Job, cluster: Cluster) -> Place:
        return job.priority, self._score(job, cluster), job.rank

    def candidates(self, cluster: Cluster, waiting: list[Job]) -> Candidates | None:
        if (self._index or len(waiting) > self._long) and (index := self._indexed(cluster)):
            return index.search(cluster)
        free = cluster.free_count
        narrow = [job for job in waiting[1:] if job.size <= free]
        narrow.sort(key=lambda job: self.place(job, cluster))
        return _Scan(narrow) if narrow else None
