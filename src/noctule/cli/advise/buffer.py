"""`noctule advise buffer`."""

from functools import partial
from pathlib import Path
from typing import Any

from noctule.cli.options import (
    JSON,
    argument,
    option,
    up_to,
)
from noctule.cli.output import print_json, print_table, say
from noctule.features.io.tables import MAX_SENDERS, read_senders
from noctule.model.errors import InputError, as_input_error
from noctule.model.units import format_bytes, parse_bytes
from noctule.plugin import settings
from noctule.theory.io.buffer import Sizing, size_buffer


def _share(text: str) -> float:
    text = text.strip()
    try:
        return settings.share(settings.percent(text))
    except ValueError:
        raise ValueError(f"{text!r} is not a share; write it as 0.2 or 20%") from None


def command(
    bandwidth: float = option(
        "RATE", "Of the file system.", settings.bandwidth, flags=["--pfs-bandwidth"]
    ),
    phase: float = option("DURATION", "The mean length of a write.", settings.positive_duration),
    table: Path | None = argument("TABLE", "Applications: bandwidth,probability[,count]."),
    applications: int | None = option(
        "N", "Without a table: this many, all alike.", up_to(MAX_SENDERS)
    ),
    rate: float | None = option("RATE", "At which each of them writes.", parse_bytes),
    probability: float | None = option("SHARE", "The share of its time that each writes.", _share),
    idle: float | None = option("SHARE", "The idle time to accept. Default: 1%.", _share),
    size: float | None = option(
        "SIZE", "Judge this buffer instead.", parse_bytes, flags=["--burst-buffer"]
    ),
    lazy: float = option(
        "SHARE",
        "It does not drain below this share of its size.",
        _share,
        "0",
        flags=["--buffer-lazy"],
    ),
    json: bool = JSON,
) -> None:
    """Size a burst buffer, with a Markov chain of its content."""
    if idle is not None and size is not None:
        raise InputError(
            "--idle asks for a size and --burst-buffer for an idle time; give only one."
        )
    alike = (applications, rate, probability)
    if table is not None and alike == (None, None, None):
        senders = read_senders(table)
    elif table is None and applications and rate is not None and probability is not None:
        senders = [(rate, probability)] * applications
    else:
        raise InputError("give either a table, or all of --applications, --rate and --probability.")
    if not 0 < (target := 0.01 if idle is None else idle) < 1:
        raise InputError("--idle: give a share above 0 and under 100%, such as 1%.")
    sized = partial(size_buffer, senders, bandwidth, phase, idle=target, size=size, lazy=lazy)
    with as_input_error():
        advice = sized()
    try:
        published = sized(published=True)
    except ValueError:  # it asks for larger buffers, and may pass the limit alone
        published = None

    if json:
        extra = {"applications": len(senders), "published": published and _as_dict(published)}
        return print_json(_as_dict(advice) | extra)
    say(f"{len(senders):,} applications send {advice.stress:.1%} of the bandwidth on average.")
    say(f"With a buffer of {format_bytes(advice.size)}, they idle {advice.idle:.3%} of the time.\n")
    rows = [(format_bytes(each), f"{share:.3%}") for each, share in advice.curve]
    print_table(rows, ("Buffer", "Idle time"), left=())
    if published:
        say(
            "\nThe published chain, in which an overflow stalls everyone for a whole phase, gives "
            f"{published.idle:.3%} with {format_bytes(published.size)}."
        )


def _as_dict(sizing: Sizing) -> dict[str, Any]:
    curve = [{"size": each, "idle": share} for each, share in sizing.curve]
    return sizing._asdict() | {"curve": curve}
