"""The search behind BestNextEvent (Benoit, Herault, Perotin, Robert and Vivien 2023).

A candidate is a request k and a delay d after which it ends. It runs at V_k / d, and the others
share the rest so that their lowest yield after d is as high as can be. The authors search d
exactly; we try a geometric grid. Every array has one row per candidate and one column per request.
"""

from collections.abc import Sequence
from math import inf

import numpy as np
from numpy.typing import NDArray

from noctule.theory.io.strategies import TIE, Request

Floats = NDArray[np.float64]

GRID_POINTS = 33


def search(
    pending: Sequence[Request],
    bandwidth: float,
    now: float,
    horizon: float,
    points: int = GRID_POINTS,
) -> list[float]:
    """The rates of the best candidate, for requests whose caps exceed the bandwidth."""
    cap, volume, progress, age = np.array(
        [(r.cap, r.volume, r.progress, now - r.release) for r in pending], dtype=float
    ).T
    shortest = volume / np.minimum(cap, bandwidth)
    longest = min(horizon - now, max(volume.sum() / bandwidth, shortest.max()))
    able = np.flatnonzero(shortest <= longest)
    first = shortest[able, None]
    delay = (first * (longest / first) ** (np.arange(points) / (points - 1))).reshape(-1, 1)
    ends = able.repeat(points)[:, None] == np.arange(len(pending))
    if horizon < inf:  # the next event may also be the window's end, where no request need end
        delay = np.vstack([delay, [horizon - now]])
        ends = np.vstack([ends, np.zeros(len(pending), dtype=bool)])

    most = np.minimum(cap, volume / delay)
    saturates = most.sum(axis=1) >= bandwidth * (1 - TIE)
    delay, ends, most = delay[saturates], ends[saturates], most[saturates]
    fixed = most * ends
    rates = fixed + max_min(
        cap, progress, age, delay, most - fixed, bandwidth - fixed.sum(axis=1, keepdims=True)
    )

    yields = np.sort((progress + rates * delay / cap) / (age + delay), axis=1)
    best = np.arange(len(yields))
    for column in yields.T:
        best = best[column[best] >= column[best].max() - TIE]
        if len(best) == 1:
            break
    chosen = rates[best[0]]
    return list((chosen * min(1.0, bandwidth / chosen.sum())).tolist())


def max_min(
    cap: Floats, progress: Floats, age: Floats, delay: Floats, most: Floats, bandwidth: Floats
) -> Floats:
    """Rates of at most `most` that level the yields after `delay`, and sum to `bandwidth`.

    To reach the yield y, a request needs the rate cap (y (age + delay) - progress) / delay. Clamped
    and summed, that is piecewise linear in y, with two breakpoints per request.
    """
    slope = cap * (age + delay) / delay
    low = progress / (age + delay)
    low -= low.min(axis=1, keepdims=True)  # keeps digits where the delay is tiny next to the age
    breaks = np.hstack([low, low + most / slope])
    rows = np.arange(len(breaks))[:, None]
    order = breaks.argsort(axis=1)
    widths = np.diff(breaks[rows, order], axis=1)
    slopes = np.maximum(np.hstack([slope, -slope])[rows, order].cumsum(axis=1)[:, :-1], 1e-300)
    gains = slopes * widths
    before = gains.cumsum(axis=1) - gains
    level = (np.clip(bandwidth - before, 0.0, gains) / slopes).sum(axis=1, keepdims=True)
    return np.asarray(np.clip(slope * (level - low), 0.0, most))
