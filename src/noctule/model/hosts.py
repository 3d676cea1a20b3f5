"""Hosts kept as runs of names, so that a cluster of 160,000 costs no more than one of four."""

from bisect import bisect_right
from collections.abc import Iterable, Iterator, Sequence
from itertools import accumulate, groupby, pairwise
from typing import NamedTuple, overload

from noctule.model.platform import Host


class Series(NamedTuple):
    """Hosts named prefix + number + suffix, and otherwise `like` one. A lone host has no number."""

    like: Host
    zone: str
    prefix: str
    numbers: range | None = None
    suffix: str = ""

    @property
    def size(self) -> int:
        return 1 if self.numbers is None else len(self.numbers)

    def name(self, index: int) -> str:
        if self.numbers is None:
            return self.prefix
        return f"{self.prefix}{self.numbers[index]}{self.suffix}"

    def find(self, name: str) -> int | None:
        """The index of the host with this name."""
        if self.numbers is None:
            return 0 if name == self.prefix else None
        digits = name[len(self.prefix) : len(name) - len(self.suffix)]
        if not digits.isdecimal() or len(digits) > 20 or int(digits) not in self.numbers:
            return None
        index = self.numbers.index(int(digits))
        return index if self.name(index) == name else None

    def part(self, start: int, stop: int | None = None) -> "Series":
        if self.numbers is None:
            return self
        return Series(self.like, self.zone, self.prefix, self.numbers[start:stop], self.suffix)

    def host(self, index: int, node: int) -> Host:
        like = self.like
        facts = like.speeds, like.pstate, like.cores, like.properties, like.zone_properties
        return Host(node, self.name(index), *facts)


def in_name_order(series: Iterable[Series]) -> list[Series]:
    """Cut and sort the series so that all the names rise as text, which is how Batsim numbers.

    `n0` to `n11` come as n0, n1, n10, n11, n2...
    """
    pieces = sorted(
        (piece for whole in series for piece in _by_width(whole)), key=lambda piece: piece.name(0)
    )
    if all(before.name(-1) < after.name(0) for before, after in pairwise(pieces)):
        return pieces
    names = [piece.name(index) for piece in pieces for index in range(piece.size)]
    owners = [number for number, piece in enumerate(pieces) for _ in range(piece.size)]
    taken = [0] * len(pieces)
    ordered = []
    rising = sorted(range(len(names)), key=names.__getitem__)
    for owner, places in groupby(rising, key=owners.__getitem__):
        start = taken[owner]
        taken[owner] += len(list(places))
        ordered.append(pieces[owner].part(start, taken[owner]))
    return ordered


def _by_width(series: Series) -> Iterator[Series]:
    """Numbers with equally many digits are in the same order as text."""
    while series.numbers:
        count = 10 ** len(str(series.numbers[0])) - series.numbers[0]
        yield series.part(0, count)
        series = series.part(count)
    if series.numbers is None:
        yield series


class HostList(Sequence[Host]):
    """Hosts in the order of their names, each built when it is first asked for."""

    def __init__(self, series: Sequence[Series]) -> None:
        self.series = series
        self._starts = [0, *accumulate(part.size for part in series)]
        self._built: dict[int, Host] = {}

    def __len__(self) -> int:
        return self._starts[-1]

    @overload
    def __getitem__(self, node: int) -> Host: ...
    @overload
    def __getitem__(self, node: slice) -> Sequence[Host]: ...
    def __getitem__(self, node: int | slice) -> Host | Sequence[Host]:
        if isinstance(node, slice):
            nodes = range(len(self))[node]
            if nodes.start or nodes.step != 1:
                return [self[each] for each in nodes]
            pairs = zip(self.series, self._starts, strict=False)
            return HostList([s.part(0, nodes.stop - at) for s, at in pairs if at < nodes.stop])
        host = self._built.get(node)
        if host is None:
            node = range(len(self))[node]
            place = bisect_right(self._starts, node) - 1
            host = self._built[node] = self.series[place].host(node - self._starts[place], node)
        return host

    def __iter__(self) -> Iterator[Host]:
        return map(self.__getitem__, range(len(self)))

    def locate(self, name: str) -> Series | None:
        """The series that holds the host with this name."""
        place = bisect_right(self.series, name, key=lambda series: series.name(0)) - 1
        found = place >= 0 and self.series[place].find(name) is not None
        return self.series[place] if found else None


def alike(hosts: Sequence[Host]) -> Iterator[tuple[Host, int]]:
    """Runs of consecutive hosts that differ only in name: the first of each, and how many.

    Use it to ask about speeds or properties without building every host of a large machine.
    """
    if not isinstance(hosts, HostList):
        yield from ((host, 1) for host in hosts)
        return
    first = 0
    for _, same in groupby(hosts.series, key=lambda series: id(series.like)):
        yield hosts[first], (count := sum(series.size for series in same))
        first += count
