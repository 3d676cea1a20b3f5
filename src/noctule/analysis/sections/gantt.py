"""The Gantt charts of a report: each run whole, and the same close-up of each."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes

from noctule.charts.gantt import plot_gantt
from noctule.charts.page import Page
from noctule.charts.results import Results
from noctule.charts.style import as_label, time_axis
from noctule.charts.utilization import shared_window
from noctule.metrics.schedule import Window
from noctule.model.units import format_duration

MAX_GANTT_CHARTS = 8
CLOSE_UP_JOBS = 120
"""The jobs that start in a close-up, which a chart gets when it shows five times as many."""


def add_section(
    page: Page,
    runs: Sequence[Results],
    window: Window | None,
    zoom: Window | None,
    color: str | None,
) -> None:
    page.heading("Gantt charts" if len(runs) > 1 else "Gantt chart")
    first, last = shared_window(runs, window)
    whole = (first, last) if first < last else None
    close_up = zoom or _busy_stretch(runs[0], (first, last))
    text = "Each rectangle is a job on its nodes; white is idle."
    if any(run.shares_nodes for run in runs):
        text = "Each rectangle is a job on its nodes."
    if any(len(run.attempts) > 5 * CLOSE_UP_JOBS for run in runs):
        text += " Jobs that are too thin to see blend, and pale means partly idle."
    if close_up:
        text += f" The lower chart shows the {format_duration(close_up[1] - close_up[0])} marked ▼."
    if len(runs) > MAX_GANTT_CHARTS:
        text += f" Only the first {MAX_GANTT_CHARTS} runs are drawn."
    page.text(text)
    for run in runs[:MAX_GANTT_CHARTS]:
        name = f"gantt-{run.name}" if len(runs) > 1 else "gantt"
        size = (9, 5.8) if close_up else (9, 3.4)
        caption = f"The schedule of {run.name}.{_thickness(run)}"
        with page.figure(name, caption, size=size, nrows=1 + bool(close_up), squeeze=False) as axes:
            plot_gantt(run, axes[0, 0], window=whole, color=color)
            axes[0, 0].set_title(as_label(run.name, 70), pad=11)
            if close_up:
                plot_gantt(run, axes[1, 0], window=close_up, color=color)
                _mark_close_up(*axes[:, 0])


def _thickness(run: Results) -> str:
    """Dominant shares cannot be drawn: those of the jobs on a node may add up to more than 1."""
    if not run.kinds or run.kinds.main is None:
        return " Jobs that share a node divide its thickness." * run.shares_nodes
    names = ["cores", "memory", "GPUs"]
    drawn = names.pop(run.kinds.main)
    return (
        f" A job is as thick as its share of the node's {drawn}, so a node whose "
        f"{' or '.join(names)} are all taken can look almost idle."
    )


def _mark_close_up(whole: Axes, part: Axes) -> None:
    time_axis(part, like=whole)
    whole.set_xlabel("")
    first, last = np.clip(part.get_xlim(), *whole.get_xlim())
    if first < last:
        whole.axvspan(first, last, fill=False, linewidth=0.9, zorder=5)
        on_top = whole.get_xaxis_transform()
        whole.text(
            (first + last) / 2, 1, "▼", fontsize=7, transform=on_top, ha="center", va="bottom"
        )


def _busy_stretch(run: Results, window: Window) -> Window | None:
    """Of the stretches in which `CLOSE_UP_JOBS` jobs start, the one in which jobs waited most.

    Only stretches of a usual length compete: a burst of tiny jobs would make an empty close-up.
    """
    jobs = run.jobs[run.jobs["starting_time"].between(*window)].sort_values("starting_time")
    if len(jobs) < 5 * CLOSE_UP_JOBS:
        return None
    starts = jobs["starting_time"].to_numpy()
    lengths = starts[CLOSE_UP_JOBS:] - starts[:-CLOSE_UP_JOBS]
    waited = np.cumsum(jobs["waiting_time"].to_numpy() > 0)
    short, long = np.percentile(lengths, [50, 80])
    usual = (short <= lengths) & (lengths <= long)
    at = np.argmax(np.where(usual, waited[CLOSE_UP_JOBS:] - waited[:-CLOSE_UP_JOBS], -1))
    return (float(starts[at]), float(starts[at] + lengths[at])) if lengths[at] else None
