"""The plan: free resources over time, given running attempts and the policy's reservations."""

from collections.abc import Iterator, Mapping
from copy import copy
from math import inf
from typing import NamedTuple, Self

from noctule.core.resources import AS_ASKED, Mode, Modes, Pool
from noctule.core.steps import Steps
from noctule.model.job import Attempt, Job


class Reservation(NamedTuple):
    start: float
    end: float


class Plan:
    """Free nodes and pools from now on. It plans with counts, not with particular nodes.

    A reservation lasts until its job starts or is rejected, or until it is released. A job that
    waits for one without a limit is reserved at `math.inf`. Since it needs every node that comes
    free, no other job that never ends is then given a start.

    Attributes:
        pools: By name, the resources beside nodes. A job needs all of its own at once.
        modes: The ways in which a job can run, and what each takes of the pools. None if each job
            runs as it asked, on nodes alone.
        fitted: The job that last passed `fits`, and its mode, until the plan changes.
        room_events: Counts the events that may have made room: ends, and changes of capacity.
    """

    def __init__(self, nodes: int, now: float = 0.0) -> None:
        self._nodes = Steps(now, nodes)
        self.pools: dict[str, Pool] = {}
        self.modes: Modes | None = None
        self.fitted: tuple[Job, Mode] | None = None
        self.room_events = 0
        self._reservations: dict[Job, Reservation] = {}
        self._reserved_modes: dict[Job, tuple[Mode, float, float]] = {}
        self._unplaced = 0

    @property
    def now(self) -> float:
        return self._nodes.times[0]

    @property
    def reservations(self) -> Mapping[Job, Reservation]:
        return self._reservations

    @property
    def overbooked(self) -> bool:
        """Whether promises can no longer be kept, because nodes failed or a job outran its plan."""
        resources = self._nodes, *(pool.free for pool in self.pools.values())
        return any(min(free.values) < 0 for free in resources)

    def __iter__(self) -> Iterator[tuple[float, int]]:
        """Each time at which the number of free nodes changes, with that number."""
        return iter(self._nodes)

    def copy(self) -> Self:
        """A plan to try things on, which the cluster does not follow."""
        twin = copy(self)
        twin._nodes, twin._reservations = self._nodes.copy(), self._reservations.copy()
        twin._reserved_modes = self._reserved_modes.copy()
        twin.pools = {name: pool.copy() for name, pool in self.pools.items()}
        return twin

    def without(self, attempt: Attempt) -> Self:
        """A copy in which this running attempt has been stopped."""
        twin = self.copy()
        twin._ended(attempt)
        return twin

    def free_at(self, time: float) -> int:
        return self._nodes.at(time)

    def least_free(self, start: float, end: float) -> int:
        """The fewest nodes free over `[start, end)`."""
        return self._nodes.least(start, end)

    def widest_at(self, time: float) -> int:
        """No job of more nodes than this can be running then: it would lack nodes or a pool."""
        widest = self._nodes.at(time)
        for pool in self.pools.values():
            if pool.least_per_node:
                widest = min(widest, pool.free.at(time) // pool.least_per_node)
        return widest

    def occupy(self, start: float, end: float, nodes: int) -> None:
        """Count nodes as taken over `[start, end)`, or give them back if the number is negative."""
        self._nodes.add(start, end, -nodes)

    def earliest_start(self, job: Job) -> float:
        """The first start that moves no reservation; `math.inf` if there is none."""
        if job not in self._reservations:
            return self._earliest(job)[0]
        booking = self._lift(job)
        start, _ = self._earliest(job)
        self._book(job, *booking)
        return start

    def fits(self, job: Job) -> bool:
        """Whether the job can start now and move no reservation of another job."""
        if job in self._reservations:
            booking = self._lift(job)
            fits = self.fits(job)
            self._book(job, *booking)
            return fits
        now, estimate = self._nodes.times[0], job.estimate
        # No mode is faster than the job itself, and most jobs that are tried lack the nodes.
        if self._nodes.least(now, now + estimate) < job.size:
            return False
        if self._unplaced and estimate == inf:
            return False
        if self.modes is None:
            return True
        for mode in self.modes.now(job):
            if self.admits(job.size, mode, estimate, job.walltime):
                self.fitted = job, mode
                return True
        return False

    def fits_briefly(self, job: Job, seconds: float) -> bool:
        """`fits`, were the job cut off after this long. Its own reservation stays in the way."""
        modes = self.modes.briefly(job, seconds) if self.modes else (AS_ASKED,)
        return any(self.admits(job.size, mode, seconds, seconds) for mode in modes)

    def admits(self, size: int, mode: Mode, estimate: float, limit: float) -> bool:
        """Whether so many nodes, if any, and what the mode takes of the pools are free now."""
        now = self._nodes.times[0]
        for name, amount in mode.needs:
            pool = self.pools[name]
            if pool.free.least(now, now + pool.seconds(mode, estimate, limit)) < amount:
                return False
        return not size or self._nodes.least(now, now + mode.seconds(estimate)) >= size

    def reserve(self, job: Job, start: float | None = None) -> float:
        """Promise the job a start, by default its earliest, in place of any former promise."""
        self.release(job)
        mode = AS_ASKED
        if start is None:
            start, mode = self._earliest(job)
        elif self.modes:
            found, mode = self._earliest(job, start)
            if found != start:  # the caller insists on a start that does not fit
                mode = self.modes.later(job)[-1]
        held = Reservation(start, start + mode.seconds(job.estimate))
        self._book(job, held, (mode, job.estimate, job.walltime) if mode.needs else None)
        return start

    def move_forward(self, job: Job) -> float:
        """Lift a reservation and place it again, in a plan that is not overbooked."""
        held = self._reservations[job].start
        if self.modes is None:
            # The job's own slot is known to be free for it, so it need not be lifted to search.
            start = self._nodes.earliest(job.size, job.estimate, held_from=held)
            return self.reserve(job) if start < held else held
        booking = self._lift(job)
        if (start := self.reserve(job)) > held:  # its modes have changed
            self._lift(job)
            self._book(job, *booking)
        return min(start, held)

    def release(self, job: Job) -> None:
        """Drop the job's reservation, if it has one."""
        if job in self._reservations:
            self._lift(job)

    def release_all(self) -> None:
        for job in list(self._reservations):
            self._lift(job)

    def _earliest(self, job: Job, after: float = -inf) -> tuple[float, Mode]:
        """The earliest start in any mode, and the first mode that has it."""
        modes = self.modes.later(job) if self.modes else (AS_ASKED,)
        best, chosen = inf, modes[0]
        if self._unplaced and job.estimate == inf:
            return best, chosen
        soonest = self._nodes.earliest(job.size, chosen.seconds(job.estimate), after)
        if self.modes is None:
            return soonest, chosen
        for mode in modes:
            if (start := self._earliest_in(job, mode, soonest, best)) < best:
                best, chosen = start, mode
            if best == soonest:
                break
        return best, chosen

    def _earliest_in(self, job: Job, mode: Mode, start: float, before: float) -> float:
        """Each resource in turn puts the start off, until all agree or it is too late."""
        while start < before:
            tried = start
            for name, amount in mode.needs:
                pool = self.pools[name]
                seconds = pool.seconds(mode, job.estimate, job.walltime)
                if (start := pool.free.earliest(amount, seconds, start)) >= before:
                    return inf
            start = self._nodes.earliest(job.size, mode.seconds(job.estimate), start)
            if start == tried:
                break
        return start

    def _book(self, job: Job, held: Reservation, use: tuple[Mode, float, float] | None) -> None:
        self._reservations[job], self.fitted = held, None
        self._unplaced += held.start == inf
        self._nodes.add(held.start, held.end, -job.size)
        if use:
            self._reserved_modes[job] = use
            self._add_to_pools(held.start, *use, -1)

    def _lift(self, job: Job) -> tuple[Reservation, tuple[Mode, float, float] | None]:
        held, use = self._reservations.pop(job), self._reserved_modes.pop(job, None)
        self._unplaced -= held.start == inf
        self._nodes.add(held.start, held.end, job.size)
        if use:
            self._add_to_pools(held.start, *use, +1)
        return held, use

    def _add_to_pools(
        self, start: float, mode: Mode, estimate: float, limit: float, sign: int
    ) -> None:
        for name, amount in mode.needs:
            pool = self.pools[name]
            pool.free.add(start, start + pool.seconds(mode, estimate, limit), sign * amount)

    # The cluster keeps its own plan up to date through these.

    def _advance(self, now: float) -> None:
        self._nodes.advance(now)
        self.fitted = None
        for pool in self.pools.values():
            pool.free.advance(now)

    def _started(self, attempt: Attempt) -> None:
        self.release(attempt.job)
        self._nodes.add_until(attempt.expected_end, -attempt.job.size)
        self.fitted = None
        for pool in self.pools.values():
            pool.take(attempt)

    def _ended(self, attempt: Attempt) -> None:
        """Also called, then followed by `_started`, when an attempt's expected end changes."""
        self.room_events += 1
        self._nodes.add_until(attempt.expected_end, attempt.job.size)
        self.fitted = None
        for pool in self.pools.values():
            pool.give_back(attempt)

    def _rebase(self, nodes: Steps) -> None:
        """Start again from the nodes that running attempts leave, and keep the reservations."""
        self._nodes = nodes
        self.room_events += 1
        for job, held in self._reservations.items():
            nodes.add(held.start, held.end, -job.size)
