"""A quantity that changes in steps, such as the grid's carbon intensity or a price."""

from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from itertools import accumulate
from math import floor
from operator import mul, sub


class Series:
    """Each value holds from its time to the next, and the last until `end`. It never changes.

    Outside its period it keeps the nearest value, unless it `repeats`.

    >>> series = Series([0, 10], [1.0, 3.0], 20, repeats=True)
    >>> series.at(35), series.integral(5, 25), series.steps(15, 31)
    (3.0, 40.0, ([15, 20, 30], [3.0, 1.0, 3.0]))
    """

    def __init__(
        self, times: Sequence[float], values: Sequence[float], end: float, *, repeats: bool = False
    ) -> None:
        self.times, self.values, self.repeats = list(times), list(values), repeats
        self.start, self.end = times[0], end
        lengths = map(sub, [*times[1:], end], times)
        self._sums = [0.0, *accumulate(map(mul, values, lengths))]

    def at(self, time: float) -> float:
        return self.values[self._place(time)[1]]

    def total(self, time: float) -> float:
        """The integral from the start of the series."""
        turns, at = self._place(time)
        since = time - turns * (self.end - self.start) - self.times[at]
        return turns * self._sums[-1] + self._sums[at] + self.values[at] * since

    def totals(self, times: Sequence[float]) -> list[float]:
        """`total` at each of these times, which are in order."""
        if self.repeats and times:
            own = Series(*self.steps(times[0], times[-1]), times[-1])
            before = self.total(times[0])
            return [before + total for total in own.totals(times)]
        starts, values, sums = self.times, self.values, self._sums
        places = [(bisect_right(starts, time) or 1) - 1 for time in times]
        pairs = zip(times, places, strict=True)
        return [sums[at] + values[at] * (time - starts[at]) for time, at in pairs]

    def integral(self, start: float, end: float) -> float:
        return self.total(end) - self.total(start)

    def mean(self, start: float, end: float) -> float:
        """Over `[start, end)`, or the value at `start` if that is empty."""
        if end - start < 1 and self._place(start) == self._place(end):  # spared the rounding
            return self.at(start)
        return self.integral(start, end) / (end - start)

    def steps(self, start: float, end: float) -> tuple[list[float], list[float]]:
        """The times and the values over `[start, end)`. The first time is `start`."""
        turns, first = self._place(start)
        times: list[float] = []
        values: list[float] = []
        while True:
            shift = turns * (self.end - self.start)
            last = max(bisect_left(self.times, end - shift), first + 1)
            own = self.times[first:last]
            times += [time + shift for time in own] if shift else own
            values += self.values[first:last]
            if not self.repeats or end - shift <= self.end:
                times[0] = start
                return times, values
            turns, first = turns + 1, 0

    def _place(self, time: float) -> tuple[int, int]:
        """The whole periods before a time, and its step."""
        turns = 0
        if self.repeats:
            turns = floor((time - self.start) / (self.end - self.start))
            time -= turns * (self.end - self.start)
        return turns, (bisect_right(self.times, time) or 1) - 1
