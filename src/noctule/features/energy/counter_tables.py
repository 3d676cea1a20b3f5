"""Users' tables of performance counters, with or without the power that was measured."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple
from unicodedata import normalize

from noctule.features.energy.tables import amount_in, with_units
from noctule.formats.table_layout import name_and_unit
from noctule.formats.tables import InputTable, Row, read_table
from noctule.model.errors import InputError
from noctule.theory.energy.counters import VOLTS

MAX_ROWS, MAX_COUNTERS = 200_000, 200
_MEASURED = {
    "workload": ["application", "app", "benchmark", "program"],
    "watts": with_units("W", "power", "watts", "mean power", "average power", "avg power"),
}
_NO_COUNTERS = {"", "copies", "time", "timestamp", "date", "id", "index", "run", "sample"}
_GIVE_AWAY = ("power", "watts", "energy", "joules")
"""A column of these would hand the answer to the fit."""


class Samples(NamedTuple):
    counters: dict[str, list[float]]
    watts: list[float]
    workloads: list[str]
    unused: list[str]
    """The file's columns that are no input."""


def read_counters(path: str | Path, names: Sequence[str] = ()) -> Samples:
    """The counters are `names`, or else every column that can be one."""
    table = read_table(path, _MEASURED | _wanted(names), max_lines=MAX_ROWS)
    keys = [name_and_unit(cell)[0] for cell in table.header]
    numeric = {
        at
        for _, cells in table.records()
        for at, cell in enumerate(cells)
        if cell.strip() and not cell.strip()[0].isalpha()
    }
    for at, (cell, key) in enumerate(zip(table.header, keys, strict=True)):
        taken = at in table.index.values() or key in _NO_COUNTERS or _gives_away(key)
        if not names and at in numeric and not taken:
            name = VOLTS if key in (VOLTS, "voltage") else cell.strip().lower()
            if name in table:
                raise InputError(f"{path}: two columns are called {cell!r}; remove or rename one.")
            table.index[name] = at
    counters: dict[str, list[float]] = {name: [] for name in table.index if name not in _MEASURED}
    if not 0 < len(counters) <= MAX_COUNTERS:
        raise InputError(
            f"{path}: has {len(counters)} columns of counters; give from 1 to {MAX_COUNTERS}."
        )
    watts, workloads = [], []
    for row in _fill(table, counters):
        watts.append(amount_in(row, "watts", "W"))
        if not watts[-1] > 0:
            raise row.error("watts", "must be above 0; correct or remove the row")
        if not row.text("workload"):
            raise row.error("workload", "is empty; name the workload on every row")
        workloads.append(normalize("NFKC", row.text("workload")).casefold())
    used = table.index.values()
    unused = [cell for at, cell in enumerate(table.header) if cell and at not in used]
    return Samples(counters, watts, workloads, unused)


def read_inputs(path: str | Path, names: Sequence[str]) -> dict[str, list[float]]:
    """These counters, of rows whose power is to be predicted."""
    counters: dict[str, list[float]] = {name: [] for name in names}
    _fill(read_table(path, _wanted(names), max_lines=MAX_ROWS), counters)
    return counters


def _wanted(names: Sequence[str]) -> dict[str, list[str]]:
    if measured := _MEASURED.keys() & names:
        raise InputError(f"--counters: {min(measured)} is no counter; leave it out.")
    return {VOLTS if n == "voltage" else n: ["voltage"] * (n in (VOLTS, "voltage")) for n in names}


def _gives_away(key: str) -> bool:
    return any(word in key for word in _GIVE_AWAY)


def _fill(table: InputTable, counters: dict[str, list[float]]) -> list[Row]:
    if not (rows := list(table)):
        raise InputError(f"{table.path}: has no row; add one for each sample.")
    for name, column in counters.items():
        try:
            column += (row.number(name) for row in rows)
        except InputError as error:
            raise InputError(f"{error} If it is no counter, name those with --counters.") from None
        if max(map(abs, column)) > 1e30:
            raise InputError(f"{table.path}: {name} has a value past 1e30; correct it.")
    return rows
