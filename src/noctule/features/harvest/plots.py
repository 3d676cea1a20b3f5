"""The harvester's control loop over time."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from noctule.charts.loading import load_results
from noctule.charts.style import COLORS, legend, time_axis
from noctule.metrics.schedule import Window
from noctule.model.errors import InputError

_POINTS = 1000
"""Beyond as many periods, a line shows means and a band the extremes."""


def plot_harvest(
    run: Any, axes: Sequence[Axes] | None = None, *, window: Window | None = None
) -> Sequence[Axes]:
    """Draw the load and its reference on the first of two axes, and the tasks on the second.

    `run` is anything that `load_results` takes.
    """
    results = load_results(run)
    if (history := results.table("harvest")) is None:
        raise InputError(f"{results.name}: harvested nothing; run it with --harvest.")
    if axes is None:
        from matplotlib import pyplot

        axes = pyplot.subplots(2, sharex=True, figsize=(9, 4.4), layout="constrained")[1]
    if window:
        history = history[history["time"].between(*window)]
    groups = history.groupby(np.arange(len(history)) // max(-(-len(history) // _POINTS), 1))
    mean, (upper, lower) = groups.mean(), axes
    time, note = mean["time"], ", mean by step" * (len(mean) < len(history))
    if note:
        extremes = groups["load"].min(), groups["load"].max()
        upper.fill_between(time, *extremes, alpha=0.25, linewidth=0, label="range")
    upper.plot(time, mean["load"], color=COLORS[0], linewidth=1, label="load")
    upper.plot(time, mean["reference"], "--", color="black", linewidth=1, label="reference")
    upper.set(ylabel="Server load", ylim=(0, None))
    for column, label, color in (
        ("submitted", "submitted a period", COLORS[1]),
        ("running", "running", COLORS[2]),
        ("waiting", "waiting", COLORS[3]),
    ):
        if column == "submitted" or mean[column].any():
            lower.step(time, mean[column], where="post", color=color, linewidth=1, label=label)
    lower.set(ylabel=f"Tasks{note}", ylim=(0, None))
    for ax in axes:
        ax.margins(x=0)
        legend(ax)
    time_axis(lower)
    return axes
