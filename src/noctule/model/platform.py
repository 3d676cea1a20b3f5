"""The machine: its hosts, numbered as Batsim numbers them, and the routes between them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple, Protocol

from noctule.model.errors import InputError


@dataclass(frozen=True, slots=True)
class Host:
    """A compute or storage host. `speeds` has flops per second and core, for each power state.

    A host that only Batsim 4's first message describes has no speeds, and 0 cores.
    """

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
        if not self.speeds:
            raise InputError(
                "Batsim 4 does not tell the speed of its hosts; give `noctule serve` the same "
                "file with --platform."
            )
        return self.speeds[self.pstate]


@dataclass(frozen=True, slots=True, eq=False)
class Link:
    """One direction of traffic that is shared as a whole. A SPLITDUPLEX link is two of these."""

    name: str
    bandwidth: float
    """Bytes per second."""
    latency: float = 0.0
    fatpipe: bool = False


class Spoke(NamedTuple):
    """A host's way to the centre of its cluster, and back.

    Between two different hosts of one `hub`, the route is the distinct links of the first one's
    `up` and the second one's `down`. That spares a wide job from asking for every pair.
    """

    hub: str
    up: tuple[Link, ...]
    down: tuple[Link, ...]


class Network(Protocol):
    def route(self, source: str, target: str) -> Sequence[Link]:
        """The links from one named host to another, or an `InputError` that says why not.

        A link that is crossed twice is listed twice: it carries the bytes twice.
        """

    def all_to_all(self, hosts: Sequence[str]) -> tuple[Mapping[Link, int], float] | None:
        """How often the routes between these hosts cross each link, and their longest latency.

        None unless they all lie in one torus, fat tree or dragonfly.
        """

    def spoke(self, host: str) -> Spoke | None:
        """How a host is attached, if it is in a flat cluster."""


@dataclass(frozen=True, slots=True)
class Platform:
    """Compute hosts have the ids `0..size-1`, and stores the next ones. The master has none."""

    hosts: Sequence[Host]
    stores: Sequence[Host] = ()
    network: Network | None = None
    """None when only Batsim's own message describes the platform."""
    name: str = "platform"
    master: Host | None = None
    unmodelled: Sequence[str] = ()
    """What the file asks for that only real Batsim simulates, each with its place."""
    warnings: Sequence[str] = ()
    gateways: Mapping[str, str] = field(default_factory=dict)
    """Each router that the file names and SimGrid does not make -> the host that stands for it."""
    default_partition: str | None = None
    """Where the jobs that name no partition run."""
    exclusive_partitions: frozenset[str] = frozenset()
    """Those that give every job whole nodes, in lower case."""

    @property
    def size(self) -> int:
        return len(self.hosts)

    def host(self, node: int) -> Host:
        """The compute or storage host with this id."""
        return self.hosts[node] if node < self.size else self.stores[node - self.size]

    def limited_to(self, size: int) -> "Platform":
        """The first `size` compute hosts, and the stores numbered after them: Batsim's `--mmax`."""
        if not 0 < size <= self.size:
            raise InputError(
                f"{self.name}: {size} compute hosts are asked for, and it has {self.size}; "
                "ask for fewer, or use a larger platform."
            )
        stores = [replace(store, id=size + index) for index, store in enumerate(self.stores)]
        return replace(self, hosts=self.hosts[:size], stores=stores)

    def renumbered(self, names: Sequence[str]) -> "Platform":
        """Only the named hosts and stores, with ids in this order, the compute hosts first."""
        hosts, stores = ({host.name: host for host in group} for group in (self.hosts, self.stores))
        kept = [hosts[name] for name in names if name in hosts]
        size = len(kept)
        kept += [stores[name] for name in names if name in stores]
        numbered = [replace(host, id=node) for node, host in enumerate(kept)]
        return replace(self, hosts=numbered[:size], stores=numbered[size:])

    def names(self) -> list[str]:
        """Of the compute hosts and the stores, by id."""
        return [host.name for host in (*self.hosts, *self.stores)]

    def require_modelled(self) -> None:
        """Refuse a platform on which the embedded engine would differ from Batsim in silence."""
        if self.unmodelled:
            raise InputError(
                f"{self.unmodelled[0]} is not modelled by the embedded engine; "
                "take it out, or use --backend batsim."
            )
