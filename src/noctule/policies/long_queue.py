"""EASY's backfilling scan for a long queue in arrival order, without reading the whole queue.

The scan only ever asks: which is the oldest job of at most this size that ends by this time?
A Fenwick tree over sizes splits "at most this size" into a few cells. Each cell keeps its jobs in
arrival order under a tree of minimum estimates, which finds the oldest short enough one.
"""

from collections import defaultdict
from math import inf

from noctule.core.cluster import Cluster
from noctule.model.job import Job, State

_BUILD_ABOVE, _DROP_BELOW = 600, 150
"""Waiting jobs. Under these, a plain scan is faster than keeping the trees."""
_NO_LIMIT = 1.75e308
"""Stands for no limit, so that `inf` can mark an empty leaf. It exceeds any shadow time."""


class _Cell:
    __slots__ = ("jobs", "least", "width")

    def __init__(self) -> None:
        self.jobs: list[Job] = []
        self.width = 2
        self.least = [inf] * 4
        """A binary heap's layout: leaf `width + i` is `jobs[i]`, and node 1 is the root."""

    def append(self, job: Job) -> None:
        if len(self.jobs) == self.width:
            self._rebuild()
        least, estimate = self.least, min(job.estimate, _NO_LIMIT)
        node = self.width + len(self.jobs)
        self.jobs.append(job)
        while node and least[node] > estimate:
            least[node] = estimate
            node >>= 1

    def oldest(self, now: float, deadline: float) -> Job | None:
        """Jobs that have started are only removed here, when a search runs into them."""
        least, width = self.least, self.width
        while now + least[1] <= deadline:
            node = 1
            while node < width:
                node *= 2
                if now + least[node] > deadline:
                    node += 1
            if (job := self.jobs[node - width]).state is State.WAITING:
                return job
            least[node] = smallest = inf
            while node > 1:
                if least[node ^ 1] < smallest:
                    smallest = least[node ^ 1]
                node >>= 1
                if least[node] == smallest:
                    break
                least[node] = smallest
        return None

    def _rebuild(self) -> None:
        self.jobs = [job for job in self.jobs if job.state is State.WAITING]
        self.width = 2 << len(self.jobs).bit_length()
        level = [min(job.estimate, _NO_LIMIT) for job in self.jobs]
        level += [inf] * (self.width - len(level))
        self.least = level
        while len(level) > 1:
            level = list(map(min, level[::2], level[1::2]))
            self.least = level + self.least
        self.least.insert(0, inf)


class LongQueue:
    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster
        self._cells: defaultdict[int, _Cell] = defaultdict(_Cell)
        self._last_rank = 0

    def is_worth_it(self, waiting: int) -> bool:
        if waiting > (_DROP_BELOW if self._cells else _BUILD_ABOVE):
            return not self._cluster.resubmissions  # these do not join the queue at its back only
        if self._cells:
            self._cells.clear()
            self._last_rank = 0
        return False

    def backfill(self, shadow: float, extra: int) -> None:
        cluster = self._cluster
        self._add_arrivals()
        while free := cluster.free_count:
            short = self._oldest(free, shadow)
            narrow = self._oldest(min(free, extra), _NO_LIMIT)
            job = short if narrow is None or (short and short.rank <= narrow.rank) else narrow
            if job is None:
                return
            if job is not short:
                extra -= job.size
            cluster.start(job, backfilled=True)

    def _add_arrivals(self) -> None:
        queue, nodes, cells = self._cluster.queue, self._cluster.size, self._cells
        first = len(queue)
        while first and queue[first - 1].rank > self._last_rank:
            first -= 1
        for job in queue[first:]:
            self._last_rank, cell = job.rank, max(job.size, 1)
            while cell <= nodes:
                cells[cell].append(job)
                cell += cell & -cell

    def _oldest(self, size: int, deadline: float) -> Job | None:
        best, cells, now = None, self._cells, self._cluster.now
        while size:
            job = cells[size].oldest(now, deadline) if size in cells else None
            if job is not None and (best is None or job.rank < best.rank):
                best = job
            size &= size - 1
        return best
