"""`Tuning`: search settings on the earlier part of a log, and judge them on the later part.

The search keeps no state of its own. Its sampler is seeded, so a second call proposes the same
trials, and their campaign makes only the runs that are missing or stale.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import optuna
import pandas as pd
from optuna.trial import FrozenTrial, TrialState

from noctule.campaign import folder as stored
from noctule.campaign.campaign import Campaign
from noctule.campaign.comparison import USUAL_METRICS
from noctule.campaign.executors import Executor, make_executor
from noctule.campaign.file import read_campaign_file
from noctule.campaign.grid import CASE, expand
from noctule.campaign.plan import Planner
from noctule.campaign.statistics import jobs_of, listed, means
from noctule.campaign.windows import CHOOSES_JOBS
from noctule.charts.page import write_frame
from noctule.learn.search import Constraint, Space, directions_of
from noctule.model.choices import suggestion
from noctule.model.errors import InputError, SimulationError, as_input_error
from noctule.plugin.settings import count, share_or_percent

UNTUNED = "untuned"
TRIALS, HELD_OUT = "trials", "held-out"
_KEYS = ("search", "objectives", "constraints", "trials", "batch", "train")
_MOST_JUDGED = 5
_WINDOWS = 8
_ALL_TIME = 1e12


class Tuned(NamedTuple):
    """
    Attributes:
        trials: The baseline and each trial, with its point and its figures on the earlier part.
        best: The label of each trial that was chosen -> its settings.
        held_out: The results of the campaign that runs those and the baseline on the later part.
        warnings: What to know before trusting them.
    """

    trials: pd.DataFrame
    best: dict[str, dict[str, Any]]
    held_out: pd.DataFrame
    warnings: list[str]


class Tuning:
    """A search by Optuna's TPE sampler. `options` are further arguments of `Campaign`.

    Args:
        common: The settings of every run, and alone those of the untuned baseline.
        search: Setting -> a list of choices, `"1..8"`, or a dict of `low`, `high` and `log`.
        objectives: One figure or several; or figure -> "lower" or "higher".
        constraints: Such as `"max_wait <= 2d"`.
        batch: Trials that are proposed, and can run, at once.
        train: The share of the time of submissions on which to search.
        grid: Each trial is judged by its mean over this grid, such as seeds.
    """

    def __init__(
        self,
        common: Mapping[str, Any] | None = None,
        *,
        search: Mapping[str, Any] | None = None,
        objectives: str | Sequence[str] | Mapping[str, str] = "area_weighted_response",
        constraints: str | Sequence[str] = (),
        trials: int = 48,
        batch: int = 8,
        train: float | str = 0.5,
        grid: Mapping[str, Any] | None = None,
        folder: str | Path = ".",
        **options: Any,
    ) -> None:
        self._space = Space(search, common or {})
        self._directions = directions_of(objectives)
        self._constraints = list(map(Constraint.parse, listed(constraints)))
        with as_input_error("trials and batch"):
            self._trials, self._batch = count(trials), count(batch)
        with as_input_error("train"):
            self._train = share_or_percent(train)
        if self._train in (0, 1):
            raise InputError("train: give a share between 0 and 1, so that both parts have jobs.")
        for name in (*self._space.ranges, *(grid or ())):
            if name.partition(".")[0] in CHOOSES_JOBS:
                raise InputError(
                    f"{name} chooses the jobs, which all trials share; set it in [run]."
                )
        for name in {"cases", "baseline"} & options.keys():
            raise InputError(f"a tuning has no {name}: its baseline is [run] alone; leave it out.")
        figures = [*self._directions, *(each.figure for each in self._constraints)]
        self._figures = list(dict.fromkeys(figures))
        self._options = {"grid": grid, "folder": Path(folder).absolute(), **options}

    @classmethod
    def from_file(cls, path: str | Path) -> "Tuning":
        """Read a campaign file with a `[search]` table."""
        arguments = read_campaign_file(Path(path), _KEYS)
        with as_input_error(path):
            return cls(**arguments)

    def run(
        self,
        out: str | Path,
        *,
        workers: int | None = None,
        dask: Any = None,
        progress: Callable[[int, int], object] | None = None,
    ) -> Tuned:
        """Search, or go on searching, in the folder `out`. `progress` counts the trials."""
        out, (cut, end) = Path(out), self._period()
        corners = self._space.corners()
        if self._trials < len(corners):
            raise InputError(f"trials: give {len(corners)} at least, to try each choice once.")
        self._check(corners, cut)
        with stored.owning(out, "tuning") as folder, closing(make_executor(workers, dask)) as pool:
            folder.withdraw()
            study, table = self._search(corners, cut, pool, out / TRIALS, progress)
            best = {_label(t): self._space.settings(t.params) for t in _front(study)}
            table["chosen"] = table["trial"].isin(best)
            with folder.publishing() as draft:
                write_frame(draft / "trials.csv", table)
            if not best:
                raise SimulationError(
                    "no trial met the constraints and completed the same jobs as the baseline; see "
                    f"{out / 'trials.csv'}, then loosen them or widen the ranges."
                )
            shown = [*self._figures, *self._options.get("metrics", (*USUAL_METRICS, "max_wait"))]
            options = {"split": (end - cut) / _WINDOWS * (1 + 1e-9), **self._options}
            judged = self._campaign(best, {"since": cut}, options | {"metrics": shown})
            held_out = judged._run_on(pool, out / HELD_OUT, True, None)
        return Tuned(table, best, held_out, list(self._warnings(table, held_out)))

    def _period(self) -> tuple[float, float]:
        """Where the later part begins, and its last submission, in the log's own time."""
        planner = Planner(self._options["folder"], _ALL_TIME, False, 0.0)
        cut = planner.plan(expand(self._space.common, {}, {}))[0].cut
        assert cut
        if cut.last_submission <= cut.start:
            raise InputError("all jobs arrive at once, so no later part is left to judge on.")
        return cut.start + self._train * (cut.last_submission - cut.start), cut.last_submission

    def _check(self, corners: list[dict[str, Any]], until: float) -> None:
        cases = {str(n): self._space.settings(point) for n, point in enumerate(corners, 1)}
        planned, _ = self._trials_campaign(cases, until)._plan(None)
        used = {
            name for run in planned if run.point.swept[CASE] in cases for name in run.point.settings
        }
        for name in cases["1"].keys() - used:
            raise InputError(f"{name} has no effect in any trial; leave it out of [search].")

    def _trials_campaign(self, cases: Mapping[str, Mapping[str, Any]], until: float) -> Campaign:
        kept = {name: self._options.get(name) for name in ("grid", "folder", "time_limit")}
        options = kept | {"metrics": self._figures, "keep": "summaries"}
        return self._campaign(cases, {"until": until}, options)

    def _campaign(
        self, cases: Mapping[str, Mapping[str, Any]], period: dict[str, float], options: Any
    ) -> Campaign:
        campaign = Campaign(self._space.common | period, cases={UNTUNED: {}, **cases}, **options)
        drawn = frozenset(self._space.ranges)
        campaign._points = [replace(point, drawn=drawn) for point in campaign._points]
        return campaign

    def _search(
        self,
        corners: list[dict[str, Any]],
        until: float,
        pool: Executor,
        out: Path,
        progress: Callable[[int, int], object] | None,
    ) -> tuple[optuna.Study, pd.DataFrame]:
        optuna.logging.set_verbosity(optuna.logging.WARNING)
        goals: list[Any] = [
            "minimize" if way == "lower" else "maximize" for way in self._directions.values()
        ]
        study = optuna.create_study(directions=goals, sampler=optuna.samplers.TPESampler(seed=0))
        for point in corners:
            study.enqueue_trial(point)
        cases: dict[str, dict[str, Any]] = {}
        rows: dict[str, dict[str, Any]] = {}
        while (left := self._trials - len(cases)) > 0:
            size = min(self._batch, left) if cases else len(corners)
            asked = [study.ask(self._space.ranges) for _ in range(size)]
            cases |= {_label(trial): self._space.settings(trial.params) for trial in asked}
            results = self._trials_campaign(cases, until)._run_on(pool, out, False, None)
            baseline = self._checked_baseline(results, out)
            rows[UNTUNED] = self._row(baseline, baseline)
            for trial in asked:
                runs = results[results[CASE] == _label(trial)]
                rows[_label(trial)] = trial.params | (row := self._row(runs, baseline))
                if row["error"]:
                    study.tell(trial, state=TrialState.FAIL)
                else:
                    for at, excess in enumerate([float(not row["same_jobs"]), *self._excess(row)]):
                        trial.set_constraint(str(at), excess)
                    study.tell(trial, [row[name] for name in self._directions])
            if progress:
                progress(len(cases), self._trials)
        table = pd.DataFrame([{"trial": label, **row} for label, row in rows.items()])
        return study, table[list(dict.fromkeys(["trial", *self._space.ranges, *table.columns]))]

    def _checked_baseline(self, results: pd.DataFrame, out: Path) -> pd.DataFrame:
        baseline = results[results[CASE] == UNTUNED]
        for error in baseline["error"][baseline["status"] != "ok"]:
            raise SimulationError(f"the untuned baseline did not run ({error}); see {out}.")
        for name in self._figures:
            if name not in results:
                raise InputError(
                    f"the runs have no figure {name}.{suggestion(name, map(str, results))}"
                )
        return baseline

    def _row(self, runs: pd.DataFrame, baseline: pd.DataFrame) -> dict[str, Any]:
        """A trial that rejects or kills other jobs could win by that alone."""
        figures = runs[self._figures].astype(float).mean(skipna=False)
        errors = [*runs["error"][runs["status"] != "ok"]]
        errors += [f"{name} has no value" for name in figures.index[figures.isna()]]
        row: dict[str, Any] = {str(name): float(value) for name, value in figures.items()}
        same = list(jobs_of(runs)) == list(jobs_of(baseline))
        met = all(excess <= 0 for excess in self._excess(row))
        return row | {"same_jobs": same, "constraints_met": met, "error": next(iter(errors), "")}

    def _excess(self, figures: Mapping[str, float]) -> list[float]:
        return [each.excess(figures[each.figure]) for each in self._constraints]

    def _warnings(self, table: pd.DataFrame, held_out: pd.DataFrame) -> Iterator[str]:
        for rows, what in (
            (table["error"] != "", "failed"),
            (
                (table["error"] == "") & ~table["same_jobs"],
                "completed other jobs than the baseline",
            ),
        ):
            if rows.any():
                yield f"{rows.sum()} of the trials {what}, and could not be chosen."
        whole = means(held_out, self._figures, CASE)
        for label, own in whole.groupby(CASE, sort=False):
            figures = dict(zip(own["metric"], own["mean"], strict=True))
            for each in self._constraints if label != UNTUNED else ():
                if each.excess(figures[each.figure]) > 0:
                    yield f"On the later part, {label} breaks the constraint on {each.figure}."


def _label(trial: optuna.Trial | FrozenTrial) -> str:
    return f"trial {trial.number + 1}"


def _front(study: optuna.Study) -> list[FrozenTrial]:
    """Of the allowed trials that no other beats on every objective, a few from end to end."""
    allowed = [trial for trial in study.best_trials if max(trial.constraints.values()) <= 0]
    distinct = {tuple(trial.values): trial for trial in reversed(allowed)}
    front = [distinct[values] for values in sorted(distinct)]
    if len(front) <= _MOST_JUDGED:
        return front
    return [front[round(at * (len(front) - 1) / (_MOST_JUDGED - 1))] for at in range(_MOST_JUDGED)]
