"""What a simulator tells a scheduler, whatever the protocol. A `key` reads `workload!id`."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import TypeAlias

from noctule.model.job import State
from noctule.model.nodeset import NodeSet
from noctule.model.platform import Platform
from noctule.model.workload import JobSpec


@dataclass(slots=True)
class Began:
    platform: Platform
    workloads: Mapping[str, str] = field(default_factory=dict)
    """Name -> path, on the simulator's machine."""
    dynamic_jobs: bool = False
    """Whether the scheduler may register jobs, and must then say when it has finished."""
    maps_executors: bool = False
    """Whether an `Execute` may put several executors on one node."""


@dataclass(slots=True)
class Submitted:
    time: float
    key: str
    spec: JobSpec
    """Its profile is `Foreign` where the simulator does not tell what the job does."""


@dataclass(slots=True)
class Completed:
    time: float
    key: str
    state: State


@dataclass(slots=True)
class Killed:
    """Acknowledges a `Kill`. The nodes of these jobs are free from now on."""

    time: float
    keys: list[str]


@dataclass(slots=True)
class Called:
    time: float


@dataclass(slots=True)
class PstateChanged:
    time: float
    nodes: NodeSet
    pstate: int


@dataclass(slots=True)
class AvailabilityChanged:
    time: float
    nodes: NodeSet
    available: bool


@dataclass(slots=True)
class Unknown:
    """An external event that means nothing to Noctule."""

    time: float
    kind: str


@dataclass(slots=True)
class NoMoreJobs:
    """Every job of the workload files has been submitted."""

    time: float


@dataclass(slots=True)
class Ended:
    time: float


Event: TypeAlias = (
    Began
    | Submitted
    | Completed
    | Killed
    | Called
    | PstateChanged
    | AvailabilityChanged
    | Unknown
    | NoMoreJobs
    | Ended
)
