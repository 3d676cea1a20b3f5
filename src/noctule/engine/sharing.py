"""How parallel tasks share processors and links: SimGrid's `ptask_L07` model.

A task is one unit of work done at one rate, and uses `weight * rate` of each of its resources.
The rates come from SimGrid's fair-bottleneck solver. It is not max-min fairness: it can leave
capacity unused, and lets a FATPIPE link exceed its bandwidth. Both are kept, because Batsim's
run times depend on them.
"""

from collections.abc import Iterable, Sequence
from math import inf
from typing import TypeAlias

_EXHAUSTED = 1e-5
"""The capacity below which SimGrid takes a resource for saturated."""
_MAX_ROUNDS = 10_000
"""Beside a nearly still task, one that only a FATPIPE holds gains a bandwidth in every round."""


class Resource:
    """A host's processors or one link. No entry gets more than `peak`: the speed of one core."""

    __slots__ = ("capacity", "entries", "fatpipe", "left", "peak", "share", "tasks")

    def __init__(self, capacity: float, *, peak: float = inf, fatpipe: bool = False) -> None:
        self.capacity = capacity
        self.peak = peak
        self.fatpipe = fatpipe
        self.tasks: dict[Task, float] = {}
        """Each task that uses it, with the sum of that task's weights here."""
        self.left = self.share = 0.0
        self.entries: list[tuple[Task, float]] = []

    @property
    def usage(self) -> float:
        """Flops or bytes per second."""
        return sum([weight * task.rate for task, weight in self.tasks.items()])


Entry: TypeAlias = tuple[Resource, float]
"""A resource, and the flops or bytes that the whole task asks of it."""


class Task:
    """Work in progress. `window` bounds its rate whatever the resources offer."""

    __slots__ = ("binding", "bound", "entries", "frozen", "rate", "step", "window", "x")

    def __init__(self, entries: Sequence[Entry], window: float = inf) -> None:
        self.entries = entries
        self.window = self.bound = window
        self.rate = self.x = self.step = 0.0
        self.frozen = False
        self.binding: list[Entry] | None = None
        """The entries that can hold the task back; None when they must be picked again."""

    def pick_binding(self) -> list[Entry]:
        """Keep the contended entries and, of those that nobody else touches, only the tightest.

        A wide task has hundreds of private links, and this spares the solver all but one.
        """
        binding: list[Entry] = []
        bound, tightest, tightest_rate = self.window, None, inf
        for entry in self.entries:
            resource, weight = entry
            if resource.peak / weight < bound:
                bound = resource.peak / weight
            if len(resource.tasks) > 1 or resource.tasks[self] != weight:  # or several executors
                binding.append(entry)
            elif resource.capacity / weight < tightest_rate:
                tightest, tightest_rate = entry, resource.capacity / weight
        if tightest:
            binding.append(tightest)
        self.binding, self.bound = binding, bound
        return binding


class Sharing:
    """The tasks in progress. A change solves again only the tasks that it is connected to."""

    def __init__(self) -> None:
        self.disturbed: dict[Task, float] = {}  # a set with an order, so that runs repeat

    def add(self, task: Task) -> None:
        for resource, weight in task.entries:
            tasks = resource.tasks
            if not tasks:
                tasks[task] = weight
                continue
            if len(tasks) == 1:
                next(iter(tasks)).binding = None  # it had this resource to itself
            tasks[task] = tasks.get(task, 0.0) + weight
        self.disturbed[task] = 0.0

    def remove(self, task: Task) -> None:
        disturbed = self.disturbed
        for resource, _ in task.entries:
            tasks = resource.tasks
            tasks.pop(task, None)
            if tasks:
                disturbed.update(tasks)
        disturbed.pop(task, None)

    def resize(self, resource: Resource, capacity: float, peak: float) -> None:
        resource.capacity, resource.peak = capacity, peak
        for task in resource.tasks:
            task.binding = None
        self.disturbed.update(resource.tasks)

    def solve(self) -> list[Task]:
        """The tasks connected to a change, each with its new rate in `x`."""
        seen, self.disturbed = self.disturbed, {}
        tasks = list(seen)
        resources: dict[Resource, None] = {}
        for task in tasks:  # grows until it is closed under sharing
            for resource, weight in task.binding or task.pick_binding():
                if resource not in resources:
                    resources[resource] = None
                    resource.entries = []
                    for other in resource.tasks:
                        if other not in seen:
                            seen[other] = 0.0
                            tasks.append(other)
                resource.entries.append((task, weight))
        _fair_bottleneck(tasks, resources)
        return tasks


def _fair_bottleneck(tasks: list[Task], resources: Iterable[Resource]) -> None:
    """Raise all rates from zero, by equal shares of what each resource has left."""
    for task in tasks:
        task.x, task.frozen = 0.0, False
    for resource in resources:
        resource.left = resource.capacity
    for _ in range(_MAX_ROUNDS):
        still_open = []
        for resource in resources:
            claims = 0
            for task, _weight in resource.entries:
                if not task.frozen:
                    claims += 1
            if claims:
                resource.share = resource.left if resource.fatpipe else resource.left / claims
                still_open.append(resource)
        resources = still_open

        for task in tasks:
            step = task.bound - task.x
            for resource, weight in task.binding or ():
                if resource.share / weight < step:
                    step = resource.share / weight
            task.step = step
            task.x += step
            task.frozen = task.x == task.bound

        for resource in resources:
            # Tasks that froze in an earlier round are charged their last step again, as in SimGrid.
            left = resource.left
            if resource.fatpipe:
                left -= min(resource.share, *[w * task.step for task, w in resource.entries])
            else:
                for task, weight in resource.entries:
                    left -= weight * task.step
            resource.left = left
            if left < _EXHAUSTED:
                for task, _weight in resource.entries:
                    task.frozen = True

        tasks = [task for task in tasks if not task.frozen]
        if not tasks:
            return
