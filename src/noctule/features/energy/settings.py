"""Energy: frequencies, idle shutdown, the power cap and variable capacity."""

from collections.abc import Mapping
from math import inf
from typing import Any

from noctule.model.choices import choose, parse_choice
from noctule.plugin.settings import (
    Setting,
    anything,
    duration,
    non_negative,
    or_off,
    percent,
    positive,
    share,
    switch,
)

MAX_FLUID_SHARE = 2.0
RULES = {
    "highest": "The highest frequency that fits under the cap.",
    "fixed": "One frequency for all jobs, as in fixed:0.8. A cap does not lower it.",
    "least-energy": "The frequency at which the job's own nodes use least energy.",
    "policy": "The highest, unless your policy calls cluster.set_frequency.",
}
MODELS = {
    "exact": "The scheduler knows each job's fluid share.",
    "classical": "It believes that time is inversely proportional to frequency.",
    "learned": "It learns each application's share from the jobs that have ended.",
}


def _sources() -> Mapping[str, str]:
    from noctule.theory.energy import FLUID_SHARES

    return {
        "table": "By application, the mean of the measured clusters; drawn if it is not there.",
        "random": "Drawn for each job from the measured shares.",
        **dict.fromkeys(FLUID_SHARES, "As table, but as measured on this Grid'5000 cluster."),
    }


def fluid_share(value: Any) -> float:
    if (found := non_negative(value)) > MAX_FLUID_SHARE:
        raise ValueError(f"{value!r} is no fluid share; give one from 0 to about 1")
    return found


def max_slowdown(value: Any) -> float:
    factor = 1 + percent(value) if str(value).strip().endswith("%") else positive(value)
    if factor < 1:
        raise ValueError(f"{value!r} is below 1; write a tenth slower as 1.1 or 10%")
    return float(factor)


def _share_or_name(what: str, value: Any, names: Mapping[str, str]) -> float | str:
    if isinstance(value, str) and value.strip()[:1].isalpha():
        return choose(what, value, {name: name for name in names})
    return fluid_share(value)


def _rule(value: Any) -> tuple[str, float]:
    text = str(value).strip()
    fixed = {"frequency": lambda part: positive(percent(part))}
    table = {rule: fixed if rule == "fixed" else {} for rule in RULES}
    text = text if text[:1].isalpha() else f"fixed:{text}"
    name, values = parse_choice("frequency rule", text, table, ["frequency"])
    if name == "fixed" and not values:
        raise ValueError("write highest, least-energy, or fixed:0.8 for 80% of the highest")
    return name, values.get("frequency", 1.0)


def _idle_time(value: Any) -> float:
    return inf if str(value).strip().lower() in ("never", "inf") else duration(value)


def _small_share(value: Any) -> float:
    if (found := share(percent(value))) > 0.5:
        raise ValueError(f"{value!r} is above a half; write 2% or 0.02")
    return found


# fmt: off
DVFS: Setting[tuple[str, float] | None] = Setting(
    "dvfs", _rule, None, "The rule for each job's frequency. Default: highest.", "RULE",
    choices=lambda: RULES)
MAX_SLOWDOWN: Setting[float | None] = Setting(
    "max_slowdown", max_slowdown, None, "Slow no job by more than this, as in 1.1 or 10%.", "X")
FLUID_SHARE: Setting[float | str] = Setting(
    "fluid_share", lambda value: _share_or_name("source of fluid shares", value, _sources()),
    "table", "The part of a run time that stretches, for jobs without a field fluid_share.",
    "SHARE|NAME", choices=_sources)
DVFS_MODEL: Setting[float | str] = Setting(
    "dvfs_model", lambda value: _share_or_name("model", value, MODELS), "exact",
    "The fluid share that the scheduler believes.", "SHARE|NAME", choices=lambda: MODELS)
RUN_NOISE = Setting(
    "run_noise", _small_share, 0.0, "The deviation of each job's time and power, such as 2%.",
    "SHARE")
SHUTDOWN = Setting("shutdown", switch, False, "Switch idle nodes off, and wake them for jobs.")
SHUTDOWN_AFTER: Setting[float | None] = Setting(
    "shutdown_after", _idle_time, None,
    "The idle time before that, or never but for the cap. Default: the break-even time.",
    "DURATION|never")
WAKE_AHEAD = Setting(
    "wake_ahead", switch, False, "Wake nodes in time for planned starts. --defer implies it.")
POWER_CAP: Setting[Any] = Setting(
    "power_cap", or_off(anything), None,
    "As in 15kW, or 80% of the machine at full load, or a table of time,watts.", "WATTS|FILE",
    path=True)
POWER_MARGIN = Setting(
    "power_margin", _small_share, 0.0, "Plan to stay this far below the cap, such as 2%.", "SHARE")
CAPACITY: Setting[Any] = Setting(
    "capacity", or_off(anything), None, "The nodes that jobs may use: a table of time,nodes.",
    "FILE", path=True)
SURPRISE = Setting(
    "surprise", switch, False, "Each step of the cap or the capacity is known only when it comes.")
# fmt: on

NEED_POWER: tuple[Setting[Any], ...] = (DVFS, RUN_NOISE, SHUTDOWN, POWER_CAP)
OF_FREQUENCY: tuple[Setting[Any], ...] = (MAX_SLOWDOWN, FLUID_SHARE, DVFS_MODEL)
ALL = (
    *(DVFS, *OF_FREQUENCY, RUN_NOISE, SHUTDOWN, SHUTDOWN_AFTER, WAKE_AHEAD),
    *(POWER_CAP, POWER_MARGIN, CAPACITY, SURPRISE),
)
