"""`noctule advise buffer`."""

from pathlib import Path
from typing import Annotated

import typer

from noctule.cli.options import Json, parsed
from noctule.cli.output import print_json, print_table, say
from noctule.formats.io_tables import MAX_SENDERS, read_senders
from noctule.model.errors import InputError, as_input_error
from noctule.model.units import format_bytes, parse_bytes
from noctule.plugin import settings


def command(
    bandwidth: Annotated[
        str, typer.Option("--pfs-bandwidth", metavar="RATE", help="Of the file system.")
    ],
    phase: Annotated[str, typer.Option(metavar="DURATION", help="The mean length of a write.")],
    table: Annotated[
        Path | None,
        typer.Argument(metavar="[TABLE]", help="Applications: bandwidth,probability[,count]."),
    ] = None,
    applications: Annotated[
        int | None, typer.Option(metavar="N", help="Without a table: this many, all alike.")
    ] = None,
    rate: Annotated[
        str | None, typer.Option("--rate", metavar="RATE", help="At which each of them writes.")
    ] = None,
    probability: Annotated[
        str | None, typer.Option(metavar="SHARE", help="The share of its time that each writes.")
    ] = None,
    idle: Annotated[
        str | None, typer.Option(metavar="SHARE", help="The idle time to accept. Default: 1%.")
    ] = None,
    size: Annotated[
        str | None,
        typer.Option("--burst-buffer", metavar="SIZE", help="Judge this buffer instead."),
    ] = None,
    lazy: Annotated[
        str,
        typer.Option(
            "--buffer-lazy", metavar="SHARE", help="It does not drain below this share of its size."
        ),
    ] = "0",
    json: Json = False,
) -> None:
    """Size a burst buffer, with a Markov chain of its content."""
    from noctule.theory.io.buffer import size_buffer

    if idle is not None and size is not None:
        raise InputError(
            "--idle asks for a size and --burst-buffer for an idle time; give only one."
        )
    alike = (applications, rate, probability)
    if table is not None and alike == (None, None, None):
        senders = read_senders(table)
    elif table is None and applications is not None and rate and probability:
        if not 0 < applications <= MAX_SENDERS:
            raise InputError(f"--applications: give a number from 1 to {MAX_SENDERS:,}.")
        one = parsed("--rate", parse_bytes, rate), parsed("--probability", _share, probability)
        senders = [one] * applications
    else:
        raise InputError("give either a table, or all of --applications, --rate and --probability.")
    total = parsed("--pfs-bandwidth", settings.bandwidth, bandwidth)
    seconds = parsed("--phase", settings.positive_duration, phase)
    if not 0 < (target := parsed("--idle", _share, idle or "1%")) < 1:
        raise InputError("--idle: give a share above 0 and under 100%, such as 1%.")
    given = None if size is None else parsed("--burst-buffer", parse_bytes, size)
    threshold = parsed("--buffer-lazy", _share, lazy)
    with as_input_error():
        advice = size_buffer(senders, total, seconds, idle=target, size=given, lazy=threshold)

    if json:
        curve = [{"size": each, "idle": share} for each, share in advice.curve]
        return print_json(advice._asdict() | {"applications": len(senders), "curve": curve})
    say(f"{len(senders):,} applications send {advice.stress:.1%} of the bandwidth on average.")
    say(f"With a buffer of {format_bytes(advice.size)}, they idle {advice.idle:.3%} of the time.\n")
    rows = [(format_bytes(each), f"{share:.3%}") for each, share in advice.curve]
    print_table(rows, ("Buffer", "Idle time"), left=())


def _share(text: str) -> float:
    text = text.strip()
    try:
        return settings.share(settings.percent(text))
    except ValueError:
        raise ValueError(f"{text!r} is not a share; write it as 0.2 or 20%") from None
