"""Sizing a burst buffer with a Markov chain, after Aupy, Beaumont and Eyraud-Dubois (2018).

Time goes in steps of one mean I/O phase. At each step every application sends its volume with its
own probability, and the file system takes `bandwidth`. The state is the buffer's content; when it
exceeds the size, every application idles for a step. Volumes count in whole units, and a
`bandwidth` of 100 units is fine enough. We rebuilt the chain from an outline of the paper.
"""

from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

MAX_STATES = 4000
"""The chain is solved as a dense system, which takes about a second at this size."""
_NEGLIGIBLE = 1e-15


def load_law(senders: Iterable[tuple[float, float]]) -> NDArray[np.float64]:
    """The probability of each load 0, 1, 2... from senders given as (volume, probability).

    A volume between two whole units is drawn as one or the other, so that the mean load is exact.
    """
    law = np.ones(1)
    for volume, probability in senders:
        if not (0 <= volume < MAX_STATES and 0 <= probability <= 1):
            raise ValueError(
                f"a sender needs a volume from 0 to {MAX_STATES} units and a probability from 0 "
                f"to 1, not {volume:g} and {probability:g}"
            )
        whole, part = int(volume), volume % 1
        grown = np.zeros(len(law) + whole + 1)
        for shift, weight in (
            (0, 1 - probability),
            (whole, probability * (1 - part)),
            (whole + 1, probability * part),
        ):
            grown[shift : shift + len(law)] += weight * law
        law = grown[: np.flatnonzero(grown > _NEGLIGIBLE)[-1] + 1]
        if len(law) > MAX_STATES:
            raise ValueError(f"the load can exceed {MAX_STATES} units; count in larger ones")
    return law / law.sum()


def stress(law: NDArray[np.float64], bandwidth: int = 100) -> float:
    """The mean load over the bandwidth."""
    return float(law @ np.arange(len(law))) / bandwidth


def idle_fraction(
    law: NDArray[np.float64], size: int, bandwidth: int = 100, lazy: float = 0.0
) -> float:
    """The long-run share of steps in which the applications wait for an overflowed buffer.

    A lazy buffer does not drain while its content is below `lazy` times its size.

    >>> round(idle_fraction(load_law([(2, 0.5), (2, 0.5)]), size=0, bandwidth=2), 9)
    0.2
    """
    from scipy.sparse.csgraph import breadth_first_order

    if not (size >= 0 and bandwidth >= 1 and 0 <= lazy <= 1):
        raise ValueError("the size must be at least 0, the bandwidth 1, and lazy from 0 to 1")
    excess = len(law) - 1 - bandwidth
    if excess <= 0:
        return 0.0
    states = size + excess + 1
    if states > MAX_STATES:
        raise ValueError(f"the chain would have over {MAX_STATES} states; count in larger units")
    moves = np.zeros((states, states))
    growth = np.arange(len(law)) - bandwidth
    for content in range(size + 1):
        floor = content if content < lazy * size else 0
        moves[content] = np.bincount(np.maximum(content + growth, floor), law, states)
    overflowed = np.arange(size + 1, states)
    moves[overflowed, np.maximum(overflowed - bandwidth, 0)] = 1.0

    # With laziness, contents that an empty buffer never reaches can form chains of their own.
    reached = breadth_first_order(moves > 0, 0, return_predecessors=False)
    balance = moves[np.ix_(reached, reached)].T - np.eye(len(reached))
    balance[0] = 1.0  # one balance equation is redundant, and gives way to the total
    stationary = np.linalg.solve(balance, np.arange(len(reached)) == 0)
    return max(0.0, float(stationary[reached > size].sum()))


def least_size(
    law: NDArray[np.float64], idle: float, bandwidth: int = 100, lazy: float = 0.0
) -> int:
    """The smallest buffer whose idle fraction is at most `idle`, found by bisection."""
    load = stress(law, bandwidth)
    if load > 1 and idle <= 1 - 1 / load:
        raise ValueError(
            f"the mean load is {load:.3g} times the bandwidth, so no buffer brings the idle time "
            f"under {1 - 1 / load:.1%}"
        )
    largest = MAX_STATES - max(len(law) - bandwidth, 0)
    low, high = -1, 0
    while idle_fraction(law, high, bandwidth, lazy) > idle:
        if high == largest:
            raise ValueError(
                f"a buffer of {largest / bandwidth:.0f} steps of the file system is still too "
                "small; accept more idle time, or count in larger units"
            )
        low, high = high, min(2 * high + bandwidth, largest)
    while high - low > 1:
        middle = (low + high) // 2
        if idle_fraction(law, middle, bandwidth, lazy) > idle:
            low = middle
        else:
            high = middle
    return high
