"""`noctule serve`."""

from pathlib import Path
from typing import Any

from noctule.cli.options import JSON, OUT, OVERWRITE, option, run_settings
from noctule.cli.output import progress_bar, tell
from noctule.cli.run import show
from noctule.simulation.serve import ENDPOINT, serve


def command(
    endpoint: str = option(
        "ENDPOINT", "Where to wait for Batsim.", default=ENDPOINT, flags=["--socket-endpoint", "-s"]
    ),
    out: Path | None = OUT,
    overwrite: bool = OVERWRITE,
    json: bool = JSON,
    settings: dict[str, Any] = run_settings(lambda setting: setting.serve),
) -> None:
    """Be the scheduler of a Batsim that you start."""
    with progress_bar("Jobs") as progress:
        run = serve(
            endpoint, out=out, overwrite=overwrite, progress=progress, tell=tell, **settings
        )
    show(run, out, json)
