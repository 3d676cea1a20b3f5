"""How long jobs waited: the whole distribution, and box plots."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import FuncFormatter, NullLocator

from noctule import metrics
from noctule.charts.loading import Sources, load_all
from noctule.charts.style import COLORS, as_label, axes_or_new, draw_boxes
from noctule.charts.utilization import name_runs
from noctule.metrics.schedule import Window
from noctule.model.units import DAY, HOUR, MINUTE

_TICKS = {0: "0", 10: "10 s", MINUTE: "1 min", 10 * MINUTE: "10 min", HOUR: "1 h", 6 * HOUR: "6 h"}
_TICKS |= {DAY: "1 d", 7 * DAY: "7 d", 30 * DAY: "30 d", 365 * DAY: "365 d"}
_MOST_STEPS = 1500


def plot_waits(runs: Sources, ax: Axes | None = None, *, window: Window | None = None) -> Axes:
    """For each wait, the share of the jobs that waited at least as long."""
    ax, loaded = axes_or_new(ax), load_all(runs)
    lines, most = [], 1
    for run in loaded:
        waits = np.sort(metrics.waits(run.job_schedule, window=window))
        steps, most = np.unique(waits), max(most, len(waits))
        if len(steps) > _MOST_STEPS:  # thinned evenly along both axes, which keeps the tail whole
            by_share = len(steps) - np.geomspace(1, len(steps), _MOST_STEPS).astype(int)
            by_wait = np.searchsorted(steps, np.geomspace(1, max(steps[-1], 1), _MOST_STEPS))
            steps = steps[np.unique([0, *by_share, *by_wait.clip(max=len(steps) - 1)])]
        shares = 1 - np.searchsorted(waits, steps) / max(len(waits), 1)
        lines += ax.step(steps, shares, where="pre")
    _wait_axis(ax)
    ax.set_ylim(min(0.7 / most, 0.09), 1.15)
    ax.set(yscale="log", ylabel="Jobs that waited at least so long")
    ax.yaxis.set_major_formatter(FuncFormatter(lambda share, _: f"{100 * share:g}%"))
    ax.yaxis.set_minor_locator(NullLocator())
    name_runs(ax, lines, loaded)
    return ax


def plot_wait_boxes(runs: Sources, ax: Axes | None = None, *, window: Window | None = None) -> Axes:
    """A box of the jobs' waits for each run."""
    ax, loaded = axes_or_new(ax), load_all(runs)
    waits = [metrics.waits(run.job_schedule, window=window) for run in loaded]
    draw_boxes(ax, [as_label(run.name, 32) for run in loaded], waits, COLORS)
    _wait_axis(ax)
    return ax


def _wait_axis(ax: Any) -> None:
    """Logarithmic, but for a short stretch that holds the waits of zero."""
    longest = max(ax.dataLim.x1, MINUTE)
    ax.set_xscale("symlog", linthresh=10, linscale=0.7)
    ticks = {time: name for time, name in _TICKS.items() if time <= 1.5 * longest}
    ax.set_xticks(list(ticks), list(ticks.values()))
    ax.xaxis.set_minor_locator(NullLocator())
    ax.set(xlim=(-1, 1.5 * longest), xlabel="Wait")
