"""`noctule demo`."""

from pathlib import Path
from typing import Annotated

import typer

from noctule.cli.options import Json, Overwrite
from noctule.cli.output import in_shell, print_json, tell
from noctule.cli.report import show


def command(
    out: Annotated[
        Path, typer.Option("--out", "-o", metavar="DIR", help="The folder to write.")
    ] = Path("noctule-demo"),
    overwrite: Overwrite = False,
    json: Json = False,
) -> None:
    """Generate a workload, compare FCFS with EASY, and write a report."""
    from noctule.cli.demo_runs import WORKLOAD, demo

    report = demo(out, overwrite=overwrite)
    if json:
        figures = report.comparison.to_dict("index")
        return print_json({"report": out / "report.html", "runs": figures})
    show(report)
    tell(f"\nWrote {out / 'report.html'}. Open it in a browser, then try another policy:")
    tell(f"  noctule run {in_shell(out / WORKLOAD)} --policy conservative")
