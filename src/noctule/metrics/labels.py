"""What each figure of a summary is called, its unit, and which direction is better."""

from typing import Literal, NamedTuple

from noctule.lazy import FeatureTable


class Metric(NamedTuple):
    label: str
    unit: str = ""
    """Known are "s", "share", "node-s", "J", "W" and "count". Any other is shown as it is."""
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
OWN: dict[str, Metric] = {}
"""The user's metrics, as they were last declared or read from stored results."""


def metric(key: str) -> Metric:
    """The entry of `METRICS`, the user's own, or a plain one that is named after the key.

    >>> metric("user_shares.ann")
    Metric(label='Share of user: ann', unit='share', better=None)
    """
    if known := METRICS.get(key) or OWN.get(key):
        return known
    table, _, entry = key.partition(".")
    if whole := METRICS.get(table):
        return whole._replace(label=f"{whole.label}: {entry}")
    return Metric(key.replace("_", " ").capitalize())
