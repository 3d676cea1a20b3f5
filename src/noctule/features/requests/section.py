"""Runs with request strategies: what each application gained, and what it lost."""

from collections.abc import Sequence

import pandas as pd

from noctule.charts.page import Page
from noctule.charts.results import Results
from noctule.charts.sections import summary_table
from noctule.metrics.labels import Metric
from noctule.metrics.schedule import Window

_FIGURES = (
    *("mean_stretch", "useful_utilization", "lost_node_seconds", "outlasted_requests"),
    *("speculations", "speculations_won"),
)
_COLUMNS = {
    "jobs_without_history": Metric("Jobs with no past run to go by", "count"),
    "checkpoint_node_seconds": Metric("Checkpoints", "node-s"),
    "recovery_node_seconds": Metric("Restarts", "node-s"),
}


def add_section(page: Page, runs: Sequence[Results], window: Window | None) -> None:
    tables = [(run, table) for run in runs if (table := run.table("requests")) is not None]
    if not tables:
        return
    page.heading("Requests")
    page.text(
        "A job that outlasts its request comes back with the next one. Its stretch is its response "
        "over its whole length. These figures are those that each run measured itself."
    )
    page.table("requests", summary_table([run for run, _ in tables], _FIGURES), mark_best=True)
    each = pd.concat([table.assign(run=run.name)[["run", *table]] for run, table in tables])
    page.table("applications", each, "By application.", columns=_COLUMNS, folded=len(each) > 12)
