"""A workload: the truth about each job, which schedulers do not get to see."""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from itertools import compress
from types import MappingProxyType
from typing import Any, NamedTuple

from msgspec import Struct

from noctule.model.calendar import Calendar, TimeZone
from noctule.model.errors import InputError
from noctule.model.needs import Needs
from noctule.model.profiles import Delay, Profile

NO_EXTRA: Mapping[str, Any] = MappingProxyType({})
PIECE_OF_A_JOB = "one piece of a job, whose work is kept in another row"

LATEST_SUBMISSION = 1e12
"""Seconds. From here on, the clock takes times that are a millisecond apart for one instant."""


class Ties(NamedTuple):
    """What the workload itself makes a job wait for.

    Attributes:
        eligible: Seconds after its submission before which it may not start.
        after: The ids of the jobs that must first end, in its own workload.
        think_time: Seconds between the last of their ends and its eligibility.
        group: A name that it shares with the jobs that start together with it.
        recorded_hold: Seconds past `eligible` for which those jobs held it in the log.
    """

    eligible: float = 0.0
    after: tuple[str, ...] = ()
    think_time: float = 0.0
    group: str | None = None
    recorded_hold: float = 0.0


NO_TIES = Ties()


# A struct is built five times faster than a dataclass, and the collector need not follow it.
@dataclass(init=False, repr=False, eq=False, match_args=False)  # for `dataclasses.replace`
class JobSpec(Struct, gc=False):
    """One job of a workload. Times are seconds, and `walltime` is `math.inf` for no limit."""

    id: str
    submit: float
    size: int
    walltime: float
    profile: Profile
    user: str | None = None
    recorded_wait: float | None = None
    """From its eligibility to its start, in the log."""
    application: str | None = None
    account: str | None = None
    partition: str | None = None
    extra: Mapping[str, Any] | None = None
    """Further fields, which policies can read: never put the true run time here."""
    workload: str = "w0"
    profile_name: str | None = None
    needs: Needs | None = None
    """None stands for whole nodes of any kind."""
    ties: Ties | None = None
    recorded_nodes: str | None = None
    """The nodes that it ran on in the log, as in `c[1-3],g2`."""
    bottom_level: float | None = None
    """In a run of workflows, the longest path from its start to the end, by true lengths."""

    @property
    def recorded_start(self) -> float:
        """When it started in the log. A wait that is unknown counts as 0."""
        ties = self.ties or NO_TIES
        return self.submit + ties.eligible + ties.recorded_hold + (self.recorded_wait or 0.0)

    @property
    def runtime(self) -> float | None:
        """Seconds that the job needs, if that does not depend on the platform."""
        return self.profile.seconds if isinstance(self.profile, Delay) else None


@dataclass(slots=True)
class Workload:
    """Jobs in the order of their submission, and an account of the rows that did not become one.

    Jobs submitted at one time enter the queue in the order of the list.
    """

    jobs: list[JobSpec]
    nodes: int | None = None
    """The size of the machine, where the source states it."""
    name: str = "workload"
    dropped: Counter[str] = field(default_factory=Counter)
    """Reason -> rows left out. Jobs plus these equal the rows read."""
    changed: Counter[str] = field(default_factory=Counter)
    """What was altered -> rows."""
    notes: list[str] = field(default_factory=list)
    """Sentences for the user, such as the constraints that are not simulated."""
    start_epoch: float | None = None
    """Local time, as seconds since 1970, of time 0: it tells day from night."""
    time_zone: TimeZone | None = None
    dates_lost: bool = False
    """Whether the log had dates, and its jobs were moved off them."""
    origin: "Workload | None" = field(default=None, compare=False, repr=False)
    """The log before its demand or load was changed, which still shows its machine."""
    traces: list[str] = field(default_factory=list)
    """The files that its profiles name, which are inputs of a run too."""
    unfinished: list[JobSpec] = field(default_factory=list, compare=False, repr=False)
    """The jobs dropped as still running, as if until their limits. No transform moves them."""
    since: float = 0.0
    """Time 0 in the seconds of the whole log, in which other inputs give their times."""
    _detailed: list[JobSpec] | None = field(default=None, init=False, compare=False, repr=False)

    @property
    def detailed(self) -> list[JobSpec]:
        """The jobs that state needs, ties, nodes, further fields, or work in place of a run time.

        Most logs have none, which spares a run a dozen passes over their jobs. The list is made
        once, so ask only a workload that is complete, and change jobs in a `replace`d one.
        """
        if self._detailed is None:
            states = [
                j.needs or j.ties or j.extra or j.recorded_nodes or not isinstance(j.profile, Delay)
                for j in self.jobs
            ]
            self._detailed = list(compress(self.jobs, states))
        return self._detailed

    @property
    def calendar(self) -> Calendar | None:
        return None if self.start_epoch is None else Calendar(self.start_epoch, self.time_zone)

    @calendar.setter
    def calendar(self, calendar: Calendar | None) -> None:
        self.start_epoch, self.time_zone = calendar or (None, None)


def refuse_far_future(jobs: Iterable[JobSpec], source: str) -> None:
    for job in jobs:
        if job.submit > LATEST_SUBMISSION:
            raise InputError(
                f"{source}, job {job.id!r}: its subtime, {job.submit:g}, is past the embedded "
                f"engine's limit of {LATEST_SUBMISSION:g} s; lower it, or use --backend batsim."
            )
