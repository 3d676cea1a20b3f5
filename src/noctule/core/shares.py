"""What is free within each node now, and on which nodes each shape of job fits.

A node's cores, memory and GPUs are three fields of one integer, each under a guard bit. One
subtraction then takes all three, and they all sufficed if the guards still stand.
"""

from collections.abc import Iterable
from copy import copy
from math import floor
from typing import Self

from noctule.model.job import Job
from noctule.model.masks import Mask, members
from noctule.model.needs import RESOURCES, WHOLE, Layout, Needs, NodeKind

_WIDTH = 80
_FIELD = (1 << _WIDTH) - 1
_GUARD = 1 << (_WIDTH - 1)
_UNLIMITED = 1 << (_WIDTH - 12)
GUARDS = sum(_GUARD << _WIDTH * place for place in range(len(RESOURCES)))
UNIT = 1_000_000
"""Amounts are counted in millionths, rounded down, so that three thirds fit in one."""
_SHAPES_KEPT = 4096


def in_units(amount: float) -> int:
    return floor(min(amount * UNIT + 1e-3, _UNLIMITED))


def _packed(amounts: Needs | NodeKind) -> int:
    """Any job takes a little of a core, so that a node whose cores are all taken is full."""
    cores, memory, gpus = map(in_units, amounts[:3])
    return max(cores, 1) | memory << _WIDTH | gpus << 2 * _WIDTH


class Shape:
    """What equal jobs need of each node.

    Attributes:
        need: 0 for the whole node.
        fitting: The allowed nodes with room for it, as of the change numbered `seen`.
    """

    __slots__ = ("allowed", "fitting", "need", "seen")

    def __init__(self, need: int, allowed: Mask) -> None:
        self.need, self.allowed, self.fitting, self.seen = need, allowed, 0, -1


class Shares:
    """
    Attributes:
        capacity, free: By node. `free` has its guards.
        unfilled: The nodes with a part of a core left.
        changes: How many times any node has changed.
    """

    def __init__(self, layout: Layout) -> None:
        self.layout = layout
        self.capacity = [0] * layout.size
        for kind, nodes in layout.kinds.items():
            packed = _packed(kind)
            for node in members(nodes):
                self.capacity[node] = packed
        self.free = [GUARDS + each for each in self.capacity]
        self.in_service = self.unfilled = (1 << layout.size) - 1
        self.changes = 0
        self._changed: list[int] = []
        self._shapes: dict[tuple[Needs | None, str | None], Shape] = {}

    def copy(self) -> Self:
        twin = copy(self)
        twin.free, twin._changed, twin._shapes = self.free.copy(), self._changed.copy(), {}
        return twin

    def shape_of(self, job: Job) -> Shape:
        spec = job._spec
        if (shape := self._shapes.get(key := (spec.needs, spec.partition))) is None:
            if len(self._shapes) > _SHAPES_KEPT:
                self._shapes.clear()
            needs = spec.needs or WHOLE
            need = 0 if needs.is_whole else _packed(needs)
            shape = self._shapes[key] = Shape(need, self.layout.allowed(needs, spec.partition))
        return shape

    def fitting(self, shape: Shape) -> Mask:
        """Only the nodes that have changed since the last call are looked at again."""
        if shape.seen != self.changes:
            free, capacity, need, mask = self.free, self.capacity, shape.need, shape.fitting
            if (changed := self.changed_since(shape.seen)) is None:
                pairs = zip(free[::-1], capacity[::-1], strict=True)
                bits = ["01"[left - (need or whole) & GUARDS == GUARDS] for left, whole in pairs]
                mask = int("".join(bits), 2)
            else:
                for node in changed:
                    fits = free[node] - (need or capacity[node]) & GUARDS == GUARDS
                    if fits != mask >> node & 1:
                        mask ^= 1 << node
            shape.fitting, shape.seen = mask, self.changes
        return shape.fitting & shape.allowed & self.in_service

    def changed_since(self, change: int) -> Iterable[int] | None:
        """None if that is too long ago to tell."""
        behind = self.changes - change
        if change < 0 or behind > len(self._changed):
            return None
        return self._changed[-behind:] if behind else ()

    def add(self, node: int, amount: int) -> None:
        self.free[node] = left = self.free[node] + amount
        if (left & _FIELD > _GUARD) != self.unfilled >> node & 1:
            self.unfilled ^= 1 << node
        self.touch(node)

    def touch(self, node: int) -> None:
        self.changes += 1
        self._changed.append(node)
        if len(self._changed) > 2 * len(self.free):
            del self._changed[: len(self.free)]

    def is_empty(self, node: int) -> bool:
        return self.free[node] == GUARDS + self.capacity[node]

    def left_on(self, node: int) -> dict[str, float]:
        fields = (self.free[node] >> _WIDTH * place & _FIELD for place in range(len(RESOURCES)))
        return {name: (f - _GUARD) / UNIT for name, f in zip(RESOURCES, fields, strict=True)}
