"""Many rows of a table at once, read column by column. `Row` still says what a cell means."""

from collections.abc import Callable, Hashable, Iterable, Sequence
from datetime import datetime, timedelta
from itertools import compress, repeat
from operator import itemgetter, sub
from typing import Any, TypeVar

from noctule.formats.files import from_text_cell
from noctule.formats.tables import InputTable, Row
from noctule.model.calendar import EPOCH

_T = TypeVar("_T")
BLOCK_ROWS = 1024
_MOST_REMEMBERED = 2**17
_ISO_LENGTH = len("2024-01-31T13:00:00")


class Block:
    """Rows that each have a cell for every column, and their line numbers."""

    def __init__(self, table: InputTable, lines: list[int], cells: list[list[str]]) -> None:
        self.table, self.lines, self.cells = table, lines, cells

    def row(self, at: int) -> Row:
        return Row(self.table, self.lines[at], self.cells[at])

    def where(self, keep: Sequence[bool]) -> "Block":
        return Block(self.table, list(compress(self.lines, keep)), list(compress(self.cells, keep)))

    def raw(self, at: int) -> Iterable[str]:
        return map(itemgetter(at), self.cells)

    def texts(self, column: str) -> list[str]:
        """`Row.text` of each row."""
        if column not in self.table:
            return [""] * len(self.lines)
        texts = list(map(str.strip, self.raw(self.table.index[column])))
        return list(map(from_text_cell, texts)) if "'" in "".join(texts) else texts

    def keys(self, *columns: str) -> Iterable[Hashable]:
        """For each row, something that is equal where the cells of these columns are."""
        places = [self.table.index[column] for column in columns if column in self.table]
        return map(itemgetter(*places), self.cells) if places else repeat("", len(self.lines))

    def each(
        self, read: Callable[[Row], _T], keys: Iterable[Hashable], known: dict[Any, _T]
    ) -> list[_T]:
        """`read` of each row. It is called once for each key, and `known` keeps its answers."""
        if len(known) > _MOST_REMEMBERED:
            known.clear()
        return [
            known[key] if key in known else known.setdefault(key, read(self.row(at)))
            for at, key in enumerate(keys)
        ]

    def times(self, column: str, read: Callable[[Row, str], _T]) -> Sequence[_T | float]:
        """`read` of each row, where it gives `Row.time` of a cell that is a date."""
        texts = self.texts(column)
        dates = [text for text in texts if len(text) == _ISO_LENGTH]
        seconds = self._local_seconds(dates)
        if len(seconds) == len(texts):
            return seconds
        known: dict[str, Any] = dict(zip(dates, seconds, strict=False))
        return self.each(lambda row: read(row, column), texts, known)

    def _local_seconds(self, dates: list[str]) -> list[float]:
        """Nothing, unless all are ISO dates without an offset, as the table's others have been."""
        joined = "".join(dates)
        if self.table.offsets or {*joined[4::_ISO_LENGTH], *joined[7::_ISO_LENGTH]} != {"-"}:
            return []
        try:
            since = map(sub, map(datetime.fromisoformat, dates), repeat(EPOCH))
            seconds = list(map(timedelta.total_seconds, since))
        except (ValueError, TypeError):
            return []
        self.table.has_local_dates = True
        return seconds
