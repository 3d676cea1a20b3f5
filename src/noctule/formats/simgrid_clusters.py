"""The links inside a SimGrid `<cluster>`, from its attributes."""

import re

from noctule.formats.simgrid_xml import BANDWIDTH, TIME, Element
from noctule.model.platform import Link, Spoke
from noctule.model.topologies import Cabling, Topology
from noctule.model.zones import Hop, StarZone, Zone

SPLIT = ("SPLITDUPLEX", "FULLDUPLEX")
POLICIES = ("SHARED", "FATPIPE", *SPLIT)


def wire_flat(element: Element, zone: StarZone) -> tuple[Link, ...]:
    """Each host has a limiter, a private link and the backbone, where these exist.

    Gives the backbone, which routes may name.
    """
    bandwidth, latency, split, limit, loopback = _cabling(element)
    backbone: tuple[Link, ...] = ()
    if figures := _optional_link(element, "bb"):
        fatpipe = element.choice("bb_sharing_policy", POLICIES[:2], "SHARED") == "FATPIPE"
        backbone = (Link(f"{zone.name}_backbone", *figures, fatpipe),)
    before, after = len(element.text("prefix", "")), len(element.text("suffix", ""))

    def wire(host: str) -> None:
        name = f"{zone.name}_link_{host[before : len(host) - after]}"
        up = Link(f"{name}_UP" if split else name, bandwidth, latency)
        down = Link(f"{name}_DOWN", bandwidth, latency) if split else up
        limiter = (Link(f"{name}_limiter", limit),) if limit else ()
        way_up, way_down = (*limiter, up, *backbone), (*backbone, down, *limiter)
        zone.spokes[host] = Spoke(zone.name, way_up, way_down)
        if loopback:
            link = Link(f"{name}_loopback", *loopback, fatpipe=True)
            zone.declared[host, host] = Hop(host, host, (link,))

    zone.wire = wire
    return backbone


def read_topology(element: Element, kind: type[Topology], parent: Zone | None) -> Topology:
    text = element.text("topo_parameters")
    rows = [row.split(",") for row in text.split(";")]
    whole = all(re.fullmatch(r"\s*0*[1-9][0-9]{0,8}\s*", n) for row in rows for n in row)
    shape = [[*map(int, row)] for row in rows] if whole and len(text) < 500 else []
    zone = kind(element.text("id"), element.place, parent, shape, _cabling(element))
    if not shape or zone.size is None:
        raise element.error(f"topo_parameters is {text[:80]!r}; give {kind.example}.")
    return zone


def bandwidth_of(element: Element, key: str) -> float:
    if not (bandwidth := element.quantity(key, BANDWIDTH)):
        raise element.error(f"{key} is 0, so no transfer would end; give a bandwidth above 0.")
    return bandwidth


def _cabling(cluster: Element) -> Cabling:
    return Cabling(
        bandwidth_of(cluster, "bw"),
        cluster.quantity("lat", TIME),
        # SimGrid makes the private links SHARED even when the cluster says FATPIPE.
        cluster.choice("sharing_policy", POLICIES, "SPLITDUPLEX") in SPLIT,
        cluster.quantity("limiter_link", BANDWIDTH, "0"),
        _optional_link(cluster, "loopback"),
    )


def _optional_link(element: Element, kind: str) -> tuple[float, float] | None:
    """The bandwidth and latency of a cluster's backbone or loopback, if it has one."""
    latency = element.quantity(f"{kind}_lat", TIME, "0")
    if latency or element.quantity(f"{kind}_bw", BANDWIDTH, "0"):
        return bandwidth_of(element, f"{kind}_bw"), latency
    return None
