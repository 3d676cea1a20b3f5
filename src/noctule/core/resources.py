"""What the plan holds beside nodes: pools, and the modes in which jobs draw on them."""

from collections.abc import Iterable, Sequence
from copy import copy
from typing import Any, NamedTuple, Protocol, Self

from noctule.core.shares import in_units
from noctule.core.steps import Steps
from noctule.model.job import Attempt, Job


class Mode(NamedTuple):
    """One way for a job to run, such as at one frequency.

    Attributes:
        stretch: By how much it lengthens the job. It is at least 1.
        wait: Seconds for which the job holds its resources before it runs.
        needs: The name of each pool that it draws on, with the amount.
        label: Whatever lets its maker know it again.
    """

    stretch: float = 1.0
    wait: float = 0.0
    needs: tuple[tuple[str, int], ...] = ()
    label: Any = None

    def seconds(self, length: float) -> float:
        return self.wait + length * self.stretch


AS_ASKED = Mode()


def pool_needs(job: Job) -> tuple[tuple[str, int], ...]:
    """What the job itself asks of pools, with the jobs that start together with it."""
    total: dict[str, int] = {}
    for part in (job, *job._parts):
        for name, amount in part._spec.needs.pools if part._spec.needs else ():
            total[name] = total.get(name, 0) + in_units(amount)
    return tuple(total.items())


class Modes(Protocol):
    """Gives the modes of a waiting job, from the fastest down."""

    def now(self, job: Job) -> Iterable[Mode]:
        """For a start at this instant."""

    def briefly(self, job: Job, seconds: float) -> Iterable[Mode]:
        """For a start at this instant that is cut off after so long, and so is not stretched."""

    def later(self, job: Job) -> Sequence[Mode]:
        """For a start at any time, whatever state the machine is in by then."""


class Pool:
    """A resource that belongs to no node, such as watts or licences, in whole units.

    Attributes:
        free: What running attempts and reservations leave of it, over time.
        until_limit: Whether a job is planned to hold it up to its limit, not its estimate.
        least_per_node: No job takes less for each of its nodes. 0 if some take none.
        grants: Job -> what its attempt holds. An agent that decides this sets it in `prepare`.
        size, in_use: For a pool of a fixed size, on which jobs state their own needs.
    """

    def __init__(self, free: Steps, *, until_limit: bool = False) -> None:
        self.free, self.until_limit = free, until_limit
        self.least_per_node = self.in_use = 0
        self.size = free.values[0]
        self.grants: dict[Job, int] = {}
        self._taken: dict[Attempt, tuple[float, int]] = {}  # until when, and how much

    def copy(self) -> Self:
        twin = copy(self)
        twin.free, twin._taken = self.free.copy(), self._taken.copy()
        return twin

    def seconds(self, mode: Mode, estimate: float, limit: float) -> float:
        return mode.seconds(limit if self.until_limit else estimate)

    def take(self, attempt: Attempt, asked: int) -> None:
        if amount := asked or self.grants.get(attempt.job):
            self.in_use += amount
            end = attempt.start + attempt.limit if self.until_limit else attempt.expected_end
            self._taken[attempt] = end, amount
            self.free.add_until(end, -amount)

    def give_back(self, attempt: Attempt) -> None:
        if taken := self._taken.pop(attempt, None):
            self.in_use -= taken[1]
            self.free.add_until(*taken)
