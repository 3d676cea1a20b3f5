"""Users' tables about I/O: the applications that write to a buffer, and bandwidth traces."""

from collections import Counter, defaultdict
from itertools import pairwise
from pathlib import Path
from statistics import median
from typing import NamedTuple

from noctule.formats.files import read_text
from noctule.formats.quantities import bytes_in, number_and_unit
from noctule.formats.tables import InputTable, Row, read_table
from noctule.model.errors import InputError

MAX_SENDERS = 100_000
_SERIAL_DATES = 36_526, 54_789
"""The years 2000 to 2050, as a spreadsheet counts days."""
_RATE = ["rate", "throughput", "bw", "write bandwidth"]
_AMOUNT = {"bandwidth": [*_RATE, "bytes", "volume", "size", "value"]}
_PLACE = {
    "time": ["start", "start time", "starting time", "timestamp", "t", "date", "seconds"],
    "end": ["end time", "finish", "finish time", "stop"],
    "job_id": ["job", "application"],
}


def read_senders(path: str | Path) -> list[tuple[float, float]]:
    """(Bytes per second, share of the time in I/O) for each application; a row may count many."""
    table = read_table(
        path,
        {"bandwidth": _RATE, "probability": ["io fraction", "io share", "fraction", "share"]},
        {"count": ["applications", "copies"]},
        headerless=["bandwidth", "probability", "count"],
    )
    senders: list[tuple[float, float]] = []
    for row in table:
        count = row.integer("count") if "count" in table else 1
        if not 0 <= count <= MAX_SENDERS - len(senders):
            raise row.error("count", f"must be from 0 up, and {MAX_SENDERS:,} in all at most")
        senders += [(bytes_in(row, "bandwidth"), _share(row, "probability"))] * count
    if not senders:
        raise InputError(f"{path}: lists no application; add a row for each.")
    return senders


class BandwidthTrace(NamedTuple):
    """Transfers as (start, end, rate), which may overlap, and the `span` in which to look."""

    transfers: list[tuple[float, float, float]]
    span: tuple[float, float]
    left_out: Counter[str]


def read_bandwidth_trace(
    path: str | Path, *, job: str | None = None, sampling: float | None = None
) -> BandwidthTrace:
    """Read samples (`time, bandwidth`), transfers (`start, end, rate` or `bytes`) or bare values.

    Bare values need their `sampling` rate. A run's folder stands for its `bandwidth.csv`.
    """
    path = Path(path) / "bandwidth.csv" if Path(path).is_dir() else path
    text = read_text(path)
    table = read_table(path, _AMOUNT, _PLACE, headerless=["time", "bandwidth"], text=text)
    unnamed = table.header[0] not in text
    if unnamed and all(len(cells) == 1 for _, cells in table.records()):
        table = read_table(path, _AMOUNT, headerless=["bandwidth"], text=text)
    rows, left_out = _rows_of(path, list(table), job)
    if len(rows) < 2:
        raise InputError(f"{path}: has {len(rows)} rows of I/O; a period needs many more.")
    values = [bytes_in(row, "bandwidth") for row in rows]
    if "time" not in table:
        if sampling is None:
            raise InputError(f"{path}: has no time column; add one, or give --sampling in Hz.")
        starts = [at / sampling for at in range(len(rows))]
    else:
        starts = [row.time("time") for row in rows]
        _check_times(table, rows[0], starts, unnamed)
    name = table.header[table.index["bandwidth"]].strip().lower()
    in_bytes = name.startswith(("bytes", "volume", "size"))
    if "end" in table:
        return _transfers(rows, starts, values, in_bytes, left_out)

    levels: dict[float, float] = defaultdict(float)  # rows of one date, from many servers, add up
    for start, value in zip(starts, values, strict=True):
        levels[start] += value
    times = sorted(levels)
    if len(times) < 2:
        raise InputError(f"{path}: all its rows have one time; give each sample its own.")
    times.append(times[-1] + median(b - a for a, b in pairwise(times)))
    samples = [(a, b, levels[a] / (b - a if in_bytes else 1.0)) for a, b in pairwise(times)]
    return BandwidthTrace(samples, (times[0], times[-1]), left_out)


def _check_times(table: InputTable, first: Row, starts: list[float], unnamed: bool) -> None:
    """Refuse numbers that may well not be seconds."""
    if unnamed and starts != sorted(starts):  # as when bare values have decimal commas
        raise InputError(
            f"{table.path}: its first column does not rise as a time would; "
            "name the columns in a line above the rows: time,bandwidth or bandwidth."
        )
    in_seconds = table.unit("time") or "direction" in table.header  # a run's own table
    serial = _SERIAL_DATES[0] < min(starts) < _SERIAL_DATES[1] and max(starts) - min(starts) < 100
    if serial and not in_seconds and first.text("time")[-1].isdigit():
        raise first.error(
            "time",
            "may be seconds or a spreadsheet's date; give the unit in the header, "
            "as time (s) or time (days)",
        )


def _rows_of(path: str | Path, rows: list[Row], job: str | None) -> tuple[list[Row], Counter[str]]:
    jobs = list(dict.fromkeys(filter(None, (row.text("job_id") for row in rows))))
    listed = ", ".join(jobs[:10]) + ", ..." * (len(jobs) > 10)
    if job is None and len(jobs) > 1:
        raise InputError(f"{path}: holds the jobs {listed}; choose one with --job.")
    if job is None:
        return rows, Counter()
    if job not in jobs:
        known = f"its jobs are {listed}" if jobs else "it names no job, so leave --job out"
        raise InputError(f"{path}: has no job {job!r}; {known}.")
    own = [row for row in rows if row.text("job_id") == job]
    return own, +Counter({"of other jobs": len(rows) - len(own)})


def _transfers(
    rows: list[Row],
    starts: list[float],
    values: list[float],
    in_bytes: bool,
    left_out: Counter[str],
) -> BandwidthTrace:
    transfers = []
    for row, start, value in zip(rows, starts, values, strict=True):
        if (end := row.time("end")) < start:
            raise row.error("end", "is before the start; correct the row")
        if end == start:
            left_out["of no length"] += 1
        elif value:
            transfers.append((start, end, value / (end - start) if in_bytes else value))
    ends = sorted({end for _, end, _ in transfers})
    if len(ends) < 2:
        raise InputError(f"{rows[0].table.path}: has under two transfers; a period needs more.")
    # From one end to another is a whole number of periods, which the DFT resolves best.
    return BandwidthTrace(transfers, (ends[0], ends[-1]), left_out)


def _share(row: Row, column: str) -> float:
    number, unit = number_and_unit(row, column)
    unit = unit or row.table.unit(column)
    share = number / 100 if unit == "%" else number
    if unit not in ("", "%") or not 0 <= share <= 1:
        raise row.error(column, "is not a share; write it as 0.2 or 20%")
    return share
