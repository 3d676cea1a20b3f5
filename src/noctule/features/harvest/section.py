"""Runs that harvest idle nodes: where node time went, and how the loop held the load."""

from collections.abc import Sequence

from noctule.charts.page import Page
from noctule.charts.results import Results
from noctule.charts.sections import FEW_RUNS, add_runs_table, summary_table
from noctule.charts.stacked_bars import plot_node_time
from noctule.charts.style import as_label
from noctule.features.harvest.plots import plot_harvest
from noctule.metrics.schedule import Window
from noctule.model.job import State
from noctule.model.units import format_duration

_FIGURES = (
    *("harvest_window_start", "harvest_window_end"),
    *(f"harvest_{kind}_share" for kind in ("normal", "useful", "killed", "idle")),
    *(f"harvest_tasks_{outcome}" for outcome in ("done", "killed", "cut", "left")),
    *("harvest_makespan", "io_overhead", "server_load_reference", "server_load_mean"),
    *(f"server_load_{name}" for name in ("above", "overshoot", "rapidity", "precision")),
)
_LOOKS = {
    "harvest_normal_share": ("normal jobs", "#5b9bd0"),
    "harvest_useful_share": ("tasks done", "#a5d6a0"),
    "harvest_killed_share": ("tasks killed", "#3d7d46"),
    "harvest_idle_share": ("idle", "#e6e8eb"),
}
_CLOSE_UP_TASKS = 25
"""The length of a close-up, in tasks end to end."""


def add_section(page: Page, runs: Sequence[Results], window: Window | None) -> None:
    if not (runs := [run for run in runs if "harvest_useful_share" in run.summary]):
        return
    page.heading("Harvesting")
    page.text(
        "Best-effort tasks use idle nodes, and count in no figure of normal jobs. Overshoot is the "
        "largest excess of the file server's load over its reference. Rapidity is the period from "
        "which it stays within 5%, and has no value if it keeps leaving that band. Precision is "
        "the mean absolute error. These figures were taken during each run, over its own window."
    )
    add_runs_table(page, "harvesting", summary_table(runs, _FIGURES), mark_best=True)
    caption = "Where node time went. Nodes that sleep or are down count as idle."
    with page.figure("harvest-node-time", caption, size=(9, 1.2 + 0.3 * len(runs))) as ax:
        plot_node_time(ax, {run.name: run.summary for run in runs}, _LOOKS)
    for run in runs[:FEW_RUNS]:
        if run.table("harvest") is not None:
            caption = f"{run.name}: what the controller read and did at each period."
            size = (9, 4.2)
            with page.figure(
                f"harvest-{run.name}", caption, size=size, nrows=2, sharex=True
            ) as axes:
                plot_harvest(run, axes, window=window)
                axes[0].set_title(as_label(run.name))
        _close_up(page, run, window)
    if len(runs) > FEW_RUNS:
        page.text(f"The loop is drawn for the first {FEW_RUNS} runs.")


def _close_up(page: Page, run: Results, window: Window | None) -> None:
    """Tasks are too short to see on the chart of a whole run. Show them where most were killed."""
    from noctule.charts.gantt import plot_gantt

    if (end := run.summary.get("harvest_trace_end")) is not None:
        page.warning(
            f"{run.name}: the Gantt charts show no task that started after {format_duration(end)}. "
            "The figures count them all. To record more, raise --harvest-trace."
        )
    tasks = run.task_attempts
    if window:
        tasks = tasks[tasks["finish_time"].between(*window)]
    if tasks.empty:
        return
    first, last = tasks["starting_time"].min(), tasks["finish_time"].max()
    length = _CLOSE_UP_TASKS * (tasks["finish_time"] - tasks["starting_time"]).median()
    kills = tasks["finish_time"][tasks["final_state"] == State.KILLED.value]
    if len(kills := kills[kills < last]):
        first = max(first, min(kills.mode().iloc[0] - length / 2, last - length))
    caption = f"{run.name}: a close-up of the tasks among the normal jobs."
    with page.figure(f"harvest-tasks-{run.name}", caption) as ax:
        plot_gantt(run, ax, window=(first, min(first + length, last)))
