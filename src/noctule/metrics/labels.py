"""What each figure of a summary is called, its unit, and which direction is better."""

from collections.abc import Sequence
from math import isfinite, isnan
from numbers import Integral, Real
from typing import Literal, NamedTuple

from noctule.lazy import FeatureTable
from noctule.model.units import DAY, HOUR, MINUTE, format_duration, format_quantity

Unit = Literal["", "count", "s", "share", "node-s", "J", "W"]


class Metric(NamedTuple):
    label: str
    unit: Unit = ""
    better: Literal["lower", "higher"] | None = None


_OF_ANY_RUN = {
    "jobs": Metric("Jobs", "count"),
    "rejected": Metric("Rejected", "count"),
    "timed_out": Metric("Reached their limit", "count"),
    "killed": Metric("Killed", "count"),
    "failed": Metric("Failed", "count"),
    "starved": Metric("Starved", "count"),
    "nodes": Metric("Nodes", "count"),
    "jobs_without_limit": Metric("Jobs without a limit", "count"),
    "window_start": Metric("Window start", "s"),
    "window_end": Metric("Window end", "s"),
    "jobs_in_window": Metric("Jobs measured in the window", "count"),
    "area_in_window": Metric("Work measured in the window", "node-s"),
    "makespan": Metric("Makespan", "s", "lower"),
    "utilization": Metric("Utilization", "share", "higher"),
    "useful_utilization": Metric("Useful utilization", "share", "higher"),
    "utilization_variance": Metric("Utilization variance", "", "higher"),
    "core_utilization": Metric("Utilization of cores", "share"),
    "memory_utilization": Metric("Utilization of memory", "share"),
    "gpu_utilization": Metric("Utilization of GPUs", "share", "higher"),
    "stranded_gpus": Metric("GPUs idle for lack of cores or memory", "share", "lower"),
    "partition_core_utilization": Metric("Cores used in partition", "share"),
    "partition_memory_utilization": Metric("Memory used in partition", "share"),
    "partition_gpu_utilization": Metric("GPUs used in partition", "share"),
    "user_shares": Metric("Share of user", "share"),
    "jain_index": Metric("Jain's index of the users' shares"),
    "mean_wait": Metric("Mean wait", "s", "lower"),
    "p95_wait": Metric("95th percentile of wait", "s", "lower"),
    "max_wait": Metric("Longest wait", "s", "lower"),
    "mean_response": Metric("Mean response", "s", "lower"),
    "max_response": Metric("Longest response", "s", "lower"),
    "area_weighted_response": Metric("Area-weighted response", "s", "lower"),
    "non_backfilled_response": Metric("Response of jobs not backfilled", "s", "lower"),
    "mean_bounded_slowdown": Metric("Mean bounded slowdown", "", "lower"),
    "weighted_slowdown": Metric("Area-weighted slowdown", "", "lower"),
    "lost_node_seconds": Metric("Lost work", "node-s", "lower"),
}
METRICS = FeatureTable(_OF_ANY_RUN, "metrics")


def metric(key: str) -> Metric:
    """The entry of `METRICS`, or a plain one that is named after the key."""
    return METRICS.get(key) or Metric(key.replace("_", " ").capitalize())


def format_values(values: Sequence[object], unit: Unit = "") -> list[str]:
    """Figures to set side by side. Durations share a unit, unless they lie very far apart.

    >>> format_values([362636, 15694.5, None], "s")
    ['100.7 h', '4.36 h', 'no value']
    """
    texts = [format_value(value, unit) for value in values]
    finite = {at: float(v) for at, v in enumerate(values) if isinstance(v, Real) and isfinite(v)}
    sizes = [abs(value) for value in finite.values() if value]
    if unit == "s" and sizes and max(sizes) < 150 * min(sizes):
        largest = min(*sizes, max(sizes) / 2)
        units = ((DAY, "d"), (HOUR, "h"), (MINUTE, "min"))
        seconds, name = next((own for own in units if own[0] <= largest), (1.0, "s"))
        for at, value in finite.items():
            texts[at] = f"{value / seconds:.4g} {name}"
    return texts


def format_value(value: object, unit: Unit = "") -> str:
    """A figure for people to read. Files keep every digit.

    >>> format_value(0.6858, "share"), format_value(28481), format_value(None, "s")
    ('68.58%', '28,481', 'no value')
    """
    if value is None or (isinstance(value, Real) and isnan(value)):
        return "no value"
    if isinstance(value, bool) or not isinstance(value, Real):
        return str(value)
    number = float(value)
    if unit == "s" and isfinite(number):
        return format_duration(number)
    if unit == "share":
        return f"{number:.2%}"
    if unit == "node-s":
        return f"{format_value(number / 3600)} node-h"
    if unit in ("J", "W"):
        return format_quantity(number, unit)
    if isinstance(value, Integral) or abs(number) >= 100_000:
        return f"{number:,.0f}"
    return f"{number:,.6g}" if abs(number) >= 1 else f"{number:.4g}"
