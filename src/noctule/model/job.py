"""A job and its attempts as a scheduler sees them. Only the cluster changes them."""

from collections.abc import Mapping
from enum import StrEnum
from math import inf
from typing import Any

from noctule.model.nodeset import NodeSet
from noctule.model.profiles import Busy, Delay, Profile
from noctule.model.workload import NO_EXTRA, JobSpec


class State(StrEnum):
    """Where a job stands. The final states carry Batsim's names."""

    WAITING = "WAITING"
    RUNNING = "RUNNING"
    STOPPED = "STOPPED"
    """An attempt has just ended, and the job can still be resubmitted."""
    SUCCEEDED = "COMPLETED_SUCCESSFULLY"
    FAILED = "COMPLETED_FAILED"
    TIMED_OUT = "COMPLETED_WALLTIME_REACHED"
    KILLED = "COMPLETED_KILLED"
    REJECTED = "REJECTED"


class Job:
    """What a real scheduler knows of a job, which leaves out its true run time.

    Attributes:
        id: The id in the workload.
        size: Nodes requested.
        submit: Time of the first submission.
        walltime: The limit requested for the next attempt, in seconds; `math.inf` if none.
        estimate: Seconds to plan with: the limit, or what the predictor made of it.
        priority: Lower goes first, under any queue order. 0 unless an agent resubmitted the job.
        rank: The place in the order of arrival.
        backfilled: Whether it started ahead of its turn; None unless the policy said.
        best_effort: Whether it only borrows idle nodes, and stays out of the queue.
    """

    __slots__ = (
        "_spec",
        "attempts",
        "backfilled",
        "best_effort",
        "estimate",
        "id",
        "priority",
        "rank",
        "size",
        "state",
        "submit",
        "walltime",
    )

    def __init__(self, spec: JobSpec, submit: float, rank: int) -> None:
        self._spec = spec
        self.id = spec.id
        self.size = spec.size
        self.submit = submit
        self.walltime = self.estimate = spec.walltime
        self.rank = rank
        self.priority = 0
        self.state = _WAITING
        self.attempts: tuple[Attempt, ...] = ()
        self.backfilled: bool | None = None
        self.best_effort = False

    @property
    def user(self) -> str | None:
        return self._spec.user

    @property
    def application(self) -> str | None:
        return self._spec.application

    @property
    def account(self) -> str | None:
        return self._spec.account

    @property
    def partition(self) -> str | None:
        return self._spec.partition

    @property
    def workload(self) -> str:
        return self._spec.workload

    @property
    def extra(self) -> Mapping[str, Any]:
        """The job's further fields in the workload file."""
        return self._spec.extra or NO_EXTRA

    def __repr__(self) -> str:
        return f"<Job {self.id}: {self.size} nodes, limit {self.walltime:g} s, {self.state}>"


class Attempt:
    """One allocation of a job: the nodes are held over `[start, end)`.

    Attributes:
        start: When it began to run. While its nodes are still waking, that lies ahead.
        limit: Seconds after `start` at which it is killed.
        expected_end: When the plan expects its nodes back.
        end: `math.inf` while it runs.
        state: `RUNNING`, then how it ended.
        reason: Why it was killed, in a few words; None otherwise.
        useful: Seconds of work that were kept. None means all if it succeeded, else none.
        energy: Joules, where they are accounted.
    """

    __slots__ = (
        "_profile",
        "end",
        "energy",
        "expected_end",
        "job",
        "limit",
        "nodes",
        "reason",
        "start",
        "state",
        "useful",
    )

    def __init__(
        self, job: Job, nodes: NodeSet, start: float, limit: float, expected_end: float
    ) -> None:
        self.job = job
        self.nodes = nodes
        self.start = start
        self.limit = limit
        self.expected_end = expected_end
        self.end = inf
        self.state = _RUNNING
        self.reason: str | None = None
        self.useful: float | None = None
        self.energy: float | None = None
        self._profile: Profile | None = job._spec.profile

    def __repr__(self) -> str:
        return f"<Attempt of job {self.job.id} on {self.nodes} from {self.start:g}, {self.state}>"


# A global is read faster than an enum member.
_WAITING, _RUNNING, _SUCCEEDED = State.WAITING, State.RUNNING, State.SUCCEEDED


def spec_of(job: Job) -> JobSpec:
    """The truth about a job. For backends and for agents that stand for the world, not policies."""
    return job._spec


def profile_of(attempt: Attempt) -> Profile | None:
    """What the backend runs for this attempt; None when an agent decides its end."""
    return attempt._profile


def timed_end(attempt: Attempt, delay: Delay) -> tuple[float, State]:
    """When and how an attempt that runs a delay ends, on any backend, unless it is killed."""
    seconds, limit = delay.seconds, attempt.limit
    if seconds < limit or (seconds == limit and type(delay) is Busy):
        return attempt.start + seconds, State.FAILED if delay.ret else _SUCCEEDED
    return attempt.start + limit, State.TIMED_OUT
