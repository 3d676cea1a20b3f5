"""What a campaign's results say: which runs repeat which, and the tables that follow from that."""

from collections.abc import Iterator
from functools import cached_property
from typing import Any

import pandas as pd

from noctule.campaign.folder import Index
from noctule.campaign.statistics import means, paired
from noctule.campaign.windows import SHORT, WINDOW
from noctule.metrics.labels import METRICS, metric
from noctule.metrics.summary import summarize
from noctule.model.record import Record
from noctule.model.units import format_duration

USUAL_METRICS = ("mean_wait", "mean_bounded_slowdown", "area_weighted_response", "utilization")
_MOST_METRICS = 8
_FEW_REPETITIONS = 5


class Comparison:
    """The successful runs of a campaign, as repetitions of each combination of settings.

    Attributes:
        over: The axis along which runs repeat: the window if the log was split, else the seed.
        by: The other axes.
        compared: The axes on which the baseline lies.
        samples: One row for each combination and repetition.
    """

    def __init__(self, results: pd.DataFrame, index: Index) -> None:
        self.index, self._results = index, results
        self.over = WINDOW if index.split else "seed"
        self.by = [axis for axis in index.axes if axis not in ("seed", WINDOW)]
        self.compared = list(index.baseline)
        self.others = [axis for axis in self.by if axis not in self.compared]
        runs = results[results["status"] == "ok"]
        if index.split:
            runs = runs[~runs[SHORT].astype(bool)]
        measured = [name for name in runs.select_dtypes("number") if runs[name].notna().any()]
        self.metrics = [name for name in index.metrics or _usual(measured) if name in measured]
        self.metrics = [name for name in self.metrics if name not in index.axes]
        keys = [axis for axis in (*self.by, self.over) if axis in index.axes]
        self.samples = runs[[*keys, *self.metrics]]
        if index.split and "seed" in index.axes:
            # The seeds of one window share its jobs, so together they are one observation.
            self.samples = self.samples.groupby(keys, sort=False, as_index=False).mean()

    @cached_property
    def means(self) -> pd.DataFrame:
        return means(self.samples, self.metrics, self.by, self.over)

    @cached_property
    def differences(self) -> pd.DataFrame:
        """Empty without a baseline, or if none of its runs succeeded."""
        baseline = self.index.baseline
        if (
            not baseline
            or not (self.samples[self.compared] == pd.Series(baseline)).all(axis=1).any()
        ):
            return pd.DataFrame()
        return paired(self.samples, self.metrics, baseline, self.others, self.over)

    @cached_property
    def ranks(self) -> pd.DataFrame:
        """In each window, the place of each alternative on the first metric; ties share the best.

        Only windows in which every alternative has a value are ranked.
        """
        if not (self.index.split and self.compared and self.ranked_on):
            return pd.DataFrame()
        keys, name = [*self.others, WINDOW], self.ranked_on
        table = self.samples[[*keys, *self.compared, name]].dropna(subset=[name])
        alternatives = len(self._results[self.compared].drop_duplicates())
        table = table[table.groupby(keys, sort=False)[name].transform("size") == alternatives]
        lower = metric(name).better == "lower"
        places = table.groupby(keys, sort=False)[name].rank(method="min", ascending=lower)
        return table.assign(rank=places.astype(int))

    @property
    def ranked_on(self) -> str | None:
        return next((name for name in self.metrics if metric(name).better), None)

    def cautions(self) -> Iterator[str]:
        results, index = self._results, self.index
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
        yield from self._repetition_cautions()
        for text, count in results["warnings"].value_counts().head(6).items():
            if text:
                yield f"In {count:,} of {len(results):,} runs: {text}"

    def _repetition_cautions(self) -> Iterator[str]:
        if self.means.empty:
            return
        keys: Any = self.by or [0] * len(self.means)
        groups = self.means.groupby(keys, sort=False)
        sizes, varying = groups["n"].max(), groups["low"].count() > 0
        cure = 'sweep the seed of a recipe, or cut a log into windows with split = "4w"'
        if identical := int(((sizes > 1) & ~varying).sum()):
            yield (
                f"In {identical:,} of {len(sizes):,} combinations every repetition gave the same "
                f"figures. Those count as one run, and have no interval. To get one, {cure}."
            )
        elif sizes.max() == 1:
            yield f"Each figure comes from one run, so it has no interval. To get one, {cure}."
        elif sizes.max() < _FEW_REPETITIONS:
            yield f"The intervals rest on only {sizes.max()} repetitions: take them as rough."


def _usual(measured: list[Any]) -> list[str]:
    """The usual four, then the figures of the features in use."""
    always = summarize(Record(1))
    further = [n for n in measured if n in METRICS and METRICS[n].better and n not in always]
    return [*USUAL_METRICS, *further][:_MOST_METRICS]
