"""Utilization and the queue over time. Each figure draws one run or several on your axes."""

from collections.abc import Iterable, Sequence
from typing import Any, Literal

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.ticker import PercentFormatter
from numpy.typing import NDArray

from noctule import metrics
from noctule.charts.loading import Sources, load_all
from noctule.charts.results import Results
from noctule.charts.style import axes_or_new, legend, time_axis
from noctule.metrics.machine import Steps, bounded_window, busy_nodes, count_over_time
from noctule.metrics.schedule import Window, chosen_window, schedule_of
from noctule.model.choices import choose
from noctule.model.units import format_duration

MAX_STEPS = 600
"""A curve with more steps than this is averaged, since a figure cannot show them apart."""
AVERAGES = 150
"""The number of equal stretches of time over which it is then averaged."""


def plot_utilization(
    runs: Sources, ax: Axes | None = None, *, window: Window | None = None
) -> Axes:
    """The share of the nodes, or on shared nodes of the cores, that normal jobs held over time."""
    ax, loaded = axes_or_new(ax), load_all(runs)
    curves = [(busy_nodes(run.attempt_schedule), run.nodes or 1) for run in loaded]
    plot_steps(ax, loaded, curves, window, "Utilization")
    ax.set_ylim(0, max(1.03, ax.dataLim.y1))
    ax.yaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    return ax


def plot_queue(
    runs: Sources,
    ax: Axes | None = None,
    *,
    window: Window | None = None,
    count: Literal["jobs", "nodes"] = "jobs",
) -> Axes:
    """The jobs that were waiting, or the nodes that they asked for, over time."""
    ax, loaded = axes_or_new(ax), load_all(runs)
    label = choose("count", count, {"jobs": "Jobs waiting", "nodes": "Nodes asked for"})
    plot_steps(ax, loaded, [(_queue(run, count == "nodes"), 1) for run in loaded], window, label)
    ax.set_ylim(0, max(1, ax.get_ylim()[1]))
    ax.locator_params(axis="y", integer=True)
    return ax


def plot_utilization_distribution(
    runs: Sources, ax: Axes | None = None, *, window: Window | None = None
) -> Axes:
    """For each utilization, the share of the time that the machine spent at or below it."""
    ax, loaded = axes_or_new(ax), load_all(runs)
    lines: list[Artist] = []
    for run, width in zip(loaded, _widths(loaded), strict=True):
        points = metrics.utilization_distribution(
            run.attempt_schedule, run.nodes, window=shared_window([run], window)
        )
        steps = [(0.0, 0.0), *points, (max(1.0, points[-1][0]), 1.0)] if points else []
        lines += ax.step(
            [x for x, _ in steps], [y for _, y in steps], where="post", linewidth=width
        )
    ax.set(xlabel="Utilization", ylabel="Share of the time at or below it", ylim=(0, 1.02))
    ax.set_xlim(-0.02, max(1.0, ax.dataLim.x1) + 0.02)
    ax.xaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    ax.yaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    name_runs(ax, lines, loaded)
    return ax


def shared_window(runs: Iterable[Results], window: Window | None) -> Window:
    """The window, whose open ends are the first submission and the last end of all the runs."""
    firsts, lasts = zip(*(run.span for run in runs), strict=True)
    return bounded_window(chosen_window((), window, 0), firsts, lasts)


def _queue(run: Results, in_nodes: bool) -> Steps:
    """A job is in the queue from its submission to its last start, except while it runs."""
    jobs, attempts = run.job_schedule, run.attempt_schedule
    if run.shares_evenly:  # whose `attempt_schedule` follows the nodes, and not the jobs
        attempts = schedule_of(run.normal_attempts)
    weights = [size if in_nodes else 1 for size in jobs.size]
    weights += [-size if in_nodes else -1 for size in attempts.size]
    return count_over_time([*jobs.submit, *attempts.start], [*jobs.end, *attempts.end], weights)


def plot_steps(
    ax: Axes,
    runs: list[Results],
    curves: Sequence[tuple[Steps, float]],
    window: Window | None,
    label: str,
) -> None:
    first, last = shared_window(runs, window)
    last = last if last > first else first + 1
    shown = [(steps.within((first, last)), scale) for steps, scale in curves]
    averaged = any(len(steps.times) > MAX_STEPS for steps, _ in shown)
    lines: list[Artist] = []
    for (steps, scale), width in zip(shown, _widths(runs), strict=True):
        edges, levels = np.array(steps.times), np.array(steps.levels[:-1]) / scale
        if averaged:
            grid = np.linspace(first, last, AVERAGES + 1)
            edges, levels = grid, means_between(grid, edges, levels)
        heights = np.append(levels, levels[-1])
        [line] = ax.step(edges, heights, where="post", linewidth=1.1 if averaged else width)
        lines.append(line)
        if len(runs) == 1:
            color = line.get_color()
            ax.fill_between(edges, heights, step="post", color=color, alpha=0.18, linewidth=0)
    ax.set_xlim(first, last)
    stretch = format_duration((last - first) / AVERAGES)
    ax.set_ylabel(f"{label}\n(means over {stretch})" if averaged else label)
    time_axis(ax)
    name_runs(ax, lines, runs)


def means_between(edges: NDArray[Any], times: NDArray[Any], levels: NDArray[Any]) -> NDArray[Any]:
    """The mean between each two `edges`, where each level holds between two of the `times`."""
    integral = np.concatenate([[0], np.cumsum(levels * np.diff(times))])
    return np.asarray(np.diff(np.interp(edges, times, integral)) / np.diff(edges))


def _widths(runs: list[Results]) -> list[float]:
    """Each of a few curves is thinner than the one below it, so that both show where they agree."""
    return [1.2 + 1.1 * at for at in range(len(runs))][::-1] if len(runs) < 4 else [1.2] * len(runs)


def name_runs(ax: Axes, lines: Sequence[Artist], runs: Sequence[Results]) -> None:
    """A legend, unless there is only one run."""
    if len(runs) > 1:
        legend(ax, lines, [run.name for run in runs])
