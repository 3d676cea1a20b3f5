"""Figures that compare alternatives: paired differences, ratios, and box plots."""

from collections.abc import Mapping
from typing import Any

import pandas as pd
from matplotlib.axes import Axes

from noctule.campaign.plots import MARKERS, without_folders
from noctule.campaign.statistics import SAME_JOBS, Names, listed, paired, repetitions
from noctule.charts.style import COLORS, as_label, axes_or_new, draw_boxes, legend, plain_log_ticks
from noctule.metrics.labels import metric as about
from noctule.metrics.numbers import common_unit


def plot_differences(
    results: pd.DataFrame,
    metric: str,
    baseline: Mapping[str, Any],
    ax: Axes | None = None,
    *,
    by: Names = (),
    over: str | None = None,
) -> Axes:
    """Each alternative minus the baseline, as `paired` gives it, with its 95% interval."""
    table, ax = paired(results, metric, baseline, by, over), axes_or_new(ax)
    label, unit, better = about(metric)
    size, unit = common_unit(table[["difference", "low", "high"]].abs().max(), unit)
    _forest(ax, table, table[["difference", "low", "high"]] / size, 0)
    unit = f" ({'percentage points' if unit == '%' else unit})" if unit else ""
    direction = f"; {better} is better" if better else ""
    text = f"{as_label(label, 60)}, minus that of {_name(baseline)}{unit}{direction}"
    ax.set_xlabel(text, parse_math=False)
    return ax


def plot_ratios(
    results: pd.DataFrame,
    metrics: Names,
    baseline: Mapping[str, Any],
    ax: Axes | None = None,
    *,
    by: Names = (),
    over: str | None = None,
) -> Axes:
    """Each mean over the baseline's, with its 95% interval, on a logarithmic axis."""
    table, ax = paired(results, metrics, baseline, by, over), axes_or_new(ax)
    handles = _forest(ax, table, table[["ratio", "ratio_low", "ratio_high"]], 1)
    low, high = min(ax.dataLim.x0, 1), max(ax.dataLim.x1, 1)
    margin = max(high / low, 1.01) ** 0.06
    ax.set(xscale="log", xlim=(low / margin, high * margin))
    plain_log_ticks(ax.xaxis)
    labels = [about(name).label for name in dict.fromkeys(table["metric"])]
    what = f"{as_label(labels[0], 60)}, ratio" if len(labels) == 1 else "Ratio"
    ax.set_xlabel(f"{what} to {_name(baseline)}", parse_math=False)
    if labels[1:]:
        legend(ax, handles, labels)
    return ax


def plot_boxes(
    results: pd.DataFrame,
    metric: str,
    by: Names,
    ax: Axes | None = None,
    *,
    over: str | None = None,
) -> Axes:
    """A box for each group of `by`, over the repetitions that `means` averages."""
    by, ax = listed(by), axes_or_new(ax)
    samples = repetitions(results, metric, by, over)
    label, unit, _ = about(metric)
    size, unit = common_unit([values.median() for values in samples.values()], unit)
    names = _row_names(pd.DataFrame(list(samples), columns=by))
    draw_boxes(ax, names, [values.to_numpy() / size for values in samples.values()], COLORS[:1])
    ax.set_xlabel(as_label(label, 60) + f" ({unit})" * bool(unit), parse_math=False)
    return ax


def _forest(ax: Axes, table: pd.DataFrame, values: pd.DataFrame, neutral: float) -> list[Any]:
    """A line for each alternative, on which each metric has a point and its interval."""
    each = max(table["metric"].nunique(), 1)
    rows, handles = table.iloc[::each], []
    for number in range(each):
        middle, low, high = values.iloc[number::each].to_numpy(float).T
        aside = (number - (each - 1) / 2) * min(0.18, 0.75 / each)
        handles.append(
            ax.errorbar(
                middle,
                [line + aside for line in range(len(rows))],
                xerr=[middle - low, high - middle],
                marker=MARKERS[number % len(MARKERS)],
                linestyle="none",
                capsize=2.5,
                elinewidth=1,
            )
        )
    names = _row_names(rows.iloc[:, : list(rows).index("metric")])
    names = [n + " (different jobs)" * (not s) for n, s in zip(names, rows[SAME_JOBS], strict=True)]
    ax.axvline(neutral, color="#555555", linewidth=0.8, zorder=1.5)
    ax.set_yticks(range(len(names)), names, parse_math=False)
    ax.set_ylim(max(len(names), 1) - 0.5, -0.5)
    ax.grid(visible=False, axis="y")
    return handles


def _row_names(labels: pd.DataFrame) -> list[str]:
    """A word speaks for itself, and a number needs the name of its setting."""
    columns = []
    for name in labels:
        values = labels[name].tolist()
        steps = list(dict.fromkeys(map(str, values)))
        short = dict(zip(steps, without_folders(steps), strict=True))
        columns.append([short[v] if isinstance(v, str) else f"{name}={v}" for v in values])
    return [as_label(", ".join(row), 48) for row in zip(*columns, strict=True)] or [""] * len(
        labels
    )


def _name(baseline: Mapping[str, Any]) -> str:
    return _row_names(pd.DataFrame([dict(baseline)]))[0]
