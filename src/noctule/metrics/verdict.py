"""Why one job waited, as far as the tables of a finished run tell. No policy is asked."""

import re
from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import accumulate, pairwise
from math import inf, isnan
from typing import NamedTuple

from noctule.metrics.machine import count_over_time
from noctule.metrics.resources import Holding, by_node, free_over_time, has_room
from noctule.metrics.schedule import Columns, Window
from noctule.model.nodeset import NodeSet
from noctule.model.portions import Amounts, Kinds
from noctule.model.record import HELD_PERIODS, REJECTED_FOR

CAUSES = {
    "busy_nodes": "other jobs left too few nodes free",
    "down_nodes": "it would have fitted, but for nodes out of service",
    "earlier_jobs": "it fitted, while earlier jobs were waiting too",
    "held_back": "it fitted, and no earlier job waited: the policy or power kept it",
}
"""Each instant of a wait goes to the first of these that is true."""
SHORT_POOL = {"short_pool": "it had its nodes, but other jobs held too much of a pool"}
"""For a job that draws on a pool, this comes after the first two."""
ON_HOLD = {"on_hold": "it was held out of the queue by the policy, an agent or --defer"}
"""This comes before all others."""
_JUST_BEFORE = 0.01
"""Seconds. On Batsim, a start follows the end that allows it after a latency."""
_ROUNDING = 1e-5
"""Seconds. Result files round their times."""
_PERIOD = re.compile(r"(\d{1,20}(?:\.\d*)?):(\d{1,20}(?:\.\d*)?)")


@dataclass
class Other:
    """A job that bore on the wait, with the node-seconds that it held meanwhile."""

    job: str
    size: int
    submit: float
    start: float
    node_seconds: float


@dataclass
class Verdict:
    """Times are seconds. With several workloads, jobs are named as in `w1!7`.

    Attributes:
        wait: To the start of the last course; None for a job that never started.
        earlier_attempts: The part of `wait` in which the job ran, before it had to start again.
        waited_for: The rest of `wait`, by the keys of `CAUSES`.
        ahead: How many earlier jobs were still waiting once it was submitted.
        overtaken_by: The jobs submitted later that started while it was in the queue, the largest
            first.
        overtaken_by_peers: Likewise, those submitted at the same instant but queued behind it.
        in_the_way: The jobs that ran while other jobs left it too few nodes, the largest first.
        started_after: The jobs that ended as it started.
        rejected_for: The resource of which even the empty machine had too little.
        held_time: For how long the workload held it before `submit`.
    """

    job: str
    size: int
    limit: float
    submit: float
    state: str
    nodes: int
    wait: float | None = None
    earlier_attempts: float = 0.0
    waited_for: dict[str, float] = field(default_factory=lambda: dict.fromkeys(CAUSES, 0.0))
    ahead: int = 0
    overtaken_by: list[Other] = field(default_factory=list)
    overtaken_by_peers: list[Other] = field(default_factory=list)
    in_the_way: list[Other] = field(default_factory=list)
    started_after: list[str] = field(default_factory=list)
    rejected_for: str | None = None
    held_time: float = 0.0


class Sharing(NamedTuple):
    """Where a count of nodes says too little. `allowed` are the nodes that the job may use."""

    kinds: Kinds
    amounts: Sequence[Amounts | None]
    allowed: NodeSet


class _Run(NamedTuple):
    start: float
    end: float
    size: float
    nodes: str = ""


class _Stretches:
    """Rising, disjoint stretches of time."""

    def __init__(self, windows: list[Window]) -> None:
        self._starts, self._ends = [w[0] for w in windows], [w[1] for w in windows]
        self._before = [0.0, *accumulate(end - start for start, end in windows)]

    def __contains__(self, time: float) -> bool:
        at = bisect_right(self._starts, time)
        return at > 0 and time < self._ends[at - 1]

    def node_seconds(self, runs: list[_Run]) -> float:
        return sum(run.size * (self._until(run.end) - self._until(run.start)) for run in runs)

    def _until(self, time: float) -> float:
        at = bisect_right(self._ends, time)
        inside = at < len(self._starts) and time > self._starts[at]
        return self._before[at] + (time - self._starts[at] if inside else 0.0)


def wait_verdict(
    jobs: Columns,
    row: int,
    nodes: int,
    *,
    attempts: Columns | None = None,
    spans: Columns | None = None,
    sharing: Sharing | None = None,
    pools: Iterable[tuple[float, Sequence[float]]] = (),
) -> Verdict:
    """The verdict on the job in this row of a job table, on a machine of so many nodes.

    `attempts` and `spans` are the run's tables of those names, where it has them. Each of
    `pools` is its size, and every job's need.
    """
    names, submits = _names(jobs), list(jobs["submission_time"])
    size, limit, state = (
        list(jobs[name])[row]
        for name in ("requested_number_of_resources", "requested_time", "final_state")
    )
    submit, runs = submits[row], _runs(jobs, attempts)
    verdict = Verdict(names[row], int(size), limit if limit > 0 else inf, submit, state, nodes)
    if "held_time" in jobs:
        seconds = float(list(jobs["held_time"])[row] or 0)
        verdict.held_time = 0.0 if isnan(seconds) else seconds
    if REJECTED_FOR in jobs:
        verdict.rejected_for = list(jobs[REJECTED_FOR])[row] or None
    if not (own := runs.pop(row, None)):
        return verdict
    began = list(jobs["starting_time"])[row]  # attempts after that one only carry its work on
    own = own[:1] + [run for run in own[1:] if run.start <= began + _ROUNDING]
    start, waits, holds = own[-1].start, _waits(submit, own), held_periods(jobs)
    queued = _without(waits, holds.get(row, []))
    verdict.wait = start - submit
    verdict.earlier_attempts = sum(run.end - run.start for run in own[:-1])
    runs = {at: its for at, its in runs.items() if its[-1].end > submit and submits[at] <= start}
    earlier = [
        wait
        for at, its in runs.items()
        if (submits[at], at) < (submit, row)
        for wait in _without(_waits(submits[at], its), holds.get(at, []))
    ]
    verdict.ahead = sum(first <= submit < last for first, last in earlier)
    short = [
        window
        for total, needs in pools
        if needs[row]
        for window in _above(runs, needs, total * (1 + 1e-9) - needs[row])
    ]
    sizes = {at: int(its[0].size) for at, its in runs.items()}
    if sharing:
        held, down = _without_room(sharing, row, runs, spans, (submit, start))
        nodes, runs = len(sharing.allowed), _on_allowed(sharing, runs)
    else:
        held, down = [run for its in runs.values() for run in its], _outages(spans)
    by_cause = _by_cause(queued, nodes - verdict.size, held, down, short, earlier)
    if row in holds and (on_hold := _without(waits, queued)):
        verdict.waited_for = dict.fromkeys(ON_HOLD, 0.0) | verdict.waited_for
        by_cause |= dict.fromkeys(ON_HOLD, on_hold)
    for cause, windows in by_cause.items():
        verdict.waited_for[cause] = sum(last - first for first, last in windows)

    waiting, blocked = _Stretches(queued), _Stretches(by_cause["busy_nodes"])
    for at, its in runs.items():
        facts = names[at], sizes[at], submits[at], its[0].start
        if (submits[at], at) > (submit, row) and any(run.start in waiting for run in its):
            group = verdict.overtaken_by if submits[at] > submit else verdict.overtaken_by_peers
            group.append(Other(*facts, waiting.node_seconds(its)))
        if (node_seconds := blocked.node_seconds(its)) > 0:
            verdict.in_the_way.append(Other(*facts, node_seconds))
        if any(run.start < start and 0 <= start - run.end <= _JUST_BEFORE for run in its):
            verdict.started_after.append(names[at])
    for group in verdict.overtaken_by, verdict.overtaken_by_peers, verdict.in_the_way:
        group.sort(key=lambda other: -other.node_seconds)
    return verdict


def held_periods(jobs: Columns) -> dict[int, list[Window]]:
    """Row -> when a scheduler held that job."""
    cells = enumerate(jobs[HELD_PERIODS]) if HELD_PERIODS in jobs else ()
    return {
        row: [(float(start), float(end)) for start, end in _PERIOD.findall(cell)]
        for row, cell in cells
        if isinstance(cell, str)
    }


def _without(windows: list[Window], gaps: list[Window]) -> list[Window]:
    """A sliver that only the rounding of times leaves is dropped."""
    for first, last in gaps:
        parts = ((s, e) for a, b in windows for s, e in ((a, min(b, first)), (max(a, last), b)))
        windows = [(start, end) for start, end in parts if end - start > _ROUNDING]
    return windows


def _keys(table: Columns) -> list[tuple[str, str]]:
    return list(zip(table["workload_name"], map(str, table["job_id"]), strict=True))


def _names(jobs: Columns) -> list[str]:
    several = len(set(jobs["workload_name"])) > 1
    return [f"{workload}!{job}" if several else job for workload, job in _keys(jobs)]


def _runs(jobs: Columns, attempts: Columns | None) -> dict[int, list[_Run]]:
    """Row -> its attempts in order. Best-effort tasks, which give way to jobs, have no row."""
    rows = {key: row for row, key in enumerate(_keys(jobs))}
    table = jobs if attempts is None else attempts
    columns = (
        table[name]
        for name in ("starting_time", "finish_time", "proc_alloc", "allocated_resources")
    )
    runs = defaultdict(list)
    for key, start, end, size, nodes in zip(_keys(table), *columns, strict=True):
        if key in rows and not isnan(start):
            runs[rows[key]].append(_Run(start, end, size, nodes))
    return {row: sorted(its) for row, its in runs.items()}


def _waits(submit: float, runs: list[_Run]) -> list[Window]:
    since = [submit, *(run.end for run in runs[:-1])]
    return [(time, run.start) for time, run in zip(since, runs, strict=True) if time < run.start]


def _on_allowed(sharing: Sharing, runs: dict[int, list[_Run]]) -> dict[int, list[_Run]]:
    """The attempts on nodes that the job may use, each sized by its dominant share of those."""
    found = defaultdict(list)
    for row, its in runs.items():
        for run in its:
            if nodes := NodeSet(run.nodes) & sharing.allowed:
                size = sharing.kinds.weights(nodes, sharing.amounts[row]).dominant
                found[row].append(run._replace(size=size))
    return found


def _without_room(
    sharing: Sharing, row: int, runs: dict[int, list[_Run]], spans: Columns | None, window: Window
) -> tuple[list[_Run], list[_Run]]:
    """When each allowed node lacked room for the job, because of jobs and because of outages."""
    kinds, amounts, allowed = sharing

    def lacking(holdings: list[Holding]) -> Iterator[_Run]:
        for node, own in by_node(holdings, allowed).items():
            capacity, need = kinds.capacities[kinds.of_node[node]], amounts[row]
            for start, end, free, _ in free_over_time(capacity, own, window):
                if need is None or not has_room(free, *need):
                    yield _Run(start, end, 1)

    held = [
        Holding(run.start, run.end, NodeSet(run.nodes), amounts[at])
        for at, its in runs.items()
        for run in its
    ]
    busy, down = list(lacking(held)), [Holding(*span, None) for span in _down_spans(spans)]
    return busy, [*lacking(held + down), *(run._replace(size=-1) for run in busy)] if down else []


def _above(runs: dict[int, list[_Run]], needs: Sequence[float], level: float) -> Iterator[Window]:
    """When running jobs held more of a pool than this."""
    rows = [(run.start, run.end, needs[at]) for at, its in runs.items() for run in its]
    times, levels = count_over_time(*([row[at] for row in rows] for at in range(3)))
    return (window for window, held in zip(pairwise(times), levels, strict=False) if held > level)


def _down_spans(spans: Columns | None) -> Iterator[tuple[float, float, NodeSet]]:
    if spans is not None:
        names = "starting_time", "finish_time", "allocated_resources", "kind"
        for start, end, nodes, kind in zip(*(spans[name] for name in names), strict=True):
            if kind == "down":
                yield start, end, NodeSet(nodes)


def _outages(spans: Columns | None) -> list[_Run]:
    """A node that is down for two reasons at once counts once."""
    changes: dict[float, Counter[int]] = defaultdict(Counter)
    for start, end, nodes in _down_spans(spans):
        changes[start].update(nodes)
        changes[end].subtract(nodes)
    down: Counter[int] = Counter()
    outages = []
    for start, end in pairwise(sorted(changes)):
        down += changes[start]
        outages.append(_Run(start, end, len(down)))
    return outages


def _by_cause(
    waits: list[Window],
    spare: int,
    held: list[_Run],
    down: list[_Run],
    short: list[Window],
    earlier: list[Window],
) -> dict[str, list[Window]]:
    """Split the waits of a job that fits while no more than `spare` nodes are taken."""
    counted = [[run[:3] for run in runs] for runs in (held, down)]
    counted += [[(*window, 1) for window in windows] for windows in (short, earlier, waits)]
    changes: dict[float, list[float]] = defaultdict(lambda: [0] * len(counted))
    for which, stretches in enumerate(counted):
        for start, end, amount in stretches:
            changes[start][which] += amount
            changes[end][which] -= amount
    causes = list(CAUSES)
    causes[2:2] = SHORT_POOL
    found: dict[str, list[Window]] = {cause: [] for cause in CAUSES}
    levels = [0.0] * len(counted)
    for start, end in pairwise(sorted(changes)):
        levels = [level + change for level, change in zip(levels, changes[start], strict=True)]
        busy, out, lacking, queued, waiting = levels
        if waiting:
            truths = [busy > spare, busy + out > spare, lacking > 0, queued > 0, True]
            found.setdefault(causes[truths.index(True)], []).append((start, end))
    return found
