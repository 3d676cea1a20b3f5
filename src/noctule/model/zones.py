"""SimGrid's kinds of zone. Each knows the way between its own members: hosts, routers or zones."""

from collections.abc import Callable, Sequence
from heapq import heappop, heappush
from math import hypot, inf
from typing import NamedTuple

from noctule.model.errors import InputError
from noctule.model.platform import Link, Spoke


class NoRouteError(InputError):
    """The platform has no way between two hosts."""


class UnmodelledRouteError(InputError):
    """The way between two hosts is not one that the engine can follow."""


class Hop(NamedTuple):
    """Links between two hosts or routers. Between zones, these are the two gateways."""

    source: str
    target: str
    links: Sequence[Link]


class Zone:
    """`routing="None"`, and what all zones have.

    Attributes:
        place: The file and line that declare it.
        members: Name -> rank in the file, for its lone hosts, routers and zones.
        declared: (from, to) -> what a `<route>` or a `<zoneRoute>` says.
        bypasses: The same for `<bypassRoute>` and `<bypassZoneRoute>`.
    """

    routing = "None"

    def __init__(self, name: str, place: str, parent: "Zone | None") -> None:
        self.name = name
        self.place = place
        self.ancestry: tuple[Zone, ...] = (*parent.ancestry, self) if parent else (self,)
        self.members: dict[str, int] = {}
        self.subzones: set[str] = set()
        self.declared: dict[tuple[str, str], Hop] = {}
        self.bypasses: dict[tuple[str, str], Hop] = {}

    def hops(self, source: str, target: str) -> Sequence[Hop]:
        if source == target:
            return ()
        raise self.no_route(source, target, 'set its routing to "Full" and declare one')

    def island(self, member: str) -> str:
        """One name for all the members that are connected to this one."""
        return self.name

    def no_route(self, source: str, target: str, cure: str = "") -> NoRouteError:
        tag = "zoneRoute" if {source, target} & self.subzones else "route"
        return NoRouteError(
            f"{self.place}: zone {self.name!r} has no route from {source!r} to {target!r}; "
            f"{cure or f'add a <{tag}> between them'}."
        )


class FullZone(Zone):
    """Every route is declared. As in SimGrid, two hosts with none between them talk for free."""

    routing = "Full"

    def __init__(self, name: str, place: str, parent: Zone | None, loopback: Link) -> None:
        super().__init__(name, place, parent)
        self.loopback = loopback

    def hops(self, source: str, target: str) -> Sequence[Hop]:
        if hop := self.declared.get((source, target)):
            return (hop,)
        if source in self.subzones or target in self.subzones:
            raise self.no_route(source, target)
        return (Hop(source, target, (self.loopback,) if source == target else ()),)


class _Paths(NamedTuple):
    """The shortest paths from one member, for each member that they reach."""

    previous: dict[str, str]
    highest: dict[str, int]
    """The least that the highest rank among the members on the way can be; -1 if there is none."""


class DijkstraZone(FullZone):
    """Routes are chained, by the fewest links. Ties fall as in SimGrid: the first way found."""

    routing = "Dijkstra"

    def __init__(self, name: str, place: str, parent: Zone | None, loopback: Link) -> None:
        super().__init__(name, place, parent, loopback)
        self._graph: dict[str, list[tuple[str, int]]] = {}
        self._order: dict[str, int] = {}
        self._paths: dict[str, _Paths] = {}
        self._islands: dict[str, str] = {}

    def hops(self, source: str, target: str) -> Sequence[Hop]:
        if source == target:
            return super().hops(source, target)
        if target not in self._paths_from(source).previous:
            raise self.no_route(source, target)
        hops = []
        while target != source:
            previous = self._previous(source, target)
            hops.append(self.declared[previous, target])
            target = previous
        return hops[::-1]

    def island(self, member: str) -> str:
        if member not in self._islands:
            reached = dict.fromkeys([member, *self._paths_from(member).previous], member)
            self._islands = reached | self._islands
        return self._islands[member]

    def _previous(self, source: str, target: str) -> str:
        return self._paths_from(source).previous[target]

    def _paths_from(self, source: str) -> _Paths:
        if source in self._paths:
            return self._paths[source]
        if not self._graph:
            for (start, end), hop in self.declared.items():
                self._graph.setdefault(start, []).append((end, len(hop.links)))
                self._graph.setdefault(end, [])
            self._order = {member: place for place, member in enumerate(self._graph)}
        previous: dict[str, str] = {}
        highest, costs = {source: -1}, {source: 0}
        frontier = [(0, 0, source)]
        while frontier:
            cost, _, member = heappop(frontier)
            if cost > costs[member]:
                continue
            rank = -1 if member == source else max(highest[member], self.members[member])
            for neighbour, links in self._graph.get(member, ()):
                if cost + links < costs.get(neighbour, inf):
                    costs[neighbour] = cost + links
                    previous[neighbour], highest[neighbour] = member, rank
                    heappush(frontier, (cost + links, self._order[neighbour], neighbour))
                elif cost + links == costs[neighbour]:
                    highest[neighbour] = min(highest[neighbour], rank)
        paths = self._paths[source] = _Paths(previous, highest)
        return paths


class FloydZone(DijkstraZone):
    """The same lengths, with ties as Floyd-Warshall breaks them, but without its cubic cost.

    That algorithm lets in one more member at a time and keeps the first shortest path that it
    meets: the one whose highest member ranks lowest. From that member on, the same rule holds.
    """

    routing = "Floyd"
    _by_rank: Sequence[str] = ()

    def _previous(self, source: str, target: str) -> str:
        self._by_rank = self._by_rank or list(self.members)
        while (rank := self._paths_from(source).highest[target]) >= 0:
            source = self._by_rank[rank]
        return source


class StarZone(Zone):
    """A flat `<cluster>`, or `routing="Cluster"`: each member has a way up and a way down."""

    routing = "Cluster"

    def __init__(self, name: str, place: str, parent: Zone | None) -> None:
        super().__init__(name, place, parent)
        self.spokes: dict[str, Spoke] = {}
        self.wire: Callable[[str], None] | None = None
        """Fills `spokes` and `declared` for one host, when that is first asked for."""

    def spoke(self, member: str) -> Spoke:
        if self.wire and member not in self.spokes and member not in self.members:
            self.wire(member)
        return self.spokes.get(member) or Spoke(self.name, (), ())

    def hops(self, source: str, target: str) -> Sequence[Hop]:
        if source in self.subzones or target in self.subzones:
            raise self.no_route(source, target, 'set its routing to "Full" and add a <zoneRoute>')
        links = tuple(dict.fromkeys(self.spoke(source).up + self.spoke(target).down))
        return (self.declared.get((source, target)) or Hop(source, target, links),)


class VivaldiZone(StarZone):
    """A star in which the latency is a distance: `x y height`, in milliseconds."""

    routing = "Vivaldi"

    def __init__(self, name: str, place: str, parent: Zone | None) -> None:
        super().__init__(name, place, parent)
        self.coordinates: dict[str, tuple[float, float, float]] = {}

    def hops(self, source: str, target: str) -> Sequence[Hop]:
        (hop,) = super().hops(source, target)
        for member in {source, target} - self.coordinates.keys():
            raise self.no_route(source, target, f'give {member!r} coordinates="x y height"')
        (x1, y1, height1), (x2, y2, height2) = self.coordinates[source], self.coordinates[target]
        latency = (hypot(x1 - x2, y1 - y2) + abs(height1) + abs(height2)) / 1000
        # A link that never limits anything carries the latency.
        distance = Link(f"{source}~{target}", 1e300, latency, fatpipe=True)
        return (Hop(source, target, (*hop.links, distance)),)


class OpaqueZone(Zone):
    """Wi-Fi: its hosts compute, but no route is modelled."""

    def __init__(self, name: str, place: str, parent: Zone | None, routing: str) -> None:
        super().__init__(name, place, parent)
        self.routing = routing

    def hops(self, source: str, target: str) -> Sequence[Hop]:
        raise UnmodelledRouteError(
            f"{self.place}: a transfer from {source!r} to {target!r} crosses the {self.routing} "
            f"network of {self.name!r}, which the embedded engine does not model; "
            "use --backend batsim."
        )
