"""Runs that share a file system: their I/O figures, and who had the bandwidth when."""

from collections.abc import Sequence

import numpy as np

from noctule.charts.page import Page
from noctule.charts.results import Results
from noctule.charts.sections import FEW_RUNS, add_runs_table, summary_table
from noctule.charts.style import as_label, legend
from noctule.features.io.plots import plot_bandwidth, plot_buffer, plot_pattern_table, traced_span
from noctule.metrics.schedule import Window
from noctule.model.units import format_duration

_FIGURES = (
    *("io_window_start", "io_window_end", "io_measured_pressure", "io_min_yield", "io_mean_yield"),
    *("io_efficiency", "io_utilization", "io_dilation", "io_system_efficiency", "io_overhead"),
    *("buffer_stall_seconds", "buffer_peak", "buffer_bytes_prefetched"),
    *("pattern_dilation", "pattern_efficiency"),
)


def add_section(page: Page, runs: Sequence[Results], window: Window | None) -> None:
    if not (runs := [run for run in runs if "io_bandwidth" in run.summary]):
        return
    page.heading("I/O")
    page.text(
        "A job's yield is the time that it would have needed alone, over the time that it took. "
        "Efficiency is the mean yield by node time, and utilization counts only the work. These "
        "figures were taken during each run, over its own I/O window or else over all of it."
    )
    add_runs_table(page, "io", summary_table(runs, _FIGURES), mark_best=True)
    windows = {
        (run.summary.get("io_window_start"), run.summary.get("io_window_end")) for run in runs
    }
    if len(windows) > 1:
        page.warning("The I/O figures of these runs cover different windows.")
    _yields(page, runs)
    for run in runs[:FEW_RUNS]:
        _bandwidth(page, run, window)
        if (pattern := run.table("pattern")) is not None:
            caption = f"{run.name}: the pattern that PerSched repeats."
            length, bandwidth = run.summary["pattern_length"], run.summary["io_bandwidth"]
            with page.figure(f"pattern-{run.name}", caption, size=(9, 2.6)) as ax:
                plot_pattern_table(pattern, length, bandwidth, ax)
    if len(runs) > FEW_RUNS:
        page.text(f"Bandwidth is drawn for the first {FEW_RUNS} runs.")
    if buffered := [run for run in runs if run.table("buffer") is not None]:
        caption = "What the burst buffer holds, as far as it was recorded."
        with page.figure("burst-buffer", caption, size=(9, 2.6)) as ax:
            plot_buffer(buffered, ax)


def _yields(page: Page, runs: Sequence[Results]) -> None:
    yields = {run.name: run.jobs["yield"].dropna() for run in runs if "yield" in run.jobs}
    if not (yields := {name: values for name, values in yields.items() if len(values)}):
        return
    caption = "The yield of each job at its end, from the most slowed to the least."
    with page.figure("yields", caption, size=(9, 2.8)) as ax:
        for values in yields.values():
            steps = np.linspace(0, 100, len(values) + 1)
            ax.plot(steps, np.sort([values.min(), *values]), drawstyle="steps-pre")
        ax.set(xlabel="Jobs that do I/O (%)", ylabel="Yield", xlim=(0, 100))
        legend(ax, ax.lines, list(yields))


def _bandwidth(page: Page, run: Results, window: Window | None) -> None:
    first, last = traced_span(run)
    if "io_trace_end" in run.summary:
        page.warning(
            f"{run.name}: the charts show transfers only until {format_duration(last)}. The "
            "figures count them all. To record more, raise --io-trace."
        )
    if window:
        first, last = max(first, window[0]), min(last, window[1])
    if last > first and run.table("bandwidth") is not None:
        caption = f"{run.name}: the bandwidth of each job."
        with page.figure(f"bandwidth-{run.name}", caption, size=(9, 2.6)) as ax:
            plot_bandwidth(run, ax, window=(first, last))
            ax.set_title(as_label(run.name))
