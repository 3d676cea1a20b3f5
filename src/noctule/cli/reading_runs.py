"""What `noctule report` and `noctule view` share: the options that name and read runs."""

from pathlib import Path

from noctule.cli.options import argument, option, switch
from noctule.model.errors import InputError
from noctule.plugin import basics

RESULTS = argument("RUN_DIR|JOBS_CSV...", "Runs, or the jobs.csv of any Batsim.")
NODES = option("N", "The size of the machine, for Batsim's files.", basics.NODES.parse)
NAME = option("TEXT", "What to call a run; give it once for each, in order.")
TITLE = option("TEXT", "The title of the page.")
ALLOW_OVERLAP = switch("Accept a run's folder whose jobs overlap by mistake.")


def named(results: list[Path], names: list[str] | None) -> list[Path] | dict[str, Path]:
    if not names:
        return results
    if not len(names) == len(set(names)) == len(results):
        raise InputError(f"--name: give {len(results)} different names, one for each run.")
    return dict(zip(names, results, strict=True))
