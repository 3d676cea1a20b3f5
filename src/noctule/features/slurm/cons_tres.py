"""`select/cons_tres`: which nodes a job gets, and when it expects that a job will fit."""

from bisect import bisect_left, bisect_right, insort
from collections import defaultdict
from dataclasses import dataclass, field
from itertools import accumulate
from math import inf
from operator import or_
from typing import NamedTuple, TypeAlias

from noctule.core.shares import Shares
from noctule.features.slurm.request import Request
from noctule.features.slurm.site import Site
from noctule.model.masks import Mask, members, nodes_of

Moment: TypeAlias = tuple[float, int]
"""The expected end of a running job, and its number: Slurm orders equal ends by submission."""
NOW: Moment = (-inf, 0)
_NEVER: Moment = (inf, 0)
_FIRST_WINDOW = 30.0
_SLACK = 1 - 1e-9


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
        self._ends: list[Moment] = []
        self._masks: list[Mask] = []
        self._on_node: list[list[Running]] = [[] for _ in range(self._size)]
        self._futures: list[_Future | None] = [None] * self._size
        self._readiness: dict[int, _Readiness] = {}
        self._epoch = site.epoch

    def occupy(self, request: Request, nodes: Mask, end: float) -> Running:
        running = Running((end, request.job.number), nodes, request)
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

    def choose(self, request: Request, fitting: Mask, moment: Moment = NOW) -> Mask:
        """Best fit among runs of neighbours, from the lowest Weight. Enough nodes must fit."""
        chosen, missing = 0, request.size
        for equals in self._by_weight:
            if (count := (nodes := fitting & equals).bit_count()) <= missing:
                chosen, missing = chosen | nodes, missing - count
                if missing:
                    continue
                break
            edges = iter(nodes_of(nodes).bounds)
            runs = {low: self._usable(request, range(low, next(edges)), moment) for low in edges}
            while missing:
                if enough := [low for low, cpus in runs.items() if len(cpus) >= missing]:
                    low = min(enough, key=lambda low: sum(runs[low]))
                else:
                    low = max(runs, key=lambda low: sum(runs[low]))
                cpus = runs.pop(low)
                if request.size == 1:
                    return 1 << low + cpus.index(min(cpus))
                taken = min(missing, len(cpus))
                chosen, missing = chosen | ((1 << taken) - 1) << low, missing - taken
            break
        return chosen

    def will_run(self, request: Request, nodes: Mask) -> tuple[Moment, Mask]:
        """When the job fits on these nodes, and which then have room; none if it never does.

        As in Slurm, the running jobs are released in batches that span ever longer windows.
        """
        if (fitting := self.shares.fitting(request.shape) & nodes).bit_count() >= request.size:
            return NOW, fitting
        ready, ends, masks = self._ready(request), self._ends, self._masks
        count, window, base, at = len(ends), _FIRST_WINDOW, None, 0
        while at < count:
            last = at - 1
            while at < count and not masks[at] & nodes:
                at += 1
            if at < count and base is None:
                base = ends[at][0] + -(ends[at][0] + self._epoch) % _FIRST_WINDOW
            if at < count and base is not None:
                last, at = at, max(at, bisect_left(ends, (base + window, inf)) - 1)
                while at < count and not masks[at] & nodes:
                    at += 1
                last = next(i for i in range(min(at, count - 1), last - 1, -1) if masks[i] & nodes)
                at += 1
                window *= 2
                while at < count and ends[at][0] > base + window:
                    window *= 2
                fitting = ready.nodes[bisect_right(ready.moments, ends[last]) - 1] & nodes
                if fitting.bit_count() >= request.size:
                    return ends[last], fitting
        return _NEVER, 0

    def _change(self, node: int, request: Request, sign: int) -> None:
        self.shares.add(node, sign * (request.shape.need or self.shares.capacity[node]))
        self._futures[node] = None

    def _usable(self, request: Request, nodes: range, moment: Moment) -> list[float]:
        if request.needs.gpus:
            return [1.0] * len(nodes)
        futures, per_cpu, usable = self._futures, request.memory_per_cpu, []
        for node in nodes:
            moments, free = futures[node] or self._future(node)
            cores, memory, _ = free[bisect_right(moments, moment) - 1]
            usable.append(min(cores, memory // per_cpu) if per_cpu else cores)
        return usable

    def _future(self, node: int) -> _Future:
        """Worked back from the empty node, so that no rounding error builds up."""
        kinds = self.shares.layout.kinds
        cores, memory, gpus = next(kind for kind in kinds if kinds[kind] >> node & 1)[:3]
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
