"""The two published rules that pause a running job: `interruptible` and `threshold`."""

from functools import partial
from math import inf

from noctule.core.agent import Launch
from noctule.core.cluster import Cluster
from noctule.execution.ledger import Ledger
from noctule.features.carbon.deferral import Deferral
from noctule.features.carbon.rules import INSTANT, cheapest_stretch, threshold_of
from noctule.model.job import Attempt, Job, State
from noctule.model.units import DAY


class Pausing(Deferral):
    """Asks its rule again whenever a job starts or pauses, since the queue may have delayed it.

    A job that takes checkpoints writes one before it pauses, and recovers when it resumes.
    """

    ledger: Ledger

    def on_begin(self, cluster: Cluster) -> None:
        super().on_begin(cluster)
        self._left: dict[Job, float] = {}
        self._saving: dict[Attempt, int] = {}  # with the job's count of checkpoints before
        self._stopping: Attempt | None = None
        self._pauses = 0

    def on_start(self, cluster: Cluster, attempt: Attempt, launch: Launch) -> None:
        if attempt.job in self._left:
            self._watch(attempt)

    def on_end(self, cluster: Cluster, attempt: Attempt) -> None:
        self._saving.pop(attempt, None)
        if attempt is self._stopping:
            account = self.ledger.account(job := attempt.job)
            account.recovers = account.checkpoints > 0
            worked = attempt.end - attempt.start if attempt.useful is None else attempt.useful
            self._left[job] -= worked / account.entry.stretch

    def on_finish(self, cluster: Cluster, job: Job) -> None:
        super().on_finish(cluster, job)
        self._left.pop(job, None)

    def before_policy(self, cluster: Cluster) -> None:
        for attempt, before in list(self._saving.items()):
            if self.ledger.account(attempt.job).checkpoints > before:
                self._suspend(attempt)
        super().before_policy(cluster)

    def on_close(self, cluster: Cluster) -> None:
        super().on_close(cluster)
        cluster.record.figures["pauses"] = self._pauses

    def _watch(self, attempt: Attempt) -> None:
        """Set the time of its next pause."""
        raise NotImplementedError

    def _spare(self, job: Job) -> float:
        """The seconds for which a job that is not running may still be kept from it."""
        left = max(self._left.setdefault(job, self._length(job)), 0.0)
        leeway = self.leeways[job.number]
        if leeway.latest < inf and not job.attempts:  # from here on, only its end is bound
            leeway.aim = leeway.latest + left
        end = min(leeway.aim, leeway.deadline, self._horizon)
        return self._within_sight(end - left) - self._cluster.now

    def _pause(self, attempt: Attempt) -> None:
        if attempt.state is State.RUNNING:
            if self.ledger.ask_checkpoint(attempt.job):
                self._saving[attempt] = self.ledger.account(attempt.job).checkpoints
            else:
                self._suspend(attempt)

    def _suspend(self, attempt: Attempt) -> None:
        cluster, job, self._stopping = self._cluster, attempt.job, attempt
        cluster.suspend(job)
        self._pauses += 1
        if job.state is State.HELD:
            leeway = self.leeways[job.number]
            leeway.hold, leeway.since = cluster.holds_on(job)[-1], cluster.now
            self._fresh.append(job)


class Interruptible(Pausing):
    def _choose(self, job: Job) -> None:
        self._release_at(job, self._stretch(job)[0])

    def _watch(self, attempt: Attempt) -> None:
        if (end := self._stretch(attempt.job)[1]) < inf:
            self._cluster.call_at(end, partial(self._pause, attempt))

    def _stretch(self, job: Job) -> tuple[float, float]:
        now, spare, left = self._cluster.now, self._spare(job), self._left[job]
        if min(spare, left) <= INSTANT:
            return now, inf
        return cheapest_stretch(self._outlook(now + spare + left), left)


class Threshold(Pausing):
    """Only the threshold comes from the forecast. The job follows the true series."""

    def on_begin(self, cluster: Cluster) -> None:
        super().on_begin(cluster)
        self._levels: dict[int, float] = {}

    def _choose(self, job: Job) -> None:
        now = self._cluster.now
        if job.number not in self._levels:
            self._levels[job.number] = threshold_of(self._outlook(now + DAY))
        latest = now + max(self._spare(job), 0.0)
        time = min(self._crossing(job, latest, under=True), latest)
        self._release_at(job, time, expected=latest)  # the true time is not known beforehand

    def _watch(self, attempt: Attempt) -> None:
        job, now = attempt.job, self._cluster.now
        if self._spare(job) > INSTANT:
            # One that the queue has delayed past its clean hours still runs to the next step.
            time = self._crossing(job, now + max(self._left[job], 0.0), under=False)
            if time < inf:
                self._cluster.call_at(time, partial(self._pause, attempt))

    def _crossing(self, job: Job, end: float, *, under: bool) -> float:
        steps = zip(*self._truth.steps(now := self._cluster.now, end), strict=True)
        level = self._levels[job.number]
        found = (t for t, value in steps if (value <= level) == under and (under or t > now))
        return next(found, inf)
