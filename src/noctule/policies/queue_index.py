"""A long queue in a fixed order, kept so that backfilling need not read all of it.

Jobs that ask only for nodes are filed in one tree. Others are filed in cells of equal needs.
"""

from abc import ABC, abstractmethod
from bisect import bisect_left, bisect_right, insort
from collections.abc import Callable
from heapq import heappop, heappush
from itertools import islice
from math import inf
from operator import itemgetter
from typing import Protocol, TypeAlias

from noctule.core.cluster import Cluster
from noctule.model.job import Job
from noctule.policies.queue_tree import FIRST, Entry, Place, QueueTree

Placer: TypeAlias = Callable[[Job, Cluster], Place]
_PLACE, _BY_ESTIMATE = itemgetter(0), itemgetter(1, 0)


class Candidates(Protocol):
    """The jobs that one pass may backfill."""

    def next(self, cluster: Cluster, shadow: float, extra: int) -> Job | None:
        """No job is given twice."""


def widest_now(cluster: Cluster) -> int:
    free = cluster.free_count
    return min(free, cluster.plan.widest_at(cluster.now)) if cluster.planning else free


class _Cell:
    """Keeps its jobs in order and by estimate, which tells at once if none is short enough."""

    __slots__ = ("by_estimate", "in_order")

    def __init__(self) -> None:
        self.in_order: list[Entry] = []
        self.by_estimate: list[Entry] = []

    def first(self, after: Place, now: float, deadline: float) -> Entry | None:
        in_order, by_estimate = self.in_order, self.by_estimate
        if not in_order or now + by_estimate[0][1] > deadline:
            return None
        at = 0 if after is FIRST else bisect_right(in_order, after, key=_PLACE)
        if at < len(in_order) and now + in_order[at][1] <= deadline:
            return in_order[at]
        short = bisect_right(by_estimate, deadline, key=lambda entry: now + entry[1])
        # Either many are short and one comes soon, or few are and all of those can be compared.
        for i in range(at, min(at + short, len(in_order))):
            if now + in_order[i][1] <= deadline:
                return in_order[i]
        return min((e for e in islice(by_estimate, short) if e[0] > after), default=None)


class QueueIndex(ABC):
    """Watches the cluster's queue. `jobs` is that queue in order, as of the last `catch_up`.

    Unless it `sorts`, `jobs` is the cluster's own list, and each start saves shifting a second one.
    """

    def __init__(self, cluster: Cluster, place: Placer, starvation: float, *, sorts: bool) -> None:
        self.jobs = [] if sorts else cluster.queue
        self._sorts = sorts
        self._places: dict[Job, Place] = {}
        self._place, self._starvation = place, starvation
        self._entries: dict[Job, Entry] = {}
        self._new = dict.fromkeys(cluster.queue)
        self._unfiled: dict[Job, Entry] = {}
        """Jobs are filed at a search, so those that start in their turn before one cost less."""
        self._by_submission: list[tuple[float, int, Job]] = []
        self._after = FIRST
        cluster.queue_watchers.append(self)

    def entered(self, job: Job) -> None:
        self._new[job] = None

    def left(self, job: Job) -> None:
        if (entry := self._entries.pop(job, None)) is None:
            del self._new[job]
            return
        if self._sorts:
            del self.jobs[bisect_left(self.jobs, entry[0], key=self._places.__getitem__)]
            del self._places[job]
        if not self._unfiled.pop(job, None):
            self._remove(entry)

    def catch_up(self, cluster: Cluster) -> None:
        """Place the jobs that have entered, and move up those that have starved."""
        oldest, starved_before = self._by_submission, cluster.now - self._starvation
        while oldest and oldest[0][0] < starved_before:
            if (job := heappop(oldest)[2]) in self._entries:
                self.left(job)
                self.entered(job)
        for job in self._new:
            self._enter(job, self._place(job, cluster))
            if self._starvation < inf and job.submit >= starved_before:
                heappush(oldest, (job.submit, job.number, job))
        self._new.clear()

    def search(self, cluster: Cluster) -> Candidates | None:
        """Begin a pass of backfilling. None only if no job can start, whatever is reserved."""
        self._add_unfiled()
        self._after = FIRST
        # Asking costs more than the head's reservation, unless that is made in the plan.
        return self if not cluster.planning or self._first(cluster, inf, cluster.size) else None

    def next(self, cluster: Cluster, shadow: float, extra: int) -> Job | None:
        if (found := self._first(cluster, shadow, extra)) is None:
            return None
        self._after = found[0]
        return found[2]

    def _enter(self, job: Job, place: Place) -> None:
        self._entries[job] = self._unfiled[job] = place, job.estimate, job, job.size
        if self._sorts:
            self._places[job] = place
            insort(self.jobs, job, key=self._places.__getitem__)

    def _add_unfiled(self) -> None:
        for entry in self._unfiled.values():
            self._add(entry)
        self._unfiled.clear()

    @abstractmethod
    def _add(self, entry: Entry) -> None: ...

    @abstractmethod
    def _remove(self, entry: Entry) -> None: ...

    @abstractmethod
    def _first(self, cluster: Cluster, shadow: float, extra: int) -> Entry | None: ...


class SizeIndex(QueueIndex):
    """For jobs of which the size and the estimate say all."""

    def __init__(self, cluster: Cluster, place: Placer, starvation: float, *, sorts: bool) -> None:
        super().__init__(cluster, place, starvation, sorts=sorts)
        self._tree = QueueTree()

    def _add(self, entry: Entry) -> None:
        self._tree.add(entry)

    def _remove(self, entry: Entry) -> None:
        self._tree.remove(entry[0])

    def _first(self, cluster: Cluster, shadow: float, extra: int) -> Entry | None:
        if (free := widest_now(cluster)) <= 0:
            return None
        return self._tree.first(self._after, free, extra, cluster.now, shadow)


class NeedsIndex(QueueIndex):
    """A cell holds jobs of equal needs and size, and the plan says by when those must end."""

    def __init__(self, cluster: Cluster, place: Placer, starvation: float, *, sorts: bool) -> None:
        super().__init__(cluster, place, starvation, sorts=sorts)
        self._cells: dict[object, _Cell] = {}
        self._unchecked: dict[object, _Cell] = {}
        """All but those that have been found to lack room since any was last made."""
        self._room_events = -1
        self._hopeful: list[_Cell] = []

    def search(self, cluster: Cluster) -> Candidates | None:
        self._add_unfiled()
        self._after = FIRST
        plan, self._hopeful = cluster.plan, []
        if plan.room_events != self._room_events:
            self._room_events, self._unchecked = plan.room_events, self._cells.copy()
        for key, cell in list(self._unchecked.items()):
            if not cell.in_order:
                del self._cells[key], self._unchecked[key]
            elif not cluster.has_room(cell.in_order[0][2]):
                del self._unchecked[key]
            else:
                self._hopeful.append(cell)
        return self if self._hopeful else None

    def _add(self, entry: Entry) -> None:
        cell = self._cell_of(entry[2])
        insort(cell.in_order, entry, key=_PLACE)
        insort(cell.by_estimate, entry, key=_BY_ESTIMATE)

    def _remove(self, entry: Entry) -> None:
        cell = self._cell_of(entry[2])
        del cell.in_order[bisect_left(cell.in_order, entry[0], key=_PLACE)]
        del cell.by_estimate[bisect_left(cell.by_estimate, _BY_ESTIMATE(entry), key=_BY_ESTIMATE)]

    def _cell_of(self, job: Job) -> _Cell:
        spec = job._spec
        key = job if job._parts else (spec.needs, spec.partition, job.size)
        if key not in self._cells:
            self._cells[key] = self._unchecked[key] = _Cell()
        return self._cells[key]

    def _first(self, cluster: Cluster, shadow: float, extra: int) -> Entry | None:
        plan, now, found = cluster.plan, cluster.now, {}
        for cell in self._hopeful:  # a cell with no answer gains none as the pass goes on
            if not cell.in_order:
                continue
            _, shortest, job, size = cell.by_estimate[0]
            if size > extra and now + shortest > shadow:  # which saves a search of the plan
                continue
            if entry := cell.first(self._after, now, plan.latest_end(job)):
                found[cell] = entry
        self._hopeful = list(found)
        return min(found.values(), default=None)
