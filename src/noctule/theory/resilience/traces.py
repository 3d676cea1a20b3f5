"""Endless random failure traces: one renewal process per node, and cascades on top."""

from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass, field
from heapq import heappop, heappush

import numpy as np

from noctule.theory.resilience.laws import FailureLaw

MIN_SHAPE = 0.1
"""Below this, a node fails thousands of times in a row within a second."""


def draw_failures(
    law: FailureLaw, nodes: int, rng: np.random.Generator
) -> Iterator[tuple[float, int]]:
    """Give `(time, node)` for ever, in time order, for nodes that are all new at time 0.

    A node that fails is replaced by a new one, and the others keep their age.
    """
    if nodes < 1:
        raise ValueError(f"failures need at least one node, not {nodes}")
    if law.shape < MIN_SHAPE:
        raise ValueError(f"cannot draw failures with a shape under {MIN_SHAPE}")
    return _Renewals(law, nodes, rng)


class _Renewals(Iterator[tuple[float, int]]):
    def __init__(self, law: FailureLaw, nodes: int, rng: np.random.Generator) -> None:
        self._law, self._rng = law, rng
        self._upcoming = law.draw(rng, nodes)
        # Drawing by windows costs a tenth of a heap of nodes. Their length depends on the law
        # alone, so that the trace does not depend on how far it is read.
        self._window, self._windows = law.mean * max(0.01, 16 / nodes), 0
        self._drawn: deque[tuple[float, int]] = deque()

    def __next__(self) -> tuple[float, int]:
        while not self._drawn:
            self._windows += 1
            self._draw_until(self._windows * self._window)
        return self._drawn.popleft()

    def _draw_until(self, end: float) -> None:
        upcoming, times, victims = self._upcoming, [], []
        due = np.flatnonzero(upcoming < end)
        while len(due):
            times.append(upcoming[due])
            victims.append(due)
            upcoming[due] += self._law.draw(self._rng, len(due))
            due = due[upcoming[due] < end]
        if times:
            when, who = np.concatenate(times), np.concatenate(victims)
            order = np.argsort(when, kind="stable")
            self._drawn.extend(zip(when[order].tolist(), who[order].tolist(), strict=True))


def with_cascades(
    failures: Iterator[tuple[float, int]],
    nodes: int,
    probability: float,
    mean_gap: float,
    rng: np.random.Generator,
) -> Iterator[tuple[float, int]]:
    """With this probability, follow a failure with 3 to 5 more, on random nodes.

    Their gaps are Exponential with the mean `mean_gap`. They set off no cascade of their own.
    """
    return _Cascades(iter(failures), nodes, probability, mean_gap, rng)


@dataclass
class _Cascades(Iterator[tuple[float, int]]):
    failures: Iterator[tuple[float, int]]
    nodes: int
    probability: float
    mean_gap: float
    rng: np.random.Generator
    added: list[tuple[float, int]] = field(default_factory=list)
    upcoming: tuple[float, int] | None = None

    def __next__(self) -> tuple[float, int]:
        failure = self.upcoming = self.upcoming or next(self.failures, None)
        if self.added and (failure is None or self.added[0] < failure):
            return heappop(self.added)
        if failure is None:
            raise StopIteration
        self.upcoming, rng = None, self.rng
        if rng.random() < self.probability:
            for time in failure[0] + rng.exponential(self.mean_gap, rng.integers(3, 6)).cumsum():
                heappush(self.added, (float(time), int(rng.integers(self.nodes))))
        return failure
