"""Sets of node ids, stored as intervals so that their cost does not grow with the machine."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from itertools import chain
from operator import index
from typing import TypeAlias

Bounds: TypeAlias = tuple[int, ...]
"""Half-open intervals laid flat and rising: `(0, 3, 5, 6)` is the nodes 0-2 and 5."""
_REMEMBERED = 1024
"""Many allocations repeat a recent one, and then share its object and its text."""


class NodeSet:
    """An immutable set of node ids that behaves like `frozenset` and prints like Batsim.

    >>> str(NodeSet("0-3 8") - NodeSet([2]))
    '0-1 3 8'
    """

    __slots__ = ("bounds",)
    bounds: Bounds

    def __init__(self, nodes: "str | Iterable[int]" = ()) -> None:
        if isinstance(nodes, NodeSet):
            self.bounds = nodes.bounds
        elif isinstance(nodes, str):
            self.bounds = _merge(map(_parse_interval, nodes.replace(",", " ").split()))
        elif isinstance(nodes, range) and nodes.step == 1:
            self.bounds = (nodes.start, nodes.stop) if nodes else ()
        else:
            self.bounds = _merge((node, node + 1) for node in map(index, nodes))

    @staticmethod
    @lru_cache(_REMEMBERED)
    def from_bounds(bounds: Bounds) -> "NodeSet":
        """Wrap bounds that already rise strictly, without checking them."""
        nodes = object.__new__(NodeSet)
        nodes.bounds = bounds
        return nodes

    @staticmethod
    def union_of(sets: "Iterable[NodeSet]") -> "NodeSet":
        return NodeSet.from_bounds(_merge(chain.from_iterable(s.intervals() for s in sets)))

    def intervals(self) -> Iterator[tuple[int, int]]:
        """Each run of consecutive ids as `(first, last + 1)`."""
        return zip(self.bounds[::2], self.bounds[1::2], strict=True)

    def lowest(self, count: int) -> "NodeSet":
        """The `count` lowest ids, or all of them if there are fewer."""
        taken: list[int] = []
        for low, high in self.intervals():
            if count <= 0:
                break
            taken += low, min(high, low + count)
            count -= high - low
        return NodeSet.from_bounds(tuple(taken))

    def __len__(self) -> int:
        return sum(self.bounds[1::2]) - sum(self.bounds[::2])

    def __bool__(self) -> bool:
        return bool(self.bounds)

    def __iter__(self) -> Iterator[int]:
        return chain.from_iterable(map(range, self.bounds[::2], self.bounds[1::2]))

    def __contains__(self, node: int) -> bool:
        return bisect_right(self.bounds, node) % 2 == 1

    def __eq__(self, other: object) -> bool:
        return isinstance(other, NodeSet) and self.bounds == other.bounds

    def __hash__(self) -> int:
        return hash(self.bounds)

    def __or__(self, other: "NodeSet") -> "NodeSet":
        if not (self.bounds and other.bounds):
            return self if self.bounds else other
        return NodeSet.union_of((self, other))

    def __and__(self, other: "NodeSet") -> "NodeSet":
        return NodeSet.from_bounds(overlap(self.bounds, other.bounds))

    def __sub__(self, other: "NodeSet") -> "NodeSet":
        mine, theirs = self.bounds, other.bounds
        if not (mine and theirs):
            return self
        gaps = min(mine[0], theirs[0]) - 1, *theirs, max(mine[-1], theirs[-1]) + 1
        return NodeSet.from_bounds(overlap(mine, gaps))

    def __le__(self, other: "NodeSet") -> bool:
        return not self - other

    def isdisjoint(self, other: "NodeSet") -> bool:
        return not self & other

    def __str__(self) -> str:
        return bounds_text(self.bounds)

    def __repr__(self) -> str:
        return f"NodeSet({str(self)!r})"


def overlap(first: Sequence[int], second: Sequence[int]) -> Bounds:
    """What two lists of bounds share. Only the shorter is walked; the longer is bisected."""
    if len(first) > len(second):
        first, second = second, first
    shared: list[int] = []
    edges = iter(first)
    for low in edges:
        high = next(edges)
        i = bisect_right(second, low)
        j = bisect_left(second, high, i)
        if i % 2:
            shared.append(low)
        shared += second[i:j]
        if j % 2:
            shared.append(high)
    return tuple(shared)


@lru_cache(_REMEMBERED)
def bounds_text(bounds: Bounds) -> str:
    edges = iter(bounds)
    return " ".join(map(_interval_text, edges, edges))


@lru_cache(4 * _REMEMBERED)
def _interval_text(low: int, high: int) -> str:
    return f"{low}-{high - 1}" if high - low > 1 else str(low)


def _parse_interval(text: str) -> tuple[int, int]:
    first, dash, last = text.partition("-")
    if not dash:
        last = first
    if not (first.isdecimal() and last.isdecimal() and int(first) <= int(last)):
        raise ValueError(f"{text!r} is not a node id or a rising range such as 0-3")
    return int(first), int(last) + 1


def _merge(intervals: Iterable[tuple[int, int]]) -> Bounds:
    bounds: list[int] = []
    for low, high in sorted(intervals):
        if bounds and low <= bounds[-1]:
            bounds[-1] = max(bounds[-1], high)
        else:
            bounds += low, high
    return tuple(bounds)
