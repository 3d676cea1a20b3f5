"""`noctule workload`."""

from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

import typer

from noctule.cli.app import new_app
from noctule.cli.options import (
    Command,
    Json,
    OptionalOut,
    Overwrite,
    check_page_folder,
    with_settings,
)
from noctule.cli.output import print_json, print_table, say, tell, warn
from noctule.formats.workload_files import suffix_of
from noctule.formats.writing import check_file, spare_inputs
from noctule.model.errors import InputError
from noctule.model.workload import Workload
from noctule.simulation.workloads import READING, read_with_inputs, read_workload

app = new_app("Convert, generate and describe workloads.")

Source = Annotated[
    Path, typer.Argument(metavar="WORKLOAD", help="A log, a Batsim workload or a recipe.")
]
OutFile = Annotated[Path, typer.Option("--out", "-o", metavar="FILE", help="The file to write.")]
To = Annotated[
    str | None,
    typer.Option(
        metavar="FORMAT",
        help="swf, csv, sacct, batsim4 or batsim5. Default: by the suffix, .json being batsim4.",
    ),
]


def _subcommand(*further: str) -> Callable[[Command], Command]:
    """A command that takes the settings of a workload, and these further ones."""

    def register(function: Command) -> Command:
        command = with_settings(lambda setting: setting.name not in (*READING, *further))(function)
        return app.command(**vars(command)["typer_options"])(command)

    return register


@_subcommand()
def convert(
    settings: dict[str, Any],
    source: Source,
    out: OutFile,
    to: To = None,
    overwrite: Overwrite = False,
    json: Json = False,
) -> None:
    """Write a workload in another format, and account for every row."""
    _write(settings, source, out, to, overwrite, json)


def _write(
    settings: dict[str, Any], source: Path, out: Path, to: str | None, overwrite: bool, json: bool
) -> None:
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
    for warning in warnings:
        warn(warning)
    tell(f"Wrote {out}.")


@_subcommand()
def generate(
    settings: dict[str, Any],
    recipe: Annotated[Path, typer.Argument(metavar="RECIPE.toml")],
    out: OutFile,
    to: To = None,
    overwrite: Overwrite = False,
    json: Json = False,
) -> None:
    """Draw a workload from a recipe. The same seed gives the same file."""
    if suffix_of(recipe) != ".toml":
        raise InputError(f"{recipe}: a recipe's name ends in .toml; for a log, use convert.")
    _write(settings, recipe, out, to, overwrite, json)


@_subcommand()
def describe(
    settings: dict[str, Any],
    source: Source,
    out: OptionalOut = None,
    overwrite: Overwrite = False,
    json: Json = False,
) -> None:
    """Print the load, sizes, run times, limits and arrivals. --out adds a page with figures."""
    from noctule.analysis import workload_facts

    check_page_folder(out, overwrite, "workload describe", source)
    workload = read_workload(source, **settings)
    facts = workload_facts.describe_workload(workload)
    if json:
        print_json(facts)
    else:
        print_table([*workload_facts.totals_in_words(facts).items(), *_rows(workload)])
        for header, rows in workload_facts.tables_in_words(facts):
            say()
            print_table(rows, header)
        for note in workload.notes:
            warn(note)
        if not workload.nodes:
            tell("The workload does not give the size of the machine; --nodes N adds the load.")
    if out is not None:
        from noctule.analysis.workload_page import workload_page

        page = workload_page(workload, facts)
        tell(f"Wrote {page.write(out, overwrite=overwrite, command='workload describe')}.")


@_subcommand("feedback")
def sessions(
    settings: dict[str, Any],
    source: Source,
    out: Annotated[
        Path | None, typer.Option("--out", "-o", metavar="FILE", help="Save the graph as JSON.")
    ] = None,
    overwrite: Overwrite = False,
    json: Json = False,
) -> None:
    """Infer users' sessions and their dependencies, for run --sessions."""
    from noctule.advice.sessions import save_sessions

    counts = save_sessions(source, out, overwrite=overwrite, **settings)
    if json:
        print_json(counts)
        return
    warnings = counts.pop("warnings")
    print_table((name.capitalize(), f"{count:,}") for name, count in counts.items())
    for warning in warnings:
        warn(warning)
    if out is not None:
        tell(f"Wrote {out}.")


def _rows(workload: Workload) -> list[tuple[str, str]]:
    counts = {"dropped": workload.dropped, "changed": workload.changed}
    return [(f"Rows {what}: {why}", f"{n:,}") for what in counts for why, n in counts[what].items()]
