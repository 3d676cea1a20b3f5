"""The plan: free resources over time, given running attempts and the policy's reservations."""

from bisect import bisect_left
from collections.abc import Iterable, Iterator, Mapping, Sequence
from copy import copy
from math import inf
from operator import itemgetter
from typing import NamedTuple, Self, TypeAlias

from noctule.core.node_plan import NodePlan, assign
from noctule.core.resources import AS_ASKED, Mode, Modes, Pool, pool_needs
from noctule.core.steps import Steps
from noctule.model.errors import DecisionError
from noctule.model.job import Attempt, Job
from noctule.model.masks import Mask
from noctule.model.needs import WHOLE


class Reservation(NamedTuple):
    start: float
    end: float


_START = itemgetter(0)
_new = tuple.__new__
"""Makes a `Reservation` in half the time of its own constructor."""
_Use: TypeAlias = tuple[Mode, float, float]
"""The mode of a reservation, with the estimate and the limit that the job had then."""


class Plan:
    """Free nodes and pools from now on. Whole nodes of one kind are planned as a count.

    A reservation lasts until its job starts or is rejected, or until it is released. A job that
    waits for one without a limit is reserved at `math.inf`. Since it needs every node that comes
    free, no other job that never ends is then given a start.

    Attributes:
        by_node: Takes the place of that count where jobs share nodes, or may use only some.
        pools: By name, the resources beside nodes. A job needs all of its own at once.
        modes: The ways in which a job can run, and what each takes of the pools. None if each job
            runs as it asked.
        bookings: The room that is kept for held jobs. `release_all` leaves it.
        fitted: The job that last passed `fits`, and its mode, until the plan changes.
        room_events: Counts the events that may have made room: ends, and changes of capacity.
    """

    def __init__(self, nodes: int, now: float = 0.0) -> None:
        self._nodes = Steps(now, nodes)
        self.by_node: NodePlan | None = None
        self.pools: dict[str, Pool] = {}
        self.modes: Modes | None = None
        self.fitted: tuple[Job, Mode] | None = None
        self.room_events = 0
        self._reservations: dict[Job, Reservation] = {}
        self.bookings: dict[Job, Reservation] = {}
        self._reserved_modes: dict[Job, _Use] = {}
        self._places: dict[Job, Sequence[Mask]] = {}
        self._unplaced = 0
        self._soonest = inf
        """No reservation starts before this."""
        self._may_lack_nodes = False
        """Whether nodes have been taken without a search since `overbooked` last looked."""

    @property
    def now(self) -> float:
        return self._nodes.times[0]

    @property
    def reservations(self) -> Mapping[Job, Reservation]:
        return self._reservations

    @property
    def overbooked(self) -> bool:
        """Whether promises can no longer be kept, because nodes failed or a job outran its plan."""
        self._may_lack_nodes = self._may_lack_nodes and self._nodes.least(-inf, inf) < 0
        if self._may_lack_nodes or (self.by_node and self.by_node.overbooked):
            return True
        return bool(self.pools) and any(min(p.free.values) < 0 for p in self.pools.values())

    def __iter__(self) -> Iterator[tuple[float, int]]:
        """Each time at which the number of free nodes changes, with that number."""
        return iter(self._counts)

    def copy(self) -> Self:
        """A plan to try things on, which the cluster does not follow."""
        twin = copy(self)
        twin._nodes, twin._reservations = self._nodes.copy(), self._reservations.copy()
        twin._reserved_modes, twin._places = self._reserved_modes.copy(), self._places.copy()
        twin.bookings = self.bookings.copy()
        twin.by_node = self.by_node and self.by_node.copy()
        twin.pools = {name: pool.copy() for name, pool in self.pools.items()}
        return twin

    def without(self, attempt: Attempt) -> Self:
        """A copy in which this running attempt has been stopped."""
        twin = self.copy()
        twin._ended(attempt)
        return twin

    def free_at(self, time: float) -> int:
        return self._counts.at(time)

    def least_free(self, start: float, end: float) -> int:
        """The fewest nodes free over `[start, end)`."""
        return self._counts.least(start, end)

    def widest_at(self, time: float) -> int:
        """No job of more nodes than this can be running then: it would lack nodes or a pool."""
        widest = self._nodes.at(time)
        for pool in self.pools.values():
            if pool.least_per_node:
                widest = min(widest, pool.free.at(time) // pool.least_per_node)
        return widest

    def latest_end(self, job: Job) -> float:
        """No job with the needs and the size of this one can start now and end later than this."""
        now = self.now
        end = self.by_node.latest_end(job, now) if self.by_node else self._nodes.lasts(job.size)
        for name, amount in pool_needs(job) if self.pools else ():
            end = min(end, self.pools[name].free.lasts(amount))
        return end if end > now else -inf

    def shortage(self, job: Job) -> str | None:
        """The resource for lack of which the job can never run, if there is one."""
        if by_node := self.by_node:
            for part in (job, *job._parts):
                spec, layout = part._spec, by_node.shares.layout
                if by_node.shares.shape_of(part).allowed.bit_count() < spec.size:
                    return layout.shortage(spec.needs or WHOLE, spec.partition, spec.size)
            parts = by_node.parts_of(job)
            if job._parts and not assign(parts, [shape.allowed for shape, _ in parts]):
                return "nodes"
        for name, amount in pool_needs(job):
            if name not in self.pools or amount > self.pools[name].size:
                return name
        return None

    def lacking(self, job: Job) -> str | None:
        """What is not free for the job now, whatever is reserved."""
        if self.by_node and not self.by_node.has_room(job):
            return "nodes with room for it"
        for name, amount in pool_needs(job) if self.pools else ():
            if amount > self.pools[name].size - self.pools[name].in_use:
                return name
        return None

    def occupy(self, start: float, end: float, nodes: int) -> None:
        """Count nodes as taken over `[start, end)`, or give them back if the number is negative."""
        self._counts.add(start, end, -nodes)
        self._may_lack_nodes = True

    def earliest_start(self, job: Job) -> float:
        """The first start that moves no reservation; `math.inf` if there is none."""
        if job not in self._reservations:
            return self._earliest(job)[0]
        booking = self._lift(job)
        start = self._earliest(job)[0]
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
        if self._unplaced and estimate == inf:
            return False
        # No mode is faster than the job itself, and most jobs that are tried lack the nodes.
        if self.by_node:
            if not self.by_node.places_now(job, now, estimate):
                return False
        elif self._nodes.least(now, now + estimate) < job.size:
            return False
        if not (self.modes or self.pools):
            return True
        for mode in self._with_pools(job, self.modes.now(job) if self.modes else (AS_ASKED,)):
            if self.admits(job.size, mode, estimate, job.walltime):
                self.fitted = job, mode
                return True
        return False

    def fits_briefly(self, job: Job, seconds: float) -> bool:
        """`fits`, were the job cut off after this long. Its own reservation stays in the way."""
        if self.by_node and not self.by_node.places_now(job, self.now, seconds):
            return False
        modes = self.modes.briefly(job, seconds) if self.modes else (AS_ASKED,)
        return any(self.admits(job.size, m, seconds, seconds) for m in self._with_pools(job, modes))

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
        if start is None and not (self.modes or self.pools or self.by_node or self._unplaced):
            # With only a count of nodes to plan, this takes two thirds of the time.
            start = self._nodes.earliest(job.size, job.estimate)
            self._book(job, _new(Reservation, (start, start + job.estimate)), None, ())
            return start
        if start is None:
            start, mode, places = self._earliest(job)
        else:
            mode, places, self._may_lack_nodes = AS_ASKED, [], True
            if self.by_node and start < inf:
                places = self.by_node.places_at(job, start, start + job.estimate)
            if self.modes or self.pools:
                found, mode, _ = self._earliest(job, start)
                if found != start:  # the caller insists on a start that does not fit
                    mode = self._later_modes(job)[-1]
        held = Reservation(start, start + mode.seconds(job.estimate))
        self._book(job, held, (mode, job.estimate, job.walltime) if mode.needs else None, places)
        return start

    def book(self, job: Job, start: float) -> None:
        """A reservation that is not the policy's."""
        self.reserve(job, start)
        self.bookings[job] = self._reservations.pop(job)

    def move_forward(self, job: Job) -> float:
        """Lift a reservation and place it again, in a plan that is not overbooked."""
        self.compress((job,))
        return self._reservations[job].start

    def release(self, job: Job) -> None:
        """Drop the job's reservation or booking, if it has one."""
        if job in self.bookings:
            self._reservations[job] = self.bookings.pop(job)
        if job in self._reservations:
            self._lift(job)

    def release_all(self) -> None:
        for job in list(self._reservations):
            self._lift(job)

    @property
    def _counts(self) -> Steps:
        if self.by_node:
            raise DecisionError(
                "a count of free nodes means nothing where jobs share nodes or have partitions; "
                "ask the plan for fits(job) or earliest_start(job)."
            )
        return self._nodes

    def _with_pools(self, job: Job, modes: Iterable[Mode]) -> Iterable[Mode]:
        if not (job._spec.needs or job._parts) or not (asked := pool_needs(job)):
            return modes
        return (mode._replace(needs=mode.needs + asked) for mode in modes)

    def _later_modes(self, job: Job) -> list[Mode]:
        return list(self._with_pools(job, self.modes.later(job) if self.modes else (AS_ASKED,)))

    def _earliest(self, job: Job, after: float = -inf) -> tuple[float, Mode, Sequence[Mask]]:
        """The earliest start in any mode, the first mode that has it, and any named nodes."""
        modes = self._later_modes(job) if self.modes or self.pools else [AS_ASKED]
        best: tuple[float, Mode, Sequence[Mask]] = inf, modes[0], ()
        if self._unplaced and job.estimate == inf:
            return best
        soonest, places = self._earliest_nodes(job, modes[0], after)
        if not (self.modes or self.pools):
            return soonest, AS_ASKED, places
        for mode in modes:
            start = soonest
            while start < best[0]:  # each resource in turn puts the start off, until all agree
                tried = start
                for name, amount in mode.needs:
                    pool = self.pools[name]
                    seconds = pool.seconds(mode, job.estimate, job.walltime)
                    start = pool.free.earliest(amount, seconds, start) if start < inf else inf
                if start < best[0]:
                    start, places = self._earliest_nodes(job, mode, start)
                if start == tried:
                    best = start, mode, places
        return best

    def _earliest_nodes(self, job: Job, mode: Mode, after: float) -> tuple[float, Sequence[Mask]]:
        seconds = mode.seconds(job.estimate)
        if self.by_node:
            return self.by_node.earliest(job, seconds, self.now, after)
        return self._nodes.earliest(job.size, seconds, after), ()

    def _book(self, job: Job, held: Reservation, use: _Use | None, places: Sequence[Mask]) -> None:
        self._reservations[job], self.fitted = held, None
        self._unplaced += held.start == inf
        if held.start < self._soonest:
            self._soonest = held.start
        if self.by_node:
            self._places[job] = places
            self.by_node.reserve(job, *held, places)
        else:
            self._nodes.add(held.start, held.end, -job.size)
        if use:
            self._reserved_modes[job] = use
            self._add_to_pools(held.start, *use, -1)

    def _lift(self, job: Job) -> tuple[Reservation, _Use | None, Sequence[Mask]]:
        held, use = self._reservations.pop(job), self._reserved_modes.pop(job, None)
        self._unplaced -= held.start == inf
        if self.by_node:
            self.by_node.release(job)
        else:
            self._nodes.add(held.start, held.end, job.size)
        if use:
            self._add_to_pools(held.start, *use, +1)
        return held, use, self._places.pop(job, ())

    def _add_to_pools(
        self, start: float, mode: Mode, estimate: float, limit: float, sign: int
    ) -> None:
        for name, amount in mode.needs:
            pool = self.pools[name]
            pool.free.add(start, start + pool.seconds(mode, estimate, limit), sign * amount)

    # Conservative backfilling asks these at every pass, of however many reservations.

    def first_due(self) -> float:
        """The start of the first reservation if that is now or past, and else `math.inf`."""
        now = self._nodes.times[0]
        if self._soonest <= now:
            self._soonest = min(map(_START, self._reservations.values()), default=inf)
        return self._soonest if self._soonest <= now else inf

    def release_unplaced(self) -> None:
        if self._unplaced:
            for job in [job for job, held in self._reservations.items() if held.start == inf]:
                self._lift(job)

    def compress(self, jobs: Iterable[Job]) -> None:
        """`move_forward` for each of these jobs that has a reservation, in turn."""
        reservations = self._reservations
        if self.modes or self.pools or self.by_node:
            for job in jobs:
                if job in reservations:
                    booking = self._lift(job)
                    if self.reserve(job) > booking[0].start:  # its modes have changed
                        self._lift(job)
                        self._book(job, *booking)
            return
        # A job's own slot is known to be free for it, so it need not be lifted. It either slides
        # into room that lies just before the slot, or jumps to a hole that holds all of it.
        nodes = self._nodes
        times, values, now = nodes.times, nodes.values, nodes.times[0]
        start, size, estimate = now, 0, 0.0
        for job in jobs:
            if (held := reservations.get(job)) is None:
                continue
            after = now
            # A job as wide and as long as the last, as in an array, finds no hole before that one.
            if job.size >= size and job.estimate >= estimate:
                if held[0] == start:
                    continue
                after = start
            size, estimate = job.size, job.estimate
            first = last = bisect_left(times, held[0])
            while first and values[first - 1] >= size:
                first -= 1
            if (
                first > 1
                and after + estimate <= times[first - 1]
                and (start := nodes.first_hole(size, estimate, after, first - 1)) < inf
            ):
                nodes.add(held[0], held[1], size)
                nodes.add(start, start + estimate, -size)
            elif first < last:
                start = times[first]
                nodes.slide(first, last, held, start + estimate, size)
            else:
                start = held[0]
                continue
            reservations[job] = _new(Reservation, (start, start + estimate))
            if held[0] == inf:
                self._unplaced -= 1
            if start < self._soonest:
                self._soonest = start

    def bottleneck(self, size: int) -> float:
        """When fewer nodes than this are first free. Never, where nodes are not counted."""
        return inf if self.by_node else self._nodes.lasts(size)

    # The cluster keeps its own plan up to date through these.

    def _advance(self, now: float) -> None:
        self._nodes.advance(now)
        self._nodes = self._nodes.for_its_length()
        self.fitted = None
        for pool in self.pools.values():
            pool.free.advance(now)
            pool.free = pool.free.for_its_length()

    def _started(self, attempt: Attempt) -> None:
        job = attempt.job
        if self.by_node:
            self.release(job)
            self.by_node.started(attempt)
        elif not self.pools and self._reservations.get(job) == (self.now, attempt.expected_end):
            del self._reservations[job]  # its nodes are counted as taken already
        else:
            self.release(job)
            self._nodes.add_until(attempt.expected_end, -job.size)
            self._may_lack_nodes = True
        self.fitted = None
        if self.pools:
            asked = dict(pool_needs(attempt.job))
            for name, pool in self.pools.items():
                pool.take(attempt, asked.get(name, 0))

    def _ended(self, attempt: Attempt) -> None:
        """Also called, then followed by `_started`, when an attempt's expected end changes."""
        self.room_events += 1
        if self.by_node:
            self.by_node.ended(attempt)
        else:
            self._nodes.add_until(attempt.expected_end, attempt.job.size)
        self.fitted = None
        for pool in self.pools.values():
            pool.give_back(attempt)

    def _rebase(self, nodes: Steps) -> None:
        """Start again from the nodes that running attempts leave, and keep the reservations."""
        self._nodes, self._may_lack_nodes = nodes, True
        self.room_events += 1
        for job, held in (self._reservations | self.bookings).items():
            nodes.add(held.start, held.end, -job.size)
