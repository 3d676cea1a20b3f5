"""The report's section on cores, memory, GPUs, partitions and users."""

from collections.abc import Sequence
from math import inf

import pandas as pd
from matplotlib.ticker import PercentFormatter

from noctule.charts.page import Page
from noctule.charts.results import Results
from noctule.charts.style import as_label
from noctule.charts.utilization import plot_steps, shared_window
from noctule.metrics.labels import Metric
from noctule.metrics.machine import Steps, bounded_window, count_over_time
from noctule.metrics.resources import UTILIZATIONS, resource_figures
from noctule.metrics.schedule import Window

_NAMES = ("Cores", "Memory", "GPUs")


def add_section(page: Page, runs: Sequence[Results], window: Window | None) -> None:
    figures = {
        run.name: resource_figures(
            run.kinds, run.holdings, bounded_window(window, run.span[:1], run.span[1:])
        )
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
    page.table("resources", table.filter(["run", *keys]), caption, transpose=len(table) <= 6)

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
    curves = {name: [_held(run, at) for run in runs] for at, name in enumerate(_NAMES)}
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
            if ax is not axes[0, 0] and ax.get_legend():
                ax.get_legend().remove()


def _held(run: Results, at: int) -> tuple[Steps, float]:
    """The amount that jobs held of one resource, and the machine's total."""
    kinds = run.kinds
    assert kinds
    has = [amounts[at] if amounts[at] < inf else 0.0 for amounts in kinds.capacities]
    total = sum(each * len(nodes) for each, nodes in zip(has, kinds.nodes, strict=True))
    holdings = run.holdings if total else []
    amounts = (
        sum(
            count * (each.amounts[at] if each.amounts else has[kind])
            for kind, count in kinds.count(each.nodes)
            if has[kind]
        )
        for each in holdings
    )
    steps = count_over_time((h.start for h in holdings), (h.end for h in holdings), amounts)
    return steps, total or 1
