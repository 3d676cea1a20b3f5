"""The routes that a workload will need, looked for before the run starts."""

from collections.abc import Iterable, Mapping, Sequence
from itertools import islice, permutations

from noctule.model.hosts import alike
from noctule.model.platform import Platform
from noctule.model.profiles import (
    Homogeneous,
    HomogeneousTotal,
    Parallel,
    Pfs,
    Staging,
    UsageTrace,
    leaves,
)
from noctule.model.routing import ZonedNetwork
from noctule.model.workload import JobSpec
from noctule.model.zones import DijkstraZone, NoRouteError, UnmodelledRouteError

_PAIRS = 10_000
"""Pairs of compute hosts that are tried. A route missing beyond them is named at its first use."""


def check_routes(
    platform: Platform, jobs: Iterable[JobSpec], storage: Mapping[str, int], *, embedded: bool
) -> list[str]:
    """Refuse a transfer that can be made from no node. Gives a warning where only some fail.

    Args:
        storage: Label -> the id of its store.
        embedded: Whether to refuse, too, the routes that only real Batsim knows.
    """
    profiles = {id(job.profile): job.profile for job in jobs if job.runtime is None}
    if not profiles or not isinstance(platform.network, ZonedNetwork):
        return []
    store = {label: platform.host(node).name for label, node in storage.items()}
    needs: set[tuple[str | None, str | None]] = set()  # None stands for the job's own nodes
    for step in leaves(profiles.values()):
        match step:
            case Pfs(read, written, label):
                needs |= {(store[label], None)} if read else set()
                needs |= {(None, store[label])} if written else set()
            case Staging(volume, source, target) if volume:
                needs.add((store[source], store[target]))
            case Homogeneous(_, com) | HomogeneousTotal(_, com) if com:
                needs.add((None, None))
            case Parallel(_, matrix) if any(matrix):
                needs.add((None, None))
            case UsageTrace(ranks=ranks) if len(ranks) > 1:
                needs.add((None, None))

    hosts, warnings = _sample(platform), []
    for start, end in sorted(needs, key=str):
        if start is None and end is None:
            warnings += gaps_between_hosts(platform)
            continue
        pairs = list(dict.fromkeys((start or host, end or host) for host in hosts))
        faults = [*filter(None, (_fault(platform.network, *pair) for pair in pairs))]
        certain = NoRouteError | UnmodelledRouteError if embedded else NoRouteError
        if sum(isinstance(fault, certain) for fault in faults) == len(pairs):
            raise NoRouteError(str(faults[0]))
        warnings += _first_warning(faults)
    return list(dict.fromkeys(warnings))


def gaps_between_hosts(platform: Platform) -> list[str]:
    """A warning if two compute hosts cannot talk, or talk for free."""
    network = platform.network
    if not isinstance(network, ZonedNetwork):
        return []
    hosts = _sample(platform)
    # Shortest paths are dear, and the reader has checked that these hosts all reach the master.
    by_zone = {z if isinstance(z := network.home(h), DijkstraZone) else h: h for h in hosts}
    pairs = islice(permutations(by_zone.values(), 2), _PAIRS)
    return _first_warning(_fault(network, *pair) for pair in pairs)


def _sample(platform: Platform) -> Sequence[str]:
    """Every lone host, and one of each cluster."""
    hosts = (host for host, _ in alike(platform.hosts))
    return list({id(host.properties): host.name for host in hosts}.values())


def _fault(network: ZonedNetwork, source: str, target: str) -> Exception | str | None:
    try:
        if network.route(source, target) or source == target:
            return None
    except (NoRouteError, UnmodelledRouteError) as error:
        return error
    zone = network.home(source)
    assert zone is not None
    return (
        f"{zone.place}: no link leads from {source!r} to {target!r}, so such a transfer takes no "
        "time, as in Batsim; add a <route> if it should."
    )


def _first_warning(faults: Iterable[Exception | str | None]) -> list[str]:
    return [*islice((str(f) for f in faults if isinstance(f, str | NoRouteError)), 1)]
