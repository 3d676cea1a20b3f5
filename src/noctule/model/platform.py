"""The machine: its hosts, numbered as Batsim numbers them, and the routes between them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Protocol


@dataclass(frozen=True, slots=True)
class Host:
    """A compute or storage host. `speeds` has flops per second and core, for each power state."""

    id: int
    name: str
    speeds: tuple[float, ...] = (1e9,)
    pstate: int = 0
    cores: int = 1
    properties: Mapping[str, str] = field(default_factory=dict)
    zone_properties: Mapping[str, str] = field(default_factory=dict)

    @property
    def speed(self) -> float:
        """Flops per second and core in the initial power state."""
        return self.speeds[self.pstate]


@dataclass(frozen=True, slots=True, eq=False)
class Link:
    """One direction of traffic that is shared as a whole. A SPLITDUPLEX link is two of these."""

    name: str
    bandwidth: float
    """Bytes per second."""
    latency: float = 0.0
    fatpipe: bool = False


class Network(Protocol):
    def route(self, source: str, target: str) -> Sequence[Link]:
        """The distinct links from one named host to another, or an `InputError` that says why."""


@dataclass(frozen=True, slots=True)
class Platform:
    """Compute hosts have the ids `0..size-1`, and stores the next ones. The master has none."""

    hosts: Sequence[Host]
    stores: Sequence[Host] = ()
    network: Network | None = None
    """None when only Batsim's own message describes the platform."""
    name: str = "platform"

    @property
    def size(self) -> int:
        return len(self.hosts)

    def host(self, node: int) -> Host:
        """The compute or storage host with this id."""
        return self.hosts[node] if node < self.size else self.stores[node - self.size]
