"""The plan: free nodes over time, given running attempts and the policy's reservations."""

from collections.abc import Iterator, Mapping
from copy import copy
from math import inf
from typing import NamedTuple, Self

from noctule.core.steps import Steps
from noctule.model.job import Attempt, Job


class Reservation(NamedTuple):
    start: float
    end: float


class Plan:
    """Free nodes from now on. It plans with counts, not with particular nodes.

    A reservation lasts until its job starts or is rejected, or until it is released. A job that
    waits for one without a limit is reserved at `math.inf`. Since it needs every node that comes
    free, no other job that never ends is then given a start.

    A subclass can plan a second resource: it overrides the methods that take a job or an attempt.
    """

    def __init__(self, nodes: int, now: float = 0.0) -> None:
        self._nodes = Steps(now, nodes)
        self._reservations: dict[Job, Reservation] = {}
        self._unplaced = 0
        self.openings = 0
        """Counts the events that may have made room: ends, and changes of capacity."""

    @property
    def now(self) -> float:
        return self._nodes.times[0]

    @property
    def reservations(self) -> Mapping[Job, Reservation]:
        return self._reservations

    @property
    def overbooked(self) -> bool:
        """Whether promises can no longer be kept, because nodes failed or a job outran its plan."""
        return min(self._nodes.values) < 0

    def __iter__(self) -> Iterator[tuple[float, int]]:
        """Each time at which the number of free nodes changes, with that number."""
        return iter(self._nodes)

    def copy(self) -> Self:
        """A plan to try things on, which the cluster does not follow."""
        twin = copy(self)
        twin._nodes, twin._reservations = self._nodes.copy(), self._reservations.copy()
        return twin

    def free_at(self, time: float) -> int:
        return self._nodes.at(time)

    def least_free(self, start: float, end: float) -> int:
        """The fewest nodes free over `[start, end)`."""
        return self._nodes.least(start, end)

    def occupy(self, start: float, end: float, nodes: int) -> None:
        """Count nodes as taken over `[start, end)`, or give them back if the number is negative."""
        self._nodes.add(start, end, -nodes)

    def earliest_start(self, job: Job) -> float:
        """The first start that moves no reservation; `math.inf` if there is none."""
        if (held := self._reservations.get(job)) is not None:
            self.release(job)
            start = self.earliest_start(job)
            self.reserve(job, held.start)
            return start
        if self._unplaced and job.estimate == inf:
            return inf
        return self._nodes.earliest(job.size, job.estimate)

    def fits(self, job: Job) -> bool:
        """Whether the job can start now and move no reservation of another job."""
        now = self._nodes.times[0]
        if job in self._reservations or (self._unplaced and job.estimate == inf):
            return self.earliest_start(job) == now
        return self._nodes.least(now, now + job.estimate) >= job.size

    def fits_briefly(self, job: Job, seconds: float) -> bool:
        """`fits`, were the job given only this long. Its own reservation stays in the way."""
        return self._nodes.least(self.now, self.now + seconds) >= job.size

    def reserve(self, job: Job, start: float | None = None) -> float:
        """Promise the job a start, by default its earliest, in place of any former promise."""
        self.release(job)
        if start is None:
            start = self.earliest_start(job)
        self._reservations[job] = Reservation(start, end := start + job.estimate)
        self._unplaced += start == inf
        self._nodes.add(start, end, -job.size)
        return start

    def move_forward(self, job: Job) -> float:
        """Lift a reservation and place it again, in a plan that is not overbooked."""
        held = self._reservations[job].start
        # The job's own slot is known to be free for it, so it need not be lifted to search.
        start = self._nodes.earliest(job.size, job.estimate, held_from=held)
        return self.reserve(job) if start < held else held

    def release(self, job: Job) -> None:
        """Drop the job's reservation, if it has one."""
        if (held := self._reservations.pop(job, None)) is not None:
            self._unplaced -= held.start == inf
            self._nodes.add(held.start, held.end, job.size)

    def release_all(self) -> None:
        for job in list(self._reservations):
            self.release(job)

    # The cluster keeps its own plan up to date through these.

    def _lendable(self, idle: int) -> int:
        return idle

    def _advance(self, now: float) -> None:
        self._nodes.advance(now)

    def _started(self, attempt: Attempt) -> None:
        if attempt.job in self._reservations:
            self.release(attempt.job)
        self._nodes.add_until(attempt.expected_end, -attempt.job.size)

    def _ended(self, attempt: Attempt) -> None:
        """Also called, then followed by `_started`, when an attempt's expected end changes."""
        self.openings += 1
        self._nodes.add_until(attempt.expected_end, attempt.job.size)

    def _rebase(self, nodes: Steps) -> None:
        """Start again from the nodes that running attempts leave, and keep the reservations."""
        self._nodes = nodes
        self.openings += 1
        for job, held in self._reservations.items():
            nodes.add(held.start, held.end, -job.size)
