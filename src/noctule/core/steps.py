"""An amount of a resource over time, as a step function."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Mapping
from math import inf

LONG = 96
"""Steps, above which they are better kept as `LongSteps`."""


class Steps:
    """`values[i]` is what is free from `times[i]` to the next time; the last lasts for ever.

    Use whole numbers, so that adding an amount and taking it away leaves no trace.
    """

    __slots__ = ("times", "values")

    def __init__(self, now: float, value: int) -> None:
        self.times = [now]
        self.values = [value]

    @staticmethod
    def of_changes(now: float, value: int, changes: Mapping[float, int]) -> "Steps":
        steps = Steps(now, value)
        for time in sorted(changes):
            if time <= now:
                steps.values[0] += changes[time]
            elif changes[time] and time < inf:
                steps.times.append(time)
                steps.values.append(steps.values[-1] + changes[time])
        return steps

    def __iter__(self) -> Iterator[tuple[float, int]]:
        return zip(self.times, self.values, strict=True)

    def copy(self) -> "Steps":
        twin = Steps(0.0, 0)
        twin.times, twin.values = self.times.copy(), list(self.values)
        return twin

    def advance(self, now: float) -> None:
        """Forget what lies before `now`."""
        times = self.times
        if now > times[0]:
            if len(times) > 1 and now >= times[1]:
                past = bisect_right(times, now) - 1
                del times[:past], self.values[:past]
            times[0] = now

    def for_its_length(self) -> "Steps":
        """Itself, or the same steps in the form that is faster at this length."""
        if type(self) is not Steps:
            return self if len(self.times) > LONG // 4 else Steps.copy(self)
        if len(self.times) <= LONG or max(map(abs, self.values)) > 2**56:
            return self
        from noctule.core.long_steps import LongSteps  # a plain run needs no numpy

        return LongSteps(self)

    def at(self, time: float) -> int:
        return self.values[max(bisect_right(self.times, time) - 1, 0)]

    def least(self, start: float, end: float) -> int:
        """The smallest value over `[start, end)`, or the value at `start` if that is empty."""
        first = max(bisect_right(self.times, start) - 1, 0)
        return min(self.values[first : max(bisect_left(self.times, end), first + 1)])

    def lasts(self, amount: int) -> float:
        """The first time at which less than this is free; `math.inf` if there is none."""
        return next((time for time, value in self if value < amount), inf)

    def add(self, start: float, end: float, amount: int) -> None:
        """Add `amount` over `[start, end)`. The past is ignored, and `end` may be `math.inf`."""
        times, values = self.times, self.values
        if start < times[0]:
            start = times[0]
        if end <= start or not amount:
            return
        first = bisect_left(times, start)
        if first == len(times) or times[first] != start:
            times.insert(first, start)
            values.insert(first, values[first - 1])
        last = bisect_left(times, end, first)
        if end < inf and (last == len(times) or times[last] != end):
            times.insert(last, end)
            values.insert(last, values[last - 1])
        self._raise(first, last, amount)
        if last < len(times) and values[last] == values[last - 1]:
            del times[last], values[last]
        if first and values[first] == values[first - 1]:
            del times[first], values[first]

    def slide(self, first: int, last: int, old: tuple[float, float], end: float, size: int) -> None:
        """What was taken over `old` now runs from step `first` to `end`. What overlaps stays.

        `last` is the first step that begins within `old` or after it.
        """
        times, values = self.times, self.values
        old_start, old_end = old
        if not (old_start < end < old_end <= times[-1] and times[last] == old_start):
            start = times[first]
            self.add(old_start, old_end, size)
            return self.add(start, end, -size)
        # Two calls of `add`, less their searches: most promises of a long queue slide at each end.
        at = bisect_left(times, old_end, last)
        if times[at] == old_end and times[at - 1] < end:
            values.insert(at, values[at - 1] + size)
            times.insert(at, end)
            if values[at + 1] == values[at]:
                del times[at + 1], values[at + 1]
        else:
            self.add(end, old_end, size)
        if last - first == 1:
            values[first] -= size
        else:
            self._raise(first, last, -size)
        if values[last] == values[last - 1]:
            del times[last], values[last]
        if first and values[first] == values[first - 1]:
            del times[first], values[first]

    def add_until(self, end: float, amount: int) -> None:
        """`add` from now on, in half its time: every start and every end comes here."""
        times, values = self.times, self.values
        if not (last := bisect_left(times, end)):
            return
        if end < inf and (last == len(times) or times[last] != end):
            times.insert(last, end)
            values.insert(last, values[last - 1])
        self._raise(0, last, amount)
        if last < len(times) and values[last] == values[last - 1]:
            del times[last], values[last]

    def earliest(self, amount: int, duration: float, after: float = -inf) -> float:
        """The first time from `after` at which `amount` is free for `duration`, or `math.inf`."""
        times, values = self.times, self.values
        if after > times[0]:
            i = bisect_right(times, after) - 1
            times, values = times[i:], values[i:]
            times[0] = after
        start = end = inf
        for time, value in zip(times, values):  # noqa: B905 (the keyword doubles zip's cost)
            if time >= end:
                break
            if value < amount:
                start = end = inf
            elif start == inf:
                start, end = time, time + duration
        return start

    def first_hole(self, amount: int, duration: float, after: float, obstacle: int) -> float:
        """`earliest`, among the slots that end before the step `obstacle`, which has too little.

        None may begin before `after`. A slot is read from its end, since the next to try lies
        beyond its last obstacle.
        """
        times, values, limit = self.times, self.values, self.times[obstacle]
        first = bisect_right(times, after) - 1 if after > times[0] else 0
        while first < obstacle and (end := times[first] + duration) <= limit:
            at = bisect_left(times, end, first + 1) - 1
            while values[at] >= amount:
                if at == first:
                    return times[first]
                at -= 1
            first = at + 1
        return inf

    def _raise(self, first: int, last: int, amount: int) -> None:
        values = self.values
        for i in range(first, last):
            values[i] += amount
