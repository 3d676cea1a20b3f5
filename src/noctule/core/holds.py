"""Holds, which keep a submitted job out of the queue."""

from __future__ import annotations

from typing import TYPE_CHECKING

from noctule.core.timers import Timer
from noctule.model.job import Job

if TYPE_CHECKING:
    from noctule.core.cluster import Cluster


class Hold:
    """One reason to keep a job out of the queue. It returns there when it has no hold left.

    Attributes:
        until: When it ends. An agent that lifts a hold itself may write here when it expects to.
    """

    def __init__(self, cluster: Cluster, job: Job, until: float | None) -> None:
        self._cluster, self.job, self.until = cluster, job, until
        self._timer: Timer | None = None if until is None else cluster.call_at(until, self.release)

    def release(self) -> None:
        """Lift this hold. Lifting it again does nothing."""
        if self._timer:
            self._timer.cancel()
        if self in (holds := self._cluster._holds.get(self.job, [])):
            holds.remove(self)
            if not holds:
                self._cluster._unhold(self.job)
