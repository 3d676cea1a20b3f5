"""A table's text as rows of raw cells, many at a time, with their line numbers."""

import csv
import re
from collections.abc import Iterator
from io import StringIO
from itertools import chain, compress, islice, repeat
from operator import itemgetter
from pathlib import Path
from typing import TypeAlias

from noctule.formats.table_layout import BLANKS, LINE, Layout, cell_reader, is_filler, ruled_columns
from noctule.model.errors import InputError

Batch: TypeAlias = tuple[list[int], list[list[str]]]
"""The line numbers of some rows, and their raw cells."""

_STRETCH, _BATCH_CELLS = 2**16, 2**13
"""Characters and cells: few enough to stay in the processor's cache while each column is read."""


def record_batches(path: str | Path, text: str, layout: Layout) -> Iterator[Batch]:
    """The rows under the header, without filler. Those above a fault come before its error."""
    separator, quoted, header, skip = layout
    start = max((line.end() for line in islice(LINE.finditer(text), skip)), default=0)
    stretches = _stretches(text, start)
    if separator == BLANKS or (quoted and text.find('"', start) >= 0):
        batches = _split_with_quotes(path, stretches, layout)
    else:
        batches = _split_plainly(stretches, layout)
    for lines, rows in batches:
        if all(map(str.isdigit, map(itemgetter(0), rows))):
            yield lines, rows
        elif any(keep := [any(row) and not is_filler(row, header, separator) for row in rows]):
            yield list(compress(lines, keep)), list(compress(rows, keep))


def _stretches(text: str, start: int) -> Iterator[str]:
    """Whole lines, some at a time."""
    while start < len(text):
        last = LINE.match(text, start + _STRETCH)
        end = last.end() if last else len(text)
        yield text[start:end]
        start = end


def _split_plainly(stretches: Iterator[str], layout: Layout) -> Iterator[Batch]:
    """Where nothing is quoted, each line is a row. This takes half the time that `csv` does."""
    separator, first = layout.separator, layout.skip + 1
    blanks_before_a_cell = re.compile(rf"(^|{re.escape(separator)}) +", re.MULTILINE)
    nothing_but_separators = re.compile(rf"[ \n{re.escape(separator * (len(separator) == 1))}]*+")
    for stretch in stretches:
        text = stretch.replace("\r\n", "\n").replace("\r", "\n") if "\r" in stretch else stretch
        if nothing_but_separators.fullmatch(text):
            first += text.count("\n")
            continue
        if " " in text and (text[0] == " " or "\n " in text or separator + " " in text):
            text = blanks_before_a_cell.sub(itemgetter(1), text)
        rows = list(map(str.split, text.removesuffix("\n").split("\n"), repeat(separator)))
        yield list(range(first, first + len(rows))), rows
        first += len(rows)


def _split_with_quotes(
    path: str | Path, stretches: Iterator[str], layout: Layout
) -> Iterator[Batch]:
    separator, quoted, header, skip = layout
    # A `StringIO` splits fast, but takes four bytes a character.
    source: Iterator[str] = chain.from_iterable(StringIO(text, newline="") for text in stretches)
    if separator == BLANKS:
        source = _with_ruled_cells_quoted(source, len(header))
    reader = cell_reader(source, separator, quoted)
    lines: list[int] = []
    rows: list[list[str]] = []
    line, room, fault = skip + 1, _BATCH_CELLS, None
    try:
        for cells in reader:
            if any(cells):
                lines.append(line)
                rows.append(cells)
                if (room := room - len(cells)) <= 0:
                    yield lines, rows
                    lines, rows, room = [], [], _BATCH_CELLS
            line = skip + reader.line_num + 1
    except csv.Error as error:
        fault = error
    if rows:
        yield lines, rows
    if fault:
        raise InputError(
            f"{path}, line {line}: cannot be split into cells ({fault}); check its quotation marks."
        )


def _with_ruled_cells_quoted(lines: Iterator[str], width: int) -> Iterator[str]:
    """In columns of fixed width, a cell may be empty or hold blanks."""
    rule = next(lines, "")
    columns = ruled_columns(rule, width)
    yield rule
    for line in lines:
        if columns and (cells := columns.fullmatch(line.rstrip().ljust(len(rule)))):
            yield " ".join('"' + cell.strip().replace('"', '""') + '"' for cell in cells.groups())
        else:
            yield line
