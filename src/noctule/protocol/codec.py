"""What the scheduler's side of every version of Batsim's protocol has in common."""

from collections.abc import Sequence
from typing import Protocol

from noctule.model.decisions import Decision
from noctule.model.events import Event
from noctule.model.workload import JobSpec
from noctule.protocol.profiles import batsim_name


class Codec(Protocol):
    """Turns one run's requests into events, and decisions into replies."""

    tolerance: float
    """Seconds by which this version's clock may trail an instant that it has not really missed."""
    known: dict[str, JobSpec]
    """Key -> a job that is due, which spares reading it again when it is submitted."""

    def decode(self, frame: bytes) -> tuple[float, list[Event]]:
        """The request's time and its events. Raises `SimulationError` if it is malformed."""

    def encode(self, now: float, decisions: Sequence[Decision]) -> bytes: ...


def key_of(workload: str, identifier: str) -> str:
    """Batsim's name for a job.

    >>> key_of("w0", "7")
    'w0!7'
    """
    return f"{workload}!{batsim_name(identifier)}"
