"""Sizing a burst buffer with a Markov chain, after Aupy, Beaumont and Eyraud-Dubois (2018).

Time goes in steps of one mean I/O phase. At each step every application sends its volume with its
own probability, and the file system takes `bandwidth`. The state is the buffer's content; when it
exceeds the size, every application idles for a step. Volumes count in whole units, and a
`bandwidth` of 100 units is fine enough. We rebuilt the chain from an outline of the paper.

That chain is pessimistic. Our own, `overflow_idle`, charges an overflow only the time that the file
system needs for the excess, and is closer to a simulation.
"""

from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

MAX_STATES = 4000
"""The chain is solved as a dense system, which takes about a second at this size."""
_NEGLIGIBLE = 1e-15


class TooManyStates(ValueError):
    """The chain is too large to solve in these units."""


def load_law(senders: Iterable[tuple[float, float]]) -> NDArray[np.float64]:
    """The probability of each load 0, 1, 2... from senders given as (volume, probability).

    A volume between two whole units is drawn as one or the other, so that the mean load is exact.
    """
    law = np.ones(1)
    for volume, probability in senders:
        if not (volume >= 0 and 0 <= probability <= 1):
            raise ValueError(
                "a sender needs a volume from 0 up and a probability from 0 to 1, "
                f"not {volume:g} and {probability:g}"
            )
        if volume >= MAX_STATES:
            raise TooManyStates(f"a volume exceeds {MAX_STATES} units; count in larger ones")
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
            raise TooManyStates(f"the load can exceed {MAX_STATES} units; count in larger ones")
    return law / float(law.sum())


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
    moves = _moves(law, size, bandwidth, lazy)
    overflowed = np.arange(size + 1, len(moves))
    if not overflowed.size:
        return 0.0
    moves[overflowed, np.maximum(overflowed - bandwidth, 0)] = 1.0
    return max(0.0, float(_stationary(moves)[overflowed].sum()))


def overflow_idle(
    law: NDArray[np.float64], size: int, bandwidth: int = 100, lazy: float = 0.0
) -> float:
    """The same share, if applications wait only until the excess has drained.

    The buffer then stays full. With L the mean wait after a step, the share is L / (1 + L).

    >>> round(overflow_idle(load_law([(2, 0.5), (2, 0.5)]), size=0, bandwidth=2), 9)
    0.2
    """
    moves = _moves(law, size, bandwidth, lazy)[: size + 1]
    overflows = moves[:, size + 1 :]
    if not overflows.size:
        return 0.0
    waits = overflows @ np.arange(1, overflows.shape[1] + 1) / bandwidth
    moves[:, size] += overflows.sum(axis=1)
    wait = max(0.0, float(_stationary(moves[:, : size + 1]) @ waits))
    return wait / (1 + wait)


def _moves(law: NDArray[np.float64], size: int, bandwidth: int, lazy: float) -> NDArray[np.float64]:
    """From each content up to `size` to the next, which may exceed it. Empty if none can."""
    if not (size >= 0 and bandwidth >= 1 and 0 <= lazy <= 1):
        raise ValueError("the size must be at least 0, the bandwidth 1, and lazy from 0 to 1")
    excess = len(law) - 1 - bandwidth
    if excess <= 0:
        return np.zeros((0, 0))
    states = size + excess + 1
    if states > MAX_STATES:
        raise TooManyStates(f"the chain would have over {MAX_STATES} states; count in larger units")
    moves = np.zeros((states, states))
    growth = np.arange(len(law)) - bandwidth
    for content in range(size + 1):
        floor = content if content < lazy * size else 0
        moves[content] = np.bincount(np.maximum(content + growth, floor), law, states)
    return moves


def _stationary(moves: NDArray[np.float64]) -> NDArray[np.float64]:
    from scipy.sparse.csgraph import breadth_first_order

    # With laziness, contents that an empty buffer never reaches can form chains of their own.
    reached = breadth_first_order(moves > 0, 0, return_predecessors=False)
    balance = moves[np.ix_(reached, reached)].T - np.eye(len(reached))
    balance[0] = 1.0  # one balance equation is redundant, and gives way to the total
    stationary = np.zeros(len(moves))
    stationary[reached] = np.linalg.solve(balance, np.arange(len(reached)) == 0)
    return stationary


def least_size(
    law: NDArray[np.float64],
    idle: float,
    bandwidth: int = 100,
    lazy: float = 0.0,
    model: Callable[[NDArray[np.float64], int, int, float], float] = idle_fraction,
) -> int:
    """The smallest buffer whose idle share under `model` is at most `idle`, found by bisection."""
    load = stress(law, bandwidth)
    if load > 1 and idle <= 1 - 1 / load:
        raise ValueError(
            f"the mean load is {load:.3g} times the bandwidth, so no buffer brings the idle time "
            f"under {1 - 1 / load:.1%}"
        )
    largest = MAX_STATES - max(len(law) - bandwidth, 0)
    low, high = -1, 0
    while model(law, high, bandwidth, lazy) > idle:
        if high == largest:
            raise TooManyStates(
                f"a buffer of {largest / bandwidth:.0f} steps of the file system is still too "
                "small; accept more idle time, or count in larger units"
            )
        low, high = high, min(2 * high + bandwidth, largest)
    while high - low > 1:
        middle = (low + high) // 2
        if model(law, middle, bandwidth, lazy) > idle:
            low = middle
        else:
            high = middle
    return high


class Sizing(NamedTuple):
    """A buffer of `size` bytes leaves the applications `idle` for this share of the time.

    `curve` has (bytes, idle) for sizes around it, and `unit` is the bytes that the chain counts in.
    """

    size: float
    idle: float
    stress: float
    unit: float
    curve: list[tuple[float, float]]


def size_buffer(
    senders: Sequence[tuple[float, float]],
    bandwidth: float,
    phase: float,
    *,
    idle: float = 0.01,
    size: float | None = None,
    lazy: float = 0.0,
    published: bool = False,
) -> Sizing:
    """The least buffer that meets `idle`, or else the idle time of one of `size` bytes.

    A sender is (bytes per second, share of its time in I/O). `phase` is the mean length of an I/O
    phase, in seconds. The bandwidth counts as 100 units: more if the senders are small next to
    it, and fewer if the chain would be too large. The model is `overflow_idle`, or if `published`
    `idle_fraction`.
    """
    if not (bandwidth > 0 and phase > 0 and 0 < idle < 1 and (size is None or size >= 0)):
        raise ValueError("the bandwidth and the phase must be above 0, and idle between 0 and 1")
    if not (load := sum(rate * share for rate, share in senders)) > 0:
        raise ValueError("no application sends anything")
    typical = sum(rate * rate * share for rate, share in senders) / load
    model = idle_fraction if published else overflow_idle
    finest = 100 if typical >= bandwidth / 25 else 400
    for units in (count for count in (400, 100, 20) if count <= finest):
        unit = bandwidth * phase / units
        try:
            law = load_law((round(rate / bandwidth * units, 9), share) for rate, share in senders)
            found = (
                least_size(law, idle, units, lazy, model)
                if size is None
                else int(size / unit + 1e-9)
            )
            sizes = {0, found // 4, found // 2, found, 2 * found}
            curve = {
                each: model(law, each, units, lazy)
                for each in sorted(sizes)
                if each <= found or each + len(law) < MAX_STATES
            }
        except TooManyStates:
            continue
        points = [(each * unit, share) for each, share in curve.items()]
        return Sizing(found * unit, curve[found], stress(law, units), unit, points)
    raise ValueError(
        f"the load or the buffer is over {MAX_STATES // 20} times what the file system moves in "
        "one phase, which is past the chain's limit; accept more idle time, or a smaller buffer"
    )
