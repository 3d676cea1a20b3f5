"""Tables of nodes: what `sinfo` prints, and what users type."""

import re
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

from noctule.formats.named_nodes import SINFO, Node, gpus_in, make_platform, names_in, parse_memory
from noctule.formats.node_lists import MAX_NAMES, expand
from noctule.formats.quantities import number_and_unit
from noctule.formats.tables import InputTable, Row, read_table
from noctule.model.errors import InputError, first_few
from noctule.model.platform import Platform

T = TypeVar("T")

_MEMORY_UNITS = "MiB", "GiB", "TiB", "KiB", "MB", "GB", "TB", "kB", "bytes"
_COLUMNS = {
    "name": [
        *("nodelist", "node", "node name", "hostnames", "hostname", "host", "node id", "sn"),
        *("machine id", "machine", "id"),
    ],
    "count": ["nodes", "num nodes", "node count", "number of nodes", "quantity", "nnodes"],
    "cpus": [  # before `cores`, which `sinfo` counts for one socket
        *("cores", "cpu", "ncpus", "ncores", "num cpus", "num cores", "cpu num", "cpu count"),
        *("cores per node", "cpus per node", "cap cpu", "processors", "vcpus", "cputot"),
    ],
    "millicores": ["cpu milli"],
    "cpu states": ["CPUS(A/I/O/T)"],
    "shape": ["S:C:T"],
    "sockets": [],
    "threads": ["threads per core"],
    "cores per socket": [],
    "memory": [
        f"{name} {unit}"
        for name in ("memory", "mem", "ram", "real memory", "memory per node", "mem per node")
        for unit in ("", *_MEMORY_UNITS)
    ],
    "gpus": ["gpu", "ngpus", "num gpus", "num gpu", "gpu num", "gpu count", "gpus per node"],
    "gres": [],
    "gpu type": ["gpu model", "model", "gpu spec"],
    "features": ["feature", "avail features", "active features", "constraints"],
    "partition": ["partitions", "queue", "queues"],
    "weight": [],
    "state": [],
}
_OF_SINFO = {"nodelist", "hostnames", "gres", "s:c:t", "avail_features", "realmemory"}
_NOTHING = {"", "-", "n/a", "none", "(null)"}
_OUT_OF_SERVICE = ("down", "drain", "drng", "fail", "maint", "inval")


def read_node_table(path: Path, text: str) -> Platform:
    """A row has one node, a list of them, or a count. A node may have a row for each partition."""
    table = read_table(path, {}, _COLUMNS, text=_without_reasons(text))
    if not {"cpus", "millicores", "cpu states", "shape", "cores per socket"} & set(table.index):
        raise InputError(
            f"{path}: is no SimGrid XML and no slurm.conf, and as a table of nodes it has no "
            f"column `cores` or `cpus`; add one, or save what this prints: {SINFO}"
        )
    if {"sockets", "cpus"} <= table.index.keys() and table.header[
        table.index["cpus"]
    ].lower() == "cores":
        raise InputError(
            f"{path}: beside `sockets`, `cores` may be those of a socket or of a node; call it "
            "`cores per socket` or `cpus`."
        )
    nodes: dict[str, Node] = {}
    idle: dict[str, None] = {}
    default = None
    for row in table:
        node = _node(row)
        if starred := [name for name in names_in(row.text("partition")) if name.endswith("*")]:
            default = starred[0].rstrip("*")
        for name in _names(row, len(nodes)):
            if (seen := nodes.setdefault(name, node)) is not node:
                if seen._replace(partitions=()) != node._replace(partitions=()):
                    raise row.error("name", f"gives {name} other resources than above; keep one")
                both = tuple(dict.fromkeys(seen.partitions + node.partitions))
                nodes[name] = node._replace(partitions=both)
            if row.text("state").lower().startswith(_OUT_OF_SERVICE):
                idle[name] = None
    notes = _unused(table)
    if 0 < len(blank := [name for name, node in nodes.items() if node.memory is None]) < len(nodes):
        notes.append(
            f"{path.name}: memory is not given, and so has no limit, on {len(blank):,} of the "
            f"nodes ({first_few(blank)})."
        )
    if idle:
        notes.append(
            f"{path.name}: simulated as in service, though down or drained when listed: "
            f"{len(idle):,} of the nodes ({first_few(list(idle))}). Remove their rows to leave "
            "them out."
        )
    return make_platform(nodes, str(path), default, notes)


def _without_reasons(text: str) -> str:
    """`sinfo -Nl` ends its rows with free text, among columns that only blanks separate."""
    if not (header := re.search(r"(?m)^((?:[A-Z_:()/]+ +)+)REASON\s*$", text)):
        return text
    width = len(header[1].split())
    return "\n".join(" ".join(line.split()[:width]) for line in text.split("\n"))


def _unused(table: InputTable) -> list[str]:
    used = set(table.index.values())
    names = [name[:60] for at, name in enumerate(table.header) if name and at not in used]
    note = f"{Path(table.path).name}: columns that were not used: {', '.join(names[:30])}."
    return [note] if names else []


def _names(row: Row, so_far: int) -> list[str]:
    table = row.table
    has_count = "count" in table and re.fullmatch(r"[\d.,\s-]*", row.text("count"))
    count = _whole(row, "count", least=0) if has_count else None
    column = "name" if "name" in table or has_count else "count"  # `nodes` may hold their names
    names = _parsed(row, column, expand) if row.text(column).lower() not in _NOTHING else []
    if so_far + (count or 0) > MAX_NAMES:
        raise InputError(
            f"{table.path}, line {row.line}: past the limit of {MAX_NAMES:,} nodes; correct it."
        )
    if count is None and not names and column in table:
        raise row.error(column, "names no node; complete or remove the row")
    if names and count in (None, len(names)):
        return names
    if names[1:]:
        raise row.error(column, f"has {len(names):,} nodes, not {count:,}; correct the row")
    prefix = f"{names[0]}-" if names else "node-"
    return [f"{prefix}{so_far + at}" for at in range(1 if count is None else count)]


def _node(row: Row) -> Node:
    for column in ("cpus", "shape", "memory", "gres", "gpus", "partition", "features"):
        if row.text(column).endswith("+"):
            raise row.error(column, f"stands for unequal nodes, or was cut; export with {SINFO}")
    gres = "gres" if "gres" in row.table else "gpus"
    if "gpu" in row.text(gres).lower():
        found = _parsed(row, gres, gpus_in)
        gpus, gpu_type = float(found.total()), ",".join(filter(None, found))
    else:
        gpus, gpu_type = row.number("gpus") if _has(row, "gpus") else 0, ""
    if gpus < 0:
        raise row.error("gpus", "is negative; give 0 or more")
    return Node(
        _cores(row),
        _memory(row) if _has(row, "memory") else None,
        gpus,
        gpu_type or (row.text("gpu type") if gpus and _has(row, "gpu type") else ""),
        names_in(row.text("features").replace(" ", ",")),
        tuple(name.rstrip("*") for name in names_in(row.text("partition"))),
        _whole(row, "weight", least=0) if _has(row, "weight") else None,
    )


def _cores(row: Row) -> int:
    table = row.table
    if "millicores" in table:
        return _whole(row, "millicores", least=1000) // 1000
    if "cpu states" in table or "/" in row.text("cpus"):
        column = "cpu states" if "cpu states" in table else "cpus"
        if not (states := re.fullmatch(r"(?:\d+/){3}([1-9]\d{0,9})", row.text(column))):
            raise row.error(column, "is not a number of CPUs; write it as 16")
        total = int(states[1])
        return total // _whole(row, "count") if "count" in table else total
    if "cpus" in table:
        return _whole(row, "cpus")
    if "shape" in table:
        if not (shape := re.fullmatch(r"(\d{1,4}):(\d{1,4}):(\d{1,4})", row.text("shape"))):
            raise row.error("shape", "is not sockets, cores and threads; write it as 2:16:1")
        return int(shape[1]) * int(shape[2]) * int(shape[3])
    sockets, threads = (_whole(row, c) if c in table else 1 for c in ("sockets", "threads"))
    return sockets * _whole(row, "cores per socket") * threads


def _memory(row: Row) -> float | None:
    table = row.table
    number, unit = number_and_unit(row, "memory")
    header = table.header[table.index["memory"]]
    named = re.search(r"(?i)(?:[kmgt]i?b|bytes)$", header)
    unit = unit or table.unit("memory") or (named[0] if named else "")
    if not unit and _OF_SINFO.intersection(map(str.lower, table.header)):
        if not row.text("memory").isdecimal():
            raise row.error("memory", "is no plain number of MiB; write it as 64000")
        return number * 2**20 if number > 1 else None  # Slurm's 1 stands for "not configured"
    try:
        return parse_memory(number, unit)
    except ValueError:
        raise row.error(
            "memory", "is no amount with a unit; write 64GiB, or call the column memory (GiB)"
        ) from None


def _has(row: Row, column: str) -> bool:
    return row.text(column).lower() not in _NOTHING


def _whole(row: Row, column: str, least: int = 1) -> int:
    if (value := row.integer(column)) < least:
        raise row.error(column, f"is too small; give {least} or more")
    return value


def _parsed(row: Row, column: str, parse: Callable[[str], T]) -> T:
    try:
        return parse(row.text(column))
    except ValueError as error:
        raise InputError(f"{row.table.path}, line {row.line}: {error}.") from None
