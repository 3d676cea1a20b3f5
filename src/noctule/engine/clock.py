"""Simulated time, and the timers that move it."""

from collections.abc import Callable
from heapq import heappop, heappush
from math import inf
from operator import itemgetter
from typing import Any, TypeAlias

Timer: TypeAlias = list[Any]
"""`[time, rank, serial, action]`; a list, because the heap compares those without calling us."""

_RANK = itemgetter(1)


def slack(time: float) -> float:
    """Seconds within which two times are one instant: SimGrid's nanosecond, plus rounding."""
    return 1e-9 + time * 1e-15


class Clock:
    """Timers that fall in one instant fire together, in the order in which their waits began."""

    def __init__(self) -> None:
        self.now = 0.0
        self._timers: list[Timer] = []
        self._ranks = 0

    def new_rank(self) -> int:
        """A place in the order of beginnings, for a wait whose timer is set later or again."""
        self._ranks += 1
        return self._ranks

    def at(self, time: float, action: Callable[[], None], rank: int | None = None) -> Timer:
        serial = self.new_rank()
        timer = [time, serial if rank is None else rank, serial, action]
        heappush(self._timers, timer)
        return timer

    def after(self, seconds: float, action: Callable[[], None]) -> None:
        self.at(self.now + seconds, action)

    def cancel(self, timer: Timer | None) -> None:
        if timer:
            timer[3] = None

    def next_time(self) -> float:
        """When the earliest timer fires; `math.inf` if none is set."""
        timers = self._timers
        while timers and timers[0][3] is None:
            heappop(timers)
        return timers[0][0] if timers else inf

    def fire(self) -> None:
        """Fire what is due now, and whatever that makes due now."""
        timers = self._timers
        horizon = self.now + slack(self.now)
        while timers and timers[0][0] <= horizon:
            due = []
            while timers and timers[0][0] <= horizon:
                due.append(heappop(timers))
            due.sort(key=_RANK)
            for timer in due:
                if action := timer[3]:
                    timer[3] = None
                    action()
