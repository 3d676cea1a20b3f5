"""For the power cap and for variable capacity: limits that change, and the jobs that they cost."""

from bisect import bisect_right
from collections.abc import Callable, Sequence
from functools import partial
from typing import TypeAlias

from noctule.core.agent import Agent
from noctule.core.cluster import Cluster
from noctule.model.job import Attempt

Changes: TypeAlias = Sequence[tuple[float, int]]
"""A step function as (time, value), in order and from time 0."""
REQUEUED_PRIORITY = -1


def value_at(changes: Changes, time: float) -> int:
    return changes[bisect_right(changes, time, key=lambda change: change[0]) - 1][1]


def ahead_of_drops(changes: Changes, lead: float) -> Changes:
    """At each time, the least value of the next `lead` seconds.

    >>> ahead_of_drops([(0.0, 9), (10.0, 4), (20.0, 9)], 3)
    [(0.0, 9), (7.0, 4), (20.0, 9)]
    """
    times, values = [time for time, _ in changes], [value for _, value in changes]
    earlier = [max(time - lead, 0.0) for time in times]
    found: list[tuple[float, int]] = []
    for time in sorted({*times, *earlier}):
        value = min(values[bisect_right(times, time) - 1 : bisect_right(earlier, time)])
        if not found or value != found[-1][1]:
            found.append((time, value))
    return found


def follow(cluster: Cluster, changes: Changes, apply: Callable[[int], object], at: int = 1) -> None:
    """Call `apply` with the index of each later change, when it comes."""
    if at < len(changes):
        cluster.call_at(changes[at][0], partial(_change, cluster, changes, apply, at))


def _change(cluster: Cluster, changes: Changes, apply: Callable[[int], object], at: int) -> None:
    apply(at)
    follow(cluster, changes, apply, at + 1)


class Requeues(Agent):
    """Kills the jobs that a drop leaves no room for."""

    def __init__(self) -> None:
        self._count = 0

    def kill_youngest(self, cluster: Cluster, among: Sequence[Attempt], reason: str) -> None:
        """It goes back ahead of the queue."""
        attempt = max(reversed(among), key=lambda attempt: attempt.start)
        cluster.kill(attempt.job, resubmit=True, priority=REQUEUED_PRIORITY, reason=reason)
        self._count += 1

    def on_close(self, cluster: Cluster) -> None:
        cluster.record.figures["requeued"] = self._count
