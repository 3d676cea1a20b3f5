"""Submission times: a Poisson process, with daily and weekly cycles, in bursts or not."""

from dataclasses import dataclass
from typing import Annotated, Any

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from noctule.generators.laws import Floats, shares
from noctule.generators.recipes import Duration, Positive
from noctule.model.units import HOUR

PEAK_HOUR = 14


class Cycle:
    """A rate that repeats. A steady process runs on its clock, which is fast when the rate is high.

    `rates` has one entry for each `step` seconds. Both clocks agree after every whole period.
    """

    def __init__(self, rates: Floats, step: float) -> None:
        self._real = step * np.arange(len(rates) + 1.0)
        self._steady = step * np.append(0.0, np.cumsum(rates / rates.mean()))

    def steady_time(self, real: Floats) -> Floats:
        return self._map(real, self._real, self._steady)

    def real_time(self, steady: Floats) -> Floats:
        return self._map(steady, self._steady, self._real)

    def _map(self, times: Floats, source: Floats, target: Floats) -> Floats:
        periods, within = np.divmod(times, self._real[-1])
        return np.asarray(periods * self._real[-1] + np.interp(within, source, target))


def _hourly(value: Any) -> Floats:
    if np.ndim(value):
        return shares(value, 24)
    if not 1 <= (ratio := float(value)) < np.inf:
        raise ValueError("give the ratio of the peak rate to the lowest, 1 or more, or 24 weights")
    swing = (ratio - 1) / (ratio + 1)
    return np.asarray(1 + swing * np.cos(2 * np.pi * (np.arange(24) - PEAK_HOUR) / 24))


def _by_weekday(value: Any) -> Floats:
    return shares(value if np.ndim(value) else [float(value)] * 5 + [1, 1], 7)


@dataclass(frozen=True)
class Arrivals:
    """The `arrivals` table of a recipe. Time 0 is a Monday at midnight.

    Attributes:
        daily: The rate at 14:00 over the rate at 02:00, or a weight for each hour.
        weekly: The rate on weekdays over the rate at the weekend, or a weight for each day.
        burst_jobs: The mean of the geometric number of jobs in a burst.
        burst_gap: The mean of the exponential time between the jobs of a burst.
    """

    daily: Annotated[Floats, _hourly] | None = None
    weekly: Annotated[Floats, _by_weekday] | None = None
    burst_jobs: Positive = 1.0
    burst_gap: Duration = 10.0

    def __post_init__(self) -> None:
        if self.burst_jobs < 1:
            raise ValueError("burst_jobs must be 1 or more")

    def draw(self, rng: Generator, count: int, span: float) -> tuple[Floats, NDArray[np.int64]]:
        """Rising times from 0 to `span`, and the number of the burst that each belongs to.

        Given how many points it has, a Poisson process spreads them uniformly. So the span, and
        with it the load, is met exactly.
        """
        days = np.ones(7) if self.weekly is None else self.weekly
        hours = np.ones(24) if self.daily is None else self.daily
        cycle = Cycle(np.outer(days, hours).ravel(), HOUR)
        opens = rng.random(count) < 1 / self.burst_jobs
        opens[:2] = opens[-1] = True
        burst = np.cumsum(opens) - 1
        heads = cycle.real_time(rng.random(burst[-1] + 1) * cycle.steady_time(np.array([span])))
        elapsed = np.cumsum(rng.exponential(self.burst_gap, count))
        times = (heads[burst] + (elapsed - elapsed[opens][burst])) % span
        times[-1], times[0] = span, 0.0
        order = np.argsort(times, kind="stable")
        return times[order], burst[order]
