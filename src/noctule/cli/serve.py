"""`noctule serve`."""

from typing import Annotated, Any

import typer

from noctule.cli.options import Json, OptionalOut, Overwrite, with_settings
from noctule.cli.output import progress_bar, tell
from noctule.cli.running import show
from noctule.simulation.serve import ENDPOINT, serve


@with_settings(omit=lambda setting: not setting.serve)
def command(
    settings: dict[str, Any],
    endpoint: Annotated[
        str,
        typer.Option(
            "--socket-endpoint", "-s", metavar="ENDPOINT", help="Where to wait for Batsim."
        ),
    ] = ENDPOINT,
    out: OptionalOut = None,
    overwrite: Overwrite = False,
    json: Json = False,
) -> None:
    """Be the scheduler of a Batsim that you start."""
    with progress_bar("Jobs") as progress:
        run = serve(
            endpoint, out=out, overwrite=overwrite, progress=progress, tell=tell, **settings
        )
    show(run, out, json)
