"""SimGrid platform files, with the roles and the numbering that Batsim gives to their hosts."""

import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from noctule.formats.files import read_text
from noctule.formats.simgrid_xml import Element, parse_xml
from noctule.formats.simgrid_zones import ZoneReader
from noctule.model.errors import InputError
from noctule.model.hosts import HostList, Series
from noctule.model.platform import Platform
from noctule.model.routing import ZonedNetwork
from noctule.model.zones import NoRouteError, UnmodelledRouteError

MAX_PLATFORM_BYTES = 64 * 2**20
DEFAULT_MASTER = "master_host"

_ROLES = {"": "compute", "compute_node": "compute", "storage": "storage", "master": "master"}


def read_platform(
    path: str | Path, master: str | None = None, roles: Mapping[str, str] | None = None
) -> Platform:
    """Read a platform file, plain or gzipped.

    Args:
        master: The host that runs Batsim itself and never computes, as with Batsim's `-m`. By
            default it is the one named `master_host`, or the one whose `role` is `master`.
        roles: Host name -> `storage`, `master` or `compute_node`, over what the file says.
    """
    return parse_platform(read_text(path, MAX_PLATFORM_BYTES), str(path), master, roles)


def parse_platform(
    text: str,
    name: str = "platform",
    master: str | None = None,
    roles: Mapping[str, str] | None = None,
) -> Platform:
    """`read_platform` for XML that is already in memory. Messages call it `name`."""
    reader = ZoneReader(parse_xml(text, name))
    network = reader.network
    given = dict(roles or {}) | ({master: "master"} if master else {})
    for host in given:
        if not network.hosts.locate(host):
            raise InputError(f"{name}: no host is named {host!r}; correct the name.")
    if not master:
        given.setdefault(DEFAULT_MASTER, "master")

    groups: dict[str, list[Series]] = {"compute": [], "storage": [], "master": []}
    for whole in network.hosts.series:
        element = reader.elements[id(whole.like)]
        for series in _with_roles(whole, given):
            groups[_role(series, element)].append(series)
    hosts, stores, masters = map(HostList, groups.values())
    if not masters:
        raise InputError(
            f"{name}: no host is the master, which runs Batsim itself and never computes; add "
            f'<host id="{DEFAULT_MASTER}" speed="1Gf"/>, or mark one with '
            '<prop id="role" value="master"/>.'
        )
    if len(masters) > 1:
        raise InputError(
            f"{name}: {masters[0].name!r} and {masters[1].name!r} are both the master; keep one."
        )
    if not hosts:
        raise InputError(f"{name}: no host computes; add some beside the master and the stores.")
    _check_routes_to_master(network, hosts, masters[0].name)
    return Platform(
        hosts,
        [replace(store, id=len(hosts) + store.id) for store in stores],
        network,
        name,
        replace(masters[0], id=-1),
        reader.unmodelled,
        reader.warnings,
        reader.gateways,
    )


def parse_roles(value: object) -> dict[str, str]:
    """Host -> role, from a mapping or from the text of Batsim's `-r`, several joined by commas.

    >>> parse_roles("a,b:storage,c:master")
    {'a': 'storage', 'b': 'storage', 'c': 'master'}
    """
    if isinstance(value, Mapping):
        roles = {str(host): str(role) for host, role in value.items()}
    else:
        roles, hosts = {}, []
        for item in str(value).split(","):
            host, colon, role = item.rpartition(":")
            hosts.append((host if colon else item).strip())
            if colon:
                roles, hosts = roles | dict.fromkeys(hosts, role.strip()), []
        roles |= dict.fromkeys(hosts, "")
    if not all(host and role and role in _ROLES for host, role in roles.items()):
        raise InputError(
            f"write {value!r} as HOST,HOST:ROLE, where the role is master, storage or compute_node"
        )
    return roles


def with_gateways(text: str, gateways: Mapping[str, str]) -> str:
    """The XML with a platform's `gateways` written in, which Batsim needs to load it."""
    gateway = r"""(\bgw_(?:src|dst)\s*=\s*["'])([^"']*)"""
    return re.sub(gateway, lambda found: found[1] + gateways.get(found[2], found[2]), text)


def _with_roles(series: Series, given: Mapping[str, str]) -> Iterator[Series]:
    """Cut out of a series the hosts that are given a role by name."""
    found = [
        (index, role) for name, role in given.items() if (index := series.find(name)) is not None
    ]
    start = 0
    for index, role in sorted(found):
        if index > start:
            yield series.part(start, index)
        like = replace(series.like, properties={**series.like.properties, "role": role})
        yield series.part(index, index + 1)._replace(like=like)
        start = index + 1
    if start < series.size:
        yield series.part(start) if start else series


def _role(series: Series, element: Element) -> str:
    role = series.like.properties["role"]
    if role not in _ROLES:
        raise element.error(f"the role {role!r} is unknown; use master, storage or compute_node.")
    if _ROLES[role] == "compute" and not series.like.speed and len(series.like.speeds) == 1:
        raise element.error(
            'its speed is 0; give it one, or mark a store with <prop id="role" value="storage"/>.'
        )
    return _ROLES[role]


def _check_routes_to_master(network: ZonedNetwork, hosts: HostList, master: str) -> None:
    """Batsim sends the end of each job to the master, and aborts in mid-run if it cannot."""
    samples = {}
    for series in hosts.series:
        name = series.name(0)
        samples[network.zones[series.zone].island(name)] = name
    for name in samples.values():
        try:
            with suppress(UnmodelledRouteError):
                network.route(name, master)
        except NoRouteError as error:
            raise InputError(f"{error} Host {name!r} needs it to reach the master.") from None
