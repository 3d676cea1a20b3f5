"""The table of metrics that opens a report."""

from noctule.analysis.cautions import variances_compare
from noctule.analysis.comparison import Report, Scope
from noctule.charts.slowdown import plot_tradeoff
from noctule.metrics.labels import METRICS, Metric


def add_section(page: Report, scope: Scope) -> None:
    table, shown = page.comparison, page.headline
    several = len(table) > 1
    page.heading("Comparison" if several else "Metrics")
    variance = METRICS["utilization_variance"]
    columns = {
        "run": Metric("Metric"),
        "utilization_variance": variance
        if several and variances_compare(table)
        else variance._replace(better=None),
    }
    caption = (
        "The best value of each row is marked. "
        * (several and page.same_jobs)
        + f"Bounded slowdown is response over run time, with run times of at least {scope.tau:g} s."
        " Plain means mostly tell how tiny jobs fare; area-weighted ones count each node-second"
        " once. At equal utilization, a higher variance means that jobs were packed as they came."
    )
    if scope.window:
        caption += " The makespan is not cut to the window."
    page.table(
        "comparison",
        shown.reset_index(),
        caption,
        columns=columns,
        mark_best=True,
        transpose=True,
        latex=True,
    )
    if page.same_jobs and table["area_weighted_response"].count() > 2:
        caption = (
            "Towards the lower left is better: to the left for tiny jobs, down for large ones."
        )
        with page.figure("tradeoff", caption, size=(7, 3.8)) as ax:
            plot_tradeoff(table.to_dict("index"), ax)
