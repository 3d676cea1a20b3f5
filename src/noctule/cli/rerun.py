"""`noctule rerun`."""

from pathlib import Path

from noctule.cli.options import JSON, OUT, OVERWRITE, argument, option
from noctule.cli.output import print_json, progress_bar, say


def command(
    folder: Path = argument("RUN_DIR", "The folder of a run."),
    inputs: Path | None = option("DIR", "Where the input files are, if they moved."),
    out: Path | None = OUT,
    overwrite: bool = OVERWRITE,
    json: bool = JSON,
) -> int:
    """Repeat a run from its manifest, and say what changed. Exits 1 if the results differ."""
    from noctule.campaign import rerun

    with progress_bar("Jobs") as progress:
        again = rerun(folder, inputs=inputs, out=out, overwrite=overwrite, progress=progress)
    if json:
        parts = ("same", "figures", "tables", "inputs", "versions")
        print_json({name: getattr(again, name) for name in parts})
    else:
        say(again)
    return 0 if again.same else 1
