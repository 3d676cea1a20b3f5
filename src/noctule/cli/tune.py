"""`noctule tune`."""

from importlib.util import find_spec
from pathlib import Path

from noctule.cli.campaign import DASK, WORKERS, print_means
from noctule.cli.options import JSON, OUT, argument
from noctule.cli.output import print_json, say, tell, warn
from noctule.model.errors import InputError


def command(
    file: Path = argument("FILE.toml", "A campaign file with a [search] table."),
    out: Path | None = OUT,
    workers: int | None = WORKERS,
    dask: str | None = DASK,
    json: bool = JSON,
) -> int:
    """Search settings on the earlier part of a log, and judge the best on the later part."""
    if not find_spec("optuna"):
        raise InputError("tuning needs Optuna; install it with: pip install 'noctule[learn]'")
    from noctule.campaign.comparison import Comparison
    from noctule.campaign.folder import read_index
    from noctule.campaign.grid import describe
    from noctule.campaign.progress import progress_bar
    from noctule.learn.tuning import HELD_OUT, Tuning

    tuning = Tuning.from_file(file)
    if out is None:
        raise InputError("name a folder for the results with --out DIR.")
    try:
        with progress_bar("Trials") as progress:
            tuned = tuning.run(out, workers=workers, dask=dask, progress=progress)
    except KeyboardInterrupt:
        tell("Interrupted. The finished trials are kept: give the same command again to go on.")
        return 130
    comparison = Comparison(tuned.held_out, read_index(out / HELD_OUT))
    warnings = [*tuned.warnings, *comparison.cautions()]
    if json:
        print_json({"best": tuned.best, **comparison.as_records(), "warnings": warnings})
    else:
        for label, settings in tuned.best.items():
            say(f"Best on the earlier part, {label}: {describe(settings)}")
        say("On the later part, which the search did not see:")
        print_means(comparison)
    warn(*warnings)
    tell(f"Wrote {out / 'trials.csv'} and {out / HELD_OUT / 'report.html'}.")
    return 0 if (tuned.held_out["status"] == "ok").all() else 1
