"""`--harvest`: the settings of the bag, of its controller and of the file server's sensor."""

from math import inf
from typing import Any

from noctule.model.choices import choose_name
from noctule.model.units import parse_bytes
from noctule.plugin.settings import (
    Setting,
    count,
    duration,
    natural,
    non_negative,
    number,
    parts,
    percent,
    positive,
    positive_duration,
)

CONTROLLERS = {
    "tap": "CiGri's baseline: ever larger batches, whatever the load.",
    "integral": "Adds the error of the load to its last output, outside a dead band.",
    "p": "Proportional control of the load. It stays short of the reference.",
    "pi": "PI control of the load, with anti-windup.",
    "pid": "The same with a derivative, whose gain follows from --harvest-pole.",
    "model-free": "Control of the load that needs no model of the plant.",
    "adaptive-pi": "PI control that learns the plant's gain as it runs.",
    "fill": "As many tasks as the plan leaves nodes free over the horizon.",
    "fill-pi": "The same target, followed by PI control with feed-forward.",
}
MAX_TASKS = 10**9
MAX_THREADS = 10**6


def _controller(value: Any) -> Any:
    """`off` lets one campaign grid hold runs with and without harvesting."""
    from noctule.theory.control import Controller

    text = str(value).strip().lower()
    if value is False or text == "off":
        return None
    is_class = isinstance(value, type) and issubclass(value, Controller)
    if is_class or isinstance(value, Controller) or text.endswith(".py"):
        return value
    if text.lstrip("+-.")[:1].isdigit():
        return _within(MAX_TASKS, non_negative(text))
    return choose_name("controller", text, CONTROLLERS)


def _within(most: int, value: Any) -> Any:
    if value > most:
        raise ValueError(f"{value:,} is past the limit of {most:,}")
    return value


def _bag(value: Any) -> int | None:
    return None if str(value).lower() in ("endless", "inf") else _within(MAX_TASKS, count(value))


def _reference(value: Any) -> float | str:
    """A load, `dynamic`, or a share of the top load, which stays text."""
    text = str(value).strip().lower()
    try:
        if text.endswith("%"):
            return f"{positive(text[:-1])}%"
        return text if text == "dynamic" else positive(value)
    except ValueError:
        raise ValueError(
            f"{value!r} is no reference; give a load above 0 such as 3, a share of the top load "
            "such as 75%, or dynamic"
        ) from None


def _fraction(value: Any) -> float:
    if not 0 <= (fraction := number(percent(value))) < 1:
        raise ValueError(f"{value!r} is not from 0 to under 1; write it as 0.25 or 25%")
    return fraction


def _pole(value: Any) -> float:
    if not -1 < (pole := number(value)) < 1:
        raise ValueError(f"a pole of {pole:g} is unstable; give one between -1 and 1")
    return pole


def _gains(value: Any) -> tuple[float, ...]:
    return tuple(map(number, parts(value)))


def _outside(value: Any) -> tuple[float, float, float]:
    load, *times = parts(value) or [None]
    if len(times) not in (0, 2):
        raise ValueError(f"write {value!r} as LOAD or LOAD,START,END, such as 5,20m,40m")
    start, end = map(duration, times) if times else (0.0, inf)
    if end <= start:
        raise ValueError(f"{value!r} does not end after it starts")
    return non_negative(load), start, end


# fmt: off
HARVEST: Setting[Any] = Setting(
    "harvest", _controller, None,
    "Run best-effort tasks on idle nodes under this controller, or this many a period.",
    "NAME|FILE.py|N", choices=lambda: CONTROLLERS, path=True)
MERGE: Setting[Any] = Setting(
    "harvest_merge", _controller, None, "A second controller. The smaller output is submitted.",
    "NAME|FILE.py|N", path=True)
BAG: Setting[int | None] = Setting(
    "harvest_bag", _bag, None, "Tasks in the bag. Default: endless.", "N")
UNTIL: Setting[float | None] = Setting(
    "harvest_until", positive_duration, None,
    "Stop then. Default: when the bag is empty or, if it is endless, with the last normal job.",
    "TIME")
TASK = Setting(
    "harvest_task", positive_duration, 30.0, "How long a task works before it writes.", "DURATION")
WRITE = Setting("harvest_write", parse_bytes, 100e6, "Bytes that a task writes, or 0.", "SIZE")
JITTER = Setting(
    "harvest_jitter", _fraction, 0.1, "A task's work is uniform within this share of the mean.",
    "SHARE")
PERIOD = Setting("harvest_period", positive_duration, 30.0, "The control period.", "DURATION")
REFERENCE: Setting[float | str] = Setting(
    "harvest_reference", _reference, 3.0, "The load at which to hold the file server.",
    "LOAD|N%|dynamic")
THREADS = Setting(
    "harvest_threads", lambda value: _within(MAX_THREADS, count(value)), 8,
    "The server's threads, and so the top load.", "N")
OUTSIDE: Setting[tuple[float, float, float] | None] = Setting(
    "harvest_outside", _outside, None, "A load that others put on the server.", "LOAD[,START,END]")
HORIZON: Setting[float | None] = Setting(
    "harvest_horizon", duration, None,
    "How far ahead fill and fill-pi read the plan. Default: a task's length.", "DURATION")
PLANT: Setting[float | None] = Setting(
    "harvest_plant", positive, None,
    "Tune for this steady load per task and period. Default: from the bandwidth.", "GAIN")
SETTLING: Setting[float | None] = Setting(
    "harvest_settling", positive, None,
    "Tune to settle in this many periods. Default: 10; for p, those of 150 s.", "PERIODS")
OVERSHOOT = Setting("harvest_overshoot", _fraction, 0.0, "Tune for this overshoot.", "SHARE")
POLE = Setting("harvest_pole", _pole, 0.0, "The third pole of pid.", "P")
GAINS: Setting[tuple[float, ...] | None] = Setting(
    "harvest_gains", _gains, None,
    "Use these in place of tuning. For model-free: ALPHA,K. For integral: K.",
    "KP[,KI[,KD]]")
DEAD_BAND = Setting(
    "harvest_dead_band", non_negative, 0.0, "integral ignores an error smaller than this.", "LOAD")
TRACE = Setting(
    "harvest_trace", natural, 50_000, "Record this many tasks one by one; all count in the totals.",
    "ROWS")
# fmt: on

OTHERS: tuple[Setting[Any], ...] = (
    *(MERGE, BAG, UNTIL, TASK, WRITE, JITTER, PERIOD, REFERENCE, THREADS, OUTSIDE, HORIZON),
    *(PLANT, SETTLING, OVERSHOOT, POLE, GAINS, DEAD_BAND, TRACE),
)
