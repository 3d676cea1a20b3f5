"""A B-tree of waiting jobs in order, which finds the first that is narrow or short enough.

Each node has a staircase: for every size, the least estimate among its jobs that are no wider.
That tells at one look if the node holds no answer. A job that leaves stays in the staircases,
which are worked out again only once they have misled a few searches.
"""

from abc import ABC, abstractmethod
from bisect import bisect_left, bisect_right
from collections.abc import Iterable
from itertools import chain
from math import inf
from typing import Any, Self, TypeAlias

from noctule.model.job import Job

Place: TypeAlias = tuple[int, float, int]
"""Sorts the queue. No two jobs have the same."""
Entry: TypeAlias = tuple[Place, float, Job, int]
"""A job's place and estimate, the job, and its size."""
FIRST: Place = (-(2**63), -inf, 0)
WIDEST = 32
"""Jobs in a leaf, or children of a branch."""


class _Node(ABC):
    __slots__ = ("estimates", "items", "patience", "places", "sizes")

    def __init__(self, places: list[Place], items: list[Any]) -> None:
        self.places, self.items = places, items
        """Each item, which is an entry or a node, holds nothing that comes before its place."""
        self.redraw()

    def redraw(self) -> None:
        self.sizes: list[int] = []
        self.estimates: list[float] = []
        corners, least = sorted(self.corners()), inf
        for size, estimate in corners:
            if estimate < least or not self.sizes:
                self.sizes.append(size)
                self.estimates.append(least := estimate)
        self.patience = len(corners) // max(len(self.items), 1)
        """Vain searches to bear before the next `redraw`, which costs about as much as they."""

    def note(self, size: int, estimate: float) -> None:
        """Lower the staircase for a new job."""
        sizes, estimates = self.sizes, self.estimates
        last = bisect_right(sizes, size)
        if not last or estimate < estimates[last - 1]:
            first = bisect_left(sizes, size)
            while last < len(sizes) and estimates[last] >= estimate:
                last += 1
            sizes[first:last], estimates[first:last] = [size], [estimate]

    def split(self) -> Self:
        """Give up the later half."""
        half = len(self.items) // 2
        later = type(self)(self.places[half:], self.items[half:])
        del self.places[half:], self.items[half:]
        self.redraw()
        return later

    @abstractmethod
    def corners(self) -> Iterable[tuple[int, float]]: ...

    @abstractmethod
    def add(self, entry: Entry) -> None: ...

    @abstractmethod
    def remove(self, place: Place) -> None: ...

    @abstractmethod
    def first(self, after: Place, free: int, extra: int, now: float, shadow: float) -> Entry | None:
        """The first job that needs at most `extra` nodes, or at most `free` until `shadow`."""


class _Leaf(_Node):
    __slots__ = ()
    items: list[Entry]

    def corners(self) -> Iterable[tuple[int, float]]:
        return [(size, estimate) for _, estimate, _, size in self.items]

    def add(self, entry: Entry) -> None:
        self.places.insert(at := bisect_left(self.places, entry[0]), entry[0])
        self.items.insert(at, entry)

    def remove(self, place: Place) -> None:
        at = bisect_left(self.places, place)
        del self.places[at], self.items[at]

    def first(self, after: Place, free: int, extra: int, now: float, shadow: float) -> Entry | None:
        for place, estimate, job, size in self.items:
            if size <= free and (size <= extra or now + estimate <= shadow) and place > after:
                return place, estimate, job, size
        return None


class _Branch(_Node):
    __slots__ = ()
    items: list[_Node]

    def corners(self) -> Iterable[tuple[int, float]]:
        return chain.from_iterable(zip(n.sizes, n.estimates, strict=True) for n in self.items)

    def add(self, entry: Entry) -> None:
        node = self.items[at := bisect_right(self.places, entry[0], 1) - 1]
        node.add(entry)
        node.note(entry[3], entry[1])
        if len(node.items) > WIDEST:
            self.items.insert(at + 1, later := node.split())
            self.places.insert(at + 1, later.places[0])

    def remove(self, place: Place) -> None:
        node = self.items[at := bisect_right(self.places, place, 1) - 1]
        node.remove(place)
        if not node.items:
            del self.places[at], self.items[at]

    def first(self, after: Place, free: int, extra: int, now: float, shadow: float) -> Entry | None:
        at = 0 if after is FIRST else bisect_right(self.places, after, 1) - 1
        for node in self.items[at:] if at else self.items:
            if (narrowest := node.sizes[0]) <= free and (
                narrowest <= extra
                or now + node.estimates[bisect_right(node.sizes, free) - 1] <= shadow
            ):
                if found := node.first(after, free, extra, now, shadow):
                    return found
                node.patience -= 1
                if node.patience <= 0:
                    node.redraw()
        return None


class QueueTree(_Branch):
    """The root. It has at most one child, whose staircase answers most searches."""

    __slots__ = ()

    def __init__(self) -> None:
        super().__init__([], [])

    def add(self, entry: Entry) -> None:
        if not self.items:
            self.places, self.items = [FIRST], [_Leaf([], [])]
        super().add(entry)
        if len(self.items) > 1:
            self.places, self.items = [FIRST], [_Branch(self.places, self.items)]
