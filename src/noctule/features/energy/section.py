"""Runs on a platform with power states: where the energy went, and power against the cap."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import EngFormatter

from noctule.charts.page import Page
from noctule.charts.results import Results
from noctule.charts.sections import add_runs_table, clipped, panels
from noctule.charts.stacked_bars import plot_stacked
from noctule.charts.style import legend
from noctule.charts.utilization import means_between
from noctule.features.energy.metrics import (
    ACCOUNTS,
    POWER_COLUMNS,
    cap_figures,
    energy_figures,
    within,
)
from noctule.metrics.schedule import Window

MAX_CHARTS = 8
_POINTS = 500
_LOOKS = {
    "busy": ("Under jobs", "#0072b2"),
    "idle": ("Idle", "#c3c8d0"),
    "switching": ("Switching", "#e69f00"),
    "off": ("Asleep", "#5d6b82"),
}
_OF_THE_RUN = ("mean_job_joules", "mean_frequency", "switch_offs", "never_fit", "requeued")


def add_section(page: Page, runs: Sequence[Results], window: Window | None) -> None:
    traces = [(run, _rows(run, "power", POWER_COLUMNS)) for run in runs]
    if not (traces := [(run, rows) for run, rows in traces if rows]):
        return
    page.heading("Energy")
    caps = [_rows(run, "power_cap", POWER_COLUMNS[:2]) for run, _ in traces]
    spans = [clipped(window, rows[0][0], rows[-1][0]) for _, rows in traces]
    figures = [
        {
            "run": run.name,
            **energy_figures(rows, span),
            **(cap_figures(rows, cap, span) if cap else {}),
            **{key: run.summary[key] for key in _OF_THE_RUN if key in run.summary},
        }
        for (run, rows), cap, span in zip(traces, caps, spans, strict=True)
    ]
    caption = "Where the energy went, from the first submission to the last end."
    size = (9, max(1.6, 0.9 + 0.32 * len(traces)))
    with page.figure("energy", "Where the energy went." if window else caption, size=size) as ax:
        looks = {f"{account}_joules": look for account, look in _LOOKS.items()}
        plot_stacked(ax, {row["run"]: row for row in figures}, looks)
        ax.set_xlabel("Energy")
        ax.xaxis.set_major_formatter(EngFormatter("J"))
    caption = "Energy per job, the frequency and the counts are as each run measured them."
    add_runs_table(page, "energy", pd.DataFrame(figures), caption * bool(window))

    shown = traces[:MAX_CHARTS]
    caption = (
        "Power over time. Where it changes faster than can be drawn, the areas are means over "
        "short times, and the thin line is the peak in each."
    )
    with panels(page, "power", caption, [run.name for run, _ in shown]) as axes:
        for ax, (_, rows), cap, span in zip(axes, shown, caps, spans, strict=False):
            plot_power(ax, rows, cap, span)
        axes[0].set_ylim(bottom=0)
        named = {str(a.get_label()): a for ax in axes for a in (*ax.collections, *ax.lines)}
        legend(axes[0], list(named.values()), list(named))


def plot_power(ax: Axes, rows: list[list[float]], cap: list[list[float]], window: Window) -> None:
    trace = np.array(within(rows, window))
    times, peak, parts = trace[:, 0], trace[:, 1], trace[:, 2:].T
    if len(times) > _POINTS:
        edges = np.linspace(*window, _POINTS + 1)
        means = [means_between(edges, times, watts[:-1]) for watts in parts]
        first = np.searchsorted(times, edges[:-1], "right") - 1
        last = np.maximum(np.searchsorted(times, edges[1:]), first + 1)
        peaks = [peak[low:high].max() for low, high in zip(first, last, strict=True)]
        times, parts = edges, np.pad(means, ((0, 0), (0, 1)), "edge")
        ax.step(times, [*peaks, peaks[-1]], where="post", color="#333", lw=0.4, label="Peak")
    labels, colors = zip(*(_LOOKS[account] for account in ACCOUNTS[::-1]), strict=True)
    ax.stackplot(times, parts[::-1], labels=labels, colors=colors, step="post", linewidth=0)
    if cap:
        ax.step(*np.array(within(cap, window)).T, where="post", color="#d55e00", label="Cap")
    ax.margins(x=0)
    ax.yaxis.set_major_formatter(EngFormatter("W"))


def _rows(run: Results, name: str, columns: Sequence[str]) -> list[list[float]]:
    table = run.table(name)
    if table is None or not set(columns) <= set(table):
        return []
    rows: list[list[float]] = table[list(columns)].to_numpy(float).tolist()
    return rows
