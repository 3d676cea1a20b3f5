"""What a profile asks of the platform: flops of each host, bytes of each link, and a latency."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from math import inf
from typing import NamedTuple

from noctule.engine.sharing import Entry, Resource
from noctule.engine.traffic import Crossings, Traffic
from noctule.model.errors import DecisionError, InputError
from noctule.model.platform import Platform
from noctule.model.profiles import (
    Composed,
    Foreign,
    Homogeneous,
    HomogeneousTotal,
    Parallel,
    Pfs,
    Profile,
    Staging,
)
from noctule.model.workload import JobSpec

TCP_WINDOW = 4194304.0
"""Bytes in flight between two hosts: SimGrid's `network/TCP-gamma`."""


class Cost(NamedTuple):
    latency: float
    """Seconds to wait before any work is done."""
    window: float
    """The highest rate that the TCP window allows."""
    entries: list[Entry]
    computing: list[int]
    """The hosts that have flops to do."""


class Costs:
    """Turns profiles into demands on the platform's resources."""

    def __init__(self, platform: Platform, processor: Callable[[int], Resource]) -> None:
        self._platform, self._processor = platform, processor
        self._traffic = Traffic(platform)

    def of(self, profile: Profile, executors: Sequence[int], storage: Mapping[str, int]) -> Cost:
        """The cost of one parallel task, with executor i on the host `executors[i]`."""
        n = len(executors)
        flops: Sequence[float] = ()
        transfers: dict[float, list[tuple[int, int]]] = {}  # bytes -> the pairs that send so many
        traffic: list[tuple[float, Crossings]] = []
        if isinstance(profile, Homogeneous | HomogeneousTotal):
            parts = n if isinstance(profile, HomogeneousTotal) else 1
            flops = [profile.cpu / parts] * n
            if profile.com > 0:
                traffic.append((profile.com / parts, self._traffic.all_to_all(executors)))
        elif isinstance(profile, Parallel):
            if len(profile.cpu) != n:
                raise DecisionError(f"its profile has {len(profile.cpu)} executors, not {n}")
            flops = profile.cpu
            # SimGrid runs a task with one executor as a plain computation.
            for cell, volume in enumerate(profile.com if n > 1 else ()):
                transfers.setdefault(volume, []).append((executors[cell // n], executors[cell % n]))
        elif isinstance(profile, Pfs):
            store = self._store(profile.storage, storage, by_default=True)
            if profile.bytes_to_read:
                transfers[profile.bytes_to_read] = [(store, host) for host in executors]
            writes = transfers.setdefault(profile.bytes_to_write, [])
            writes += [(host, store) for host in executors]
        elif isinstance(profile, Staging):
            ends = self._store(profile.source, storage), self._store(profile.target, storage)
            transfers[profile.nb_bytes] = [ends]
        else:
            assert isinstance(profile, Foreign)
            raise InputError(_not_modelled(profile))
        traffic += [(v, self._traffic.between(pairs)) for v, pairs in transfers.items() if v > 0]

        computing = [host for host, amount in zip(executors, flops, strict=False) if amount]
        if max(computing, default=0) >= self._platform.size:
            raise DecisionError(f"it computes on the storage host {max(computing)}")
        entries = list(zip(map(self._processor, computing), filter(None, flops), strict=True))
        latency, window, links = _add_up(traffic)
        return Cost(latency, window, [*entries, *links.items()], computing)

    def of_note(self, host: int) -> Cost:
        """The cost of one byte from this host to the master."""
        latency, window, links = _add_up([(1.0, self._traffic.to_master(host))])
        return Cost(latency, window, [*links.items()], [])

    def _store(self, label: str, storage: Mapping[str, int], *, by_default: bool = False) -> int:
        stores = self._platform.stores
        if by_default and not storage and len(stores) == 1:
            return stores[0].id
        if label not in storage:
            names = ", ".join(f"{store.id} ({store.name})" for store in stores) or "none"
            raise DecisionError(f"no store is mapped to its label {label!r} (stores: {names})")
        if not 0 <= storage[label] - self._platform.size < len(stores):
            raise DecisionError(f"its label {label!r} is mapped to {storage[label]}, not a store")
        return storage[label]


def _add_up(traffic: list[tuple[float, Crossings]]) -> tuple[float, float, dict[Resource, float]]:
    """The latency, the TCP bound and the bytes on each link."""
    latency = in_flight = 0.0
    weights: dict[Resource, float] = {}
    for volume, (links, longest) in traffic:
        latency, in_flight = max(latency, longest), max(in_flight, longest * volume)
        for link, crossings in links.items():
            weight = volume if link.fatpipe else volume * crossings
            if link in weights:
                weight = max(weights[link], weight) if link.fatpipe else weights[link] + weight
            weights[link] = weight
    return latency, TCP_WINDOW / (2 * in_flight) if in_flight else inf, weights


def refuse_foreign(jobs: Iterable[JobSpec], source: str) -> None:
    """Name the first job that holds a profile which only real Batsim can run."""
    seen: set[int] = set()
    for job in jobs:
        pending = [job.profile]
        while pending:
            step = pending.pop()
            if type(step) is Foreign:
                raise InputError(f"{source}, job {job.id!r}: {_not_modelled(step)}")
            if isinstance(step, Composed) and id(step) not in seen:
                seen.add(id(step))
                pending += step.steps


def _not_modelled(profile: Foreign) -> str:
    if profile.kind == "usage_trace":
        return "a usage_trace profile is read only from a workload file, as in Batsim; move it."
    return (
        f"the embedded engine does not model profiles of type {profile.kind!r}; "
        "use --backend batsim."
    )
