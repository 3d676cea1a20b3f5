"""The page of `noctule advise checkpoint`."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.ticker import PercentFormatter

from noctule.charts.page import Page
from noctule.features.resilience.plots import plot_fits, plot_lags
from noctule.metrics.labels import Metric
from noctule.model.units import MINUTE, format_duration
from noctule.theory.resilience.cascades import CascadeTest
from noctule.theory.resilience.laws import FittedLaw, Floats
from noctule.theory.resilience.periods import Costs

_COLUMNS = {
    "period": Metric("Period", "s"),
    "waste": Metric("Waste", "share"),
    "overhead": Metric("Overhead", "share"),
    "factor": Metric("Assumed MTBF over the true one"),
    "price": Metric("Overhead multiplied by"),
    "first_order_price": Metric("The same, to first order"),
    "time_to_interruption": Metric("Mean time to interruption, in pairs", "s"),
    "replicated_share": Metric("Useful node time, in pairs", "share"),
    "plain_share": Metric("Useful node time, singly", "share"),
    "mean": Metric("Mean", "s"),
    "aic": Metric("AIC"),
    "ks_distance": Metric("KS distance"),
}


def advice_page(
    advice: Mapping[str, Any],
    costs: Costs,
    waste: Callable[[float], float],
    gaps: Floats | None,
    fits: Sequence[FittedLaw],
    test: CascadeTest | None,
) -> Page:
    """`advice` is what the command prints as JSON. The last three arguments describe a log."""
    mtbf, best = advice["job_mtbf"], advice["period"]
    page = Page(
        "Checkpoint advice",
        f"For a job with an MTBF of {format_duration(mtbf)} and checkpoints of "
        f"{format_duration(costs.checkpoint)}: checkpoint every {format_duration(best)} of work.",
    )
    for sentence in advice["warnings"]:
        page.warning(sentence)
    page.heading("Period")
    page.table("periods", pd.DataFrame(advice["periods"]), columns=_COLUMNS)
    caption = f"The share of time wasted, with {advice['law']} gaps between failures."
    with page.figure("waste", caption) as ax:
        periods = np.geomspace(best / 10, best * 10, 200)
        ax.plot(periods / MINUTE, list(map(waste, periods)), color="0.5")
        for row, marker in zip(advice["periods"], "os^v", strict=False):
            ax.plot(row["period"] / MINUTE, row["waste"], marker, label=row["rule"], alpha=0.8)
        ax.set(xscale="log", xlabel="Work between checkpoints (minutes)", ylabel="Waste")
        ax.set_ylim(bottom=0)
        ax.yaxis.set_major_formatter(PercentFormatter(1))
        ax.legend()
    caption = "Young/Daly when it is given a wrong MTBF."
    page.table("wrong_mtbf", pd.DataFrame(advice["wrong_mtbf"]), caption, columns=_COLUMNS)
    if replicated := advice["replication"]:
        page.heading("Replication")
        caption = (
            f"From {replicated['threshold']:,} nodes up, running everything twice beats Young/Daly "
            "alone. This assumes independent failures at a steady rate, and checkpoints that take "
            "as long at any size."
        )
        page.table("replication", pd.DataFrame(replicated["sizes"]), caption, columns=_COLUMNS)
    if gaps is not None and fits:
        page.heading("The log")
        caption = "Laws fitted to the gaps between the machine's failures, the best first."
        page.table("laws", pd.DataFrame(advice["laws"]), caption, columns=_COLUMNS)
        with page.figure("gaps", "The gaps, and the fitted laws.") as ax:
            plot_fits(ax, gaps, fits)
    if test:
        caption = (
            f"A short gap follows another {test.ratio:.2f} times as often as by chance "
            f"(p = {test.p_value:.3f}). Cascades: {test.verdict}."
        )
        with page.figure("lag_plot", caption, size=(5, 3.8)) as ax:
            plot_lags(ax, test)
    return page
