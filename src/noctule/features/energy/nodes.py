"""Which nodes are awake, asleep or switching, and what the machine draws over time."""

from collections.abc import Callable
from functools import lru_cache, partial

from noctule.core.cluster import Cluster
from noctule.core.timers import Timer
from noctule.features.energy.hardware import MICRO, Group, Hardware
from noctule.model.masks import Mask, nodes_of, take_from, without
from noctule.model.nodeset import NodeSet
from noctule.model.record import Span

BUSY, IDLE, SWITCHING, OFF = range(4)


@lru_cache(4096)
def _as_nodes(mask: Mask) -> NodeSet:
    """Remembered, since one set passes through several spans."""
    return nodes_of(mask)


class NodeStates:
    """A node that runs nothing is in one of four sets. A switch is never interrupted.

    Attributes:
        idle: Awake. `falling` nodes are switching off, and `rising` ones on.
        claimed: Held by attempts that have not begun, so that they must not be put to sleep.
        lent: Running best-effort tasks.
        awaited: Whether the plan has made a job allow for a switch, whose end is then news.
        on_idle: Each is called with nodes that are idle from now on, and that nobody claims.
        has_pstates: Whether the backend has power states of its own, and must hear of each change.
    """

    def __init__(self, hardware: Hardware, *, has_pstates: bool) -> None:
        self.hardware, self.has_pstates = hardware, has_pstates
        self.idle: Mask = hardware.all
        self.falling = self.asleep = self.rising = self.claimed = self.lent = 0
        self.switch_offs = 0
        self.awaited = False
        self.on_idle: list[Callable[[Mask], object]] = []
        self._draws = [0, hardware.idle.of(hardware.all) + hardware.stores, 0, 0]
        self._since = 0.0
        self._trace: list[tuple[float, ...]] = []
        self._switches: dict[Mask, float] = {}  # under way, with their ends
        self._sleeping_since: dict[float, Mask] = {}
        self._spans: list[Span] = []

    def bind(self, cluster: Cluster) -> None:
        self._cluster, cluster.microwatts = cluster, sum(self._draws)

    def move(self, source: int, before: int, target: int, after: int) -> None:
        """Some nodes drew `before` on one account, and now draw `after` on another."""
        draws = self._draws
        if (now := self._cluster.now) != self._since:  # an instant has one row, whatever happens
            b, i, s, o = draws
            watts = (b + i + s + o) / 1e6
            self._trace.append((self._since, watts, b / 1e6, i / 1e6, s / 1e6, o / 1e6))
            self._since = now
        draws[source] -= before
        draws[target] += after
        self._cluster.microwatts = sum(draws)

    def trace(self) -> list[tuple[float, ...]]:
        """Each time of a change, the watts from then on, and their four accounts."""
        draws = self._draws
        return [*self._trace, (self._since, *(each / MICRO for each in (sum(draws), *draws)))]

    def set_level(self, mask: Mask, level: int) -> None:
        """Tell the backend of a frequency."""
        for group in self.hardware.groups if self.has_pstates else ():
            if part := mask & group.mask:
                self._cluster.nodes.set_pstate(nodes_of(part), group.levels[level].pstate)

    def settled_at(self, mask: Mask) -> float:
        """When the last of the switches that these nodes are in will end."""
        ends = []
        for nodes, end in reversed(self._switches.items()) if mask else ():
            if part := nodes & mask:
                ends.append(end)
                if not (mask := mask ^ part):
                    break
        return max(ends, default=self._cluster.now)

    def switch_off(self, mask: Mask, *, beforehand: bool = False) -> None:
        """`beforehand` counts them as off already, though a backend must still switch them."""
        cluster = self._cluster
        cluster.nodes.park(_as_nodes(mask))
        self.idle ^= mask
        self.falling |= mask
        for group in self.hardware.groups:
            if part := mask & group.mask:
                assert group.sleep is not None
                count, end = part.bit_count(), cluster.now + group.fall_seconds
                account, each = (OFF, group.off) if beforehand else (SWITCHING, group.falling)
                self.move(IDLE, count * group.idle, account, count * each)
                self._begin(part, group.sleep, end, "asleep" if beforehand else "switching")
                cluster.call_at(end, partial(self._fall_asleep, group, part, account, count * each))
                self.switch_offs += 0 if beforehand else count

    def wake(self, mask: Mask, earliest: float) -> tuple[float, list[Timer]]:
        """Wake these nodes from `earliest` on. Gives when all are awake, and how to call it off.

        The timers come in pairs. Cancel a pair only if its first has not fired.
        """
        cluster, timers = self._cluster, []
        if mask & self.falling:
            earliest = max(earliest, self.settled_at(mask & self.falling))
        ready = max(earliest, self.settled_at(mask & self.rising)) if self.rising else earliest
        for group in self.hardware.groups:
            if part := mask & group.mask & (self.asleep | self.falling):
                end = earliest + group.rise_seconds
                if earliest == cluster.now and not part & self.falling:
                    self.wake_now(part)
                    ready = max(ready, end)
                    continue
                # Set now, so that they fire before the start that is timed for the same instant.
                timers.append(cluster.call_at(earliest, partial(self._rise, group, part, end)))
                timers.append(cluster.call_at(end, partial(self._wake_up, group, part)))
                ready = max(ready, end)
        return ready, timers

    def wake_now(self, mask: Mask) -> None:
        for group in self.hardware.groups:
            if part := mask & group.mask:
                self._rise(group, part, end := self._cluster.now + group.rise_seconds)
                self._cluster.call_at(end, partial(self._wake_up, group, part))

    def announce_idle(self, mask: Mask) -> None:
        for listener in self.on_idle:
            listener(mask)

    def spans(self) -> list[Span]:
        """Ask once, at the end of the run."""
        now = self._cluster.now
        for since, mask in self._sleeping_since.items():
            self._note(since, now, mask, "asleep")
        return [s if s[1] <= now else s._replace(end=now) for s in self._spans if s[0] < now]

    def _note(self, start: float, end: float, mask: Mask, kind: str) -> None:
        if start < end:  # `tuple.__new__` is a third of the cost of calling Span
            self._spans.append(tuple.__new__(Span, (start, end, _as_nodes(mask), kind, "")))

    def _begin(self, part: Mask, pstate: int, end: float, kind: str) -> None:
        self._switches[part] = end
        self._note(self._cluster.now, end, part, kind)
        if self.has_pstates:
            self._cluster.nodes.set_pstate(nodes_of(part), pstate, switches=True)

    def _fall_asleep(self, group: Group, part: Mask, account: int, before: int) -> None:
        del self._switches[part]
        self.falling ^= part
        self.asleep |= part
        now = self._cluster.now
        self._sleeping_since[now] = self._sleeping_since.get(now, 0) | part
        if self.awaited:
            self.awaited = False
            self._cluster.plan.room_events += 1
        self.move(account, before, OFF, part.bit_count() * group.off)

    def _rise(self, group: Group, part: Mask, end: float) -> None:
        assert part & self.asleep == part, "only a node that sleeps can wake"
        self.asleep ^= part
        self.rising |= part
        for since, woken in take_from(self._sleeping_since, part):
            self._note(since, self._cluster.now, woken, "asleep")
        count = part.bit_count()
        self.move(OFF, count * group.off, SWITCHING, count * group.rising)
        self._begin(part, group.levels[0].pstate, end, "switching")

    def _wake_up(self, group: Group, part: Mask) -> None:
        del self._switches[part]
        self.rising ^= part
        self.idle |= part
        count = part.bit_count()
        self.move(SWITCHING, count * group.rising, IDLE, count * group.idle)
        if unwanted := without(part, self.claimed):
            self._cluster.nodes.unpark(nodes_of(unwanted))
            self.announce_idle(unwanted)
