"""The platform of a run, and the stores that its jobs use."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass
from pathlib import Path

from noctule.formats.files import read_text
from noctule.formats.simgrid import parse_platform, read_platform, with_gateways
from noctule.generators.platforms import MAX_NODES, platform_xml
from noctule.model.errors import InputError
from noctule.model.platform import Platform
from noctule.model.profiles import Delay, storage_labels
from noctule.model.workload import JobSpec, Workload
from noctule.plugin.basics import MASTER, NODES, PLATFORM, ROLES, STORAGE
from noctule.plugin.settings import Settings


@dataclass(frozen=True)
class Machine:
    platform: Platform
    xml: Path | str | None
    """For Batsim: the user's file, or the text of a generated or a mended one."""


def labels_of(jobs: Iterable[JobSpec]) -> list[str]:
    profiles = {id(j.profile): j.profile for j in jobs if not isinstance(j.profile, Delay)}
    return sorted({label for profile in profiles.values() for label in storage_labels(profile)})


def load_machine(
    settings: Settings, workload: Workload, labels: Collection[str], default_stores: Collection[str]
) -> Machine:
    """The user's platform, or else a generated one with a store for each label."""
    settings.refuse_without(PLATFORM, MASTER, ROLES)
    if (source := settings[PLATFORM]) is not None:
        if settings.given(NODES):
            raise InputError("--platform and --nodes both set the machine; give only one.")
        if isinstance(source, Platform):
            settings.refuse_idle(ROLES, "needs the platform as a file, not as an object")
            return Machine(source, None)
        platform = read_platform(source, settings[MASTER], settings[ROLES])
        if platform.gateways:
            return Machine(platform, with_gateways(read_text(source), platform.gateways))
        return Machine(platform, Path(source))
    nodes = settings[NODES] or workload.nodes
    if nodes is None:
        raise InputError(
            f"{workload.name}: its header does not give the size of the machine; "
            "add --nodes N or --platform XML."
        )
    if nodes > MAX_NODES:
        raise InputError(
            f"{workload.name}: its header gives {nodes:,} nodes, past the limit of "
            f"{MAX_NODES:,}; correct it, or add --nodes N."
        )
    renamed = settings[STORAGE] or {}
    stores = sorted({renamed.get(label, label) for label in labels} or default_stores)
    xml = platform_xml(nodes, stores=tuple(stores))
    return Machine(parse_platform(xml, f"{nodes} nodes"), xml)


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
