"""Convert, generate and describe workloads."""

from pathlib import Path
from typing import Any

from noctule.cli.options import (
    JSON,
    OUT,
    OVERWRITE,
    argument,
    check_page_folder,
    option,
    output,
    run_settings,
)
from noctule.cli.output import print_json, print_table, say, tell, warn
from noctule.formats.workload_files import suffix_of
from noctule.formats.writing import check_file, spare_inputs
from noctule.model.errors import InputError
from noctule.model.workload import Workload
from noctule.plugin.selection import platform_size
from noctule.plugin.settings import Settings
from noctule.simulation.workloads import MACHINE, READING, read_with_inputs, read_workload

COMMANDS = "convert", "generate", "describe", "sessions"

_SOURCE = argument("WORKLOAD", "A log, a Batsim workload or a recipe.")
_OUT_FILE = output("FILE", "The file to write.")
_TO = option(
    "FORMAT", "swf, csv, sacct, batsim4 or batsim5. Default: by the suffix, .json being batsim4."
)
_SETTINGS = run_settings(lambda setting: setting.name in READING)


def convert(
    source: Path = _SOURCE,
    out: Path = _OUT_FILE,
    to: str | None = _TO,
    overwrite: bool = OVERWRITE,
    json: bool = JSON,
    settings: dict[str, Any] = _SETTINGS,
) -> None:
    """Write a workload in another format, and account for every row."""
    from noctule.formats.workload_writers import SIGNATURES, choose_format, write_workload

    to = choose_format(out, to)
    spare_inputs([source], out)
    check_file(out, SIGNATURES[to], overwrite=overwrite)
    workload, further = read_with_inputs(source, settings)
    spare_inputs(further, out)
    if not workload.jobs:
        workload.notes.append("No row became a job, so the file holds none.")
    warnings = workload.notes + write_workload(workload, out, to, overwrite=overwrite)
    rows = {"dropped": dict(workload.dropped), "changed": dict(workload.changed)}
    if json:
        print_json({"jobs": len(workload.jobs), **rows, "warnings": warnings})
        return
    print_table([("Jobs", f"{len(workload.jobs):,}"), *_rows(workload)])
    warn(*warnings)
    tell(f"Wrote {out}.")


def generate(
    recipe: Path = argument("RECIPE.toml", "The recipe."),
    out: Path = _OUT_FILE,
    to: str | None = _TO,
    overwrite: bool = OVERWRITE,
    json: bool = JSON,
    settings: dict[str, Any] = _SETTINGS,
) -> None:
    """Draw a workload from a recipe. The same seed gives the same file."""
    if suffix_of(recipe) != ".toml":
        raise InputError(f"{recipe}: a recipe's name ends in .toml; for a log, use convert.")
    convert(recipe, out, to, overwrite, json, settings)


def describe(
    source: Path = _SOURCE,
    out: Path | None = OUT,
    overwrite: bool = OVERWRITE,
    json: bool = JSON,
    settings: dict[str, Any] = run_settings(lambda setting: setting.name in READING | MACHINE),
) -> None:
    """Print the load, sizes, run times, limits and arrivals. --out adds a page with figures."""
    from noctule.analysis import workload_facts

    check_page_folder(out, overwrite, "workload describe", source)
    workload = read_workload(source, **settings)
    size, node = platform_size(Settings((READING | MACHINE).values(), settings))
    facts = workload_facts.describe_workload(workload, node[0], node if size and node[0] else None)
    if json:
        print_json(facts)
    else:
        print_table([*workload_facts.totals_in_words(facts).items(), *_rows(workload)])
        for header, rows in workload_facts.tables_in_words(facts):
            say()
            print_table(rows, header)
        warn(*facts["notes"])
        if facts["shared_nodes"] and facts["offered_load"] is None:
            tell("Jobs share nodes; --platform FILE, with the cores of its nodes, adds the load.")
        elif facts["shared_nodes"]:
            tell("Jobs share nodes, so the load is that of the busiest resource.")
        elif not workload.nodes:
            tell("The workload does not give the size of the machine; --nodes N adds the load.")
    if out is not None:
        from noctule.analysis.workload_page import workload_page

        page = workload_page(workload, facts)
        tell(f"Wrote {page.write(out, overwrite=overwrite, command='workload describe')}.")


def sessions(
    source: Path = _SOURCE,
    out: Path | None = output("FILE", "Save the graph as JSON."),
    overwrite: bool = OVERWRITE,
    json: bool = JSON,
    settings: dict[str, Any] = run_settings(lambda s: s.name in (*READING, "feedback")),
) -> None:
    """Infer users' sessions and their dependencies, for run --sessions."""
    from noctule.advice.sessions import save_sessions

    counts = save_sessions(source, out, overwrite=overwrite, **settings)
    if json:
        print_json(counts)
        return
    warnings = counts.pop("warnings")
    print_table((name.capitalize(), f"{count:,}") for name, count in counts.items())
    warn(*warnings)
    if out is not None:
        tell(f"Wrote {out}.")


def _rows(workload: Workload) -> list[tuple[str, str]]:
    counts = {"dropped": workload.dropped, "changed": workload.changed}
    return [(f"Rows {what}: {why}", f"{n:,}") for what in counts for why, n in counts[what].items()]
