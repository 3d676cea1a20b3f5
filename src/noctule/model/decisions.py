"""What a scheduler tells a simulator, whatever the protocol. A `key` reads `workload!id`."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TypeAlias

from noctule.model.nodeset import NodeSet
from noctule.model.workload import JobSpec


@dataclass(slots=True)
class Execute:
    key: str
    nodes: NodeSet
    storage: Mapping[str, int] | None = None
    """Storage label -> the id of a store."""
    executors: Sequence[int] = ()
    """How many each of the nodes has, unless that is one."""


@dataclass(slots=True)
class Reject:
    key: str


@dataclass(slots=True)
class Kill:
    keys: list[str]


@dataclass(slots=True)
class CallAt:
    time: float


@dataclass(slots=True)
class Register:
    """Submit a dynamic job, with its profile. Its key is `protocol.codec.key_of` its names.

    A `profile_name` says that the workload file holds this very profile under that name.
    """

    spec: JobSpec


@dataclass(slots=True)
class FinishRegistration:
    pass


@dataclass(slots=True)
class SetPstate:
    nodes: NodeSet
    pstate: int
    switches: bool = False
    """Whether the nodes go to sleep or wake, which takes time, or only change their speed."""


Decision: TypeAlias = Execute | Reject | Kill | CallAt | Register | FinishRegistration | SetPstate
