"""The report's waits by account, partition and job size, beside those that the log recorded."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from noctule.charts.page import Page
from noctule.charts.results import Results
from noctule.charts.sections import FEW_RUNS
from noctule.charts.style import as_label, legend, time_axis
from noctule.features.slurm.results import TABLE
from noctule.metrics.labels import Metric
from noctule.metrics.schedule import Window

_TITLES = {"account": "Account", "partition": "Partition", "size": "Job size"}
_COLUMNS = {
    "jobs": Metric("Jobs", "count"),
    "rejected": Metric("Rejected", "count"),
    "recorded_mean_wait": Metric("Recorded mean", "s"),
    "mean_wait": Metric("Simulated mean", "s"),
    "recorded_p95_wait": Metric("Recorded 95th percentile", "s"),
    "p95_wait": Metric("Simulated 95th percentile", "s"),
}
_MOST_DRAWN = 12
_MOST_UNFOLDED = 16


def add_section(page: Page, runs: Sequence[Results], window: Window | None) -> None:
    tables = {run.name: own for run in runs if (own := run.table(TABLE)) is not None and len(own)}
    if not tables:
        return
    page.heading("Slurm waits")
    page.text(
        "These waits cover the whole run, count from a job's eligibility, and leave out the jobs "
        "that were running at time 0. A rejected job has a recorded wait, but no simulated one."
    )
    waits = pd.concat(tables, names=["run"]).reset_index(level="run")
    parts = {by: _in_order(waits[waits["by"] == by], by) for by in _TITLES}
    colors = {run.name: f"C{at}" for at, run in enumerate(runs) if run.name in tables}
    most = max(rows["group"].nunique() for rows in parts.values())
    caption = "The mean wait by account, partition and job size."
    if most > _MOST_DRAWN:
        caption += f" Each panel has at most {_MOST_DRAWN} groups, those with the most jobs."
    if len(colors) > FEW_RUNS:
        caption += f" Only the first {FEW_RUNS} runs are drawn."
        colors = dict(list(colors.items())[:FEW_RUNS])
    height = 1.2 + min(most, _MOST_DRAWN) * (0.25 + 0.1 * len(colors))
    with page.figure("slurm-waits", caption, size=(9, height), ncols=3, sharex=True) as axes:
        for ax, (by, rows) in zip(axes, parts.items(), strict=True):
            _plot_means(ax, rows, colors, min(most, _MOST_DRAWN))
            ax.set_title(_TITLES[by])
        for ax in axes:
            time_axis(ax, "Mean wait")
        named = {bars.get_label(): bars for ax in axes for bars in ax.containers}
        legend(axes[-1], list(named.values()), list(named))
    for by, rows in parts.items():
        page.table(
            f"slurm-waits-by-{by}",
            rows[["group", "run", *_COLUMNS]],
            f"Waits by {_TITLES[by].lower()}",
            columns=_COLUMNS | {"group": Metric(_TITLES[by])},
            folded=len(rows) > _MOST_UNFOLDED,
        )


def _in_order(rows: pd.DataFrame, by: str) -> pd.DataFrame:
    """The runs of a group side by side. Sizes rise, and other groups begin with the busiest."""
    if by == "size":
        rank = rows["group"].str.extract(r"(\d+)", expand=False).astype(float)
    else:
        rank = -rows.groupby("group")["jobs"].transform("max")
    return rows.assign(rank=rank.to_numpy()).sort_values(["rank", "group"], kind="stable")


def _plot_means(ax: Axes, rows: pd.DataFrame, colors: Mapping[str, str], lines: int) -> None:
    busiest = rows.groupby("group")["jobs"].max().nlargest(lines)
    groups = [group for group in rows["group"].unique() if group in busiest]
    runs = {name: rows[rows["run"] == name].set_index("group").reindex(groups) for name in colors}
    bars: list[tuple[str, pd.Series[float], str]] = []
    for name, own in runs.items():  # runs of one log share its bars
        recorded = own["recorded_mean_wait"]
        if recorded.notna().any() and not any(recorded.equals(other) for _, other, _ in bars):
            shade = f"{0.6 + 0.05 * len(bars):.2f}"
            bars.append((f"Recorded, {name}" if bars else "Recorded", recorded, shade))
    bars += [(name, own["mean_wait"], colors[name]) for name, own in runs.items()]
    thickness = 0.8 / len(bars)
    for at, (name, means, color) in enumerate(bars):
        places = np.arange(len(groups)) + (at + 0.5) * thickness - 0.4
        ax.barh(places, means, thickness, color=color, label=name)
    ax.set_yticks(range(len(groups)), [as_label(group, 16) for group in groups])
    ax.set_ylim(lines - 0.5, -0.5)
    ax.grid(False, axis="y")
