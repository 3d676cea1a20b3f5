"""Torus, fat-tree and dragonfly clusters, with the routes of SimGrid 3.32 and their quirks.

A route is worked out from the ranks of its two hosts. A link is made when it is first crossed.
"""

from collections import Counter
from collections.abc import Hashable, Iterator, Sequence
from itertools import permutations, product
from math import prod
from typing import NamedTuple

from noctule.model.hosts import Series
from noctule.model.platform import Link
from noctule.model.zones import Hop, UnmodelledRouteError, Zone

_Router = tuple[int, int, int]
"""In a dragonfly: its group, its chassis, and its place there."""


class Cabling(NamedTuple):
    bandwidth: float
    latency: float
    split: bool
    """Whether each direction of a cable is a link of its own."""
    limiter: float
    """The bandwidth through each host, switch and router; 0 for no limit."""
    loopback: tuple[float, float] | None
    """Bandwidth and latency."""


class Topology(Zone):
    """A `<cluster>` that is not flat.

    Attributes:
        shape: The numbers of `topo_parameters`, in its groups between semicolons.
        series: Its hosts. A host's rank is its place among them, which is not its id.
    """

    example: str
    """How `topo_parameters` is written."""

    def __init__(
        self, name: str, place: str, parent: Zone | None, shape: list[list[int]], cabling: Cabling
    ) -> None:
        super().__init__(name, place, parent)
        self.shape, self._cabling = shape, cabling
        self.series: Sequence[Series] = ()
        self._ranks: dict[str, int] = {}
        self._links: dict[Hashable, Link] = {}

    @property
    def size(self) -> int | None:
        """The number of hosts, or None if the shape is not of this topology."""
        raise NotImplementedError

    def hops(self, source: str, target: str) -> Sequence[Hop]:
        return (Hop(source, target, self._route(self._rank(source), self._rank(target))),)

    def all_to_all(self, hosts: Sequence[str]) -> tuple[Counter[Link], float]:
        """How often each link is crossed, and the longest latency. No route is kept."""
        crossings: Counter[Link] = Counter()
        latency = 0.0
        for pair in permutations(map(self._rank, hosts), 2):
            crossings.update(links := self._route(*pair))
            latency = max(latency, sum([link.latency for link in links]))
        return crossings, latency

    def _route(self, source: int, target: int) -> list[Link]:
        if source == target and (loopback := self._cabling.loopback):
            return [self._link(("loopback", source), *loopback, fatpipe=True)]
        return [*filter(None, self._way(source, target))]

    def _way(self, source: int, target: int) -> Iterator[Link | None]:
        """The links between two ranks, with None for each limiter that the cluster lacks."""
        raise NotImplementedError

    def _rank(self, host: str) -> int:
        if host not in self._ranks:
            before = 0
            for series in self.series:
                if (index := series.find(host)) is not None:
                    self._ranks[host] = before + index
                before += series.size
        return self._ranks[host]

    def _cable(self, key: Hashable, forth: bool, width: int = 1) -> Link:
        bandwidth, latency, split, _, _ = self._cabling
        key = key, forth and split
        return self._links.get(key) or self._link(key, bandwidth * width, latency)

    def _limiter(self, node: Hashable) -> Link | None:
        limit = self._cabling.limiter
        return self._link(("limiter", node), limit, 0.0) if limit else None

    def _link(self, key: Hashable, bandwidth: float, latency: float, fatpipe: bool = False) -> Link:
        if key not in self._links:
            self._links[key] = Link(f"{self.name} {key}", bandwidth, latency, fatpipe)
        return self._links[key]


class Torus(Topology):
    """In each dimension, each host owns the cable to its successor."""

    routing, example = "TORUS", 'the size of each dimension, as in "4,3,2"'

    @property
    def size(self) -> int | None:
        return prod(self.shape[0]) if len(self.shape) == 1 else None

    def _way(self, source: int, target: int) -> Iterator[Link | None]:
        at, stride = source, 1
        yield self._limiter(at)
        for dimension, size in enumerate(self.shape[0]):
            here, goal = at // stride % size, target // stride % size
            ahead = (goal - here) % size
            up = 2 * ahead < size or (2 * ahead == size and goal != 0)
            while here != goal:
                there = (here + (1 if up else -1)) % size
                reached = at + (there - here) * stride
                yield self._cable((dimension, at if up else reached), up)
                yield self._limiter(reached)
                at, here = reached, there
            stride *= size


class FatTree(Topology):
    """A node is a level and one digit for each level. A step changes only its own level's digit."""

    routing = "FAT_TREE"
    example = 'the levels, then the children, parents and cables at each, as in "2;4,4;1,2;1,2"'
    offset = 0
    """The hosts of the file's earlier fat trees, which SimGrid counts when it picks a cable."""

    @property
    def size(self) -> int | None:
        levels, *rows = self.shape
        fits = len(rows) == 3 and all([len(row)] == levels for row in rows)
        return prod(rows[0]) if fits else None

    def _way(self, source: int, target: int) -> Iterator[Link | None]:
        _, children, parents, cables = self.shape
        digits, goal = _digits(source, children), _digits(target, children)
        level, choice = 0, target + self.offset
        yield self._limiter((level, *digits))
        while not level or digits[level:] != goal[level:]:
            child = level, *digits
            cable, digits[level] = divmod(choice % (parents[level] * cables[level]), parents[level])
            yield self._cable((child, digits[level], cable), True)
            choice //= parents[level]
            level += 1
            yield self._limiter((level, *digits))
        port = None
        while level:
            level -= 1
            parent, digits[level] = digits[level], goal[level]
            cable = (source + self.offset) % cables[level]
            if port is not None:  # SimGrid goes on counting ports where the switch above stopped
                following = (port - goal[level]) // children[level] + 1
                cable = following if following < cables[level] else cable
            port = cable * children[level] + goal[level]
            child = level, *digits
            yield self._cable((child, parent, cable), False)
            yield self._limiter(child)


class Dragonfly(Topology):
    """Groups of chassis of routers, joined by blue, black and green cables in that order."""

    routing = "DRAGONFLY"
    example = (
        "the groups, chassis and routers, each with its number of links, then the hosts of a "
        'router, as in "3,4;4,3;5,1;2"'
    )

    @property
    def size(self) -> int | None:
        fits = [*map(len, self.shape)] == [2, 2, 2, 1]
        return prod(row[0] for row in self.shape) if fits else None

    @property
    def flaw(self) -> str | None:
        """SimGrid reaches group k through router k of a chassis, whether or not there is one."""
        groups, routers = self.shape[0][0], self.shape[2][0]
        if groups <= routers:
            return None
        return (
            f"{self.place}: the dragonfly {self.name!r} has {groups} groups and only {routers} "
            "routers in a chassis, so SimGrid cannot route between all groups; give a chassis "
            "a router for each group."
        )

    def all_to_all(self, hosts: Sequence[str]) -> tuple[Counter[Link], float]:
        """The hosts of one router differ only in their own links, so one route stands for many."""
        ranks = [*map(self._rank, hosts)]
        if len(set(ranks)) < len(ranks):
            return super().all_to_all(hosts)
        crossings: Counter[Link] = Counter()
        for rank in ranks:
            own = self._limiter(rank), self._cable(rank, True), self._cable(rank, False)
            for link in filter(None, (*own, own[0])):
                crossings[link] += len(ranks) - 1
        counts = Counter(self._router(rank // self.shape[3][0]) for rank in ranks)
        latency = 0.0
        for (start, senders), (end, receivers) in product(counts.items(), repeat=2):
            if pairs := senders * (receivers - (start == end)):
                links = [*filter(None, self._between(start, end))]
                for link in links:
                    crossings[link] += pairs
                latency = max(latency, sum([link.latency for link in links]))
        return crossings, latency + 2 * self._cabling.latency

    def _way(self, source: int, target: int) -> Iterator[Link | None]:
        (hosts,) = self.shape[3]
        yield self._limiter(source)
        yield self._cable(source, True)
        yield from self._between(self._router(source // hosts), self._router(target // hosts))
        yield self._cable(target, False)
        yield self._limiter(target)

    def _between(self, at: _Router, goal: _Router) -> Iterator[Link | None]:
        (groups, blue), (chassis, black), (routers, green), _ = self.shape
        home, group = at[0], goal[0]
        if home != group:
            if group >= routers or groups > chassis * routers:
                raise UnmodelledRouteError(str(self.flaw))
            turn, door = (home, at[1], group), (home, 0, group)
            yield from self._hop(at, turn, green)
            yield from self._hop(turn, door, black)
            at = self._router(group * chassis * routers + home)
            yield from self._hop(door, at, blue)
        if at[2] != goal[2]:
            yield from self._hop(at, (group, at[1], goal[2]), green)
            at = group, 0, goal[2]  # SimGrid forgets the chassis here
        yield from self._hop(at, goal, black)
        yield self._limiter(goal)

    def _router(self, number: int) -> _Router:
        chassis, router = divmod(number, self.shape[2][0])
        return *divmod(chassis, self.shape[1][0]), router

    def _hop(self, start: _Router, end: _Router, width: int) -> Sequence[Link | None]:
        if start == end:
            return ()
        ends = (start, end) if start < end else (end, start)
        return self._limiter(start), self._cable(ends, start < end, width)


def _digits(number: int, bases: Sequence[int]) -> list[int]:
    """The first digit varies fastest."""
    digits = []
    for base in bases:
        number, digit = divmod(number, base)
        digits.append(digit)
    return digits
