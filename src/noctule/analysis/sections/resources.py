"""The report's section on cores, memory, GPUs, partitions and users."""

from collections.abc import Sequence

import pandas as pd
from matplotlib.ticker import PercentFormatter

from noctule.charts.page import Page
from noctule.charts.results import Results
from noctule.charts.sections import add_runs_table
from noctule.charts.style import as_label, remove_legend
from noctule.charts.utilization import plot_steps, shared_window
from noctule.metrics.labels import Metric
from noctule.metrics.machine import Steps, count_over_time
from noctule.metrics.resources import UTILIZATIONS, resource_figures
from noctule.metrics.schedule import Window

_NAMES = ("Cores", "Memory", "GPUs")


def add_section(page: Page, runs: Sequence[Results], window: Window | None) -> None:
    figures = {
        run.name: resource_figures(run.kinds, run.holdings, run.bounded(window))
        for run in runs
        if run.kinds
    }
    if not figures:
        return
    page.heading("Resources, partitions and users")
    _add_use_over_time(page, [run for run in runs if run.kinds], window)
    keys = [*UTILIZATIONS, "stranded_gpus", "jain_index"]
    table = pd.DataFrame({"run": name, **own} for name, own in figures.items())
    caption = "A job on whole nodes holds all that they have."
    if "stranded_gpus" in table:
        caption += (
            " A GPU is idle for lack of cores or memory when the jobs on its node leave too little "
            "for every GPU job of the run."
        )
    add_runs_table(page, "resources", table.filter(["run", *keys]), caption)

    partitions = [
        {"run": name, "partition": partition}
        | {key: own.get(f"partition_{key}", {}).get(partition) for key in UTILIZATIONS}
        for name, own in figures.items()
        for partition in own.get("partition_core_utilization", ())
    ]
    if partitions:
        caption = "The nodes of each partition, whichever partition their jobs came through."
        page.table("partitions", pd.DataFrame(partitions).dropna(axis=1, how="all"), caption)
    shares = pd.DataFrame({name: own.get("user_shares", {}) for name, own in figures.items()})
    if len(shares):
        caption = "Each user's share of the area, in which a job weighs by its dominant share"
        columns = {str(name): Metric(as_label(name), "share") for name in shares}
        shares = shares.sort_values(shares.columns[0], ascending=False, kind="stable")
        shares.insert(0, "user", shares.index, allow_duplicates=True)
        page.table("users", shares, caption, columns=columns, folded=len(shares) > 10)


def _add_use_over_time(page: Page, runs: list[Results], window: Window | None) -> None:
    curves = dict(zip(_NAMES, zip(*map(_held, runs), strict=True), strict=True))
    curves = {name: own for name, own in curves.items() if any(c.times for c, _ in own)}
    if not curves:
        return
    first, last = shared_window(runs, window)
    caption, size = "The share of each resource that jobs held.", (9, 0.8 + 1.7 * len(curves))
    with page.figure(
        "resources", caption, size=size, nrows=len(curves), sharex=True, squeeze=False
    ) as axes:
        for ax, (name, own) in zip(axes[:, 0], curves.items(), strict=True):
            plot_steps(ax, runs, own, (first, last) if first < last else None, name)
            ax.set_ylim(0, 1.03)
            ax.yaxis.set_major_formatter(PercentFormatter(1, decimals=0))
            if ax is not axes[-1, 0]:
                ax.set_xlabel("")
            if ax is not axes[0, 0]:
                remove_legend(ax)


def _held(run: Results) -> list[tuple[Steps, float]]:
    """For each resource, the amount that jobs held over time, and the machine's total."""
    starts, ends = [each.start for each in run.holdings], [each.end for each in run.holdings]
    held, totals = run.amounts_held()
    return [
        (count_over_time(starts, ends, amounts), total) if total else (Steps([], []), 1)
        for amounts, total in zip(held.T.tolist(), totals.tolist(), strict=True)
    ]
