"""Results as DataFrames, figures on your own axes, and reports.

Each name is imported when it is first used, since evalys alone takes seconds to load.
"""

from typing import TYPE_CHECKING

from noctule.lazy import lazy_exports

if TYPE_CHECKING:
    from noctule.analysis.cautions import ranking_cautions
    from noctule.analysis.comparison import compare
    from noctule.analysis.explorer.page import explore
    from noctule.analysis.report import write_report
    from noctule.analysis.workload_facts import describe_workload
    from noctule.charts.gantt import GanttChart, plot_gantt
    from noctule.charts.loading import load_results
    from noctule.charts.page import Page
    from noctule.charts.results import Results
    from noctule.charts.slowdown import plot_slowdown, plot_tradeoff
    from noctule.charts.stacked_bars import plot_node_time
    from noctule.charts.style import legend, time_axis
    from noctule.charts.utilization import (
        plot_queue,
        plot_utilization,
        plot_utilization_distribution,
    )
    from noctule.charts.waits import plot_wait_boxes, plot_waits
    from noctule.features.feedback.section import plot_submissions
    from noctule.features.harvest.plots import plot_harvest
    from noctule.features.io.plots import plot_bandwidth, plot_pattern
    from noctule.features.resilience.plots import plot_lags

__all__ = [
    "GanttChart",
    "Page",
    "Results",
    "compare",
    "describe_workload",
    "explore",
    "legend",
    "load_results",
    "plot_bandwidth",
    "plot_gantt",
    "plot_harvest",
    "plot_lags",
    "plot_node_time",
    "plot_pattern",
    "plot_queue",
    "plot_slowdown",
    "plot_submissions",
    "plot_tradeoff",
    "plot_utilization",
    "plot_utilization_distribution",
    "plot_wait_boxes",
    "plot_waits",
    "ranking_cautions",
    "time_axis",
    "write_report",
]

__getattr__, __dir__ = lazy_exports(__name__)
