"""Means and paired differences with Student's 95% intervals, over seeds or windows."""

from collections.abc import Iterator, Mapping, Sequence
from math import nan, sqrt
from typing import Any, Literal

import pandas as pd
from scipy.special import stdtrit

from noctule.metrics.labels import metric
from noctule.model.choices import suggestion
from noctule.model.errors import InputError

CONFIDENCE = 0.95
_ROUNDING = 1e-11
"""Values that differ by less than this share of their size are the same."""

Names = str | Sequence[str]


def means(
    results: pd.DataFrame, metrics: Names, by: Names = (), over: str = "seed"
) -> pd.DataFrame:
    """The mean of each metric in each group of `by`, with its interval over the values of `over`.

    Gives the columns of `by`, then metric, n, mean, low and high. Runs with no value are left out
    of n. There is no interval where n is 1, or where all the runs gave the same value.
    """
    metrics, by = _names(results, metrics), _names(results, by)
    rows = []
    for labels, group in _groups(results, by, over):
        for name in metrics:
            values = group[name].astype(float).dropna()
            rows.append((*labels, name, len(values), *_interval(values, values.abs().max())))
    return pd.DataFrame(rows, columns=[*by, "metric", "n", "mean", "low", "high"])


def paired(
    results: pd.DataFrame,
    metrics: Names,
    baseline: Mapping[str, Any],
    by: Names = (),
    over: str = "seed",
    *,
    better: Literal["lower", "higher"] | None = None,
) -> pd.DataFrame:
    """Each run minus the baseline's run that has the same `by` and `over`.

    Gives the columns of `by` and of `baseline`, then metric, n, difference, low, high, relative
    (the difference as a share of the baseline's mean) and wins (the pairs in which the baseline
    was beaten). `better` is the direction of metrics that Noctule does not know.
    """
    metrics, compared = _names(results, metrics), _names(results, list(baseline))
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
        for name in metrics:
            differences = (group[name].astype(float) - base[name].astype(float)).dropna()
            reference = base[name].astype(float).loc[differences.index]
            size = reference.abs().max()
            mean, low, high = _interval(differences, size)
            sign = {"lower": -1, "higher": 1, None: 0}[better or metric(name).better]
            wins = int((sign * differences > _ROUNDING * size).sum()) if sign else nan
            relative = mean / abs(reference.mean()) if reference.mean() else nan
            rows.append((*labels, name, len(differences), mean, low, high, relative, wins))
    figures = ["metric", "n", "difference", "low", "high", "relative", "wins"]
    return pd.DataFrame(rows, columns=[*by, *compared, *figures])


def _interval(values: "pd.Series[float]", size: float) -> tuple[float, float, float]:
    """Identical runs are one observation, not evidence that nothing varies."""
    n, mean = len(values), float(values.mean())
    if n < 2 or not values.max() - values.min() > _ROUNDING * size:
        return mean, nan, nan
    half = float(stdtrit(n - 1, (1 + CONFIDENCE) / 2) * values.std() / sqrt(n))
    return mean, mean - half, mean + half


def _names(results: pd.DataFrame, names: Names) -> list[str]:
    listed = [names] if isinstance(names, str) else list(dict.fromkeys(names))
    for name in listed:
        if name not in results:
            raise InputError(f"the results have no column {name!r}.{suggestion(name, results)}")  # type: ignore[arg-type]
    return listed


def _groups(
    results: pd.DataFrame, by: list[str], over: str
) -> Iterator[tuple[tuple[Any, ...], pd.DataFrame]]:
    """Each group, in the order of the rows, indexed by `over`."""
    groups: Any = results.groupby(by, sort=False, dropna=False) if by else [((), results)]
    for labels, group in groups:
        indexed = group.set_axis(list(group[over]) if over in group else [0] * len(group))
        if not indexed.index.is_unique:
            raise InputError(
                f"several runs have the same {', '.join([*by, over])}, and would pass for "
                "repetitions; add the setting in which they differ to `by`, or select among them."
            )
        yield labels, indexed
