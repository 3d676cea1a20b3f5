"""Calls at future times, which can be cancelled. Equal times fire in the order they were set."""

from collections.abc import Callable
from heapq import heapify, heappop, heappush
from math import inf


class Timer:
    """A pending call. Cancelling one that has fired does nothing."""

    __slots__ = ("_timers", "callback", "time")

    def __init__(self, timers: "Timers", time: float, callback: Callable[[], object]) -> None:
        self._timers = timers
        self.time = time
        self.callback: Callable[[], object] | None = callback

    @property
    def owner(self) -> object:
        """The object whose method it calls, if it is one."""
        return getattr(getattr(self.callback, "func", self.callback), "__self__", None)

    def cancel(self) -> None:
        if self.callback is not None:
            self.callback = None
            self._timers._forget()


class Timers:
    """A heap of timers. `next_time` is that of the earliest live one, or `math.inf`."""

    __slots__ = ("_cancelled", "_count", "_heap", "next_time")

    def __init__(self) -> None:
        self._heap: list[tuple[float, int, Timer]] = []
        self._count = self._cancelled = 0
        self.next_time = inf

    def add(self, time: float, callback: Callable[[], object]) -> Timer:
        return self.set(Timer(self, time, callback))

    def set(self, timer: Timer) -> Timer:
        self._count += 1
        heappush(self._heap, (timer.time, self._count, timer))
        if timer.time < self.next_time:
            self.next_time = timer.time
        return timer

    def pending(self) -> list[Timer]:
        """In the order in which they will fire."""
        return [timer for _, _, timer in sorted(self._heap) if timer.callback is not None]

    def fire_next(self) -> None:
        timer = heappop(self._heap)[2]
        callback, timer.callback = timer.callback, None
        self._settle()
        assert callback is not None
        callback()

    def _forget(self) -> None:
        self._cancelled += 1
        if self._cancelled > 64 + len(self._heap) // 2:  # keeps memory flat under many cancels
            self._heap = [entry for entry in self._heap if entry[2].callback is not None]
            heapify(self._heap)
            self._cancelled = 0
        self._settle()

    def _settle(self) -> None:
        heap = self._heap
        while heap and heap[0][2].callback is None:
            heappop(heap)
            self._cancelled -= 1
        self.next_time = heap[0][0] if heap else inf
