"""A metric against a swept setting."""

import re
from typing import Any

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import PercentFormatter

from noctule.campaign.statistics import Names, listed, means
from noctule.charts.style import as_label, axes_or_new, legend, time_axis
from noctule.metrics.labels import metric as about
from noctule.metrics.numbers import common_unit

MARKERS = "osD^v<>P"


def plot_means(
    results: pd.DataFrame,
    x: str,
    metric: str,
    ax: Axes | None = None,
    *,
    by: Names = (),
    over: str | None = None,
) -> Axes:
    """Draw the means of `metric` against `x`, with their intervals: a series for each `by`.

    Numbers are joined by lines, on a logarithmic axis if they span over two powers of ten.
    """
    ax, by = axes_or_new(ax), listed(by)
    table = means(results, metric, [*by, x], over)
    steps = list(dict.fromkeys(table[x]))
    numeric = pd.api.types.is_numeric_dtype(table[x]) and not pd.api.types.is_bool_dtype(table[x])
    series: list[Any] = list(table.groupby(by, sort=False, dropna=False)) if by else [((), table)]
    handles = []
    for number, (_, rows) in enumerate(series):
        rows = rows.sort_values(x) if numeric else rows
        aside = (number - (len(series) - 1) / 2) * min(0.15, 0.7 / len(series))
        handles.append(
            ax.errorbar(
                rows[x] if numeric else [steps.index(step) + aside for step in rows[x]],
                rows["mean"],
                yerr=(rows["high"] - rows["mean"]).to_numpy(),
                marker=MARKERS[number % len(MARKERS)],
                capsize=2.5,
                elinewidth=1,
                **({} if numeric else {"linestyle": "none"}),  # type: ignore[arg-type]
            )
        )
    if not numeric:
        labels = [as_label(step, 24) for step in without_folders(steps)]
        slanted: Any = {"rotation": 30, "ha": "right"} if len("".join(labels)) > 32 else {}
        ax.set_xticks(range(len(steps)), labels, parse_math=False, **slanted)
        ax.set_xlim(-0.5, len(steps) - 0.5)
        ax.grid(visible=False, axis="x")
    elif 0 < 100 * min(steps) < max(steps):
        ax.set_xscale("log")
    elif len(steps) <= 6:
        ax.set_xticks(steps)
    ax.set_xlabel(as_label(x), parse_math=False)
    label, unit, _ = about(metric)
    ax.set_ylabel(as_label(label), parse_math=False)
    if unit == "s":
        time_axis(ax, label, "y")
    elif unit == "share":
        ax.yaxis.set_major_formatter(PercentFormatter(1))
    elif unit not in ("", "count"):
        size, name = common_unit([max(map(abs, ax.get_ylim()))], unit)
        ax.yaxis.set_major_formatter(lambda value, _: f"{value / size:,.4g}")
        ax.set_ylabel(f"{as_label(label)} ({name})", parse_math=False)
    if by:
        legend(ax, handles, [", ".join(map(str, labels)) for labels, _ in series], ", ".join(by))  # type: ignore[arg-type]
    return ax


def without_folders(steps: list[Any]) -> list[Any]:
    """Files go by their names alone, if those tell them apart."""
    names = [re.sub(r".*/(?=[^/]*\.[A-Za-z]+$)", "", str(step)) for step in steps]
    return names if len(set(names)) == len(names) else steps
