"""What the sections of a report share: tables and panels with one entry for each run."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import pandas as pd
from matplotlib.axes import Axes

from noctule.charts.page import Page
from noctule.charts.results import Results
from noctule.charts.style import as_label, time_axis
from noctule.metrics.schedule import Window

FEW_RUNS = 6
"""As many as fit side by side in a table, or get a chart each."""


def summary_table(runs: Sequence[Results], keys: Iterable[str]) -> pd.DataFrame:
    """A row for each run, with its name and those of these figures that some run has."""
    known = [key for key in keys if any(key in run.summary for run in runs)]
    return pd.DataFrame(
        {"run": run.name, **{key: run.summary.get(key) for key in known}} for run in runs
    )


def add_runs_table(
    page: Page, name: str, frame: pd.DataFrame, caption: str = "", *, mark_best: bool = False
) -> None:
    """`frame` has a row for each run. A few runs are shown as columns."""
    page.table(name, frame, caption, mark_best=mark_best, transpose=len(frame) <= FEW_RUNS)


@contextmanager
def panels(page: Page, name: str, caption: str, titles: Sequence[str]) -> Iterator[list[Axes]]:
    """A figure of one panel over time for each title, one above the other on the same scales."""
    grid: dict[str, Any] = {"nrows": len(titles), "squeeze": False, "sharex": True, "sharey": True}
    with page.figure(name, caption, size=(9, 0.7 + 1.9 * len(titles)), **grid) as axes:
        for ax, title in zip(axes[:, 0], titles, strict=True):
            ax.set_title(as_label(title, 70))
        yield list(axes[:, 0])
        time_axis(axes[-1, 0])


def clipped(window: Window | None, first: float, last: float) -> Window:
    """A trace tells nothing beyond its own ends."""
    start, end = (min(max(time, first), last) for time in window or (first, last))
    return start, end
