"""Many rows of a table at once, read column by column. `Row` still says what a cell means."""

import re
from collections.abc import Callable, Hashable, Sequence
from datetime import datetime
from functools import cached_property
from itertools import compress, repeat
from operator import sub
from typing import Any, TypeVar

from noctule.formats.files import from_text_cell
from noctule.formats.tables import MAX_SECONDS, InputTable, Row
from noctule.model.calendar import EPOCH
from noctule.model.errors import InputError
from noctule.model.units import DAY, parse_duration

_T = TypeVar("_T")
_MOST_REMEMBERED = 2**17
_ISO = "2024-01-31T13:00:00"
_PLAIN_NUMBER = re.compile(r"(?![1-9]\d{0,2}\.\d{3}$)\d{1,15}(?:\.\d{1,30})?", re.ASCII)
"""One that does not read two ways."""


class Block:
    """Rows that each have a cell for every column, and their line numbers."""

    def __init__(self, table: InputTable, lines: list[int], cells: list[list[str]]) -> None:
        self.table, self.lines, self.cells = table, lines, cells
        self._texts: dict[str, Sequence[str]] = {}

    def __len__(self) -> int:
        return len(self.lines)

    def row(self, at: int) -> Row:
        return Row(self.table, self.lines[at], self.cells[at])

    def where(self, keep: Sequence[object]) -> "Block":
        return Block(self.table, list(compress(self.lines, keep)), list(compress(self.cells, keep)))

    def read(self, read: Callable[["Block"], _T]) -> _T:
        """`read` of this block. Of several faults, the error names the one in the first row."""
        table = self.table
        dates_above = table.has_local_dates, bool(table.offsets)
        try:
            return read(self)
        except InputError as error:
            fault = error
        table.has_local_dates, had_offsets = dates_above
        if not had_offsets:
            table.offsets.clear()
        for line, cells in zip(self.lines, self.cells, strict=True):
            read(Block(table, [line], [cells]))
        raise fault

    @cached_property
    def columns(self) -> list[tuple[str, ...]]:
        """The raw cells, by the position of their column."""
        return list(zip(*self.cells, strict=False)) or [()] * len(self.table.header)

    def texts(self, column: str) -> Sequence[str]:
        """`Row.text` of each row."""
        if column not in self.table:
            return [""] * len(self)
        if column not in self._texts:
            texts: Sequence[str] = self.columns[self.table.index[column]]
            joined = "".join(texts)
            if " " in joined or not joined.isprintable():
                texts = list(map(str.strip, texts))
            self._texts[column] = list(map(from_text_cell, texts)) if "'" in joined else texts
        return self._texts[column]

    def whole_texts(self, column: str) -> Sequence[str]:
        """`Row.whole_text` of each row."""
        if "+" in "".join(texts := self.texts(column)):
            return self.each(lambda row: row.whole_text(column), texts, {})
        return texts

    def keys(self, *columns: str) -> Sequence[Hashable]:
        """For each row, something that is equal where the cells of these columns are."""
        found = [self.columns[self.table.index[name]] for name in columns if name in self.table]
        if len(found) > 1:
            return list(zip(*found, strict=True))
        return found[0] if found else [""] * len(self)

    def each(
        self, read: Callable[[Row], _T], keys: Sequence[Hashable], known: dict[Any, _T]
    ) -> list[_T]:
        """`read` of each row. It is called once for each key, and `known` keeps its answers."""
        if len(known) > _MOST_REMEMBERED:
            known.clear()
        answers: list[_T] = []
        unread = map(known.__getitem__, keys)
        while True:
            try:
                answers += unread  # it keeps the answers that came before a new key
                return answers
            except KeyError:
                at = len(answers)
            answers.append(known.setdefault(keys[at], read(self.row(at))))

    def dates(self, column: str, read: Callable[[Row, str], _T]) -> Sequence[_T | float]:
        """`read` of each row, where it gives `Row.date` of a cell that is a date."""
        dates = [text for text in self.texts(column) if len(text) == len(_ISO)]
        return self._with_others(column, read, dates, self._local_seconds(dates))

    def durations(self, column: str, read: Callable[[Row, str], _T]) -> Sequence[_T | float]:
        """`read` of each row, where it gives `Row.duration` of a cell that is a plain number."""
        numbers = self.texts(column)
        if not ("".join(numbers).isdecimal() and all(numbers) and max(map(len, numbers)) < 16):
            numbers = list(filter(_PLAIN_NUMBER.fullmatch, numbers))
        return self._with_others(column, read, numbers, self._seconds(numbers, column))

    def _with_others(
        self,
        column: str,
        read: Callable[[Row, str], _T],
        plain: Sequence[str],
        seconds: list[float],
    ) -> Sequence[_T | float]:
        if len(seconds) == len(self):
            return seconds
        known: dict[str, Any] = dict(zip(plain, seconds, strict=False))
        return self.each(lambda row: read(row, column), self.texts(column), known)

    def _seconds(self, numbers: Sequence[str], column: str) -> list[float]:
        """Nothing, if the column's unit or one of the numbers is an error."""
        seconds = list(map(float, numbers))
        if unit := self.table.unit(column):
            try:
                length = parse_duration(f"1 {unit}")
            except ValueError:
                return []
            seconds = [number * length for number in seconds]
        return seconds if max(seconds, default=0) < MAX_SECONDS else []

    def _local_seconds(self, dates: list[str]) -> list[float]:
        """Nothing, unless all are ISO dates without an offset, as the table's others have been."""
        joined, marks = "".join(dates), (4, 7, 13, 16)
        is_iso = all(joined[at :: len(_ISO)] == _ISO[at] * len(dates) for at in marks)
        if self.table.offsets or not (dates and is_iso):
            return []
        try:
            since = map(sub, map(datetime.fromisoformat, dates), repeat(EPOCH))
            seconds = [span.days * DAY + span.seconds for span in since]  # total_seconds is slow
        except (ValueError, TypeError):
            return []
        self.table.has_local_dates = True
        return seconds
