"""Figures of I/O: bandwidth per job over time, a PerSched pattern, and a buffer's content."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import FuncFormatter

from noctule.charts.loading import load_results
from noctule.charts.results import Results
from noctule.charts.style import COLORS, axes_or_new, legend, time_axis
from noctule.charts.utilization import name_runs
from noctule.metrics.schedule import Window
from noctule.model.errors import InputError
from noctule.model.units import format_bytes
from noctule.theory.io.pattern import Pattern
from noctule.theory.io.period import sample

_NAMED = len(COLORS) - 1
"""Jobs that get a colour of their own: those that move the most."""
_STEPS = 1000
"""A figure has about this many pixels across. Beyond as many changes, it shows means."""


def plot_bandwidth(run: Any, ax: Axes | None = None, *, window: Window | None = None) -> Axes:
    """Stack the rate of each job over time. `run` is anything that `load_results` takes."""
    results, ax = load_results(run), axes_or_new(ax)
    if (rates := results.table("bandwidth")) is None:
        raise InputError(f"{results.name}: recorded no transfers; run it with --io.")
    rates.loc[rates["kind"] == "best-effort", "job_id"] = "best-effort tasks"
    _stack(ax, rates, window or traced_span(results), results.summary["io_bandwidth"])
    return ax


def plot_pattern(pattern: Pattern, ax: Axes | None = None) -> Axes:
    """Stack the rate of each application over one period of a PerSched pattern."""
    rates = pd.DataFrame(pattern.rows(), columns=["start", "end", "job_id", "rate"])
    return plot_pattern_table(rates, pattern.length, pattern.bandwidth, axes_or_new(ax))


def plot_pattern_table(rates: pd.DataFrame, length: float, bandwidth: float, ax: Axes) -> Axes:
    _stack(ax, rates, (0.0, length), bandwidth)
    time_axis(ax, "Time in the pattern")
    return ax


def plot_buffer(runs: Sequence[Results], ax: Axes) -> None:
    for run in runs:
        if (content := run.table("buffer")) is not None:
            ax.plot(content["time"], content["bytes"], linewidth=1, label=run.name)
    ax.set_ylim(bottom=0)
    ax.yaxis.set_major_formatter(FuncFormatter(lambda value, _: format_bytes(value)))
    ax.set_ylabel("In the burst buffer")
    time_axis(ax)
    name_runs(ax, ax.lines, runs)


def traced_span(run: Results) -> Window:
    first, last = run.span
    return first, min(last, run.summary.get("io_trace_end", last))


def _stack(ax: Axes, rates: pd.DataFrame, window: Window, bandwidth: float) -> None:
    first, last = window[0], window[1] if window[1] > window[0] else window[0] + 1
    rates = rates[(rates["rate"] > 0) & (rates["end"] > first) & (rates["start"] < last)]
    starts, ends = rates["start"].clip(first, last), rates["end"].clip(first, last)
    edges = np.unique(np.concatenate([starts, ends, [first, last]]))
    # Rounding sets some dates a hair apart, and a mean over such a gap is noise.
    edges = edges[np.diff(edges, prepend=-np.inf) > (last - first) * 1e-9]
    if averaged := len(edges) > _STEPS:
        edges = np.linspace(first, last, _STEPS // 4 + 1)
    moved = ((ends - starts) * rates["rate"]).groupby(rates["job_id"], sort=False).sum()
    # By id, so that a job keeps its colour from one run to the next.
    largest = sorted(moved.nlargest(_NAMED).index, key=lambda name: (len(str(name)), str(name)))
    groups = [(name, rates["job_id"] == name) for name in largest]
    if rest := len(moved) - len(groups):
        groups.append((f"{rest:,} more", ~rates["job_id"].isin(largest)))
    below, handles = np.zeros(len(edges) - 1), []
    for (_, own), color in zip(groups, (*COLORS[:_NAMED], "#b8bcc2"), strict=False):
        above = below + sample(starts[own], ends[own], rates["rate"][own], edges)
        handles.append(ax.stairs(above, edges, baseline=below, fill=True, color=color, linewidth=0))
        below = above
    line = ax.axhline(bandwidth, color="black", linewidth=0.8, linestyle="--")
    ax.set(xlim=(first, last), ylim=(0, 1.08 * max(bandwidth, below.max())))
    ax.yaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{format_bytes(value)}/s"))
    ax.set_ylabel("Bandwidth, mean by step" if averaged else "Bandwidth")
    time_axis(ax)
    legend(ax, [*handles, line], [*(str(name) for name, _ in groups), "file system"], "Job")
