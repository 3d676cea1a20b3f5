"""Graphs of tasks: their bottom levels, and HEFT (Topcuoglu, Hariri and Wu 2002).

Tasks are numbered from 0, and `parents[i]` lists those that must end before task i starts.
"""

from bisect import bisect_left
from collections.abc import Iterator, Mapping, Sequence
from graphlib import TopologicalSorter
from heapq import heapify, heappop, heappush
from math import fsum, inf
from typing import NamedTuple, TypeAlias

__all__ = ["bottom_levels", "heft"]

Parents: TypeAlias = Sequence[Sequence[int]]
Transfers: TypeAlias = Mapping[tuple[int, int], float]
_DIGITS = 9
"""Ranks are compared to so many decimals, so that the order of a sum breaks no tie."""


def bottom_levels(
    lengths: Sequence[float],
    parents: Parents,
    transfers: Transfers | None = None,
    *,
    order: Sequence[int] = (),
) -> list[float]:
    """For each task, the longest path from its start to the end of the graph.

    `order` has every task before its parents, if the caller knows such an order.
    """
    order = order or [*TopologicalSorter(dict(enumerate(parents))).static_order()][::-1]
    levels = [0.0] * len(lengths)
    for task in order:
        levels[task] = level = levels[task] + lengths[task]
        for parent in parents[task]:
            through = level + transfers.get((parent, task), 0.0) if transfers else level
            if through > levels[parent]:
                levels[parent] = through
    return levels


def by_rank(ranks: Sequence[float], parents: Parents, turns: Sequence[int] = ()) -> Iterator[int]:
    """The tasks by turn, then by falling rank, then by number; but none before a parent."""
    children: list[list[int]] = [[] for _ in parents]
    for task, own in enumerate(parents):
        for parent in own:
            children[parent].append(task)
    keys = [(turns[at] if turns else 0, -round(rank, _DIGITS), at) for at, rank in enumerate(ranks)]
    missing = list(map(len, parents))
    ready = [key for key, count in zip(keys, missing, strict=True) if not count]
    heapify(ready)
    while ready:
        yield (task := heappop(ready)[2])
        for child in children[task]:
            missing[child] -= 1
            if not missing[child]:
                heappush(ready, keys[child])


class Gaps:
    """The times at which one processor is idle. The last gap has no end."""

    def __init__(self, since: float = 0.0) -> None:
        self._starts, self._ends = [since], [inf]

    @property
    def idle_from(self) -> float:
        return self._starts[-1]

    def earliest(self, ready: float, length: float) -> float:
        """The first start from `ready` on at which a task of this length fits."""
        at = bisect_left(self._ends, ready + length)
        while (start := max(self._starts[at], ready)) + length > self._ends[at]:
            at += 1
        return start

    def take(self, start: float, end: float) -> None:
        at = bisect_left(self._ends, end)
        first, last = self._starts[at], self._ends[at]
        left = [(a, b) for a, b in ((first, start), (end, last)) if a < b or b == inf]
        self._starts[at : at + 1] = [a for a, _ in left]
        self._ends[at : at + 1] = [b for _, b in left]


class Slot(NamedTuple):
    processor: int
    start: float
    end: float
    rank: float


def heft(times: Sequence[Sequence[float]], transfers: Transfers) -> list[Slot]:
    """Where and when each task runs.

    Args:
        times: For each task, its time on each processor.
        transfers: Each edge, as (parent, child) -> the time that its data takes between two
            processors. Transfers never contend, and one within a processor is free.
    """
    if len(widths := set(map(len, times))) != 1 or not all(widths):
        raise ValueError("give each task one time for each processor")
    if not all(0 <= time < inf for row in (*times, transfers.values()) for time in row):
        raise ValueError("a time must be a number from 0 up")
    parents: list[list[int]] = [[] for _ in times]
    for parent, child in transfers:
        if not (0 <= parent < len(times) and 0 <= child < len(times)):
            raise ValueError(f"the edge {parent, child} leaves the tasks 0 to {len(times) - 1}")
        parents[child].append(parent)
    ranks = bottom_levels([fsum(row) / len(row) for row in times], parents, transfers)
    idle = [Gaps() for _ in times[0]]
    slots: dict[int, Slot] = {}
    for task in by_rank(ranks, parents):
        offers = []
        for processor, length in enumerate(times[task]):
            arrivals = (
                slots[p].end + transfers[p, task] * (slots[p].processor != processor)
                for p in parents[task]
            )
            start = idle[processor].earliest(max(arrivals, default=0.0), length)
            offers.append(Slot(processor, start, start + length, ranks[task]))
        slots[task] = slot = min(offers, key=lambda offer: offer.end)
        idle[slot.processor].take(slot.start, slot.end)
    return [slots[task] for task in range(len(times))]
