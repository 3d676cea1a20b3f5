"""`noctule report`: one run or several, on a page to send to a colleague."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from noctule.analysis.cautions import cautions, same_jobs
from noctule.analysis.comparison import Report, Scope, comparison_of, own_metrics_of, scope_of
from noctule.analysis.sections import (
    explorer,
    inputs,
    metrics,
    recorded_waits,
    resources,
    slowdown,
    utilization,
    waits,
)
from noctule.charts.loading import Sources, load_all
from noctule.charts.results import Results
from noctule.charts.style import as_label
from noctule.charts.utilization import shared_window
from noctule.formats.writing import check_folder, spare_inputs
from noctule.metrics.numbers import format_values
from noctule.metrics.schedule import Window, chosen_window
from noctule.model.units import counted
from noctule.plugin.own_metrics import load_metrics
from noctule.simulation.catalogue import features


def write_report(
    sources: Sources,
    out: str | Path,
    *,
    nodes: int | None = None,
    window: Window | None = None,
    trim: float | None = None,
    tau: float | None = None,
    zoom: Window | None = None,
    color: str | None = None,
    title: str | None = None,
    own_metrics: Any = (),
    allow_overlap: bool = False,
    overwrite: bool = False,
) -> Path:
    """Write `report.html` into the folder `out`, with its figures and tables, and give its path.

    Args:
        sources: A run, a run's folder or a `jobs.csv`; a list of them; or a dict that names them.
        nodes: The size of the machine, for Batsim's files, which do not state it.
        window: Measure only these seconds. `window`, `trim` and `tau` default to what the runs
            were made with, if they agree.
        trim: Or leave out this share of the submissions' span at each end.
        zoom: The seconds that the Gantt charts show up close; by default, a busy stretch.
        color: Colour the Gantt charts by `wait`, `user`, `state` or `job`.
        own_metrics: Your own metrics, as functions or files, to compute for every run.
    """
    runs = load_for_report(
        sources, out, nodes=nodes, allow_overlap=allow_overlap, overwrite=overwrite
    )
    page = report_page(
        runs,
        window=window,
        trim=trim,
        tau=tau,
        zoom=zoom,
        color=color,
        title=title,
        own_metrics=own_metrics,
    )
    return page.write(out, overwrite=overwrite)


def load_for_report(
    sources: Sources, out: str | Path, *, nodes: int | None, allow_overlap: bool, overwrite: bool
) -> list[Results]:
    """Read the runs, and make sure that writing `out` would lose nothing."""
    check_folder(Path(out), "report", overwrite=overwrite)
    runs = load_all(sources, nodes=nodes, allow_overlap=allow_overlap)
    spare_inputs((run.path for run in runs if run.path), Path(out))
    return runs


def report_page(
    sources: Sources,
    *,
    window: Window | None = None,
    trim: float | None = None,
    tau: float | None = None,
    zoom: Window | None = None,
    color: str | None = None,
    title: str | None = None,
    own_metrics: Any = (),
) -> Report:
    """The report, not yet written, for a caller that adds to it or owns the folder."""
    runs = load_all(sources)
    scope = scope_of(runs, window, trim, tau)
    functions = load_metrics(own_metrics)
    table = comparison_of(runs, scope, functions)
    page = Report(title or _title(runs), _subtitle(runs, scope), table, same_jobs(runs))
    for sentence in cautions(runs, table, scope.window):
        page.warning(sentence)
    computed = {function.__name__ for function in functions}
    for name in dict.fromkeys(
        name for run in runs for name in own_metrics_of(run) if name not in computed
    ):
        if not all(
            name in own_metrics_of(run) and run.was_measured_over(scope.window) for run in runs
        ):
            page.warning(
                f"Some runs did not measure {name} over this window. To compute it for all, give "
                "its file with --own-metrics."
            )
    metrics.add_section(page, scope)
    if any(len(run.attempts) for run in runs):
        from noctule.analysis.sections import gantt  # evalys loads slowly

        explorer.add_section(page, runs, table, *scope)
        gantt.add_section(page, runs, scope.window, chosen_window((), zoom, 0), color)
        utilization.add_section(page, runs, scope.window)
        resources.add_section(page, runs, scope.window)
    if table["mean_bounded_slowdown"].notna().any():
        waits.add_section(page, runs, scope.window)
        slowdown.add_section(page, runs, scope)
    recorded_waits.add_section(page, runs, scope.window)
    for feature in features():
        if feature.section:
            feature.section(page, runs, scope.window)
    inputs.add_section(page, runs, table)
    return page


def _title(runs: Sequence[Results]) -> str:
    names = [as_label(run.name) for run in runs]
    if len(runs) > 3:
        return f"{len(runs)} schedules compared"
    if len(runs) == 3:
        return "{}, {} and {} compared".format(*names)
    return " against ".join(names) if len(runs) == 2 else f"Schedule of {names[0]}"


def _subtitle(runs: Sequence[Results], scope: Scope) -> str:
    inputs = {
        (run.manifest.get("workload", {}).get("name"), len(run.jobs), run.nodes) for run in runs
    }
    what = ""
    if len(inputs) == 1:
        name, jobs, nodes = inputs.pop()
        what = f"{name}: " * bool(name) + f"{counted(jobs, 'job')} on {counted(nodes, 'node')}. "
    if scope.window is None:
        return f"{what}Measured from the first submission to the last end."
    first, last = format_values(shared_window(runs, scope.window), "s")
    return (
        f"{what}Measured from {first} to {last}: the use of the "
        "machine in that window, and the jobs submitted in it, each followed to its end."
    )
