"""Idle shutdown: a node that has been idle for long enough is switched off."""

from math import inf

from noctule.core.agent import Agent
from noctule.core.cluster import Cluster
from noctule.core.timers import Timer
from noctule.features.energy.nodes import NodeStates
from noctule.model.masks import Mask


class IdleShutdown(Agent):
    """Acts after the policy, which can still use a node at the instant when its time is up.

    `after` is the idle time in seconds; None stands for each node's break-even time. The launcher
    wakes nodes again, and the plan allows for the time that this takes.
    """

    def __init__(self, nodes: NodeStates, after: float | None) -> None:
        self._nodes = nodes
        self._patience: dict[float, Mask] = {}
        for group in nodes.hardware.groups:
            if (seconds := group.break_even if after is None else after) < inf:
                self._patience[seconds] = self._patience.get(seconds, 0) | group.mask
        self._deadlines: dict[float, Mask] = {}
        self._alarm, self._freed = inf, False
        self._timer: Timer | None = None
        nodes.on_idle.append(self._watch)

    def on_begin(self, cluster: Cluster) -> None:
        self._cluster = cluster
        self._watch(self._nodes.idle)

    def after_policy(self, cluster: Cluster, decided: bool) -> None:
        if cluster.now < self._alarm and not self._freed:
            return
        if not cluster.is_settled:
            return
        nodes, due, later, alarm = self._nodes, 0, {}, inf
        spare = nodes.idle & ~nodes.claimed
        for deadline, mask in self._deadlines.items():
            if deadline <= cluster.now:
                due |= mask & spare
            elif left := mask & spare:
                later[deadline] = left
                alarm = deadline if deadline < alarm else alarm
        self._deadlines, self._freed = later, False
        if alarm != self._alarm:
            if self._timer:
                self._timer.cancel()
            self._alarm = alarm
            self._timer = cluster.call_at(alarm, tuple) if later else None  # only for the instant
        if due:
            nodes.switch_off(due)

    def on_close(self, cluster: Cluster) -> None:
        cluster.record.figures["switch_offs"] = self._nodes.switch_offs

    def _watch(self, mask: Mask) -> None:
        """These nodes are idle from now on, whenever they were before."""
        deadlines, self._freed = self._deadlines, True
        for time, old in deadlines.items():
            deadlines[time] = old & ~mask
        for seconds, group in self._patience.items():
            if part := mask & group:
                deadline = self._cluster.now + seconds
                deadlines[deadline] = deadlines.get(deadline, 0) | part
