"""The report's part on workflows."""

from collections.abc import Sequence

from noctule.charts.page import Page
from noctule.charts.results import Results
from noctule.charts.sections import summary_table
from noctule.features.workflows import FEATURE
from noctule.metrics.schedule import Window


def add_section(page: Page, runs: Sequence[Results], window: Window | None) -> None:
    if own := [run for run in runs if "workflows" in run.summary]:
        page.heading("Workflows")
        page.text(
            "A workflow's makespan runs from its submission to the end of its last task. Its "
            "stretch is that over its critical path, its longest chain of tasks. These figures "
            "cover the whole run, and workflows.csv in a run's folder has them for each workflow."
        )
        page.table("workflows", summary_table(own, list(FEATURE.metrics)))
