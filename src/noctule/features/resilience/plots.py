"""Figures of a failure log: the fitted laws, and the lag plot of the cascade test."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import TwoSlopeNorm

from noctule.model.units import HOUR
from noctule.theory.resilience.cascades import CascadeTest
from noctule.theory.resilience.laws import FittedLaw, Floats


def plot_lags(ax: Axes, test: CascadeTest) -> None:
    """Pairs of consecutive gaps by decile, over what independent gaps would give."""
    ratios = test.lag_plot / test.lag_plot.mean()
    edges = np.arange(len(ratios) + 1) + 0.5
    norm = TwoSlopeNorm(1.0, 0.0, max(3.0, ratios.max()))
    mesh = ax.pcolormesh(edges, edges, ratios.T, cmap="RdBu_r", norm=norm)
    ax.figure.colorbar(mesh, ax=ax, label="Pairs, over those expected")
    ax.set(xlabel="Decile of a gap (1 = shortest)", ylabel="Decile of the next gap", aspect="equal")
    ax.set(xticks=edges[1:] - 0.5, yticks=edges[1:] - 0.5)
    ax.grid(False)


def plot_fits(ax: Axes, gaps: Floats, fits: Sequence[FittedLaw]) -> None:
    """The share of gaps under each length, as logged and under each law."""
    ax.ecdf(gaps / HOUR, color="0.7", linewidth=4, label="Observed")
    lengths = np.geomspace(gaps.min(), gaps.max(), 200)
    for fit in fits:
        ax.plot(lengths / HOUR, fit.law.cdf(lengths), label=type(fit.law).__name__)
    ax.set(xscale="log", xlabel="Gap between failures (hours)", ylabel="Share of shorter gaps")
    ax.legend(loc="upper left")
