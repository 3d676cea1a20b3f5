"""Energy and power, from a trace in which each row's watts hold until the next row."""

from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from itertools import pairwise
from math import fsum
from operator import itemgetter
from typing import TypeAlias

from noctule.metrics.schedule import Window

ACCOUNTS = ("busy", "idle", "switching", "off")
POWER_COLUMNS = ("time", "watts", *(f"{account}_watts" for account in ACCOUNTS))
Rows: TypeAlias = Sequence[Sequence[float]]

_TIME, _WATTS = itemgetter(0), itemgetter(1)
_BRIEF = 1e-3
"""Seconds. Batsim's own meter is not timed better, so a shorter excess is none."""


def within(rows: Rows, window: Window) -> list[Sequence[float]]:
    """The rows from one end of the window to the other, with a row at each end."""
    first = max(bisect_right(rows, window[0], key=_TIME) - 1, 0)
    last = bisect_left(rows, window[1], key=_TIME)
    inside = [(window[0], *rows[first][1:]), *rows[first + 1 : last]]
    return [*inside, (window[1], *inside[-1][1:])]


def energy_figures(rows: Rows, window: Window) -> dict[str, float | None]:
    """From rows under `POWER_COLUMNS`.

    >>> energy_figures([(0, 300, 200, 100, 0, 0), (10, 50, 0, 0, 0, 50)], (5, 20))["energy_joules"]
    2000.0
    """
    busy = idle = switching = off = peak = 0.0
    for (start, watts, b, i, s, o), following in pairwise(within(rows, window)):
        seconds = following[0] - start
        busy += b * seconds
        idle += i * seconds
        switching += s * seconds
        off += o * seconds
        if watts > peak:
            peak = watts
    joules, span = busy + idle + switching + off, window[1] - window[0]
    parts = zip(ACCOUNTS, (busy, idle, switching, off), strict=True)
    return {
        "energy_joules": joules,
        **{f"{name}_joules": own for name, own in parts},
        "mean_watts": joules / span if span else None,
        "peak_watts": peak if span else None,
    }


def cap_figures(rows: Rows, cap: Rows, window: Window) -> dict[str, float]:
    """How often, how long and by how much the (time, watts) rows pass the cap.

    >>> cap_figures([(0, 90), (10, 120), (20, 90)], [(0, 100), (15, 110)], (0, 30))
    {'cap_violations': 1, 'seconds_above_cap': 10.0, 'joules_above_cap': 150.0}
    """
    rows, cap = within(rows, window), within(cap, window)
    episodes: list[list[float]] = []  # start, end, joules
    if max(map(_WATTS, rows)) > min(map(_WATTS, cap)):
        powers, caps = ({row[0]: row[1] for row in each} for each in (rows, cap))
        times, watts, allowed = sorted(powers.keys() | caps.keys()), 0.0, 0.0
        for start, end in pairwise(times):
            watts, allowed = powers.get(start, watts), caps.get(start, allowed)
            if watts > allowed + 1e-6:
                if not episodes or episodes[-1][1] != start:
                    episodes.append([start, end, 0.0])
                episodes[-1][1:] = end, episodes[-1][2] + (watts - allowed) * (end - start)
    episodes = [episode for episode in episodes if episode[1] - episode[0] >= _BRIEF]
    return {
        "cap_violations": len(episodes),
        "seconds_above_cap": fsum(end - start for start, end, _ in episodes),
        "joules_above_cap": fsum(joules for *_, joules in episodes),
    }
