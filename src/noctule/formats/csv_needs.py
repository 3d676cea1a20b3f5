"""The columns of a plain table that say what a job needs of its nodes, and what it waits for."""

import re

from noctule.formats import tres
from noctule.formats.allocations import Allocation
from noctule.formats.cells import reads_two_ways
from noctule.formats.job_fields import LEAST_BARE_MEMORY, memory_unit, parents_in
from noctule.formats.job_tables import counts_of
from noctule.formats.quantities import number_and_unit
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


NEED_COLUMNS = {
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
    "after": ["dependency", "dependencies", "depends on", "parents", "preceding job"],
    "think_time": [],
    "recorded_hold": [],
    "start_group": [],
    "recorded_nodes": ["node list", "host list"],
}


def has(row: Row, column: str) -> bool:
    return column in row.table.index and row.text(column).lower() not in UNKNOWN


def fill_needs(one: Allocation, row: Row) -> dict[str, str]:
    """Complete an allocation that has its nodes. Gives the cells of memory that lack a unit."""
    nodes, bare = max(one.nodes, 1), dict[str, str]()
    one.cpus = (
        one.cpus or _amount(row, "cores_per_node") * nodes or _amount(row, "cpu_milli") / 1000
    )
    for column, times in (("memory", 1), ("memory_per_node", nodes), ("memory_per_cpu", one.cpus)):
        if not one.memory and has(row, column):
            if (memory := _memory(row, column, times, one)) is None:
                bare[row.table.header[row.table.index[column]]] = row.text(column)
            one.memory = memory or 0.0
    per_node, gpu_type = tres.gpus_in_gres(row.text("gres"))
    one.gpus = _amount(row, "gpus") or (_amount(row, "gpus_per_node") or per_node) * nodes
    if share := _amount(row, "gpu_milli"):  # of each of its GPUs
        one.gpus = (one.gpus or 1) * share / 1000
    one.gpu_type = _text(row, "gpu_type") or gpu_type
    one.constraint = _text(row, "constraint")
    if (word := _text(row, "exclusive").lower()) and word not in _YES and word not in _NO:
        raise row.error("exclusive", "is neither yes nor no; write 1 or 0")
    one.exclusive = word in _YES
    # pandas writes whole numbers as 3.0 in a column with gaps: spell them as the ids are.
    spelling = r"\1.0" if one.id.endswith(".0") else r"\1"
    one.after = tuple(
        re.sub(r"^(\d+)(?:\.0)?$", spelling, id) for id in parents_in(_text(row, "after"))
    )
    one.think_time, one.recorded_hold = _time(row, "think_time"), _time(row, "recorded_hold")
    one.group, one.node_list = _text(row, "start_group"), _text(row, "recorded_nodes")
    return bare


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


def _memory(row: Row, column: str, times: float, one: Allocation) -> float | None:
    """The bytes of the whole job, or None if nothing tells the unit."""
    if re.fullmatch(r"[\d.]+[KMGT]?[cn]|0\?", text := row.text(column)) and column == "memory":
        try:
            return tres.requested_memory(text, max(one.nodes, 1), one.cpus)[0]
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
