"""Results as DataFrames, figures on your own axes, and reports.

Each name is imported when it is first used, since evalys alone takes seconds to load.
"""

from typing import TYPE_CHECKING

from noctule.lazy import lazy_exports

if TYPE_CHECKING:
    from noctule.analysis.report import compare, write_report
    from noctule.analysis.workload_facts import describe_workload
    from noctule.charts.batch import (
        plot_queue,
        plot_slowdown,
        plot_tradeoff,
        plot_utilization,
        plot_utilization_distribution,
    )
    from noctule.charts.gantt import GanttChart, plot_gantt
    from noctule.charts.page import Page
    from noctule.charts.results import Results, load_results
    from noctule.features.harvest.plots import plot_harvest
    from noctule.features.io.plots import plot_bandwidth, plot_pattern

__all__ = [
    "GanttChart",
    "Page",
    "Results",
    "compare",
    "describe_workload",
    "load_results",
    "plot_bandwidth",
    "plot_gantt",
    "plot_harvest",
    "plot_pattern",
    "plot_queue",
    "plot_slowdown",
    "plot_tradeoff",
    "plot_utilization",
    "plot_utilization_distribution",
    "write_report",
]

__getattr__, __dir__ = lazy_exports(__name__)
