"""What a campaign's results say: which runs repeat which, and the tables that follow from that."""

import re
from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property
from typing import Any

import pandas as pd

from noctule.campaign.folder import Index
from noctule.campaign.grid import describe
from noctule.campaign.measuring import OUTCOMES_PREFIX
from noctule.campaign.statistics import SAME_JOBS, jobs_of, means, paired
from noctule.campaign.windows import SHORT, WHOLE, WINDOW
from noctule.metrics.labels import METRICS, metric
from noctule.metrics.outcomes import COUNTS, JOB_SET, fates
from noctule.metrics.summary import summarize
from noctule.model.record import Record
from noctule.model.units import format_duration

USUAL_METRICS = ("mean_wait", "mean_bounded_slowdown", "area_weighted_response", "utilization")
_MOST_METRICS = 8
_FEW_REPETITIONS = 5
_MOST_NAMED = 6


class Comparison:
    """The successful runs of a campaign, as repetitions of each combination of settings.

    Attributes:
        runs: One row for each run, finished or not.
        by: The axes other than the seed and the window.
        compared: The axes on which the baseline lies.
        samples: The rows that count in the means.
    """

    def __init__(self, results: pd.DataFrame, index: Index) -> None:
        self.index, self._results = index, results
        self.continuous = bool(index.split) and index.windows == "continuous"
        self.runs = results.drop_duplicates(["run", *index.axes])
        self.by = [axis for axis in index.axes if axis not in ("seed", WINDOW)]
        self.compared = list(index.baseline)
        self.others = [axis for axis in self.by if axis not in self.compared]
        runs = results[results["status"] == "ok"]
        if index.split:
            runs = runs[~runs[SHORT].astype(bool)]
        numbers = [str(name) for name in runs.select_dtypes("number") if runs[name].notna().any()]
        measured = list(dict.fromkeys(name.removeprefix(WHOLE) for name in numbers))
        self.metrics = [
            name for name in index.metrics or _usual(measured, index) if name in measured
        ]
        self.metrics = [name for name in self.metrics if name not in index.axes]
        self.counts = [name for name in COUNTS if name in measured and name not in index.axes]
        self.samples = runs

    @cached_property
    def means(self) -> pd.DataFrame:
        """Each row also has the mean counts of jobs in a run of its combination."""
        table = means(self.samples, self.metrics, self.by)
        counts = means(self.samples, self.counts, self.by)
        for name, rows in counts.groupby("metric", sort=False):
            table[name] = rows["mean"].repeat(len(self.metrics)).to_numpy()
        return table

    @cached_property
    def differences(self) -> pd.DataFrame:
        """Empty without a baseline, or if none of its runs succeeded."""
        baseline = self.index.baseline
        if (
            not baseline
            or not (self.samples[self.compared] == pd.Series(baseline)).all(axis=1).any()
        ):
            return pd.DataFrame()
        table = paired(self.samples, self.metrics, baseline, self.others)
        keys = [*self.by, "metric"]
        both = (
            table[keys]
            .astype(object)
            .merge(self.means.astype(dict.fromkeys(keys, object)), "left", keys)
        )
        return table.join(both[self.counts])

    @cached_property
    def ranks(self) -> pd.DataFrame:
        """In each window, the place of each alternative on the first metric; ties share the best.

        Only windows in which every alternative has a value, for the same jobs, are ranked.
        """
        if not (self.index.split and self.compared and self.ranked_on):
            return pd.DataFrame()
        keys, name = [*self.others, WINDOW], self.ranked_on
        seeds = ["seed"] * ("seed" in self.index.axes)
        rows = self.samples.assign(**{JOB_SET: jobs_of(self.samples)})
        rows = rows.assign(sets=rows.groupby([*keys, *seeds])[JOB_SET].transform("nunique"))
        rows = rows[rows.groupby(keys)["sets"].transform("max") == 1].astype({WINDOW: int})
        table = (
            rows.groupby([*keys, *self.compared], sort=False)[name].mean().dropna().reset_index()
        )
        alternatives = len(self._results[self.compared].drop_duplicates())
        table = table[table.groupby(keys, sort=False)[name].transform("size") == alternatives]
        lower = metric(name).better == "lower"
        places = table.groupby(keys, sort=False)[name].rank(method="min", ascending=lower)
        return table.assign(rank=places.astype(int))

    @property
    def ranked_on(self) -> str | None:
        return next((n for n in self.metrics if metric(n).better and n in self.samples), None)

    def as_records(self) -> dict[str, Any]:
        """The two tables, for `--json`."""
        tables = {"means": self.means, "differences": self.differences}
        return {name: table.to_dict("records") for name, table in tables.items()}

    def cautions(self) -> Iterator[str]:
        results, index = self.runs, self.index
        yield from self._job_cautions()
        if failed := int((results["status"] != "ok").sum()):
            yield (
                f"{failed:,} of {len(results):,} runs did not finish, and are in no mean. Runs "
                "that fail are seldom typical, so the means of the others may be biased."
            )
        if unknown := [name for name in index.metrics if name not in self.metrics]:
            yield f"No run has a figure called {', '.join(unknown)}; results.csv has the names."
        if index.split and (short := results[results[SHORT].astype(bool)]).size:
            yield (
                f"The last window spans less than half of {format_duration(index.split)}. Its "
                f"{len(short):,} runs are in results.csv, but in no mean."
            )
        if index.split and not self.continuous:
            yield (
                "Each window starts on an empty machine and runs until its jobs end. That shortens "
                "waits, and can hide starvation or reverse a ranking: check with "
                'windows = "continuous".'
            )
        yield from self._repetition_cautions()
        texts = [str(text).partition(OUTCOMES_PREFIX)[0].strip() for text in results["warnings"]]
        for count, text in _by_runs(texts)[:6]:
            yield f"In {count:,} of {len(results):,} runs: {text}"

    def _job_cautions(self) -> Iterator[str]:
        if self.means.empty:
            return
        if not self.differences.empty:
            unlike = self.differences[~self.differences[SAME_JOBS]][self.by].drop_duplicates()
            if names := [describe(row) for row in unlike.to_dict("records")]:  # type: ignore[arg-type]
                more = f" and {len(names) - _MOST_NAMED:,} more" * (len(names) > _MOST_NAMED)
                yield (
                    f"{'; '.join(names[:_MOST_NAMED])}{more} completed different jobs from "
                    f"{describe(self.index.baseline)}. Their means are over different jobs, so "
                    "there is no winner, and no difference is given."
                )
        rows = self.means.iloc[:: len(self.metrics)].round(dict.fromkeys(self.counts, 2))
        told = [
            f"{describe({axis: row[axis] for axis in self.by})}: of {row['jobs']:,.10g} jobs in a "
            f"run, {fates(row)}."
            for row in rows.to_dict("records")
            if fates(row)
        ]
        yield from (f"With {text}" for text in told[:_MOST_NAMED])
        if more_rows := told[_MOST_NAMED:]:
            yield f"Jobs were rejected, killed or starved in {len(more_rows):,} more combinations."

    def _repetition_cautions(self) -> Iterator[str]:
        if self.means.empty:
            return
        keys: Any = self.by or [0] * len(self.means)
        groups = self.means.groupby(keys, sort=False)
        sizes, varying = groups["n"].max(), groups["low"].count() > 0
        cure = 'sweep the seed of a recipe, or cut a log into windows with split = "4w"'
        if self.continuous:
            cure = "sweep the seed; only a mean over jobs or time has an interval over windows"
        if identical := int(((sizes > 1) & ~varying).sum()):
            yield (
                f"In {identical:,} of {len(sizes):,} combinations every repetition gave the same "
                f"figures. Those count as one run, and have no interval. To get one, {cure}."
            )
        elif sizes.max() == 1:
            yield f"Each figure comes from one run, so it has no interval. To get one, {cure}."
        elif sizes.max() < _FEW_REPETITIONS:
            yield f"The intervals rest on only {sizes.max()} repetitions: take them as rough."


def _usual(measured: list[Any], index: Index) -> list[str]:
    """The usual four, all of the user's own, then the figures of the features in use."""
    always = summarize(Record(1))
    further = [n for n in measured if n in METRICS and METRICS[n].better and n not in always]
    first = [*USUAL_METRICS, *index.own_metrics]
    return [*first, *further][: max(_MOST_METRICS, len(first))]


def _by_runs(texts: list[str]) -> list[tuple[int, str]]:
    """The sentences that the same runs share, with the number of those runs; most runs first.

    >>> _by_runs(["Few jobs. Add some. It is late.", "Few jobs. Add some.", ""])
    [(2, 'Few jobs. Add some.'), (1, 'It is late.')]
    """
    runs: dict[str, set[int]] = defaultdict(set)
    for at, text in enumerate(texts):
        for sentence in filter(None, re.split(r"(?<=\.) (?=[A-Z\d])", text)):
            runs[sentence].add(at)
    shared: dict[frozenset[int], list[str]] = defaultdict(list)
    for sentence, its in runs.items():
        shared[frozenset(its)].append(sentence)
    return [(len(its), " ".join(shared[its])) for its in sorted(shared, key=len, reverse=True)]
