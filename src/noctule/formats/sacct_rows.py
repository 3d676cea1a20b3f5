"""Splitting `sacct`'s lines into cells. It quotes nothing, so free text can hold anything."""

import re
from collections.abc import Iterator
from itertools import islice, pairwise

from noctule.formats.allocations import AccountingLog
from noctule.formats.files import MAX_LINES
from noctule.formats.row_blocks import Block
from noctule.formats.table_records import Batch
from noctule.formats.tables import InputTable
from noctule.model.errors import InputError

_LONG_TEXT = {"submitline", "comment", "admincomment", "systemcomment", "extra"}
"""These may hold line breaks too."""
_FREE_TEXT = {
    *_LONG_TEXT,
    *("jobname", "constraints", "workdir", "wckey", "container", "stdin", "stdout", "stderr"),
}
_LISTS = {"alloctres", "reqtres", "nodelist", "flags"}
"""These hold commas."""
_SHAPES = {
    name: re.compile(shape, re.IGNORECASE)
    for names, shape in (
        ("submit eligible start end", r"\d.*\d:\d\d.*|\d{9,}|none|unknown"),
        ("elapsed suspended cputime totalcpu usercpu systemcpu", r"[\d-]+:[\d:.]+"),
        ("timelimit timelimitraw", r"[\d:-]*|unlimited|infinite|partition_limit|invalid"),
        ("jobid jobidraw elapsedraw exitcode nnodes allocnodes reqnodes", r"\d\S*"),
        ("ncpus alloccpus reqcpus", r"\d\S*"),
        ("uid gid priority associd wckeyid", r"\d*"),
        ("user account partition qos cluster", r"[^\s=/]*"),
        ("state", r"[a-z_]+(?: by \d+)?"),
    )
    for name in names.split()
}
_COMMAND = re.compile(r"(?:\S*/)?s(?:batch|run|alloc)(?:\s.*)?", re.DOTALL)
_UNREADABLE_SHARE = 0.01
_MOST_STRAY_SEPARATORS = 100


def sacct_rows(table: InputTable, jobs: AccountingLog) -> Iterator[Block]:
    """The rows whose columns are certain. A few others are dropped, and many are an error."""
    columns = _Columns(table)
    unreadable: list[int] = []
    first_width = total = 0
    for lines, rows in columns.batches(jobs):
        if set(map(len, rows)) == {len(table.header)}:
            total += len(rows)
            yield Block(table, lines, rows)
            continue
        certain: dict[int, list[str]] = {}
        for line, cells in zip(lines, rows, strict=True):
            total += 1
            if aligned := columns.align(cells):
                certain[line] = aligned
                continue
            unreadable.append(line)
            first_width = first_width or len(cells)
            if len(unreadable) > _UNREADABLE_SHARE * MAX_LINES:  # too many for any file
                raise _refusal(table, unreadable, first_width, total)
        yield Block(table, list(certain), list(certain.values()))
    if not unreadable:
        return
    if len(unreadable) == total or len(unreadable) > max(1, _UNREADABLE_SHARE * total):
        raise _refusal(table, unreadable, first_width, total)
    jobs.workload.dropped["cannot be split into its columns"] += len(unreadable)
    jobs.workload.notes.append(
        "Dropped, since they are cut short or their columns are uncertain: "
        f"line {', '.join(map(str, unreadable[:10]))}{' and more' * (len(unreadable) > 10)}."
    )


def _refusal(table: InputTable, unreadable: list[int], first_width: int, total: int) -> InputError:
    return InputError(
        f"{table.path}, line {unreadable[0]}: {first_width} fields where {len(table.header)} "
        f"are expected, and {len(unreadable):,} of {total:,} rows are like it. Check the list "
        "of columns, or run sacct --parsable2 with a --delimiter that no text holds, "
        "such as '^|^'."
    )


class _Columns:
    """Which columns of a dump are free text, and which shapes the others have."""

    def __init__(self, table: InputTable) -> None:
        self._table = table
        self._names = names = [name.lower() for name in table.header]
        self._width = len(names)
        free = _FREE_TEXT | (_LISTS if table.separator == "," else set())
        self._free = [at for at, name in enumerate(names) if name in free]
        self._stretches = [range(a + 1, b) for a, b in pairwise([-1, *self._free, self._width])]
        self._read = set(table.index.values())
        self._shapes = {at: _SHAPES[name] for at, name in enumerate(names) if name in _SHAPES}
        self._checks = [
            [(at, self._shapes[at]) for at in stretch if at in self._shapes]
            for stretch in self._stretches
        ]

    def batches(self, jobs: AccountingLog) -> Iterator[Batch]:
        """The table's batches, with a row that free text breaks over several lines made one."""
        return self._table.batches() if _LONG_TEXT.isdisjoint(self._names) else self._joined(jobs)

    def _joined(self, jobs: AccountingLog) -> Iterator[Batch]:
        ends_in_text = next(filter(None, reversed(self._names))) in _LONG_TEXT
        lines: list[int] = []
        rows: list[list[str]] = []
        row, more = [""], 0
        for batch in self._table.batches():
            for line, cells in zip(*batch, strict=True):
                is_open = rows and (ends_in_text or len(row) < self._width or not self.align(row))
                if is_open and more < _MOST_STRAY_SEPARATORS * 10 and not self._opens_row(cells):
                    row[-1] += "\n" + cells[0]
                    row += cells[1:]
                    more += 1
                    jobs.workload.changed["a line of free text, joined to the row above"] += 1
                else:
                    row, more = cells, 0
                    lines.append(line)
                    rows.append(row)
            yield lines[:-1], rows[:-1]  # the last may go on in the next batch
            del lines[:-1], rows[:-1]
        yield lines, rows

    def _opens_row(self, cells: list[str]) -> bool:
        """Also true of a row that is cut short, which must not vanish into the one above."""
        if len(cells) >= self._width:
            return True
        whole = range(len(cells) - 1)
        known = [(at, shape) for at, shape in self._shapes.items() if not shape.fullmatch("")]
        return any(at in whole and shape.fullmatch(cells[at]) for at, shape in known[:1])

    def align(self, cells: list[str]) -> list[str] | None:
        surplus = len(cells) - self._width
        if surplus == 0:
            return cells
        if surplus == -1 and not self._names[-1]:
            return [*cells, ""]
        if not 0 < surplus <= _MOST_STRAY_SEPARATORS:
            return None
        fitting = [
            [
                shift
                for shift in range(surplus + 1)
                if (number > 0 or shift == 0)
                and (number < len(self._free) or shift == surplus)
                and all(shape.fullmatch(cells[at + shift]) for at, shape in checks)
            ]
            for number, checks in enumerate(self._checks)
        ]
        if "submitline" in self._names:  # where its command is found, it begins
            at = self._names.index("submitline")
            shifts = fitting[number := self._free.index(at)]
            fitting[number] = [s for s in shifts if _COMMAND.fullmatch(cells[at + s])] or shifts
        return self._only_reading(cells, fitting)

    def _only_reading(self, cells: list[str], fitting: list[list[int]]) -> list[str] | None:
        """Put a row with separators inside free text back into its columns, if only one way fits.

        Between two columns of free text, all cells have moved right by the same amount. That shift
        is 0 at the start, never falls, and is the number of surplus cells at the end. `fitting`
        has, for each such stretch, the shifts that give each date, duration and count its shape.
        """
        surplus = len(cells) - self._width
        least, most = [0], [surplus]
        for forward, backward in zip(fitting, reversed(fitting), strict=True):
            least.append(min((s for s in forward if s >= least[-1]), default=surplus + 1))
            most.append(max((s for s in backward if s <= most[-1]), default=-1))
        least, most = least[1:], list(islice(reversed(most), len(fitting)))
        aligned = [""] * self._width
        for stretch, low, high in zip(self._stretches, least, most, strict=True):
            if low > high or (low < high and not self._read.isdisjoint(stretch)):
                return None
            aligned[stretch.start : stretch.stop] = cells[stretch.start + low : stretch.stop + low]
        for number, at in enumerate(self._free):
            if least[number : number + 2] == most[number : number + 2]:
                aligned[at] = self._table.separator.join(
                    cells[at + least[number] : at + least[number + 1] + 1]
                )
        return aligned
