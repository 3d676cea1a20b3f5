"""A long queue in a fixed order, kept so that backfilling need not read all of it.

Jobs are filed in cells. Each cell keeps its jobs both in order and by estimate, which tells at once
if none is short enough.
"""

from abc import ABC, abstractmethod
from bisect import bisect_left, bisect_right, insort
from collections import defaultdict
from collections.abc import Callable, Iterable
from heapq import heappop, heappush
from itertools import islice
from math import inf
from operator import itemgetter
from typing import Protocol, TypeAlias

from noctule.core.cluster import Cluster
from noctule.model.job import Job

Place: TypeAlias = tuple[int, float, int]
"""Sorts the queue. No two jobs have the same."""
_Entry: TypeAlias = tuple[Place, float, Job]
_BITS = 3
_FIRST: Place = (-(2**63), -inf, 0)
_PLACE, _BY_ESTIMATE = itemgetter(0), itemgetter(1, 0)


class Candidates(Protocol):
    """The jobs that one pass may backfill."""

    def next(self, cluster: Cluster, shadow: float, extra: int) -> Job | None:
        """No job is given twice."""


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


class QueueIndex(ABC):
    """Watches the cluster's queue. `jobs` is that queue in order, as of the last `catch_up`."""

    def __init__(
        self, cluster: Cluster, place: Callable[[Job, Cluster], Place], starvation: float
    ) -> None:
        self.jobs: list[Job] = []
        self._places: list[Place] = []
        self._place, self._starvation = place, starvation
        self._entries: dict[Job, _Entry] = {}
        self._new = dict.fromkeys(cluster.queue)
        self._in_no_cell: dict[Job, _Entry] = {}
        """Cells are filled at a search, so jobs that start in their turn before one cost less."""
        self._by_submission: list[tuple[float, int, Job]] = []
        self._after = _FIRST
        cluster.queue_watchers.append(self)

    def entered(self, job: Job) -> None:
        self._new[job] = None

    def left(self, job: Job) -> None:
        if (entry := self._entries.pop(job, None)) is None:
            del self._new[job]
            return
        at = bisect_left(self._places, entry[0])
        del self._places[at], self.jobs[at]
        if self._in_no_cell.pop(job, None):
            return
        key = _BY_ESTIMATE(entry)
        for cell in self._cells_of(job):
            del cell.in_order[bisect_left(cell.in_order, entry[0], key=_PLACE)]
            del cell.by_estimate[bisect_left(cell.by_estimate, key, key=_BY_ESTIMATE)]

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

    def search(self, cluster: Cluster) -> Candidates | None:
        """Begin a pass of backfilling. None only if no job can start, whatever is reserved."""
        self._fill_cells()
        self._after = _FIRST
        # Asking costs more than the head's reservation, unless that is made in the plan.
        return self if not cluster.planning or self._first(cluster, inf, cluster.size) else None

    def next(self, cluster: Cluster, shadow: float, extra: int) -> Job | None:
        if (found := self._first(cluster, shadow, extra)) is None:
            return None
        self._after = found[0]
        return found[2]

    def _file(self, job: Job, place: Place) -> None:
        self._entries[job] = self._in_no_cell[job] = place, job.estimate, job
        at = bisect_left(self._places, place)
        self._places.insert(at, place)
        self.jobs.insert(at, job)

    def _fill_cells(self) -> None:
        for job, entry in self._in_no_cell.items():
            for cell in self._cells_of(job):
                if cell.in_order and cell.in_order[-1][0] > entry[0]:
                    insort(cell.in_order, entry, key=_PLACE)
                else:
                    cell.in_order.append(entry)
                insort(cell.by_estimate, entry, key=_BY_ESTIMATE)
        self._in_no_cell.clear()

    @abstractmethod
    def _cells_of(self, job: Job) -> Iterable[_Cell]: ...

    @abstractmethod
    def _first(self, cluster: Cluster, shadow: float, extra: int) -> _Entry | None: ...


class SizeIndex(QueueIndex):
    """Its cells hold 1, 8, 64, ... sizes, so that "no wider than this" is a few of them."""

    def __init__(
        self, cluster: Cluster, place: Callable[[Job, Cluster], Place], starvation: float
    ) -> None:
        super().__init__(cluster, place, starvation)
        levels = -(-(cluster.size + 1).bit_length() // _BITS)
        self._levels: list[defaultdict[int, _Cell]] = [defaultdict(_Cell) for _ in range(levels)]

    def _cells_of(self, job: Job) -> Iterable[_Cell]:
        return [cells[job.size >> _BITS * level] for level, cells in enumerate(self._levels)]

    def _first(self, cluster: Cluster, shadow: float, extra: int) -> _Entry | None:
        if (free := widest_now(cluster)) <= 0:
            return None
        narrow = self._within(min(free, extra), cluster.now, inf, None)
        return self._within(free, cluster.now, shadow, narrow) if free > extra else narrow

    def _within(
        self, widest: int, now: float, deadline: float, best: _Entry | None
    ) -> _Entry | None:
        """The first such job, or `best` if that comes before it."""
        bound, after = max(widest + 1, 0), self._after
        for cells in self._levels:
            for size in range(bound >> _BITS << _BITS, bound):
                # Most cells are ruled out by their first job or their shortest, without a call.
                if (
                    size in cells
                    and (in_order := (cell := cells[size]).in_order)
                    and (best is None or in_order[0][0] < best[0])
                    and now + cell.by_estimate[0][1] <= deadline
                    and (found := cell.first(after, now, deadline))
                    and (best is None or found[0] < best[0])
                ):
                    best = found
            if not (bound := bound >> _BITS):
                break
        return best


class NeedsIndex(QueueIndex):
    """A cell holds jobs of equal needs and size, and the plan says by when those must end."""

    def __init__(
        self, cluster: Cluster, place: Callable[[Job, Cluster], Place], starvation: float
    ) -> None:
        super().__init__(cluster, place, starvation)
        self._cells: dict[object, _Cell] = {}
        self._unchecked: dict[object, _Cell] = {}
        """All but those that have been found to lack room since any was last made."""
        self._room_events = -1
        self._hopeful: list[_Cell] = []

    def search(self, cluster: Cluster) -> Candidates | None:
        self._fill_cells()
        self._after = _FIRST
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

    def _cells_of(self, job: Job) -> Iterable[_Cell]:
        spec = job._spec
        key = job if job._parts else (spec.needs, spec.partition, job.size)
        if key not in self._cells:
            self._cells[key] = self._unchecked[key] = _Cell()
        return (self._cells[key],)

    def _first(self, cluster: Cluster, shadow: float, extra: int) -> _Entry | None:
        plan, found = cluster.plan, {}
        for cell in self._hopeful:  # a cell with no answer gains none as the pass goes on
            deadline = plan.latest_end(cell.in_order[0][2]) if cell.in_order else -inf
            if entry := cell.first(self._after, cluster.now, deadline):
                found[cell] = entry
        self._hopeful = list(found)
        return min(found.values(), default=None)
