"""SimGrid platforms that real Batsim accepts, and on which it adds no delay of its own."""

import re
from collections.abc import Iterable, Mapping, Sequence
from itertools import combinations
from math import inf
from typing import NamedTuple

from noctule.model.errors import InputError

MAX_NODES = 1_000_000
MAX_STORES = 200
"""There is a route between every two."""
SPEED = 1e9
NODE_BANDWIDTH = 10e9
PFS_BANDWIDTH = 100e9

_ESCAPES = str.maketrans({"&": "&amp;", "<": "&lt;", ">": "&gt;", '"': "&quot;"})


class PowerStates(NamedTuple):
    """Watts and seconds of one node. The defaults are those of Batsim's example platform.

    A node has one computing state for each of `frequencies`, as shares x of the highest, then a
    sleep state and the two switches. Busy power is `idle + (busy - idle) * x**2`.
    """

    idle: float = 95.0
    busy: float = 190.738
    off: float = 9.75
    switch_off_seconds: float = 6.1
    switch_off_watts: float = 100.997
    switch_on_seconds: float = 151.52
    switch_on_watts: float = 125.174
    frequencies: Sequence[float] = (1.0, 0.9, 0.8, 0.7, 0.6, 0.5)


def platform_xml(
    nodes: int | Sequence[tuple[int, float]],
    *,
    stores: Iterable[str] = ("pfs",),
    speed: float = SPEED,
    cores: int = 1,
    node_bandwidth: float = NODE_BANDWIDTH,
    pfs_bandwidth: float = PFS_BANDWIDTH,
    backbone_bandwidth: float | None = None,
    power: PowerStates | list[PowerStates] | None = None,
    properties: Mapping[str, str] | None = None,
) -> str:
    """The XML of a flat cluster with a master and stores. No link has any latency.

    Args:
        nodes: How many, or a (count, speed) for each group of a machine of mixed speeds.
        stores: Their names. Each has one link of `pfs_bandwidth`, which reads and writes share.
        speed: Flops per second and core.
        node_bandwidth: Bytes per second of each node's own link, in each direction.
        backbone_bandwidth: Bytes per second that all the traffic of a group shares, if limited.
        power: Gives the nodes wattages, DVFS states and a sleep state; a list, to each group.
        properties: Of every node, such as `memory` and `gpus`.
    """
    groups = list(nodes) if isinstance(nodes, Sequence) else [(nodes, speed)]
    stores = sorted(set(stores))
    total = sum(count for count, _ in groups)
    powers = power if isinstance(power, list) else [power] * len(groups)
    if len(powers) != len(groups):
        raise InputError(
            f"{len(groups)} groups of nodes have {len(powers)} sets of watts; match them."
        )
    for each in powers or [None]:
        _check(groups, total, stores, each)
    _positive(cores=cores, node_bandwidth=node_bandwidth, pfs_bandwidth=pfs_bandwidth)
    wiring = f'bw="{_number(node_bandwidth / 1e9)}GBps" lat="0s"'
    if backbone_bandwidth is not None:
        _positive(backbone_bandwidth=backbone_bandwidth)
        wiring += f' bb_bw="{_number(backbone_bandwidth / 1e9)}GBps" bb_lat="0s"'
    no_watts = {"wattage_per_state": "0:0:0"} if power else {}

    lines = []
    ends: list[tuple[str, str, list[str]]] = []  # zone, gateway, the links that lead into it
    # Batsim numbers hosts by name as text, so every number has as many digits: node-1042 is 42.
    first = 10 ** len(str(total - 1))
    for index, (count, flops) in enumerate(groups):
        name = f"nodes-{index}"
        speeds, watts = _states(flops, powers[index])
        lines += [
            f'<cluster id="{name}" prefix="node-" suffix="" radical="{first}-{first + count - 1}"',
            f'         speed="{speeds}" core="{cores}"',
            f'         {wiring} router_id="{name}-router">',
            *_props({**(properties or {}), **watts}, "  "),
            "</cluster>",
        ]
        ends.append((name, f"{name}-router", []))
        first += count
    lines += _lone_host("master-zone", "master_host", SPEED, no_watts)
    links = ['<link id="fabric" bandwidth="1EBps" latency="0s" sharing_policy="FATPIPE"/>']
    for store in (label.translate(_ESCAPES) for label in stores):
        lines += _lone_host(f"{store}-store-zone", store, 0, {"role": "storage"} | no_watts)
        bandwidth = _number(pfs_bandwidth / 1e9)
        links.append(f'<link id="{store}-link" bandwidth="{bandwidth}GBps" latency="0s"/>')
        ends.append((f"{store}-store-zone", store, [f"{store}-link"]))
    lines += links
    for one, other in combinations(ends, 2):
        lines += _zone_route(one[:2], other[:2], one[2] + other[2] or ["fabric"])
    for one in ends:
        lines += _zone_route(one[:2], ("master-zone", "master_host"), ["fabric"])
    return _DOCUMENT.format("\n    ".join(lines))


_DOCUMENT = """\
<?xml version="1.0"?>
<!DOCTYPE platform SYSTEM "https://simgrid.org/simgrid.dtd">
<platform version="4.1">
  <zone id="whole-machine" routing="Full">
    {}
  </zone>
</platform>
"""
SIGNATURE = re.escape(_DOCUMENT.partition("{}")[0].encode())
"""How a generated file starts."""


def _check(
    groups: Sequence[tuple[int, float]],
    total: int,
    stores: Sequence[str],
    power: PowerStates | None,
) -> None:
    if not 0 < total <= MAX_NODES or any(count < 1 for count, _ in groups):
        raise InputError(f"a generated platform has from 1 to {MAX_NODES:,} nodes; ask for such.")
    if len(stores) + len(groups) > MAX_STORES:
        raise InputError(f"a generated platform has at most {MAX_STORES} stores and speeds in all.")
    for store in stores:
        if not store or not store.isprintable() or store == "master_host":
            raise InputError(f"{store!r} cannot be the name of a store; choose another.")
    for _, speed in groups:
        _positive(speed=speed)
    if power:
        _positive(switch_off=power.switch_off_seconds, switch_on=power.switch_on_seconds)
        if not power.frequencies or not all(0 < share <= 1 for share in power.frequencies):
            raise InputError("frequencies are shares of the highest; give them as 1, 0.8, 0.5.")
        switching = power.switch_off_watts, power.switch_on_watts
        if not (0 <= power.off <= power.idle <= power.busy < inf and 0 <= min(switching) < inf):
            raise InputError("watts must rise from 0 through off and idle to busy; correct them.")


def _positive(**quantities: float) -> None:
    for name, value in quantities.items():
        if not 0 < value < inf:
            raise InputError(f"{name.replace('_', ' ')} is {value:g}; give a number above 0.")


def _number(value: float) -> str:
    short = f"{value:.12g}".replace("e+", "e")
    return short if float(short) == value else repr(float(value))


def _states(speed: float, power: PowerStates | None) -> tuple[str, dict[str, str]]:
    """A cluster's `speed` attribute and its properties."""
    if power is None:
        return f"{_number(speed / 1e9)}Gf", {}
    idle, dynamic = power.idle, power.busy - power.idle
    shares = sorted(set(power.frequencies), reverse=True)
    speeds = [f"{speed * x / 1e9:.12g}Gf" for x in shares]
    watts = [f"{idle:.12g}:{idle:.12g}:{idle + dynamic * x**2:.12g}" for x in shares]
    # A switch computes one flop in its own state.
    for flops, level in (
        (1e-9, power.off),
        (1 / power.switch_off_seconds, power.switch_off_watts),
        (1 / power.switch_on_seconds, power.switch_on_watts),
    ):
        speeds.append(f"{_number(flops)}f")
        watts.append(":".join([_number(level)] * 3))
    sleep = len(shares)
    return ", ".join(speeds), {
        "wattage_per_state": ", ".join(watts),
        "wattage_off": _number(power.off),
        "sleep_pstates": f"{sleep}:{sleep + 1}:{sleep + 2}",
    }


def _props(properties: Mapping[str, str], indent: str) -> list[str]:
    return [
        f'{indent}<prop id="{key}" value="{value.translate(_ESCAPES)}"/>'
        for key, value in properties.items()
    ]


def _lone_host(zone: str, name: str, speed: float, properties: Mapping[str, str]) -> list[str]:
    return [
        f'<zone id="{zone}" routing="Full">',
        f'  <host id="{name}" speed="{speed / 1e9:g}Gf">',
        *_props(properties, "    "),
        "  </host>",
        "</zone>",
    ]


def _zone_route(source: tuple[str, str], target: tuple[str, str], links: list[str]) -> list[str]:
    (src, gw_src), (dst, gw_dst) = source, target
    return [
        f'<zoneRoute src="{src}" dst="{dst}" gw_src="{gw_src}" gw_dst="{gw_dst}">',
        *(f'  <link_ctn id="{link}"/>' for link in links),
        "</zoneRoute>",
    ]
