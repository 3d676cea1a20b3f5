"""`noctule report`."""

from pathlib import Path
from typing import TYPE_CHECKING

from noctule.cli.options import JSON, OUT, OVERWRITE, option
from noctule.cli.output import print_json, print_table, say, tell
from noctule.cli.reading_runs import ALLOW_OVERLAP, NAME, NODES, RESULTS, TITLE, named
from noctule.metrics.labels import metric
from noctule.metrics.numbers import format_values
from noctule.plugin.basics import TAU, TRIM, WINDOW

if TYPE_CHECKING:
    from noctule.analysis.comparison import Report


def command(
    results: list[Path] = RESULTS,
    out: Path = OUT,
    nodes: int | None = NODES,
    window: tuple[float, float] | None = option(
        "START,END", "Measure and draw only this time, such as 10d,30d.", WINDOW.parse
    ),
    trim: float | None = option(
        "SHARE", "Or leave out this share of the submission span at each end.", TRIM.parse
    ),
    tau: float | None = option(
        "DURATION", "The shortest run time in bounded slowdown. Default: 10.", TAU.parse
    ),
    zoom: tuple[float, float] | None = option(
        "START,END", "The Gantt charts' close-up. Default: a busy stretch.", WINDOW.parse
    ),
    color: str | None = option(
        "BY", "Colour jobs by wait, user, state or job.", flags=["--color", "--colour"]
    ),
    name: list[str] | None = NAME,
    title: str | None = TITLE,
    own_metrics: list[Path] | None = option(
        "FILE.py", "Your own metrics, to compute for each run."
    ),
    allow_overlap: bool = ALLOW_OVERLAP,
    overwrite: bool = OVERWRITE,
    json: bool = JSON,
) -> None:
    """Compare runs on one HTML page, with Gantt charts, figures and tables."""
    sources = named(results, name)

    from noctule.analysis.report import load_for_report, report_page

    runs = load_for_report(
        sources, out, nodes=nodes, allow_overlap=allow_overlap, overwrite=overwrite
    )
    report = report_page(
        runs,
        window=window,
        trim=trim,
        tau=tau,
        zoom=zoom,
        color=color,
        title=title,
        own_metrics=own_metrics or (),
    )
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
