"""The rows of an SWF log as columns, a block of lines at a time."""

import re
from collections.abc import Callable, Iterator, Sequence
from math import inf
from pathlib import Path
from typing import Annotated, Any, NamedTuple

from msgspec import DecodeError, Meta, json

from noctule.model.errors import InputError

FIELDS = 18
_NUMBERS = {2: "submit time", 3: "wait", 4: "run time", 5: "allocated processors"}
_NUMBERS |= {8: "requested processors", 9: "requested time"}
_LARGEST = 1e12
_MOST_NODES = 10**9
"""Above it, a row goes the slow way, which checks each number."""
_BLOCK_LINES, _LONGEST_BLOCK = 256, 2**20
_END = "\0"
_SECONDS = json.Decoder(list[Annotated[float, Meta(gt=-_LARGEST, lt=_LARGEST)]])
_COUNTS = json.Decoder(list[Annotated[int, Meta(gt=-_MOST_NODES, lt=_MOST_NODES)]])
_TEXTS = (0, 9, 10, 11, 12, 13, 14, 15, 16, 17)

Split = Callable[[str], list[str]]


class Rows(NamedTuple):
    line: Sequence[int]
    submit: Sequence[float]
    wait: Sequence[float]
    runtime: Sequence[float]
    used: Sequence[int]
    asked: Sequence[int]
    limit: Sequence[float]
    id: Sequence[str]
    memory: Sequence[str]
    status: Sequence[str]
    user: Sequence[str]
    group: Sequence[str]
    application: Sequence[str]
    queue: Sequence[str]
    partition: Sequence[str]
    parent: Sequence[str]
    think_time: Sequence[str]

    def remove(self, places: list[int]) -> None:
        """`places` rise. They are few as a rule, so this beats copying the other rows."""
        columns: tuple[Any, ...] = self
        for at in reversed(places):
            for column in columns:
                del column[at]


def blocks(lines: list[str], first: int, split: Split, path: str | Path) -> Iterator[Rows]:
    """The rows from `lines[first]` on, without the comments among them."""
    width = max(len(split(lines[first])), FIELDS)
    for start in range(first, len(lines), _BLOCK_LINES):
        block = lines[start : start + _BLOCK_LINES]
        if split is str.split and (rows := _at_once(block, start + 1, width)):
            yield rows
        elif each := list(_one_by_one(block, start + 1, width, split, path)):
            yield Rows(*map(list, zip(*each, strict=True)))


def _at_once(block: list[str], line: int, width: int) -> Rows | None:
    """None unless every line is a row of plain numbers, which msgspec reads faster than `float`."""
    text, count, step = f" {_END} ".join(block), len(block), width + 1
    if len(text) > _LONGEST_BLOCK or text.count(_END) >= count:
        return None
    cells = text.split()
    if len(cells) != count * step - 1 or cells[width::step].count(_END) != count - 1:
        return None
    try:
        numbers: list[Any] = [
            (_COUNTS if "processors" in name else _SECONDS).decode(
                f"[{','.join(cells[field - 1 :: step])}]"
            )
            for field, name in _NUMBERS.items()
        ]
    except DecodeError:
        return None
    if any(len(column) != count for column in numbers) or not "".join(cells[::step]).isalnum():
        return None  # a decimal comma, or perhaps a comment
    return Rows([*range(line, line + count)], *numbers, *(cells[at::step] for at in _TEXTS))


def _one_by_one(
    block: list[str], first: int, width: int, split: Split, path: str | Path
) -> Iterator[tuple[Any, ...]]:
    for number, line in enumerate(block, first):
        if not line:
            continue
        row = split(line)
        try:
            submit, wait, runtime = float(row[1]), float(row[2]), float(row[3])
            asked, limit = int(row[7]), float(row[8])
            used = int(row[4]) if asked <= 0 else asked
            if len(row) != width or row[0][0] in ";#-":
                raise ValueError
            if not -_LARGEST < submit + wait + runtime + limit < _LARGEST or used > _MOST_NODES:
                raise ValueError
        except (ValueError, IndexError):
            if is_comment(line):
                continue
            submit, wait, runtime, *sizes, limit = numbers_of(row, width, f"{path}, line {number}")
            used, asked = map(int, sizes)
        yield (number, submit, wait, runtime, used, asked, limit, row[0], *row[9:FIELDS])


def is_comment(line: str) -> bool:
    """Also true of an empty row, as a spreadsheet saves it."""
    return line.lstrip(' \t"').startswith((";", "#")) or not line.strip(' \t",|')


def numbers_of(row: list[str], width: int, place: str) -> list[float]:
    """The numbers of a row that is not in the plainest form, or the reason why it has none."""
    if len(row) != width:
        raise InputError(
            f"{place}: {len(row)} fields where {width} are due; "
            "complete the row with -1 for what is unknown, or remove it."
        )
    return [number_in(row[field - 1], field, name, place) for field, name in _NUMBERS.items()]


def number_in(text: str, field: int, name: str, place: str) -> float:
    if "," in text and re.fullmatch(r"[1-9]\d{0,2},\d{3}", text):
        raise InputError(
            f"{place}: the {name} {text!r} could hold thousands or decimals; "
            "write it without a comma."
        )
    try:
        number = float(text.replace(",", "."))
    except ValueError:
        number = inf
    if not abs(number) < _LARGEST or ("processors" in name and not number.is_integer()):
        raise InputError(
            f"{place}: the {name} (field {field}) is {text!r}; write a plain number, or -1."
        )
    return number
