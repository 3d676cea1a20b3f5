"""What a scheduler tells a simulator, whatever the protocol. A `key` reads `workload!id`."""

from collections.abc import Mapping, Sequence
from typing import TypeAlias

from msgspec import Struct

from noctule.model.nodeset import NodeSet
from noctule.model.workload import JobSpec


class Execute(Struct):
    key: str
    nodes: NodeSet
    storage: Mapping[str, int] | None = None
    """Storage label -> the id of a store."""
    executors: Sequence[int] = ()
    """How many each of the nodes has, unless that is one."""


class Reject(Struct):
    key: str


class Kill(Struct):
    keys: list[str]


class CallAt(Struct):
    time: float


class Register(Struct):
    """Submit a dynamic job, with its profile. Its key is `protocol.codec.key_of` its names.

    A `profile_name` says that the workload file holds this very profile under that name.
    """

    spec: JobSpec


class FinishRegistration(Struct):
    pass


class SetPstate(Struct):
    nodes: NodeSet
    pstate: int
    switches: bool = False
    """Whether the nodes go to sleep or wake, which takes time, or only change their speed."""


Decision: TypeAlias = Execute | Reject | Kill | CallAt | Register | FinishRegistration | SetPstate
