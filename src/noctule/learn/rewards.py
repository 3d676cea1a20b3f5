"""Rewards that are figures of the run's summary."""

from collections.abc import Callable, Mapping
from numbers import Real
from typing import Any, TypeAlias

from noctule.core.cluster import Cluster
from noctule.metrics.labels import METRICS
from noctule.model.choices import suggestion
from noctule.model.errors import InputError
from noctule.model.job import Job

Reward: TypeAlias = Callable[[Cluster, Mapping[str, Any] | None], float]
"""Called after each step. The summary is None until the last."""

_DENSE = ("mean_bounded_slowdown", "mean_wait", "mean_response")


class MetricReward:
    """Nothing until the last step, and then the metric, negated if lower is better."""

    def __init__(self, name: str) -> None:
        self.name = name.lstrip("+-")
        if self.name not in METRICS:
            raise InputError(
                f"reward: there is no metric {self.name!r}." + suggestion(self.name, METRICS)
            )
        better = {"-": "lower", "+": "higher"}.get(name[0], METRICS[self.name].better)
        if better is None:
            raise InputError(
                f"reward: neither more nor less of {name} is always better; write +{name} to "
                f"raise it, or -{name} to lower it."
            )
        self.sign = -1.0 if better == "lower" else 1.0

    def __call__(self, cluster: Cluster, summary: Mapping[str, Any] | None) -> float:
        if summary is None:
            return 0.0
        if not isinstance(value := summary.get(self.name), Real):
            raise InputError(
                f"reward: this episode's summary has no number for {self.name}; give the settings "
                "that it needs, or choose another metric."
            )
        return self.sign * float(value)


class DenseReward(MetricReward):
    """Charges waits as they pass, judged by estimates. The last step makes the sum the metric."""

    def __init__(self, name: str, jobs: int, tau: float) -> None:
        super().__init__(name)
        if self.name not in _DENSE:
            raise InputError(f"dense=True needs one of the rewards {', '.join(_DENSE)}.")
        self._jobs, self._tau = jobs, tau
        self._waiting: list[Job] = []
        self._seen, self._then, self._paid = 0, 0.0, 0.0

    def __call__(self, cluster: Cluster, summary: Mapping[str, Any] | None) -> float:
        if summary is not None:
            return super().__call__(cluster, summary) - self._paid
        now, then, cost = cluster.now, self._then, 0.0
        if now == then:
            return 0.0
        jobs, is_slowdown = cluster.record.jobs, self.name == "mean_bounded_slowdown"
        charged = self._waiting + jobs[self._seen :]
        for job in charged:
            until = min(job.attempts[0].start, now) if job.attempts else now
            waited = max(until - max(job.submit, then), 0.0)
            cost += waited / max(job.estimate, self._tau) if is_slowdown else waited
        self._waiting = [job for job in charged if job.state in ("WAITING", "HELD")]
        self._seen, self._then = len(jobs), now
        reward = self.sign * cost / self._jobs
        self._paid += reward
        return reward
