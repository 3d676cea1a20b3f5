"""How cores, memory and GPUs were used, by partition and by user.

A job on whole nodes holds all that they have. The rule for stranded GPUs is our own.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from math import inf
from typing import Any, NamedTuple

from noctule.metrics.schedule import Window
from noctule.metrics.users import jain_index, shares_of
from noctule.model.nodeset import NodeSet
from noctule.model.portions import CORES, GPUS, MEMORY, Amounts, Kinds, amounts_of
from noctule.model.record import Record

UTILIZATIONS = ("core_utilization", "memory_utilization", "gpu_utilization")
_SLACK = 1e-6
"""Of a node's capacity: sums of fractions are not exact."""


class Holding(NamedTuple):
    """One attempt. `amounts` is None for whole nodes, and `dominant` is as in `Weights`."""

    start: float
    end: float
    nodes: NodeSet
    amounts: Amounts | None
    dominant: float = 0.0
    user: str | None = None


def holdings_of(record: Record, dominant: Iterable[float]) -> list[Holding]:
    attempts = ((job._spec, attempt) for job in record.jobs for attempt in job.attempts)
    return [
        Holding(each.start, each.end, each.nodes, amounts_of(spec.needs), weight, spec.user)
        for (spec, each), weight in zip(attempts, dominant, strict=True)
    ]


def least_gpu_needs(holdings: Iterable[Holding]) -> list[Amounts]:
    """The needs of the GPU jobs that no other undercuts in both cores and memory."""
    least: list[Amounts] = []
    for amounts in sorted({h.amounts for h in holdings if h.amounts and h.amounts[GPUS]}):
        if not least or amounts[MEMORY] < least[-1][MEMORY]:
            least.append(amounts)
    return least or [(0.0, 0.0, 0.0)]


def resource_figures(
    kinds: Kinds, holdings: Sequence[Holding], window: Window, least: list[Amounts] | None = None
) -> dict[str, Any]:
    """A resource that no node has gets no figure. `least` defaults to that of these holdings."""
    first, last = window
    held = [[0.0, 0.0, 0.0] for _ in kinds.kinds]
    by_user: dict[str, float] = defaultdict(float)
    for start, end, nodes, amounts, dominant, user in holdings:
        if (seconds := (end if end < last else last) - (start if start > first else first)) > 0:
            for kind, count in kinds.count(nodes):
                own, (cores, memory, gpus) = held[kind], amounts or kinds.capacities[kind]
                own[CORES] += cores * count * seconds
                own[MEMORY] += memory * count * seconds
                own[GPUS] += gpus * count * seconds
            if user:
                by_user[user] += dominant * seconds

    def share(amount: float, capacity: float) -> float | None:
        return amount / (capacity * (last - first)) if first < last else None

    figures: dict[str, Any] = {}
    partitions = sorted({name for kind in kinds.kinds for name in kind.partitions})
    for at, key in enumerate(UTILIZATIONS):
        rows = [
            (kind.partitions, own[at], has[at] * len(nodes))
            for kind, has, nodes, own in zip(
                kinds.kinds, kinds.capacities, kinds.nodes, held, strict=True
            )
            if 0 < has[at] < inf
        ]
        if rows:
            figures[key] = share(sum(row[1] for row in rows), total := sum(row[2] for row in rows))
        if rows and at == GPUS:
            stranded = _stranded(kinds, holdings, window, least or least_gpu_needs(holdings))
            figures["stranded_gpus"] = share(stranded, total)
        for name in partitions:
            if part := [row for row in rows if name in row[0]]:
                used = share(sum(row[1] for row in part), sum(row[2] for row in part))
                figures.setdefault(f"partition_{key}", {})[name] = used
    if by_user:
        figures["user_shares"] = shares = shares_of(by_user)
        figures["jain_index"] = jain_index(shares.values())
    return figures


def free_over_time(
    capacity: Amounts, holdings: Iterable[Holding], window: Window
) -> Iterator[tuple[float, float, Amounts, int]]:
    """For one node, each stretch in which it has jobs: its ends, what is free, and their number."""
    first, last = window
    changes: list[tuple[float, int, Amounts]] = []
    for start, end, _, amounts, _, _ in holdings:
        if (start := max(start, first)) < (end := min(end, last)):
            # Of a whole node the cores alone: they keep any job out, and memory may be unlimited.
            held = amounts or (capacity[CORES], 0.0, capacity[GPUS])
            changes += (start, 1, held), (end, -1, held)
    changes.sort()
    (cores, memory, gpus), jobs, since = capacity, 0, first
    for time, sign, held in changes:
        if jobs and since < time:
            yield since, time, (cores, memory, gpus), jobs
        since, jobs = time, jobs + sign
        cores, memory, gpus = cores - sign * held[0], memory - sign * held[1], gpus - sign * held[2]
        if not jobs:
            cores, memory, gpus = capacity


def has_room(free: Amounts, cores: float, memory: float, gpus: float = 0.0) -> bool:
    """As in the cluster, a node with no core left takes no job."""
    return (
        free[CORES] > _SLACK
        and cores <= free[CORES] + _SLACK
        and memory <= free[MEMORY] + _SLACK * memory
        and gpus <= free[GPUS] + _SLACK
    )


def by_node(holdings: Iterable[Holding], nodes: NodeSet) -> Mapping[int, list[Holding]]:
    found: dict[int, list[Holding]] = {node: [] for node in nodes}
    for holding in holdings:
        for node in holding.nodes:
            if node in found:
                found[node].append(holding)
    return found


def _stranded(
    kinds: Kinds, holdings: Sequence[Holding], window: Window, least: list[Amounts]
) -> float:
    """GPU-seconds idle on nodes whose jobs left too few cores or too little memory for any more."""
    with_gpus = (n for kind, n in zip(kinds.kinds, kinds.nodes, strict=True) if kind.gpus)
    total = 0.0
    for node, own in by_node(holdings, NodeSet.union_of(with_gpus)).items():
        capacity = kinds.capacities[kinds.of_node[node]]
        for start, end, free, _ in free_over_time(capacity, own, window):
            if free[GPUS] > _SLACK:
                for cores, memory, _ in least:
                    if has_room(free, cores, memory):
                        break
                else:
                    total += free[GPUS] * (end - start)
    return total
