"""The part of the plan that follows each node, where a count of nodes is not enough.

That is so when jobs share nodes, or may use only some of them. A reservation then names its nodes:
the lowest of those that are first able to hold the job.
"""

from bisect import bisect_left, bisect_right, insort
from collections.abc import Mapping, Sequence
from copy import copy
from itertools import chain
from math import inf
from typing import NamedTuple, Self, TypeAlias

from noctule.core.shares import GUARDS, Shape, Shares
from noctule.core.steps import Steps
from noctule.model.job import Attempt, Job
from noctule.model.masks import Mask, lowest, mask_of, members
from noctule.model.needs import Layout

Parts: TypeAlias = Sequence[tuple[Shape, int]]
"""A shape and a number of nodes, for each of the jobs that start together."""


class _Booking(NamedTuple):
    end: float
    serial: int
    start: float
    need: int
    nodes: Mask


class _Answer(NamedTuple):
    question: tuple[Parts, float]
    change: int
    start: float
    places: list[Mask]


class NodePlan:
    def __init__(self, layout: Layout) -> None:
        self.shares = Shares(layout)
        self._timelines = [Steps(-inf, free) for free in self.shares.free]
        self._bookings: list[_Booking] = []  # by their ends
        self._serial = 0
        self._running: dict[Attempt, _Booking] = {}
        self._reserved: dict[Job, list[_Booking]] = {}
        self._outages: dict[int, _Booking] = {}
        self._promised: Mask | None = 0
        self._last: _Answer | None = None

    def copy(self) -> Self:
        twin = copy(self)
        twin.shares, twin._last = self.shares.copy(), None
        twin._timelines = [timeline.copy() for timeline in self._timelines]
        for name in ("_bookings", "_running", "_reserved", "_outages"):
            setattr(twin, name, getattr(self, name).copy())
        return twin

    @property
    def overbooked(self) -> bool:
        values = (v for node in members(self.promised) for v in self._timelines[node].values)
        return any(value & GUARDS != GUARDS for value in values)

    @property
    def promised(self) -> Mask:
        """The nodes that have a reservation: on the others, what is free now stays free."""
        if self._promised is None:
            self._promised = 0
            for bookings in self._reserved.values():
                for booking in bookings:
                    self._promised |= booking.nodes
        return self._promised

    def parts_of(self, job: Job) -> Parts:
        if not job._parts:
            return ((self.shares.shape_of(job), job.size),)
        return [(self.shares.shape_of(part), part._spec.size) for part in (job, *job._parts)]

    def open_to(self, shape: Shape, now: float, seconds: float) -> Mask:
        """The nodes on which such a job can start now, and move no reservation."""
        fitting = self.shares.fitting(shape)
        return self._checked(fitting, shape, now, now + seconds) if fitting else 0

    def places_now(self, job: Job, now: float, seconds: float | None) -> list[Mask] | None:
        """The nodes of each part. With no `seconds`, reservations are disregarded."""
        parts, fitting = self.parts_of(job), self.shares.fitting
        return assign(
            parts,
            [fitting(s) if seconds is None else self.open_to(s, now, seconds) for s, _ in parts],
        )

    def has_room(self, job: Job) -> bool:
        if job._parts:
            return self.places_now(job, 0.0, None) is not None
        return self.shares.fitting(self.shares.shape_of(job)).bit_count() >= job.size

    def latest_end(self, job: Job, now: float) -> float:
        """The latest end with which a job of this shape and size can start now."""
        shape, size = self.parts_of(job)[0]
        if (fitting := self.shares.fitting(shape)).bit_count() < size:
            return -inf
        if (missing := size - (fitting & ~self.promised).bit_count()) <= 0:
            return inf
        ends = [self._free_until(node, shape, now) for node in members(fitting & self.promised)]
        return sorted(ends)[-missing]

    def earliest(
        self, job: Job, seconds: float, now: float, after: float
    ) -> tuple[float, list[Mask]]:
        """The first start that moves no reservation, with the nodes of each part."""
        question = (parts := self.parts_of(job)), seconds
        if self._reserved or len(parts) > 1 or after > now:
            return self._search(parts, seconds, max(now, after))
        # EASY asks this of one job at pass after pass, while little changes.
        last = self._last
        if last and last.question == question and now < last.start and self._still_holds(last):
            found = last.start, last.places
        else:
            found = self._search(parts, seconds, now)
        self._last = _Answer(question, self.shares.changes, *found)
        return found

    def places_at(self, job: Job, start: float, end: float) -> list[Mask]:
        """For a start on which the caller insists: nodes that are free then, if there are any."""
        parts = self.parts_of(job)
        free = [
            sum(1 << n for n in members(shape.allowed) if self._admits(n, shape, start, end))
            for shape, _ in parts
        ]
        return assign(parts, free) or assign(parts, [shape.allowed for shape, _ in parts]) or []

    def reserve(self, job: Job, start: float, end: float, places: Sequence[Mask]) -> None:
        pairs = zip(self.parts_of(job), places, strict=False)
        self._reserved[job] = [self._book(start, end, s.need, nodes) for (s, _), nodes in pairs]
        if self._promised is not None:
            self._promised |= sum(places)

    def release(self, job: Job) -> None:
        for booking in self._reserved.pop(job):
            self._cancel(booking)
        self._promised = None

    def started(self, attempt: Attempt) -> None:
        need = self.shares.shape_of(attempt.job).need
        booking = self._book(-inf, attempt.expected_end, need, mask_of(attempt.nodes))
        self._running[attempt] = booking
        for node in attempt.nodes:
            self.shares.add(node, -(need or self.shares.capacity[node]))

    def ended(self, attempt: Attempt) -> None:
        self._cancel(booking := self._running.pop(attempt))
        for node in attempt.nodes:
            self.shares.add(node, booking.need or self.shares.capacity[node])

    def set_outages(self, until: Mapping[int, float]) -> None:
        """Each node that takes no job now -> when it is expected back."""
        for node in self._outages.keys() | until.keys():
            former = self._outages.get(node)
            if (former.end if former else None) != until.get(node):
                if former:
                    self._cancel(self._outages.pop(node))
                if node in until:
                    self._outages[node] = self._book(-inf, until[node], 0, 1 << node)
                if (node in until) != (former is not None):
                    self.shares.in_service ^= 1 << node
                self.shares.touch(node)

    def _search(self, parts: Parts, seconds: float, time: float) -> tuple[float, list[Mask]]:
        """From `time` on. A node with no room now can gain some only when a booking of it ends."""
        found = [self.shares.fitting(shape) for shape, _ in parts]
        is_news = True
        for end, _, _, _, nodes in chain(self._bookings, [_LAST]):
            if end > time:
                if is_news and assign(parts, found):
                    # Those found at an earlier time may run into a reservation from this one.
                    pairs = zip(found, parts, strict=True)
                    found = [self._checked(m, s, time, time + seconds) for m, (s, _) in pairs]
                    if places := assign(parts, found):
                        return time, places
                if end == inf:
                    break
                time, is_news = end, False
            for at, (shape, _) in enumerate(parts):
                fresh = nodes & shape.allowed & ~found[at]
                while fresh:
                    fresh ^= (bit := 1 << (node := fresh.bit_length() - 1))
                    if self._admits(node, shape, time, time + seconds):
                        found[at] |= bit
                        is_news = True
        return inf, []

    def _still_holds(self, last: _Answer) -> bool:
        """With no reservation, a node that does not admit the job then admits it no sooner."""
        ((shape, _),), _ = last.question
        if last.start == inf or (changed := self.shares.changed_since(last.change)) is None:
            return False
        return not any(
            shape.allowed >> node & 1
            and (last.places[0] >> node & 1 or self._admits(node, shape, last.start, last.start))
            for node in changed
        )

    def _checked(self, nodes: Mask, shape: Shape, start: float, end: float) -> Mask:
        for node in members(nodes & self.promised):
            if not self._admits(node, shape, start, end):
                nodes ^= 1 << node
        return nodes

    def _admits(self, node: int, shape: Shape, start: float, end: float) -> bool:
        until = self._free_until(node, shape, start, end)
        return until >= end and until > start

    def _free_until(self, node: int, shape: Shape, start: float, horizon: float = inf) -> float:
        timeline, need = self._timelines[node], shape.need or self.shares.capacity[node]
        times, values = timeline.times, timeline.values
        at, count = bisect_right(times, start) - 1, len(times)
        while values[at] - need & GUARDS == GUARDS:
            if (at := at + 1) == count or times[at] >= horizon:
                return inf
        return times[at]

    def _book(self, start: float, end: float, need: int, nodes: Mask) -> _Booking:
        self._serial += 1
        insort(self._bookings, booking := _Booking(end, self._serial, start, need, nodes))
        self._add(booking, -1)
        return booking

    def _cancel(self, booking: _Booking) -> None:
        del self._bookings[bisect_left(self._bookings, booking)]
        self._add(booking, +1)

    def _add(self, booking: _Booking, sign: int) -> None:
        end, _, start, need, nodes = booking
        for node in members(nodes):
            self._timelines[node].add(start, end, sign * (need or self.shares.capacity[node]))


_LAST = _Booking(inf, 0, inf, 0, 0)


def assign(parts: Parts, candidates: Sequence[Mask]) -> list[Mask] | None:
    """The lowest nodes for each part, no two on one node. The part with least choice goes first."""
    if len(parts) == 1:
        size = parts[0][1]
        return [lowest(candidates[0], size)] if candidates[0].bit_count() >= size else None
    places, taken = [0] * len(parts), 0
    for at in sorted(range(len(parts)), key=lambda at: candidates[at].bit_count()):
        if (left := candidates[at] & ~taken).bit_count() < (size := parts[at][1]):
            return None
        places[at] = lowest(left, size)
        taken |= places[at]
    return places
