"""`--io`: the settings of the shared file system."""

from collections.abc import Mapping
from typing import Any

from noctule.model.choices import choose_name
from noctule.model.units import parse_bytes
from noctule.plugin.settings import (
    Setting,
    bandwidth,
    duration,
    natural,
    one_of,
    or_off,
    parts,
    positive,
    positive_duration,
    share,
)

PERIODS = {
    "known": "The job's io_period, or else the mean iteration of its profile.",
    "learned": "The mean of the iterations seen so far.",
    "detected": "FTIO on the transfers seen so far; learned until it finds a period.",
}


def _strategies() -> Mapping[str, object]:
    from noctule.theory.io.strategies import STRATEGIES

    return STRATEGIES | {"persched": "Play a periodic pattern, computed before the run."}


def _strategy(value: Any) -> Any:
    from noctule.theory.io.pattern import Pattern

    if callable(value) or isinstance(value, Pattern) or str(value).endswith(".py"):
        return value
    return choose_name("I/O strategy", str(value), _strategies())


def _window(value: Any) -> str | tuple[float, float]:
    if str(value).strip().lower() == "steady":
        return "steady"
    if len(bounds := parts(value)) != 2:
        raise ValueError(f"write {value!r} as START,END, such as 0,10h, or as steady")
    start, end = map(duration, bounds)
    if end <= start:
        raise ValueError(f"{value!r} does not end after it starts")
    return start, end


# fmt: off
IO: Setting[Any] = Setting(
    "io", or_off(_strategy), None,
    "Share the file system by this strategy, or by your own function.",
    "NAME|FILE.py", choices=_strategies, path=True)
PFS_BANDWIDTH: Setting[float | None] = Setting(
    "pfs_bandwidth", bandwidth, None, "Of the file system. Default: from the platform's links.",
    "RATE")
NODE_BANDWIDTH: Setting[float | None] = Setting(
    "node_bandwidth", bandwidth, None, "Of one node. Default: from the platform's links.", "RATE")
PFS_READ_BANDWIDTH: Setting[float | None] = Setting(
    "pfs_read_bandwidth", bandwidth, None, "Of the file system, if it differs for reading.",
    "RATE")
NODE_READ_BANDWIDTH: Setting[float | None] = Setting(
    "node_read_bandwidth", bandwidth, None, "Of one node, if it differs for reading.", "RATE")
IO_WINDOW: Setting[str | tuple[float, float] | None] = Setting(
    "io_window", _window, None,
    "Strategies plan for it and I/O figures cover it. steady: until a job alone would end.",
    "START,END|steady")
IO_INTERVAL: Setting[float | None] = Setting(
    "io_interval", positive_duration, None,
    "The timer of periodic-greedy-yield, or one for your own strategy.", "DURATION")
IO_PERIODS: Setting[str | None] = Setting(
    "io_periods", one_of("source of periods", lambda: PERIODS), None,
    "Where set-10 gets each job's period. Default: known.", "NAME", choices=lambda: PERIODS)
IO_TRACE = Setting(
    "io_trace", natural, 10_000, "Record this many rates at most, for the figures.", "ROWS")
IO_PRESSURE: Setting[float | None] = Setting(
    "io_pressure", positive, None,
    "Turn a part of each plain run time into writes, to load the file system this much.", "X",
    serve=False)
IO_EVERY = Setting(
    "io_every", positive_duration, 3600.0, "The longest time between two of these writes.",
    "DURATION", serve=False)
IO_LIMIT_FACTOR = Setting(
    "io_limit_factor", positive, 1.0, "Multiply limits by this, since contention lengthens jobs.",
    "X", serve=False)
BUFFER: Setting[float | None] = Setting(
    "burst_buffer", parse_bytes, None, "Put a burst buffer of this size before the file system.",
    "SIZE")
BUFFER_BANDWIDTH: Setting[float | None] = Setting(
    "buffer_bandwidth", bandwidth, None, "At which the buffer takes writes. Default: the nodes'.",
    "RATE")
BUFFER_LAZY = Setting(
    "buffer_lazy", share, 0.0, "The buffer does not drain below this share of its size.", "SHARE")
BUFFER_PREFETCH = Setting(
    "buffer_prefetch", share, 0.0,
    "Keep this share of the buffer for jobs' input, which is staged before they read it.", "SHARE")
# fmt: on

OF_THE_PFS: tuple[Setting[Any], ...] = (
    *(PFS_BANDWIDTH, NODE_BANDWIDTH, PFS_READ_BANDWIDTH, NODE_READ_BANDWIDTH),
    *(IO_WINDOW, IO_INTERVAL, IO_PERIODS, IO_TRACE, IO_PRESSURE, IO_EVERY, IO_LIMIT_FACTOR),
    *(BUFFER, BUFFER_BANDWIDTH, BUFFER_LAZY, BUFFER_PREFETCH),
)
