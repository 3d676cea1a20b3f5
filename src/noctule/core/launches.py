"""`cluster.launches`: from the policy's decision to the moment at which an attempt runs."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING

from noctule.core.agent import Launch
from noctule.core.hooks import Calls
from noctule.core.timers import Timer
from noctule.model.job import Attempt, write
from noctule.model.profiles import Delay, Profile

if TYPE_CHECKING:
    from noctule.core.cluster import Cluster


class Launches:
    """
    Attributes:
        equivalents: What `run_as` was told, until the backend takes it.
    """

    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster
        self._delayed: dict[Attempt, Timer] = {}
        self.equivalents: dict[Attempt, tuple[Profile, Sequence[int]]] = {}

    def revise(self, attempt: Attempt, launch: Launch) -> None:
        """Give an attempt that has not begun the delay, limit and stretch that its launch has."""
        self._delayed.pop(attempt).cancel()
        revised = self._prepare(launch, ())
        for name in ("start", "limit", "_profile"):
            write(attempt, name, getattr(revised, name))
        self._cluster.expect_end(attempt, revised.expected_end)
        self._begin(attempt, launch)

    def run_as(self, attempt: Attempt, profile: Profile, cores: Sequence[int] = ()) -> None:
        """From `on_start`, have Batsim run a profile that lasts as long as the attempt's own.

        `cores` gives each node so many executors, in place of one.
        """
        self.equivalents[attempt] = profile, cores

    def _prepare(self, launch: Launch, hooks: Calls) -> Attempt:
        cluster = self._cluster
        for hook in hooks:
            hook(cluster, launch)
        start = cluster.now + launch.delay
        expected_end = start + min(launch.estimate, launch.limit)
        profile = launch.profile
        if launch.stretch != 1 and isinstance(profile, Delay):
            profile = type(profile)(profile.seconds * launch.stretch, profile.ret)
        runs = profile if launch.program is None else None
        return Attempt(launch.job, launch.nodes, start, launch.limit, expected_end, runs)

    def _begin(self, attempt: Attempt, launch: Launch) -> None:
        cluster = self._cluster
        if attempt.start > cluster.now:
            later = partial(self._begin, attempt, launch)
            self._delayed[attempt] = cluster.call_at(attempt.start, later)
            return
        self._delayed.pop(attempt, None)
        cluster._outbox.append(attempt)
        for hook in cluster._hooks.task_start if attempt.job.best_effort else cluster._hooks.start:
            hook(cluster, attempt, launch)

    def _call_off(self, attempt: Attempt) -> None:
        if timer := self._delayed.pop(attempt, None):
            timer.cancel()
            write(attempt, "start", self._cluster.now)
