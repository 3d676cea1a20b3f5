"""PerSched (Aupy, Gainaru and Le Fevre 2017): a periodic I/O schedule, computed offline.

Each application repeats the same work and the same volume for ever. A pattern of length T holds
some instances of each, and wraps around. It is filled greedily, the most dilated application
first, and many lengths are tried.
"""

import heapq
from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from math import inf
from typing import NamedTuple

from noctule.theory.io.strategies import TIE, Request

MAX_INSTANCES = 50_000
"""The most that the longest pattern tried may have room for. The search then takes minutes."""


class Application(NamedTuple):
    """Seconds of work, then a volume moved at `cap` at most, on `size` nodes."""

    work: float
    volume: float
    cap: float
    size: int = 1
    name: str = ""

    @property
    def iteration(self) -> float:
        """Seconds for one instance, alone."""
        return self.work + self.volume / self.cap


class Piece(NamedTuple):
    """A part of a transfer at one rate. Times beyond the pattern's length wrap around."""

    start: float
    end: float
    rate: float


@dataclass(frozen=True)
class Pattern:
    """`transfers[i]` has the pieces of each instance of application i, in order."""

    length: float
    bandwidth: float
    applications: Sequence[Application]
    transfers: Sequence[Sequence[Sequence[Piece]]]

    @property
    def instances(self) -> list[int]:
        return [len(transfers) for transfers in self.transfers]

    @property
    def dilation(self) -> float:
        """The largest slowdown of an application."""
        pairs = zip(self.applications, self.instances, strict=True)
        return max(self.length / (n * app.iteration) if n else inf for app, n in pairs)

    def system_efficiency(self, nodes: int) -> float:
        """The share of a machine's node time that goes into work."""
        pairs = zip(self.applications, self.instances, strict=True)
        return sum(app.size * n * app.work for app, n in pairs) / (nodes * self.length)

    def efficiency_bound(self, nodes: int) -> float:
        """The system efficiency if no application ever waited."""
        return sum(app.size * app.work / app.iteration for app in self.applications) / nodes

    def wrapped(self, application: int) -> list[Piece]:
        """The pieces of one application, cut and moved into [0, length], in order."""
        pieces = []
        for transfer in self.transfers[application]:
            for start, end, rate in transfer:
                shift = (start + end) / 2 // self.length * self.length
                pieces.append(Piece(max(start - shift, 0.0), min(end - shift, self.length), rate))
        return sorted(pieces)

    def rows(self) -> list[tuple[float, float, str, float]]:
        """Every wrapped piece as (start, end, application's name, rate)."""
        return [
            (start, end, app.name or str(i + 1), rate)
            for i, app in enumerate(self.applications)
            for start, end, rate in self.wrapped(i)
        ]

    def check(self) -> None:
        """Raise ValueError unless every volume, cap and work phase, and the bandwidth, hold."""
        slack = self.length * TIE
        changes: list[tuple[float, float]] = []
        for i, (app, transfers) in enumerate(zip(self.applications, self.transfers, strict=True)):
            who = f"application {app.name or i}"
            if not transfers:
                raise ValueError(f"{who} has no instance in the pattern")
            starts = [pieces[0].start for pieces in transfers]
            for pieces, following in zip(
                transfers, [*starts[1:], starts[0] + self.length], strict=True
            ):
                moved = sum((end - start) * rate for start, end, rate in pieces)
                if abs(moved - app.volume) > slack * app.cap:
                    raise ValueError(f"{who} moves {moved:g} in place of {app.volume:g}")
                if any(not 0 <= piece.rate <= app.cap * (1 + TIE) for piece in pieces) or any(
                    one.end > other.start + slack for one, other in pairwise(pieces)
                ):
                    raise ValueError(f"{who} exceeds its cap of {app.cap:g}")
                if pieces[-1].end + app.work > following + slack:
                    raise ValueError(f"{who} has no time to work after {pieces[-1].end:g} s")
            for start, end, rate in self.wrapped(i):
                changes += (start, rate), (end, -rate)
        used = 0.0
        for (time, change), (following, _) in pairwise(sorted(changes)):
            used += change
            if used > self.bandwidth * (1 + TIE) and following > time + slack:
                raise ValueError(f"the pattern exceeds the bandwidth at {time:g} s")


def persched(
    applications: Sequence[Application],
    bandwidth: float,
    *,
    shortest: float | None = None,
    span: float = 10.0,
    step: float = 0.01,
) -> Pattern:
    """The pattern with the best system efficiency.

    Lengths are tried from `shortest` (by default the longest iteration) to `span` times that,
    growing by the factor 1 + `step`. The best one is then shrunk while it holds as many instances.
    """
    if not applications or not all(min(a.work, a.volume, a.cap) > 0 for a in applications):
        raise ValueError("PerSched needs applications whose work, volume and cap are positive")
    if not (bandwidth > 0 and span >= 1 and step > 0):
        raise ValueError("the bandwidth and the step must be positive, and the span at least 1")
    applications = [app._replace(cap=min(app.cap, bandwidth)) for app in applications]
    length = shortest or max(app.iteration for app in applications)
    longest = span * length
    room = sum(longest / app.iteration for app in applications)
    if room > MAX_INSTANCES:
        raise ValueError(
            f"the iterations differ so much in length that a pattern would hold {room:,.0f} "
            f"instances; the limit is {MAX_INSTANCES:,}"
        )
    best = None
    while length <= longest:
        pattern = fill(applications, bandwidth, length)
        if all(pattern.instances) and (
            best is None or pattern.system_efficiency(1) > best.system_efficiency(1)
        ):
            best = pattern
        length *= 1 + step
    if best is None:
        raise ValueError(f"no pattern of up to {longest:g} s has room for every application")
    cut = (best.length - best.length / (1 + step)) * step
    while (pattern := fill(applications, bandwidth, best.length - cut)).instances == best.instances:
        best = pattern
    return best


def fill(applications: Sequence[Application], bandwidth: float, length: float) -> Pattern:
    """Add instances to a pattern of one length until none fits. Placed transfers never move."""
    free = _FreeBandwidth(bandwidth, length)
    transfers: list[list[list[Piece]]] = [[] for _ in applications]
    # The worst dilation is the least progress. Ties go to the application that works the most.
    queue = sorted((0.0, -a.work * a.cap / a.volume, i) for i, a in enumerate(applications))
    while queue:
        _, tie, i = heapq.heappop(queue)
        app, placed = applications[i], transfers[i]
        if placed:
            deadline = placed[0][0].start + length - app.work
            pieces = free.earliest(app, placed[-1][-1].end + app.work, deadline)
        else:
            pieces = free.quickest(app)
        if pieces:
            free.take(pieces)
            placed.append(pieces)
            heapq.heappush(queue, (len(placed) * app.iteration, tie, i))
    return Pattern(length, bandwidth, applications, transfers)


class _FreeBandwidth:
    """The free bandwidth over a pattern: `free[k]` from `times[k]` to `times[k + 1]`."""

    def __init__(self, bandwidth: float, length: float) -> None:
        self.length = length
        self.times = [0.0, length]
        self.free = [bandwidth]
        self.negligible = bandwidth * TIE
        self.instant = length * 1e-13  # times that only rounding sets apart are one breakpoint

    def earliest(self, app: Application, start: float, deadline: float) -> list[Piece]:
        """One transfer, as early as it can go from `start`; nothing if it misses the deadline."""
        times, free = self.times, self.free
        turn = (start + self.instant) // self.length * self.length
        k = min(bisect_right(times, start + self.instant - turn), len(free)) - 1
        left = app.volume
        pieces: list[Piece] = []
        while start < deadline:
            end = turn + times[k + 1]
            rate = min(app.cap, free[k])
            if rate > self.negligible:
                done = start + left / rate
                if done <= end + self.instant:
                    fits = done <= deadline + self.instant
                    return [*pieces, Piece(start, done, rate)] if fits else []
                left -= rate * (end - start)
                if k and pieces and pieces[-1][1:] == (start, rate):
                    start = pieces.pop().start
                pieces.append(Piece(start, end, rate))
            start = end
            k += 1
            if k == len(free):
                k, turn = 0, turn + self.length
        return []

    def quickest(self, app: Application) -> list[Piece]:
        """The transfer with the shortest span among those that start at a breakpoint."""
        best: list[Piece] = []
        shortest = inf
        for start in self.times[:-1]:
            pieces = self.earliest(app, start, start + self.length - app.work)
            if pieces and (span := pieces[-1].end - pieces[0].start) < shortest - TIE:
                best, shortest = pieces, span
        return best

    def take(self, pieces: Sequence[Piece]) -> None:
        for start, end, rate in pieces:
            turn = (start + end) / 2 // self.length * self.length
            for k in range(self._split(start - turn), self._split(end - turn)):
                self.free[k] -= rate

    def _split(self, time: float) -> int:
        """The position of the breakpoint at this time, which is made if need be."""
        k = max(bisect_right(self.times, time + self.instant) - 1, 0)
        if self.times[k] >= time - self.instant or k == len(self.free):
            return k
        self.times.insert(k + 1, time)
        self.free.insert(k + 1, self.free[k])
        return k + 1


class Player:
    """A strategy that plays a pattern from the time `origin`: a request runs only in its slots.

    Requests are matched to applications by `job_id`. An application that posts out of step waits
    for its next slot, and is in step from then on.
    """

    def __init__(self, pattern: Pattern, origin: float = 0.0) -> None:
        self._length = pattern.length
        self._origin = origin
        self._slots = {app.name: pattern.wrapped(i) for i, app in enumerate(pattern.applications)}

    def __call__(
        self, pending: Sequence[Request], bandwidth: float, now: float, horizon: float
    ) -> list[float]:
        # What only rounding has left of a transfer must not wait for the next slot.
        rates = [
            r.cap if r.volume < r.cap * 1e-6 else min(self._slot(r, now)[0], r.cap) for r in pending
        ]
        scale = bandwidth / max(sum(rates), bandwidth)  # slots may overlap by a rounding error
        return [rate * scale for rate in rates]

    def next_change(self, pending: Sequence[Request], now: float) -> float:
        """When a slot of one of these requests next opens or closes."""
        return min(self._slot(request, now)[1] for request in pending)

    def _slot(self, request: Request, now: float) -> tuple[float, float]:
        """The rate that the request has now, and until when."""
        slots = self._slots[request.job_id]
        turns, phase = divmod(now + TIE + now * 1e-13 - self._origin, self._length)
        base = self._origin + turns * self._length
        k = bisect_right(slots, (phase, inf, inf))
        if k and phase < slots[k - 1].end:
            return slots[k - 1].rate, base + slots[k - 1].end
        return 0.0, base + (slots[k].start if k < len(slots) else self._length + slots[0].start)
