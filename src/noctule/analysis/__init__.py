"""Results as DataFrames, figures on your own axes, and reports.

Each name is imported when it is first used, since evalys alone takes seconds to load.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from noctule.analysis.page import Page
    from noctule.analysis.plots.batch import (
        plot_queue,
        plot_slowdown,
        plot_tradeoff,
        plot_utilization,
        plot_utilization_distribution,
    )
    from noctule.analysis.plots.gantt import GanttChart, plot_gantt
    from noctule.analysis.plots.harvest import plot_harvest
    from noctule.analysis.plots.io import plot_bandwidth, plot_pattern
    from noctule.analysis.report import compare, write_report
    from noctule.analysis.results import Results, load_results
    from noctule.analysis.workload_facts import describe_workload

_HOMES = {
    "page": "Page",
    "plots.batch": "plot_queue plot_slowdown plot_tradeoff plot_utilization "
    "plot_utilization_distribution",
    "plots.gantt": "GanttChart plot_gantt",
    "plots.harvest": "plot_harvest",
    "plots.io": "plot_bandwidth plot_pattern",
    "report": "compare write_report",
    "results": "Results load_results",
    "workload_facts": "describe_workload",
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
            return getattr(import_module(f"{__name__}.{module}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
