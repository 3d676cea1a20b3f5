"""How the machine fared: its utilization, and how that is spread over time.

u(t) is the share of the nodes that are busy, each job holding its own over `[start, end)`. Every
figure weighs by time, never by event. The default window runs from the first submission to the
last end. At equal utilization a higher variance is better, because jobs were packed as they came
(Boëzennec, Dufossé and Pallez 2023). Where jobs share nodes, u(t) is the share of the cores.
"""

from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import cache, partial
from itertools import accumulate, compress, islice
from math import floor, isinf
from operator import ne, neg, sub
from typing import NamedTuple

from noctule.metrics.schedule import JobTable, Schedule, Window, checked, schedule_of
from noctule.model.calendar import Calendar
from noctule.model.errors import InputError
from noctule.model.units import DAY, HOUR


class Steps(NamedTuple):
    """A count over time: `levels[i]` holds from `times[i]` to the next. It is 0 outside."""

    times: list[float]
    levels: list[float]

    def within(self, window: Window) -> "Steps":
        """The same steps from one end of the window to the other, both ends being in `times`."""
        first, last = bisect_right(self.times, window[0]), bisect_left(self.times, window[1])
        times, levels = self.times[first:last], self.levels[first:last]
        times.insert(0, window[0])
        levels.insert(0, self.levels[first - 1] if first else 0)
        times.append(window[1])
        levels.append(levels[-1])
        return Steps(times, levels)

    def seconds_by_level(self, windows: Iterable[Window]) -> dict[float, float]:
        seconds: dict[float, float] = defaultdict(float)
        for window in windows:
            if window[0] < window[1]:
                times, levels = self.within(window)
                lengths = map(sub, islice(times, 1, None), times)
                for level, length in zip(levels, lengths, strict=False):
                    seconds[level] += length
        return seconds


class Spread(NamedTuple):
    """The mean and the variance of u(t) over some time; None if there was no such time."""

    utilization: float | None
    variance: float | None


def count_over_time(
    starts: Iterable[float], ends: Iterable[float], weights: Iterable[float]
) -> Steps:
    """The total weight of the intervals `[start, end)` that hold each instant."""
    times = [*starts, *ends]
    changes = list(weights)
    assert 2 * len(changes) == len(times), "each interval has one weight"
    changes += list(map(cache(neg), changes))  # equal weights share one object
    # Two sorts of nearly sorted lists take half the time and the memory of a dict by time.
    changes.sort(key=partial(next, iter(times)))
    times.sort()
    is_last = bytes(map(ne, times, islice(times, 1, None))) + b"\1"  # of the changes at its time
    return Steps(list(compress(times, is_last)), list(compress(accumulate(changes), is_last)))


def busy_nodes(jobs: JobTable) -> Steps:
    """The number of busy nodes over time."""
    ran = schedule_of(jobs)
    steps = count_over_time(ran.start, ran.end, ran.loads)
    if ran.used is None:
        return steps
    return Steps(steps.times, [abs(round(level, 10)) for level in steps.levels])  # sums drift


def utilization(jobs: JobTable, nodes: int, *, window: Window | None = None) -> float | None:
    """The node-seconds that jobs held in the window, over those that the machine offered."""
    return utilization_spread(jobs, nodes, window=window).utilization


def utilization_variance(
    jobs: JobTable, nodes: int, *, window: Window | None = None
) -> float | None:
    """The variance of u(t). Compare it only between runs of about the same utilization."""
    return utilization_spread(jobs, nodes, window=window).variance


def utilization_spread(jobs: JobTable, nodes: int, *, window: Window | None = None) -> Spread:
    ran = schedule_of(jobs)
    return _spread(busy_nodes(ran).seconds_by_level([_measured(ran, window)]), nodes)


def useful_utilization(jobs: JobTable, nodes: int, *, window: Window | None = None) -> float | None:
    """The utilization that counts only work that was kept.

    That is the column `useful_time`, or else the whole run time of the jobs with `success`.
    A job that straddles an end of the window counts in proportion to its time inside.
    """
    ran = schedule_of(jobs)
    if ran.useful is None:
        return utilization(ran, nodes, window=window)
    first, last = _measured(ran, window)
    work = 0.0
    for start, end, size, useful in zip(ran.start, ran.end, ran.loads, ran.useful, strict=True):
        if first <= start and end <= last:
            work += size * useful
        elif (inside := min(end, last) - max(start, first)) > 0:
            work += size * useful * inside / (end - start)
    return work / (nodes * (last - first)) if nodes and first < last else None


def utilization_distribution(
    jobs: JobTable, nodes: int, *, window: Window | None = None
) -> list[tuple[float, float]]:
    """For each level x that u(t) takes, rising: x, and the share of the time with u(t) <= x."""
    ran = schedule_of(jobs)
    seconds = busy_nodes(ran).seconds_by_level([_measured(ran, window)])
    levels = sorted(seconds)
    below = list(accumulate(seconds[level] for level in levels))
    return [(level / nodes, time / below[-1]) for level, time in zip(levels, below, strict=True)]


def utilization_by_day_and_night(
    jobs: JobTable,
    nodes: int,
    *,
    clock: float | Calendar = 0.0,
    day: tuple[float, float] = (8.0, 20.0),
    window: Window | None = None,
) -> dict[str, Spread]:
    """The mean and variance of u(t) over the hours `day`, and over the others, as "night".

    `clock` is the local time at the simulation's time 0, in seconds after a midnight; or a
    log's calendar, which follows summer time.
    """
    if not 0 <= day[0] < day[1] <= 24:
        raise InputError(f"the day runs over the hours {day}; give two rising hours from 0 to 24.")
    ran = schedule_of(jobs)
    first, last = _measured(ran, window)
    busy = busy_nodes(ran)
    calendar = clock if isinstance(clock, Calendar) else Calendar(clock)
    days = range(floor(calendar.clock(first) / DAY) - 1, floor(calendar.clock(last) / DAY) + 1)

    def at(number: int, hour: float) -> float:
        return calendar.time((number * DAY + hour * HOUR, None))

    def between(opens: float, closes: float) -> Spread:
        windows = ((max(first, at(n, opens)), min(last, at(n, closes))) for n in days)
        return _spread(busy.seconds_by_level(windows), nodes)

    return {"day": between(*day), "night": between(day[1], day[0] + 24)}


def _measured(ran: Schedule, window: Window | None) -> Window:
    if window is not None and not any(map(isinf, window)):
        return checked(window)
    return bounded_window(window, ran.submit, ran.end)


def bounded_window(
    window: Window | None, submissions: Sequence[float], ends: Sequence[float]
) -> Window:
    """The window, with the first submission and the last end for whichever end it leaves open."""
    first = min(submissions, default=0.0) if window is None or isinf(window[0]) else window[0]
    last = max(ends, default=first) if window is None or isinf(window[1]) else window[1]
    return first, max(first, last)


def _spread(seconds_by_level: dict[float, float], nodes: int) -> Spread:
    total = sum(seconds_by_level.values())
    if not total or not nodes:
        return Spread(None, None)
    busy = sum(level * time for level, time in seconds_by_level.items()) / total
    squares = sum((level - busy) ** 2 * time for level, time in seconds_by_level.items())
    return Spread(busy / nodes, squares / total / nodes**2)
