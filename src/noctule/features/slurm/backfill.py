"""One cycle of `sched/backfill`: every tested job is planned, on whole nodes.

A plan matters only to the later jobs that have room now. So plans are made only as far as the next
such job, and only while they leave it a chance. The same jobs start as if all were made.
"""

from bisect import bisect_left, bisect_right
from collections import Counter
from collections.abc import Iterator
from functools import reduce
from math import inf
from operator import or_

from noctule.features.slurm.controller import Controller, Launcher
from noctule.features.slurm.request import Request
from noctule.model.masks import Mask
from noctule.model.units import MINUTE


class Plan:
    """The nodes that are planned for waiting jobs, from each time to the next."""

    def __init__(self, horizon: float) -> None:
        self._times, self._taken, self.horizon = [-inf], [0], horizon

    def add(self, start: float, end: float, nodes: Mask) -> None:
        if start < (end := min(end, self.horizon)):
            for at in range(self._cut(start), self._cut(end)):
                self._taken[at] |= nodes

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
        self._hopeless: set[tuple[object, ...]] = set()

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
        caps = given.bf_max_job_user, given.bf_max_job_part
        caps += given.bf_max_job_user_part, given.bf_max_job_assoc  # type: ignore[assignment]
        counts: Counter[object] = Counter()
        full: set[object] = set()
        for request in controller.queue.copy():
            association, partition = request.association, request.partition
            if (association, partition) in full or request.job not in waiting:
                continue
            if request.rules and controller.blocking(request):
                continue
            if any(caps):
                groups = association.user, partition, (association.user, partition), association
                capped = [(group, cap) for group, cap in zip(groups, caps, strict=True) if cap]
                if any(counts[group] >= cap for group, cap in capped):
                    full.add((association, partition))
                    continue
                for group, _ in capped:
                    counts[group] += 1
            yield request
            if (left := left - 1) <= 0:
                return

    def _room(self, request: Request) -> Mask:
        """The nodes on which it can start now, given the plans so far; none if too few."""
        controller = self._controller
        nodes = controller.selector.shares.fitting(request.shape) & controller.up
        if nodes.bit_count() < request.size:
            return 0
        now = controller.now
        nodes &= controller.usable(request, now)
        nodes = self._plan.left(nodes, now, now + request.seconds)[0]
        return nodes if nodes.bit_count() >= request.size else 0

    def _place(self, request: Request) -> Mask:
        """Plan a job that does not start now. Gives its nodes, or none if it gets no plan."""
        controller, plan, step = self._controller, self._plan, self._parameters.bf_resolution
        kind = request.shape, request.partition, request.size, request.seconds, request.reservation
        most = self._parameters.bf_max_job_array_resv
        if kind in self._hopeless or (request.array and self._tasks[request.array] >= most):
            return 0
        trial, seconds, rounded_down = controller.now, request.seconds, controller.site.rounded_down
        while trial <= plan.horizon:
            nodes, later = plan.left(controller.usable(request, trial), trial, trial + seconds)
            for each in controller.reservations:
                edge = each.start if each.name == request.reservation else each.end
                if trial < edge < later:
                    later = edge
            if nodes.bit_count() >= request.size:
                moment, fitting = controller.selector.will_run(request, nodes)
                if (start := max(moment[0], trial)) <= min(later, plan.horizon):
                    chosen = controller.selector.choose(request, fitting, moment)
                    begin, end = (rounded_down(time, step) for time in (start, start + seconds))
                    if not plan.taken(begin, end) & chosen:
                        plan.add(begin, end, chosen)
                        self._tasks[request.array] += 1
                        return chosen
                    later = start if start > trial else start + step
            trial = later
        self._hopeless.add(kind)
        return 0
