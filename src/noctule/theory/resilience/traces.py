"""Endless random failure traces: one renewal process per node, and cascades on top."""

from collections.abc import Iterator
from heapq import heappop, heappush
from itertools import count

import numpy as np

from noctule.theory.resilience.laws import FailureLaw

MIN_SHAPE = 0.1
"""Below this, a node fails thousands of times in a row within a second."""


def draw_failures(
    law: FailureLaw, nodes: int, rng: np.random.Generator
) -> Iterator[tuple[float, int]]:
    """Yield `(time, node)` for ever, in time order, for nodes that are all new at time 0.

    A node that fails is replaced by a new one, and the others keep their age.
    """
    if nodes < 1:
        raise ValueError(f"failures need at least one node, not {nodes}")
    if law.shape < MIN_SHAPE:
        raise ValueError(f"cannot draw failures with a shape under {MIN_SHAPE}")
    return _renewals(law, nodes, rng)


def _renewals(law: FailureLaw, nodes: int, rng: np.random.Generator) -> Iterator[tuple[float, int]]:
    upcoming = law.draw(rng, nodes)
    # Drawing by windows costs a tenth of a heap of nodes. Their length depends on the law
    # alone, so that the trace does not depend on how far it is read.
    window = law.mean * max(0.01, 16 / nodes)
    for index in count(1):
        times, victims = [], []
        due = np.flatnonzero(upcoming < index * window)
        while len(due):
            times.append(upcoming[due])
            victims.append(due)
            upcoming[due] += law.draw(rng, len(due))
            due = due[upcoming[due] < index * window]
        if times:
            when, who = np.concatenate(times), np.concatenate(victims)
            order = np.argsort(when, kind="stable")
            yield from zip(when[order].tolist(), who[order].tolist(), strict=True)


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
    added: list[tuple[float, int]] = []
    for failure in failures:
        while added and added[0] < failure:
            yield heappop(added)
        yield failure
        if rng.random() < probability:
            for time in failure[0] + rng.exponential(mean_gap, rng.integers(3, 6)).cumsum():
                heappush(added, (float(time), int(rng.integers(nodes))))
    yield from sorted(added)
