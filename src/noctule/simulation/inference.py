"""The machine that a log shows, where nobody describes it. These rules are our own.

A log shows only what was used, so each figure is a lower bound on the real one.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from functools import cache
from heapq import heapify, heapreplace
from itertools import accumulate
from math import ceil
from operator import attrgetter

from noctule.formats.named_nodes import Node, names_in
from noctule.formats.node_lists import MAX_NAMES, expand
from noctule.model.errors import InputError
from noctule.model.needs import WHOLE, Needs
from noctule.model.workload import JobSpec, Workload
from noctule.simulation.bad_jobs import BadJobError

_ROUNDING = 1.0
"""Seconds by which a job may seem to overlap the next one on its nodes."""
_NODE_SIZED = 16
"""Cores from which a job's share may well be a whole node."""
_TIMES_FULL = 3
_MOST_STAYS = 1_000_000
"""Of a job on a node. Before the last so many, only one job of each shape is looked at."""
_OVERLAPPING = 1.5
"""Partitions share nodes if their own peaks add up to this many times the machine's."""

_Stay = tuple[float, float]


def nodes_from_lists(log: Workload) -> dict[str, Node]:
    """Each node that the log names, with the most that it or its like ever held at once."""
    by_list: dict[str, list[JobSpec]] = defaultdict(list)
    budget, shapes = _MOST_STAYS, set()
    for job in reversed(log.detailed):
        if job.recorded_nodes:
            shape = job.needs, job.partition, job.size
            if (budget := budget - job.size) >= 0 or shape not in shapes:
                by_list[job.recorded_nodes].append(job)
                shapes.add(shape)
    if not by_list or any(text.endswith("+") for text in by_list):  # or sacct cut them short
        return {}
    on_node: dict[str, list[JobSpec]] = defaultdict(list)
    for text, jobs in by_list.items():
        try:
            for name in dict.fromkeys(expand(text)):
                on_node[name] += jobs
        except ValueError as error:
            raise BadJobError(f"{error}.", jobs[-1].id, text) from None
        if len(on_node) > MAX_NAMES:
            raise InputError(f"{log.name}: names more than {MAX_NAMES:,} nodes; add --platform.")
    split = cache(names_in)
    unplaced = {p for job in log.jobs for p in split(job.partition or "")}
    seen = {name: _seen_on(jobs, split) for name, jobs in on_node.items()}
    unplaced -= {partition for node, _ in seen.values() for partition in node.partitions}

    families: dict[object, list[str]] = defaultdict(list)
    for name in sorted(seen, key=_by_number):
        node = seen[name][0]
        families[re.sub(r"\d+", "", name), node.partitions, bool(node.gpus)].append(name)
    nodes: dict[str, Node] = {}
    for names in families.values():
        most = max(seen[name][0].cores for name in names)
        kinds: dict[int, list[str]] = defaultdict(list)
        for name in names:  # a node that was often full at a lower level is a smaller one
            node, times = seen[name]
            is_smaller = times >= _TIMES_FULL and 2 * node.cores >= most
            kinds[node.cores if is_smaller else most].append(name)
        for cores, alike in kinds.items():
            own = [seen[name][0] for name in alike]
            types = sorted({kind for node in own for kind in names_in(node.gpu_type)})
            node = Node(
                cores,
                max(node.memory or 0 for node in own) or None,
                max(node.gpus for node in own),
                ",".join(types),
                partitions=(*own[0].partitions, *sorted(unplaced)),
            )
            nodes |= dict.fromkeys(alike, node)
    return {name: nodes[name] for name in sorted(nodes, key=_by_number)}


def shares_unstated(log: Workload) -> bool:
    """Whether jobs that state no need were on one node at once, and so cannot have had it whole."""
    on_node: dict[str, list[JobSpec]] = defaultdict(list)
    for job in log.detailed:
        if job.recorded_nodes and job.size == 1 and not any(_needs(job)[:3]):
            on_node[job.recorded_nodes].append(job)
    return any(peak(jobs, lambda _: 1) > 1 for jobs in on_node.values())


def resized(nodes: Iterable[Node], size: int) -> list[Node]:
    """`size` nodes, with each kind in about its present share, and at least once."""
    present = Counter(nodes)
    kinds, counts = list(present), [1] * len(present)
    claims = [(1.5 / present[kind], at) for at, kind in enumerate(kinds)]
    heapify(claims)
    for _ in range(size - len(kinds)):  # highest averages, so that no kind shrinks as size grows
        counts[at := claims[0][1]] += 1
        heapreplace(claims, ((counts[at] + 0.5) / present[kinds[at]], at))
    return [kind for kind, count in zip(kinds, counts, strict=True) for _ in range(count)]


def equal_node(jobs: Sequence[JobSpec], size: int | None) -> Node:
    """A node that holds each job, and of which `size` hold what ran at once.

    Its memory has no limit, since the largest request says little about it.
    """
    asked = {job.needs for job in jobs if job.needs} or {WHOLE}
    cores, gpus = max(needs.cores for needs in asked), max(needs.gpus for needs in asked)
    if size and not _largest_takes_a_node(jobs, cores):
        cores = max(cores, peak(jobs, _total("cores")) / size)
        gpus = gpus and max(gpus, peak(jobs, _total("gpus")) / size)
    return Node(max(_whole(cores), 1), None, _whole(gpus))


def nodes_from_peaks(jobs: Sequence[JobSpec], given: Callable[[Node], Node]) -> list[Node]:
    """The fewest nodes that hold what ran at once. Empty if the log records no start.

    Args:
        given: Puts in a node what the user said of it.
    """
    if not any(map(_stay, jobs)):
        return []

    def enough(jobs: Sequence[JobSpec], *partitions: str) -> list[Node]:
        node = given(equal_node(jobs, None))._replace(partitions=partitions)
        sizes = node.cores, node.memory, node.gpus
        count = max(
            max(job.size for job in jobs),
            *(peak(jobs, _nodes_filled(at, has)) for at, has in enumerate(sizes) if has),
        )
        if count > MAX_NAMES:
            raise InputError(
                f"the log's peak is past the limit of {MAX_NAMES:,} nodes; add --nodes N, or "
                "--cores-per-node C if its sizes count processors."
            )
        return [node] * _whole(count)

    together = enough(jobs)
    by_partition: dict[str, list[JobSpec]] = defaultdict(list)
    for job in jobs:
        by_partition[(job.partition or "").partition(",")[0]].append(job)
    if len(by_partition) == 1 or "" in by_partition:
        return together
    apart = [node for name, own in sorted(by_partition.items()) for node in enough(own, name)]
    cores = attrgetter("cores")
    overlap = sum(map(cores, apart)) > _OVERLAPPING * sum(map(cores, together))
    return together if overlap else apart


def peak(jobs: Iterable[JobSpec], amount: Callable[[JobSpec], float]) -> float:
    """The most that the jobs held at once, by their recorded starts."""
    return max(_levels(jobs, amount), default=0.0)


def _levels(jobs: Iterable[JobSpec], amount: Callable[[JobSpec], float]) -> list[float]:
    steps = []
    for job in jobs:
        if (held := amount(job)) and (stay := _stay(job)):
            steps += [(stay[0], held), (stay[1], -held)]
    return list(accumulate(step for _, step in sorted(steps)))


def _stay(job: JobSpec) -> _Stay | None:
    if job.recorded_wait is None or not (runtime := job.runtime):
        return None
    start = job.recorded_start
    return start, start + runtime - min(_ROUNDING, runtime / 2)


def _seen_on(jobs: list[JobSpec], split: Callable[[str], tuple[str, ...]]) -> tuple[Node, int]:
    """The most that one node held, and how many times its cores reached that."""
    asked = set(map(_needs, jobs))
    levels = _levels(jobs, lambda job: _needs(job).cores)
    cores = max(*levels, *(needs.cores for needs in asked), 1)
    memory, gpus = max(needs.memory for needs in asked), max(needs.gpus for needs in asked)
    memory = memory and max(memory, peak(jobs, lambda job: _needs(job).memory))
    gpus = gpus and max(gpus, peak(jobs, lambda job: _needs(job).gpus))
    types = {needs.gpu_type for needs in asked if needs.gpu_type and "|" not in needs.gpu_type}
    # A job that names several partitions does not tell in which of them it ran.
    named = {split(text) for text in {job.partition for job in jobs} if text}
    sure = {names[0] for names in named if len(names) == 1}
    sure.update(*(names for names in named if sure.isdisjoint(names)))
    node = Node(_whole(cores), ceil(memory), _whole(gpus), ",".join(types), (), tuple(sorted(sure)))
    return node, sum(level > cores - 1e-6 for level in levels)


def _largest_takes_a_node(jobs: Sequence[JobSpec], cores: float) -> bool:
    """If so, a peak above the machine means that the user tries a smaller machine."""
    largest = [job for job in jobs if _needs(job).cores == cores]
    signs = len(largest) == len(jobs), any(job.size > 1 for job in largest), cores >= _NODE_SIZED
    return sum(signs) >= 2 or any(_needs(job).is_whole for job in largest)


def _total(resource: str) -> Callable[[JobSpec], float]:
    return lambda job: job.size * float(getattr(_needs(job), resource))


def _nodes_filled(at: int, has: float) -> Callable[[JobSpec], float]:
    return lambda job: (
        job.size * (1.0 if _needs(job).is_whole else min(_needs(job)[:3][at] / has, 1))
    )


def _needs(job: JobSpec) -> Needs:
    return job.needs or WHOLE


def _whole(amount: float) -> int:
    return ceil(amount - 1e-6)


def _by_number(name: str) -> str:
    return re.sub(r"\d+", lambda digits: digits[0].zfill(20), name)
