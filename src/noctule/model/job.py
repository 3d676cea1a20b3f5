"""A job and its attempts as a scheduler sees them. Only the cluster changes them."""

from collections.abc import Mapping
from enum import StrEnum
from math import inf
from types import MappingProxyType
from typing import Any, ClassVar, NoReturn

from msgspec import Struct
from msgspec.structs import astuple, force_setattr

from noctule.model.errors import DecisionError
from noctule.model.needs import RESOURCES, WHOLE
from noctule.model.nodeset import NodeSet
from noctule.model.profiles import Busy, Delay, Profile
from noctule.model.sizes import Sizes
from noctule.model.workload import NO_EXTRA, JobSpec


class State(StrEnum):
    """Where a job stands. The final states carry Batsim's names."""

    WAITING = "WAITING"
    HELD = "HELD"
    """Submitted, and kept out of the queue until it is released."""
    RUNNING = "RUNNING"
    STOPPED = "STOPPED"
    """An attempt has just ended, and the job can still be resubmitted."""
    CONTINUED = "CONTINUED"
    """Of an attempt only: the job was suspended or resized, and the next one has its work."""
    SUCCEEDED = "COMPLETED_SUCCESSFULLY"
    FAILED = "COMPLETED_FAILED"
    TIMED_OUT = "COMPLETED_WALLTIME_REACHED"
    KILLED = "COMPLETED_KILLED"
    REJECTED = "REJECTED"


FINAL_STATES = frozenset(
    {State.SUCCEEDED, State.FAILED, State.TIMED_OUT, State.KILLED, State.REJECTED}
)

write = force_setattr
"""How the cluster changes a job or an attempt, whose fields refuse a plain assignment."""


class _ReadOnly(Struct, eq=False):
    """Reading a field costs what reading a slot costs, which a property would triple."""

    _WRITABLE: ClassVar[frozenset[str]] = frozenset()

    def __setattr__(self, name: str, value: object) -> None:
        if name not in self._WRITABLE:
            raise DecisionError(
                f"cannot set {name} of {self!r}: only the cluster changes a job. For another "
                "limit, call cluster.start(job, limit=...); for another estimate or priority, "
                "give a predictor or an order; keep notes of your own in a dict by job."
            )
        write(self, name, value)

    def __delattr__(self, name: str) -> None:
        raise DecisionError(f"cannot delete {name} of {self!r}: only the cluster changes a job.")

    def __reduce__(self) -> tuple[Any, ...]:
        """Made empty and then filled, since a job and its attempts refer to each other."""
        return type(self), (None,) * len(self.__struct_fields__), astuple(self)

    def __setstate__(self, values: tuple[Any, ...]) -> None:
        for name, value in zip(self.__struct_fields__, values, strict=True):
            write(self, name, value)


class Job(_ReadOnly):
    """What a real scheduler knows of a job, which leaves out its true run time.

    Attributes:
        id: The id in the workload.
        size: Nodes requested, or those that it has been given since, until it ends.
        submit: When it began to wait: its first submission, or the end of the workload's hold.
        walltime: The limit requested for the next attempt, in seconds; `math.inf` if none.
        estimate: Seconds to plan with: the limit, or what the predictor made of it.
        priority: Lower goes first, under any queue order. 0 unless an agent resubmitted the job.
        number: The place among the run's jobs, by first submission, from 0.
        rank: The place in the order of arrival, which a resubmission can change.
        backfilled: Whether it started ahead of its turn; None unless the policy said.
        best_effort: Whether it only borrows idle nodes, and stays out of the queue.
        sizes: Those on which it can run; None if it is rigid.
    """

    _spec: JobSpec
    id: str
    size: int
    submit: float
    walltime: float
    estimate: float
    number: int
    rank: int
    priority: int = 0
    state: State = State.WAITING
    attempts: tuple["Attempt", ...] = ()
    backfilled: bool | None = None
    best_effort: bool = False
    _parts: tuple["Job", ...] = ()
    sizes: Sizes | None = None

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
    def needs(self) -> Mapping[str, float]:
        """Its `cores`, `memory` and `gpus` on each node, where it states them, and its pools."""
        needs = self._spec.needs or WHOLE
        amounts = zip(RESOURCES, needs[:3], strict=True)
        return {name: amount for name, amount in (*amounts, *needs.pools) if amount}

    @property
    def extra(self) -> Mapping[str, Any]:
        """The job's further fields in the workload file."""
        return MappingProxyType(extra) if (extra := self._spec.extra) else NO_EXTRA

    @property
    def runtime(self) -> NoReturn:
        raise AttributeError("a scheduler cannot know a job's run time; use estimate or walltime")

    def __repr__(self) -> str:
        return f"<Job {self.id}: {self.size} nodes, limit {self.walltime:g} s, {self.state}>"


class Attempt(_ReadOnly):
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

    _WRITABLE = frozenset({"reason", "useful", "energy"})  # accounts that agents keep

    job: Job
    nodes: NodeSet
    start: float
    limit: float
    expected_end: float
    _profile: Profile | None = None
    end: float = inf
    state: State = State.RUNNING
    reason: str | None = None
    useful: float | None = None
    energy: float | None = None

    def __repr__(self) -> str:
        return f"<Attempt of job {self.job.id} on {self.nodes} from {self.start:g}, {self.state}>"


_SUCCEEDED = State.SUCCEEDED  # a global is read faster than an enum member


def new_job(spec: JobSpec, submit: float, number: int) -> Job:
    return Job(spec, spec.id, spec.size, submit, spec.walltime, spec.walltime, number, number)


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
