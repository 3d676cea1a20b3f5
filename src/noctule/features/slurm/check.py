"""The model against the log: its single decisions, and a whole replay.

For a decision, the running and waiting jobs are restored as recorded, and one main and one backfill
pass are made. That is a sharper test than a replay, in which small differences of timing cascade.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import pairwise
from math import inf
from typing import NamedTuple

from noctule.features.slurm.backfill import Cycle
from noctule.features.slurm.controller import Controller
from noctule.features.slurm.request import NO_LIMIT, Request
from noctule.features.slurm.results import Waits, waits_by
from noctule.features.slurm.site import Site
from noctule.model.calendar import Calendar
from noctule.model.job import Job, new_job, spec_of
from noctule.model.masks import Mask, members
from noctule.model.profiles import Busy
from noctule.model.units import DAY, HOUR, MINUTE
from noctule.model.workload import JobSpec, Workload

LONG_WAIT = 60.0
"""Only a start that followed a longer wait is tested: the others show little but timers."""
_PAST_A_CYCLE = 10.0
_PERIODS = (10 * MINUTE, 30 * MINUTE, HOUR, 6 * HOUR, DAY, 7 * DAY, 30 * DAY, 365 * DAY)
_MOST_PERIODS = 14


class Unexplained(NamedTuple):
    """The first moment at which the model disagrees with the log about a job."""

    job: str
    time: float
    fault: str


@dataclass
class Decisions:
    starts: int = 0
    starts_missed: int = 0
    quiet_moments: int = 0
    quiet_moments_broken: int = 0
    unexplained: dict[str, Unexplained] = field(default_factory=dict)


class _Trial:
    """One main and one backfill pass, which are then undone."""

    def __init__(self, controller: Controller) -> None:
        self._controller = controller
        self.started: dict[Job, list[Request]] = {}
        self.reasons: dict[Job, str] = {}
        controller.main_pass(self)
        if controller.site.backfills:
            Cycle(controller, self).run()
        for job, requests in self.started.items():
            controller.vacate(job)
            controller.restore(requests)

    def open_to(self, request: Request) -> Mask:
        return request.allowed

    def launch(self, request: Request, nodes: Mask, backfilled: bool) -> None:
        self.started[request.job] = self._controller.withdraw(request.job)
        self._controller.occupy(request, nodes, self._controller.now + request.seconds)

    def explain(self, request: Request, reason: str) -> None:
        self.reasons[request.job] = reason


class History:
    """Takes a controller through the log's own events."""

    def __init__(self, site: Site, specs: Sequence[JobSpec], calculated: float = 0.0) -> None:
        self.controller = Controller(site, calculated)
        self.eligible: dict[float, list[Job]] = defaultdict(list)
        self.starts: dict[float, list[Job]] = defaultdict(list)
        self.ends: dict[float, list[Job]] = defaultdict(list)
        for number, spec in enumerate(specs):
            if spec.recorded_wait is not None and spec.runtime and spec.size <= site.layout.size:
                start = spec.recorded_start
                job = new_job(spec, start - spec.recorded_wait, number)
                self.eligible[job.submit].append(job)
                self.starts[start].append(job)
                self.ends[start + spec.runtime].append(job)
        edges = [time for each in site.reservations for time in each[:2]]
        edges += [time for time, _ in site.down]
        self.times = sorted({*self.eligible, *self.starts, *self.ends, *edges})

    def move_to(self, time: float) -> None:
        """All that happened then, but the ends and the starts."""
        controller = self.controller
        controller.advance(time)
        controller.up = controller.site.up_at(time)
        for job in self.eligible.get(time, ()):
            controller.enqueue(controller.requests_of(job))

    def end_jobs(self, time: float) -> None:
        for job in self.ends.get(time, ()):
            if job in self.controller.running:
                self.controller.end(job, time)

    def start_jobs(self, time: float) -> None:
        """A job whose nodes are unknown gets those that the model would choose."""
        controller, selector = self.controller, self.controller.selector
        for job in self.starts.get(time, ()):
            request = controller.withdraw(job)[0]
            if not (nodes := controller.site.recorded_nodes(spec_of(job))):
                fitting = selector.shares.fitting(request.shape) & request.allowed
                nodes = selector.choose(request, fitting)
            controller.begin(request, nodes, time + min(job.estimate, NO_LIMIT))


def still_running(workload: Workload) -> list[JobSpec]:
    """The jobs that held nodes when the log was exported, on the run's clock."""
    found, partitions = [], {job.partition for job in workload.jobs}
    for job in workload.unfinished:
        start = job.recorded_start - workload.since
        left = (job.runtime or 0.0) + min(start, 0.0)
        if left > 0 and job.recorded_wait is not None and job.partition in partitions:
            start, eligible = max(start, 0.0), max(start - job.recorded_wait, 0.0)
            limit = job.walltime if job.walltime == inf else left
            job = replace(job, walltime=limit, profile=Busy(left), ties=None)
            found.append(replace(job, submit=eligible, recorded_wait=start - eligible))
    return found


def check_decisions(site: Site, specs: Sequence[JobSpec]) -> Decisions:
    history, found = History(site, specs), Decisions()
    controller, note = history.controller, found.unexplained.setdefault
    interval = site.parameters.bf_interval if site.backfills else site.parameters.sched_interval
    for time, following in pairwise([*history.times, inf]):
        history.move_to(time)
        tested = [job for job in history.starts.get(time, ()) if time - job.submit > LONG_WAIT]
        found.starts += len(tested)
        if tested and time in history.ends:  # the log does not order the events of one second
            before = _Trial(controller).started
            tested = [job for job in tested if job not in before]
        history.end_jobs(time)
        if tested:
            trial = _Trial(controller)
            for job in tested:
                if job not in trial.started:
                    found.starts_missed += 1
                    fault = f"started in the log; in the model {_why_not(controller, trial, job)}"
                    note(job.id, Unexplained(job.id, time, fault))
        history.start_jobs(time)
        if controller.queue and following - time > interval + _PAST_A_CYCLE:
            history.move_to(following - 1)
            trial = _Trial(controller)
            found.quiet_moments += 1
            found.quiet_moments_broken += bool(trial.started)
            for job in trial.started:
                fault = "waited in the log, though the model starts it"
                note(job.id, Unexplained(job.id, following - 1, fault))
    return found


def _why_not(controller: Controller, trial: _Trial, job: Job) -> str:
    request = controller.waiting[job][0]
    fitting = controller.selector.shares.fitting(request.shape) & request.allowed
    if limit := controller.blocking(request):
        return f"it would exceed the limit {limit}"
    if fitting.bit_count() < request.size:
        recorded = members(controller.site.recorded_nodes(spec_of(job)))
        free = sum(map(controller.selector.free_cores, recorded))
        if request.size > 1 and fitting and free >= request.needs.cores * request.size > 0:
            return "its CPUs must be spread evenly over its nodes, and they do not fit so"
        return "too few nodes have room for it"
    if (fitting & controller.usable(request, controller.now)).bit_count() < request.size:
        return "its nodes are reserved or down"
    if trial.started:
        return f"job {next(iter(trial.started)).id} starts in its place"
    return "its nodes are planned for a job ahead of it"


def waits_over_time(jobs: Sequence[Job], calendar: Calendar | None) -> list[Waits]:
    """By the period in which each job became eligible."""
    span = max((job.submit for job in jobs), default=0.0)
    length = next((each for each in _PERIODS if span / each < _MOST_PERIODS), _PERIODS[-1])

    def period_of(job: Job) -> tuple[float, str]:
        offset = calendar.start % min(length, DAY) if calendar else 0.0
        start = (job.submit + offset) // length * length - offset
        return start, date_of(start, calendar)[: 10 if length >= DAY and calendar else 16]

    return waits_by("period", jobs, period_of)


def date_of(time: float, calendar: Calendar | None) -> str:
    return f"{calendar.date(time):%Y-%m-%d %H:%M:%S}" if calendar else f"{time:.0f} s"
