"""What a run's folder holds of shared and unequal nodes: `nodes.csv`, and columns of the jobs."""

from collections.abc import Iterator, Mapping, Sequence
from functools import cache
from math import inf
from pathlib import Path
from typing import Any

from noctule.formats.jobs_csv import ResultFile, parse_nodes
from noctule.formats.tables import Row, read_table
from noctule.model.errors import InputError
from noctule.model.masks import Mask, mask_of
from noctule.model.needs import RESOURCES, WHOLE, Needs, NodeKind
from noctule.model.nodeset import NodeSet
from noctule.model.platform import Platform
from noctule.model.portions import Amounts, Kinds, amounts_of
from noctule.model.record import ALLOWED, AMOUNTS, WEIGHTS, Record, Table

_COLUMNS = ("nodes", *RESOURCES, "gpu_type", "features", "partitions")
_RECOPY = "copy the folder again"


def note_shares(record: Record, platform: Platform) -> None:
    """Add the tables and the columns to a finished run."""
    if (portions := record.portions) is None:
        return
    rows: list[Sequence[Any]] = [
        (str(nodes), cores, None if memory == inf else memory, gpus, gpu_type, *map(_listed, names))
        for (cores, memory, gpus, gpu_type, *names), nodes in zip(
            portions.kinds, portions.nodes, strict=True
        )
    ]
    record.tables["nodes"] = Table(_COLUMNS, rows)
    record.tables["node_names"] = Table(("node", "name"), [(h.id, h.name) for h in platform.hosts])

    @cache
    def allowed(needs: Needs | None, partition: str | None) -> str:
        mask, masks = portions.layout.allowed(needs or WHOLE, partition), portions.layout.kinds
        return str(NodeSet([at for at, nodes in enumerate(masks.values()) if nodes & mask]))

    shared = {job: own for job in record.jobs if (own := amounts_of(job._spec.needs))}
    ran = {job: portions.of(job.attempts[-1]) for job in record.jobs if job.attempts}
    for names, values in (AMOUNTS, shared), (WEIGHTS, ran):
        for at, name in enumerate(names):
            record.columns[name] = {job: float(own[at]) for job, own in values.items()}
    record.columns[ALLOWED] = {j: allowed(j._spec.needs, j._spec.partition) for j in record.jobs}


def read_shares(
    folder: Path, jobs: ResultFile, size: int
) -> tuple[Kinds | None, list[Amounts | None]]:
    """The kinds of node if the run has any, and what each job holds of a node."""
    if WEIGHTS[0] not in jobs.columns or ALLOWED not in jobs.columns:
        return None, []
    if not (path := folder / "nodes.csv").is_file():
        raise InputError(f"{folder}: nodes.csv is missing; {_RECOPY}.")
    table = read_table(path, {name: [] for name in _COLUMNS})
    kinds: dict[NodeKind, Mask] = {}
    for line, cells in table.records():
        if len(cells) != len(table.header):
            raise table.wrong_width(line, cells)
        row = Row(table, line, cells)
        try:
            nodes = parse_nodes(row.text("nodes"))[0]
        except ValueError:
            raise row.error("nodes", f"is not a set of nodes such as 0-3 8; {_RECOPY}") from None
        if nodes.bounds[-1] > size or row.number("cores") <= 0:
            raise row.error("nodes", f"are not nodes of this run; {_RECOPY}")
        memory = row.number("memory") if row.text("memory") else inf
        names = (frozenset(filter(None, row.text(name).split("|"))) for name in _COLUMNS[-2:])
        kind = NodeKind(
            row.number("cores"), memory, row.number("gpus"), row.text("gpu_type"), *names
        )
        kinds[kind] = mask_of(nodes)
    masks = kinds.values()
    if sum(masks) != (1 << size) - 1 or sum(mask.bit_count() for mask in masks) != size:
        raise InputError(f"{path}: does not list each of the {size:,} nodes once; {_RECOPY}.")
    amounts = list(_amounts(jobs))
    possible = (own for own, text in zip(amounts, jobs.columns[ALLOWED], strict=True) if text)
    return Kinds(kinds, possible), amounts


def read_pools(folder: Path, jobs: ResultFile) -> list[tuple[float, list[float]]]:
    """The size of each pool, and every job's need of it."""
    if not (path := folder / "pools.csv").is_file():
        return []
    table = read_table(path, {"column": [], "size": []})
    rows = (Row(table, line, cells) for line, cells in table.records())
    try:
        return [
            (row.number("size"), [float(cell or 0) for cell in jobs.columns[row.text("column")]])
            for row in rows
        ]
    except (LookupError, ValueError):
        raise InputError(
            f"{path}: names a column of needs that jobs.csv lacks; {_RECOPY}."
        ) from None


def allowed_nodes(kinds: Kinds, jobs: Mapping[str, Sequence[Any]], row: int) -> NodeSet:
    try:
        return NodeSet.union_of([kinds.nodes[kind] for kind in NodeSet(jobs[ALLOWED][row])])
    except (ValueError, IndexError):
        raise InputError(f"jobs.csv: {ALLOWED} names no rows of nodes.csv; {_RECOPY}.") from None


def _amounts(jobs: ResultFile) -> Iterator[Amounts | None]:
    for row, line in enumerate(jobs.lines):
        try:
            cells = [jobs.columns[name][row] for name in AMOUNTS]
            cores, memory, gpus = (float(cell or 0) for cell in cells)
            if not 0 <= min(cores, memory, gpus) <= cores + memory + gpus < inf:
                raise ValueError
        except (KeyError, ValueError):
            names = ", ".join(AMOUNTS)
            raise InputError(
                f"{jobs.path}, line {line}: {names} need amounts; {_RECOPY}."
            ) from None
        yield (cores, memory, gpus) if any(cells) else None


def _listed(names: Any) -> str:
    return "|".join(sorted(names))
