"""What a platform holds, in the figures that `noctule platform describe` shows."""

from math import inf
from typing import Any

from noctule.model.errors import InputError
from noctule.model.hosts import alike
from noctule.model.needs import kind_of
from noctule.model.nodeset import NodeSet
from noctule.model.platform import Host, Platform
from noctule.model.power import power_model
from noctule.model.route_checks import gaps_between_hosts
from noctule.model.routing import ZonedNetwork, storage_bandwidths
from noctule.model.zones import OpaqueZone, UnmodelledRouteError


def describe_platform(platform: Platform) -> dict[str, Any]:
    """Speeds are flops per second and core, memory is bytes, and bandwidths are bytes/s.

    A group holds the compute hosts that differ only in name. A store's bandwidth is None where
    nothing limits it, or where the engine does not model the way to it.
    """
    network = platform.network
    zones = list(network.zones.values()) if isinstance(network, ZonedNetwork) else []
    warnings = [f"{what} is simulated only by --backend batsim." for what in platform.unmodelled]
    warnings += [
        f"{zone.place}: transfers across the {zone.routing} network of {zone.name!r} are "
        "simulated only by --backend batsim."
        for zone in zones
        if isinstance(zone, OpaqueZone)
    ]
    warnings += [*platform.warnings, *gaps_between_hosts(platform)]
    kinds: dict[object, list[range]] = {}
    for host, count in alike(platform.hosts):
        kind = host.speeds, host.pstate, host.cores, frozenset(host.properties.items())
        kinds.setdefault(kind, []).append(range(host.id, host.id + count))
    groups = [_group(platform, runs, warnings) for runs in kinds.values()]
    memories = [group["memory"] and group["nodes"] * group["memory"] for group in groups]
    default = (platform.default_partition or "").lower()
    return {
        "compute_nodes": platform.size,
        "storage_nodes": len(platform.stores),
        "master": platform.master.name if platform.master else None,
        "cores": _total(groups, "cores"),
        "memory": None if None in memories else sum(memories),
        "gpus": _total(groups, "gpus"),
        "partitions": {
            name: {"nodes": sum(group["nodes"] for group in own), "default": name == default}
            | {key: _total(own, key) for key in ("cores", "gpus")}
            for name in dict.fromkeys(name for group in groups for name in group["partitions"])
            for own in [[group for group in groups if name in group["partitions"]]]
        },
        "flops": sum(group["nodes"] * group["cores"] * group["speed"] for group in groups),
        "zones": len(zones),
        "groups": groups,
        "stores": [_store(platform, store, warnings) for store in platform.stores],
        "warnings": list(dict.fromkeys(warnings)),
    }


def _total(groups: list[dict[str, Any]], key: str) -> Any:
    return sum(group["nodes"] * group[key] for group in groups)


def _group(platform: Platform, runs: list[range], warnings: list[str]) -> dict[str, Any]:
    first = platform.hosts[runs[0][0]]
    kind = kind_of(first, platform.name)
    try:
        model = power_model(first)
    except InputError as error:  # it only matters to a run that counts energy
        model = None
        warnings.append(str(error))
    return {
        "ids": str(NodeSet.union_of(map(NodeSet, runs))),
        "first_host": first.name,
        "nodes": sum(map(len, runs)),
        "cores": first.cores,
        "memory": kind.memory if kind.memory < inf else None,
        "gpus": kind.gpus,
        "gpu_type": kind.gpu_type or None,
        "partitions": sorted(kind.partitions),
        "features": sorted(kind.features),
        "speed": first.speed,
        "power_states": len(first.speeds),
        "idle_watts": model.watts[first.pstate].idle if model else None,
        "busy_watts": model.watts[first.pstate].full if model else None,
        "properties": {key: value for key, value in first.properties.items() if key != "role"},
    }


def _store(platform: Platform, store: Host, warnings: list[str]) -> dict[str, Any]:
    write = read = None
    try:
        write = storage_bandwidths(platform, store)
        read = storage_bandwidths(platform, store, write=False)
    except UnmodelledRouteError:
        pass  # its zone has a warning already
    except InputError as error:
        warnings.append(str(error))
    return {
        "id": store.id,
        "name": store.name,
        "write_bandwidth": write and write.pfs,
        "read_bandwidth": read and read.pfs,
        "node_write_bandwidth": write and write.node,
    }
