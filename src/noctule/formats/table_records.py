"""A table's text as rows of raw cells, many at a time, with their line numbers."""

import csv
import re
from collections.abc import Iterator
from io import StringIO
from itertools import chain, compress, islice, repeat
from operator import itemgetter
from pathlib import Path
from typing import TypeAlias

from noctule.formats.files import with_plain_line_ends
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
    stretches = whole_lines(text, start)
    if separator == BLANKS or (quoted and text.find('"', start) >= 0):
        batches = _split_with_quotes(path, stretches, layout)
    else:
        batches = _split_plainly(stretches, layout)
    for lines, rows in batches:
        if all(map(str.isdigit, map(itemgetter(0), rows))):
            yield lines, rows
        elif any(keep := [any(row) and not is_filler(row, header, separator) for row in rows]):
            yield list(compress(lines, keep)), list(compress(rows, keep))


def whole_lines(text: str, start: int = 0) -> Iterator[str]:
    """The text, some lines at a time."""
    while start < len(text):
        last = LINE.match(text, start + _STRETCH)
        end = last.end() if last else len(text)
        yield text[start:end]
        start = end


def empty_lines(text: str, marks: str) -> int:
    """How many lines it has, if they hold only blanks and these marks; else 0.

    A spreadsheet can save millions of empty rows, which are too many to look at one by one.
    """
    if not re.fullmatch(rf"[ \r\n{re.escape(marks)}]*+", text):
        return 0
    return text.count("\n") + (text.count("\r") - text.count("\r\n") if "\r" in text else 0)


def _empty_rows(text: str, separator: str) -> int:
    return empty_lines(text, separator if len(separator) == 1 else "")


def _split_plainly(stretches: Iterator[str], layout: Layout) -> Iterator[Batch]:
    """Where nothing is quoted, each line is a row. This takes half the time that `csv` does."""
    separator, first = layout.separator, layout.skip + 1
    blanks_before_a_cell = re.compile(rf"(^|{re.escape(separator)}) +", re.MULTILINE)
    for stretch in stretches:
        if count := _empty_rows(stretch, separator):
            first += count
            continue
        text = with_plain_line_ends(stretch)
        if " " in text and (text[0] == " " or "\n " in text or separator + " " in text):
            text = blanks_before_a_cell.sub(itemgetter(1), text)
        rows = list(map(str.split, text.removesuffix("\n").split("\n"), repeat(separator)))
        yield list(range(first, first + len(rows))), rows
        first += len(rows)


def _split_with_quotes(
    path: str | Path, stretches: Iterator[str], layout: Layout
) -> Iterator[Batch]:
    separator, quoted, header, skip = layout
    line = skip + 1

    def filled() -> Iterator[StringIO]:
        """A `StringIO` splits fast, but takes four bytes a character."""
        nonlocal line, skip
        for text in stretches:
            is_within_a_cell = line <= skip + reader.line_num
            if not is_within_a_cell and (count := _empty_rows(_unquoted(text), separator)):
                line, skip = line + count, skip + count
            else:
                yield StringIO(text, newline="")

    source: Iterator[str] = chain.from_iterable(filled())
    if separator == BLANKS:
        source = _with_ruled_cells_quoted(source, len(header))
    reader = cell_reader(source, separator, quoted)
    lines: list[int] = []
    rows: list[list[str]] = []
    room, fault = _BATCH_CELLS, None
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


def _unquoted(text: str) -> str:
    """Without the quotation marks of empty cells. Three in a row stand for one in a cell."""
    return text.replace('""', "") if '"' in text and '"""' not in text else text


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
