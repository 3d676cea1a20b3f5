"""What the advice on checkpoints, chains and workflows shares: flags and their checking."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Annotated

import typer

from noctule.model.errors import InputError
from noctule.model.units import parse_duration

_DURATION = "DURATION"
CheckpointCost = Annotated[str, typer.Option(metavar=_DURATION, help="The time of a checkpoint.")]
RecoveryCost = Annotated[
    str | None,
    typer.Option(metavar=_DURATION, help="The time of a recovery. Default: a checkpoint's."),
]
Downtime = Annotated[
    str, typer.Option(metavar=_DURATION, help="The wait between a failure and the recovery.")
]
NodeMtbf = Annotated[str, typer.Option(metavar=_DURATION, help="The MTBF of one node.")]
JobNodes = Annotated[int, typer.Option(min=1, max=10**9, metavar="N", help="The job's nodes.")]


@contextmanager
def as_input_error(place: object = "") -> Iterator[None]:
    """The mathematics refuses its arguments with `ValueError`; here they are the user's."""
    try:
        yield
    except InputError:
        raise
    except ValueError as error:
        raise InputError(f"{place}{': ' if place else ''}{error}.") from None


def seconds(flag: str, text: str) -> float:
    with as_input_error(flag):
        return parse_duration(text)


def cost_seconds(
    checkpoint: str, recovery: str | None, downtime: str
) -> tuple[float, float, float]:
    return (
        seconds("--checkpoint-cost", checkpoint),
        seconds("--recovery-cost", checkpoint if recovery is None else recovery),
        seconds("--downtime", downtime),
    )
