"""The platform of a run, and the stores that its jobs use."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from pathlib import Path

from msgspec import Struct

from noctule.formats.files import read_text
from noctule.formats.machine_files import read_machine
from noctule.formats.named_nodes import PROPERTIES, Node, make_platform
from noctule.formats.simgrid import parse_platform, with_gateways
from noctule.generators.platforms import MAX_NODES, SPEED, platform_xml
from noctule.model.errors import InputError
from noctule.model.hosts import HostList, alike
from noctule.model.platform import Host, Link, Platform, Spoke
from noctule.model.profiles import Delay, storage_labels
from noctule.model.tasks import has_tasks, is_task
from noctule.model.workload import JobSpec, Workload
from noctule.plugin import selection
from noctule.plugin.basics import MASTER, NODES, PLATFORM, ROLES, STORAGE
from noctule.plugin.settings import Settings
from noctule.simulation.inference import nodes_from_lists
from noctule.simulation.undescribed import equal_node, nodes_for, stated_node


class Machine(Struct, frozen=True):
    platform: Platform
    xml: Path | str | None
    """For Batsim: the user's file, or the text of a generated or a mended one."""

    @property
    def is_renamed(self) -> bool:
        """Whether `xml` has other names for the nodes, which every Batsim numbers as we do."""
        return isinstance(self.platform.network, _Renamed)


def labels_of(jobs: Sequence[JobSpec]) -> list[str]:
    profiles = {id(j.profile): j.profile for j in jobs if not isinstance(j.profile, Delay)}
    return sorted({label for profile in profiles.values() for label in storage_labels(profile)})


def load_machine(
    settings: Settings,
    workload: Workload,
    log: Workload,
    default_stores: Collection[str],
    inputs: list[Path],
) -> Machine:
    """The user's platform, or else a generated one with a store for each label.

    Args:
        log: The workload as it was read, from which a machine can be inferred.
        inputs: Gains the files that the platform includes.
    """
    settings.refuse_without(PLATFORM, MASTER, ROLES)
    renamed = settings[STORAGE] or {}
    labels = labels_of(workload.detailed)
    stores = sorted({renamed.get(label, label) for label in labels} or default_stores)
    if settings[PLATFORM] is not None:
        return _described(settings, workload, log, stores, inputs)
    size = settings[NODES] or workload.nodes
    if size and size > MAX_NODES:
        raise InputError(
            f"{workload.name}: its header gives {size:,} nodes, past the limit of "
            f"{MAX_NODES:,}; correct it, or add --nodes N."
        )
    nodes, notes = nodes_for(selection.as_recorded(log, settings), size, settings)
    if isinstance(nodes, dict):
        return _wired(make_platform(nodes, "the inferred machine", warnings=notes), stores)
    size, node = nodes
    xml = platform_xml(size, stores=stores, cores=node.cores, properties=node.properties)
    return Machine(replace(parse_platform(xml, f"{size} nodes"), warnings=notes), xml)


def _described(
    settings: Settings, workload: Workload, log: Workload, stores: list[str], inputs: list[Path]
) -> Machine:
    if settings.given(NODES):
        raise InputError("--platform and --nodes both set the machine; give only one.")
    xml: Path | str | None = None
    if isinstance(platform := (source := settings[PLATFORM]), Platform):
        settings.refuse_idle(ROLES, "needs the platform as a file, not as an object")
    else:
        platform = read_machine(source, settings[MASTER], settings[ROLES], inputs)
        gateways = platform.gateways
        xml = with_gateways(read_text(source), gateways) if gateways else Path(source)
    hosts = [host for host, _ in alike(platform.hosts)]
    is_bare = platform.network is None and not platform.stores
    asks = any(job.needs and any(job.needs[:3]) for job in workload.detailed)
    has_cores = any(host.cores > 1 for host in hosts)
    stated = stated_node(settings, asks or (not has_cores and has_tasks(workload.detailed)))
    notes = []
    if any(h.cores > 1 or {"memory", "gpus"} & {*h.properties, *h.zone_properties} for h in hosts):
        if stated:
            flag = f"--{next(iter(stated))}-per-node"
            raise InputError(f"--platform and {flag} both describe the nodes; give only one.")
        is_settled = asks or settings[selection.CORES_PER_NODE] or all(map(is_task, workload.jobs))
        if is_bare and not is_settled:
            notes.append(
                "No job says how many cores it needs of a node, so each takes as many whole nodes "
                "as its size. If sizes count processors, add --cores-per-node."
            )
    elif (asks or stated) and not is_bare:  # SimGrid's default of one core describes no node
        log = selection.as_recorded(log, settings)
        node, notes = equal_node(log, platform.size, stated, nodes_from_lists(log))
        platform = replace(platform, hosts=_with_resources(platform.hosts, node))
    platform = replace(platform, warnings=[*platform.warnings, *notes])
    if is_bare and all(h.speeds == (SPEED,) and h.properties.keys() <= PROPERTIES for h in hosts):
        return _wired(platform, stores)
    return Machine(platform, xml)


def _with_resources(hosts: Sequence[Host], node: Node) -> Sequence[Host]:
    def grown(host: Host) -> Host:
        return replace(host, cores=node.cores, properties={**host.properties, **node.properties})

    if not isinstance(hosts, HostList):
        return list(map(grown, hosts))
    likes = {id(series.like): grown(series.like) for series in hosts.series}
    return HostList([series._replace(like=likes[id(series.like)]) for series in hosts.series])


def _wired(platform: Platform, stores: list[str]) -> Machine:
    """Put named nodes on a generated network, whose hosts Batsim numbers in the same order."""
    cores = max(host.cores for host in platform.hosts)
    xml = platform_xml(platform.size, stores=stores, cores=max(cores, 1))
    plain = parse_platform(xml, platform.name)
    network = _Renamed(plain, {host.name: host.id for host in platform.hosts})
    return Machine(
        replace(platform, stores=plain.stores, network=network, master=plain.master), xml
    )


class _Renamed(Struct, frozen=True):
    """The network of `plain`, for hosts that have other names and the same ids."""

    plain: Platform
    ids: dict[str, int]

    def route(self, source: str, target: str) -> Sequence[Link]:
        assert self.plain.network
        return self.plain.network.route(self._name(source), self._name(target))

    def all_to_all(self, hosts: Sequence[str]) -> None:
        """A generated network is flat, so its spokes count the crossings."""

    def spoke(self, host: str) -> Spoke | None:
        assert self.plain.network
        return self.plain.network.spoke(self._name(host))

    def _name(self, host: str) -> str:
        return self.plain.hosts[self.ids[host]].name if host in self.ids else host


def map_stores(settings: Settings, platform: Platform, labels: Collection[str]) -> dict[str, int]:
    """Label -> the id of its store: the one asked for, the one of that name, or the only one."""
    ids = {store.name: store.id for store in platform.stores}
    asked = settings[STORAGE] or {}
    stores = f"its stores are {', '.join(ids)}" if ids else "it has no host with the role storage"
    mapping = {}
    for label in {*labels, *asked}:
        name = asked.get(label, label)
        if name not in ids and label not in asked and len(ids) == len(labels) == 1:
            (name,) = ids
        if name not in ids:
            raise InputError(
                f"{platform.name}: no store {name!r} for the storage label {label!r}; {stores}. "
                f"Name one with --storage {label}=HOST."
            )
        mapping[label] = ids[name]
    return mapping
