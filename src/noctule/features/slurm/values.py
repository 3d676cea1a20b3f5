"""How Slurm's configuration spells numbers, times and lists."""

import re
from collections.abc import Callable, Mapping
from math import inf
from typing import TypeVar

from noctule.features.slurm.site import MEGABYTE
from noctule.formats.tres import amount
from noctule.model.errors import InputError
from noctule.model.units import DAY, HOUR, MINUTE, parse_duration
from noctule.plugin.settings import non_negative

T = TypeVar("T")
_NO_LIMIT = ("infinite", "unlimited", "none", "-1")


def read(values: Mapping[str, str], key: str, parse: Callable[[str], T], default: T, at: str) -> T:
    """`values` has keys in lower case, and `at` says whose they are."""
    if not (text := values.get(key.lower(), "").strip()):
        return default
    try:
        return parse(text)
    except ValueError as error:
        raise InputError(f"{at}: {key}: {str(error).rstrip('.')}.") from None


def cap(text: str) -> float:
    return inf if text.lower() in _NO_LIMIT else non_negative(text)


def seconds(text: str) -> float:
    """A bare number counts minutes.

    >>> [seconds(text) for text in ("5", "5:30", "1:00:00", "1-2", "1-0:30", "4h", "INFINITE")]
    [300.0, 330.0, 3600.0, 93600.0, 88200.0, 14400.0, inf]
    """
    if text.lower() in _NO_LIMIT:
        return inf
    if not (match := re.fullmatch(r"(?:(\d{1,9})-)?(\d{1,9}(?::\d{1,9}){0,2})", text)):
        return parse_duration(text)
    parts = [float(part) for part in match[2].split(":")]
    units = (HOUR, MINUTE, 1.0) if match[1] or len(parts) == 3 else (MINUTE, 1.0)
    return int(match[1] or 0) * DAY + sum(p * unit for p, unit in zip(parts, units, strict=False))


def words(text: str) -> dict[str, str]:
    """A list such as `bf_continue,bf_window=60`, with its keys in lower case."""
    pairs = (item.partition("=") for item in text.split(",") if item.strip())
    return {key.strip().lower(): value.strip() for key, _, value in pairs}


def amounts(text: str) -> dict[str, float]:
    """A list of TRES, with memory in megabytes. An amount of -1 is infinite."""
    if not all((pairs := words(text)).values()):
        raise ValueError(f"write {text[:60]!r} as cpu=32,mem=64G,gres/gpu=2")
    scale = {name: MEGABYTE if name == "mem" else 1 for name in pairs}
    return {
        name: inf if value.lower() in _NO_LIMIT else amount(value, scale[name]) / scale[name]
        for name, value in pairs.items()
    }


def tres_weights(text: str) -> dict[str, float]:
    """The weight of a megabyte is a 1024th of that of a gigabyte, as in `Mem=0.25G`."""
    weights = {}
    for name, value in words(text).items():
        power = "KMGTP".find(value[-1:].upper() or "?") + 1
        per = 1024.0 ** (power - 2 * (name == "mem")) if power else 1.0
        weights[name] = non_negative(value[:-1] if power else value) / per
    return weights
