"""`noctule report`: one run or several, on a page to send to a colleague."""

from collections.abc import Mapping, Sequence
from numbers import Real
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

from noctule import metrics
from noctule.analysis import recorded_waits, resources
from noctule.analysis.cautions import cautions, same_jobs, starved_jobs, variances_compare
from noctule.analysis.explorer.in_report import add_explorer
from noctule.charts.loading import Sources, load_all
from noctule.charts.page import Page
from noctule.charts.results import Results
from noctule.charts.slowdown import SLOWDOWN_BINS, plot_slowdown, plot_tradeoff
from noctule.charts.style import as_label
from noctule.charts.utilization import (
    plot_queue,
    plot_utilization,
    plot_utilization_distribution,
    shared_window,
)
from noctule.charts.waits import plot_wait_boxes, plot_waits
from noctule.formats.writing import check_folder, spare_inputs
from noctule.metrics.jobs import TAU
from noctule.metrics.labels import METRICS, OWN, Metric, format_values, metric
from noctule.metrics.outcomes import COUNTS
from noctule.metrics.own import Function, described, measure
from noctule.metrics.schedule import Window, chosen_window
from noctule.model.errors import InputError
from noctule.model.units import parse_duration
from noctule.plugin.own_metrics import load_metrics
from noctule.simulation.catalogue import features

_HEADLINE = (
    "mean_bounded_slowdown",
    "weighted_slowdown",
    "mean_response",
    "area_weighted_response",
    "non_backfilled_response",
    "max_response",
    "mean_wait",
    "p95_wait",
    "max_wait",
    "utilization",
    "useful_utilization",
    "utilization_variance",
    "makespan",
)
_COUNTS = ("nodes", "jobs", "jobs_in_window", "rejected", "timed_out", "killed", "failed")
_OF_ANY_WINDOW = {"nodes", "jobs_without_limit"}.union(*(each.windowless for each in features()))


class _Scope(NamedTuple):
    """What is measured: the same window and the same tau for every run."""

    window: Window | None
    tau: float


class Report(Page):
    """The page about some runs. `comparison` is what `compare` gives for them."""

    def __init__(self, title: str, subtitle: str, comparison: pd.DataFrame, alike: bool) -> None:
        super().__init__(title, subtitle)
        self.comparison, self.same_jobs = comparison, alike

    def table(self, *args: Any, mark_best: bool = False, **options: Any) -> None:
        """No section marks a best among runs that completed different jobs."""
        super().table(*args, mark_best=mark_best and self.same_jobs, **options)

    @property
    def headline(self) -> pd.DataFrame:
        """The metrics by which runs are ranked, those of features last; then the counts of jobs."""
        ranked = [key for key in self.comparison if metric(str(key)).better or key in OWN]
        return self.comparison[list(dict.fromkeys([*_HEADLINE, *ranked, *COUNTS]))]


def compare(
    sources: Sources,
    *,
    nodes: int | None = None,
    window: Window | None = None,
    trim: float | None = None,
    tau: float | None = None,
    own_metrics: Any = (),
) -> pd.DataFrame:
    """One row of metrics for each run, over one window for all. See `write_report`."""
    runs = load_all(sources, nodes=nodes)
    return _comparison(runs, _scope(runs, window, trim, tau), load_metrics(own_metrics))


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
    scope = _scope(runs, window, trim, tau)
    functions = load_metrics(own_metrics)
    table = _comparison(runs, scope, functions)
    page = Report(title or _title(runs), _subtitle(runs, scope), table, same_jobs(runs))
    for sentence in cautions(runs, table, scope.window):
        page.warning(sentence)
    computed = {function.__name__ for function in functions}
    for name in dict.fromkeys(name for run in runs for name in _own(run) if name not in computed):
        if not all(name in _own(run) and run.was_measured_over(scope.window) for run in runs):
            page.warning(
                f"Some runs did not measure {name} over this window. To compute it for all, give "
                "its file with --own-metrics."
            )
    _add_metrics(page, scope)
    if any(len(run.attempts) for run in runs):
        from noctule.analysis.report_gantt import add_gantt_charts  # evalys loads slowly

        add_explorer(page, runs, table, *scope)
        add_gantt_charts(page, runs, scope.window, chosen_window((), zoom, 0), color)
        _add_load(page, runs, scope.window)
        resources.add_section(page, runs, scope.window)
    if table["mean_bounded_slowdown"].notna().any():
        _add_waits(page, runs, scope.window)
        _add_slowdown(page, runs, scope)
    recorded_waits.add_section(page, runs, scope.window)
    for feature in features():
        if feature.section:
            feature.section(page, runs, scope.window)
    _add_inputs(page, runs, table)
    return page


def _scope(
    runs: Sequence[Results], window: Window | None, trim: float | None, tau: float | None
) -> _Scope:
    if window is None and trim is None:
        own = {(run.summary.get("window_start"), run.summary.get("window_end")) for run in runs}
        if len(own) == 1 and None not in (ends := own.pop()):
            window = ends if ends[0] < ends[1] else None  # type: ignore[assignment,operator]
    if tau is None:
        taus = {parse_duration(run.manifest.get("settings", {}).get("tau", TAU)) for run in runs}
        tau = taus.pop() if len(taus) == 1 else TAU
    submissions = (time for run in runs for time in run.jobs["submission_time"].tolist())
    return _Scope(chosen_window(submissions, window, trim or 0), tau)


def _own(run: Results) -> Mapping[str, Any]:
    """The descriptions of the user's metrics that the run's summary holds."""
    return dict(run.manifest.get("own_metrics", {}))


def _comparison(runs: Sequence[Results], scope: _Scope, functions: list[Function]) -> pd.DataFrame:
    known: dict[str, Any] = {}
    for name, about in (pair for run in runs for pair in _own(run).items()):
        if known.setdefault(name, about) != about and name not in described(functions):
            raise InputError(
                f"the runs describe the metric {name} differently; give one definition with "
                "--own-metrics FILE.py."
            )
    rows = []
    for run in runs:
        stored = {key: value for key, value in run.summary.items() if isinstance(value, Real)}
        if not run.was_measured_over(scope.window):
            stored = {k: v for k, v in stored.items() if k in _OF_ANY_WINDOW or k not in METRICS}
            stored = {k: v for k, v in stored.items() if k not in _own(run)}
        in_turn = metrics.non_backfilled_response(run.job_schedule, window=scope.window)
        measured = run.measure(window=scope.window, tau=scope.tau)
        measured = {key: value for key, value in measured.items() if not isinstance(value, dict)}
        if functions:
            measured |= measure(functions, run.jobs, run.nodes, scope.window)
        starved = len(starved_jobs(run, scope.window, measured["p95_wait"]))
        rows.append(stored | measured | {"non_backfilled_response": in_turn, "starved": starved})
    table = pd.DataFrame(rows, index=pd.Index([run.name for run in runs], name="run"))
    return table.astype(dict.fromkeys(_HEADLINE, float))


def _title(runs: Sequence[Results]) -> str:
    names = [as_label(run.name) for run in runs]
    if len(runs) > 3:
        return f"{len(runs)} schedules compared"
    if len(runs) == 3:
        return "{}, {} and {} compared".format(*names)
    return " against ".join(names) if len(runs) == 2 else f"Schedule of {names[0]}"


def _subtitle(runs: Sequence[Results], scope: _Scope) -> str:
    inputs = {
        (run.manifest.get("workload", {}).get("name"), len(run.jobs), run.nodes) for run in runs
    }
    what = ""
    if len(inputs) == 1:
        name, jobs, nodes = inputs.pop()
        what = f"{name}: " * bool(name) + f"{_count(jobs, 'job')} on {_count(nodes, 'node')}. "
    if scope.window is None:
        return f"{what}Measured from the first submission to the last end."
    first, last = format_values(shared_window(runs, scope.window), "s")
    return (
        f"{what}Measured from {first} to {last}: the use of the "
        "machine in that window, and the jobs submitted in it, each followed to its end."
    )


def _add_metrics(page: Report, scope: _Scope) -> None:
    table, shown = page.comparison, page.headline
    several = len(table) > 1
    page.heading("Comparison" if several else "Metrics")
    variance = METRICS["utilization_variance"]
    columns = {
        "run": Metric("Metric"),
        "utilization_variance": variance
        if several and variances_compare(table)
        else variance._replace(better=None),
    }
    caption = (
        "The best value of each row is marked. "
        * (several and page.same_jobs)
        + f"Bounded slowdown is response over run time, with run times of at least {scope.tau:g} s."
        " Plain means mostly tell how tiny jobs fare; area-weighted ones count each node-second"
        " once. At equal utilization, a higher variance means that jobs were packed as they came."
    )
    if scope.window:
        caption += " The makespan is not cut to the window."
    page.table(
        "comparison",
        shown.reset_index(),
        caption,
        columns=columns,
        mark_best=True,
        transpose=True,
        latex=True,
    )
    if page.same_jobs and table["area_weighted_response"].count() > 2:
        caption = (
            "Towards the lower left is better: to the left for tiny jobs, down for large ones."
        )
        with page.figure("tradeoff", caption, size=(7, 3.8)) as ax:
            plot_tradeoff(table.to_dict("index"), ax)


def _add_load(page: Page, runs: Sequence[Results], window: Window | None) -> None:
    page.heading("Utilization and queue")
    first, last = shared_window(runs, window)
    caption = "The share of the nodes that jobs held, and the jobs that waited meanwhile."
    if any(run.kinds and run.kinds.main is not None for run in runs):
        caption += " Where jobs share nodes, it is the share of the cores, if jobs state theirs."
    shown = (first, last) if first < last else None
    with page.figure("utilization", caption, size=(9, 4.8), nrows=2, sharex=True) as (top, bottom):
        plot_utilization(runs, top, window=shown)
        plot_queue(runs, bottom, window=shown)
        top.set_xlabel("")
        if bottom.get_legend():
            bottom.get_legend().remove()
    caption = (
        "How the time divides among levels of utilization. A scheduler that packs well spends "
        "it near empty or near full, and little of it in between."
    )
    with page.figure("utilization-distribution", caption, size=(7, 3.2)) as ax:
        plot_utilization_distribution(runs, ax, window=window)
    if all(run.calendar for run in runs):
        _add_day_and_night(page, runs, window)


def _add_day_and_night(page: Page, runs: Sequence[Results], window: Window | None) -> None:
    rows, columns = [], {}
    for run in runs:
        row: dict[str, Any] = {"run": run.name}
        parts = metrics.utilization_by_day_and_night(
            run.attempt_schedule, run.nodes, clock=run.calendar or 0, window=window
        )
        for part, spread in parts.items():
            row[f"{part}_utilization"], row[f"{part}_variance"] = spread
            columns[f"{part}_utilization"] = Metric(f"Utilization by {part}", "share")
            columns[f"{part}_variance"] = Metric(f"Variance by {part}")
        rows.append(row)
    caption = "The day runs from 08:00 to 20:00 on the workload's clock."
    page.table("day-and-night", pd.DataFrame(rows), caption, columns=columns)


def _add_waits(page: Page, runs: Sequence[Results], window: Window | None) -> None:
    page.heading("Waits")
    caption = "The distribution of waits. The lower a curve, the fewer jobs waited so long."
    with page.figure("waits", caption, size=(7, 3.2)) as ax:
        plot_waits(runs, ax, window=window)
    if len(runs) > 1:
        caption = "Quartiles and median, with whiskers to both ends. The diamond is the mean."
        with page.figure("wait-boxes", caption, size=(7, 0.8 + 0.35 * len(runs))) as ax:
            plot_wait_boxes(runs, ax, window=window)


def _add_slowdown(page: Page, runs: Sequence[Results], scope: _Scope) -> None:
    page.heading("Slowdown by job size")
    window, tau = scope
    caption = "Who pays for a good mean. Each class of jobs reaches up to the next."
    with page.figure("slowdown", caption, size=(9, 3.3), ncols=2) as (left, right):
        plot_slowdown(runs, left, by="size", window=window, tau=tau)
        plot_slowdown(runs, right, by="area", window=window, tau=tau)
        right.set_ylabel("")
        if left.get_legend():
            left.get_legend().remove()
    for by, unit in (("size", "Nodes"), ("area", "Node-seconds")):
        rows = [
            (run.name, *own)
            for run in runs
            for own in SLOWDOWN_BINS[by](run.job_schedule, tau=tau, window=window)
        ]
        frame = pd.DataFrame(
            rows, columns=["run", "from", "below", "jobs", "mean", "median", "max"]
        )
        caption = f"Bounded slowdown by {by}"
        columns = {"from": Metric(f"{unit} from")}
        page.table(f"slowdown-by-{by}", frame, caption, columns=columns, folded=True)


def _add_inputs(page: Page, runs: Sequence[Results], table: pd.DataFrame) -> None:
    page.heading("Jobs and settings")
    counts = table[[key for key in _COUNTS if key in table]].reset_index()
    for key, verb in (("dropped", "Rows dropped"), ("changed", "Rows changed")):
        for reason in dict.fromkeys(reason for run in runs for reason in run.summary.get(key, ())):
            counts[f"{verb}: {reason}"] = [run.summary.get(key, {}).get(reason, 0) for run in runs]
    caption = "Jobs that were killed or reached their limit count in the metrics up to that moment."
    page.table("job-counts", counts, caption, columns={"run": Metric("Count")}, transpose=True)
    settings = pd.DataFrame([_settings(run) for run in runs]).fillna("")
    columns = {str(key): Metric(str(key)) for key in settings} | {"run": Metric("Setting")}
    caption = "The settings of each run"
    page.table("settings", settings, caption, columns=columns, transpose=True, folded=True)


def _settings(run: Results) -> dict[str, str]:
    """Text, and without the folders of the author's machine, since the page will travel."""
    settings: Mapping[str, Any] = run.manifest.get("settings") or {"file": run.path}
    texts = {key: _as_text(value) for key, value in settings.items() if value is not None}
    return {"run": run.name, **texts}


def _as_text(setting: object) -> str:
    if isinstance(setting, list):
        return ", ".join(map(_as_text, setting))
    text = str(setting)
    return Path(text).name if Path(text).is_absolute() else text


def _count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"
