"""A plan that knows frequencies, wake-up times, and power as a second resource.

A job's nodes are planned for its stretched estimate and its power for its whole stretched request,
both after the longest time that its nodes can take to be ready.
"""

from collections.abc import Sequence
from math import inf
from typing import NamedTuple, Self

from noctule.agents.energy.budget import Budget
from noctule.core import controls
from noctule.core.cluster import Cluster
from noctule.core.plan import Plan, Reservation
from noctule.core.steps import Steps
from noctule.model.job import Attempt, Job

PADDING = 1e-6
"""Seconds added to a planned wait, so that no rounding makes the real one longer."""


class Option(NamedTuple):
    """A frequency that a job may get, and its microwatts on awake nodes and on sleeping ones."""

    level: int
    stretch: float
    running: int
    waking: int


class Hold(NamedTuple):
    start: float
    end: float
    microwatts: int


class PowerPlan(Plan):
    """
    Attributes:
        options: The id() of a job's spec, which a copy of the job shares -> its options, from the
            fastest down.
        charges: The microwatts granted to each job that has an attempt.
        watts: What the cap leaves over time; None without a cap.
        wait: The longest time that nodes take to be ready.
    """

    def __init__(
        self, cluster: Cluster, budget: Budget | None, fall: float = 0.0, rise: float = 0.0
    ) -> None:
        super().__init__(cluster.size, cluster.now)
        self._cluster, self._budget = cluster, budget
        self._fall = fall + PADDING if fall else 0.0
        self.wait = self._fall + rise
        self.options: dict[int, Sequence[Option]] = {}
        self.charges: dict[Job, int] = {}
        self.watts = Steps(cluster.now, 0) if budget else None
        self._holds: dict[Job | Attempt, Hold] = {}

    @property
    def overbooked(self) -> bool:
        return super().overbooked or (self.watts is not None and min(self.watts.values) < 0)

    def copy(self) -> Self:
        twin = super().copy()
        if self.watts is not None:
            twin.watts, twin._holds = self.watts.copy(), self._holds.copy()
        return twin

    def fits(self, job: Job) -> bool:
        if self._unplaced and job.estimate == inf and job not in self._reservations:
            return False
        if (held := self._reservations.get(job)) is None:
            return self.first_fit(job, job.estimate, job.walltime) is not None
        power = self._holds.get(job)
        self.release(job)
        fits = self.fits(job)
        self._book(job, held, power)
        return fits

    def fits_briefly(self, job: Job, seconds: float) -> bool:
        options = [option._replace(stretch=1.0) for option in self.options[id(job._spec)]]
        return seconds > self._fall and bool(self.first_fit(job, seconds, seconds, options))

    def first_fit(
        self,
        job: Job,
        estimate: float,
        limit: float,
        options: Sequence[Option] = (),
        wakes: bool | None = None,
        *,
        only_power: bool = False,
    ) -> Option | None:
        """The fastest option with which the job can start now. `wakes`: whether any node sleeps."""
        nodes, watts, size = self._nodes, self.watts, job.size
        now = nodes.times[0]
        options = options or self.options[id(job._spec)]
        if watts is not None and watts.values[0] < options[-1].running:
            return None
        if wakes is None:
            wakes = self.wait > 0 and size > controls.awake_count(self._cluster)
        wait = self.wait if wakes else 0.0
        for option in options:
            _, stretch, running, waking = option
            cost = waking if wakes else running
            if watts is not None and watts.values[0] < cost:
                continue
            while True:
                if not only_power and nodes.least(now, now + (wait + estimate * stretch)) < size:
                    return None  # and slower is longer
                if watts is None:
                    return option
                if watts.least(now, now + (wait + limit * stretch)) < cost:
                    break
                if wait or not self._must_make_room(size, cost):
                    return option
                wait = self._fall
            wait = self.wait if wakes else 0.0
        return None

    def earliest_start(self, job: Job) -> float:
        if (held := self._reservations.get(job)) is None:
            return self._earliest(job)[0]
        power = self._holds.get(job)
        self.release(job)
        start, _ = self._earliest(job)
        self._book(job, held, power)
        return start

    def reserve(self, job: Job, start: float | None = None) -> float:
        self.release(job)
        found, option = self._earliest(job, -inf if start is None else start)
        if start is None:
            start = found
        elif found != start:  # the caller insists on a start that does not fit
            option = self.options[id(job._spec)][-1]
        power = Hold(start, start + (self.wait + job.walltime * option.stretch), option.waking)
        end = start + (self.wait + job.estimate * option.stretch)
        self._book(job, Reservation(start, end), power)
        return start

    def move_forward(self, job: Job) -> float:
        held, power = self._reservations[job], self._holds.get(job)
        if (start := self.reserve(job)) > held.start:  # its options have changed
            self.release(job)
            self._book(job, held, power)
        return min(start, held.start)

    def release(self, job: Job) -> None:
        if job in self._reservations:
            super().release(job)
            self._let_go(job)

    def _lendable(self, idle: int) -> int:
        return self._budget.lendable(idle) if self._budget else idle

    def recharge(self, attempt: Attempt, microwatts: int) -> None:
        """Change what a running attempt is granted."""
        self.openings += 1
        self.charges[attempt.job] = microwatts
        self._let_go(attempt)
        self._hold(attempt, Hold(-inf, attempt.start + attempt.limit, microwatts))

    def _must_make_room(self, size: int, cost: int) -> bool:
        """Whether idle nodes must be switched off before this much can be drawn on awake ones."""
        budget = self._budget
        if budget is None or not budget.sleeps:
            return False
        return budget.excess(tasks=False) + cost - budget.awake.least * size > 0

    def _earliest(self, job: Job, after: float = -inf) -> tuple[float, Option]:
        """The earliest start at any frequency, and the fastest frequency that has it."""
        nodes, watts, wait, size = self._nodes, self.watts, self.wait, job.size
        options = self.options[id(job._spec)]
        best, chosen = inf, options[0]
        if self._unplaced and job.estimate == inf:
            return best, chosen
        start = soonest = nodes.earliest(size, wait + job.estimate * chosen.stretch, after)
        if watts is None:
            return start, chosen
        for option in options:
            _, stretch, _, cost = option
            start = soonest
            while (start := watts.earliest(cost, wait + job.walltime * stretch, start)) < best:
                fitting = nodes.earliest(size, wait + job.estimate * stretch, start)
                if fitting == start:
                    best, chosen = start, option
                    break
                if (start := fitting) >= best:
                    break
            if best == soonest:
                break
        return best, chosen

    def _book(self, job: Job, held: Reservation, power: Hold | None) -> None:
        self._reservations[job] = held
        self._unplaced += held.start == inf
        self._nodes.add(held.start, held.end, -job.size)
        if power:
            self._hold(job, power)

    def _hold(self, owner: Job | Attempt, hold: Hold) -> None:
        if self.watts is not None:
            self._holds[owner] = hold
            self.watts.add(hold.start, hold.end, -hold.microwatts)

    def _let_go(self, owner: Job | Attempt) -> None:
        if self.watts is not None and (hold := self._holds.pop(owner, None)):
            self.watts.add(*hold)

    def _advance(self, now: float) -> None:
        if now > self._nodes.times[0]:
            self._nodes.advance(now)
            if self.watts is not None:
                self.watts.advance(now)

    def _started(self, attempt: Attempt) -> None:
        super()._started(attempt)
        if charge := self.charges.get(attempt.job):
            self._hold(attempt, Hold(-inf, attempt.start + attempt.limit, charge))

    def _ended(self, attempt: Attempt) -> None:
        super()._ended(attempt)
        self._let_go(attempt)
