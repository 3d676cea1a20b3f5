"""Stacked bars: what each run's node time or energy went into."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import PercentFormatter

from noctule.charts.style import as_label, legend

Rows = Mapping[str, Mapping[str, Any]]
"""The name of each bar -> its figures."""
Looks = Mapping[str, tuple[str, str]]
"""The key of a figure -> its label and its colour, in the order of the stack."""


def plot_stacked(ax: Axes, rows: Rows, looks: Looks) -> None:
    """A figure that no row has is left out of the legend too."""
    looks = {key: look for key, look in looks.items() if any(key in row for row in rows.values())}
    places, left = range(len(rows)), np.zeros(len(rows))
    bars: list[Any] = []
    for key, (_, color) in looks.items():
        widths = np.array([row.get(key) or 0.0 for row in rows.values()])
        bars.append(ax.barh(places, widths, 0.7, left, color=color))
        left = left + widths
    ax.set_yticks(places, [as_label(name, 28) for name in rows])
    ax.set_ylim(len(rows) - 0.4, -0.6)
    ax.grid(False, axis="y")
    legend(ax, bars, [label for label, _ in looks.values()])


def plot_node_time(ax: Axes, rows: Rows, looks: Looks) -> None:
    """One stacked bar for each row, whose parts are shares of the node time."""
    plot_stacked(ax, rows, looks)
    ax.set(xlim=(0, 1), xlabel="Share of node time")
    ax.xaxis.set_major_formatter(PercentFormatter(1))
