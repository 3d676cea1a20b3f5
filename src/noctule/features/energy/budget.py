"""What the cap's bookkeeping allows for each node, which is never less than what it draws.

The floor is the machine at rest: all nodes asleep if they may sleep, or else all idle. The plan
shares out what the cap leaves above that. A node that is awake is allowed the power of switching
off, so that it can always be switched off.
"""

from collections.abc import Callable, Iterable
from math import ceil
from typing import NamedTuple

from noctule.core.cluster import Cluster
from noctule.features.energy.hardware import Draw, Group
from noctule.features.energy.nodes import NodeStates
from noctule.model.job import State
from noctule.model.masks import Mask, highest, without


class Option(NamedTuple):
    """A frequency that a job may get, and its microwatts on awake nodes and on sleeping ones."""

    level: int
    stretch: float
    running: int
    waking: int


class Budget:
    """All amounts are microwatts above the floor.

    Attributes:
        limit: What the cap leaves now.
        committed: What normal attempts have been granted, whether they have begun or not.
        running: For a node under a job, by level. `waking` also covers switching it on.
    """

    def __init__(self, nodes: NodeStates, *, sleeps: bool) -> None:
        self._nodes, self.sleeps = nodes, sleeps
        hardware = nodes.hardware
        self.floor = (hardware.off if sleeps else hardware.idle).of(hardware.all) + hardware.stores
        self.limit = self.committed = 0

        def allow(*watts: Callable[[Group], int]) -> Draw:
            def above(group: Group) -> int:
                awake = max(group.idle, group.falling, group.off) if sleeps else group.idle
                most = max([awake, *(each(group) for each in watts)])
                return most - (group.off if sleeps else group.idle)

            return Draw((group.mask, above(group)) for group in hardware.groups)

        def at(level: int) -> Callable[[Group], int]:
            return lambda group: max(group.levels[level].busy, group.levels[level].idle)

        def rising(group: Group) -> int:
            return group.rising if sleeps else 0

        self.awake, self.rising = allow(), allow(rising)
        self.running = [allow(at(level)) for level in range(len(hardware.shares))]
        self.waking = [allow(at(level), rising) for level in range(len(hardware.shares))]

    def priced(self, options: Iterable[Option], mask: Mask) -> list[Option]:
        """The same frequencies, with their microwatts on these nodes."""
        return [
            Option(level, stretch, self.running[level].of(mask), self.waking[level].of(mask))
            for level, stretch, _, _ in options
        ]

    def waking_unclaimed(self, besides: Mask = 0) -> int:
        """For nodes that wake for no attempt, and cannot be switched off until they are awake."""
        nodes = self._nodes
        unwanted = without(without(nodes.rising, nodes.claimed), besides)
        return self.rising.of(unwanted) if unwanted else 0

    def excess(self, *, tasks: bool = True) -> int:
        """By how much all allowances pass the limit; without `tasks`, as if those were killed."""
        nodes = self._nodes
        total = self.committed - self.limit
        if self.sleeps:
            if loose := without(nodes.idle | nodes.falling, nodes.claimed):
                total += self.awake.of(loose)
            if nodes.rising:
                total += self.waking_unclaimed()
        if nodes.lent:
            total += (self.running[0] if tasks else self.awake).of(nodes.lent)
        return total

    def must_switch_off(self, size: int, cost: int) -> bool:
        """Whether idle nodes must be switched off before this much can be drawn on awake ones."""
        short = self.excess(tasks=False) + cost - self.awake.least * size > 0
        self._nodes.awaited |= short
        return short

    def lendable(self, idle: int) -> int:
        """On how many of the idle nodes a best-effort task may start."""
        each = self.running[0].most - self.awake.least
        return max(min(idle, -self.excess() // each), 0) if each else idle

    def make_room(self, cluster: Cluster) -> float:
        """Kill the youngest tasks, then switch off idle nodes, until all is within the limit.

        Gives the time from which it is, or from which there is no more to gain this way.
        """
        nodes = self._nodes
        while (excess := self.excess()) > 0 and nodes.lent:
            youngest = next(reversed(cluster.tasks))
            cluster.finish(youngest, State.KILLED, "preempted")
        if excess <= 0 or not self.sleeps:
            return cluster.now
        excess -= self.awake.of(without(nodes.falling, nodes.claimed))
        if excess > 0 and (spare := without(nodes.idle, nodes.claimed)):
            nodes.switch_off(highest(spare, ceil(excess / max(self.awake.least, 1))))
        return nodes.settled_at(without(nodes.falling, nodes.claimed))

    def recovered_at(self) -> float:
        """After `make_room`: by when the nodes that no attempt wants can all be off."""
        nodes = self._nodes
        off = nodes.settled_at(without(nodes.falling, nodes.claimed))
        if unwanted := without(nodes.rising, nodes.claimed):
            return max(off, nodes.settled_at(unwanted) + nodes.hardware.fall_seconds)
        return off
