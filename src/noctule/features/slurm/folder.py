"""An export's folder, as the settings that name its files."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from noctule.features.slurm.settings import ASSOC, CONF, EVENTS, QOS, RESERVATIONS
from noctule.formats.files import read_text
from noctule.formats.machine_files import is_slurm_conf, read_machine
from noctule.formats.slurm_conf import read_slurm_conf
from noctule.model.errors import InputError
from noctule.plugin.basics import PLATFORM, WORKLOAD
from noctule.plugin.settings import Settings

BEGINNING = "since.txt"
"""Holds the first date of the export, which no other part tells."""
_TABLES = {ASSOC: "assoc.txt", QOS: "qos.txt", EVENTS: "events.txt"}
_TABLES[RESERVATIONS] = "reservations.txt"


def settings_of(folder: Path, given: Mapping[str, Any]) -> dict[str, Any] | None:
    """The settings that the folder implies, or None if it has no log of Slurm's."""
    if not (log := part_of(folder, "jobs.sacct") or part_of(folder, "jobs.json")):
        if part_of(folder, "slurm.conf") or part_of(folder, "sinfo.txt"):
            raise InputError(f"{folder}: has no log; save sacct's output there as jobs.sacct.")
        return None
    found: dict[str, Any] = {own.name: part_of(folder, name) for own, name in _TABLES.items()}
    found |= {WORKLOAD.name: log, "policy": "slurm", CONF.name: part_of(folder, "slurm.conf")}
    if beginning := part_of(folder, BEGINNING):
        found["since"] = read_text(beginning).strip()
    if is_conf(platform := given.get(PLATFORM.name)):
        found[CONF.name] = platform
    elif platform is None and given.get("nodes") is None:
        conf, sinfo = given.get(CONF.name) or found[CONF.name], part_of(folder, "sinfo.txt")
        found[PLATFORM.name] = conf if conf and (not sinfo or _is_whole(conf, sinfo)) else sinfo
    return found


def part_of(folder: Path, name: str) -> Path | None:
    return next(filter(Path.is_file, (folder / name, folder / f"{name}.gz")), None)


def is_conf(platform: object) -> bool:
    return isinstance(platform, str | Path) and Path(platform).is_file() and is_slurm_conf(platform)


def own_folder(settings: Settings) -> Path | None:
    """The export's folder, if the run is on the machine that its log was recorded on."""
    log, platform = settings[WORKLOAD], settings.as_given(PLATFORM)
    if not (isinstance(log, str | Path) and Path(log).name.startswith(("jobs.sacct", "jobs.json"))):
        return None
    folder = Path(log).absolute().parent
    own = [path.resolve() for n in ("slurm.conf", "sinfo.txt") if (path := part_of(folder, n))]
    return folder if isinstance(platform, str | Path) and Path(platform).resolve() in own else None


def _is_whole(path: Path, sinfo: Path) -> bool:
    """Whether the nodes and partitions are there, and not in an `Include` that was left behind."""
    conf = read_slurm_conf(path, skip_missing=True)
    if not conf.missing:
        return bool(conf.nodes)
    members = {name for names in conf.members.values() for name in names}
    return members.issuperset(host.name for host in read_machine(sinfo).hosts)
