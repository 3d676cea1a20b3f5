"""Tables for people and for papers."""

from math import floor, isclose, isfinite, log10
from numbers import Integral, Real
from typing import Any

import pandas as pd

from noctule.campaign.statistics import SAME_JOBS, Names, alike, means
from noctule.charts.latex import tabular
from noctule.charts.page import best_value
from noctule.metrics.labels import metric
from noctule.metrics.numbers import common_unit, format_count, with_interval
from noctule.metrics.outcomes import COUNTS

_IF_ANY = ("timed_out", "failed")


def to_latex(table: pd.DataFrame) -> str:
    r"""A `tabular` for the booktabs package, without the index. Text stays text.

    >>> print(to_latex(pd.DataFrame({"policy": ["my_easy"], "wait": [1234.5678]})))
    \begin{tabular}{lr}
    \toprule
    policy & wait \\
    \midrule
    my\_easy & 1235 \\
    \bottomrule
    \end{tabular}
    """
    rows = [[_cell(value) for value in row] for row in table.astype(object).to_numpy()]
    return tabular([str(name) for name in table], rows)


def means_to_latex(
    results: pd.DataFrame, metrics: Names, by: Names, *, within: Names = (), over: str | None = None
) -> str:
    """The means with their intervals, each metric in a unit that suits it, and the best in bold.

    The values of `by` compete, apart for each value of `within`, and only if they completed the
    same jobs. Jobs that were rejected, killed or starved get a column if there are any.
    """
    by, within = ([names] if isinstance(names, str) else list(names) for names in (by, within))
    keys = list(dict.fromkeys([*within, *by]))
    table = means(results, metrics, keys, over)
    each = table["metric"].nunique()
    for name in [name for name in COUNTS[1:] if name in results and results[name].any()]:
        table[name] = means(results, name, keys, over)["mean"].repeat(each).to_numpy()
    return paper_table(readable(table, keys), best_cells(results, table, keys, within, over))


def paper_table(shown: pd.DataFrame, bold: set[tuple[int, int]]) -> str:
    """`readable` as LaTeX, less the counts that are 0 throughout: a paper's page is narrow."""
    last = [metric(name).label for name in COUNTS[1:]]
    idle = [at for at, name in enumerate(shown) if name in last and (shown[name] == "0").all()]
    kept = [at for at in range(shown.shape[1]) if at not in idle]
    shown, bold = shown.iloc[:, kept], {(r, kept.index(c)) for r, c in bold if c in kept}
    rows = [[str(cell) for cell in row] for row in shown.astype(object).to_numpy()]
    return tabular([str(name) for name in shown], rows, bold, narrow=True)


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


def _cell(value: object) -> str:
    if value is None or value is pd.NA:
        return ""
    if isinstance(value, Real) and not isinstance(value, Integral):
        if not isfinite(number := float(value)):
            return ""
        decimals = max(0, 3 - floor(log10(abs(number)))) if number else 0
        text = f"{number:.{decimals}f}".replace("-", "\N{MINUS SIGN}")
        return text.rstrip("0").rstrip(".") if "." in text else text
    return str(value)
