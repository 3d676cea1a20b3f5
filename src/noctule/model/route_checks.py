"""The routes that a workload will need, looked for before the run starts."""

from collections.abc import Iterable, Mapping, Sequence
from itertools import islice, permutations
from math import inf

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
_SENDERS = 32
"""Hosts whose way to the master is timed."""
_PRINTED, _SAME_INSTANT = 1e-6, 1e-3
"""Seconds: Batsim's precision, and the lateness up to which a policy on it keeps exact instants."""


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


def slow_master(platform: Platform, jobs: int) -> list[str]:
    """A warning if the delays of Batsim's notifications can add up to a different schedule."""
    network, master = platform.network, platform.master
    if not isinstance(network, ZonedNetwork) or not master:
        return []

    def one_byte(source: str) -> float:
        try:
            links = network.route(source, master.name)
        except (NoRouteError, UnmodelledRouteError):
            return 0.0
        slowest = min((link.bandwidth for link in links), default=inf)
        return sum(link.latency for link in links) + (1 / slowest if slowest else inf)

    hosts = _sample(platform)
    spread = hosts[:: -(-len(hosts) // _SENDERS)]
    lag = max(map(one_byte, spread)) + one_byte(master.name)  # an end, then the next start
    if lag < _PRINTED or lag * jobs <= _SAME_INSTANT:
        return []
    return [
        f"Real Batsim would differ: its notifications take up to {lag * 1e3:,.4g} ms to reach the "
        f"master host {master.name!r}, which delays starts and may break ties otherwise. Here they "
        "take no time; for Batsim's own times, use --backend batsim."
    ]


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
