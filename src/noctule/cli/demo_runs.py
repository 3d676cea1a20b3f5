"""The demonstration: two policies on a generated workload, in a folder to explore."""

from pathlib import Path

from noctule.analysis.report import Report, report_page
from noctule.formats.workload_writers import write_workload
from noctule.formats.writing import whole_folder
from noctule.simulation.simulation import simulate
from noctule.simulation.workloads import read_workload

WORKLOAD = "demo-workload.swf"
_RECIPE = {"kind": "lublin", "nodes": 64, "jobs": 600, "load": 0.8}


def demo(out: Path, *, overwrite: bool = False) -> Report:
    """Write the workload, a run's folder for each policy, and the report."""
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
    return report
