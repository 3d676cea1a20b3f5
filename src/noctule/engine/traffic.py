"""Which links the transfers of a task cross, and how often."""

from collections.abc import Iterable, Sequence
from functools import cache, lru_cache
from heapq import nlargest
from itertools import permutations, starmap
from typing import NamedTuple

from noctule.engine.sharing import Resource
from noctule.model.errors import InputError
from noctule.model.platform import Link, Network, Platform

_CACHED_ROUTES = 2**18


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
        self._resource = cache(_resource)
        self._route = lru_cache(_CACHED_ROUTES)(self._find_route)
        self._spoke = cache(self._find_spoke)

    def between(self, pairs: Iterable[tuple[int, int]]) -> Crossings:
        return _crossings(starmap(self._route, pairs))

    def all_to_all(self, executors: Sequence[int]) -> Crossings:
        """Every ordered pair of distinct executors."""
        if len(executors) > 2 and (crossings := self._within_one_cluster(executors)):
            return crossings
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

    def _find_route(self, source: int, target: int) -> _Path:
        host = self._platform.host
        return self._path(self._network.route(host(source).name, host(target).name))

    def _find_spoke(self, host: int) -> tuple[str | None, _Path, _Path]:
        hub, up, down = self._network.spoke(self._platform.host(host).name) or (None, (), ())
        return hub, self._path(dict.fromkeys(up)), self._path(dict.fromkeys(down))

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


def _resource(link: Link) -> Resource:
    return Resource(link.bandwidth, fatpipe=link.fatpipe)
