"""Tables for a paper."""

from math import floor, isfinite, log10
from numbers import Integral, Real

import pandas as pd

from noctule.campaign.readable import best_cells, readable
from noctule.campaign.statistics import Names, listed, means
from noctule.charts.latex import tabular
from noctule.metrics.labels import metric
from noctule.metrics.outcomes import COUNTS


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
    by, within = listed(by), listed(within)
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
