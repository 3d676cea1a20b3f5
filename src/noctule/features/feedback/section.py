"""Runs with feedback: how late the users are, and when they submit, against the log."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from noctule.charts.page import Page
from noctule.charts.results import Results
from noctule.charts.sections import summary_table
from noctule.charts.style import legend, time_axis
from noctule.metrics.schedule import Window
from noctule.model.units import DAY

RECORDED = "recorded_submission_time"
_FIGURES = ("mean_wait", "mean_lateness", "relative_lateness", "additional_lateness")
_SMOOTH_FROM, _MOST_DAYS = 100, 100_000


def add_section(page: Page, runs: Sequence[Results], window: Window | None) -> None:
    replays = [run for run in runs if RECORDED in run.jobs and len(run.jobs)]
    if not replays:
        return
    page.heading("Feedback")
    page.text(
        "Users wait for their jobs before they submit more, so a poor system shows as lateness "
        "more than as waiting. A job's lateness is its replayed submission less its recorded one. "
        "These figures cover the whole run."
    )
    if len(replays) < len(runs):
        page.warning(
            "Some runs have feedback and some do not. Their waits do not compare: users who react "
            "keep the queue short by submitting later."
        )
    page.table("lateness", summary_table(replays, _FIGURES))
    series: dict[str, Any] = {}
    for run in replays:  # runs of one log share its curve
        recorded = np.sort(run.jobs[RECORDED].to_numpy(float))
        if not any(np.array_equal(recorded, other) for other in series.values()):
            series[f"Recorded, {run.name}" if series else "Recorded"] = recorded
    replayed = {run.name: run.jobs["submission_time"] for run in replays}
    caption = "Submissions per day, as recorded and as replayed, and how late each day's jobs are."
    with page.figure("submissions", caption, size=(9, 5), nrows=2, sharex=True) as (top, bottom):
        plot_submissions(top, series, replayed)
        top.set_xlabel("")
        for run in replays:
            jobs = run.jobs
            late = jobs["submission_time"] - jobs[RECORDED]
            by_day = late.groupby(jobs[RECORDED] // DAY).mean()
            bottom.plot((by_day.index + 0.5) * DAY, by_day, marker="." * (len(by_day) < 30))
        bottom.axhline(0, color="0.5", linewidth=0.8)
        time_axis(bottom, "Time; below, of the recorded submission")
        time_axis(bottom, "Mean lateness", axis="y")


def plot_submissions(ax: Axes, recorded: Mapping[str, Any], replayed: Mapping[str, Any]) -> None:
    """Jobs per day for each named array of submission times. Long logs are averaged by week."""
    every = [*recorded.values(), *replayed.values()]
    first, last = min(map(np.min, every)) // DAY, max(map(np.max, every)) // DAY
    days = 1 if last - first < _SMOOTH_FROM else 7 * (1 + (last - first) // _MOST_DAYS)
    edges = DAY * np.arange(first, last + days + 1, days)
    for name, times in recorded.items():
        counts = np.histogram(times, edges)[0] / days
        ax.stairs(counts, edges, fill=True, color="0.6", alpha=0.45, label=name)
    for name, times in replayed.items():
        ax.stairs(np.histogram(times, edges)[0] / days, edges, linewidth=1.3, label=name)
    ax.set_ylabel("Submissions per day" + (",\nmean by week" if days > 1 else ""))
    time_axis(ax)
    legend(ax, [*ax.patches], [*recorded, *replayed])
