"""Tables for papers."""

import re
from math import floor, isfinite, log10
from numbers import Integral, Real

import pandas as pd

_ESCAPES = str.maketrans(
    {character: "\\" + character for character in "&%$#_{}"}
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", "[": "{[}", "*": "{*}"}
    | {"±": r"$\pm$", "\N{MINUS SIGN}": "$-$", "\n": " ", "\r": " "}
)
_NUMERIC = re.compile(r"[-+\N{MINUS SIGN}\d.,%± e()]*")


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
    sides = "".join(
        "r" if all(_NUMERIC.fullmatch(row[at]) for row in rows) else "l"
        for at in range(table.shape[1])
    )
    head, *body = (
        " & ".join(cell.translate(_ESCAPES) for cell in row) + r" \\"
        for row in ([str(name) for name in table], *rows)
    )
    opening = [rf"\begin{{tabular}}{{{sides}}}", r"\toprule", head, r"\midrule"]
    return "\n".join([*opening, *body, r"\bottomrule", r"\end{tabular}"])


def rounded(value: float, half: float = 0.0, *, sign: bool = False) -> str:
    """A value and the half-width of its interval, to the digits that the interval leaves.

    >>> rounded(17298.79, 1785.5), rounded(0.52281, 0.0123), rounded(2.5, sign=True)
    ('17299 ± 1786', '0.523 ± 0.012', '+2.500')
    """
    if not isfinite(value):
        return ""
    scale, digits = (half, 2) if half > 0 else (abs(value), 4)
    decimals = max(0, digits - 1 - floor(log10(scale))) if scale else 0
    text = f"{value:{'+' * sign}.{decimals}f}".replace("-", "\N{MINUS SIGN}")
    return f"{text} ± {half:.{decimals}f}" if half > 0 else text


def _cell(value: object) -> str:
    if value is None or value is pd.NA:
        return ""
    if isinstance(value, Real) and not isinstance(value, Integral):
        text = rounded(float(value))
        return text.rstrip("0").rstrip(".") if "." in text else text
    return str(value)
