"""Non-urgent jobs: which they are, how long each may wait, and what became of them."""

from dataclasses import dataclass
from functools import partial
from math import inf
from random import Random
from statistics import fmean

from noctule.core.agent import Agent
from noctule.core.cluster import Cluster
from noctule.core.holds import Hold
from noctule.core.signals import Signal
from noctule.features.carbon.rules import STARTS, Outlook
from noctule.features.carbon.settings import DUE
from noctule.metrics.courses import course_of
from noctule.model.job import Job, State, spec_of
from noctule.model.series import Series
from noctule.model.units import DAY, HOUR

BEHIND_URGENT = 1
"""The priority with which a non-urgent job joins the queue."""
UNKNOWN_LENGTH = HOUR
"""What a job with no limit and no prediction is taken to last."""
FURTHEST = 60 * DAY
"""No rule looks further ahead for a start, however late the deadline."""
_ROUNDING = 1e-3


@dataclass(slots=True)
class Leeway:
    """One non-urgent job. It may start until `latest`, or it must end by `deadline`.

    Attributes:
        limit: Its first limit. With slack, its deadline lies this long after `latest`.
        aim: With slack, the end by which a rule that pauses it plans.
        held: The seconds for which it has been put off, not counting a hold that began `since`.
    """

    limit: float
    latest: float = inf
    deadline: float = inf
    aim: float = inf
    hold: Hold | None = None
    since: float = 0.0
    held: float = 0.0


class Deadlines(Agent):
    """Gives jobs their leeway, and counts those that overran it. By itself it holds no job.

    Attributes:
        leeways: By the job's number.
    """

    def __init__(self, slack: float | None, share: float, seed: int) -> None:
        self._slack, self._share, self._seed = slack, share, seed
        self.leeways: dict[int, Leeway] = {}
        self._tied: set[Job] = set()

    def on_submit(self, cluster: Cluster, job: Job) -> None:
        spec = spec_of(job)
        if job.attempts or not job.size:
            return
        if spec.extra and type(spec.extra.get(DUE)) in (int, float):
            leeway = Leeway(job.walltime, deadline=cluster.now + spec.extra[DUE])
        elif self._slack is not None and self._is_drawn(job):
            leeway = Leeway(job.walltime)
        else:
            return
        self.leeways[job.number] = leeway
        if job.state is State.HELD:  # its slack begins when the workload lets it go
            self._tied.add(job)
        else:
            self._begin(cluster, job, leeway)

    def before_policy(self, cluster: Cluster) -> None:
        if self._tied:
            for job in [job for job in cluster.queue if job in self._tied]:
                self._tied.remove(job)
                self._begin(cluster, job, self.leeways[job.number])

    def on_finish(self, cluster: Cluster, job: Job) -> None:
        self._tied.discard(job)

    def on_close(self, cluster: Cluster) -> None:
        record, deadlines, held, urgent, missed = cluster.record, {}, {}, [], 0
        for job in record.jobs:
            if (leeway := self.leeways.get(job.number)) is None:
                urgent += [course_of(job).start - job.submit] if job.attempts else []
            elif job.attempts:
                ran = leeway.limit
                if ran == inf:
                    ran = sum(attempt.end - attempt.start for attempt in job.attempts)
                deadlines[job] = deadline = min(leeway.deadline, leeway.latest + ran)
                held[job] = leeway.held
                missed += job.attempts[-1].end > deadline + _ROUNDING
            else:
                missed += 1
        record.columns |= {"due_time": deadlines, "deferral": held}
        record.figures |= {
            "non_urgent_jobs": len(self.leeways),
            "deferred_jobs": sum(map(bool, held.values())),
            "mean_deferral": fmean(held.values()) if held else None,
            "missed_deadlines": missed,
        }
        if urgent:
            record.figures["mean_urgent_wait"] = fmean(urgent)

    def _is_drawn(self, job: Job) -> bool:
        """By its id, so that the same jobs have slack whatever the schedule."""
        if self._share == 1:
            return True
        return Random(f"{self._seed}/{job.workload}/{job.id}").random() < self._share

    def _begin(self, cluster: Cluster, job: Job, leeway: Leeway) -> None:
        if leeway.deadline == inf:
            leeway.latest = cluster.now + (self._slack or 0.0)


class Deferral(Deadlines):
    """Holds each non-urgent job until the start that a rule chooses, and then queues it.

    The rule is asked before the policy's pass, when the predictor has seen the job.
    """

    def __init__(
        self, rule: str, goal: str, truth: Series, slack: float | None, share: float, seed: int
    ) -> None:
        super().__init__(slack, share, seed)
        self._rule, self._goal = rule, goal
        self._truth = truth
        self._horizon = inf if truth.repeats else truth.end
        self._fresh: list[Job] = []
        self._unlimited: set[int] = set()

    def on_begin(self, cluster: Cluster) -> None:
        self._cluster = cluster
        self._signal: Signal = getattr(cluster, self._goal)

    def before_policy(self, cluster: Cluster) -> None:
        if self._tied:
            super().before_policy(cluster)
        if self._fresh:
            fresh, self._fresh = self._fresh, []
            for job in fresh:
                if job.state is State.HELD:
                    self._choose(job)

    def on_close(self, cluster: Cluster) -> None:
        super().on_close(cluster)
        if self._unlimited:
            cluster.record.warnings.append(
                f"{len(self._unlimited):,} of the non-urgent jobs have no limit, and were put off "
                "as if they took an hour. --default-limit gives them one."
            )

    def _begin(self, cluster: Cluster, job: Job, leeway: Leeway) -> None:
        super()._begin(cluster, job, leeway)
        leeway.hold, leeway.since = cluster.hold(job), cluster.now
        self._fresh.append(job)

    def _choose(self, job: Job) -> None:
        length, now = self._length(job), self._cluster.now
        if (latest := self._latest(job, length)) <= now:
            return self._release(job)
        outlook = self._outlook(latest + length)
        self._release_at(job, STARTS[self._rule](outlook, latest, length))

    def _length(self, job: Job) -> float:
        if job.estimate < inf:
            return max(job.estimate, 1.0)
        self._unlimited.add(job.number)
        return UNKNOWN_LENGTH

    def _latest(self, job: Job, length: float) -> float:
        """No job is put off past the end of the series."""
        leeway = self.leeways[job.number]
        last_end = min(leeway.deadline, self._horizon)
        return self._within_sight(min(leeway.latest, last_end - length))

    def _within_sight(self, time: float) -> float:
        return min(time, self._cluster.now + FURTHEST)

    def _outlook(self, end: float) -> Outlook:
        return Outlook(*self._signal.ahead(self._cluster.now, end), end)

    def _release_at(self, job: Job, time: float, expected: float | None = None) -> None:
        if time <= self._cluster.now:
            return self._release(job)
        if hold := self.leeways[job.number].hold:
            hold.expect(time if expected is None else expected)
        self._cluster.call_at(time, partial(self._release, job))

    def _release(self, job: Job) -> None:
        leeway, cluster = self.leeways[job.number], self._cluster
        if leeway.hold and job.state is State.HELD:
            leeway.held += cluster.now - leeway.since
            cluster.send_back(job, BEHIND_URGENT)
            leeway.hold.release()
        leeway.hold = None
