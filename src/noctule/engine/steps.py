"""Time as SimGrid moves it: each step is taken off all that is in progress, rounding included.

It costs a pass over every running job at each step, so the numbers lie in arrays. In return,
things that are due together end in Batsim's order, which the last bit of a float can decide.
"""

from array import array
from bisect import bisect_right
from collections.abc import Callable
from functools import cache
from heapq import heappop
from math import inf
from operator import itemgetter
from types import ModuleType

from noctule.engine.clock import Clock, Timer
from noctule.engine.simulator import RunTask

PRECISION = 1e-9
"""A sleep or a latency with fewer seconds left after a step ends at that step."""
DONE = 1e-14
"""The same for the fraction of a task that is left."""
_MANY = 64
"""From this many sleeps or tasks on, numpy makes the pass."""
_RANK = itemgetter(1)


class SteppedClock(Clock):
    """Beside timers for a date, it has sleeps, and tasks that advance at their `rate`.

    Attributes:
        tasks: Each with the timer that fires at its end, which holds its place in the arrays.
    """

    def __init__(self) -> None:
        super().__init__()
        self.tasks: dict[RunTask, Timer] = {}
        self._in_place: list[RunTask] = []
        self._remaining, self._rates = array("d"), array("d")
        self._calm = 0.0
        """No task ends in fewer seconds. It spares the short step of a note one pass."""
        self._left = array("d")
        self._sleeps: list[Timer] = []
        self._sleep_ranks: list[int] = []
        """A rank is found faster than a timer."""

    def sleep(self, seconds: float, action: Callable[[], None]) -> Timer:
        timer = [None, rank := self.new_rank(), 0, action]
        place = bisect_right(self._left, seconds)
        self._left.insert(place, seconds)
        self._sleeps.insert(place, timer)
        self._sleep_ranks.insert(place, rank)
        return timer

    def work(
        self, task: RunTask, action: Callable[[], None], rank: int, remaining: float = 1.0
    ) -> None:
        self.tasks[task] = [0.0, rank, len(self._in_place), action]
        self._in_place.append(task)
        self._remaining.append(remaining)
        self._rates.append(0.0)
        self.set_rate(task, task.rate)

    def set_rate(self, task: RunTask, rate: float) -> None:
        at = self.tasks[task][2]
        task.rate = self._rates[at] = rate
        if rate and self._remaining[at] / rate < self._calm:
            self._calm = self._remaining[at] / rate

    def remaining(self, task: RunTask) -> float:
        place: int = self.tasks[task][2]
        return self._remaining[place]

    def drop(self, task: RunTask) -> Timer | None:
        """Stop advancing a task, if it has not ended. The last one takes its place."""
        if timer := self.tasks.pop(task, None):
            last, remaining, rate = self._in_place.pop(), self._remaining.pop(), self._rates.pop()
            if last is not task:
                self.tasks[last][2] = at = timer[2]
                self._in_place[at], self._remaining[at], self._rates[at] = last, remaining, rate
        return timer

    def after(self, seconds: float, action: Callable[[], None]) -> None:
        task = RunTask(())
        task.rate = 1 / seconds if seconds else inf
        self.work(task, action, self.new_rank())

    def cancel(self, timer: Timer | None) -> None:
        """A sleep is taken out at once, since every step passes over those that are left."""
        if timer and timer[3] and timer[0] is None:
            place = self._sleep_ranks.index(timer[1])
            del self._left[place], self._sleeps[place], self._sleep_ranks[place]
        super().cancel(timer)

    def step(self, seconds: float) -> float:
        """Move by `seconds`, or to the first end before. Gives the step: `inf` if there is none."""
        left, sleeps, timers = self._left, self._sleeps, self._timers
        if left and left[0] < seconds:
            seconds = left[0]
        if self.tasks and seconds >= self._calm:
            self._calm = self._first_end()
            seconds = min(seconds, self._calm)
        if timers:
            seconds = min(seconds, max(self.next_time() - self.now, 0.0))
        if seconds == inf:
            return inf
        self.now += seconds
        due = []
        if len(left) >= _MANY:
            _with_numpy().take_off(left, seconds)
        elif left:
            self._left = left = array("d", [each - seconds for each in left])
        while left and left[0] < PRECISION:
            del left[0], self._sleep_ranks[0]
            due.append(sleeps.pop(0))
            due[-1][0] = self.now
        if self.tasks and (ended := self._advance(seconds)):
            due += filter(None, map(self.drop, [self._in_place[at] for at in ended]))
        while timers and timers[0][0] <= self.now:
            due.append(heappop(timers))
        if len(due) > 1:
            due.sort(key=_RANK)
        for timer in due:
            if action := timer[3]:
                timer[3] = None
                action()
        return seconds

    def _first_end(self) -> float:
        remaining, rates = self._remaining, self._rates
        if len(rates) >= _MANY:
            return float(_with_numpy().first_end(remaining, rates))
        return min([remaining[at] / rate for at, rate in enumerate(rates) if rate], default=inf)

    def _advance(self, seconds: float) -> list[int]:
        """Gives the places of the tasks that end."""
        self._calm = self._calm * (1 - 1e-12) - seconds  # with room for rounding
        remaining, ended = self._remaining, []
        if len(remaining) >= _MANY:
            return list(_with_numpy().advance(remaining, self._rates, seconds, DONE))
        for at, rate in enumerate(self._rates):
            remaining[at] = work = remaining[at] - rate * seconds
            if not work >= DONE:  # not `<`: an endless rate for no time leaves NaN
                ended.append(at)
        return ended


@cache
def _with_numpy() -> ModuleType:
    from noctule.engine import long_countdowns

    return long_countdowns
