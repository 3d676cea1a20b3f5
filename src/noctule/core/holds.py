"""Holds, which keep a submitted job out of the queue."""

from __future__ import annotations

from heapq import heappush
from typing import TYPE_CHECKING

from noctule.core import queueing
from noctule.core.timers import Timer
from noctule.model.job import Job
from noctule.model.record import HELD_PERIODS

if TYPE_CHECKING:
    from noctule.core.cluster import Cluster


class Hold:
    """One reason to keep a job out of the queue. It returns there when it has no hold left.

    Attributes:
        until: When it ends. For a hold that an agent lifts itself, when that is expected.
    """

    def __init__(self, cluster: Cluster, job: Job, until: float | None) -> None:
        self._cluster, self.job, self.until = cluster, job, until
        self._since = cluster.now
        self._timer: Timer | None = None if until is None else cluster.call_at(until, self.release)
        if until is not None:
            self.expect(until)

    def expect(self, time: float) -> None:
        """Say when it should end, for forecasts and for waking nodes. That does not lift it."""
        self.until = time
        if (ends := self._cluster.hold_ends) is not None:
            heappush(ends, (time, self._cluster._next_serial(), self))

    def release(self) -> None:
        """Lift this hold. Lifting it again does nothing."""
        if self._timer:
            self._timer.cancel()
        if self in (holds := self._cluster._holds.get(self.job, [])):
            holds.remove(self)
            self._record()
            if not holds:
                queueing.unhold(self._cluster, self.job)

    def _record(self) -> None:
        """What came before the job's wait began is the workload's own hold, and is left out."""
        cluster, job = self._cluster, self.job
        if (since := max(self._since, job.submit)) < cluster.now:
            periods = cluster.record.columns.setdefault(HELD_PERIODS, {})
            start, end = (f"{time:.6f}".rstrip("0").rstrip(".") for time in (since, cluster.now))
            periods[job] = f"{periods.get(job, '')} {start}:{end}".lstrip()
