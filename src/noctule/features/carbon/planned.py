"""`planned`, our own rule: each job books the best window that the plan and the others leave free.

Most jobs end well before their limit, and bookings by limits would fill even the dirtiest hours. So
a job books the time that it is likely to take, and starts early wherever that is at least as good.
A booking gives way to urgent jobs, and its job then books again. Only the last chance to meet a
stated deadline is firm: it is in the cluster's plan, where every policy respects it.
"""

from collections import defaultdict
from itertools import chain
from math import ceil, inf
from operator import attrgetter
from statistics import median_low
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from noctule.core.cluster import Cluster
from noctule.features.carbon.deferral import Deferral
from noctule.features.carbon.rules import TIE, Floats, Outlook, first_least
from noctule.model.job import Attempt, Job, State
from noctule.model.units import DAY, MINUTE

_MEMORY = 0.8
"""The weight that a user's past jobs keep when one more ends."""
_SHORTEST_SLOT, _LONGEST_SLOT = MINUTE, 30 * MINUTE
_SIZE = attrgetter("size")


class Booking(NamedTuple):
    """It holds the slots from `first` to before `last`."""

    first: int
    last: int
    firm: bool


class Planned(Deferral):
    """Time is cut into slots, in step with the series. Slot 0 holds time 0.

    Attributes:
        forecast_moves: Whether the forecast changes as time goes by.
    """

    reads_plan = True
    forecast_moves = True

    def on_begin(self, cluster: Cluster) -> None:
        super().on_begin(cluster)
        steps = np.diff([*self._truth.times, self._truth.end]).tolist()
        self._slot: float = min(max(median_low(steps), _SHORTEST_SLOT), _LONGEST_SLOT)
        self._origin = -(-self._truth.start % self._slot)
        self._bookings: dict[Job, Booking] = {}
        self._starts: dict[Job, float] = {}  # these two are apart, to be read as arrays
        self._lengths: dict[Job, float] = {}
        self._due: defaultdict[int, list[Job]] = defaultdict(list)
        self._taken = np.zeros(0)  # by the bookings that are not firm, in each slot
        self._usage: dict[str | None, tuple[float, float]] = {}  # seconds run, and estimated
        self._new: list[Job] = []
        self._going: list[Job] = []
        self._may_start_early: list[Job] = []  # for which the present slot is as good as their own
        self._seen: Outlook | None = None
        self._present, self._ticking = -1, False

    def on_end(self, cluster: Cluster, attempt: Attempt) -> None:
        if (job := attempt.job).estimate < inf and attempt.reason is None:
            ran, asked = self._usage.get(job.user, (0.0, 0.0))
            ran = _MEMORY * ran + attempt.end - attempt.start
            self._usage[job.user] = ran, _MEMORY * asked + job.estimate

    def on_finish(self, cluster: Cluster, job: Job) -> None:
        super().on_finish(cluster, job)
        self._cancel(job)

    def after_policy(self, cluster: Cluster, decided: bool) -> None:
        """Urgent jobs have had their turn, and the plan holds what they were promised."""
        if self._going:
            self._start_going()
        if not (self._new or self._bookings):
            return
        if (slot := self._slot_at(cluster.now)) != self._present:
            self._present, decided = slot, True
            self._start_booked()
            self._find_early_starts()
        new, self._new = self._new, []
        for job in new:
            if job.state is State.HELD:
                self._book(job)
        if decided and self._may_start_early and cluster.free_count:
            self._start_early()
        if self._bookings and not self._ticking:
            self._ticking = True
            cluster.call_at(self._time_of(slot + 1), self._tick)

    def _tick(self) -> None:
        self._ticking = False

    def _choose(self, job: Job) -> None:
        self._new.append(job)

    def _book(self, job: Job) -> None:
        cluster, slot, length = self._cluster, self._present, self._length(job)
        if (latest := self._latest(job, length)) <= (now := cluster.now):
            return self._release(job)
        likely = self._likely(job, length)
        count, span = self._slot_at(latest) - slot + 1, ceil(length / self._slot - TIE)
        edges = self._origin + self._slot * np.arange(slot, slot + count + span + 1)
        edges[0] = now
        free, fits_now = self._free(edges), cluster.fits(job)
        room = free - self._taken_over(slot, slot + count + span)
        usable = _lasting(room >= job.size, ceil(likely / self._slot - TIE), count)
        usable[0] &= fits_now
        if crowded := not usable.any():  # it takes the place of others, who will book again
            usable = _lasting(free >= job.size, span, count)
            usable[0] = fits_now
            if not usable.any():
                return self._release(job)
        means = self._forecast(latest + length).means(edges[:count], likely)
        if not (at := first_least(np.where(usable, means, inf))):
            return self._let_go(job)
        firm = False
        if self.leeways[job.number].deadline < inf and job.estimate < inf:
            firm = (crowded or not usable[at + 1 :].any()) and free[
                at : at + span
            ].min() >= job.size
        self._note(job, slot + at, likely, firm)

    def _likely(self, job: Job, length: float) -> float:
        ran, asked = self._usage.get(job.user, (1.0, 1.0))
        return max(length * ran / asked, 1.0) if ran < asked else length

    def _note(self, job: Job, first: int, length: float, firm: bool) -> None:
        start, last = self._time_of(first), first + ceil(length / self._slot - TIE)
        self._bookings[job] = Booking(first, last, firm)
        self._starts[job], self._lengths[job] = start, length
        self._due[first].append(job)
        if hold := self.leeways[job.number].hold:
            hold.expect(start)
        if firm:
            self._cluster.book(job, start)
        else:
            self._taken_over(first, last)[:] += job.size

    def _cancel(self, job: Job) -> None:
        if booking := self._bookings.pop(job, None):
            del self._starts[job], self._lengths[job]
            if booking.firm:
                self._cluster.plan.release(job)
            else:
                self._taken[booking.first : booking.last] -= job.size

    def _start_booked(self) -> None:
        """The widest go first, since the others can fill what they leave."""
        for job in sorted(self._due.pop(self._present, ()), key=_SIZE, reverse=True):
            if job in self._bookings and not self._try(job):
                self._cancel(job)
                self._new.append(job)

    def _find_early_starts(self) -> None:
        self._may_start_early, count = [], len(self._bookings)
        if count:
            starts = np.fromiter(self._starts.values(), float, count)
            lengths = np.fromiter(self._lengths.values(), float, count)
            outlook, jobs = self._forecast((starts + lengths).max()), list(self._bookings)
            gains = outlook.means(starts, lengths) - outlook.means(self._cluster.now, lengths)
            self._may_start_early = [jobs[at] for at in np.flatnonzero(gains >= -TIE).tolist()]
            self._may_start_early.sort(key=_SIZE, reverse=True)

    def _start_early(self) -> None:
        free = self._cluster.plan.free_at(self._cluster.now)
        for job in self._may_start_early if free >= self._may_start_early[-1].size else ():
            if job.size <= free and job in self._bookings and self._try(job):
                free -= job.size

    def _try(self, job: Job) -> bool:
        """Let a booked job go now, if it fits."""
        cluster, booking = self._cluster, self._bookings[job]
        if booking.firm:
            cluster.plan.release(job)
        if not cluster.fits(job):
            if booking.firm:
                cluster.book(job, self._starts[job])
            return False
        self._let_go(job)
        if booking.firm:  # a pass would give its room to an urgent job
            self._start_going()
        return True

    def _let_go(self, job: Job) -> None:
        """The policy may start it in the pass that follows. If it does not, we do."""
        self._cancel(job)
        self._release(job)
        if job.state is State.WAITING:
            self._cluster.plan.reserve(job, self._cluster.now)
            self._going.append(job)

    def _start_going(self) -> None:
        cluster, going, self._going = self._cluster, self._going, []
        for job in going:
            if job.state is State.WAITING and cluster.fits(job):
                cluster.start(job)
                cluster.request_pass()
            elif (held := cluster.plan.reservations.get(job)) and held.start == cluster.now:
                cluster.plan.release(job)

    def _forecast(self, end: float) -> Outlook:
        seen = self._seen
        stale = seen and self.forecast_moves and self._slot_at(seen.now) != self._present
        if seen is None or stale or seen.end < end:
            self._seen = seen = self._outlook(end + DAY)
        return seen

    def _free(self, edges: Floats) -> Floats:
        """The fewest nodes that the cluster's plan leaves free between each two of these times."""
        steps = np.fromiter(chain.from_iterable(self._cluster.plan), float)
        times, counts = steps[::2], steps[1::2]
        free = counts[times.searchsorted(edges[:-1], "right") - 1]
        inside = times.searchsorted(edges[-1])
        np.minimum.at(free, edges.searchsorted(times[:inside], "right") - 1, counts[:inside])
        return free

    def _taken_over(self, first: int, last: int) -> Floats:
        if last > len(self._taken):
            self._taken = np.pad(self._taken, (0, last))
        return self._taken[first:last]

    def _slot_at(self, time: float) -> int:
        nearest = round((time - self._origin) / self._slot)
        return nearest - (self._time_of(nearest) > time)

    def _time_of(self, slot: int) -> float:
        return self._origin + slot * self._slot


def _lasting(enough: NDArray[np.bool_], span: int, count: int) -> NDArray[np.bool_]:
    """Whether there is enough for `span` slots, from each of the first `count`."""
    short = np.concatenate(([0], (~enough).cumsum()))
    return np.equal(short[span : span + count], short[:count])
