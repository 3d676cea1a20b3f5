"""Time as SimGrid moves it: each step is taken off all that is in progress, rounding included.

It costs a pass over every running job at each step. In return, things that are due together end
in Batsim's order, which the last bit of a float can decide.
"""

from bisect import bisect_right
from collections.abc import Callable
from heapq import heappop
from math import inf
from operator import itemgetter

from noctule.engine.clock import Clock, Timer
from noctule.engine.simulator import RunTask

PRECISION = 1e-9
"""A sleep or a latency with fewer seconds left after a step ends at that step."""
DONE = 1e-14
"""The same for the fraction of a task that is left."""
_RANK = itemgetter(1)


class SteppedClock(Clock):
    """Beside timers for a date, it has sleeps, and tasks that advance at their `rate`.

    Attributes:
        tasks: Each with the timer that fires at its end.
    """

    def __init__(self) -> None:
        super().__init__()
        self.tasks: dict[RunTask, Timer] = {}
        self._left: list[float] = []
        self._sleeps: list[Timer] = []

    def sleep(self, seconds: float, action: Callable[[], None]) -> Timer:
        timer = [None, self.new_rank(), 0, action]
        place = bisect_right(self._left, seconds)
        self._left.insert(place, seconds)
        self._sleeps.insert(place, timer)
        return timer

    def work(self, task: RunTask, action: Callable[[], None], rank: int) -> None:
        task.remaining = 1.0
        self.tasks[task] = [0.0, rank, 0, action]

    def after(self, seconds: float, action: Callable[[], None]) -> None:
        task = RunTask(())
        task.rate = 1 / seconds if seconds else inf
        self.work(task, action, self.new_rank())

    def cancel(self, timer: Timer | None) -> None:
        """A sleep is taken out at once, since every step passes over those that are left."""
        if timer and timer[3] and timer[0] is None:
            place = self._sleeps.index(timer)
            del self._left[place], self._sleeps[place]
        super().cancel(timer)

    def step(self, seconds: float) -> float:
        """Move by `seconds`, or to the first end before. Gives the step: `inf` if there is none."""
        left, sleeps, tasks, timers = self._left, self._sleeps, self.tasks, self._timers
        if left and left[0] < seconds:
            seconds = left[0]
        for task in tasks:
            if task.rate and task.remaining / task.rate < seconds:
                seconds = task.remaining / task.rate
        if timers:
            seconds = min(seconds, max(self.next_time() - self.now, 0.0))
        if seconds == inf:
            return inf
        self.now += seconds
        due = []
        if left:
            self._left = left = [each - seconds for each in left]
            while left and left[0] < PRECISION:
                del left[0]
                due.append(sleeps.pop(0))
                due[-1][0] = self.now
        if tasks:
            for task in tasks:
                task.remaining -= task.rate * seconds
            # Not `<`: an endless rate for no time leaves NaN.
            due += [tasks.pop(task) for task in [t for t in tasks if not t.remaining >= DONE]]
        while timers and timers[0][0] <= self.now:
            due.append(heappop(timers))
        if len(due) > 1:
            due.sort(key=_RANK)
        for timer in due:
            if action := timer[3]:
                timer[3] = None
                action()
        return seconds
