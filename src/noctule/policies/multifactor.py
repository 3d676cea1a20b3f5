"""A priority in the manner of Slurm's multifactor plugin. The default weights are our own."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from math import isfinite, pow

from noctule.core.cluster import Cluster
from noctule.model.errors import InputError
from noctule.model.job import FINAL_STATES, Job
from noctule.model.units import WEEK


@dataclass
class Multifactor:
    """Slurm-like: weighs age, size and each user's decayed usage, as in multifactor:age=2,size=0.

    The priority is `age * A + size * S + usage * F`, and the highest goes first. A is the wait over
    `max_age`, at most 1. S is the job's share of the machine. F is `2^(-U n)`, where U is the
    user's share of the node time used so far, which halves every `half_life`, and n is the number
    of users seen so far, who have equal shares. Running jobs count up to the present.
    """

    age: float = 1.0
    size: float = 1.0
    usage: float = 1.0
    max_age: float = WEEK
    half_life: float = WEEK

    def __post_init__(self) -> None:
        if not all(map(isfinite, (self.age, self.size, self.usage))):
            raise InputError("the multifactor weights must be finite numbers.")
        if not (self.max_age > 0 and self.half_life > 0):
            raise InputError("the multifactor max_age and half_life must be positive.")
        self._cluster: Cluster | None = None

    def __call__(self, job: Job, cluster: Cluster) -> float:
        return self.scores([job], cluster)[0]

    def scores(self, jobs: Sequence[Job], cluster: Cluster) -> list[float]:
        """Each user's term is worked out once, since a whole queue is scored at every pass."""
        users = {job._spec.user for job in jobs}
        fair = dict(zip(users, self.usage_terms(users, cluster), strict=True))
        age, size, now, max_age = self.age, self.size, cluster.now, self.max_age
        width, whole = cluster.width, cluster.full_width
        return [
            -(
                age * (waited if (waited := (now - job.submit) / max_age) < 1.0 else 1.0)
                + size * width(job) / whole
                + fair[job._spec.user]
            )
            for job in jobs
        ]

    def usage_terms(self, users: Iterable[str | None], cluster: Cluster) -> list[float]:
        self._catch_up(cluster)
        used, total, count = self._used, self._total, len(self._used)
        return [self.usage * pow(2, -(used[u] / total if total else 0.0) * count) for u in users]

    def _catch_up(self, cluster: Cluster) -> None:
        """Decay each user's usage, and add what their jobs have used since the last call."""
        if cluster is not self._cluster:
            self._cluster, self._seen, self._time, self._total = cluster, 0, 0.0, 0.0
            self._used: dict[str | None, float] = {}
            self._open: list[Job] = []
        if self._seen < len(jobs := cluster.record.jobs):
            for job in jobs[self._seen :]:
                self._used.setdefault(job.user, 0.0)
                self._open.append(job)
            self._seen = len(jobs)
        if (now := cluster.now) == self._time:
            return
        decay = pow(0.5, (now - self._time) / self.half_life)
        self._used = {user: used * decay for user, used in self._used.items()}
        portions, since, half_life = cluster.record.portions, self._time, self.half_life
        for job in [job for job in self._open if job.attempts]:
            for attempt in job.attempts:
                start, end = max(attempt.start, since), min(attempt.end, now)
                if start < end:  # the integral of the decay over that time, less a constant factor
                    width = portions.of(attempt).dominant if portions else len(attempt.nodes)
                    self._used[job._spec.user] += width * (
                        pow(0.5, (now - end) / half_life) - pow(0.5, (now - start) / half_life)
                    )
            if job.state in FINAL_STATES:
                self._open.remove(job)
        self._time, self._total = now, sum(self._used.values())
