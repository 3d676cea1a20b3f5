"""`noctule report`."""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from noctule.cli.options import Json, Out, Overwrite, option
from noctule.cli.output import print_json, print_table, say, tell
from noctule.metrics.labels import format_values, metric
from noctule.model.errors import InputError

if TYPE_CHECKING:
    from noctule.analysis.report import Report


def command(
    results: Annotated[
        list[Path],
        typer.Argument(metavar="RUN_DIR|JOBS_CSV...", help="Runs, or the jobs.csv of any Batsim."),
    ],
    out: Out,
    nodes: Annotated[
        str | None, option("N", "The size of the machine, for Batsim's files.", "--nodes")
    ] = None,
    window: Annotated[
        str | None, option("START,END", "Measure and draw only this time, such as 10d,30d.")
    ] = None,
    trim: Annotated[
        str | None, option("SHARE", "Or leave out this share of the submission span at each end.")
    ] = None,
    tau: Annotated[
        str | None, option("DURATION", "The shortest run time in bounded slowdown. Default: 10.")
    ] = None,
    zoom: Annotated[
        str | None, option("START,END", "The Gantt charts' close-up. Default: a busy stretch.")
    ] = None,
    color: Annotated[
        str | None, option("BY", "Colour jobs by wait, user, state or job.", "--color", "--colour")
    ] = None,
    name: Annotated[
        list[str] | None, option("TEXT", "What to call a run; give it once for each, in order.")
    ] = None,
    title: Annotated[str | None, option("TEXT", "The title of the page.")] = None,
    allow_overlap: Annotated[
        bool, typer.Option("--allow-overlap", help="Accept jobs that share a node.")
    ] = False,
    overwrite: Overwrite = False,
    json: Json = False,
) -> None:
    """Compare runs on one HTML page, with Gantt charts, figures and tables."""
    from noctule.plugin.basics import NODES, TAU, TRIM, WINDOW
    from noctule.plugin.settings import Settings

    given = {"nodes": nodes, "window": window, "trim": trim, "tau": tau, "zoom": zoom}
    declared: list[Any] = [NODES, WINDOW, TRIM, TAU, replace(WINDOW, name="zoom")]
    settings = Settings(declared, given)
    values = {s.name: settings[s] for s in declared if given[s.name] is not None}
    if name and not len(name) == len(set(name)) == len(results):
        raise InputError(f"--name: give {len(results)} different names, one for each run.")

    from noctule.analysis.report import load_for_report, report_page

    runs = load_for_report(
        dict(zip(name, results, strict=True)) if name else results,
        out,
        nodes=values.pop("nodes", None),
        allow_overlap=allow_overlap,
        overwrite=overwrite,
    )
    report = report_page(runs, color=color, title=title, **values)
    path = report.write(out, overwrite=overwrite)
    if json:
        figures = report.comparison.to_dict("index")
        verdict = {"same_jobs": report.same_jobs, "warnings": report.warnings}
        print_json({"report": path, "runs": figures, **verdict})
    else:
        show(report)
        tell(f"\nWrote {path}")


def show(report: "Report") -> None:
    """Print the report's comparison and its warnings."""
    rows = [
        (metric(key).label, *format_values(report.comparison[key].tolist(), metric(key).unit))
        for key in report.headline.columns
    ]
    print_table(rows, ["", *report.comparison.index])
    for sentence in report.warnings:
        say(f"Warning: {sentence}")
