"""The state of Slurm's controller, and its main scheduler. It knows no clock and no simulator."""

from bisect import bisect_left, insort
from collections import Counter
from operator import attrgetter
from typing import Protocol

from noctule.features.slurm.cons_tres import Running, Selector
from noctule.features.slurm.limits import Limits
from noctule.features.slurm.priority import Priorities
from noctule.features.slurm.request import Request, requests_of
from noctule.features.slurm.site import Partition, Site
from noctule.model.job import Job
from noctule.model.masks import Mask

_KEY = attrgetter("key")


class Launcher(Protocol):
    """Carries out what a pass decides."""

    def open_to(self, request: Request) -> Mask:
        """The nodes on which the world lets the job start now."""

    def launch(self, request: Request, nodes: Mask, backfilled: bool) -> None:
        """Start the job, and have the controller `withdraw` and `occupy` it."""

    def explain(self, request: Request, reason: str) -> None: ...


class Controller:
    """
    Attributes:
        queue: In Slurm's order, once `advance` has been called.
        up: The nodes that take new jobs.
        reservations: Those that have not ended.
    """

    def __init__(self, site: Site, calculated: float = 0.0) -> None:
        """`calculated` is a time, not after the first event, at which priorities were computed."""
        self.site, self.selector, self.limits = site, Selector(site), Limits(site)
        self.priorities = site.weights and Priorities(site, site.weights, calculated)
        self.now = self._ranked = calculated
        self.queue: list[Request] = []
        self.waiting: dict[Job, list[Request]] = {}
        self.running: dict[Job, Running] = {}
        self.up = (1 << site.layout.size) - 1
        self.reservations = list(site.reservations)
        self._kinds: dict[tuple[object, ...], int] = {}
        self._in_partition: Counter[Partition] = Counter()

    def requests_of(self, job: Job) -> list[Request]:
        requests = requests_of(job, self.selector.shares.shape_of(job), self.site)
        for request in requests:
            kind = request.needs, request.partition, request.size, request.seconds
            request.kind = self._kinds.setdefault((*kind, request.reservation), len(self._kinds))
            request.rules = self.limits.rules_for(request)
            request.fixed_priority = self.priorities.fixed(request) if self.priorities else 0.0
        return requests

    def advance(self, now: float) -> bool:
        """Move the clock. Tells whether new priorities have changed the order."""
        self.now = now
        if self.reservations:
            self.reservations = [each for each in self.reservations if each.end > now]
        if not (priorities := self.priorities):
            return False
        priorities.usage.advance(now)
        if priorities.usage.time == self._ranked:
            return False
        self._ranked, before = priorities.usage.time, self.queue.copy()
        priorities.recalculate()
        for request in before:
            key = request.key
            request.key = (key[0], key[1], -priorities.of(request), key[3], key[4])
        self.queue.sort(key=_KEY)
        return self.queue != before

    def enqueue(self, requests: list[Request]) -> None:
        for at, request in enumerate(requests):
            priority = self.priorities.of(request) if self.priorities else 0
            first = request.job.priority, not request.reservation
            request.key = (first, -request.partition.tier, -priority, request.arrival, at)
        self.restore(requests)

    def restore(self, requests: list[Request]) -> None:
        """Put a job in the queue, at the places that its requests hold."""
        self.waiting[requests[0].job] = requests
        for request in requests:
            insort(self.queue, request, key=_KEY)
            self._in_partition[request.partition] += 1

    def withdraw(self, job: Job) -> list[Request]:
        requests = self.waiting.pop(job, [])
        for request in requests:
            del self.queue[bisect_left(self.queue, request.key, key=_KEY)]
            self._in_partition[request.partition] -= 1
        return requests

    def begin(self, request: Request, nodes: Mask, end: float) -> None:
        """`occupy`, and charge for it."""
        self.occupy(request, nodes, end)
        self.limits.count_submitted(request, 1)
        if self.priorities:
            self.priorities.usage.started(request, self.now)

    def end(self, job: Job, now: float) -> None:
        self.limits.count_submitted(request := self.vacate(job), -1)
        if self.priorities:
            self.priorities.usage.ended(request, now)

    def occupy(self, request: Request, nodes: Mask, end: float) -> None:
        self.running[request.job] = self.selector.occupy(request, nodes, end)
        self.limits.count_running(request, nodes, 1)

    def vacate(self, job: Job) -> Request:
        self.selector.vacate(running := self.running.pop(job))
        self.limits.count_running(running.request, running.nodes, -1)
        return running.request

    def usable(self, request: Request, start: float) -> Mask:
        """The nodes that reservations and downtime leave to the job if it starts then.

        A job whose own reservation is over runs like any other.
        """
        nodes, end, is_early = request.allowed & self.up, start + request.seconds, False
        for each in self.reservations:
            if each.end <= start:
                continue
            if each.name == request.reservation:
                if each.start <= start:
                    return request.allowed & self.up & each.nodes
                is_early = True
            elif each.start < end:
                nodes &= ~each.nodes
        return 0 if is_early else nodes

    def blocking(self, request: Request) -> str | None:
        if not request.rules:
            return None
        return self.limits.blocking(request, self.selector.shares.fitting(request.shape))

    def try_start(self, request: Request, nodes: Mask, launcher: Launcher, backfill: bool) -> bool:
        nodes &= self.selector.shares.fitting(request.shape)
        if nodes.bit_count() < request.size:
            return False
        nodes = self.limits.narrowed(request, nodes & launcher.open_to(request))
        if nodes.bit_count() < request.size:
            return False
        launcher.launch(request, self.selector.choose(request, nodes), backfill)
        return True

    def main_pass(self, launcher: Launcher, depth: int | None = None) -> None:
        """Start jobs in order. The first that lacks resources closes its partition."""
        closed: set[object] = set()
        withdrawn = 0
        for request in self.queue[:depth]:
            partition = request.partition
            if partition in closed or request.job not in self.waiting:
                continue
            if limit := self.blocking(request):
                launcher.explain(request, f"it would exceed the limit {limit}")
                continue
            reservation = request.reservation
            if reservation and not any(each.name == reservation for each in self.reservations):
                reservation = ""
            if reservation in closed:
                continue
            if self.try_start(
                request, self.usable(request, self.now) & ~withdrawn, launcher, False
            ):
                continue
            if reservation:
                launcher.explain(request, f"its reservation {reservation} has no room for it now")
                closed.add(reservation)
                continue
            launcher.explain(request, "it is first in its partition, and lacks resources")
            closed.add(partition)
            withdrawn |= partition.nodes
            if all(each in closed for each, count in self._in_partition.items() if count):
                break
