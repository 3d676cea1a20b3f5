"""Slowdown by the size and by the area of jobs."""

from collections.abc import Sequence

import pandas as pd

from noctule.analysis.comparison import Scope
from noctule.charts.page import Page
from noctule.charts.results import Results
from noctule.charts.slowdown import SLOWDOWN_BINS, plot_slowdown
from noctule.charts.style import remove_legend
from noctule.metrics.labels import Metric


def add_section(page: Page, runs: Sequence[Results], scope: Scope) -> None:
    page.heading("Slowdown by job size")
    window, tau = scope
    caption = "Who pays for a good mean. Each class of jobs reaches up to the next."
    with page.figure("slowdown", caption, size=(9, 3.3), ncols=2) as (left, right):
        plot_slowdown(runs, left, by="size", window=window, tau=tau)
        plot_slowdown(runs, right, by="area", window=window, tau=tau)
        right.set_ylabel("")
        remove_legend(left)
    for by, unit in (("size", "Nodes"), ("area", "Node-seconds")):
        rows = [
            (run.name, *own)
            for run in runs
            for own in SLOWDOWN_BINS[by](run.job_schedule, tau=tau, window=window)
        ]
        frame = pd.DataFrame(
            rows, columns=["run", "from", "below", "jobs", "mean", "median", "max"]
        )
        caption = f"Bounded slowdown by {by}"
        columns = {"from": Metric(f"{unit} from")}
        page.table(f"slowdown-by-{by}", frame, caption, columns=columns, folded=True)
