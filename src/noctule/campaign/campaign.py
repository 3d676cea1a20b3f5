"""`Campaign`: many runs from one description, each made once."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from os.path import abspath, expanduser, isfile
from pathlib import Path
from typing import TYPE_CHECKING, Any

import cloudpickle

from noctule.campaign import folder as stored
from noctule.campaign.executors import Executor, make_executor
from noctule.campaign.files_read import are_unchanged
from noctule.campaign.grid import CASE, expand, label_of
from noctule.campaign.identity import Identities, build, file_hash
from noctule.campaign.plan import PlannedRun, Planner
from noctule.campaign.results import result_table
from noctule.campaign.task import Task
from noctule.campaign.windows import KINDS
from noctule.formats.run_folder import MANIFEST, to_json
from noctule.formats.writing import write_csv
from noctule.metrics.labels import METRICS
from noctule.metrics.own import remember
from noctule.model.choices import suggestion
from noctule.model.errors import InputError
from noctule.model.version import VERSION
from noctule.plugin.settings import as_json, duration, one_of, positive_duration
from noctule.simulation.preparation import Progress
from noctule.simulation.sources import search_path

if TYPE_CHECKING:
    from pandas import DataFrame

KEEP = {"runs": "Each run's whole folder.", "summaries": "Only each run's summary."}
_LONGEST_LIMIT = 2_000_000.0
"""Seconds. The system's timers stop a little above it, at 24 days."""


class Campaign:
    """Settings in common, crossed with cases and with a grid.

    Args:
        common: Settings of every run: any that `simulate` takes. `"workload.KEY"` sets a key of
            the recipe.
        grid: Setting -> a list of values, or a dict of labelled values. Every combination is run.
        cases: Label -> settings that go together. Each case is run at every point of the grid.
        split: Measure each run in windows of this duration.
        windows: "continuous" measures them in one replay; "separate" runs each on an empty machine.
        warm_up: A separate window first runs the jobs of this much time before it, unmeasured.
        baseline: What the report compares with: a label, or `{setting: label}`. By default, the
            first case or the first policy.
        metrics: The figures that the report shows.
        time_limit: Stop a run after this much real time.
        keep: "runs" keeps each run's folder; "summaries" saves the disk.
        title: The report's.
        folder: Where relative paths start. By default, the working folder.
    """

    def __init__(
        self,
        common: Mapping[str, Any] | None = None,
        *,
        grid: Mapping[str, Any] | None = None,
        cases: Mapping[str, Mapping[str, Any]] | None = None,
        split: str | float | None = None,
        windows: str | None = None,
        warm_up: str | float | None = None,
        baseline: str | Mapping[str, Any] | None = None,
        metrics: str | Sequence[str] = (),
        time_limit: str | float | None = None,
        keep: str = "runs",
        title: str = "Campaign",
        folder: str | Path = ".",
    ) -> None:
        self._points = expand(*({} if table is None else table for table in (common, grid, cases)))
        self._split: float | None = _option("split", positive_duration, split)
        self._windows = _option("windows", one_of("kind of windows", lambda: KINDS), windows)
        self._warm_up: float = _option("warm_up", duration, warm_up) or 0.0
        if self._windows and not self._split:
            raise InputError('windows has no effect without split; add one, such as split = "4w".')
        if warm_up is not None and self._windows != "separate":
            raise InputError('warm_up has an effect only with windows = "separate"; add that.')
        self._time_limit: float | None = _option("time_limit", positive_duration, time_limit)
        self._keep = _option("keep", one_of("thing to keep", lambda: KEEP), keep)
        self._baseline = self._checked_baseline(baseline)
        self._metrics = _option("metrics", _metric_names, metrics)
        if not any("own_metrics" in point.settings for point in self._points):
            _check_metrics(self._metrics, ())
        self._title, self._folder = str(title), Path(folder).absolute()
        self._source = ""
        self._file: tuple[str, str | None, dict[str, Any]] | None = None

    @classmethod
    def from_file(cls, path: str | Path, **options: Any) -> Campaign:
        """Read a campaign file. `options` are arguments of `Campaign` that replace the file's."""
        from noctule.campaign.file import read_campaign_file

        arguments = read_campaign_file(Path(path)) | options
        with _naming(str(path)):
            campaign = cls(**arguments)
        campaign._source = str(path)
        campaign._file = abspath(path), file_hash(path), as_json(options)
        return campaign

    def plan(self, out: str | Path | None = None) -> list[dict[str, Any]]:
        """Check everything and run nothing. Gives each run's name, its labels and `done`."""
        planned, done = self._plan(None if out is None else Path(out))
        return [{"run": p.name, **p.point.swept, "done": p.name in done} for p in planned]

    def run(
        self,
        out: str | Path,
        *,
        workers: int | None = None,
        dask: Any = None,
        report: bool = True,
        progress: Progress | None = None,
    ) -> DataFrame:
        """Make the runs that `out` lacks, write `results.csv` and the report, and give the results.

        A run that fails raises nothing: see the columns `status` and `error`.

        Args:
            workers: The number of local processes. By default, one for each core.
            dask: The address of a Dask scheduler, or a cluster or client, to run on instead.
            progress: Called with the number of runs that have ended, and of runs to make.
        """
        with closing(make_executor(workers, dask)) as executor:
            return self._run_on(executor, Path(out), report, progress)

    def _run_on(
        self, executor: Executor, out: Path, report: bool, progress: Progress | None
    ) -> DataFrame:
        planned, done = self._plan(out)
        inputs = {path for run in planned for path in run.inputs}
        stored.check_runs(out, {run.name for run in planned} - done, inputs)
        with stored.owning(out, "campaign") as folder:
            index = self._index(planned)
            folder.withdraw()
            folder.write(stored.INDEX, to_json(index))
            missing = {run.name: run for run in planned if run.name not in done}
            self._perform(list(missing.values()), executor, folder, progress or (lambda *_: None))
            columns, rows = result_table(out, index)
            with folder.publishing() as draft:
                write_csv(draft / stored.RESULTS, columns, rows)
            results = _frame(columns, rows)
            if report:
                from noctule.campaign.cost import cpu_hours
                from noctule.campaign.report import write_report

                with folder.publishing() as draft:
                    write_report(results, index, draft, cpu_hours(out))
        return results

    def _plan(self, out: Path | None) -> tuple[list[PlannedRun], set[str]]:
        if out is not None:
            stored.check_kind(out, "campaign")
        self._build, files = build(), Identities()

        def is_done(run: PlannedRun, out: Path) -> bool:
            outcome = stored.read_outcome(out, run.name)
            return (
                (outcome.status, outcome.build) == ("ok", self._build)
                and are_unchanged(outcome.further, outcome.places, run.places, files.of_file)
                and (self._keep != "runs" or (out / "runs" / run.name / MANIFEST).is_file())
            )

        with _naming(self._source):
            planner = Planner(self._folder, self._split, self._windows == "separate", self._warm_up)
            planned = planner.plan(self._points)
            self._own_metrics = planner.own_metrics
            _check_metrics(self._metrics, self._own_metrics)
        return planned, {run.name for run in planned if out and is_done(run, out)}

    def _perform(
        self,
        runs: list[PlannedRun],
        executor: Executor,
        folder: stored.OwnedFolder,
        progress: Progress,
    ) -> None:
        for run in runs:  # a stale outcome must not outlive an interruption
            (folder.path / "runs" / f"{run.name}.json").unlink(missing_ok=True)
        folders, limit = search_path(), self._time_limit and min(self._time_limit, _LONGEST_LIMIT)
        tasks = (
            Task(
                run.name,
                cloudpickle.dumps(run.point.settings),
                run.inputs,
                folders,
                limit,
                folder.scratch / run.name if self._keep == "runs" else None,
                run.folder,
                cut=run.cut,
            )
            for run in runs
        )
        places = {run.name: run.places for run in runs}
        progress(0, len(runs))
        with closing(executor.perform(tasks)) as finished:
            for count, (task, outcome) in enumerate(finished, 1):
                outcome.build = self._build
                outcome.places = places[task.name] if outcome.further else []
                stored.store(folder, task.name, outcome, task.out)
                progress(count, len(runs))

    def _index(self, planned: list[PlannedRun]) -> stored.Index:
        return stored.Index(
            format=stored.FORMAT,
            version=VERSION,
            title=self._title,
            axes=list(planned[0].point.swept),
            baseline=self._baseline,
            metrics=self._metrics,
            split=self._split,
            windows=self._windows or "continuous",
            warm_up=self._warm_up,
            runs=[stored.Entry(run.name, run.point.swept | run.point.fixed) for run in planned],
            own_metrics=self._own_metrics,
            source=self._stored_source(planned),
        )

    def _stored_source(self, planned: list[PlannedRun]) -> stored.Origin | None:
        if self._file is None:
            return None
        file, digest, options = self._file
        inputs = {file: digest} | {path: h for run in planned for path, h in run.inputs.items()}
        named = {str(p.settings.get("workload")) for p in self._points}
        for recipe in (abspath(self._folder / expanduser(name)) for name in named):
            if recipe.lower().endswith(".toml") and recipe not in inputs and isfile(recipe):
                inputs[recipe] = file_hash(recipe)  # a run knows it only by its keys
        in_cwd = any(run.folder not in (None, str(self._folder)) for run in planned)
        return stored.Origin(file, options, inputs, str(Path.cwd()), in_cwd, search_path())

    def _checked_baseline(self, baseline: Any) -> dict[str, Any]:
        first = self._points[0].swept
        axes = {name: list({p.swept[name]: None for p in self._points}) for name in first}
        axes = {name: labels for name, labels in axes.items() if labels[1:] and name != "seed"}
        if baseline is None:
            likely = [n for n in (CASE, "policy", *axes) if n in axes and n != "workload"]
            return {name: first[name] for name in likely[:1]}
        if not isinstance(baseline, Mapping):
            holders = [name for name, labels in axes.items() if label_of(baseline) in labels]
            if len(holders) != 1:
                known = [str(label) for labels in axes.values() for label in labels]
                raise InputError(
                    f"baseline: {baseline!r} is not the value of exactly one swept setting."
                    f"{'' if holders else suggestion(str(baseline), known)} "
                    'Write it as baseline = { policy = "fcfs" }.'
                )
            baseline = {holders[0]: baseline}
        checked = {str(k).replace("-", "_"): label_of(value) for k, value in baseline.items()}
        for name, label in checked.items():
            if name not in axes:
                raise InputError(f"baseline: {name} is not swept.{suggestion(name, axes)}")
            if label not in axes[name]:
                choices = ", ".join(map(str, axes[name][:20]))
                raise InputError(f"baseline: no run has {name} = {label}; choose among {choices}.")
        return checked


def load_campaign(folder: str | Path) -> DataFrame:
    """The results in a campaign's folder, finished or not. Runs yet to be made are `missing`."""
    remember((index := stored.read_index(Path(folder))).own_metrics)
    return _frame(*result_table(Path(folder), index))


def _frame(columns: list[str], rows: list[list[Any]]) -> DataFrame:
    from pandas import DataFrame

    return DataFrame(rows, columns=columns)


def _option(name: str, parse: Callable[[Any], Any], value: Any) -> Any:
    try:
        return None if value is None else parse(value)
    except (ValueError, TypeError) as error:
        raise InputError(f"{name}: {error}{'' if str(error)[-1] in '.?' else '.'}") from None


def _metric_names(value: Any) -> list[str]:
    names = [value] if isinstance(value, str) else [str(name) for name in value]
    return list(dict.fromkeys(names))


def _check_metrics(names: list[str], own: Iterable[str]) -> None:
    known = [*METRICS, *own]
    for name in names:
        if name.endswith(".py"):
            raise InputError(f'metrics: takes names; under [run], write own_metrics = "{name}".')
        if name not in known and "." not in name and (near := suggestion(name, known)):
            raise InputError(f"metrics: there is no figure {name}.{near}")


@contextmanager
def _naming(source: str) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        if not source:
            raise
        raise InputError(f"{source}: {error}") from None
