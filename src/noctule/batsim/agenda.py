"""The instants that a run on Batsim is heading for, each with what must be heard before it."""

from collections.abc import Callable
from dataclasses import dataclass
from heapq import heappop, heappush
from math import inf
from operator import attrgetter
from typing import Any

END, SERVICE, SUBMISSION = range(3)
"""The order of events at one instant."""


@dataclass(slots=True, eq=False)
class Due:
    """An event for the cluster: `apply(*arguments)` at `time`, once Batsim has told of it."""

    time: float
    order: tuple[int, int]
    apply: Callable[..., object]
    arguments: tuple[Any, ...]
    heard: bool


class Agenda:
    def __init__(self) -> None:
        self.next_time = inf
        self._instants: dict[float, list[Due]] = {}
        self._times: list[float] = []
        self._serial = 0

    def add(
        self, time: float, kind: int, apply: Callable[..., object], *arguments: Any, heard: bool
    ) -> Due:
        self._serial += 1
        due = Due(time, (kind, self._serial), apply, arguments, heard)
        if time in self._instants:
            self._instants[time].append(due)
        else:
            self._instants[time] = [due]
            heappush(self._times, time)
        if time < self.next_time:
            self.next_time = time
        return due

    def discard(self, due: Due) -> None:
        if due in (events := self._instants.get(due.time, [])):
            events.remove(due)
            self._find_next()

    def is_heard(self, time: float) -> bool:
        for due in self._instants.get(time, ()):  # noqa: SIM110 (a generator costs thrice as much)
            if not due.heard:
                return False
        return True

    def unheard(self, time: float) -> list[Due]:
        return [due for due in self._instants.get(time, ()) if not due.heard]

    def pop(self, time: float) -> list[Due]:
        """The events of the next instant, in the order in which the cluster takes them."""
        if time not in self._instants:
            return []
        events, self._instants[time] = self._instants[time], []
        self._find_next()
        return sorted(events, key=attrgetter("order")) if len(events) > 1 else events

    def _find_next(self) -> None:
        times = self._times
        while times and not self._instants[times[0]]:
            del self._instants[heappop(times)]
        self.next_time = times[0] if times else inf
