"""From the elements of a SimGrid platform file to its zones, hosts, links and routes."""

import re
from collections.abc import Mapping
from itertools import pairwise
from math import isfinite

from noctule.formats.simgrid_clusters import POLICIES, SPLIT, bandwidth_of, read_topology, wire_flat
from noctule.formats.simgrid_xml import TIME, Element
from noctule.model.hosts import HostList, Series, in_name_order
from noctule.model.platform import Host, Link, Spoke
from noctule.model.routing import ZonedNetwork
from noctule.model.topologies import Dragonfly, FatTree, Topology, Torus
from noctule.model.zones import (
    DijkstraZone,
    FloydZone,
    FullZone,
    Hop,
    OpaqueZone,
    StarZone,
    VivaldiZone,
    Zone,
)

MAX_HOSTS = 2_000_000

_DECLARED = {"Full": FullZone, "Floyd": FloydZone, "Dijkstra": DijkstraZone}
_DECLARED["DijkstraCache"] = DijkstraZone
_UNDECLARED = {"Cluster": StarZone, "Vivaldi": VivaldiZone, "None": Zone}
_TOPOLOGIES = {kind.routing: kind for kind in (Torus, FatTree, Dragonfly)}
_ROUTES = ("route", "zoneRoute", "bypassRoute", "bypassZoneRoute")
# What changes a host or a link over time.
_TRACES = ("speed_file", "availability_file", "state_file", "bandwidth_file", "latency_file")
# Settings of SimGrid's models that leave the duration of a parallel task alone.
_HARMLESS = r".*(precision|optim|crosstraffic|maxmin-selective-update)|network/loopback-(bw|lat)"

# SimGrid refuses any other attribute or child. A misspelt one must not be passed over here either.
_HOSTS = "id prefix suffix radical speed power bw lat"
_ENDS = "src dst gw_src gw_dst symmetrical"
_INSIDE_ZONES = "prop zone cluster cabinet host peer router link backbone host_link trace "
_INSIDE_ZONES += "trace_connect storage storage_type " + " ".join(_ROUTES)
_GRAMMAR = {
    "platform": ("version", "config zone cluster trace trace_connect actor process random"),
    "config": ("id", "prop"),
    "prop": ("id value", ""),
    "zone": ("id routing", _INSIDE_ZONES),
    "host": ("id speed power core pstate coordinates", "prop disk mount"),
    "peer": ("id speed power bw_in bw_out lat coordinates", ""),
    "router": ("id coordinates", ""),
    "cabinet": (_HOSTS, ""),
    "cluster": (
        f"{_HOSTS} core sharing_policy topology topo_parameters bb_bw bb_lat bb_sharing_policy "
        "router_id limiter_link loopback_bw loopback_lat",
        "prop",
    ),
    "link": ("id bandwidth latency sharing_policy", "prop"),
    "backbone": ("id bandwidth latency", ""),
    "host_link": ("id up down", ""),
    "link_ctn": ("id direction", ""),
} | dict.fromkeys(_ROUTES, (_ENDS, "link_ctn"))


class ZoneReader:
    """Reads `<platform>` into `network`.

    Attributes:
        elements: The element that declares each host, by the `id()` of its series' `like`.
        unmodelled: What only real Batsim simulates, each with its place.
        warnings: What a user should hear about the file.
        gateways: Each router that a route names and SimGrid does not make -> the host used.
    """

    def __init__(self, platform: Element) -> None:
        self.elements: dict[int, Element] = {}
        self.unmodelled: list[str] = []
        self.warnings: list[str] = []
        self.gateways: dict[str, str] = {}
        self._absent_routers: dict[str, Topology] = {}
        self._zones: dict[str, Zone] = {}
        self._series: list[Series] = []
        self._host_count = 0
        self._points: dict[str, Element] = {}  # zones, routers and lone hosts share their names
        self._links: dict[str, Link] = {}
        self._routes: list[tuple[Element, Zone]] = []

        if platform.tag != "platform":
            raise platform.error("this is no SimGrid platform, which starts with <platform>.")
        self._check_grammar(platform)
        self._loopback = self._read_config(platform)
        roots = [child for child in platform.children if child.tag in ("zone", "cluster")]
        if len(roots) != 1:
            raise platform.error(f"it holds {len(roots)} zones; put everything in one <zone>.")
        (self._zone if roots[0].tag == "zone" else self._cluster)(roots[0], None, {})
        self.network = ZonedNetwork(self._zones, self._sorted_hosts())
        for element, zone in self._routes:
            self._route(element, zone)

    def _check_grammar(self, element: Element) -> None:
        attributes, children = (names.split() for names in _GRAMMAR[element.tag])
        for key, value in element.attributes.items():
            if key in _TRACES:
                self.unmodelled += [f"{element.place}: {key}"] if value else []
            elif key not in attributes:
                raise element.error(f"the attribute {key} is unknown; use {', '.join(attributes)}.")
        for child in element.children:
            if child.tag not in children:
                allowed = ", ".join(children) or "nothing"
                raise child.error(f"it cannot stand in <{element.tag}>, which takes {allowed}.")
            if child.tag in _GRAMMAR:
                self._check_grammar(child)
            elif child.tag in ("trace_connect", "actor", "process"):
                self.unmodelled.append(f"{child.place}: <{child.tag}>")

    def _read_config(self, platform: Element) -> Link:
        """Returns the one loopback that all the hosts of Full, Floyd and Dijkstra zones share."""
        bandwidth, latency = 10e9, 0.0
        for config in (child for child in platform.children if child.tag == "config"):
            for prop in config.children:
                key = prop.text("id")
                if key == "network/loopback-bw":
                    bandwidth = bandwidth_of(prop, "value")
                elif key == "network/loopback-lat":
                    latency = prop.quantity("value", TIME)
                if re.match("network/|cpu/|host/", key) and not re.fullmatch(_HARMLESS, key):
                    self.unmodelled.append(f"{prop.place}: the setting {key}")
        return Link("__loopback__", bandwidth, latency, fatpipe=True)

    def _declare(self, element: Element, name: str, zone: Zone | None) -> None:
        if name in self._points:
            raise element.error(_taken(name, self._points[name]))
        self._points[name] = element
        if zone:
            zone.members[name] = len(zone.members)

    def _open(self, element: Element, zone: Zone, parent: Zone | None) -> None:
        self._declare(element, zone.name, parent)
        self._zones[zone.name] = zone
        if parent:
            parent.subzones.add(zone.name)

    def _zone(self, element: Element, parent: Zone | None, inherited: Mapping[str, str]) -> None:
        name, place = element.text("id"), element.place
        routing = element.choice("routing", [*_DECLARED, *_UNDECLARED, "Wifi"])
        zone: Zone
        if routing in _DECLARED:
            zone = _DECLARED[routing](name, place, parent, self._loopback)
        elif routing in _UNDECLARED:
            zone = _UNDECLARED[routing](name, place, parent)
        else:
            zone = OpaqueZone(name, place, parent, routing)
        self._open(element, zone, parent)
        properties = {**inherited, **element.properties()}
        for child in element.children:
            if child.tag == "zone":
                self._zone(child, zone, properties)
            elif child.tag == "cluster":
                self._cluster(child, zone, properties)
            elif child.tag in ("host", "peer", "router"):
                self._point(child, zone, properties)
            elif child.tag in ("link", "backbone"):
                self._link(child, zone)
            elif child.tag in _ROUTES:
                self._routes.append((child, zone))
        self._wire_by_hand(element, zone, properties)

    def _like(self, element: Element, zone_properties: Mapping[str, str]) -> Host:
        speeds = element.speeds()
        pstate = element.integer("pstate", 0, least=0)
        if pstate >= len(speeds):
            raise element.error(f"pstate is {pstate}; choose a state from 0 to {len(speeds) - 1}.")
        cores = element.integer("core", 1, least=1)
        properties = {"role": "", **element.properties()}
        like = Host(-1, "", speeds, pstate, cores, properties, zone_properties)
        self.elements[id(like)] = element
        return like

    def _point(self, element: Element, zone: Zone, properties: Mapping[str, str]) -> None:
        name = element.text("id")
        self._declare(element, name, zone)
        if element.tag != "router":
            self._series.append(Series(self._like(element, properties), zone.name, name))
        if isinstance(zone, VivaldiZone) and element.text("coordinates", ""):
            zone.coordinates[name] = _coordinates(element)
        if element.tag == "peer":
            if not isinstance(zone, VivaldiZone):
                raise element.error('it can only stand in a zone with routing="Vivaldi".')
            up = Link(f"link_{name}_UP", bandwidth_of(element, "bw_out"))
            down = Link(f"link_{name}_DOWN", bandwidth_of(element, "bw_in"))
            zone.spokes[name] = Spoke(zone.name, (up,), (down,))

    def _link(self, element: Element, zone: Zone) -> None:
        name = element.text("id")
        policy = element.choice("sharing_policy", [*POLICIES, "WIFI"], "SHARED")
        if policy == "WIFI":  # it has a list of rates, of which one will do to load the file
            element.attributes["bandwidth"] = re.split("[,;]", element.text("bandwidth"))[0]
            if not isinstance(zone, OpaqueZone):
                self.unmodelled.append(f"{element.place}: the WIFI link {name!r}")
        bandwidth, latency = (
            bandwidth_of(element, "bandwidth"),
            element.quantity("latency", TIME, "0"),
        )
        for half in (f"{name}_UP", f"{name}_DOWN") if policy in SPLIT else (name,):
            if half in self._links:
                raise element.error("another link has this id; give each its own.")
            self._links[half] = Link(half, bandwidth, latency, policy == "FATPIPE")

    def _numbered_hosts(
        self, element: Element, zone: Zone, properties: Mapping[str, str], count: int | None = None
    ) -> list[Series]:
        """With `count`, the surplus numbers of the radical make no host."""
        like, radical = self._like(element, properties), element.text("radical")
        prefix, suffix = element.text("prefix", ""), element.text("suffix", "")
        series: list[Series] = []
        first = self._host_count
        for part in radical.split(","):
            ends = re.fullmatch(r"\s*([0-9]{1,10})\s*(?:-\s*([0-9]{1,10})\s*)?", part)
            numbers = range(int(ends[1]), int(ends[2] or ends[1]) + 1) if ends else None
            if not numbers:
                raise element.error(f"radical has {part!r}; write rising numbers, as in 0-15,20.")
            if count is not None:
                numbers = numbers[: first + count - self._host_count]
            self._host_count += len(numbers)
            series += [Series(like, zone.name, prefix, numbers, suffix)] if numbers else []
        if count is not None and (found := self._host_count - first) < count:
            raise element.error(
                f"topo_parameters asks for {count:,} hosts, and radical has {found:,}; "
                "make them agree."
            )
        if self._host_count > MAX_HOSTS:
            raise element.error(f"the limit is {MAX_HOSTS:,} hosts; shorten the radical.")
        self._series += series
        return series

    def _cluster(self, element: Element, parent: Zone | None, inherited: Mapping[str, str]) -> None:
        name = element.text("id")
        usual = f"{element.text('prefix', '')}{name}_router{element.text('suffix', '')}"
        router = element.text("router_id", "") or usual
        if kind := _TOPOLOGIES.get(element.choice("topology", ["FLAT", *_TOPOLOGIES], "FLAT")):
            shaped = self._shaped_cluster(element, kind, parent, inherited)
            self._absent_routers |= {router: shaped, usual: shaped}
            return
        zone = StarZone(name, element.place, parent)
        self._links |= {link.name: link for link in wire_flat(element, zone)}
        self._open(element, zone, parent)
        self._declare(element, router, zone)
        self._numbered_hosts(element, zone, {**inherited, **element.properties()})

    def _shaped_cluster(
        self,
        element: Element,
        kind: type[Topology],
        parent: Zone | None,
        inherited: Mapping[str, str],
    ) -> Topology:
        zone = read_topology(element, kind, parent)
        if isinstance(zone, FatTree):
            zone.offset = sum(z.size or 0 for z in self._zones.values() if isinstance(z, FatTree))
        if isinstance(zone, Dragonfly) and zone.flaw:
            self.warnings.append(zone.flaw)
        self._open(element, zone, parent)
        zone.series = self._numbered_hosts(element, zone, inherited, zone.size)
        return zone

    def _wire_by_hand(self, element: Element, zone: Zone, properties: Mapping[str, str]) -> None:
        """`<host_link>` and `<cabinet>`, around the zone's `<backbone>`."""
        children = element.children
        backbone = [self._links[each.text("id")] for each in children if each.tag == "backbone"]
        for child in (each for each in children if each.tag in ("host_link", "cabinet")):
            if type(zone) is not StarZone:
                raise child.error('it can only stand in a zone with routing="Cluster".')
            pairs = {}
            if child.tag == "host_link":
                if child.text("id") not in zone.members:
                    raise child.error(f"zone {zone.name!r} has no such host; correct the id.")
                pairs[child.text("id")] = [
                    self._named(child, child.text(k)) for k in ("up", "down")
                ]
            else:
                figures = bandwidth_of(child, "bw"), child.quantity("lat", TIME)
                for series in self._numbered_hosts(child, zone, properties):
                    for host in map(series.name, range(series.size)):
                        pairs[host] = [Link(f"link_{host}_{d}", *figures) for d in ("UP", "DOWN")]
            for host, (up, down) in pairs.items():
                zone.spokes[host] = Spoke(zone.name, (up, *backbone), (*backbone, down))

    def _sorted_hosts(self) -> HostList:
        hosts = HostList(in_name_order(self._series))
        for before, after in pairwise(hosts.series):
            if before.name(-1) == after.name(0):
                first, second = self.elements[id(before.like)], self.elements[id(after.like)]
                raise second.error(_taken(after.name(0), first))
        for name, element in self._points.items():
            if element.tag not in ("host", "peer") and (series := hosts.locate(name)):
                raise element.error(_taken(name, self.elements[id(series.like)]))
        return hosts

    def _named(self, element: Element, name: str) -> Link:
        if name in self._links:
            return self._links[name]
        if f"{name}_UP" in self._links:
            raise element.error('the link is SPLITDUPLEX; add direction="UP" or "DOWN".')
        raise element.error(f"no <link> has the id {name!r}; declare it, or correct the id.")

    def _crossed(self, step: Element, *, backwards: bool) -> Link:
        name, direction = step.text("id"), step.choice("direction", ("UP", "DOWN", "NONE"), "NONE")
        if direction == "NONE":
            return self._named(step, name)
        if name in self._links:
            raise step.error("only a SPLITDUPLEX link has directions; take the direction out.")
        if f"{name}_UP" not in self._links:
            return self._named(step, name)
        return self._named(step, name + ("_UP" if (direction == "UP") != backwards else "_DOWN"))

    def _route(self, element: Element, zone: Zone) -> None:
        source, target = element.text("src"), element.text("dst")
        bypass = element.tag.startswith("bypass")
        star_loopback = isinstance(zone, StarZone) and source == target
        if not (bypass or star_loopback or isinstance(zone, FullZone)):
            raise element.error(f'a zone with routing="{zone.routing}" takes none; use "Full".')
        entry, leave = self._gateway(element, zone, "src"), self._gateway(element, zone, "dst")
        if not element.children:
            raise element.error("it crosses no link; add a <link_ctn>.")
        forth = [self._crossed(step, backwards=False) for step in element.children]
        hops = {(source, target): Hop(entry, leave, forth)}
        symmetrical = element.choice("symmetrical", ("YES", "NO"), "YES") == "YES"
        if symmetrical and not bypass and source != target:
            back = [self._crossed(step, backwards=True) for step in reversed(element.children)]
            hops[target, source] = Hop(leave, entry, back)
        table = zone.bypasses if bypass else zone.declared
        for start, end in hops.keys() & table.keys():
            raise element.error(
                f"there is already a route from {start!r} to {end!r}; take one out, or mark "
                'both symmetrical="NO".'
            )
        table |= hops

    def _gateway(self, element: Element, zone: Zone, end: str) -> str:
        """The host or router at one end of a route, once checked."""
        name = element.text(end)
        home = self.network.home(name)
        nested = element.tag == "bypassZoneRoute" and home and zone in home.ancestry
        if home is not zone and not nested:
            found = f"lies in zone {home.name!r}" if home else "is not declared"
            raise element.error(f"{end} {name!r} {found}; name a member of zone {zone.name!r}.")
        if name not in self._zones:
            return name
        if element.tag in ("route", "bypassRoute"):
            raise element.error(f"{end} {name!r} is a zone; use a <zoneRoute>, with gateways.")
        gateway = self._real_gateway(element.text(f"gw_{end}"))
        home = self.network.home(gateway)
        if home is None or gateway in self._zones:
            points = self._zones[name].members.keys() - self._zones.keys()
            if isinstance(inner := self._zones[name], Topology):
                points = {inner.series[0].name(0)}
            example = f", such as {min(points)!r}" if points else ""
            raise element.error(
                f"gw_{end} {gateway!r} is no host or router; name one in {name!r}{example}."
            )
        if self._zones[name] not in home.ancestry:
            other = self._zones.get(element.text("dst" if end == "src" else "src"))
            cure = "swap gw_src and gw_dst" if other in home.ancestry else "name one that does"
            raise element.error(
                f"the gateway gw_{end} {gateway!r} lies in zone {home.name!r}, "
                f"and not in {end} {name!r}; {cure}."
            )
        return gateway

    def _real_gateway(self, name: str) -> str:
        """Older versions of SimGrid gave every cluster a router; 3.32 gives one only if flat."""
        zone = self._absent_routers.get(name)
        if zone and name not in self.gateways and not self.network.home(name):
            host = self.gateways[name] = zone.series[0].name(0)
            self.warnings.append(
                f"{zone.place}: SimGrid 3.32 makes no router {name!r} in a {zone.routing} cluster, "
                f"so its first host, {host!r}, is the gateway. Name a host in gw_src and gw_dst "
                "to choose another."
            )
        return self.gateways.get(name, name)


def _taken(name: str, owner: Element) -> str:
    line = owner.place.rpartition(", ")[2]
    return f"the name {name!r} is already taken on {line}; give each host, router and zone its own."


def _coordinates(element: Element) -> tuple[float, float, float]:
    text = element.text("coordinates")
    try:
        x, y, height = map(float, text.split())
        if isfinite(x + y + height):
            return x, y, height
    except ValueError:
        pass
    raise element.error(f'coordinates are {text!r}; give three numbers, as in "10.5 -3 0.8".')
