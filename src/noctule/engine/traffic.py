"""Which links the transfers of a task cross, and how often."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from heapq import nlargest
from itertools import permutations, starmap
from typing import NamedTuple

from noctule.engine.sharing import Resource
from noctule.model.errors import InputError
from noctule.model.platform import Link, Network, Platform

MASTER = -1
"""Stands for the master host, which has no id."""
_CACHED_ROUTES = 2**18
_FEW = 128
"""Executors. The routes of a wider task would crowd the cache, and are only counted."""


class Crossings(NamedTuple):
    """For some pairs of hosts: how many of them use each link, and their longest latency."""

    links: dict[Resource, int]
    latency: float


class _Path(NamedTuple):
    links: tuple[Resource, ...]
    latency: float


class Traffic:
    def __init__(self, platform: Platform) -> None:
        self._platform = platform
        self._resources: dict[Link, Resource] = {}
        self._routes: dict[tuple[int, int], _Path] = {}
        self._spokes: dict[int, tuple[str | None, _Path, _Path]] = {}

    def __getstate__(self) -> dict[str, object]:
        """A copy finds its routes again, which costs less than copying them all."""
        return vars(self) | {"_routes": {}, "_spokes": {}}

    def between(self, pairs: Iterable[tuple[int, int]]) -> Crossings:
        return _crossings(starmap(self._route, pairs))

    def to_master(self, host: int) -> Crossings:
        """No link where the platform gives no way, on which Batsim would abort."""
        if master := self._platform.master:
            source = master if host == MASTER else self._platform.host(host)
            with suppress(InputError):
                return _crossings([self._path(self._network.route(source.name, master.name))])
        return Crossings({}, 0.0)

    def all_to_all(self, executors: Sequence[int]) -> Crossings:
        """Every ordered pair of distinct executors."""
        if len(executors) > 2 and (crossings := self._within_one_cluster(executors)):
            return crossings
        if len(executors) > _FEW:
            names = [self._platform.host(host).name for host in executors]
            if counted := self._network.all_to_all(names):
                links, latency = counted
                return Crossings({self._resource(link): n for link, n in links.items()}, latency)
        return self.between(permutations(executors, 2))

    def _within_one_cluster(self, hosts: Sequence[int]) -> Crossings | None:
        """Count from each host's own links and the backbone, in place of n * (n - 1) routes."""
        n = len(hosts)
        hubs, ups, downs = zip(*map(self._spoke, hosts), strict=True)
        if hubs[0] is None or hubs.count(hubs[0]) < n or len(set(hosts)) < n:
            return None
        (sent, way_up), (received, way_down) = _crossings(ups), _crossings(downs)
        links = {link: count * (n - 1) for link, count in (sent | received).items()}
        both_ways = set()
        for link in sent.keys() & received.keys():
            links[link] = max(sent[link], received[link]) * (n - 1)
            if sent[link] + received[link] < 2 * n:
                both_ways.add(link)
        if both_ways:  # as a host's SHARED link or its limiter, which it alone must use
            own = [
                x for up, down in zip(ups, downs, strict=True) for x in up.links if x in down.links
            ]
            if not both_ways <= set(own) or any(links[link] > n - 1 for link in both_ways):
                return None
            links.update(dict.fromkeys(both_ways, 2 * (n - 1)))
        if not way_up and not way_down:
            return Crossings(links, 0.0)
        senders = nlargest(2, range(n), key=[path.latency for path in ups].__getitem__)
        receivers = nlargest(2, range(n), key=[path.latency for path in downs].__getitem__)
        farthest = [(hosts[s], hosts[r]) for s in senders for r in receivers if s != r]
        return Crossings(links, max(self._route(*pair).latency for pair in farthest))

    @property
    def _network(self) -> Network:
        if self._platform.network is None:
            raise InputError(f"{self._platform.name} has no network; give a --platform file.")
        return self._platform.network

    def _route(self, source: int, target: int) -> _Path:
        if (path := self._routes.get((source, target))) is None:
            if len(self._routes) >= _CACHED_ROUTES:
                self._routes.clear()
            host = self._platform.host
            links = self._network.route(host(source).name, host(target).name)
            path = self._routes[source, target] = self._path(links)
        return path

    def _spoke(self, host: int) -> tuple[str | None, _Path, _Path]:
        if host not in self._spokes:
            hub, up, down = self._network.spoke(self._platform.host(host).name) or (None, (), ())
            self._spokes[host] = hub, self._path(dict.fromkeys(up)), self._path(dict.fromkeys(down))
        return self._spokes[host]

    def _resource(self, link: Link) -> Resource:
        if link not in self._resources:
            self._resources[link] = Resource(link.bandwidth, fatpipe=link.fatpipe)
        return self._resources[link]

    def _path(self, links: Iterable[Link]) -> _Path:
        return _Path(tuple(map(self._resource, links)), sum([link.latency for link in links]))


def _crossings(paths: Iterable[_Path]) -> Crossings:
    counts: dict[Resource, int] = {}
    longest = 0.0
    for links, latency in paths:
        for link in links:
            counts[link] = counts[link] + 1 if link in counts else 1
        if latency > longest:
            longest = latency
    return Crossings(counts, longest)
