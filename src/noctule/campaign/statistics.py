"""Means and paired differences with Student's 95% intervals, over seeds or windows."""

from collections.abc import Iterator, Mapping, Sequence
from math import exp, log, nan, sqrt
from typing import Any, Literal, NamedTuple

import pandas as pd
from scipy.special import stdtrit

from noctule.campaign.windows import SHORT, WHOLE, WINDOW
from noctule.metrics.labels import metric
from noctule.metrics.outcomes import COUNTS, JOB_SET
from noctule.model.choices import suggestion
from noctule.model.errors import InputError

CONFIDENCE = 0.95
SAME_JOBS = "same_jobs"
_ROUNDING = 1e-11
"""Values that differ by less than this share of their size are the same."""
_WEIGHTS = {
    **dict.fromkeys(("mean_wait", "mean_response", "mean_bounded_slowdown"), "jobs_in_window"),
    **dict.fromkeys(("area_weighted_response", "weighted_slowdown"), "area_in_window"),
    **dict.fromkeys(("utilization", "useful_utilization"), "window_end - window_start"),
}
"""With these, the mean over the windows of a replay is the figure of the whole replay."""
_TOTALS = dict.fromkeys(COUNTS, "sum") | dict.fromkeys(("max_wait", "max_response"), "max")

Names = str | Sequence[str]


class _Sample(NamedTuple):
    """A value and a weight for each repetition."""

    values: "pd.Series[float]"
    weights: "pd.Series[float]"

    @property
    def mean(self) -> float:
        total = self.weights.sum()
        return float((self.values * self.weights).sum() / total) if total else nan

    @property
    def errors(self) -> "pd.Series[float]":
        """What each repetition adds to the error of the mean."""
        return (self.values - self.mean) * self.weights / self.weights.sum()


def means(
    results: pd.DataFrame, metrics: Names, by: Names = (), over: str | None = None
) -> pd.DataFrame:
    """The mean of each metric in each group of `by`, with its interval over the values of `over`.

    Gives the columns of `by`, then metric, n, mean, low and high. Runs with no value are left out
    of n. There is no interval where n is 1, or where all the runs gave the same value. By default
    `over` is the window of a split campaign, and else the seed.
    """
    metrics, by = _names(results, metrics, WHOLE), _names(results, by)
    rows = []
    for labels, group in _groups(results, by, over):
        for name in metrics:
            mean = (sample := _sample(group, name)).mean
            low, high = _interval(mean, sample.errors, sample.values.abs().max())
            rows.append((*labels, name, len(sample.values), mean, low, high))
    return pd.DataFrame(rows, columns=[*by, "metric", "n", "mean", "low", "high"])


def paired(
    results: pd.DataFrame,
    metrics: Names,
    baseline: Mapping[str, Any],
    by: Names = (),
    over: str | None = None,
    *,
    better: Literal["lower", "higher"] | None = None,
) -> pd.DataFrame:
    """Each run minus the baseline's run that has the same `by` and `over`.

    Gives the columns of `by` and of `baseline`, then metric, n, difference, low, high, relative
    (the difference as a share of the baseline's mean), wins (the pairs in which the baseline was
    beaten), same_jobs, and the ratio of the two means with ratio_low and ratio_high.
    Where a pair completed different jobs, same_jobs is False and only
    counts of jobs have a difference. `better` is the direction of metrics that Noctule does not
    know.
    """
    metrics, compared = _names(results, metrics, WHOLE), _names(results, list(baseline))
    by = [name for name in _names(results, by) if name not in compared]
    wanted = tuple(baseline.values())
    groups = dict(_groups(results, [*by, *compared], over))
    if not any(labels[len(by) :] == wanted for labels in groups):
        raise InputError(f"no run has {dict(baseline)}; choose a baseline among the results.")
    rows = []
    for labels, group in groups.items():
        base = groups.get((*labels[: len(by)], *wanted))
        if base is None or base is group:
            continue
        marks = pd.concat([jobs_of(group), jobs_of(base)], axis=1, join="inner")
        same = bool((marks.iloc[:, 0] == marks.iloc[:, 1]).all())
        for name in metrics:
            own, reference = (_sample(side, name) for side in _partners(group, base, name))
            differences = (own.values - reference.values).dropna()
            size, mean = reference.values.abs().max(), own.mean - reference.mean
            low, high = _interval(mean, own.errors.sub(reference.errors, fill_value=0), size)
            sign = {"lower": -1, "higher": 1, None: 0}[better or metric(name).better]
            wins = int((sign * differences > _ROUNDING * size).sum()) if sign else nan
            relative = mean / abs(reference.mean) if reference.mean else nan
            found = (mean, low, high, relative, wins) if same or name in COUNTS else (nan,) * 5
            ratio = _ratio(own, reference) if same or name in COUNTS else (nan,) * 3
            rows.append((*labels, name, len(differences), *found, same, *ratio))
    figures = ["metric", "n", "difference", "low", "high", "relative", "wins", SAME_JOBS]
    return pd.DataFrame(
        rows, columns=[*by, *compared, *figures, "ratio", "ratio_low", "ratio_high"]
    )


def repetitions(
    results: pd.DataFrame, name: str, by: Names, over: str | None
) -> dict[tuple[Any, ...], "pd.Series[float]"]:
    """For each group of `by`, the values that `means` averages."""
    _names(results, name, WHOLE)
    groups = _groups(results, _names(results, by), over)
    return {labels: _sample(group, name).values for labels, group in groups}


def alike(
    results: pd.DataFrame, by: list[str], within: list[str], over: str | None
) -> set[tuple[Any, ...]]:
    """The values of `within` at which all groups have the same repetitions, with the same jobs."""
    marks: dict[tuple[Any, ...], list[dict[Any, str]]] = {}
    for labels, group in _groups(results, by, over):
        key = tuple(labels[by.index(name)] for name in within)
        marks.setdefault(key, []).extend([jobs_of(group).to_dict()] if len(group) else [])
    return {key for key, own in marks.items() if all(each == own[0] for each in own)}


def jobs_of(results: pd.DataFrame) -> "pd.Series[str]":
    """For each row, a mark of the jobs that its run completed; by counts where it has none."""
    known = [JOB_SET] if JOB_SET in results else [n for n in COUNTS[:-1] if n in results]
    marks = [str(row) for row in results[known].to_numpy().tolist()]
    return pd.Series(marks, index=results.index, dtype=object)


def _is_one_replay(group: pd.DataFrame) -> bool:
    """Whether the rows are the windows of continuous replays."""
    return WINDOW in group.index.names and bool(group.get(WHOLE + "jobs", pd.Series()).any())


def _partners(one: pd.DataFrame, other: pd.DataFrame, name: str) -> list[pd.DataFrame]:
    """The runs of each side that have a partner. A replay stays whole, whatever its windows."""
    if _is_one_replay(one) or _is_one_replay(other):
        seeds = [side.index.get_level_values("seed") for side in (one, other)]
        return [one[seeds[0].isin(seeds[1])], other[seeds[1].isin(seeds[0])]]
    shared = one[_column(one, name)].dropna().index
    shared = shared.intersection(other[_column(other, name)].dropna().index)
    return [one.loc[shared], other.loc[shared]]


def _sample(group: pd.DataFrame, name: str) -> _Sample:
    if group.index.nlevels == 1:
        values = group[_column(group, name)].astype(float).dropna()
        return _Sample(values, pd.Series(1.0, values.index))
    weights: Any = 1.0
    if not _is_one_replay(group):
        values = group[_column(group, name)].astype(float)
    elif name in _WEIGHTS:
        values, weights = group[name].astype(float), group.eval(_WEIGHTS[name], engine="python")
        weights = weights.astype(float) / weights.groupby(level="seed").transform("sum")
    else:  # not a mean, so each replay gives one value
        whole = name not in _TOTALS and WHOLE + name in group
        seeds = group[WHOLE * whole + name].astype(float).groupby(level="seed", sort=False)
        values = seeds.agg(_TOTALS.get(name, "mean"))
    table = pd.DataFrame({"sum": values * weights, "weight": weights}).dropna()
    if table.index.nlevels > 1:  # the seeds of a window share its jobs, so they count as one
        table = table.groupby(level=0, sort=False).sum()
        table = table[table["weight"] > 0]
    weights = table["weight"] if _is_one_replay(group) else table["weight"] ** 0
    return _Sample(table["sum"] / table["weight"], weights)


def _ratio(own: _Sample, reference: _Sample) -> tuple[float, float, float]:
    """The interval is the delta method's for the logarithm, so it inverts with the ratio."""
    if not (own.mean > 0 and reference.mean > 0):
        return (0.0 if own.mean == 0 < reference.mean else nan), nan, nan
    errors = (own.errors / own.mean).sub(reference.errors / reference.mean, fill_value=0)
    low, high = _interval(log(ratio := own.mean / reference.mean), errors, 1.0)
    return ratio, exp(low), exp(high)


def _interval(mean: float, errors: "pd.Series[float]", size: float) -> tuple[float, float]:
    """Identical runs are one observation, not evidence that nothing varies."""
    if (n := len(errors)) < 2 or not n * (errors.max() - errors.min()) > _ROUNDING * size:
        return nan, nan
    half = float(stdtrit(n - 1, (1 + CONFIDENCE) / 2) * sqrt((errors**2).sum() * n / (n - 1)))
    return mean - half, mean + half


def _column(results: pd.DataFrame, name: str) -> str:
    return name if name in results else WHOLE + name


def listed(names: Names) -> list[str]:
    return [names] if isinstance(names, str) else list(names)


def _names(results: pd.DataFrame, names: Names, prefix: str = "") -> list[str]:
    distinct = list(dict.fromkeys(listed(names)))
    for name in distinct:
        if name not in results and prefix + name not in results:
            raise InputError(f"the results have no column {name!r}.{suggestion(name, results)}")  # type: ignore[arg-type]
    return distinct


def _groups(
    results: pd.DataFrame, by: list[str], over: str | None
) -> Iterator[tuple[tuple[Any, ...], pd.DataFrame]]:
    """Each group, in the order of the rows, indexed by `over`, then by its seed or its window."""
    split = WINDOW in results and WINDOW not in by
    keys = [over or (WINDOW if split else "seed")]
    if split:
        keys = list(dict.fromkeys([*keys, WINDOW, "seed"]))
        if SHORT in results:
            results = results[~results[SHORT].eq(True)]
    groups: Any = results.groupby(by, sort=False, dropna=False) if by else [((), results)]
    for labels, group in groups:
        group = group[group["status"] == "ok"] if "status" in group else group
        levels = pd.DataFrame(
            {key: group[key].fillna(0) if key in group else 0 for key in keys}, index=group.index
        )
        indexed = group.set_axis(levels.set_index(keys).index)
        if not indexed.index.is_unique:
            named = dict.fromkeys([*by, keys[0], *(key for key in keys if key in group)])
            raise InputError(
                f"several runs have the same {', '.join(named)}, and would pass for "
                "repetitions; add the setting in which they differ to `by`, or select among them."
            )
        yield labels, indexed
