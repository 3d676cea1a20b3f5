"""`noctule demo`."""

from pathlib import Path

from noctule.cli.options import JSON, OVERWRITE, output
from noctule.cli.output import in_shell, print_json, tell
from noctule.cli.report import show
from noctule.formats.workload_writers import write_workload
from noctule.formats.writing import whole_folder
from noctule.simulation.simulation import simulate
from noctule.simulation.workloads import read_workload

WORKLOAD = "demo-workload.swf"
_RECIPE = {"kind": "lublin", "nodes": 64, "jobs": 600, "load": 0.8}


def command(
    out: Path = output("DIR", "The folder to write.", "noctule-demo"),
    overwrite: bool = OVERWRITE,
    json: bool = JSON,
) -> None:
    """Generate a workload, compare FCFS with EASY, and write a report."""
    from noctule.analysis.report import report_page

    with whole_folder(out, "demo", overwrite=overwrite) as folder:
        write_workload(read_workload(_RECIPE, seed=1), folder / WORKLOAD)
        runs = {name: simulate(folder / WORKLOAD, policy=name.lower()) for name in ("FCFS", "EASY")}
        for name, run in runs.items():
            final = str(out.resolve() / WORKLOAD)  # the folder has yet to take its name
            (digest,) = run.manifest["inputs"].values()
            run.manifest["settings"]["workload"], run.manifest["inputs"] = final, {final: digest}
            run.save(folder / name.lower())
        report = report_page(runs, title="FCFS against EASY backfilling")
        report.write_into(folder)
    if json:
        figures = report.comparison.to_dict("index")
        return print_json({"report": out / "report.html", "runs": figures})
    show(report)
    tell(f"\nWrote {out / 'report.html'}. Open it in a browser, then try another policy:")
    tell(f"  noctule run {in_shell(out / WORKLOAD)} --policy conservative")
