"""What the scheduler's side of every version of Batsim's protocol has in common."""

from collections.abc import Iterable, Sequence
from operator import attrgetter
from typing import Annotated, Protocol

from msgspec import Meta, MsgspecError

from noctule.formats.batsim_profiles import batsim_name
from noctule.model.decisions import Decision
from noctule.model.errors import InputError, SimulationError
from noctule.model.events import Event
from noctule.model.job import State
from noctule.model.platform import Host, Platform
from noctule.model.workload import JobSpec

Time = Annotated[float, Meta(ge=0, le=1e300)]
ENDS = {state.value: state for state in State if state.value.startswith("COMPLETED_")}
MALFORMED = (MsgspecError, LookupError, TypeError, ValueError, AttributeError, RecursionError)
"""What reading a request of the wrong shape raises."""


class Codec(Protocol):
    """Turns one run's requests into events, and decisions into replies."""

    tolerance: float
    """Seconds by which this version's clock may trail an instant that it has not really missed."""
    known: dict[str, JobSpec]
    """Key -> a job that is due, which spares reading it again when it is submitted."""

    def decode(self, frame: bytes) -> tuple[float, list[Event]]:
        """The request's time and its events. Raises `SimulationError` if it is malformed."""

    def encode(self, now: float, decisions: Sequence[Decision]) -> bytes: ...


def unreadable(frame: bytes, version: int, error: Exception) -> Exception:
    """What to raise for one of `MALFORMED`. A fault in the user's input keeps its own words."""
    if isinstance(error, InputError):
        return error
    start = frame[:300].decode(errors="replace")
    return SimulationError(f"this is no message of Batsim {version}: {start!r}")


def told_platform(hosts: Iterable[Host], stores: Iterable[Host]) -> Platform:
    """The platform of Batsim's first message, in which the stores' ids follow the hosts'."""
    hosts, stores = (sorted(group, key=attrgetter("id")) for group in (hosts, stores))
    if not hosts or any(host.id != i for i, host in enumerate(hosts + stores)):
        raise ValueError
    return Platform(hosts, stores, name="Batsim")


def key_of(workload: str, identifier: str) -> str:
    """Batsim's name for a job.

    >>> key_of("w0", "7")
    'w0!7'
    """
    return f"{workload}!{batsim_name(identifier)}"
