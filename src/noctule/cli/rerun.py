"""`noctule rerun`."""

from pathlib import Path
from typing import Annotated

import typer

from noctule.cli.options import Json, OptionalOut, Overwrite
from noctule.cli.output import print_json, progress_bar, say


def command(
    folder: Annotated[Path, typer.Argument(metavar="RUN_DIR", help="The folder of a run.")],
    inputs: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Where the input files are, if they moved.")
    ] = None,
    out: OptionalOut = None,
    overwrite: Overwrite = False,
    json: Json = False,
) -> None:
    """Repeat a run from its manifest, and say what changed. Exits 1 if the results differ."""
    from noctule.campaign import rerun

    with progress_bar("Jobs") as progress:
        again = rerun(folder, inputs=inputs, out=out, overwrite=overwrite, progress=progress)
    if json:
        parts = ("same", "figures", "tables", "inputs", "versions")
        print_json({name: getattr(again, name) for name in parts})
    else:
        say(again)
    raise typer.Exit(0 if again.same else 1)
