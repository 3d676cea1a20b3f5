"""Predictors: the run time that a policy plans with."""

from collections.abc import Callable
from math import floor

from noctule.core.cluster import Cluster
from noctule.core.policy import Predictor
from noctule.core.timing import Length, timings
from noctule.model.errors import InputError
from noctule.model.job import Attempt, Job, State, spec_of
from noctule.model.units import HOUR, MINUTE

_STEPS = [m * MINUTE for m in (1, 5, 15, 30)] + [h * HOUR for h in (1, 2, 5, 10, 20, 50, 100)]
_CUT_SHORT = State.KILLED, State.CONTINUED


def _saved(job: Job, but: Attempt | None = None) -> float:
    """Seconds of work that the job's attempts have kept, on its size in the workload."""
    kept = [attempt for attempt in job.attempts if attempt is not but]
    return sum([(attempt.useful or 0.0) / _stretch(job, len(attempt.nodes)) for attempt in kept])


def _stretch(job: Job, size: int) -> float:
    return job.sizes.stretch(size) if job.sizes else 1.0


class Perfect(Predictor):
    """The true run time, which no real scheduler knows.

    It holds the job's checkpoints and its I/O. How much other jobs will slow that I/O depends on
    what the policy has yet to decide, so a job that is late is predicted anew from where it stands.
    """

    def on_begin(self, cluster: Cluster) -> None:
        self._cluster = cluster

    def predict(self, job: Job) -> float:
        return self._length(job).seconds

    def correct(self, attempt: Attempt) -> float:
        rest = self._length(attempt.job)
        ran = self._cluster.now - attempt.start
        return ran + rest.seconds if rest.is_followed else attempt.limit

    def _length(self, job: Job) -> Length:
        runtime = spec_of(job).runtime
        length = Length(runtime and runtime * _stretch(job, job.size))
        for agent in timings(self._cluster):
            agent.add_to(length, job)
        if length.work is None:
            raise InputError(
                f"the perfect predictor needs run times, but that of job {job.id} depends on the "
                "platform; use a log or delay profiles, or another predictor."
            )
        return length


class LastTwo(Predictor):
    """EASY++: the mean of the user's last two jobs; one that outlives it is given its limit.

    Tsafrir, Etsion and Feitelson (2007), as coded by Gaussier et al. (2015), who pair it with
    backfilling the shortest first. A job with no user keeps its limit.
    """

    def on_begin(self, cluster: Cluster) -> None:
        self._cluster = cluster
        self._last_two: dict[str | None, list[float]] = {}

    def predict(self, job: Job) -> float:
        last = self._last_two.get(job.user, ())
        left = floor(sum(last) / 2) - _saved(job)
        return left * _stretch(job, job.size) if len(last) == 2 and left >= 0 else job.walltime

    def observe(self, attempt: Attempt) -> None:
        if (user := attempt.job.user) is not None and attempt.state not in _CUT_SHORT:
            job, seconds = attempt.job, attempt.end - attempt.start
            for agent in timings(self._cluster):  # the plan stretches each estimate by itself
                seconds = agent.at_full_speed(attempt, seconds)
            length = seconds / _stretch(job, job.size) + _saved(job, attempt)
            self._last_two[user] = [*self._last_two.get(user, [])[-1:], length]


class LastTwoWithSteps(LastTwo):
    """EASY++ that corrects a guess by growing steps, from 1 minute to 100 hours."""

    def on_begin(self, cluster: Cluster) -> None:
        super().on_begin(cluster)
        self._corrections: dict[Attempt, int] = {}

    def correct(self, attempt: Attempt) -> float:
        made = self._corrections.get(attempt, 0)
        self._corrections[attempt] = made + 1
        return attempt.job.estimate + _STEPS[made] if made < len(_STEPS) else attempt.limit

    def observe(self, attempt: Attempt) -> None:
        super().observe(attempt)
        self._corrections.pop(attempt, None)


PREDICTORS: dict[str, Callable[[], Predictor]] = {
    "limit": Predictor,
    "perfect": Perfect,
    "easy++": LastTwo,
    "easy++steps": LastTwoWithSteps,
}
