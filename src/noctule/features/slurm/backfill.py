"""One cycle of `sched/backfill`: every tested job is planned, on whole nodes.

A plan matters only to the later jobs that have room now. So plans are made only as far as the next
such job, and only while they leave it a chance. The same jobs start as if all were made.
"""

from bisect import bisect_left, bisect_right
from collections import Counter
from collections.abc import Iterator
from functools import reduce
from math import ceil, inf
from operator import or_

from noctule.features.slurm.cons_tres import time_of
from noctule.features.slurm.controller import Controller, Launcher
from noctule.features.slurm.request import Request
from noctule.features.slurm.site import Association, Partition
from noctule.model.masks import Mask
from noctule.model.units import MINUTE

_SPENT = [0]
_INSTANT = 1e-6
"""A plan that begins just as a job would end still keeps it out."""


class Plan:
    """The nodes that are planned for waiting jobs, from each time to the next."""

    def __init__(self, horizon: float) -> None:
        self._times, self._taken, self.horizon = [-inf], [0], horizon

    def add(self, start: float, end: float, nodes: Mask) -> bool:
        """Unless one of the nodes is planned for another job then."""
        if self.taken(start, end) & nodes:
            return False
        if start < (end := min(end, self.horizon)):
            first, last = self._cut(start), self._cut(end)
            self._taken[first:last] = map(nodes.__or__, self._taken[first:last])
        return True

    def taken(self, start: float, end: float) -> Mask:
        times = self._times
        return reduce(or_, self._taken[bisect_right(times, start) - 1 : bisect_left(times, end)], 0)

    def left(self, nodes: Mask, start: float, end: float) -> tuple[Mask, float]:
        """Those that are in no plan over this time, and when one of the others first comes back."""
        times, taken = self._times, self._taken
        first, last = bisect_right(times, start) - 1, bisect_right(times, end)
        excluded, comeback = 0, inf
        for at in range(first, min(last, len(times) - 1)):
            excluded |= taken[at]
            if excluded & nodes & ~taken[at + 1]:
                comeback = times[at + 1]
                excluded = reduce(or_, taken[at:last], excluded)
                break
        return nodes & ~excluded, comeback

    def _cut(self, time: float) -> int:
        at = bisect_left(self._times, time)
        if self._times[at : at + 1] != [time]:
            self._times.insert(at, time)
            self._taken.insert(at, self._taken[at - 1])
        return at


class Cycle:
    def __init__(self, controller: Controller, launcher: Launcher) -> None:
        self._controller, self._launcher = controller, launcher
        self._parameters = parameters = controller.site.parameters
        self._plan = Plan(controller.now + parameters.bf_window * MINUTE)
        self._tasks: Counter[str] = Counter()
        self._crowded_out: set[int] = set()
        self._trials: dict[int, float] = {}
        """For each kind of job, the trial times before this one have failed for one ahead."""

    def run(self) -> int:
        """Gives the number of jobs that it started."""
        controller, started, planned = self._controller, 0, 0
        ahead: list[Request] = []
        for request in self._tested():
            room = self._room(request)
            while room and planned < len(ahead):
                if room & self._place(ahead[planned]):
                    room = self._room(request)
                planned += 1
            if room and controller.try_start(request, room, self._launcher, True):
                started += 1
                if started == self._parameters.bf_max_job_start:
                    break
            else:
                ahead.append(request)
        return started

    def _tested(self) -> Iterator[Request]:
        controller, given = self._controller, self._parameters
        left, waiting = given.bf_max_job_test, controller.waiting
        room: dict[tuple[object, ...], list[float]] = {}
        """What each cap has left, in a list that the jobs under it share."""
        caps_of: dict[tuple[Association, Partition], list[list[float]]] = {}
        for request in controller.queue.copy():
            if (caps := caps_of.get(key := (request.association, request.partition))) is None:
                own = self._caps(request)
                caps = caps_of[key] = [room.setdefault(group, [cap]) for group, cap in own if cap]
            if _SPENT in caps or request.job not in waiting:
                continue
            if request.rules and controller.blocking(request):
                continue
            for each in caps:
                each[0] -= 1
            yield request
            if (left := left - 1) <= 0:
                return

    def _caps(self, request: Request) -> Iterator[tuple[tuple[object, ...], float]]:
        given, user, partition = self._parameters, request.association.user, request.partition
        yield (user,), ceil(given.bf_max_job_user)
        yield (partition,), ceil(given.bf_max_job_part)
        yield (user, partition), ceil(given.bf_max_job_user_part)
        yield (request.association,), ceil(given.bf_max_job_assoc)

    def _room(self, request: Request) -> Mask:
        """The nodes on which it can start now, given the plans so far; none if too few."""
        if request.kind in self._crowded_out:  # a cycle only ever takes room away
            return 0
        controller, now = self._controller, self._controller.now
        nodes = controller.selector.shares.fitting(request.shape) & controller.usable(request, now)
        if nodes.bit_count() >= request.size:
            nodes &= ~self._plan.taken(now, now + request.seconds + _INSTANT)
        if nodes.bit_count() >= request.size:
            return nodes
        self._crowded_out.add(request.kind)
        return 0

    def _place(self, request: Request) -> Mask:
        """Plan a job that does not start now. Gives its nodes, or none if it gets no plan."""
        controller, plan, step = self._controller, self._plan, self._parameters.bf_resolution
        if request.array and self._tasks[request.array] >= self._parameters.bf_max_job_array_resv:
            return 0
        selector, seconds, epoch = controller.selector, request.seconds, controller.site.epoch
        trial, chosen = self._trials.get(request.kind, controller.now), 0
        while trial <= plan.horizon:
            nodes, later = plan.left(controller.usable(request, trial), trial, trial + seconds)
            for each in controller.reservations:
                edge = each.start if each.name == request.reservation else each.end
                if trial < edge < later:
                    later = edge
            if nodes.bit_count() >= request.size:
                moment, fitting = selector.will_run(request, nodes)
                start = max(time_of(moment), trial)
                if start <= later and start <= plan.horizon:
                    chosen, end = selector.choose(request, fitting, moment), start + seconds
                    begin, end = start - (start + epoch) % step, end - (end + epoch) % step
                    if plan.add(begin, end, chosen):
                        self._tasks[request.array] += 1
                        break
                    chosen, later = 0, start if start > trial else start + step
            trial = later
        self._trials[request.kind] = trial
        return chosen
