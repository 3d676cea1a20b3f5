"""Utilization and the queue: over time, by level, and by day and night."""

from collections.abc import Sequence
from typing import Any

import pandas as pd

from noctule import metrics
from noctule.charts.page import Page
from noctule.charts.results import Results
from noctule.charts.style import remove_legend
from noctule.charts.utilization import (
    plot_queue,
    plot_utilization,
    plot_utilization_distribution,
    shared_window,
)
from noctule.metrics.labels import Metric
from noctule.metrics.schedule import Window


def add_section(page: Page, runs: Sequence[Results], window: Window | None) -> None:
    page.heading("Utilization and queue")
    first, last = shared_window(runs, window)
    caption = "The share of the nodes that jobs held, and the jobs that waited meanwhile."
    if any(run.kinds and run.kinds.main is not None for run in runs):
        caption += " Where jobs share nodes, it is the share of the cores, if jobs state theirs."
    shown = (first, last) if first < last else None
    with page.figure("utilization", caption, size=(9, 4.8), nrows=2, sharex=True) as (top, bottom):
        plot_utilization(runs, top, window=shown)
        plot_queue(runs, bottom, window=shown)
        top.set_xlabel("")
        remove_legend(bottom)
    caption = (
        "How the time divides among levels of utilization. A scheduler that packs well spends "
        "it near empty or near full, and little of it in between."
    )
    with page.figure("utilization-distribution", caption, size=(7, 3.2)) as ax:
        plot_utilization_distribution(runs, ax, window=window)
    if all(run.calendar for run in runs):
        _add_day_and_night(page, runs, window)


def _add_day_and_night(page: Page, runs: Sequence[Results], window: Window | None) -> None:
    rows, columns = [], {}
    for run in runs:
        row: dict[str, Any] = {"run": run.name}
        parts = metrics.utilization_by_day_and_night(
            run.attempt_schedule, run.nodes, clock=run.calendar or 0, window=window
        )
        for part, spread in parts.items():
            row[f"{part}_utilization"], row[f"{part}_variance"] = spread
            columns[f"{part}_utilization"] = Metric(f"Utilization by {part}", "share")
            columns[f"{part}_variance"] = Metric(f"Variance by {part}")
        rows.append(row)
    caption = "The day runs from 08:00 to 20:00 on the workload's clock."
    page.table("day-and-night", pd.DataFrame(rows), caption, columns=columns)
