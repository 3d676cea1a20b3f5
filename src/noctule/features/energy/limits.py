"""`--power-cap` and `--capacity`, from what the user gave to checked step functions."""

from collections.abc import Callable
from itertools import pairwise
from os.path import exists
from pathlib import Path
from typing import Any

from noctule.features.energy import settings as energy
from noctule.features.energy.hardware import MICRO, Hardware, micro
from noctule.features.energy.steps import Changes
from noctule.features.energy.tables import Steps, read_cap, read_capacity
from noctule.model.errors import InputError
from noctule.model.units import format_duration, parse_quantity_in
from noctule.plugin.assembly import Assembly
from noctule.plugin.settings import duration, natural, non_negative, percent

MAX_KNOWN_CAPACITY_STEPS = 10_000
"""The plan is built afresh at each of these."""


UNCAPPED = 10**30
"""Microwatts, before the first step of a table."""


def cap_steps(assembly: Assembly, hardware: Hardware) -> Changes:
    """In microwatts."""
    value, flag = assembly.settings[energy.POWER_CAP], energy.POWER_CAP.flag
    workload = assembly.workload
    full = (hardware.busy[0].of(hardware.all) + hardware.stores) / MICRO

    def watts(text: Any) -> float:
        is_share = str(text).strip().endswith("%")
        return non_negative(percent(text)) * full if is_share else parse_quantity_in(text, "W")

    if isinstance(value, list | tuple):
        steps = _typed(flag, value, workload.since, watts)
    elif isinstance(value, Path) or (isinstance(value, str) and _names_a_file(value)):
        steps = read_cap(value, full, workload.calendar, workload.since)
    else:
        try:
            steps = [(0.0, watts(value))]
        except ValueError as error:
            raise InputError(
                f"{flag}: {error}; or as 80%, or name a table of time,watts."
            ) from None
    return _from_zero([(time, micro(watts)) for time, watts in steps], UNCAPPED)


def check_cap(assembly: Assembly, hardware: Hardware, cap: Changes) -> None:
    """Name a cap that even a machine without jobs cannot keep."""
    settings = assembly.settings
    time, lowest = min(cap, key=lambda step: step[1])
    source, margin = settings[energy.POWER_CAP], settings[energy.POWER_MARGIN]
    where = source if isinstance(source, str | Path) and exists(source) else energy.POWER_CAP.flag
    what = f"{where}: the cap of {lowest / MICRO:,.10g} W"
    what += f" from {format_duration(time)} on" * (len(cap) > 1)
    what += ", less its margin," * bool(margin)
    off, idle = (draw.of(hardware.all) + hardware.stores for draw in (hardware.off, hardware.idle))
    if lowest * (1 - margin) < off < idle:
        raise InputError(
            f"{what} is below the {off / MICRO:,.10g} W that the machine draws with every node "
            "off; raise it. A bare number is in watts."
        )
    if lowest * (1 - margin) < idle and not settings[energy.SHUTDOWN]:
        raise InputError(
            f"{what} is below the {idle / MICRO:,.10g} W that the machine draws when idle; raise "
            f"it, or add {energy.SHUTDOWN.flag}."
        )


def capacity_steps(assembly: Assembly) -> Changes:
    """All nodes are there until the first step."""
    value, size = assembly.settings[energy.CAPACITY], assembly.platform.size
    workload = assembly.workload

    def nodes(text: Any) -> int:
        if (count := natural(text)) > size:
            raise ValueError(f"the platform has {size} nodes")
        return count

    if isinstance(value, list | tuple):
        steps = _typed(energy.CAPACITY.flag, value, workload.since, nodes)
    elif isinstance(value, str | Path):
        steps = read_capacity(value, size, workload.calendar, workload.since)
    else:
        raise InputError(f"{energy.CAPACITY.flag}: give a table of time,nodes, or a list of pairs.")
    counts = _from_zero([(time, int(count)) for time, count in steps], size)
    if len(counts) > MAX_KNOWN_CAPACITY_STEPS and not assembly.settings[energy.SURPRISE]:
        raise InputError(
            f"{energy.CAPACITY.flag}: {len(counts):,} steps are past the limit of "
            f"{MAX_KNOWN_CAPACITY_STEPS:,} that can be known in advance; merge some."
        )
    return counts


def _names_a_file(text: str) -> bool:
    return exists(text) or "/" in text or text.lower().endswith((".csv", ".tsv", ".txt", ".gz"))


def _typed(flag: str, rows: Any, since: float, parse: Callable[[Any], float]) -> Steps:
    steps = []
    for row in rows:
        try:
            time, value = row
            steps.append((duration(time), parse(value)))
        except (TypeError, ValueError) as error:
            raise InputError(f"{flag}: {row!r} is not a (time, value) step: {error}.") from None
    if not steps:
        raise InputError(f"{flag}: lists no step; give pairs of a time and a value.")
    for (before, _), (time, _) in pairwise(steps):
        if time <= before:
            raise InputError(f"{flag}: {time:g} s follows {before:g} s; put the steps in order.")
    return [(time - since, value) for time, value in steps]


def _from_zero(steps: Changes, before: int) -> Changes:
    """Without the past, and without steps that change nothing."""
    found = [(0.0, next((value for time, value in reversed(steps) if time <= 0), before))]
    for time, value in steps:
        if time > 0 and value != found[-1][1]:
            found.append((time, value))
    return found
