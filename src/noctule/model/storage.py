"""The parallel file system (PFS) as the I/O model sees it: a few bandwidths, in bytes a second."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from math import inf
from typing import NamedTuple

from noctule.model.platform import Host, Link, Platform


class Bandwidth(NamedTuple):
    """One direction: what the PFS can move, and what one node can."""

    total: float
    node: float = inf

    def cap(self, nodes: int) -> float:
        """The rate of a job that is alone."""
        return min(self.total, nodes * self.node)


@dataclass(frozen=True, slots=True)
class BurstBuffer:
    """Takes writes at `bandwidth`. It does not drain below `lazy` times its `size`."""

    size: float
    bandwidth: float = inf
    lazy: float = 0.0


@dataclass(frozen=True, slots=True)
class Storage:
    write: Bandwidth
    read: Bandwidth
    duplex: bool = False
    """Whether reads and writes go their own ways. If not, they share the PFS's time."""
    buffer: BurstBuffer | None = None

    def cap(self, nodes: int, write: bool) -> float:
        return (self.write if write else self.read).cap(nodes)

    def seconds_alone(self, nodes: int, read: float, written: float) -> float:
        """How long a job that is alone takes to move these bytes, without a burst buffer."""
        return read / self.read.cap(nodes) + written / self.write.cap(nodes)


def storage_of(platform: Platform, store: Host) -> tuple[Storage, list[str]]:
    """The bandwidths of the links between the nodes and a store, and what the model leaves out.

    A link that every node's route crosses bounds the PFS. Any other bounds a node.
    """
    assert platform.network is not None
    route = platform.network.route
    notes: list[str] = []
    names = [host.name for host in platform.hosts]
    write, up = _direction([route(name, store.name) for name in names], notes)
    read, down = _direction([route(store.name, name) for name in names], notes)
    both_ways = min((link.bandwidth for link in up & down), default=inf)
    duplex = both_ways >= write.total + read.total
    if not duplex and both_ways > max(write.total, read.total):
        notes.append("reads and writes share the PFS, though its links let them overlap in part")
    return Storage(write, read, duplex), list(dict.fromkeys(notes))


def _direction(routes: Sequence[Sequence[Link]], notes: list[str]) -> tuple[Bandwidth, set[Link]]:
    common = {link for link in set(routes[0]).intersection(*routes) if not link.fatpipe}
    rates = [min((k.bandwidth for k in route if k not in common), default=inf) for route in routes]
    node = min(rates)
    total = min([node * len(routes), *(link.bandwidth for link in common)])
    if min(max(rates), total) > node:
        notes.append("the nodes' links differ, and every node counts as the slowest")
    users = Counter(link for route in routes for link in route)
    if any(not k.fatpipe and k.bandwidth < min(total, n * node) for k, n in users.items()):
        notes.append("a link that only some nodes share counts as if each had its own")
    if any(link.latency for link in users):
        notes.append("transfers have no latency, though the links do")
    return Bandwidth(total, node), common
