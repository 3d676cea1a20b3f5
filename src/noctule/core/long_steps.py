"""`Steps` with many steps, as under a long queue of promises: numpy does each long loop."""

from array import array
from bisect import bisect_left, bisect_right
from functools import lru_cache
from math import inf
from typing import Any

import numpy as np

from noctule.core.steps import Steps

_numbers: Any = np.frombuffer
_INT = np.dtype(np.int64)
_scalar: Any = lru_cache(4096)(np.array)
"""Converting a Python number anew would be a third of each comparison."""
_WORTH_A_CALL = 12
"""Steps. Python goes through fewer than this in less time than a call of numpy takes."""
_STRIDES = 10
"""Python also tries this many slots, laid end to end, in less time."""


class LongSteps(Steps):
    """Its values are an `array`, which grows like a list and which numpy reads in place."""

    __slots__ = ()

    def __init__(self, steps: Steps) -> None:
        values: Any = array("q", steps.values)
        self.times, self.values = steps.times[:], values

    def copy(self) -> Steps:
        return LongSteps(self)

    def least(self, start: float, end: float) -> int:
        first = max(bisect_right(self.times, start) - 1, 0)
        last = max(bisect_left(self.times, end), first + 1)
        if last - first < 8 * _WORTH_A_CALL:
            return min(self.values[first:last])
        return int(_numbers(self.values, _INT, last - first, 8 * first).min())

    def lasts(self, amount: int) -> float:
        if self.values[0] < amount:
            return self.times[0]
        at = (_numbers(self.values, _INT) < _scalar(amount)).tobytes().find(1)
        return self.times[at] if at >= 0 else inf

    def earliest(self, amount: int, duration: float, after: float = -inf) -> float:
        times = self.times
        is_free = (_numbers(self.values, _INT) >= _scalar(amount)).tobytes()
        at = is_free.find(1, bisect_right(times, after) - 1 if after > times[0] else 0)
        while at >= 0:
            start = times[at] if times[at] > after else after
            obstacle = is_free.rfind(0, at, bisect_left(times, start + duration, at))
            if obstacle < 0:
                return start
            at = is_free.find(1, obstacle)
        return inf

    def first_hole(self, amount: int, duration: float, after: float, obstacle: int) -> float:
        times = self.times
        if obstacle < _WORTH_A_CALL or times[obstacle] - after < _STRIDES * duration:
            return Steps.first_hole(self, amount, duration, after, obstacle)
        is_free = _numbers(self.values, _INT, obstacle) >= _scalar(amount)
        free: list[int] = is_free.nonzero()[0].tolist()
        following = -1  # the free steps are few, and those in a row make one hole
        for at in free:
            if at != following:
                start = times[at]
                end = start + duration
            following = at + 1
            if end <= times[following]:
                return start
        return inf

    def _raise(self, first: int, last: int, amount: int) -> None:
        if last - first < _WORTH_A_CALL:
            return Steps._raise(self, first, last, amount)
        view = _numbers(self.values, _INT, last - first, 8 * first)
        view += _scalar(amount)
