"""Speculative backfilling, after Gainaru et al., ICPP 2019. The rule below is our own reading.

Once the policy has decided, a waiting job of q nodes may fit in a gap of G seconds, though it asks
for more. If it has already survived L, its score is q * E[X * 1{X <= G} | X > L], the work that
the gap is expected to finish. The best positive score starts with the limit G, the oldest job on a
tie, and so on while nodes remain. No reservation is delayed.

Under the authors' own policy, `Batches`, the rule is that of their code. Only jobs without a date
take part, and no gap passes the batch's end. The score is q * E[X * 1{L < X <= G}], which is not
conditioned on X > L, and a gap that is expected to finish under 0.18 h of work is left alone.
"""

from copy import copy
from math import inf, nextafter

from noctule.core.agent import Agent, Launch
from noctule.core.cluster import Cluster
from noctule.features.requests.batches import Batches, batch_end
from noctule.features.requests.users import Progress, Requests
from noctule.model.job import Attempt, Job, State

_LEAST_WORK = 0.18 * 3600


class SpeculativeBackfilling(Agent):
    """Starts jobs in gaps shorter than their requests. `requests` takes back those that lose.

    Its `guard` must come after any agent that delays a launch or lengthens its limit.
    """

    reads_plan = True

    def __init__(self, requests: Requests) -> None:
        self._progress = requests.progress
        self._gap_ends: dict[Job, float] = {}
        self._stand_ins: dict[Job, Job] = {}
        self._bets = self._wins = 0
        self.guard = _WithinTheGap(self._gap_ends)

    def after_policy(self, cluster: Cluster, decided: bool) -> None:
        if not decided or not cluster.free_count or not cluster.queue:
            return
        plan, head = cluster.plan, cluster.queue[0]
        # Under a policy that promises nothing, guard the oldest job.
        unplanned = not plan.reservations and not isinstance(cluster.policy, Batches)
        if unplanned:
            plan.reserve(head)
        while bet := self._best_bet(cluster):
            self._start(cluster, *bet, keep_promise=not unplanned)
        if unplanned:
            plan.release(head)

    def _best_bet(self, cluster: Cluster) -> tuple[Job, float] | None:
        # Sleeping nodes are left alone: they would spend the gap waking.
        awake = cluster.free_count - cluster.nodes.parked_count
        plan, now = cluster.plan, cluster.now
        gap_ends: dict[int, float] = {}
        batches = isinstance(cluster.policy, Batches)
        last = batch_end(cluster) if batches else inf
        bets = []
        for job in cluster.queue:
            if job.size > awake or (progress := self._progress.get(job)) is None:
                continue
            if job.size not in gap_ends:
                gap_ends[job.size] = next((time for time, free in plan if free < job.size), inf)
            end = min(gap_ends[job.size], last)
            if promise := plan.reservations.get(job):
                end = now if batches else min(end, promise.start)
            gap = end - now
            if 0 < gap < job.walltime and (score := _score(job, progress, gap, batches)) > 0:
                bets.append((-score, job.submit, job.rank, job, end))
        for *_, job, end in sorted(bets):
            if plan.fits_briefly(job, _until(now, end)):  # it may know of a power cap too
                return job, end
        return None

    def _start(self, cluster: Cluster, job: Job, end: float, *, keep_promise: bool) -> None:
        promise = cluster.plan.reservations.get(job) if keep_promise else None
        stand_in = copy(job)
        self._gap_ends[job] = end
        self._bets += 1
        self._progress[job].betting = True
        cluster.start(job, limit=_until(cluster.now, end), backfilled=True)
        if promise:  # kept for the job, in case it loses
            self._stand_ins[job] = stand_in
            cluster.plan.reserve(stand_in, promise.start)

    def on_end(self, cluster: Cluster, attempt: Attempt) -> None:
        job, plan = attempt.job, cluster.plan
        if self._gap_ends.pop(job, None) is None:
            return
        self._wins += attempt.state is State.SUCCEEDED
        stand_in = self._stand_ins.pop(job, None)
        if stand_in and (promise := plan.reservations.get(stand_in)):
            plan.release(stand_in)
            if job.state is State.WAITING:
                plan.reserve(job, promise.start)

    def on_close(self, cluster: Cluster) -> None:
        cluster.record.figures |= {"speculations": self._bets, "speculations_won": self._wins}


class _WithinTheGap(Agent):
    def __init__(self, gap_ends: dict[Job, float]) -> None:
        self._gap_ends = gap_ends

    def prepare(self, cluster: Cluster, launch: Launch) -> None:
        if (end := self._gap_ends.get(launch.job)) is not None:
            launch.limit = min(launch.limit, _until(cluster.now + launch.delay, end))


def _score(job: Job, progress: Progress, gap: float, published: bool) -> float:
    saved = progress.account.kept
    reach = saved + gap - progress.account.restart
    if reach <= progress.survived + 1e-6 or not progress.application.informed:
        return 0.0
    belief = progress.application.belief
    work = belief.expected_work(reach, progress.survived, saved)
    if published and (work := work * belief.survival(progress.survived)) < _LEAST_WORK:
        return 0.0
    return job.size * work


def _until(start: float, end: float) -> float:
    """`end - start`, rounded so that an attempt of this length does not pass `end`."""
    length = max(end - start, 0.0)
    while length and start + length > end:
        length = nextafter(length, 0)
    return length
