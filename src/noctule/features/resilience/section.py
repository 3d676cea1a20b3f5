"""Runs with failures or checkpoints: where node time went, and which jobs paid for it."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from noctule.charts.page import Page
from noctule.charts.results import Results
from noctule.charts.sections import add_runs_table
from noctule.charts.stacked_bars import plot_node_time
from noctule.charts.style import legend, time_axis
from noctule.metrics.labels import Metric
from noctule.metrics.node_time import FAILED, OTHER_LOSS, STOLEN, Held, node_time
from noctule.metrics.schedule import Window, schedule_of
from noctule.model.nodeset import NodeSet
from noctule.model.record import Span

LOOKS = {
    "useful_share": ("Work that was kept", "#0072b2"),
    "checkpoint_share": ("Checkpoints", "#009e73"),
    "recovery_share": ("Recoveries", "#e69f00"),
    "failure_loss_share": ("Lost to failures", "#d55e00"),
    "stealing_loss_share": ("Lost to stealing", "#cc79a7"),
    OTHER_LOSS: ("Lost to other kills", "#8c6d5a"),
    "idle_share": ("Idle", "#d9dce1"),
    "down_share": ("Down", "#1a1a1a"),
}
_COUNTS = ("failures", "job_failures", "checkpoints", "thefts")
_SIZE_STEP = 4


def add_section(page: Page, runs: Sequence[Results], window: Window | None) -> None:
    runs = [run for run in runs if run.summary.get("useful_share") is not None]
    if not runs:
        return
    page.heading("Failures and checkpoints")
    shares = {run.name: shares_of(run, window or run.span) for run in runs}
    caption = (
        "The shares of node time. Work counts as kept unless it had to be done again, even if its "
        "job later reached its limit."
    )
    with page.figure("node-time", caption, size=(9, max(1.9, 0.9 + 0.32 * len(runs)))) as ax:
        plot_node_time(ax, shares, LOOKS)
    counts = [key for key in _COUNTS if any(key in run.summary for run in runs)]
    rows = [
        {"run": run.name, **shares[run.name], **{key: run.summary.get(key, 0) for key in counts}}
        for run in runs
    ]
    caption = "The counts cover the whole run." if window else ""
    add_runs_table(page, "node-time", pd.DataFrame(rows), caption)

    if any(run.summary.get("job_failures") for run in runs):
        by_size = pd.concat(response_by_size(run, window).assign(run=run.name) for run in runs)
        if len(by_size):
            _add_responses(page, by_size)


def _add_responses(page: Page, by_size: pd.DataFrame) -> None:
    caption = "Mean response by job size, from a job's first submission to its last end."
    with page.figure("response-by-size", caption, size=(9, 3)) as ax:
        for name, each in by_size.groupby("run", sort=False):
            ax.plot(each["nodes_from"], each["mean_response"], marker="o", label=name)
        lows = sorted(set(by_size["nodes_from"]))
        ax.set_xscale("log")
        ax.set_xticks(lows, [f"{low:,} to\n{_SIZE_STEP * low - 1:,}" for low in lows])
        ax.minorticks_off()
        ax.set(xlabel="Nodes", ylim=(0, None))
        time_axis(ax, "Mean response", "y")
        legend(ax, ax.get_lines(), list(dict.fromkeys(by_size["run"])))
    page.table(
        "response-by-size",
        by_size[["run", *by_size.columns[:-1]]],
        "Response by job size, with the attempts that were cut short.",
        columns={"struck": Metric("Failures", "count"), "robbed": Metric("Thefts", "count")},
        folded=True,
    )


def shares_of(run: Results, window: Window) -> dict[str, float | None]:
    """Worked out from the run's files, since the report's window may not be the run's."""
    normal = run.normal_attempts
    ours = run.spans[run.spans["kind"].isin(["checkpoint", "recovery", "lost", "down"])]
    texts = {*normal["allocated_resources"], *ours["allocated_resources"]}
    sets = {text: NodeSet(text) for text in texts}
    columns = ["job_id", "starting_time", "finish_time", "allocated_resources", "reason"]
    columns.append("used_nodes")
    held = (
        Held(job, start, end, sets[nodes], reason, used if run.kinds else None)
        for job, start, end, nodes, reason, used in normal.reindex(columns=columns).itertuples(
            index=False
        )
    )
    columns = ["starting_time", "finish_time", "allocated_resources", "kind", "job_id"]
    spans = (
        Span(start, end, sets[nodes], kind, job)
        for start, end, nodes, kind, job in ours.reindex(columns=columns).itertuples(index=False)
    )
    found = node_time(held, spans, run.nodes, window, run.kinds)
    return {share: found[share] for share in LOOKS if share in found}


def response_by_size(run: Results, window: Window | None) -> pd.DataFrame:
    """For jobs of 1 to 3 nodes, 4 to 15 and so on, which were submitted in the window."""
    ran = schedule_of(run.job_schedule, window)
    responses = pd.Series(np.subtract(ran.end, ran.submit)).groupby(_size_class(ran.size))
    table = responses.agg(jobs="size", mean_response="mean", max_response="max")
    attempts = run.normal_attempts
    attempts = attempts.reindex(columns=["submission_time", "proc_alloc", "reason"])
    if window:
        attempts = attempts[attempts["submission_time"].between(*window, inclusive="left")]
    for column, reason in ("struck", FAILED), ("robbed", STOLEN):
        sizes = attempts["proc_alloc"][attempts["reason"] == reason]
        counts = pd.Series(_size_class(sizes)).value_counts()
        table[column] = counts.reindex(table.index, fill_value=0)
    return table.rename_axis("nodes_from").reset_index()


def _size_class(sizes: Any) -> Any:
    return _SIZE_STEP ** (np.log2(np.maximum(np.asarray(sizes, dtype=float), 1)).astype(int) // 2)
