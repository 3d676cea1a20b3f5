"""Rejects the jobs that the power cap or the capacity will never leave room for."""

from functools import partial
from math import inf, nextafter

from noctule.core.agent import Agent
from noctule.core.cluster import Cluster
from noctule.features.energy.budget import Option
from noctule.features.energy.launcher import Launcher
from noctule.features.energy.steps import Changes, value_at
from noctule.model.job import Job, State

_NOT_STARTED = State.WAITING, State.HELD
_AS_IT_IS = (Option(0, 1.0, 0, 0),)


class Admission(Agent):
    """A job is rejected once its last chance has passed, even on a machine that is empty.

    A chance is a time with enough nodes and power for its whole request. If changes come by
    `surprise`, any time with enough of both is one, since the policy will try it.
    """

    def __init__(
        self, counts: Changes, limits: Changes, launcher: Launcher | None, *, surprise: bool
    ) -> None:
        times = sorted({time for time, _ in (*counts, *limits)}, reverse=True)
        self._steps = [(time, value_at(counts, time), value_at(limits, time)) for time in times]
        self._launcher, self._surprise = launcher, surprise
        self._rejected: list[str] = []

    def on_submit(self, cluster: Cluster, job: Job) -> None:
        options = self._launcher.options(job) if self._launcher else _AS_IT_IS
        _, nodes, limit = self._steps[0]
        if job.size <= nodes and options[-1].waking <= limit:
            return
        last = max(self._last_chance(job, option, cluster.now) for option in options)
        if last < cluster.now:
            self._give_up(cluster, job)
        else:
            cluster.call_at(nextafter(last, inf), partial(self._look_again, cluster, job))

    def on_close(self, cluster: Cluster) -> None:
        cluster.record.figures["never_fit"] = len(ids := self._rejected)
        if ids:
            cluster.record.warnings.append(
                "Rejected because the power cap or the capacity never leaves room for them: "
                f"{len(ids)} of the jobs ({', '.join(ids[:5])}{', ...' if len(ids) > 5 else ''})."
            )

    def _last_chance(self, job: Job, option: Option, now: float) -> float:
        wait = self._launcher.modes.wait if self._launcher else 0.0
        seconds = wait + job.walltime * option.stretch
        closes = following = inf
        for time, nodes, limit in self._steps:  # from the last one back
            if following <= now:
                break
            if job.size > nodes or option.waking > limit:
                closes = time
            elif self._surprise:
                return nextafter(closes, -inf)
            elif time + seconds <= closes:
                return max(time, closes - seconds)
            following = time
        return -inf

    def _look_again(self, cluster: Cluster, job: Job) -> None:
        if job.state in _NOT_STARTED or (self._launcher and job in self._launcher.held):
            self._give_up(cluster, job)

    def _give_up(self, cluster: Cluster, job: Job) -> None:
        self._rejected.append(job.id)
        cluster.explain(job, "the power cap or the capacity never leaves room for it")
        if job.state in _NOT_STARTED:
            cluster.reject(job)
        else:
            cluster.kill(job, reason="never fits")
        cluster.room_changed()
