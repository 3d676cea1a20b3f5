"""The machine, after the changes that the user wants to try."""

import re
from dataclasses import replace

from noctule.features.slurm.config import check_key, conf_of, named
from noctule.features.slurm.folder import is_conf
from noctule.features.slurm.settings import CONF, SET, Change
from noctule.formats.machine_files import read_machine
from noctule.formats.node_lists import expand
from noctule.formats.slurm_conf import SlurmConf, platform_of, read_slurm_conf
from noctule.model.errors import InputError, as_input_error
from noctule.model.platform import Platform
from noctule.plugin.basics import PLATFORM
from noctule.plugin.settings import Settings, natural

_NODE_KEYS = ("CPUs", "RealMemory", "Gres", "Features", "Weight", "State")
_MOST_NODES = 100_000


def changes_machine(change: Change) -> bool:
    return change.scope in ("node", "nodes") or (change.scope, change.key) == ("partition", "nodes")


def machine_of(settings: Settings) -> Platform | None:
    """None leaves the machine to `--platform`."""
    source, changes = settings[PLATFORM], list(filter(changes_machine, settings[SET] or ()))
    counts = [change for change in changes if change.scope == "nodes"]
    if is_conf(source):
        conf = conf_of(settings)
        if settings[CONF] and not conf.path.samefile(source):
            conf = read_slurm_conf(source, skip_missing=True)
        for change in changes:
            if change.scope != "nodes":
                _change_nodes(conf, change)
        platform = platform_of(conf)
    elif not changes:
        return None
    elif source is None or counts != changes:
        raise InputError(f"{SET.flag} {changes[0].text} needs a slurm.conf as {PLATFORM.flag}.")
    else:
        platform = source if isinstance(source, Platform) else read_machine(source)
    for change in counts:
        platform = with_count(platform, change)
    return platform


def _change_nodes(conf: SlurmConf, change: Change) -> None:
    known = [name for line in conf.nodes for name in line.names]
    place, is_partition = f"{SET.flag} {change.text}", change.scope == "partition"
    text = change.value if is_partition else change.name
    with as_input_error(place):  # a campaign's keys spell each hyphen as an underscore
        names = known if text.upper() == "ALL" else expand(_with_ranges(text))
    chosen = [own for name in names for own in named(change._replace(name=name), known)]
    if is_partition:
        conf.members[named(change, list(conf.partitions))[0]] = chosen
        return
    check_key(change, _NODE_KEYS)
    changed, wanted = {change.key: change.value}, set(chosen)
    conf.nodes = [
        line._replace(names=[name], values=line.values | changed, place=place)
        if name in wanted
        else line._replace(names=[name])
        for line in conf.nodes
        for name in line.names
    ]


def _with_ranges(text: str) -> str:
    return re.sub(r"\[[^]]*]", lambda inside: inside[0].replace("_", "-"), text)


def with_count(platform: Platform, change: Change) -> Platform:
    """The last nodes of that kind are removed, or copies follow the last."""
    hosts = list(platform.hosts)
    names = [host.name for host in hosts]
    like = hosts[names.index(named(change, names)[0])]
    kind = [h.id for h in hosts if (h.cores, h.properties) == (like.cores, like.properties)]
    with as_input_error(f"{SET.flag} {change.text}"):
        is_step = (value := change.value).startswith(("+", "-"))
        step = natural(value[is_step:]) * (-1 if value[0] == "-" else 1)
        count = len(kind) * is_step + step
        if not (0 <= count <= _MOST_NODES and len(hosts) - len(kind) + count):
            raise ValueError(f"that leaves {count:,} such nodes; give from 0 to {_MOST_NODES:,}")
    copies = [replace(like, name=f"{like.name}+{n + 1}") for n in range(count - len(kind))]
    removed = set(kind[count:])
    hosts[kind[-1] + 1 : kind[-1] + 1] = [replace(copy, id=-1) for copy in copies]
    kept = [replace(h, id=at) for at, h in enumerate(h for h in hosts if h.id not in removed)]
    return replace(platform, hosts=kept, stores=(), network=None)
