"""`select/cons_tres`: which nodes a job gets, and when it expects that a job will fit."""

from bisect import bisect_left, bisect_right, insort
from collections import defaultdict
from dataclasses import dataclass, field
from itertools import accumulate
from operator import itemgetter, or_
from typing import NamedTuple, TypeAlias

from noctule.core.shares import Shares
from noctule.features.slurm.request import Request
from noctule.features.slurm.site import Site
from noctule.model.masks import Mask, members

Moment: TypeAlias = int
"""A running job's expected end, above its number: Slurm orders equal ends by submission."""
NOW: Moment = -1 << 100
_NEVER: Moment = 1 << 100
_LAST_NUMBER = 2**28 - 1
_FIRST_WINDOW = 30.0
_SLACK = 1 - 1e-9


def _moment(time: float, number: int) -> Moment:
    return round(time * 1000) << 28 | number


def time_of(moment: Moment) -> float:
    return (moment >> 28) / 1000


class Running(NamedTuple):
    end: Moment
    nodes: Mask
    request: Request


class _Future(NamedTuple):
    """Of one node: from each moment on, its free cores, memory and GPUs."""

    moments: list[Moment]
    free: list[tuple[float, float, float]]


@dataclass(slots=True)
class _Readiness:
    """For one need: when each node has room, and from each such moment on all those that have."""

    by_node: list[Moment]
    seen: int = -1
    moments: list[Moment] = field(default_factory=list)
    nodes: list[Mask] = field(default_factory=list)


class Selector:
    def __init__(self, site: Site) -> None:
        self.shares = Shares(site.layout)
        self._by_weight, self._size = site.by_weight, site.layout.size
        self._ends, self._masks = [_NEVER], [-1]
        """Of the running jobs, by their ends. The last entry stops every search."""
        self._empty = [(0.0, 0.0, 0.0)] * self._size
        for kind, nodes in site.layout.kinds.items():
            for node in members(nodes):
                self._empty[node] = kind[:3]
        self._on_node: list[list[Running]] = [[] for _ in range(self._size)]
        self._futures: list[_Future | None] = [None] * self._size
        self._readiness: dict[int, _Readiness] = {}
        self._epoch = site.epoch

    def occupy(self, request: Request, nodes: Mask, end: float) -> Running:
        running = Running(_moment(end, request.job.number), nodes, request)
        at = bisect_left(self._ends, running.end)
        self._ends.insert(at, running.end)
        self._masks.insert(at, nodes)
        for node in members(nodes):
            insort(self._on_node[node], running)
            self._change(node, request, -1)
        return running

    def vacate(self, running: Running) -> None:
        at = bisect_left(self._ends, running.end)
        del self._ends[at], self._masks[at]
        for node in members(running.nodes):
            self._on_node[node].remove(running)
            self._change(node, running.request, 1)

    def free_cores(self, node: int) -> float:
        return (self._futures[node] or self._future(node)).free[0][0]

    def choose(self, request: Request, fitting: Mask, moment: Moment = NOW) -> Mask:
        """Best fit among runs of neighbours, from the lowest Weight. Enough nodes must fit."""
        chosen, missing = 0, request.size
        for equals in self._by_weight:
            if not (nodes := fitting & equals):
                continue
            if (count := nodes.bit_count()) <= missing:
                chosen, missing = chosen | nodes, missing - count
                if missing:
                    continue
                break
            runs = self._runs(request, nodes, moment)
            if request.size == 1:
                _, low, cpus = min(runs)
                return 1 << low + cpus.index(min(cpus))
            while missing:
                enough = [run for run in runs if len(run[2]) >= missing]
                runs.remove(best := min(enough) if enough else max(runs, key=itemgetter(0)))
                low, taken = best[1], min(missing, len(best[2]))
                chosen, missing = chosen | ((1 << taken) - 1) << low, missing - taken
            break
        return chosen

    def will_run(self, request: Request, nodes: Mask) -> tuple[Moment, Mask]:
        """When the job fits on these nodes, and which then have room; none if it never does.

        As in Slurm, the running jobs are released in batches that span ever longer windows.
        """
        if (fitting := self.shares.fitting(request.shape) & nodes).bit_count() >= request.size:
            return NOW, fitting
        ready, ends, masks, size = self._ready(request), self._ends, self._masks, request.size
        count, at = len(ends) - 1, 0
        while not masks[at] & nodes:
            at += 1
        first = time_of(ends[at])
        base = _moment(first + -(first + self._epoch) % _FIRST_WINDOW, _LAST_NUMBER)
        window = _moment(_FIRST_WINDOW, 0)
        while at < count:
            last = at
            if (edge := bisect_right(ends, base + window) - 1) > at:
                at = edge
                while not masks[at] & nodes:
                    at += 1
                last = at if at < count else edge
                while not masks[last] & nodes:
                    last -= 1
            fitting = ready.nodes[bisect_right(ready.moments, ends[last]) - 1] & nodes
            if fitting.bit_count() >= size:
                return ends[last], fitting
            if (at := at + 1) >= count:
                break
            window *= 2
            while ends[at] > base + window:
                window *= 2
            while not masks[at] & nodes:
                at += 1
        return _NEVER, 0

    def _change(self, node: int, request: Request, sign: int) -> None:
        self.shares.add(node, sign * (request.shape.need or self.shares.capacity[node]))
        self._futures[node] = None

    def _runs(
        self, request: Request, nodes: Mask, moment: Moment
    ) -> list[tuple[float, int, list[float]]]:
        """Each run of neighbours: its usable CPUs, its first node, and those of each node."""
        futures, per_cpu, runs = self._futures, request.memory_per_cpu, []
        counts_cpus, edges = not request.needs.gpus, nodes ^ nodes << 1
        while edges:
            edges ^= 1 << (high := edges.bit_length() - 1)
            edges ^= 1 << (low := edges.bit_length() - 1)
            usable = [] if counts_cpus else [1.0] * (high - low)
            for node in range(low, high) if counts_cpus else ():
                moments, free = futures[node] or self._future(node)
                cores, memory, _ = free[bisect_right(moments, moment) - 1]
                usable.append(min(cores, memory // per_cpu) if per_cpu else cores)
            runs.append((sum(usable), low, usable))
        return runs[::-1]

    def _future(self, node: int) -> _Future:
        """Worked back from the empty node, so that no rounding error builds up."""
        cores, memory, gpus = self._empty[node]
        free = [(cores, memory, gpus)]
        for running in reversed(self._on_node[node]):
            needs = running.request.needs
            cores = 0.0 if needs.is_whole else cores - needs.cores
            memory, gpus = memory - needs.memory, gpus - needs.gpus
            free.append((cores, memory, gpus))
        moments = [NOW, *(running.end for running in self._on_node[node])]
        self._futures[node] = future = _Future(moments, free[::-1])
        return future

    def _ready(self, request: Request) -> _Readiness:
        shares, need = self.shares, request.shape.need
        if (ready := self._readiness.get(need)) is None:
            if len(self._readiness) > 1000:  # keeps memory flat on a log of many needs
                self._readiness.clear()
            ready = self._readiness[need] = _Readiness([NOW] * self._size)
        if ready.seen == shares.changes:
            return ready
        cores, memory, gpus = (amount * _SLACK for amount in request.needs[:3])
        changed = shares.changed_since(ready.seen)
        for node in range(self._size) if changed is None else set(changed):
            moments, free = self._futures[node] or self._future(node)
            ready.by_node[node] = moments[-1]
            for moment, left in zip(moments, free, strict=True) if need else ():
                if left[0] > cores and left[1] >= memory and left[2] >= gpus:
                    ready.by_node[node] = moment
                    break
        groups: dict[Moment, Mask] = defaultdict(int, {NOW: 0})
        for node, moment in enumerate(ready.by_node):
            groups[moment] |= 1 << node
        ready.seen, ready.moments = shares.changes, sorted(groups)
        ready.nodes = list(accumulate(map(groups.__getitem__, ready.moments), or_))
        return ready
