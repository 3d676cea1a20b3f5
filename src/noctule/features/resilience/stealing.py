"""Node stealing (Du, Marchal, Pallez and Robert 2022).

When a failure kills a job and no node is idle, stop a running victim and give one of its nodes to
the failed job. A variant is three digits, one for each independent rule: when the victim stops,
which victim, and whether to steal at all. The victim waits behind failed jobs, ahead of the rest.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from itertools import product
from math import inf
from typing import TYPE_CHECKING

from noctule.core.agent import Agent
from noctule.core.cluster import Cluster
from noctule.features.resilience.failures import VICTIM_PRIORITY, Failures
from noctule.metrics.node_time import FAILED, STOLEN
from noctule.model.choices import describe
from noctule.model.job import Attempt, Job, State
from noctule.model.nodeset import NodeSet

if TYPE_CHECKING:
    from noctule.features.resilience.checkpoints import Checkpoints

# When the victim stops. True means now; otherwise it stops once its next checkpoint is done.


def at_once(victim: Attempt, checkpoints: Checkpoints) -> bool:
    """at once"""
    return True


def after_a_checkpoint_now(victim: Attempt, checkpoints: Checkpoints) -> bool:
    """after a checkpoint started now"""
    return not checkpoints.save_now(victim)


def after_its_next_checkpoint(victim: Attempt, checkpoints: Checkpoints) -> bool:
    """after its next regular checkpoint"""
    return False


# Which victim: the least key, then the lowest id.


def fewest_nodes(job: Job) -> tuple[float, float]:
    """the smallest job"""
    return job.size, -job.submit


def latest_submission(job: Job) -> tuple[float, float]:
    """the latest job"""
    return -job.submit, job.size


# Whether to steal. `rerun` is the limit with which the victim would restart.


def if_smaller(failed: Job, victim: Attempt, rerun: float, cluster: Cluster) -> bool:
    """if it has fewer nodes"""
    return victim.job.size < failed.size


def if_later(failed: Job, victim: Attempt, rerun: float, cluster: Cluster) -> bool:
    """if it was submitted later"""
    return victim.job.submit > failed.submit


def if_the_larger_flow_falls(failed: Job, victim: Attempt, rerun: float, cluster: Cluster) -> bool:
    """if that lowers the larger flow of the two"""
    ends = {attempt: attempt.start + attempt.limit for attempt in cluster.running}
    without = max(
        min(ends.values()) + failed.walltime - failed.submit,
        ends.pop(victim) - victim.job.submit,
    )
    failed_end = cluster.now + failed.walltime
    victim_end = min(failed_end, min(ends.values(), default=inf)) + rerun
    return max(failed_end - failed.submit, victim_end - victim.job.submit) < without


WHEN: dict[str, Callable[[Attempt, Checkpoints], bool]] = {
    "1": at_once,
    "2": after_a_checkpoint_now,
    "3": after_its_next_checkpoint,
}
WHICH = {"1": fewest_nodes, "2": latest_submission}
WHETHER = {"1": if_smaller, "2": if_later, "3": if_the_larger_flow_falls}
VARIANTS = {
    a + b + c: f"Stop {describe(WHICH[b])}, {describe(WHEN[a])}, {describe(WHETHER[c])}."
    for a, b, c in product(WHEN, WHICH, WHETHER)
}


@dataclass(slots=True)
class _Wait:
    """A failed job that holds its healthy nodes until its victim has saved its work."""

    failed: Attempt
    victim: Attempt
    saves: int
    held: NodeSet


class Stealing(Agent):
    """Acts before the policy, which is left with the jobs that steal nothing.

    Attributes:
        held: The healthy nodes that failed jobs keep out of service while they wait.
    """

    def __init__(self, variant: str, failures: Failures, checkpoints: Checkpoints | None) -> None:
        when, which, whether = tuple(variant)
        self._when, self._which, self._whether = WHEN[when], WHICH[which], WHETHER[whether]
        self._failures, self._checkpoints = failures, checkpoints
        self._struck: list[Attempt] = []
        self._waits: list[_Wait] = []
        self._thefts = 0
        self.held = NodeSet()

    def on_end(self, cluster: Cluster, attempt: Attempt) -> None:
        if attempt.reason == FAILED:
            self._struck.append(attempt)

    def before_policy(self, cluster: Cluster) -> None:
        for wait in self._waits.copy():
            self._follow(cluster, wait)
        if not self._struck:
            return
        struck, self._struck = sorted(self._struck, key=lambda failed: failed.job.rank), []
        spoken_for = 0  # free nodes on which the policy can restart an older one of these jobs
        for failed in struck:
            missing = failed.job.size + spoken_for - cluster.free_count
            if missing <= 0:
                spoken_for += failed.job.size
            elif failed.job.state is State.WAITING:
                self._try(cluster, failed, missing)

    def _try(self, cluster: Cluster, failed: Attempt, missing: int) -> None:
        job, checkpoints = failed.job, self._checkpoints
        if job.size == 1 and self._when is not at_once:
            return
        taken = {wait.victim for wait in self._waits}
        victim = min(
            (a for a in cluster.running if a.job.size >= missing and a not in taken),
            key=lambda a: (*self._which(a.job), len(a.job.id), a.job.id),  # 9 comes before 10
            default=None,
        )
        if victim is None:
            return
        rerun = checkpoints.limit_after_failure(victim.job) if checkpoints else victim.job.walltime
        if not self._whether(job, victim, rerun, cluster):
            return
        if checkpoints is None or self._when(victim, checkpoints):
            return self._steal(cluster, failed, victim)
        held = failed.nodes & cluster.free_nodes
        self._waits.append(_Wait(failed, victim, checkpoints.saves(victim.job), held))
        self.held |= held
        cluster.nodes.withdraw(held, until=victim.expected_end)

    def _follow(self, cluster: Cluster, wait: _Wait) -> None:
        """Steal once the victim has saved, but spare it if a node comes free before that."""
        assert self._checkpoints
        failed, victim = wait.failed, wait.victim
        missing = failed.job.size - len(wait.held) - cluster.free_count
        upset = victim.state is not State.RUNNING or failed.job.state is not State.WAITING
        struck_again = any(node in wait.held for node in self._failures.down_until)
        saved = self._checkpoints.saves(victim.job) > wait.saves
        if missing > 0 and not (upset or struck_again or saved):
            return
        self._waits.remove(wait)
        cluster.nodes.restore(wait.held)
        self.held -= wait.held
        if failed.job.state is not State.WAITING:
            return
        missing = failed.job.size - cluster.free_count
        if missing <= 0:
            self._restart(cluster, failed)
        elif saved and not upset and missing <= victim.job.size:
            self._steal(cluster, failed, victim)
        else:
            self._struck.append(failed)

    def _steal(self, cluster: Cluster, failed: Attempt, victim: Attempt) -> None:
        freed = cluster.plan.without(victim)
        freed.release_all()
        if not freed.fits(failed.job):
            return  # more than a node is missing: power, or time before a maintenance
        self._thefts += 1
        cluster.kill(victim.job, resubmit=True, priority=VICTIM_PRIORITY, reason=STOLEN)
        self._restart(cluster, failed, victim.nodes)

    def _restart(self, cluster: Cluster, failed: Attempt, stolen: NodeSet | None = None) -> None:
        """Start the failed job here, or the policy might give its nodes to an older failed job."""
        job, free = failed.job, cluster.free_nodes
        if cluster.planning:
            cluster.plan.release_all()  # a job that jumps the queue voids the promises anyway
        if cluster.fits(job):
            nodes = failed.nodes & free
            for source in (stolen or NodeSet()) & free, free:
                nodes |= (source - nodes).lowest(job.size - len(nodes))
            cluster.start(job, nodes, backfilled=False)

    def on_close(self, cluster: Cluster) -> None:
        cluster.record.figures["thefts"] = self._thefts
