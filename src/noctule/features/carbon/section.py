"""Runs with a series: what they emitted and cost, when they drew power, and for whom."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import EngFormatter

from noctule.charts.page import Page
from noctule.charts.results import Results
from noctule.charts.sections import FEW_RUNS, add_runs_table, clipped, panels
from noctule.features.carbon import FEATURE
from noctule.features.carbon.accounts import USERS, machine_figures
from noctule.features.carbon.kinds import KINDS, Kind
from noctule.metrics.schedule import Window
from noctule.model.series import Series

MAX_USERS = 10
_POINTS = 360
_POWER = ["time", "watts", "busy_watts"]


def add_section(page: Page, runs: Sequence[Results], window: Window | None) -> None:
    rows = []
    drawn: dict[str, list[tuple[str, Series, Series, Window]]] = {kind.name: [] for kind in KINDS}
    for run in runs:
        figures: dict[str, object] = {}
        for kind in KINDS:
            if (table := run.table(kind.name)) is None or (power := run.table("power")) is None:
                continue
            trace = power.reindex(columns=_POWER).to_numpy(float).tolist()
            first, last = trace[0][0], trace[-1][0]
            start, end = clipped(window, first, last)
            series = Series(table["time"].tolist(), table[kind.column].tolist(), last)
            figures |= machine_figures(kind, series, trace, (start, end))
            if start < end:
                watts = Series(power["time"].tolist(), power["watts"].tolist(), last)
                drawn[kind.name].append((run.name, series, watts, (start, end)))
        figures |= {key: run.summary[key] for key in FEATURE.windowless if key in run.summary}
        if figures:
            rows.append({"run": run.name, **figures})
    if not rows:
        return
    page.heading("Carbon and cost")
    caption = "The work is what nodes drew under jobs. Deferrals and deadlines are of whole runs."
    add_runs_table(page, "carbon", pd.DataFrame(rows), caption)
    for kind in KINDS:
        if shown := drawn[kind.name][:FEW_RUNS]:
            caption = f"{kind.label} (line) and the machine's power (area), as short means."
            names = [name for name, *_ in shown]
            with panels(page, f"{kind.name}-and-power", caption, names) as axes:
                for ax, (_, series, watts, span) in zip(axes, shown, strict=True):
                    _plot(ax, kind, series, watts, span)
    users = [
        table.head(MAX_USERS).assign(run=run.name)[["run", *table]]
        for run in runs[:FEW_RUNS]
        if (table := run.table(USERS)) is not None
    ]
    if users:
        caption = f"The {MAX_USERS} largest accounts of each whole run; {USERS}.csv has them all."
        page.table("carbon-users", pd.concat(users).rename(columns={"kwh": "kWh"}), caption)


def _plot(ax: Axes, kind: Kind, series: Series, watts: Series, window: Window) -> None:
    edges = np.linspace(*window, _POINTS + 1)
    power, values = (np.diff(s.totals(edges.tolist())) / np.diff(edges) for s in (watts, series))
    ax.stairs(power, edges, fill=True, color="#9ecae1")
    ax.yaxis.set_major_formatter(EngFormatter("W"))
    ax.margins(x=0)
    right = ax.twinx()
    right.stairs(values, edges, baseline=None, color="#d55e00", lw=1)
    right.set_ylabel(kind.unit, color="#d55e00")
    right.set_ylim(bottom=min(values.min(), 0))
    right.grid(visible=False)
