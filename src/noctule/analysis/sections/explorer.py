"""The explorer's section of the report, and the links that lead to it."""

from collections.abc import Sequence
from urllib.parse import urlencode

import pandas as pd

from noctule.analysis.cautions import starvation, starved_jobs
from noctule.analysis.explorer.data import job_names
from noctule.analysis.explorer.page import MAX_RUNS, script_sources, section
from noctule.charts.page import Page
from noctule.charts.results import Results
from noctule.metrics.schedule import Window


def add_section(
    page: Page, runs: Sequence[Results], table: pd.DataFrame, window: Window | None, tau: float
) -> None:
    """`table` has the metrics of each run. The page's warnings must be there already."""
    page.heading("Explorer")
    if len(runs) > MAX_RUNS:
        page.text(f"It has the first {MAX_RUNS} runs. For others, use noctule view.")
    page.embed(section(runs[:MAX_RUNS], tau=tau), script_sources())
    for index, run in enumerate(runs[:MAX_RUNS]):
        figures = table.iloc[index]
        for sentence in starvation(run, window, figures):
            waits = starved_jobs(run, window, figures["p95_wait"])["waiting_time"]
            worst = job_names(run.jobs)[waits.index].iloc[waits.argmax()]
            target = "#" + urlencode({"run": index, "job": worst})
            for warning in page.warnings:
                if warning.endswith(sentence):
                    page.links.setdefault(warning, ("See why it waited.", target))
