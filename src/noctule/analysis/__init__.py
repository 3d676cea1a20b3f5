"""Results as DataFrames, figures on your own axes, and reports.

Each name is imported when it is first used, since evalys alone takes seconds to load.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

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

_HOMES = {
    "charts.page": "Page",
    "charts.batch": "plot_queue plot_slowdown plot_tradeoff plot_utilization "
    "plot_utilization_distribution",
    "charts.gantt": "GanttChart plot_gantt",
    "features.harvest.plots": "plot_harvest",
    "features.io.plots": "plot_bandwidth plot_pattern",
    "analysis.report": "compare write_report",
    "charts.results": "Results load_results",
    "analysis.workload_facts": "describe_workload",
}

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


def __getattr__(name: str) -> Any:
    for module, names in _HOMES.items():
        if name in names.split():
            return getattr(import_module(f"noctule.{module}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
