"""What each figure of a summary is called, its unit, and which direction is better."""

from collections.abc import Sequence
from math import isfinite, isnan
from numbers import Integral, Real
from typing import Literal, NamedTuple

from noctule.model.units import DAY, HOUR, MINUTE, format_duration, format_quantity

Unit = Literal["", "count", "s", "share", "node-s", "J", "W"]


class Metric(NamedTuple):
    label: str
    unit: Unit = ""
    better: Literal["lower", "higher"] | None = None


METRICS: dict[str, Metric] = {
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
    "mean_wait": Metric("Mean wait", "s", "lower"),
    "p95_wait": Metric("95th percentile of wait", "s", "lower"),
    "max_wait": Metric("Longest wait", "s", "lower"),
    "mean_response": Metric("Mean response", "s", "lower"),
    "max_response": Metric("Longest response", "s", "lower"),
    "area_weighted_response": Metric("Area-weighted response", "s", "lower"),
    "non_backfilled_response": Metric("Response of jobs not backfilled", "s", "lower"),
    "mean_bounded_slowdown": Metric("Mean bounded slowdown", "", "lower"),
    "weighted_slowdown": Metric("Area-weighted slowdown", "", "lower"),
    # The figures of features, each present only in the runs that use the feature.
    "energy_joules": Metric("Energy", "J", "lower"),
    "busy_joules": Metric("Energy of nodes that jobs hold", "J"),
    "idle_joules": Metric("Energy of idle nodes", "J"),
    "switching_joules": Metric("Energy of switching nodes", "J"),
    "off_joules": Metric("Energy of sleeping nodes", "J"),
    "mean_watts": Metric("Mean power", "W"),
    "peak_watts": Metric("Peak power", "W", "lower"),
    "mean_job_joules": Metric("Energy per job", "J", "lower"),
    "best_effort_joules": Metric("Energy of best-effort tasks", "J"),
    "batsim_joules": Metric("Energy by Batsim's own meter", "J"),
    "mean_frequency": Metric("Mean frequency", "share"),
    "switch_offs": Metric("Nodes switched off", "count"),
    "cap_violations": Metric("Violations of the cap", "count", "lower"),
    "seconds_above_cap": Metric("Time above the cap", "s", "lower"),
    "joules_above_cap": Metric("Energy above the cap", "J", "lower"),
    "never_fit": Metric("Rejected for the cap or the capacity", "count"),
    "requeued": Metric("Killed and requeued by drops", "count", "lower"),
    "mean_lateness": Metric("Mean lateness", "s"),
    "relative_lateness": Metric("Relative lateness"),
    "additional_lateness": Metric("Additional lateness", "s"),
    "sessions": Metric("User sessions", "count"),
    "lost_node_seconds": Metric("Lost work", "node-s", "lower"),
    "mean_stretch": Metric("Mean stretch", "", "lower"),
    "outlasted_requests": Metric("Requests that jobs outlasted", "count"),
    "speculations": Metric("Speculative starts", "count"),
    "speculations_won": Metric("Speculative starts that succeeded", "count"),
    "failures": Metric("Node failures", "count"),
    "job_failures": Metric("Failures that struck a job", "count"),
    "checkpoints": Metric("Checkpoints", "count"),
    "thefts": Metric("Victims of node stealing", "count"),
    "useful_share": Metric("Node time in work that was kept", "share", "higher"),
    "checkpoint_share": Metric("Node time in checkpoints", "share"),
    "recovery_share": Metric("Node time in recoveries", "share"),
    "failure_loss_share": Metric("Node time lost to failures", "share", "lower"),
    "stealing_loss_share": Metric("Node time lost to stealing", "share"),
    "other_loss_share": Metric("Node time lost to other kills", "share"),
    "idle_share": Metric("Node time idle", "share"),
    "down_share": Metric("Node time down", "share"),
    "io_bandwidth": Metric("Bandwidth of the PFS (B/s)", "count"),
    "io_bytes_read": Metric("Bytes read", "count"),
    "io_bytes_written": Metric("Bytes written", "count"),
    "io_window_start": Metric("I/O window start", "s"),
    "io_window_end": Metric("I/O window end", "s"),
    "io_measured_pressure": Metric("I/O pressure"),
    "io_overhead": Metric("I/O overhead", "share", "lower"),
    "io_trace_end": Metric("Transfers are recorded until", "s"),
    "pattern_length": Metric("Length of the PerSched pattern", "s"),
    "pattern_dilation": Metric("Dilation of the pattern"),
    "pattern_efficiency": Metric("System efficiency of the pattern", "share"),
    "io_min_yield": Metric("MinYield", "", "higher"),
    "io_mean_yield": Metric("Mean yield", "", "higher"),
    "io_efficiency": Metric("Efficiency under I/O", "share", "higher"),
    "io_utilization": Metric("Utilization under I/O", "share", "higher"),
    "io_dilation": Metric("Dilation", "", "lower"),
    "io_system_efficiency": Metric("System efficiency", "share", "higher"),
    "harvest_window_start": Metric("Harvest window start", "s"),
    "harvest_window_end": Metric("Harvest window end", "s"),
    "harvest_normal_share": Metric("Node time in normal jobs", "share"),
    "harvest_useful_share": Metric("Node time in tasks that were done", "share", "higher"),
    "harvest_killed_share": Metric("Node time in tasks that were killed", "share", "lower"),
    "harvest_idle_share": Metric("Node time in no job and no task", "share", "lower"),
    "harvest_tasks_done": Metric("Tasks done", "count", "higher"),
    "harvest_tasks_killed": Metric("Tasks killed", "count", "lower"),
    "harvest_tasks_cut": Metric("Tasks cut short by the end", "count"),
    "harvest_tasks_left": Metric("Tasks left in the bag", "count", "lower"),
    "harvest_makespan": Metric("Time to empty the bag", "s", "lower"),
    "harvest_trace_end": Metric("Tasks are recorded until", "s"),
    "server_load_mean": Metric("Mean load of the file server"),
    "server_load_reference": Metric("Mean reference"),
    "server_load_above": Metric("Time above the reference", "share", "lower"),
    "server_load_overshoot": Metric("Overshoot", "share", "lower"),
    "server_load_rapidity": Metric("Rapidity (periods)", "count", "lower"),
    "server_load_precision": Metric("Precision (mean error)", "", "lower"),
    "buffer_stall_seconds": Metric("Time with writers stalled by a full buffer", "s", "lower"),
    "buffer_peak": Metric("Highest fill of the burst buffer", "share"),
}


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
