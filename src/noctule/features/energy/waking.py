"""Waking ahead: nodes are awake for the starts that are planned, as SPARS proposes."""

from heapq import heappop
from math import inf

from noctule.core.cluster import Cluster
from noctule.core.holds import Hold
from noctule.core.timers import Timer
from noctule.features.energy.modes import PADDING
from noctule.features.energy.nodes import NodeStates
from noctule.features.energy.shutdown import IdleShutdown
from noctule.model.masks import Mask, highest, lowest, mask_of


class WakingShutdown(IdleShutdown):
    """A planned start is a reservation of the policy, or the expected end of a hold.

    Nodes that it needs wake just in time, and stay awake if a sleep until then would not pay.
    """

    reads_plan = True

    def __init__(self, nodes: NodeStates, after: float | None) -> None:
        super().__init__(nodes, after)
        hardware = nodes.hardware
        self._lead = hardware.rise_seconds + PADDING
        paying = [group.break_even for group in hardware.groups if group.break_even < inf]
        self._sight = max([self._lead + hardware.fall_seconds, *paying])
        self._near: dict[Hold, None] = {}
        self._kept: Mask = 0
        self._reminder: Timer | None = None

    def on_begin(self, cluster: Cluster) -> None:
        super().on_begin(cluster)
        cluster.hold_ends = []

    def after_policy(self, cluster: Cluster, decided: bool) -> None:
        if not cluster.is_settled:
            return
        super().after_policy(cluster, decided)
        nodes, now = self._nodes, cluster.now
        self._kept &= nodes.idle & ~nodes.claimed & ~self._watched
        if not (self._kept or nodes.asleep):
            return
        starts, later = self._planned()
        if self._kept:
            idle = self._kept & ~nodes.lent
            spare = -self._lacking(starts, now + self._sight)
            if off := highest(idle, min(max(spare, 0), idle.bit_count())):
                self._kept ^= off
                nodes.switch_off(off)
        if starts and (lacking := self._lacking(starts, now + self._lead + PADDING)) > 0:
            asleep = mask_of(cluster.nodes.parked) & nodes.asleep
            if woken := lowest(asleep, min(lacking, asleep.bit_count())):
                nodes.wake_now(woken)
        times = [later, *(start for start, _ in starts if start - self._lead > now + PADDING)]
        self._remind(min(times) - self._lead)

    def _switch_off(self, due: Mask) -> None:
        self._kept |= due

    def _planned(self) -> tuple[list[tuple[float, int]], float]:
        """The starts within sight, with their sizes; and the first that lies beyond."""
        cluster, now = self._cluster, self._cluster.now
        ends, horizon = cluster.hold_ends, now + self._sight + PADDING
        assert ends is not None
        while ends and ends[0][0] <= horizon:
            self._near[heappop(ends)[2]] = None
        starts, later = [], ends[0][0] if ends else inf
        for hold in list(self._near):
            if hold.until is None or hold.until > horizon or hold not in cluster.holds_on(hold.job):
                del self._near[hold]
            else:
                starts.append((hold.until, hold.job.size))
        for job, (start, _) in cluster.plan.reservations.items():
            if start > horizon:
                later = min(later, start)
            elif start >= now:
                starts.append((start, job.size))
        return sorted(starts), later

    def _lacking(self, starts: list[tuple[float, int]], until: float) -> int:
        """How many more awake nodes the starts up to then need. Negative if some are spare."""
        cluster, nodes = self._cluster, self._nodes
        awake = cluster.free_count - cluster.nodes.parked_count
        if nodes.rising:
            awake += (nodes.rising & mask_of(cluster.nodes.parked)).bit_count()
        most = taken = 0
        for start, size in starts:
            if start <= until:
                taken += size
                freed = sum(own for end, _, own, _ in cluster.releases if end <= start)
                most = max(most, taken - freed)
        return most - awake

    def _remind(self, time: float) -> None:
        if self._reminder and self._reminder.time == time:
            return
        if self._reminder:
            self._reminder.cancel()
        self._reminder = self._cluster.call_at(time, tuple) if time < inf else None
