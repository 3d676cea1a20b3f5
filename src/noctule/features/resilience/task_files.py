"""A chain of tasks, as a table."""

from pathlib import Path
from typing import NamedTuple

from noctule.formats.tables import read_table
from noctule.model.errors import InputError


class TaskChain(NamedTuple):
    """Seconds for each task, for its checkpoint and for a recovery from it."""

    lengths: list[float]
    checkpoints: list[float]
    recoveries: list[float]


def read_chain(path: str | Path) -> TaskChain:
    """Read `length,checkpoint,recovery` for each task. A recovery defaults to its checkpoint."""
    table = read_table(
        path,
        {"length": ["duration", "runtime", "work", "time"], "checkpoint": ["checkpoint cost"]},
        {"recovery": ["recovery cost", "restart"]},
        headerless=["length", "checkpoint", "recovery"],
    )
    chain = TaskChain([], [], [])
    for row in table:
        columns = "length", "checkpoint", "recovery" if row.text("recovery") else "checkpoint"
        for column, values in zip(columns, chain, strict=True):
            values.append(row.duration(column))
            if values[-1] < 0 or chain.lengths[-1] == 0:
                raise row.error(column, "is not a positive time; give seconds, or 90m")
    if not chain.lengths:
        raise InputError(f"{path}: has no task; give one row of length,checkpoint for each.")
    return chain
