"""A table of text as LaTeX."""

import re
from collections.abc import Container, Sequence
from textwrap import wrap

_ESCAPES = str.maketrans(
    {character: "\\" + character for character in "&%$#_{}"}
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", "[": "{[}", "*": "{*}"}
    | {"±": r"$\pm$", "\N{MINUS SIGN}": "$-$", "\n": " ", "\r": " ", "\N{NO-BREAK SPACE}": "~"}
)
_NUMERIC = re.compile(r"[-+\N{MINUS SIGN}\d.,%± e()]*(\d \S+)?|no value|different jobs")


def tabular(
    head: Sequence[str],
    rows: Sequence[Sequence[str]],
    bold: Container[tuple[int, int]] = (),
    *,
    narrow: bool = False,
) -> str:
    """For the booktabs package. Text stays text.

    Args:
        bold: The row and the column of each cell to set in bold.
        narrow: Break a heading that is wider than its column.
    """
    columns = [[row[at] for row in rows] for at in range(len(head))]
    sides = ["r" if all(map(_NUMERIC.fullmatch, cells)) else "l" for cells in columns]
    titles = []
    for title, side, cells in zip(head, sides, columns, strict=True):
        width = max([10, *map(len, cells)])
        parts = wrap(title, width, break_long_words=False) if narrow else [title]
        text = r"\\".join(part.translate(_ESCAPES) for part in parts)
        stacked = rf"\begin{{tabular}}[b]{{@{{}}{side}@{{}}}}{text}\end{{tabular}}"
        titles.append(stacked if parts[1:] else text)
    body = [
        [_cell(text, (line, at) in bold) for at, text in enumerate(row)]
        for line, row in enumerate(rows)
    ]
    first, *others = (" & ".join(row) + r" \\" for row in (titles, *body))
    opening = [rf"\begin{{tabular}}{{{''.join(sides)}}}", r"\toprule", first, r"\midrule"]
    return "\n".join([*opening, *others, r"\bottomrule", r"\end{tabular}"])


def _cell(text: str, bold: bool) -> str:
    return rf"\textbf{{{text.translate(_ESCAPES)}}}" if bold else text.translate(_ESCAPES)
