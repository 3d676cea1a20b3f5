"""A long queue in a fixed order, kept so that backfilling need not read all of it.

Jobs are filed by size in cells of 1, 8, 64, ... sizes, so that "no wider than this" is a few cells.
Each cell keeps its jobs both in order and by estimate, which tells at once if none is short enough.
"""

from bisect import bisect_left, bisect_right, insort
from collections.abc import Callable
from heapq import heappop, heappush
from itertools import islice
from math import inf
from operator import itemgetter
from typing import TypeAlias

from noctule.core.cluster import Cluster
from noctule.model.job import Job

Place: TypeAlias = tuple[int, float, int]
"""Sorts the queue. No two jobs have the same."""
_Entry: TypeAlias = tuple[Place, float, Job]
_BITS = 3
_FIRST: Place = (-(2**63), -inf, 0)
_PLACE, _BY_ESTIMATE = itemgetter(0), itemgetter(1, 0)


def widest_now(cluster: Cluster) -> int:
    free = cluster.free_count
    return min(free, cluster.plan.widest_at(cluster.now)) if cluster.planning else free


class _Cell:
    __slots__ = ("by_estimate", "in_order")

    def __init__(self) -> None:
        self.in_order: list[_Entry] = []
        self.by_estimate: list[_Entry] = []

    def first(self, after: Place, now: float, deadline: float) -> _Entry | None:
        in_order, by_estimate = self.in_order, self.by_estimate
        if not in_order or now + by_estimate[0][1] > deadline:
            return None
        at = 0 if after is _FIRST else bisect_right(in_order, after, key=_PLACE)
        if at < len(in_order) and now + in_order[at][1] <= deadline:
            return in_order[at]
        short = bisect_right(by_estimate, deadline, key=lambda entry: now + entry[1])
        # Either many are short and one comes soon, or few are and all of those can be compared.
        for i in range(at, min(at + short, len(in_order))):
            if now + in_order[i][1] <= deadline:
                return in_order[i]
        return min((e for e in islice(by_estimate, short) if e[0] > after), default=None)


class QueueIndex:
    """Watches the cluster's queue. `jobs` is that queue in order, as of the last `catch_up`."""

    def __init__(
        self, cluster: Cluster, place: Callable[[Job, Cluster], Place], starvation: float
    ) -> None:
        self.jobs: list[Job] = []
        self._places: list[Place] = []
        self._place, self._starvation = place, starvation
        self._entries: dict[Job, _Entry] = {}
        self._new = dict.fromkeys(cluster.queue)
        self._by_submission: list[tuple[float, int, Job]] = []
        levels = (cluster.size + 1).bit_length() // _BITS + 1
        self._levels: list[dict[int, _Cell]] = [{} for _ in range(levels)]
        cluster.queue_watchers.append(self)

    def entered(self, job: Job) -> None:
        self._new[job] = None

    def left(self, job: Job) -> None:
        if (entry := self._entries.pop(job, None)) is None:
            del self._new[job]
            return
        at = bisect_left(self._places, entry[0])
        del self._places[at], self.jobs[at]
        size, key = job.size, _BY_ESTIMATE(entry)
        for cells in self._levels:
            cell = cells[size]
            del cell.in_order[bisect_left(cell.in_order, entry[0], key=_PLACE)]
            del cell.by_estimate[bisect_left(cell.by_estimate, key, key=_BY_ESTIMATE)]
            size >>= _BITS

    def catch_up(self, cluster: Cluster) -> None:
        """File the jobs that have entered, and move up those that have starved."""
        oldest, starved_before = self._by_submission, cluster.now - self._starvation
        while oldest and oldest[0][0] < starved_before:
            if (job := heappop(oldest)[2]) in self._entries:
                self.left(job)
                self.entered(job)
        for job in self._new:
            self._file(job, self._place(job, cluster))
            if self._starvation < inf and job.submit >= starved_before:
                heappush(oldest, (job.submit, job.number, job))
        self._new.clear()

    def search(self, widest: int) -> "Search | None":
        """None if no job is that narrow."""
        return Search(self) if widest > 0 and self.first(_FIRST, widest, 0.0, inf) else None

    def first(self, after: Place, widest: int, now: float, deadline: float) -> _Entry | None:
        """The first job after a place that is no wider than `widest` and ends by the deadline."""
        best, bound = None, max(widest + 1, 0)
        for cells in self._levels:
            for size in range(bound >> _BITS << _BITS, bound):
                found = cells[size].first(after, now, deadline) if size in cells else None
                if found and (best is None or found < best):
                    best = found
            if not (bound := bound >> _BITS):
                break
        return best

    def _file(self, job: Job, place: Place) -> None:
        self._entries[job] = entry = place, job.estimate, job
        at = bisect_left(self._places, place)
        self._places.insert(at, place)
        self.jobs.insert(at, job)
        size = job.size
        for cells in self._levels:
            cell = cells.get(size) or cells.setdefault(size, _Cell())
            insort(cell.in_order, entry, key=_PLACE)
            insort(cell.by_estimate, entry, key=_BY_ESTIMATE)
            size >>= _BITS


class Search:
    """One pass of backfilling through an index."""

    def __init__(self, index: QueueIndex) -> None:
        self._index, self._after = index, _FIRST

    def next(self, cluster: Cluster, shadow: float, extra: int) -> Job | None:
        if (free := widest_now(cluster)) <= 0:
            return None
        short = self._index.first(self._after, free, cluster.now, shadow) if free > extra else None
        narrow = self._index.first(self._after, min(free, extra), cluster.now, inf)
        if (found := min(filter(None, (short, narrow)), default=None)) is None:
            return None
        self._after = found[0]
        return found[2]
