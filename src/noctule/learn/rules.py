"""When a scheduler is asked to pick a job, and what follows from its pick.

The environment and the policies share these rules, so an agent meets in a run what it trained on.
"""

from collections import deque
from math import inf

from noctule.core.cluster import Cluster
from noctule.core.queueing import WAITING
from noctule.model.job import Attempt, Job
from noctule.policies.easy import reserve


class Rules:
    """The scheduler picks anew at each event, until it waits or its pick does not fit.

    With `backfill`, other jobs then overtake that pick as under EASY, in the order of arrival.
    """

    def __init__(self, backfill: bool) -> None:
        self.backfill = backfill
        self._is_open = False

    def submitted(self, job: Job) -> None:
        """A job has entered the queue."""

    def ended(self, cluster: Cluster, attempt: Attempt) -> None:
        """An attempt has ended."""

    def open(self, cluster: Cluster) -> None:
        """A pass begins."""
        self._is_open = True
        if cluster.planning:
            cluster.drop_promises()

    def offer(self, cluster: Cluster) -> list[Job]:
        """The jobs to pick among, oldest first; none once the pass is over."""
        return cluster.queue if self._is_open else []

    def may_wait(self, cluster: Cluster) -> bool:
        """Only a running job makes it certain that another event will come."""
        return bool(cluster.releases)

    def pick(self, cluster: Cluster, head: Job | None) -> None:
        """None waits for the next event."""
        if head and cluster.fits(head):
            cluster.start(head, backfilled=False)
            return
        self._is_open = False
        if head is None:
            return
        free = cluster.free_count
        narrow = [job for job in cluster.queue if job.size <= free] if self.backfill else []
        if narrow or cluster.plan_is_read:
            shadow, extra = reserve(cluster, head)
            for job in narrow:
                is_short = cluster.now + job.estimate <= shadow
                if (is_short or job.size <= extra) and job is not head and cluster.fits(job):
                    cluster.start(job, backfilled=True)
                    if not is_short and cluster.nodes.are_counted:
                        extra -= job.size


class BindingRules(Rules):
    """RLScheduler's protocol (Zhang et al. 2020): nothing is picked until the last pick starts.

    It takes the events of an instant one at a time, arrivals first. The cluster has taken them all
    by then, so those that the protocol has not reached are kept from it here.
    """

    def __init__(self, backfill: bool) -> None:
        super().__init__(backfill)
        self._arrivals: deque[Job] = deque()
        self._ends: deque[Attempt] = deque()
        self._unreleased = 0
        self._head: Job | None = None
        self._shadow = -inf

    def submitted(self, job: Job) -> None:
        self._arrivals.append(job)

    def ended(self, cluster: Cluster, attempt: Attempt) -> None:
        if cluster.asks_only_for_nodes:
            self._ends.append(attempt)
            self._unreleased += attempt.job.size

    def open(self, cluster: Cluster) -> None:
        # The protocol knows no other event, such as a repair. One that comes alone counts as one.
        self._is_open = not (self._arrivals or self._ends)
        if cluster.planning:
            cluster.drop_promises()

    def offer(self, cluster: Cluster) -> list[Job]:
        while self._is_open or self._take_event():
            if (head := self._head) and head.state is WAITING:
                if not self._fits(cluster, head):
                    self._backfill(cluster, head)
                    self._is_open = False
                    continue
                cluster.start(head, backfilled=False)
            self._head = None
            if jobs := self._arrived(cluster):
                self._is_open = True
                return jobs
            self._is_open = False
        if cluster.plan_is_read and self._head and self._head.state is WAITING:
            cluster.plan.reserve(self._head)  # for the agents that act after the policy
        return []

    def may_wait(self, cluster: Cluster) -> bool:
        return False

    def pick(self, cluster: Cluster, head: Job | None) -> None:
        assert head
        self._head, self._shadow = head, -inf
        if self.backfill and not self._fits(cluster, head):
            self._shadow = self._shadow_of(cluster, head)

    def _take_event(self) -> bool:
        if self._arrivals:
            self._arrivals.popleft()
        elif self._ends:
            self._unreleased -= self._ends.popleft().job.size
        else:
            return False
        return True

    def _arrived(self, cluster: Cluster) -> list[Job]:
        if not self._arrivals:
            return cluster.queue
        later = set(self._arrivals)
        return [job for job in cluster.queue if job not in later]

    def _fits(self, cluster: Cluster, job: Job) -> bool:
        return job.size <= cluster.free_count - self._unreleased and cluster.fits(job)

    def _shadow_of(self, cluster: Cluster, head: Job) -> float:
        if cluster.planning:
            return cluster.plan.earliest_start(head)
        free = cluster.free_count - self._unreleased
        ends = [(attempt.expected_end, attempt.job.size) for attempt in self._ends]
        for end, size in sorted(ends + [(end, size) for end, _, size, _ in cluster.releases]):
            if (free := free + size) >= head.size:
                return end
        return inf

    def _backfill(self, cluster: Cluster, head: Job) -> None:
        now, shadow, free = cluster.now, self._shadow, cluster.free_count
        if free and now < shadow:
            jobs = self._arrived(cluster)
            for job in [job for job in jobs if job.size <= free and now + job.estimate < shadow]:
                if job is not head and self._fits(cluster, job):
                    cluster.start(job, backfilled=True)
