"""`noctule run`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from noctule.cli.options import Json, OptionalOut, Overwrite, with_settings
from noctule.cli.running import run_and_show


@with_settings()
def command(
    settings: dict[str, Any],
    workload: Annotated[
        list[Path],
        typer.Argument(metavar="WORKLOAD...", help="A log, a Batsim workload or a recipe."),
    ],
    out: OptionalOut = None,
    overwrite: Overwrite = False,
    json: Json = False,
) -> None:
    """Schedule a workload, print its summary and write its folder."""
    run_and_show(workload, out, overwrite, json, settings)
