"""Slowdown by class of jobs, and against the response of large jobs."""

from collections.abc import Mapping
from typing import Any, Literal

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes

from noctule import metrics
from noctule.charts.loading import Sources, load_all
from noctule.charts.style import as_label, axes_or_new, plain_log_ticks, plain_number, time_axis
from noctule.charts.utilization import name_runs
from noctule.metrics.jobs import TAU
from noctule.metrics.schedule import Window
from noctule.model.choices import choose

SLOWDOWN_BINS = {"size": metrics.slowdown_by_size, "area": metrics.slowdown_by_area}


def plot_slowdown(
    runs: Sources,
    ax: Axes | None = None,
    *,
    by: Literal["size", "area"] = "size",
    window: Window | None = None,
    tau: float = TAU,
) -> Axes:
    """The mean bounded slowdown of each class of jobs, by their `size` or their `area`."""
    ax, loaded = axes_or_new(ax), load_all(runs)
    bins_of = choose("class of jobs", by, SLOWDOWN_BINS)
    curves = [bins_of(run.job_schedule, tau=tau, window=window) for run in loaded]
    lows = sorted({own.low for bins in curves for own in bins})
    lines: list[Artist] = []
    for bins in curves:
        means = np.array([own.mean for own in bins], float)
        lines += ax.plot([lows.index(own.low) for own in bins], means, marker="o")
    names = [f"{low:,}" if by == "size" else plain_number(low) for low in lows]
    ax.set_xticks(range(len(lows)), names, rotation=45 if len(lows) > 10 else 0)
    ax.set_xlabel("Size in nodes, from" if by == "size" else "Area in node-seconds, from")
    ax.set_ylabel("Mean bounded slowdown")
    if max((own.mean or 1 for bins in curves for own in bins), default=1) > 10:
        ax.set_yscale("log")
        plain_log_ticks(ax.yaxis)
    ax.set_ylim(0.9, max(2, ax.get_ylim()[1]))
    name_runs(ax, lines, loaded)
    return ax


def plot_tradeoff(summaries: Mapping[Any, Mapping[Any, Any]], ax: Axes | None = None) -> Axes:
    """Mean bounded slowdown against area-weighted response, one point for each named summary.

    The first favours tiny jobs and the second large ones, so a policy can gain on one by losing
    on the other.
    """
    ax = axes_or_new(ax)
    keys = "mean_bounded_slowdown", "area_weighted_response"
    points = {
        name: (summary[keys[0]], summary[keys[1]])
        for name, summary in summaries.items()
        if all(summary[key] is not None for key in keys)
    }
    for point in points.values():
        ax.plot(*point, marker="o", markersize=6, linestyle="none")
    ax.margins(0.12)
    ax.set_xlabel("Mean bounded slowdown")
    if points and ax.dataLim.x1 > 10 * ax.dataLim.x0:
        ax.set_xscale("log")
        plain_log_ticks(ax.xaxis)
    time_axis(ax, "Area-weighted response", "y")
    _name_points(ax, points)
    return ax


def _name_points(ax: Axes, points: Mapping[str, tuple[float, float]]) -> None:
    """Put each name in the nearest place where it covers no other name and no point."""
    in_points = 72 / ax.figure.dpi
    ax.autoscale_view()
    places = {name: ax.transData.transform(point) * in_points for name, point in points.items()}
    taken = [(x - 3, x + 3, y) for x, y in places.values()]
    offsets = [(side, rise) for step in range(9) for rise in (step, -step) for side in (1, -1)]
    for name, (x, y) in places.items():
        text = as_label(name, 32)
        for side, rise in offsets:
            left, right = sorted((x + side * 6, x + side * (6 + 5.2 * len(text))))
            inside = ax.bbox.x0 * in_points < left and right < ax.bbox.x1 * in_points
            middle = y + 6 * rise
            if inside and not any(
                left < b and a < right and abs(middle - level) < 9 for a, b, level in taken
            ):
                break
        taken.append((left, right, middle))
        leader = {"arrowstyle": "-", "color": "#9aa0a8", "linewidth": 0.6, "shrinkA": 0}
        ax.annotate(
            text,
            points[name],
            (side * 6, 6 * rise),
            textcoords="offset points",
            ha="left" if side > 0 else "right",
            va="center",
            fontsize=8.5,
            parse_math=False,
            arrowprops=leader | {"relpos": (side < 0, 0.5)} if abs(rise) > 1 else None,
        )
