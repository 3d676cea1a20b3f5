"""FTIO (Tarraf, Bandet, Boito, Pallez and Wolf 2023): the I/O period in a bandwidth signal.

A frequency whose power is an outlier of the spectrum is a candidate. We add a guard: the signal
must resemble itself one period later. Without it, noise often shows a period, and a trace that
ends in mid-period can show a harmonic.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

OUTLIER = 3.0
"""The z-score above which a frequency stands out."""
NEAR_THE_TOP = 0.8
MIN_CORRELATION = 0.5


class Period(NamedTuple):
    seconds: float
    confidence: float
    """FTIO's: 1 if no other frequency stands out."""
    correlation: float
    """Of the signal with itself, one period later."""


def find_period(signal: ArrayLike, sampling: float = 10.0) -> Period | None:
    """The period of a signal that has `sampling` values per second; None if it has none."""
    values = np.asarray(signal, dtype=float)
    if values.ndim != 1 or not np.isfinite(values).all() or not sampling > 0:
        raise ValueError("the signal must be a list of finite numbers, at a positive sampling rate")
    if len(values) < 4 or np.ptp(values) <= 1e-9 * np.abs(values).max():
        return None
    power = np.abs(np.fft.rfft(values / np.abs(values).max())[1:]) ** 2
    if power.std() <= 1e-9 * power.mean():  # a single spike has a flat spectrum
        return None
    z = np.concatenate([[0.0], np.abs(power - power.mean()) / power.std()])  # z[k] for bin k

    near_the_top = z > NEAR_THE_TOP * z.max()
    kept: list[int] = []
    for k in np.flatnonzero((z > OUTLIER) & near_the_top).tolist():
        if any(k % lower == 0 for lower in kept):
            z[k] = 0.0  # a harmonic
        else:
            kept.append(k)
            if len(kept) > 2:
                return None
    if not kept:
        return None
    k = max(kept, key=z.__getitem__)
    confidence = float(z[k] / z[z > OUTLIER].sum() + z[k] / z[near_the_top].sum()) / 2

    for multiple in (1, 2, 3):
        lag = multiple * len(values) / k
        if lag <= len(values) / 2:
            correlation = _correlation(values, round(lag))
            if correlation >= MIN_CORRELATION:
                return Period(lag / sampling, confidence, correlation)
    return None


def sample(
    starts: ArrayLike, ends: ArrayLike, rates: ArrayLike, edges: ArrayLike
) -> NDArray[np.float64]:
    """The mean total rate between each two `edges`, of transfers that may overlap.

    Means, unlike readings at points, miss no burst that is shorter than a sample.
    """
    times = np.concatenate([starts, ends])
    order = times.argsort(kind="stable")
    level = np.concatenate([rates, np.negative(rates)])[order].cumsum()
    moved = np.concatenate([[0.0], (level[:-1] * np.diff(times[order])).cumsum()])
    bounds = np.asarray(edges, dtype=float)
    return np.asarray(np.diff(np.interp(bounds, times[order], moved)) / np.diff(bounds))


def _correlation(values: NDArray[np.float64], lag: int) -> float:
    early, late = values[:-lag], values[lag:]
    if np.ptp(early) == 0 or np.ptp(late) == 0:
        return 0.0
    return float(np.corrcoef(early, late)[0, 1])
