"""What a workload looks like, in figures."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime, timedelta
from itertools import islice
from math import fsum, inf
from typing import Any

from noctule.metrics.demand import area, largest_node, offered_load, served_time
from noctule.metrics.jobs import mean, percentile
from noctule.metrics.labels import Metric
from noctule.metrics.machine import Steps, count_over_time
from noctule.metrics.numbers import format_value, format_values
from noctule.model.units import DAY, HOUR
from noctule.model.workload import JobSpec, Workload

WEEKDAYS = ("Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun")
_EPOCH_WEEKDAY = 3  # 1 January 1970 was a Thursday
_PARTITIONS_SHOWN = 8

TOTALS = {
    "jobs": Metric("Jobs", "count"),
    "users": Metric("Users", "count"),
    "nodes": Metric("Nodes", "count"),
    "first_submission": Metric("First submission"),
    "span": Metric("First to last submission", "s"),
    "node_seconds": Metric("Work", "node-s"),
    "offered_load": Metric("Offered load", "share"),
    "recorded_peak_nodes": Metric("Most nodes busy at once, as recorded", "count"),
    "too_large": Metric("Jobs larger than the machine", "count"),
    "without_limit": Metric("Jobs without a limit", "count"),
    "over_limit": Metric("Jobs that outrun their limit", "count"),
}
SPREADS = {
    "size": Metric("Size", "count"),
    "runtime": Metric("Run time, cut at the limit", "s"),
    "limit": Metric("Limit", "s"),
    "limit_accuracy": Metric("Run time over limit", "share"),
    "recorded_wait": Metric("Recorded wait", "s"),
}
STATISTICS = ("min", "median", "mean", "p95", "max")


def describe_workload(
    workload: Workload, cores_per_node: float | None = None, node: Sequence[float] | None = None
) -> dict[str, Any]:
    """Totals, spreads and arrivals. A figure that the workload does not tell is None.

    Run times are cut at the limit, as in a run. Where jobs share nodes, which `cores_per_node`
    helps to tell, the figures that count whole nodes are None too. Then `node`, the cores, memory
    and GPUs of the mean node, gives the load of the busiest resource.
    """
    jobs, nodes, calendar = workload.jobs, workload.nodes, workload.calendar
    timed = all(job.runtime is not None for job in jobs)
    clock = [calendar.clock(job.submit) for job in jobs] if calendar else []
    hours = Counter(int(time % DAY // HOUR) for time in clock)
    days = Counter(int(time // DAY + _EPOCH_WEEKDAY) % 7 for time in clock)
    busy = recorded_use(jobs)
    whole = not _share_nodes(jobs, cores_per_node)
    load = offered_load(jobs, nodes, node or (0, 0, 0)) if nodes and (whole or node) else None
    notes = list(workload.notes)
    if whole and not cores_per_node and (cores := largest_node(jobs)[0]):
        notes.append(
            f"The jobs' cores, {cores:g} on each node, are taken to fill it. If nodes are larger, "
            "the work and the load are too high; give --cores-per-node."
        )
    return {
        "name": workload.name,
        "jobs": len(jobs),
        "users": len({job.user for job in jobs} - {None}),
        "nodes": nodes,
        "shared_nodes": not whole,
        "first_submission": _date(clock[0]) if clock else None,
        "span": jobs[-1].submit - jobs[0].submit if jobs else None,
        "node_seconds": fsum(map(area, jobs)) if timed and whole else None,
        "offered_load": load,
        "recorded_peak_nodes": max(busy.levels, default=None) if whole else None,
        "too_large": sum(job.size > nodes for job in jobs) if nodes else None,
        "without_limit": sum(job.walltime == inf for job in jobs),
        "over_limit": sum((job.runtime or 0) > job.walltime for job in jobs),
        **{name: _spread(values) for name, values in samples(workload).items()},
        "arrivals_by_hour": [hours[hour] for hour in range(24)] if clock else None,
        "arrivals_by_day": {day: days[n] for n, day in enumerate(WEEKDAYS)} if clock else None,
        "partitions": dict(Counter(job.partition for job in jobs if job.partition).most_common()),
        "dropped": dict(workload.dropped),
        "changed": dict(workload.changed),
        "notes": notes,
    }


def _share_nodes(jobs: list[JobSpec], cores_per_node: float | None) -> bool:
    """Whether jobs ask for unequal parts of a node or for less than it has, or ran on one at once.

    Such jobs fill no number of nodes that the log alone tells.
    """
    asked = {job.needs for job in jobs if job.needs and not job.needs.is_whole}
    parts = {needs.cores or needs.gpus for needs in asked}
    if len(parts) > 1 or any(needs.cores < (cores_per_node or 0) for needs in asked):
        return True
    on_node = defaultdict(list)
    for job in jobs:
        if job.recorded_nodes and job.size == 1 and job.needs in asked:
            on_node[job.recorded_nodes].append(job)
    return any(max(recorded_use(its).levels, default=0) > 1 for its in on_node.values())


def samples(workload: Workload) -> dict[str, list[float]]:
    """For each entry of `SPREADS`, the values of the jobs that have one."""
    jobs = workload.jobs
    timed = [(time, job.walltime) for job in jobs if (time := served_time(job)) is not None]
    return {
        "size": [job.size for job in jobs],
        "runtime": [time for time, _ in timed],
        "limit": [job.walltime for job in jobs if job.walltime < inf],
        "limit_accuracy": [time / limit for time, limit in timed if 0 < limit < inf],
        "recorded_wait": [job.recorded_wait for job in jobs if job.recorded_wait is not None],
    }


def recorded_use(jobs: Iterable[JobSpec]) -> Steps:
    """The nodes that were busy over time, by the jobs that have a recorded wait."""
    ran = [job for job in jobs if job.recorded_wait is not None]
    starts = [job.recorded_start for job in ran]
    ends = [start + (served_time(job) or 0) for start, job in zip(starts, ran, strict=True)]
    return count_over_time(starts, ends, [job.size for job in ran])


def totals_in_words(facts: dict[str, Any]) -> dict[str, str]:
    known = [(about, facts[key]) for key, about in TOTALS.items() if facts[key] is not None]
    return {about.label: format_value(value, about.unit) for about, value in known}


def spreads_in_words(facts: dict[str, Any]) -> list[list[str]]:
    """For each known entry of `SPREADS`, its label and its `STATISTICS`."""
    return [
        [about.label, *_in_words([facts[key][name] for name in STATISTICS], about.unit)]
        for key, about in SPREADS.items()
        if facts[key]
    ]


def _in_words(values: list[float], unit: str) -> list[str]:
    """Times run from seconds to weeks, so each has its own unit."""
    return [format_value(v, unit) for v in values] if unit == "s" else format_values(values, unit)


def tables_in_words(facts: dict[str, Any]) -> Iterator[tuple[list[str], list[list[str]]]]:
    """The header and the rows of the spreads, the arrivals and the partitions, where known."""
    if spreads := spreads_in_words(facts):
        yield ["", *STATISTICS], spreads
    counts = []
    if hours := facts["arrivals_by_hour"]:
        counts.append(("Hours", {f"{h}-{h + 3}": sum(hours[h : h + 3]) for h in range(0, 24, 3)}))
        counts.append(("Day", facts["arrivals_by_day"]))
    if len(facts["partitions"]) > 1:
        counts.append(("Partition", dict(islice(facts["partitions"].items(), _PARTITIONS_SHOWN))))
    for name, jobs in counts:
        yield [name, *jobs], [["Jobs", *map(format_value, jobs.values())]]


def _spread(values: Iterable[float]) -> dict[str, float | None] | None:
    rising = sorted(values)
    if not rising:
        return None
    figures = (rising[0], percentile(rising, 50), mean(rising), percentile(rising, 95), rising[-1])
    return dict(zip(STATISTICS, figures, strict=True))


def _date(seconds: float) -> str | None:
    try:
        return (datetime(1970, 1, 1) + timedelta(seconds=seconds)).isoformat(" ", "seconds")
    except OverflowError:
        return None
