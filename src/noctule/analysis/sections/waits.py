"""The distribution of waits."""

from collections.abc import Sequence

from noctule.charts.page import Page
from noctule.charts.results import Results
from noctule.charts.waits import plot_wait_boxes, plot_waits
from noctule.metrics.schedule import Window


def add_section(page: Page, runs: Sequence[Results], window: Window | None) -> None:
    page.heading("Waits")
    caption = "The distribution of waits. The lower a curve, the fewer jobs waited so long."
    with page.figure("waits", caption, size=(7, 3.2)) as ax:
        plot_waits(runs, ax, window=window)
    if len(runs) > 1:
        caption = "Quartiles and median, with whiskers to both ends. The diamond is the mean."
        with page.figure("wait-boxes", caption, size=(7, 0.8 + 0.35 * len(runs))) as ax:
            plot_wait_boxes(runs, ax, window=window)
