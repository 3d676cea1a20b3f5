"""Means and differences as people read them: a column for each metric, and the best marked."""

from math import isclose
from typing import Any

import pandas as pd

from noctule.campaign.statistics import SAME_JOBS, alike
from noctule.charts.page import best_value
from noctule.metrics.labels import metric
from noctule.metrics.numbers import common_unit, format_count, with_interval
from noctule.metrics.outcomes import COUNTS

_IF_ANY = ("timed_out", "failed")


def readable(table: pd.DataFrame, by: list[str]) -> pd.DataFrame:
    """`means` or `paired` with one row for each combination, and a column for each metric.

    The counts of jobs follow: those that reached their limit or failed only if there are some.
    """
    counts = [n for n in COUNTS if n in table and (n not in _IF_ANY or table[n].any())]
    value = "difference" if "difference" in table else "mean"
    columns: dict[str, tuple[float, str]] = {}
    for name in dict.fromkeys(table["metric"]):
        label, unit, _ = metric(name)
        size, unit = common_unit(table.loc[table["metric"] == name, value], unit)
        unit = "points" if (unit, value) == ("%", "difference") else unit
        title = f"{label} ({unit})" if unit else label
        taken = title in (*by, "n", *(other for _, other in columns.values()))
        columns[name] = size, f"{title}, {name}" if taken else title
    rows: dict[tuple[Any, ...], dict[str, Any]] = {}
    tallies = {}
    for entry in table.to_dict("records"):
        labels = {name: entry[name] for name in by}
        row = rows.setdefault(tuple(labels.values()), {**labels, "n": 0})
        row["n"] = max(row["n"], entry["n"])
        (size, title), half = columns[entry["metric"]], (entry["high"] - entry["low"]) / 2
        text = with_interval(entry[value] / size, half / size, sign=value == "difference")
        if metric(entry["metric"]).unit == "count" and text and not half > 0:
            text = format_count(entry[value])
        if pd.notna(entry.get("relative")):
            text += f" ({entry['relative']:+.1%})".replace("-", "\N{MINUS SIGN}")
        row[title] = text or ("" if entry.get(SAME_JOBS, True) else "different jobs")
        tallies[tuple(labels.values())] = {metric(n).label: format_count(entry[n]) for n in counts}
    return pd.DataFrame(
        [row | {k: v for k, v in tallies[key].items() if k not in row} for key, row in rows.items()]
    )


def best_cells(
    results: pd.DataFrame,
    table: pd.DataFrame,
    by: list[str],
    within: list[str],
    over: str | None = None,
) -> set[tuple[int, int]]:
    """The row and the column, in `readable(table, by)`, of each best mean among its rivals."""
    cells, each = set(), table["metric"].nunique()
    comparable = alike(results, by, within, over)
    for (*labels, name), rivals in table.groupby([*within, "metric"], sort=False, dropna=False):
        best = best_value(rivals["mean"], metric(str(name)).better)
        if best is not None and tuple(labels) in comparable:
            found = (int(at) for at in rivals.index if isclose(rivals["mean"][at], best))
            cells |= {(at // each, len(by) + 1 + at % each) for at in found}
    return cells
