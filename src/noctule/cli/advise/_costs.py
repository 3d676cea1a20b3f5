"""The flags that the advice on checkpoints, chains and workflows shares."""

from typing import Annotated

import typer

from noctule.cli.options import seconds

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


def cost_seconds(
    checkpoint: str, recovery: str | None, downtime: str
) -> tuple[float, float, float]:
    return (
        seconds("--checkpoint-cost", checkpoint),
        seconds("--recovery-cost", checkpoint if recovery is None else recovery),
        seconds("--downtime", downtime),
    )
