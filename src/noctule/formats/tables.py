"""The one reader of tables that users type or export.

    table = read_table(path, {"time": ["date"], "node": []}, optional={"downtime": ["repair"]})
    for row in table:
        row.line, row.integer("node"), row.duration("downtime") if row.text("downtime") else None

The header may lie under a title. Its names match in any letter case, whatever their blanks and
punctuation, and may carry a unit, as in `Downtime (h)`. Empty rows, ruled lines, `#` comments and
repeats of the header are skipped. A row is never shifted or padded: one of the wrong width is an
error. A cell that reads two ways (`1,234`, `01/02/2024`) is settled by the rest of its column, or
refused.
"""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from itertools import chain, filterfalse, repeat
from math import isfinite
from pathlib import Path

from noctule.formats import cells as spelling
from noctule.formats.files import check_lines, from_text_cell, read_text
from noctule.formats.table_layout import (
    BLANKS,
    Columns,
    Layout,
    find_layout,
    name_and_unit,
)
from noctule.formats.table_records import Batch, record_batches
from noctule.model.calendar import Calendar, Date
from noctule.model.errors import InputError
from noctule.model.units import HOUR, parse_duration

MAX_TABLE_LINES = 2_000_000
MAX_SECONDS = 1e12
_LONGEST_VALUE = 100
_DIGITS_ALIKE = str.maketrans("23456789", "11111111")
"""Only a zero changes what a number proves of its marks, so few shapes are left to look at."""
_TOTALS = {"total", "totals", "grand total", "sum", "average"}


def read_table(
    path: str | Path,
    required: Columns,
    optional: Columns | None = None,
    *,
    headerless: Sequence[str] = (),
    text: str | None = None,
    max_lines: int = MAX_TABLE_LINES,
) -> "InputTable":
    """Open a table, or raise an `InputError` that lists the columns that it lacks.

    Args:
        required: The columns that must be there.
        optional: Those that may be.
        headerless: The columns, in order, of a file that has no header. It may lack the last
            ones if they are optional. Without this, a header is needed.
        text: The content, where the caller has read it already.
    """
    text = read_text(path) if text is None else text
    check_lines(text, path, max_lines)
    layout, found = find_layout(path, text, required, optional, headerless)
    return InputTable(path, text, layout, found)


class InputTable:
    """The rows of a file. `name in table` tells whether it has an optional column.

    Attributes:
        header: The file's own names for all of its columns.
        index: A wanted column's name -> its position.
        offsets: The offset from UTC of the dates read so far, by the Unix time of their hour.
        has_local_dates: Whether those dates had no offset.
    """

    def __init__(self, path: str | Path, text: str, layout: Layout, index: dict[str, int]) -> None:
        self.path = path
        self.header = layout.header
        self.separator = layout.separator
        self.index = index
        self.offsets: dict[float, float] = {}
        self.has_local_dates = False
        self._text = text
        self._layout = layout
        keys = [name_and_unit(cell) for cell in self.header]
        self._units = [unit for _, unit in keys]
        for at in index.values():
            if keys.count(keys[at]) > 1:
                raise InputError(
                    f"{path}, line {layout.skip}: two columns are called {self.header[at]!r}; "
                    "remove or rename one."
                )

    def __contains__(self, column: str) -> bool:
        return column in self.index

    def unit(self, column: str) -> str:
        """The unit that the header gives, such as `kW` in `Power (kW)`, or nothing."""
        return self._units[self.index[column]] if column in self.index else ""

    def borrow_unit(self, column: str, other: str) -> None:
        """Read a column whose header gives no unit in that of another."""
        if column in self.index and not self.unit(column):
            self._units[self.index[column]] = self.unit(other)

    def rename(self, names: Mapping[str, str]) -> None:
        """Before any row is read, give wanted columns other names: old -> new."""
        self.index = {names.get(name, name): at for name, at in self.index.items()}

    def __iter__(self) -> Iterator["Row"]:
        return self.rows()

    def rows(self, on_totals: Callable[[], object] | None = None) -> Iterator["Row"]:
        """A last row that adds up the others is an error, or is left out and told to the caller."""
        for lines, rows in self.whole_batches(on_totals):
            yield from map(Row, repeat(self), lines, rows)

    def whole_batches(self, on_totals: Callable[[], object] | None = None) -> Iterator[Batch]:
        """`rows`, many at a time."""
        above = None
        lines: list[int] = []
        rows: list[list[str]] = []
        for more_lines, more_rows in self._even_batches():
            lines += more_lines
            rows += more_rows
            if len(rows) > 1:  # the last is held back until it is known not to end the table
                above = rows[-2][0]
                yield lines[:-1], rows[:-1]
                del lines[:-1], rows[:-1]
        if not rows:
            return
        if rows[0][0].strip(" :").lower() not in _TOTALS or rows[0][0] == above:
            yield lines, rows
        elif on_totals:
            on_totals()
        else:
            raise InputError(f"{self.path}, line {lines[0]}: a row of totals; remove it.")

    def _even_batches(self) -> Iterator[Batch]:
        width = len(self.header)
        while not self.header[width - 1]:
            width -= 1
        widths: set[int] = set()
        for lines, rows in self.batches():
            # A separator may end every row, but one row longer than the others has been shifted.
            widths = widths or {width, len(self.header), max(width, len(rows[0]))}
            for at, cells in enumerate(rows):
                if len(cells) != width and (
                    len(cells) not in widths or "".join(cells[width:]).strip()
                ):
                    yield lines[:at], rows[:at]
                    raise self.wrong_width(lines[at], cells)
            yield lines, rows

    def records(self) -> Iterator[tuple[int, list[str]]]:
        """Each row's line number and raw cells, whatever their number."""
        for lines, rows in self.batches():
            yield from zip(lines, rows, strict=True)

    def batches(self) -> Iterator[Batch]:
        """`records`, many at a time."""
        return record_batches(self.path, self._text, self._layout)

    def wrong_width(self, line: int, cells: Sequence[str]) -> InputError:
        cure = (
            "complete or remove the row"
            if len(cells) < len(self.header)
            else f"put quotation marks around a value that holds {self.separator!r}"
        )
        return InputError(
            f"{self.path}, line {line}: {len(cells)} cells where {len(self.header)} "
            f"are expected; {cure}."
        )

    def _punctuated(self) -> Iterator[tuple[str, set[str]]]:
        """Batch by batch, each column's name and its cells that hold a mark or a blank."""
        for _, rows in self.batches():
            for name, at in self.index.items():
                cells = [row[at] for row in rows if at < len(row)]
                yield name, set(map(str.strip, filterfalse(str.isalnum, cells)))

    @cached_property
    def _decimal_marks(self) -> dict[str, set[str | None]]:
        """For each column, the decimal marks that it proves."""
        shapes: dict[str, set[str]] = {name: set() for name in self.index}
        for name, texts in self._punctuated():
            marked = [text for text in texts if ("." in text or "," in text) and "\n" not in text]
            shapes[name].update("\n".join(marked).translate(_DIGITS_ALIKE).split("\n"))
        return {name: set(map(spelling.decimal_mark, own)) - {None} for name, own in shapes.items()}

    def _decimal_mark(self, column: str, written: str) -> str | None:
        if marks := self._decimal_marks[column]:
            return next(iter(marks)) if len(marks) == 1 else None
        elsewhere = set().union(*self._decimal_marks.values())
        # Spreadsheets that separate with semicolons group thousands with points.
        if written == "." and "," not in elsewhere and (elsewhere or self.separator != ";"):
            return "."
        return None

    @cached_property
    def _day_first(self) -> bool | None:
        texts = chain.from_iterable(texts for _, texts in self._punctuated())
        orders = set(map(spelling.day_comes_first, texts)) - {None}
        return orders.pop() if len(orders) == 1 else None


class Row:
    """One row. Each method reads a cell, or raises an `InputError` that names line and value."""

    __slots__ = ("cells", "line", "table")

    def __init__(self, table: InputTable, line: int, cells: list[str]) -> None:
        self.table = table
        self.line = line
        self.cells = cells

    def text(self, column: str) -> str:
        """The cell without blanks around it; empty if the table has no such column."""
        at = self.table.index.get(column)
        if at is None:
            return ""
        cell = self.cells[at].strip()
        return from_text_cell(cell) if cell[:1] == "'" else cell

    def is_cut(self, column: str) -> bool:
        """In columns of fixed width, `sacct` cuts what is too long and ends it with a plus sign."""
        if not (text := self.text(column)).endswith("+"):
            return False
        # No whole id ends so, whatever now separates the cells.
        is_id = re.fullmatch(r"\d[\d_+]{7,}", text) is not None
        return is_id or (self.table.separator == BLANKS and not text.endswith("++"))

    def whole_text(self, column: str) -> str:
        """`text`, for an id or a name that must not be taken for another."""
        if self.is_cut(column):
            raise self.error(column, "was cut to fit its column; run sacct with --parsable2")
        return self.text(column)

    def error(self, column: str, problem: str) -> InputError:
        """An error to raise: `FILE, line N: COLUMN 'VALUE' ` and then the problem and its cure."""
        name = self.table.header[self.table.index[column]]
        return InputError(
            f"{self.table.path}, line {self.line}: {name} {self.text(column)[:60]!r} {problem}."
        )

    def number(self, column: str) -> float:
        """A finite number, with a decimal point or comma, and perhaps with grouped thousands."""
        value = self._number(column, self.text(column))
        if value is None:
            raise self.error(column, "is not a number; write it as 12 or 0.5")
        return value

    def integer(self, column: str) -> int:
        text = self.text(column)
        if text.isdecimal() and len(text) < 19:
            return int(text)
        if spelling.reads_two_ways(text) and text[-4] == "," and text[-3:] != "000":
            return int(text.replace(",", ""))  # the only reading that is whole
        value = self.number(column)
        if not value.is_integer():
            raise self.error(column, "is not a whole number; write it as 12")
        if abs(value) >= 1e18:
            raise self.error(column, "is too large; correct it")
        return int(value)

    def duration(self, column: str) -> float:
        """Seconds. A bare number, which may be negative, is in the header's unit or in seconds."""
        seconds = self._seconds(column)
        if not abs(seconds) < MAX_SECONDS:
            raise self.error(
                column, "is past the limit of 1e12 s; if it counts milliseconds, head it with (ms)"
            )
        return seconds

    def _seconds(self, column: str) -> float:
        text = self.text(column)
        value = self._number(column, text)
        if value is not None:
            unit = self.table.unit(column)
            try:
                return value * parse_duration(f"1 {unit}") if unit else value
            except ValueError:
                raise self.error(column, "has no known unit; use s, min, h or d") from None
        try:
            return parse_duration(
                re.sub(r"(?<=\d),(?=\d\d?(?!\d))| *(?<=[a-z]),", _replace_comma, text)
            )
        except ValueError:
            raise self.error(column, "is not a duration; write 90, 60m, 4h or 1:30:00") from None

    def is_date(self, column: str) -> bool:
        """Whether the cell is spelled as a date, where a column may hold dates or durations."""
        return spelling.is_date(self.text(column))

    def written_date(self, column: str) -> Date:
        text = self._short(column, self.text(column))
        day_first = None
        if text[4:5] != "-" and spelling.starts_with_day_or_month(text):
            day_first = self.table._day_first
            if day_first is None and spelling.needs_order(text):
                raise self.error(column, spelling.AMBIGUOUS_ORDER)
        try:
            return spelling.parse_date(text, day_first)
        except ValueError as error:
            raise self.error(column, str(error)) from None

    def date(self, column: str) -> float:
        """Seconds since 1970 on the writer's own clock, or in UTC if the date has an offset."""
        clock, offset = self.written_date(column)
        table = self.table
        if offset is None:
            table.has_local_dates = True
        else:
            clock -= offset
            table.offsets[clock - clock % HOUR] = offset
        if table.has_local_dates and table.offsets:
            raise self.error(column, "mixes dates with and without a UTC offset; write all alike")
        return clock

    def time_in(self, column: str, calendar: Calendar) -> float:
        """Seconds from a log's time 0, from a date, a Unix time or a duration."""
        written = self.written_date(column) if self.is_date(column) else self.duration(column)
        try:
            return calendar.time(written) if isinstance(written, tuple) else calendar.place(written)
        except ValueError as error:
            raise self.error(column, str(error)) from None

    def time(self, column: str) -> float:
        """Seconds, from a cell that holds a date or a duration."""
        return self.date(column) if self.is_date(column) else self.duration(column)

    def number_without(self, column: str, unit: str) -> float:
        """The number in a cell that may end with this unit."""
        cells = self.cells.copy()
        cells[self.table.index[column]] = self.text(column).removesuffix(unit)
        return Row(self.table, self.line, cells).number(column)

    def _short(self, column: str, text: str) -> str:
        if len(text) > _LONGEST_VALUE:
            raise self.error(column, "is too long for a number or a date; correct it")
        return text

    def _number(self, column: str, text: str) -> float | None:
        if text.isdecimal() and len(text) < 19:
            return float(text)
        if spelling.reads_two_ways(self._short(column, text)):
            mark = self.table._decimal_mark(column, text[-4])
            if mark is None:
                whole, part = text[:-4], text[-3:]
                raise self.error(
                    column,
                    f"reads two ways; write {whole}{part}, or {whole}.{part}0 for a fraction",
                )
        else:
            mark = spelling.decimal_mark(text) or "."
        try:
            value = spelling.parse_number(text, mark)
        except ValueError:
            return None
        return value if isfinite(value) else None


def refuse_serial_dates(rows: Iterable[Row], column: str, calendar: Calendar | None) -> None:
    """Refuse bare times that all look like a spreadsheet's numbers for the days of the log."""
    suspect = None
    for row in rows:
        number = row._number(column, row.text(column))
        if row.table.unit(column) or not (
            number and calendar and calendar.could_be_serial_date(number)
        ):
            return
        suspect = suspect or (row if number % 1 else None)
    if suspect:
        raise suspect.error(
            column,
            "may be seconds or a spreadsheet's date; write dates as 2024-01-31 13:00:00, or call "
            "the column time (s)",
        )


def _replace_comma(comma: re.Match[str]) -> str:
    """A decimal comma becomes a point, and the comma of `1 day, 2h` goes."""
    return "." if comma.string[comma.start() - 1].isdigit() else ""
