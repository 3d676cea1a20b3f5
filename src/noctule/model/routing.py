"""Routes across nested zones, as SimGrid 3.32 finds them."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from itertools import product
from math import inf
from typing import NamedTuple

from noctule.model.errors import InputError
from noctule.model.hosts import HostList, alike
from noctule.model.platform import Host, Link, Platform, Spoke
from noctule.model.topologies import Topology
from noctule.model.zones import Hop, StarZone, Zone

_CACHED_ROUTES = 2**18


class ZonedNetwork:
    """The lowest zone that holds both ends gives the hops, and the ends reach its gateways alike.

    Attributes:
        zones: By name, outermost first.
        hosts: All of them, the master and the stores too.
    """

    def __init__(self, zones: Mapping[str, Zone], hosts: HostList) -> None:
        self.zones = zones
        self.hosts = hosts
        self._homes = {member: zone for zone in zones.values() for member in zone.members}
        self._routes: dict[tuple[str, str], tuple[Link, ...]] = {}

    def home(self, name: str) -> Zone | None:
        """The zone that directly holds a host, a router or a zone."""
        if name not in self._homes and (series := self.hosts.locate(name)):
            self._homes[name] = self.zones[series.zone]
        return self._homes.get(name)

    def route(self, source: str, target: str) -> tuple[Link, ...]:
        links = self._routes.get((source, target))
        if links is None:
            if len(self._routes) >= _CACHED_ROUTES:
                self._routes.clear()
            links = self._routes[source, target] = self._find(source, target)
        return links

    def all_to_all(self, hosts: Sequence[str]) -> tuple[Mapping[Link, int], float] | None:
        zone, *others = set(map(self.home, hosts))
        return zone.all_to_all(hosts) if isinstance(zone, Topology) and not others else None

    def spoke(self, host: str) -> Spoke | None:
        zone = self.home(host)
        return zone.spoke(host) if type(zone) is StarZone and not zone.bypasses else None

    def _ancestry(self, name: str) -> tuple[Zone, ...]:
        zone = self.home(name)
        if zone is None:
            raise InputError(f"the platform has no host named {name!r}.")
        return zone.ancestry

    def _find(self, source: str, target: str) -> tuple[Link, ...]:
        here, there = self._ancestry(source), self._ancestry(target)
        depth = sum(mine is theirs for mine, theirs in zip(here, there, strict=False))
        zone = here[depth - 1]
        starts = [inner.name for inner in here[depth:]] or [source]
        ends = [inner.name for inner in there[depth:]] or [target]
        if zone.bypasses and (bypass := _bypass(zone, starts, ends)):
            if here is there:
                return tuple(bypass.links)
            # Here SimGrid adds a host's route to itself when the host is the gateway.
            first, last = self.route(source, bypass.source), self.route(bypass.target, target)
            return (*first, *bypass.links, *last)
        links: list[Link] = []
        at = source
        for hop in zone.hops(starts[0], ends[0]):
            if hop.source != at:
                links += self.route(at, hop.source)
            links += hop.links
            at = hop.target
        if at != target:
            links += self.route(at, target)
        return tuple(links)


def _bypass(zone: Zone, starts: Sequence[str], ends: Sequence[str]) -> Hop | None:
    """The bypass between the innermost zones that have one."""
    pairs = sorted(
        product(enumerate(reversed(starts)), enumerate(reversed(ends))),
        key=lambda pair: sorted((pair[0][0], pair[1][0]), reverse=True),
    )
    found = (zone.bypasses.get((start, end)) for (_, start), (_, end) in pairs)
    return next(filter(None, found), None)


class Bandwidths(NamedTuple):
    """Bytes per second between the compute hosts and one store."""

    pfs: float
    """The total when every host moves the same volume at once."""
    node: float
    """The most that the slowest host moves when it is alone."""


def _routed_alike(platform: Platform) -> Iterator[tuple[Host, int]]:
    """`alike`, but each host of a torus, a fat tree or a dragonfly has a way of its own."""
    network = platform.network
    for first, count in alike(platform.hosts):
        if isinstance(network, ZonedNetwork) and isinstance(network.home(first.name), Topology):
            yield from ((platform.hosts[first.id + index], 1) for index in range(count))
        else:
            yield first, count


def storage_bandwidths(
    platform: Platform, store: Host | None = None, *, write: bool = True
) -> Bandwidths | None:
    """What the links allow towards a store, or from it. None if nothing limits it, or no store.

    The store is by default the one named `pfs`, or else the only one.
    """
    if store is None:
        named = [each for each in platform.stores if each.name == "pfs"] or platform.stores
        if len(named) > 1:
            raise InputError(
                f"{platform.name}: it has {len(named)} stores and none is named 'pfs'; "
                "give that name to the parallel file system."
            )
        store = named[0] if named else None
    network = platform.network
    if store is None or network is None:
        return None

    def links(host: Host) -> Counter[Link]:
        ends = (host.name, store.name) if write else (store.name, host.name)
        return Counter(network.route(*ends))

    crossings: Counter[Link] = Counter()
    node = inf
    for first, count in _routed_alike(platform):
        others = links(platform.hosts[first.id + count - 1])
        for link, times in links(first).items():
            node = min(node, link.bandwidth / (1 if link.fatpipe else times))
            if not link.fatpipe:  # what the last host of the run crosses too, they all cross
                crossings[link] += times * (count if link in others else 1)
    if node == inf:
        return None
    shared = (link.bandwidth * (platform.size / times) for link, times in crossings.items())
    return Bandwidths(min(shared, default=node * platform.size), node)
