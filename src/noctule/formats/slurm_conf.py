"""Slurm's `slurm.conf`: its options, its nodes and its partitions."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple

from noctule.formats.files import lines_of, read_text
from noctule.formats.named_nodes import MIB, SINFO, Node, gpus_in, make_platform, names_in
from noctule.formats.node_lists import MAX_NAMES, expand
from noctule.model.errors import InputError, as_input_error, first_few
from noctule.model.platform import Platform

MAX_CONF_BYTES = 16 * 2**20
_MOST_FILES = 1000
_MOST_MEMBERS = 10 * MAX_NAMES
_PAIR = re.compile(r'\s*([\w.]+)\s*[-+*/]?=(?:\s*"([^"]*)"|\s+(?=\w+=)|\s*(\S*))')
_INCLUDE = re.compile(r'include\s+"?(.+?)"?', re.IGNORECASE)
_SAME_KEYS = {"feature": "features", "procs": "cpus"}
_LISTS = ("nodename", "nodeset", "partitionname", "downnodes")
_UNUSABLE = ("down", "drain", "fail", "future")


class NodeLine(NamedTuple):
    """`values` has lower-case keys, after the defaults. `Feature` is kept as `features`."""

    names: list[str]
    values: dict[str, str]
    place: str


@dataclass
class SlurmConf:
    """Every key is in lower case, and values are as written.

    Attributes:
        partitions: Each one's values, after the defaults.
        members: The names of each partition's nodes, with `ALL` and node sets resolved.
        down: The nodes of `DownNodes` lines.
        files: The file itself, then those that it includes.
        missing: The includes that were not found, if they may be skipped; else None.
        spellings: How the file writes each key.
    """

    path: Path
    options: dict[str, str] = field(default_factory=dict)
    nodes: list[NodeLine] = field(default_factory=list)
    partitions: dict[str, dict[str, str]] = field(default_factory=dict)
    members: dict[str, list[str]] = field(default_factory=dict)
    down: set[str] = field(default_factory=set)
    files: list[Path] = field(default_factory=list)
    missing: list[str] | None = None
    spellings: dict[str, str] = field(default_factory=dict)

    @property
    def default_partition(self) -> str | None:
        """As in Slurm, the last one that claims to be."""
        claims = [
            name
            for name, values in self.partitions.items()
            if values.get("default", "").lower() in ("yes", "true", "1", "up")
        ]
        return claims[-1] if claims else None


def read_slurm_conf(path: str | Path, *, skip_missing: bool = False) -> SlurmConf:
    """Read the file and those that it includes."""
    conf = SlurmConf(Path(path), missing=[] if skip_missing else None)
    defaults: dict[str, dict[str, str]] = {"nodename": {}, "partitionname": {}}
    known: dict[str, NodeLine] = {}
    sets: dict[str, tuple[dict[str, str], str]] = {}
    places: dict[str, str] = {}
    for place, values in _statements(conf.path, conf):
        kind = next(iter(values))
        if kind not in _LISTS:
            conf.options |= values if kind != "frontendname" else {}
            continue
        name = values.pop(kind)
        with as_input_error(place):
            if kind in defaults and name.upper() == "DEFAULT":
                defaults[kind] |= values
            elif kind == "nodename":
                conf.nodes.append(NodeLine(expand(name), defaults[kind] | values, place))
                _enter(conf.nodes[-1], known)
            elif kind == "nodeset":
                sets[name] = values, place
            elif kind == "partitionname":
                conf.partitions[name] = conf.partitions.get(name, defaults[kind]) | values
                places[name] = place
            elif values.get("state", "down").lower().startswith(_UNUSABLE):
                conf.down.update(expand(name))
    groups = {name: _node_set(*own, known) for name, own in sets.items()} | {"ALL": list(known)}
    total = 0
    for name, values in conf.partitions.items():
        try:
            conf.members[name] = _members(values.get("nodes", ""), places[name], known, groups)
        except InputError:
            if not conf.missing:  # or else a file that was skipped may define them
                raise
            conf.members[name] = []
        if (total := total + len(conf.members[name])) > _MOST_MEMBERS:
            raise InputError(
                f"{places[name]}: the partitions list more than {_MOST_MEMBERS:,} nodes in all; "
                "remove some."
            )
    return conf


def platform_of(conf: SlurmConf) -> Platform:
    """The nodes on which Slurm would start jobs, in the file's order. A core is a CPU of Slurm."""
    if not conf.nodes:
        raise InputError(f"{conf.path}: has no NodeName line; add the file that defines the nodes.")
    partitions: dict[str, tuple[str, ...]] = {}
    for partition, names in conf.members.items():
        for name in names:
            partitions[name] = (*partitions.get(name, ()), partition)
    nodes: dict[str, Node] = {}
    left_out: dict[str, list[str]] = {"in no partition": [], "down, drained or future": []}
    outside, unusable = left_out.values()
    for line in conf.nodes:
        with as_input_error(line.place):
            node = _node(line.values)
        is_down = line.values.get("state", "").lower().startswith(_UNUSABLE)
        for name in line.names:
            if is_down or name in conf.down:
                unusable.append(name)
            elif conf.partitions and name not in partitions:
                outside.append(name)
            else:
                nodes[name] = node._replace(partitions=partitions.get(name, ()))
    notes = [
        f"{conf.path.name}: left out, since they are {why}: {len(names):,} of the nodes "
        f"({first_few(names)})."
        for why, names in left_out.items()
        if names
    ]
    if not _counts_memory(conf):
        nodes = {name: node._replace(memory=None) for name, node in nodes.items()}
        notes.append(f"{conf.path.name}: SelectTypeParameters sets no limit on memory.")
    is_linear = conf.options.get("selecttype", "").lower().endswith("linear")
    exclusive = frozenset(
        name.lower()
        for name, values in conf.partitions.items()
        if is_linear or values.get("oversubscribe", values.get("shared", "")).lower() == "exclusive"
    )
    platform = make_platform(nodes, str(conf.path), conf.default_partition, notes)
    return replace(platform, exclusive_partitions=exclusive)


def _counts_memory(conf: SlurmConf) -> bool:
    """Under `CR_Core` and its like, the jobs of a node may ask for more memory than it has."""
    chosen = conf.options.get("selecttypeparameters", "").lower().split(",")
    return not {"cr_cpu", "cr_core", "cr_socket"}.intersection(chosen)


def _statements(path: Path, conf: SlurmConf) -> Iterator[tuple[str, dict[str, str]]]:
    """The place and the pairs of each line, with continuations joined and includes followed."""
    conf.files.append(path)
    text, first = "", 0
    for number, raw in enumerate([*lines_of(read_text(path, MAX_CONF_BYTES), path), ""], 1):
        first = first if text else number
        text += re.split(r"(?<!\\)#", raw, maxsplit=1)[0].replace("\\#", "#").rstrip()
        if text.endswith("\\"):
            text = text[:-1]
            continue
        line, text, place = text.strip(), "", f"{path}, line {first}"
        if include := _INCLUDE.fullmatch(line):
            for other in _included(include[1], place, conf):
                yield from _statements(other, conf)
        elif line:
            conf.spellings |= {key.lower(): key for key in re.findall(r"\b(\w+) *=", line)}
            yield place, _pairs(line, place)


def _pairs(line: str, place: str) -> dict[str, str]:
    if "CPUTot=" in line:  # its first lines look alike, and would give smaller nodes
        raise InputError(f"{place}: this is scontrol's output; give slurm.conf, or run: {SINFO}")
    values: dict[str, str] = {}
    at = 0
    while pair := _PAIR.match(line, at):
        key, at = pair[1].lower(), pair.end()
        values[_SAME_KEYS.get(key, key)] = pair[2] or pair[3] or ""
    # The value of an option that is not used here, such as a command, may hold blanks.
    if at < len(line) and next(iter(values), "nodename") in _LISTS:
        raise InputError(
            f"{place}: {line[at:].strip()[:60]!r} is no Key=value; correct it, or start the line "
            "with #. A list has no blanks."
        )
    return values


def _included(name: str, place: str, conf: SlurmConf) -> list[Path]:
    """A copy of the configuration is read away from /etc/slurm, so its own folder comes first."""
    wanted = Path(name.replace("%c", conf.options.get("clustername", "%c")))
    folder = conf.path.parent
    tails = [Path(*wanted.parts[at:]) for at in range(wanted.is_absolute(), len(wanted.parts))]
    for path in [*(folder / tail for tail in tails), folder / wanted]:
        found = sorted(path.parent.glob(path.name)) if "*" in path.name else [path]
        if found := [each for each in found if each.is_file()]:
            if len(conf.files) > _MOST_FILES or conf.files.count(found[0]) > 20:
                raise InputError(f"{place}: the includes lead back to {name}; remove this line.")
            return found
    if conf.missing is not None:
        conf.missing.append(name)
        return []
    raise InputError(f"{place}: {name} is not found; copy it to {folder}, or remove this line.")


def _enter(line: NodeLine, known: dict[str, NodeLine]) -> None:
    if len(known) + len(line.names) > MAX_NAMES:
        raise ValueError(f"the nodes are past the limit of {MAX_NAMES:,}; correct the ranges")
    for name in line.names:
        if name in known:
            raise ValueError(f"the node {name} is also defined in {known[name].place}; keep one")
        known[name] = line


def _node_set(values: dict[str, str], place: str, known: dict[str, NodeLine]) -> list[str]:
    listed = _members(values.get("nodes", ""), place, known, {"ALL": list(known)})
    if feature := values.get("features"):
        listed += [
            name
            for name, line in known.items()
            if feature in line.values.get("features", "").split(",")
        ]
    return listed


def _members(
    text: str, place: str, known: dict[str, NodeLine], groups: dict[str, list[str]]
) -> list[str]:
    members: dict[str, None] = {}
    with as_input_error(place):
        for name in dict.fromkeys(expand(text)):
            group = groups.get("ALL" if name.upper() == "ALL" else name)
            if group is None and name not in known:
                raise ValueError(f"no NodeName or NodeSet line defines {name}; add or remove it")
            members |= dict.fromkeys([name] if group is None else group)
    return list(members)


def _node(values: dict[str, str]) -> Node:
    def number(key: str, default: int = 1, least: int = 1) -> int:
        text = values.get(key, str(default))
        if not (text.isdecimal() and len(text) < 12 and int(text) >= least):
            raise ValueError(f"{key} is {text[:40]!r}; write a whole number, from {least} up")
        return int(text)

    threads = number("threadspercore")
    sockets = number("boards") * number("socketsperboard", number("sockets"))
    physical = sockets * number("corespersocket")
    cpus = number("cpus", physical * threads)
    cores = cpus - number("corespeccount", 0, 0) * (threads if cpus > physical else 1)
    memory = number("realmemory") - number("memspeclimit", 0, 0)
    if cores < 1 or (memory < 1 and "realmemory" in values):
        raise ValueError("CoreSpecCount or MemSpecLimit leaves nothing for jobs; lower it")
    gpus = gpus_in(values.get("gres", ""))
    return Node(
        cores,
        memory * MIB if "realmemory" in values else None,
        gpus.total(),
        ",".join(filter(None, gpus)),
        names_in(values.get("features", "")),
        weight=number("weight", least=0) if "weight" in values else None,
    )
