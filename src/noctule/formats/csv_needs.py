"""The columns of a plain table that say what a job needs of its nodes, and what it waits for."""

import re
from collections.abc import Sequence
from typing import Any, NamedTuple

from noctule.formats import tres
from noctule.formats.cells import reads_two_ways
from noctule.formats.extra_columns import Fields
from noctule.formats.job_fields import LEAST_BARE_MEMORY, memory_unit, parents_in
from noctule.formats.job_tables import counts_of
from noctule.formats.quantities import number_and_unit
from noctule.formats.row_blocks import Block
from noctule.formats.tables import Row

UNKNOWN = {"", "-", "-1", "-1.0", "na", "n/a", "nan", "null", "(null)", "none", "unknown"}
_UNITS = ("kb", "mb", "gb", "tb", "kib", "mib", "gib", "tib", "bytes")
_YES = {"1", "1.0", "true", "yes", "y", "t", "x", "exclusive", "node"}
_NO = {"0", "0.0", "false", "no", "n", "f", "shared", "ok"}


def _memory_names(*pers: str) -> list[str]:
    return [
        f"{name} {per} {unit}"
        for kind in ("", "req", "requested", "request", "alloc", "allocated")
        for noun in ("memory", "mem", "ram")
        for name in dict.fromkeys((f"{kind} {noun}", f"{noun} {kind}"))
        for per in pers
        for unit in ("", *_UNITS)
    ]


RESOURCE_COLUMNS = {
    "cores_per_node": ["cpus per node", "ppn", "procs per node"],
    "cpu_milli": ["milli cpu", "millicores"],
    "memory": _memory_names(""),
    "memory_per_node": _memory_names("per node"),
    "memory_per_cpu": _memory_names("per cpu", "per core"),
    "gpus": counts_of("gpus", "gpu"),
    "gpus_per_node": ["gpu per node"],
    "gpu_milli": [],
    "gres": ["req gres", "gres req", "tres per node"],
    "gpu_type": ["gpu spec", "gpu model"],
    "constraint": ["constraints", "features"],
    "exclusive": [],
}
NEED_COLUMNS = {
    **RESOURCE_COLUMNS,
    "after": ["dependency", "dependencies", "depends on", "parents", "preceding job"],
    "think_time": [],
    "recorded_hold": [],
    "start_group": [],
    "recorded_nodes": ["node list", "host list"],
}


def has(row: Row, column: str) -> bool:
    return column in row.table.index and row.text(column).lower() not in UNKNOWN


class Resources(NamedTuple):
    """What a whole job holds, as in `Allocation`."""

    nodes: int
    cpus: float
    memory: float = 0.0
    gpus: float = 0.0
    gpu_type: str = ""
    constraint: str = ""
    exclusive: bool = False
    bare_memory: Fields = ()
    """The cells of memory that lack a unit."""


def resources_in(row: Row, nodes: int, cpus: float) -> Resources:
    """The given nodes and CPUs, with what the cells of `RESOURCE_COLUMNS` add to them."""
    if row.table.index.keys().isdisjoint(RESOURCE_COLUMNS):
        return Resources(nodes, cpus)
    times = max(nodes, 1)
    cpus = cpus or _amount(row, "cores_per_node") * times or _amount(row, "cpu_milli") / 1000
    memory, bare = 0.0, dict[str, str]()
    for column, count in (("memory", 1), ("memory_per_node", times), ("memory_per_cpu", cpus)):
        if not memory and has(row, column):
            if (stated := _memory(row, column, count, times, cpus)) is None:
                bare[row.table.header[row.table.index[column]]] = row.text(column)
            memory = stated or 0.0
    per_node, gpu_type = tres.gpus_in_gres(row.text("gres"))
    gpus = _amount(row, "gpus") or (_amount(row, "gpus_per_node") or per_node) * times
    if share := _amount(row, "gpu_milli"):  # of each of its GPUs
        gpus = (gpus or 1) * share / 1000
    gpu_type, constraint = _text(row, "gpu_type") or gpu_type, _text(row, "constraint")
    if (word := _text(row, "exclusive").lower()) and word not in _YES and word not in _NO:
        raise row.error("exclusive", "is neither yes nor no; write 1 or 0")
    exclusive = word in _YES
    return Resources(nodes, cpus, memory, gpus, gpu_type, constraint, exclusive, (*bare.items(),))


def ties_in(block: Block, ids: Sequence[str]) -> dict[str, Sequence[Any]]:
    """The columns of `Allocations` that say what jobs wait for, and where they ran."""

    def texts(column: str) -> list[str]:
        return ["" if text.lower() in UNKNOWN else text for text in block.whole_texts(column)]

    fields: dict[str, Sequence[Any]] = {}
    if "after" in block.table:
        fields["after"] = list(map(_parents, texts("after"), ids))
    for column in "think_time", "recorded_hold":
        if column in block.table:
            fields[column] = block.durations(column, _time)
    for name, column in ("group", "start_group"), ("node_list", "recorded_nodes"):
        if column in block.table:
            fields[name] = texts(column)
    return fields


def _parents(text: str, own_id: str) -> tuple[str, ...]:
    if not text:
        return ()
    # pandas writes whole numbers as 3.0 in a column with gaps: spell them as the ids are.
    ending = ".0" if own_id.endswith(".0") else ""
    return tuple(
        number + ending if (number := parent.removesuffix(".0")).isdecimal() else parent
        for parent in parents_in(text)
    )


def cpus_in(row: Row) -> float:
    """A count, a fraction, or thousandths as in `500m`. What is negative is unknown."""
    if not has(row, "cpus"):
        return 0
    if (text := row.text("cpus")).isdecimal() or (reads_two_ways(text) and "," in text):
        return row.integer("cpus")
    return max(row.number_without("cpus", "m") / 1000 if text[-1] == "m" else row.number("cpus"), 0)


def _text(row: Row, column: str) -> str:
    return row.whole_text(column) if has(row, column) else ""


def _time(row: Row, column: str) -> float:
    return max(row.duration(column), 0.0) if has(row, column) else 0.0


def _amount(row: Row, column: str) -> float:
    if not has(row, column):
        return 0.0
    if not 0 <= (number := row.number(column)) < 1e12:
        raise row.error(column, "is no amount that a job can need; give 0 or more")
    return number


def _memory(row: Row, column: str, times: float, nodes: int, cpus: float) -> float | None:
    """The bytes of the whole job, or None if nothing tells the unit."""
    if re.fullmatch(r"[\d.]+[KMGT]?[cn]|0\?", text := row.text(column)) and column == "memory":
        try:
            return tres.requested_memory(text, nodes, cpus)[0]
        except ValueError as error:
            raise row.error(column, f"cannot be read: {error}; correct it") from None
    number, unit = number_and_unit(row, column)
    name = row.table.header[row.table.index[column]].lower()
    unit = unit or row.table.unit(column) or next(filter(name.endswith, _UNITS), "")
    if not 0 <= number < 1e18:
        raise row.error(column, "is no amount that a job can need; give 0 or more")
    if not unit and 0 < number < LEAST_BARE_MEMORY:
        return None
    try:
        return number * memory_unit(unit) * times
    except ValueError:
        raise row.error(column, "has no known unit; write it as 4GB, 4GiB or 4000M") from None
