"""The metrics of several runs, measured alike, in one table."""

from collections.abc import Mapping, Sequence
from numbers import Real
from typing import Any, NamedTuple

import pandas as pd

from noctule import metrics
from noctule.analysis.cautions import starved_jobs
from noctule.charts.loading import Sources, load_all
from noctule.charts.page import Page
from noctule.charts.results import Results, common_tau
from noctule.metrics.labels import METRICS, OWN, metric
from noctule.metrics.outcomes import COUNTS
from noctule.metrics.own import Function, described, measure
from noctule.metrics.schedule import Window, chosen_window
from noctule.model.errors import InputError
from noctule.plugin.own_metrics import load_metrics
from noctule.simulation.catalogue import features

HEADLINE = (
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
_OF_ANY_WINDOW = {"nodes", "jobs_without_limit"}.union(*(each.windowless for each in features()))


class Scope(NamedTuple):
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
        return self.comparison[list(dict.fromkeys([*HEADLINE, *ranked, *COUNTS]))]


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
    return comparison_of(runs, scope_of(runs, window, trim, tau), load_metrics(own_metrics))


def scope_of(
    runs: Sequence[Results], window: Window | None, trim: float | None, tau: float | None
) -> Scope:
    if window is None and trim is None:
        own = {(run.summary.get("window_start"), run.summary.get("window_end")) for run in runs}
        if len(own) == 1 and None not in (ends := own.pop()):
            window = ends if ends[0] < ends[1] else None  # type: ignore[assignment,operator]
    tau = common_tau(runs) if tau is None else tau
    submissions = (time for run in runs for time in run.jobs["submission_time"].tolist())
    return Scope(chosen_window(submissions, window, trim or 0), tau)


def own_metrics_of(run: Results) -> Mapping[str, Any]:
    """The descriptions of the user's metrics that the run's summary holds."""
    return dict(run.manifest.get("own_metrics", {}))


def comparison_of(runs: Sequence[Results], scope: Scope, functions: list[Function]) -> pd.DataFrame:
    known: dict[str, Any] = {}
    for name, about in (pair for run in runs for pair in own_metrics_of(run).items()):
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
            stored = {k: v for k, v in stored.items() if k not in own_metrics_of(run)}
        in_turn = metrics.non_backfilled_response(run.job_schedule, window=scope.window)
        measured = run.measure(window=scope.window, tau=scope.tau)
        measured = {key: value for key, value in measured.items() if not isinstance(value, dict)}
        if functions:
            measured |= measure(functions, run.jobs, run.nodes, scope.window)
        starved = len(starved_jobs(run, scope.window, measured["p95_wait"]))
        rows.append(stored | measured | {"non_backfilled_response": in_turn, "starved": starved})
    table = pd.DataFrame(rows, index=pd.Index([run.name for run in runs], name="run"))
    return table.astype(dict.fromkeys(HEADLINE, float))
