"""`cluster.carbon` and `cluster.price`: a series as a scheduler may know it."""

from __future__ import annotations

from bisect import bisect_left
from math import ceil, isfinite
from typing import TYPE_CHECKING

from noctule.model.errors import DecisionError
from noctule.model.series import Series
from noctule.model.units import DAY

if TYPE_CHECKING:
    from noctule.core.cluster import Cluster


class Signal:
    """The truth up to now, and a forecast after that. With none given, the past day repeats."""

    def __init__(self, cluster: Cluster, truth: Series, forecast: Series | None) -> None:
        self._cluster, self._truth, self._forecast = cluster, truth, forecast

    @property
    def now(self) -> float:
        return self._truth.at(self._cluster.now)

    def at(self, time: float) -> float:
        return self.steps(time, time)[0][1]

    def mean(self, start: float, end: float) -> float:
        times, values = zip(*self.steps(start, end), strict=True)
        return Series(times, values, end).mean(start, end)

    def steps(self, start: float, end: float) -> list[tuple[float, float]]:
        """Each (time, value) over `[start, end)`, from `start` on."""
        if not (isfinite(end - start) and start <= end):
            raise DecisionError(f"cannot read a series from {start} to {end}: give finite times.")
        now, found = self._cluster.now, list[tuple[float, float]]()
        if start < now or end <= now:
            found += zip(*self._truth.steps(start, min(end, now)), strict=True)
        if end > now:
            found += zip(*self.ahead(max(start, now), end), strict=True)
        return found

    def ahead(self, start: float, end: float) -> tuple[list[float], list[float]]:
        """The forecast's times and values, from a `start` that is not past."""
        if self._forecast:
            return self._forecast.steps(start, end)
        now, truth = self._cluster.now, self._truth
        # The step under way is known to its end, and the same hours of later days repeat it.
        times, values = truth.steps(now - DAY, now)
        values[0] = truth.at(now)
        days = range(1, ceil((end - now) / DAY) + 2)
        times = [time + day * DAY for day in days for time in times]
        values *= len(days)
        first = max(bisect_left(times, start + 1e-6) - 1, 0)
        last = max(bisect_left(times, end), first + 1)
        return [start, *times[first + 1 : last]], values[first:last]
