"""What a campaign cost in CPU time."""

from pathlib import Path

from noctule.campaign.folder import read_index, read_outcome
from noctule.metrics.numbers import format_value
from noctule.model.units import HOUR


def cpu_hours(folder: str | Path) -> float | None:
    """The CPU time of a campaign's runs, whenever they were made; None if none recorded it."""
    names = {entry.run for entry in read_index(Path(folder)).runs}
    times = [read_outcome(Path(folder), name).cpu_seconds for name in names]
    known = [seconds for seconds in times if seconds is not None]
    return sum(known) / HOUR if known else None


def in_words(hours: float | None) -> str:
    """
    >>> in_words(0.0125), in_words(12.345)
    ('0.0125 CPU hours (45 s)', '12.3 CPU hours')
    """
    if hours is None:
        return "an unknown CPU time"
    short = f" ({format_value(hours * HOUR, 's')})" if hours < 1 else ""
    return f"{format_value(hours)} CPU hours{short}"
