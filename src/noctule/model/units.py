"""Quantities as users type them: `90`, `60m`, `1h30m`, `1-02:00:00`, `200MBps`."""

import re
from math import isfinite

MINUTE, HOUR, DAY, WEEK, YEAR = 60.0, 3600.0, 86400.0, 7 * 86400.0, 365 * 86400.0

_SECONDS = {
    name: seconds
    for seconds, names in {
        1e-3: "ms",
        1.0: "s sec secs second seconds",
        MINUTE: "m min mins minute minutes",
        HOUR: "h hr hrs hour hours",
        DAY: "d day days",
        WEEK: "w week weeks",
        YEAR: "y yr year years",
    }.items()
    for name in names.split()
}
_NUMBER = r"(?:\d+(?:\.\d*)?|\.\d+)(?:e[+-]?\d+)?"
_TERM = rf"((?>{_NUMBER}))\s*([a-z]+)\s*"
_CLOCK = r"(?:(\d+)-)?(\d+):([0-5]?\d):([0-5]?\d(?:\.\d+)?)"
_BYTES = rf"({_NUMBER})\s*(?:([kmgtpe])(i?))?(b|bits?|)(ps|/s)?"


def parse_duration(value: str | float) -> float:
    """Seconds in a number, in terms with units, or in Slurm's `[days-]h:mm:ss`.

    >>> parse_duration("1h30m"), parse_duration("1-02:00:00"), parse_duration(90)
    (5400.0, 93600.0, 90.0)
    """
    text = str(value).strip().lower()
    seconds = -1.0
    if re.fullmatch(_NUMBER, text):
        seconds = float(text)
    elif clock := re.fullmatch(_CLOCK, text):
        parts = zip(clock.groups("0"), (DAY, HOUR, MINUTE, 1.0), strict=True)
        seconds = sum(float(count) * unit for count, unit in parts)
    elif re.fullmatch(f"(?:{_TERM})+", text):
        terms = re.findall(_TERM, text)
        if all(unit in _SECONDS for _, unit in terms):
            seconds = sum(float(count) * _SECONDS[unit] for count, unit in terms)
    if seconds < 0 or not isfinite(seconds):
        raise ValueError(f"{value!r} is not a duration; write it as 90, 60m, 4h, 2d or 1:30:00")
    return seconds


def parse_bytes(value: str | float) -> float:
    """Bytes, or bytes per second. As in SimGrid, `B` is a byte and `b` is a bit.

    >>> parse_bytes("200MBps"), parse_bytes("1KiB"), parse_bytes("8Gbps")
    (200000000.0, 1024.0, 1000000000.0)
    """
    match = re.fullmatch(_BYTES, str(value).strip(), re.IGNORECASE)
    if not match or not isfinite(float(match[1])):
        raise ValueError(f"{value!r} is not a size or a bandwidth; write it as 100MB or 1.2GiB/s")
    number, prefix, binary, unit, per_second = match.groups()
    bits = unit == "b" or len(unit) > 1
    # Whoever types in one case throughout has not chosen between B and b.
    lower_case = unit == "b" and prefix and prefix.islower() and (prefix, per_second) != ("k", "ps")
    if per_second and (lower_case or (unit, per_second) == ("B", "PS")):
        amount = number + (prefix or "").upper() + (binary or "").lower()
        raise ValueError(f"{value!r} may count bytes or bits; write {amount}B/s or {amount}bit/s")
    if bits and not per_second:
        raise ValueError(f"{value!r} would count bits; write B for bytes, as in 100MB")
    power = "kmgtpe".index(prefix.lower()) + 1 if prefix else 0
    return float(number) * (1024.0 if binary else 1000.0) ** power / (8 if bits else 1)


def parse_quantity_in(value: str | float, unit: str) -> float:
    """Watts, hertz or joules, in any letter case: `m` is mega, and `Wh` is 3600 J.

    >>> parse_quantity_in("1.5 kW", "W"), parse_quantity_in(800, "W"), parse_quantity_in("2Wh", "J")
    (1500.0, 800.0, 7200.0)
    """
    names = {"W": "w|watts?", "J": "j|joules?|wh"}.get(unit, unit.lower())
    match = re.fullmatch(rf"({_NUMBER})\s*([kmg]?)({names})?", str(value).strip().lower())
    if not match or not float(match[1]) < 1e18:
        raise ValueError(f"{value!r} is no amount in {unit}; write it as 1500 or 1.5k{unit}")
    if re.search(r"m[WJ]", str(value)):
        raise ValueError(f"{value!r} may be milli or mega; write M for mega, or no prefix")
    prefix = {"": 1, "k": 1e3, "m": 1e6, "g": 1e9}[match[2]]
    return float(match[1]) * prefix * (HOUR if match[3] == "wh" else 1)


def format_duration(seconds: float) -> str:
    """A duration for people to read, in the largest unit that suits it.

    >>> format_duration(5400), format_duration(12.5)
    ('90 min', '12.5 s')
    """
    for unit, name in ((DAY, "d"), (HOUR, "h"), (MINUTE, "min")):
        if abs(seconds) >= 2 * unit:
            return f"{seconds / unit:.4g} {name}"
    return f"{seconds:.4g} s"


def counted(count: float, noun: str) -> str:
    """
    >>> counted(1, "job"), counted(1200, "job")
    ('1 job', '1,200 jobs')
    """
    return f"{count:,.10g} {noun}{'s' * (count != 1)}"


def format_slurm(seconds: float) -> str:
    """A time limit as Slurm takes it, rounded up to the second.

    >>> format_slurm(5399.2), format_slurm(93600)
    ('01:30:00', '1-02:00:00')
    """
    days, rest = divmod(-int(-round(seconds, 9) // 1), 86400)
    return f"{days}-" * bool(days) + f"{rest // 3600:02}:{rest // 60 % 60:02}:{rest % 60:02}"


def format_bytes(count: float) -> str:
    """Bytes for people to read, in powers of 1000.

    >>> format_bytes(1.5e12), format_bytes(0)
    ('1.5 TB', '0 B')
    """
    return format_quantity(count, "B")


def format_quantity(value: float, unit: str) -> str:
    """Four digits, with the prefix of the unit that suits them.

    >>> format_quantity(2.5e9, "flop/s"), format_quantity(-1500, "W")
    ('2.5 Gflop/s', '-1.5 kW')
    """
    power = sum(abs(value) >= 1000**k for k in range(1, 7))
    return f"{value / 1000**power:.4g} {' kMGTPE'[power].strip()}{unit}"
