"""Idle shutdown: a node that has been idle for long enough is switched off."""

from math import inf

from noctule.core.agent import Agent
from noctule.core.cluster import Cluster
from noctule.core.timers import Timer
from noctule.features.energy.nodes import NodeStates
from noctule.model.masks import Mask, take_from, without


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
        self._watched: Mask = 0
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
        nodes, deadlines, due = self._nodes, self._deadlines, 0
        self._forget(without(self._watched, without(nodes.idle, nodes.claimed)))
        while (alarm := self._first_deadline()) <= cluster.now:
            due |= deadlines.pop(alarm)
        self._watched ^= due
        self._freed = False
        if alarm != self._alarm:
            if self._timer:
                self._timer.cancel()
            self._alarm = alarm
            self._timer = cluster.call_at(alarm, tuple) if deadlines else None  # for the instant
        if due:
            self._switch_off(due)

    def on_close(self, cluster: Cluster) -> None:
        cluster.record.figures["switch_offs"] = self._nodes.switch_offs

    def _first_deadline(self) -> float:
        """With one patience for all nodes, the deadlines are noted in their order."""
        if len(self._patience) == 1:
            return next(iter(self._deadlines), inf)
        return min(self._deadlines, default=inf)

    def _switch_off(self, due: Mask) -> None:
        self._nodes.switch_off(due)

    def _watch(self, mask: Mask) -> None:
        """These nodes are idle from now on, whenever they were before."""
        deadlines, self._freed = self._deadlines, True
        self._forget(mask & self._watched)
        for seconds, group in self._patience.items():
            if part := mask & group:
                deadline = self._cluster.now + seconds
                deadlines[deadline] = deadlines.get(deadline, 0) | part
                self._watched |= part

    def _forget(self, mask: Mask) -> None:
        """Drop the deadlines of these nodes, all of which have one."""
        if mask:
            self._watched ^= mask
            take_from(self._deadlines, mask)
