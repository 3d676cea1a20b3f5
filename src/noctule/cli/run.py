"""`noctule run`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from noctule.cli.options import Json, OptionalOut, Overwrite, with_settings
from noctule.cli.output import print_json, progress_bar, say, tell
from noctule.simulation.run import Run
from noctule.simulation.simulate import simulate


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
    source = workload[0] if len(workload) == 1 else workload
    with progress_bar("Jobs") as progress:
        run = simulate(source, out=out, overwrite=overwrite, progress=progress, **settings)
    show(run, out, json)


def show(run: Run, out: Path | None, json: bool) -> None:
    if json:
        print_json(run.summary)
        return
    say(run.summary)
    if out is not None:
        tell(f"\nWrote {out}. To draw it: noctule report {out} --out {out}-report")
