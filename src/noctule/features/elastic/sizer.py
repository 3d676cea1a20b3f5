"""The agent of `--elastic`, which chooses sizes after each pass of any policy."""

from math import inf

from noctule.core.agent import Agent
from noctule.core.cluster import Cluster
from noctule.features.elastic.rules import Rule, Targets, sizes_of
from noctule.model.job import Attempt, Job


class Sizer(Agent):
    """Jobs wait at their least size, so that the policy starts them as early as it can.

    Those that it has just started are widened. Then running jobs shrink for one that waits, and
    the policy has another pass; or else they grow into the nodes that are left.
    """

    reads_plan = True

    def __init__(self, rule: Rule) -> None:
        self._rule = rule
        self._sized: dict[Job, float] = {}  # when a job was given a size that is not to be raised

    def on_submit(self, cluster: Cluster, job: Job) -> None:
        if job.sizes:
            if not self._rule.resizes:
                cluster.carrying.allow(job, job.sizes._replace(malleable=False))
            self._sized.pop(job, None)
            cluster.resize(job, job.sizes.least)

    def on_finish(self, cluster: Cluster, job: Job) -> None:
        self._sized.pop(job, None)

    def after_policy(self, cluster: Cluster, decided: bool) -> None:
        if not decided:
            return
        for attempt in cluster.running:
            if (job := attempt.job).sizes and job not in self._sized:
                self._widen_at_start(cluster, attempt)
            elif attempt.start == inf and cluster.carrying.spare(job):  # it waits for power
                self._sized[job] = cluster.now
                cluster.resize(job, sizes_of(job).least)
        running = [each for each in cluster.running if _can_change(cluster, each)]
        if not (targets := {attempt.job: attempt.job.size for attempt in running}):
            return
        if (free := self._serve(cluster, targets)) is None:
            return
        if free:
            self._rule.grow(targets, free)
        self._shrink(cluster, targets)
        for job, size in targets.items():
            if size > job.size and self._sized[job] < cluster.now:
                attempt = job.attempts[-1]
                if not sizes_of(job).interval or attempt.start >= cluster.now:
                    size = min(size, job.size + cluster.free_count)
                cluster.resize(job, _within_pools(cluster, attempt, size))

    def _widen_at_start(self, cluster: Cluster, attempt: Attempt) -> None:
        """A job that cannot give nodes back takes none that are promised to another."""
        job, now = attempt.job, cluster.now
        if not (sizes := job.sizes):
            return
        self._sized[job] = -inf
        size = min(self._rule.size_at_start(sizes), job.size + cluster.free_count)
        if size <= job.size or not (
            cluster.carrying.is_starting(job) and _can_run(cluster, attempt)
        ):
            return
        size = _within_pools(cluster, attempt, size)
        if not sizes.malleable:
            plan, work = cluster.plan.without(attempt), attempt.expected_end - now
            work *= sizes.speedup(job.size)
            while size > job.size and plan.least_free(now, now + work / sizes.speedup(size)) < size:
                size -= 1
        cluster.resize(job, size)

    def _serve(self, cluster: Cluster, targets: Targets) -> int | None:
        """Lower the targets for waiting jobs. Gives the nodes left, or None if a job has started.

        No job overtakes one that the policy has promised a start.
        """
        free, promised = cluster.free_count, cluster.plan.reservations
        within_reach = free + sum(map(cluster.carrying.spare, targets))
        if within_reach == free:
            return free
        for job in list(cluster.policy.ranking(cluster)):
            size, trial = None, targets
            # One that fits in the free nodes waits for something else.
            if cluster.free_count < job.size <= within_reach:
                size = self._rule.shrink_for(job, free, trial := targets.copy())
            if size is None or not _would_fit(cluster, job, trial):
                if job in promised:
                    break
                continue
            free += sum(targets.values()) - sum(trial.values()) - size
            targets |= trial
            self._shrink(cluster, targets)
            if cluster.has_room(job):  # or else the nodes come at scheduling points
                overtakes = job is not cluster.policy.ranking(cluster)[0]
                self._widen_at_start(cluster, cluster.start(job, backfilled=overtakes))
                return None
        return free

    def _shrink(self, cluster: Cluster, targets: Targets) -> None:
        """A job that is to keep its size has any former order called off."""
        for job, size in targets.items():
            if size < job.size or (size == job.size and cluster.carrying.ordered):
                cluster.resize(job, size)


def _can_run(cluster: Cluster, attempt: Attempt) -> bool:
    return attempt.start < inf and not ((nodes := cluster.nodes.leaving) and attempt.nodes & nodes)


def _can_change(cluster: Cluster, attempt: Attempt) -> bool:
    return bool((sizes := attempt.job.sizes) and sizes.malleable and _can_run(cluster, attempt))


def _would_fit(cluster: Cluster, job: Job, targets: Targets) -> bool:
    """Whether power, pools and coming outages would let it start, were the others shrunk."""
    if not (cluster.plan.pools or cluster.nodes.outages):
        return True
    plan = cluster.plan.copy()
    plan.release_all()
    for donor, size in targets.items():
        plan.occupy(cluster.now, donor.attempts[-1].expected_end, size - donor.size)
    return plan.fits(job) and not plan.lacking(job)


def _within_pools(cluster: Cluster, attempt: Attempt, size: int) -> int:
    """Lower a size until what grows with it, as power does, fits in what nobody was promised."""
    job, plan = attempt.job, cluster.plan
    for name, slowest in plan.modes.later(job)[-1].needs if plan.modes else ():
        pool = plan.pools[name]
        if draw := max(slowest, own := pool.grants.get(job, 0)):
            spare = pool.free.least(cluster.now, max(attempt.expected_end, cluster.now + 1))
            size = min(size, int((own + spare) * job.size // draw))
    return max(size, job.size)
