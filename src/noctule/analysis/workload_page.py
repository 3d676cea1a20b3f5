"""The page of `noctule workload describe`."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import FixedLocator, FuncFormatter, NullLocator, PercentFormatter

from noctule.analysis import workload_facts
from noctule.charts.page import Page
from noctule.charts.style import time_axis
from noctule.metrics.demand import largest_node, work_measure
from noctule.model.units import DAY, HOUR, MINUTE, WEEK
from noctule.model.workload import Workload

_MOST_PERIODS = 400
_DURATION_TICKS = {
    1: "1 s",
    10: "10 s",
    MINUTE: "1 min",
    10 * MINUTE: "10 min",
    HOUR: "1 h",
    6 * HOUR: "6 h",
    DAY: "1 d",
    WEEK: "7 d",
    10 * WEEK: "70 d",
}


def workload_page(workload: Workload, facts: dict[str, Any]) -> Page:
    """The figures that `describe_workload` gave for this workload, with charts."""
    page = Page(f"Workload {workload.name}", "What the jobs ask for, before any simulation.")
    for note in facts["notes"]:
        page.warning(note)
    page.heading("Totals")
    page.facts(workload_facts.totals_in_words(facts))
    names = ["quantity", "least", "median", "mean", "95th percentile", "most"]
    shown = pd.DataFrame(workload_facts.spreads_in_words(facts), columns=names)
    spreads = [{"quantity": key, **facts[key]} for key in workload_facts.SPREADS if facts[key]]
    caption = "Sizes are in nodes. The file has times in seconds."
    page.table("spreads", shown, caption, kept=pd.DataFrame(spreads))
    _add_rows(page, facts)
    if workload.jobs:
        _add_jobs(page, workload)
        _add_arrivals(page, workload, facts)
    return page


def _add_rows(page: Page, facts: dict[str, Any]) -> None:
    rows = [(what, *entry) for what in ("dropped", "changed") for entry in facts[what].items()]
    if rows:
        frame = pd.DataFrame(rows, columns=["rows", "reason", "count"])
        page.table("rows", frame, "Rows that were dropped or changed, and why.")
    if len(facts["partitions"]) > 1:
        frame = pd.DataFrame(facts["partitions"].items(), columns=["partition", "jobs"])
        page.table("partitions", frame, "Jobs by partition", folded=True)


def _work(workload: Workload) -> np.ndarray:
    """Of each job, in seconds of a node that is as large as the largest request."""
    return np.array(list(map(work_measure(workload.jobs), workload.jobs)))


def _add_jobs(page: Page, workload: Workload) -> None:
    page.heading("Sizes, run times and limits")
    samples = workload_facts.samples(workload)
    sizes, areas = np.array(samples["size"]), _work(workload)
    classes = np.log2(np.maximum(sizes, 1)).astype(int)
    with page.figure("sizes", "Each class of sizes reaches up to the next.", size=(9, 2.8)) as ax:
        at = np.arange(classes.max() + 1)
        ax.bar(at - 0.2, np.bincount(classes) / len(sizes), 0.4, label="Share of jobs")
        if areas.any():
            ax.bar(at + 0.2, np.bincount(classes, areas) / areas.sum(), 0.4, label="Share of work")
        ax.set_xticks(at, [f"{2 ** int(k):,}" for k in at], rotation=45 * (len(at) > 12))
        ax.set_xlabel("Size")
        ax.yaxis.set_major_formatter(PercentFormatter(1, decimals=0))
        ax.legend()
    caption = "A job at 100% of its limit was killed there, or asked for exactly its run time."
    with page.figure("runtimes", caption, size=(9, 3), ncols=2) as (left, right):
        _plot_durations(left, {"Run time": samples["runtime"], "Limit": samples["limit"]})
        accuracy = samples["limit_accuracy"]
        right.hist(accuracy, np.linspace(0, 1, 21), rwidth=0.9)
        right.set(xlabel="Run time over limit", ylabel="Jobs", ylim=(0, None))
        right.xaxis.set_major_formatter(PercentFormatter(1))
        if not accuracy:
            right.set_title("No job has both a run time and a limit")


def _plot_durations(ax: Axes, samples: dict[str, list[float]]) -> None:
    shares = np.linspace(0, 1, 501)
    for label, values in samples.items():
        if positive := [value for value in values if value > 0]:
            ax.plot(np.quantile(positive, shares, method="lower"), shares, label=label)
    if ax.lines:
        ax.set_xscale("log")
        ax.xaxis.set_major_locator(FixedLocator(list(_DURATION_TICKS)))
        ax.xaxis.set_minor_locator(NullLocator())
        ax.xaxis.set_major_formatter(FuncFormatter(lambda time, _: _DURATION_TICKS[time]))
        ax.legend()
    ax.set(xlabel="Duration", ylabel="Share of jobs at or below", ylim=(0, 1.02))
    ax.yaxis.set_major_formatter(PercentFormatter(1))


def _add_arrivals(page: Page, workload: Workload, facts: dict[str, Any]) -> None:
    page.heading("Arrivals")
    if facts["arrivals_by_hour"]:
        caption = "Submissions by the workload's own clock."
        with page.figure("cycles", caption, size=(9, 2.8), ncols=2, width_ratios=(2, 1)) as axes:
            axes[0].bar(range(24), facts["arrivals_by_hour"])
            axes[0].set(xlabel="Hour of the day", ylabel="Jobs", xticks=range(0, 24, 3))
            axes[1].bar(*zip(*facts["arrivals_by_day"].items(), strict=True))
            axes[1].set_xlabel("Day of the week")
    else:
        page.text("The workload does not say when it begins, so it has no hours or weekdays.")
    if not facts["span"]:
        return
    periods = {"minute": MINUTE, "hour": HOUR, "day": DAY, "week": WEEK}
    name, period = next(
        (entry for entry in periods.items() if facts["span"] <= _MOST_PERIODS * entry[1]),
        (f"{_MOST_PERIODS}th of the span", facts["span"] / _MOST_PERIODS),
    )
    submits = np.array([job.submit for job in workload.jobs])
    slots = ((submits - submits[0]) // period).astype(int)
    edges = period * np.arange(slots[-1] + 2)
    cores, _, gpus = largest_node(workload.jobs)
    unit, on_a_node = "nodes", 1.0
    if facts["shared_nodes"] and (cores or gpus):
        unit, on_a_node = "cores" if cores else "GPUs", cores or gpus
    caption = f"The jobs submitted in each {name}, and the {unit} that would do their work in it."
    with page.figure("arrivals", caption, size=(9, 4.2), nrows=2, sharex=True) as (top, bottom):
        top.stairs(np.bincount(slots), edges, fill=True)
        top.set_ylabel("Jobs")
        work = np.bincount(slots, _work(workload)) * on_a_node
        bottom.stairs(work / period, edges, fill=True)
        bottom.set_ylabel(unit[0].upper() + unit[1:])
        if facts["nodes"] and not facts["shared_nodes"]:
            bottom.axhline(facts["nodes"], color="C1", label="The machine")
            bottom.legend()
        time_axis(bottom, "Time since the first submission")
