"""A plan that knows frequencies, wake-up times, and power as a second resource.

A job's nodes are planned for its stretched estimate and its power for its whole stretched request,
both after the longest time that its nodes can take to be ready.
"""

from bisect import bisect_left
from collections.abc import Sequence
from math import inf
from typing import NamedTuple, Self, TypeAlias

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


Hold: TypeAlias = tuple[float, float, int]
"""Start, end and microwatts."""


class PowerPlan(Plan):
    """
    Attributes:
        options: The id() of a job's spec, which a copy of the job shares -> its options, from the
            fastest down.
        charges: The microwatts granted to each job that has an attempt.
        watts: What the cap leaves over time; None without a cap.
        known_steps: Whether `watts` holds coming changes of the cap.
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
        self.known_steps = False
        self._holds: dict[Job, Hold] = {}
        self._granted: dict[Attempt, tuple[float, int]] = {}  # until when, and how much
        self._fitted: tuple[Job, bool, Option | None] | None = None

    @property
    def overbooked(self) -> bool:
        return super().overbooked or (self.watts is not None and min(self.watts.values) < 0)

    def copy(self) -> Self:
        twin = super().copy()
        if self.watts is not None:
            twin.watts, twin._holds = self.watts.copy(), self._holds.copy()
            twin._granted = self._granted.copy()
        return twin

    def fits(self, job: Job) -> bool:
        if (held := self._reservations.get(job)) is not None:
            power = self._holds.get(job)
            self.release(job)
            fits = self.fits(job)
            self._book(job, held, power)
            return fits
        options, estimate = self.options[id(job._spec)], job.estimate
        # Most jobs that backfilling tries lack the nodes even at their fastest.
        times, free = self._nodes.times, self._nodes.values
        if min(free[: bisect_left(times, times[0] + estimate * options[0][1]) or 1]) < job.size:
            return False
        if self._unplaced and estimate == inf:
            return False
        wakes = self._wakes(job)
        option = self.first_fit(job, estimate, job.walltime, options, wakes, fastest_fits=True)
        self._fitted = job, wakes, option
        return option is not None

    def just_fitted(self, job: Job, wakes: bool) -> Option | None:
        """What `fits` chose for this job, if it foresaw any waking and nothing has changed."""
        fitted = self._fitted
        return fitted[2] if fitted and fitted[0] is job and fitted[1] == wakes else None

    def fits_briefly(self, job: Job, seconds: float) -> bool:
        options = [option._replace(stretch=1.0) for option in self.options[id(job._spec)]]
        option = self.first_fit(job, seconds, seconds, options, self._wakes(job))
        return option is not None and seconds > self._fall

    def first_fit(
        self,
        job: Job,
        estimate: float,
        limit: float,
        options: Sequence[Option],
        wakes: bool,
        *,
        fastest_fits: bool = False,
        only_power: bool = False,
    ) -> Option | None:
        """The fastest option with which the job can start now.

        Args:
            wakes: Whether any of its nodes sleeps.
            fastest_fits: Whether the nodes are known to suffice for the first, without a wait.
        """
        nodes, watts, size = self._nodes, self.watts, job.size
        now, budget = nodes.times[0], self._budget
        for option in options:
            _, stretch, running, waking = option
            cost, wait = (waking, self.wait) if wakes else (running, 0.0)
            if watts is not None and budget:
                if watts.values[0] < cost:
                    continue
                if self._fall and not wakes and budget.is_cramped(size, cost):
                    wait = self._fall
                dips = self._holds or self.known_steps  # or else ends only ever free power
                if dips and _least(watts, now + (wait + limit * stretch)) < cost:
                    continue
            if only_power or (fastest_fits and not wait and option is options[0]):
                return option
            if _least(nodes, now + (wait + estimate * stretch)) >= size:
                return option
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
        if job in self._reservations:
            self.release(job)
        found, option = self._earliest(job, -inf if start is None else start)
        if start is None:
            start = found
        elif found != start:  # the caller insists on a start that does not fit
            option = self.options[id(job._spec)][-1]
        power = start, start + (self.wait + job.walltime * option.stretch), option.waking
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
        Plan.release(self, job)
        if self.watts is not None and (hold := self._holds.pop(job, None)):
            self.watts.add(*hold)

    def _lendable(self, idle: int) -> int:
        return self._budget.lendable(idle) if self._budget else idle

    def recharge(self, attempt: Attempt, microwatts: int) -> None:
        """Change what a running attempt is granted."""
        self._ended(attempt)
        self.charges[attempt.job] = microwatts
        self._started(attempt)

    def _wakes(self, job: Job) -> bool:
        return self.wait > 0 and job.size > controls.awake_count(self._cluster)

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
                if start == soonest and option is options[0]:
                    return start, option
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
        self._reservations[job], self._fitted = held, None
        self._unplaced += held.start == inf
        self._nodes.add(held.start, held.end, -job.size)
        if power and self.watts is not None:
            self._holds[job] = power
            self.watts.add(power[0], power[1], -power[2])

    def _advance(self, now: float) -> None:
        self._fitted = None
        self._nodes.advance(now)
        if self.watts is not None:
            self.watts.advance(now)

    def _started(self, attempt: Attempt) -> None:
        self._fitted = None
        if (job := attempt.job) in self._reservations:
            self.release(job)
        self._nodes.add_until(attempt.expected_end, -job.size)
        if self.watts is not None and (charge := self.charges.get(job)):
            self._granted[attempt] = (end := attempt.start + attempt.limit), charge
            self.watts.add_until(end, -charge)

    def _ended(self, attempt: Attempt) -> None:
        self._fitted = None
        self.openings += 1
        self._nodes.add_until(attempt.expected_end, attempt.job.size)
        if self.watts is not None and (granted := self._granted.pop(attempt, None)):
            self.watts.add_until(*granted)


def _least(steps: Steps, end: float) -> int:
    """From now to `end`."""
    return min(steps.values[: bisect_left(steps.times, end) or 1])
