"""An administrator's measures of a file server: tasks submitted, and the load that they caused."""

from collections import Counter
from collections.abc import Mapping
from itertools import pairwise
from pathlib import Path
from types import MappingProxyType
from typing import NamedTuple

from noctule.formats.quantities import bytes_in
from noctule.formats.tables import Row, read_table
from noctule.model.errors import InputError

_REQUIRED = {
    "tasks": ["submitted", "submissions", "tasks per period", "jobs", "u"],
    "load": ["load average", "loadavg", "load1", "server load", "y"],
}
_OPTIONAL = {
    "size": ["file size", "write", "volume", "bytes", "f"],
    "time": ["timestamp", "date", "seconds", "t"],
}
_LEAST_SPACING = 0.1
_LEAST_BARE_SIZE = 10_000
"""Bytes. A column of smaller sizes without a unit is likelier to count megabytes."""


class Measures(NamedTuple):
    """Columns, in the order of time if there is one, and the rows that were left out."""

    tasks: list[float]
    loads: list[float]
    sizes: list[float] | None
    times: list[float] | None = None
    left_out: Mapping[str, int] = MappingProxyType({})


def read_load_measures(path: str | Path) -> Measures:
    """Read `tasks, load`, and perhaps `size` and `time`. A run's folder stands for its history."""
    path = Path(path) / "harvest.csv" if Path(path).is_dir() else path
    table = read_table(path, _REQUIRED, _OPTIONAL)
    every = list(table)
    rows = [row for row in every if row.text("load")]
    if not rows:
        raise InputError(f"{path}: holds no measure of the load; give one in each row.")
    times = sizes = None
    if "time" in table:
        timed = sorted(((row.time("time"), row) for row in rows), key=lambda pair: pair[0])
        for (time, row), (following, twin) in pairwise(timed):
            if time == following:
                raise twin.error(
                    "time",
                    f"is also that of line {row.line}; give each its own, or drop the column",
                )
        if 0 < timed[-1][0] - timed[0][0] < _LEAST_SPACING * (len(rows) - 1):
            raise timed[-1][1].error(
                "time",
                "leaves under 0.1 s between rows, as day numbers would; give seconds or dates",
            )
        times, rows = [time for time, _ in timed], [row for _, row in timed]
    if "size" in table:
        sizes = [bytes_in(row, "size") for row in rows]
        bare = rows[0].text("size")[-1].isdigit()
        if max(sizes) < _LEAST_BARE_SIZE and not table.unit("size") and bare:
            raise rows[0].error("size", "has no unit; write 100MB, or call the column size (MB)")
    tasks, loads = ([_amount(row, column) for row in rows] for column in _REQUIRED)
    return Measures(
        tasks, loads, sizes, times, +Counter({"without a load": len(every) - len(rows)})
    )


def _amount(row: Row, column: str) -> float:
    if not 0 <= (value := row.number(column)) < 1e12:
        raise row.error(column, "is out of range; give 0 or more")
    return value
