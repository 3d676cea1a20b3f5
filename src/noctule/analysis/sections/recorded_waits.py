"""The waits that a log recorded beside the simulated ones: how far to trust the simulation."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from noctule.charts.page import Page
from noctule.charts.results import Results
from noctule.charts.style import legend, time_axis
from noctule.metrics.demand import waits_diverge
from noctule.metrics.labels import Metric
from noctule.metrics.numbers import format_values
from noctule.metrics.schedule import Window

FEWEST_JOBS = 30
"""A class of sizes with fewer jobs gives no warning of its own."""

_COLUMNS = {
    "size": Metric("Nodes"),
    "recorded_mean": Metric("Recorded mean", "s"),
    "simulated_mean": Metric("Simulated mean", "s"),
    "recorded_p95": Metric("Recorded 95th percentile", "s"),
    "simulated_p95": Metric("Simulated 95th percentile", "s"),
}


def add_section(page: Page, runs: Sequence[Results], window: Window | None) -> None:
    tables = {run.name: waits_by_size(run, window) for run in runs if "recorded_wait" in run.jobs}
    tables = {name: table for name, table in tables.items() if len(table)}
    if not tables:
        return
    page.heading("Recorded and simulated waits")
    page.text(
        "A run that copies the real machine and its policy should come close to the waits in the "
        "log. Where it does not, the run lacks or changes some rule of the real system, or small "
        "differences in timing have grown: then trust the differences between runs more than their "
        "values."
    )
    for name, table in tables.items():
        if sentence := _divergence(table):
            page.warning(sentence if len(runs) == 1 else f"{name}: {sentence}")
    sizes = list(dict.fromkeys(size for table in tables.values() for size in table["size"]))
    sizes.sort(key=lambda size: int(size.split("-")[0]) if size != "all" else np.inf)
    bars: list[tuple[str, pd.Series[float], str]] = []
    for name, table in tables.items():
        recorded = table.set_index("size")["recorded_mean"].reindex(sizes)
        if not any(recorded.equals(other) for _, other, _ in bars):
            bars.append((f"Recorded, {name}" if bars else "Recorded", recorded, "0.6"))
    for at, (name, table) in enumerate(tables.items()):
        bars.append((name, table.set_index("size")["simulated_mean"].reindex(sizes), f"C{at}"))
    with page.figure("recorded-waits", "The mean wait by job size.", size=(9, 3.2)) as ax:
        width = 0.8 / len(bars)
        drawn = [
            ax.bar(np.arange(len(sizes)) + (at + 0.5) * width - 0.4, means, width, color=color)
            for at, (_, means, color) in enumerate(bars)
        ]
        ax.set_xticks(range(len(sizes)), sizes, rotation=45 * (len(sizes) > 9))
        ax.set_xlabel("Nodes")
        time_axis(ax, "Mean wait", axis="y")
        legend(ax, drawn, [name for name, _, _ in bars])
    frame = pd.concat(tables, names=["run"]).reset_index(level="run")
    caption = "Recorded and simulated waits by job size"
    page.table("recorded-waits", frame, caption, columns=_COLUMNS, folded=len(tables) > 1)


def waits_by_size(run: Results, window: Window | None = None) -> pd.DataFrame:
    """A row for each class of sizes, and one for all. Empty if no job is recorded as waiting."""
    jobs = run.jobs.assign(recorded=pd.to_numeric(run.jobs["recorded_wait"], errors="coerce"))
    jobs = jobs[(jobs["recorded"] >= 0) & jobs["waiting_time"].notna()]
    if window:
        jobs = jobs[jobs["submission_time"].between(*window, inclusive="left")]
    if not jobs["recorded"].any():  # generated users come with waits of 0
        return pd.DataFrame()
    lows = 2 ** np.log2(jobs["requested_number_of_resources"].clip(lower=1)).astype(int)
    groups = [
        ("1" if low == 1 else f"{low}-{2 * low - 1}", jobs[lows == low]) for low in np.unique(lows)
    ]
    return pd.DataFrame(
        {
            "size": size,
            "jobs": len(group),
            "recorded_mean": group["recorded"].mean(),
            "simulated_mean": group["waiting_time"].mean(),
            "recorded_p95": group["recorded"].quantile(0.95),
            "simulated_p95": group["waiting_time"].quantile(0.95),
        }
        for size, group in [*groups, ("all", jobs)]
    )


def _divergence(table: pd.DataFrame) -> str | None:
    means = table[["recorded_mean", "simulated_mean"]]
    low, high = means.min(axis=1), means.max(axis=1)
    apart = pd.Series(map(waits_diverge, low, high), table.index)
    diverging = table[apart & ((table["jobs"] >= FEWEST_JOBS) | (table["size"] == "all"))]
    if diverging.empty:
        return None
    worst = diverging.iloc[-1 if apart.iloc[-1] else (high - low)[diverging.index].argmax()]
    who = "all jobs" if worst["size"] == "all" else f"jobs of size {worst['size']}"
    simulated, recorded = format_values([worst["simulated_mean"], worst["recorded_mean"]], "s")
    return (
        f"The simulated waits diverge from the log's: {who} wait "
        f"{simulated} on average, against {recorded} recorded. If this run is meant to copy the "
        "real system, it leaves something out."
    )
