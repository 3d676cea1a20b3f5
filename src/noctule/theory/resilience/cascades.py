"""Do failures come in cascades? After Aupy, Robert and Vivien (2017).

Count how often a short gap between two failures follows another, against what independent
gaps would give. The shuffle test and its thresholds are our own choice.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from noctule.theory.resilience.laws import Floats

QUANTILES = 10
"""A gap is short if it lies in the first of this many quantiles."""
MIN_GAPS = QUANTILES**2
SIGNIFICANCE = 0.01
DOUBT = 0.1
"""Up to this p-value, the test is inconclusive."""
BLOCK = 50
"""Gaps are shuffled within blocks of this many. A rate that drifts over the years also puts short
gaps side by side; the blocks keep the drift in the shuffled logs, and break up only cascades."""


class CascadeTest(NamedTuple):
    ratio: float
    """Consecutive pairs of short gaps, over the number expected of independent gaps."""
    p_value: float
    lag_plot: NDArray[np.intp]
    """`lag_plot[i, j]` counts the gaps of quantile i that are followed by one of quantile j."""

    @property
    def cascades(self) -> bool:
        return self.p_value < SIGNIFICANCE

    @property
    def verdict(self) -> str:
        """Are there cascades: "yes", "inconclusive" or "no"."""
        return "yes" if self.cascades else "inconclusive" if self.p_value <= DOUBT else "no"


class Regimes(NamedTuple):
    """The mean gap between failures within a cascade, and outside."""

    cascade: float
    normal: float


def failure_gaps(times: ArrayLike) -> Floats:
    """The gaps between failures. Failures at one instant interrupt a job once, and count once."""
    return np.diff(np.unique(np.asarray(times, dtype=float)))


def cascade_test(gaps: ArrayLike, *, shuffles: int = 1000, seed: int = 0) -> CascadeTest:
    """Compare the pairs of short gaps with those of the same gaps, shuffled within blocks."""
    sample = np.asarray(gaps, dtype=float)
    size = len(sample)
    if size < MIN_GAPS:
        raise ValueError(f"the cascade test needs {MIN_GAPS} gaps between failures, not {size}")
    edges = size * np.arange(1, QUANTILES) // QUANTILES
    ranks = np.argsort(np.argsort(sample, kind="stable"))  # ties go by position
    quantile = np.searchsorted(edges, ranks, side="right")
    lag_plot = np.zeros((QUANTILES, QUANTILES), dtype=np.intp)
    np.add.at(lag_plot, (quantile[:-1], quantile[1:]), 1)
    pairs = int(lag_plot[0, 0])

    rng, as_many = np.random.default_rng(seed), 0
    short, whole = quantile == 0, size - size % BLOCK
    blocks = short[:whole].reshape(-1, BLOCK)  # a view
    for _ in range(shuffles):
        rng.permuted(blocks, axis=1, out=blocks)
        rng.shuffle(short[whole:])
        as_many += bool(np.count_nonzero(short[:-1] & short[1:]) >= pairs)
    ratio = pairs / ((size - 1) / QUANTILES**2)
    return CascadeTest(ratio, (1 + as_many) / (1 + shuffles), lag_plot)


def regimes(gaps: ArrayLike) -> Regimes:
    """The mean of the short gaps and of the others, which bi-periodic checkpoints use."""
    ordered = np.sort(np.asarray(gaps, dtype=float))
    short = len(ordered) // QUANTILES
    if short == 0 or ordered[0] <= 0:
        raise ValueError(
            f"bi-periodic checkpoints need at least {QUANTILES} positive gaps between failures"
        )
    return Regimes(float(ordered[:short].mean()), float(ordered[short:].mean()))
