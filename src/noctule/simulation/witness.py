"""Watches one job, and notes why it waits each time that the answer changes."""

from dataclasses import dataclass, field
from math import inf

from noctule.core.agent import Agent
from noctule.core.carrying import RESIZED
from noctule.core.cluster import Cluster
from noctule.model.job import Attempt, Job, State, spec_of
from noctule.model.masks import nodes_of
from noctule.model.needs import WHOLE
from noctule.model.record import REJECTED_FOR
from noctule.model.units import format_duration

_ENDS = {
    State.SUCCEEDED: "succeeded",
    State.FAILED: "failed",
    State.TIMED_OUT: "reached its limit",
    State.KILLED: "was killed",
    State.CONTINUED: "stopped with its work kept",
}


@dataclass
class Moment:
    """One line of a job's story.

    Attributes:
        event: "waits", "starts", "ends" or "rejected". Only "waits" fills the fields after `why`.
        rank: The job's place among the waiting jobs, from 1, as the policy ranks them.
        promised_start: `math.inf` behind a job without a limit; None if nothing was promised.
        in_the_way: The running jobs whose nodes it needs, or else the waiting jobs that it would
            delay or that go first.
        reasons: What the policy itself said, through `cluster.explain`.
    """

    time: float = field(compare=False)
    event: str
    why: str
    rank: int | None = None
    free_nodes: int | None = None
    promised_start: float | None = None
    in_the_way: list[str] = field(default_factory=list)
    reasons: list[str] = field(default_factory=list)


class StoryTold(Exception):
    """The job has ended, so the rest of the run need not be played."""


class Witness(Agent):
    def __init__(self, job_id: str, workload: str) -> None:
        self.moments: list[Moment] = []
        self.job: Job | None = None
        self._names = job_id, workload
        self._told = 0
        self._said: list[str] = []
        self._reasons: list[str] = []

    def on_submit(self, cluster: Cluster, job: Job) -> None:
        if (job.id, job.workload) == self._names:
            self.job, self._said = job, cluster.reasons_for(job)

    def on_end(self, cluster: Cluster, attempt: Attempt) -> None:
        never_ran = attempt.reason == RESIZED and attempt.start == attempt.end
        if attempt.job is self.job and never_ran:  # the cluster forgets such an attempt
            self._told = len(attempt.job.attempts) - 1
        elif attempt.job is self.job:
            self._note_start(attempt.job)
            reason = f" ({attempt.reason})" if attempt.reason not in (None, "killed") else ""
            ran = format_duration(attempt.end - attempt.start)
            self._note(Moment(cluster.now, "ends", f"{_ENDS[attempt.state]} after {ran}{reason}"))

    def on_finish(self, cluster: Cluster, job: Job) -> None:
        if (job.id, job.workload) == self._names:
            self.job = job
            if job.state is State.REJECTED:
                why = f"it asks for {job.size} of {cluster.size} nodes"
                if short := cluster.record.columns.get(REJECTED_FOR, {}).get(job):
                    why = f"even the empty machine is short of {short} for it"
                elif job.size <= cluster.size and not self._said:
                    why += ", but the policy, the power cap or the nodes in service rule it out"
                self._note(Moment(cluster.now, "rejected", why, reasons=self._said))
            raise StoryTold

    def after_policy(self, cluster: Cluster, decided: bool) -> None:
        if (job := self.job) is None:
            return
        if decided:
            self._reasons = self._said.copy()
            self._said.clear()
        self._note_start(job)
        if job.state is State.WAITING:
            self._note(self._waiting(cluster, job))
        elif job.state is State.HELD:
            self._note(Moment(cluster.now, "waits", "is held out of the queue"))

    def _note(self, moment: Moment) -> None:
        if [moment] != self.moments[-1:]:
            self.moments.append(moment)

    def _note_start(self, job: Job) -> None:
        for attempt in job.attempts[self._told :]:
            if attempt.start == inf:  # it holds its nodes, and waits for power
                return
            how = ", ahead of its turn" if job.backfilled else ""
            self._note(Moment(attempt.start, "starts", f"on nodes {attempt.nodes}{how}"))
        self._told = len(job.attempts)

    def _waiting(self, cluster: Cluster, job: Job) -> Moment:
        ranking, free = list(cluster.policy.ranking(cluster)), cluster.free_count
        rank = ranking.index(job) + 1 if job in ranking else None
        promises = cluster.policy.promises(cluster)
        end = cluster.now + job.estimate
        by_start = sorted(promises, key=lambda other: promises[other])
        delayed = [j for j in by_start if j is not job and (promises[j] < end or end == inf)]
        if not cluster.nodes.are_counted:
            free = len(cluster.nodes.fitting(job))
        if not cluster.asks_only_for_nodes and (lacking := cluster.plan.lacking(job)):
            why, others = f"there are not enough {lacking}", _rivals(cluster, job)
        elif job.size > free and cluster.nodes.are_counted:
            why, others = f"needs {job.size - free} more of the nodes", _holders(cluster, job)
        elif delayed:
            why, others = "fits, but would delay a promised start", delayed
        elif not cluster.fits(job):
            why, others = "fits, but not under the power cap or before an outage", []
        elif rank and rank > 1:
            why, others = "fits, but others go first", ranking[: rank - 1]
        else:
            why, others = "fits, but the policy holds it back", []
        in_the_way = [other.id for other in others]
        return Moment(
            cluster.now, "waits", why, rank, free, promises.get(job), in_the_way, self._reasons
        )


def _rivals(cluster: Cluster, job: Job) -> list[Job]:
    """The running jobs on nodes that it may use and has no room on, or else those in its pools."""
    spec, portions = spec_of(job), cluster.record.portions
    running, fitting = [release[3] for release in cluster.releases], cluster.nodes.fitting(job)
    if portions and not cluster.nodes.are_counted:
        if len(fitting) < job.size:
            full = nodes_of(portions.layout.allowed(spec.needs or WHOLE, spec.partition)) - fitting
            return [attempt.job for attempt in running if attempt.nodes & full]
    elif job.size > cluster.free_count:
        return _holders(cluster, job)
    pools = {name for name, _ in (spec.needs or WHOLE).pools}
    return [attempt.job for attempt in running if not pools.isdisjoint(attempt.job.needs)]


def _holders(cluster: Cluster, job: Job) -> list[Job]:
    """The running jobs that are expected to end first, as many as it takes to make room."""
    holders, missing = [], job.size - cluster.free_count
    for _, _, size, attempt in cluster.releases:
        if missing <= 0:
            break
        holders.append(attempt.job)
        missing -= size
    return holders
