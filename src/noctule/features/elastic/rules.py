"""Which jobs shrink for one that waits, and which grow (Posner, Hupfeld and Finnerty 2023).

A rule only works out sizes. It changes the dict of them that it is given.
"""

from bisect import bisect_left
from collections.abc import Callable
from functools import lru_cache
from heapq import heapify, heappop, heapreplace
from typing import TypeAlias

from noctule.model.job import Job
from noctule.model.sizes import Sizes

Targets: TypeAlias = dict[Job, int]
"""The running malleable jobs, each with the size that it is to have."""
Bound: TypeAlias = Callable[[Sizes], int]


def sizes_of(job: Job) -> Sizes:
    assert job.sizes
    return job.sizes


def least(sizes: Sizes) -> int:
    return sizes.least


def preferred(sizes: Sizes) -> int:
    return min(sizes.preferred, fastest(sizes))


def fastest(sizes: Sizes) -> int:
    """No rule gives a job nodes that do not make it faster."""
    return _fastest(sizes.least, sizes.most, sizes.speedup)


@lru_cache(maxsize=4096)
def _fastest(low: int, high: int, speedup: Callable[[int], float]) -> int:
    return low + bisect_left(range(low, high), True, key=lambda n: speedup(n + 1) <= speedup(n))


def _spare(targets: Targets, floor: Bound) -> int:
    return sum(max(size - floor(sizes_of(job)), 0) for job, size in targets.items())


def _by_excess(targets: Targets, over: Bound) -> list[Job]:
    return sorted(targets, key=lambda job: targets[job] - over(sizes_of(job)))


def _take(targets: Targets, count: int, over: Bound, floor: Bound) -> None:
    for job in reversed(_by_excess(targets, over)):
        taken = max(min(count, targets[job] - floor(sizes_of(job))), 0)
        targets[job], count = targets[job] - taken, count - taken


def _give(targets: Targets, count: int, over: Bound, ceiling: Bound) -> int:
    for job in _by_excess(targets, over):
        given = max(min(count, ceiling(sizes_of(job)) - targets[job]), 0)
        targets[job], count = targets[job] + given, count - given
    return count


class Rule:
    resizes = True

    def size_at_start(self, sizes: Sizes) -> int:
        """The most nodes that a job takes as it starts. A moldable one has no later chance."""
        return sizes.least if sizes.malleable else preferred(sizes)

    def shrink_for(self, job: Job, free: int, targets: Targets) -> int | None:
        """The size on which a waiting job can start. None, and no change, if it cannot."""
        if job.size > free + _spare(targets, least):
            return None
        self._shrink(targets, job.size - free)
        return job.size

    def _shrink(self, targets: Targets, count: int) -> None:
        _take(targets, count, least, least)

    def grow(self, targets: Targets, free: int) -> None:
        _give(targets, free, least, fastest)


class Moldable(Rule):
    """A job starts as soon as its least size fits, on all the nodes that it can use, for good."""

    resizes = False

    def size_at_start(self, sizes: Sizes) -> int:
        return fastest(sizes)


class Min(Rule):
    """The job farthest above its least size shrinks first, and the nearest grows first."""


class Average(Rule):
    """Node by node, all jobs are kept equally far between their least and their largest size."""

    def _shrink(self, targets: Targets, count: int) -> None:
        self._level(targets, count, -1, least)

    def grow(self, targets: Targets, free: int) -> None:
        self._level(targets, free, 1, fastest)

    def _level(self, targets: Targets, count: int, step: int, bound: Bound) -> None:
        def entry(job: Job) -> tuple[float, int, Job]:
            sizes = sizes_of(job)
            return step * (targets[job] - sizes.least) / (sizes.most - sizes.least), job.number, job

        ends = {job: bound(sizes_of(job)) for job in targets}
        heapify(heap := [entry(job) for job in targets if (ends[job] - targets[job]) * step > 0])
        while heap and (count := count - 1) >= 0:
            targets[job := heap[0][2]] += step
            if targets[job] == ends[job]:
                heappop(heap)
            else:
                heapreplace(heap, entry(job))


class Pref(Rule):
    """Jobs are kept at their recorded size where they can be."""

    def size_at_start(self, sizes: Sizes) -> int:
        return preferred(sizes)

    def shrink_for(self, job: Job, free: int, targets: Targets) -> int | None:
        wish = preferred(job.sizes) if job.sizes else job.size
        for size, floor in (wish, preferred), (job.size, preferred), (job.size, least):
            if size <= free + _spare(targets, floor):
                _take(targets, size - free, preferred, floor)
                return size
        return None

    def grow(self, targets: Targets, free: int) -> None:
        _give(targets, _give(targets, free, preferred, preferred), preferred, fastest)


RULES: dict[str, type[Rule]] = {"moldable": Moldable, "min": Min, "average": Average, "pref": Pref}
