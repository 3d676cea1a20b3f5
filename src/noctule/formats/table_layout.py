"""Where a table's header lies, what separates its cells, and which of its lines hold no row."""

import _csv
import csv
import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from functools import lru_cache
from itertools import islice
from pathlib import Path
from typing import NamedTuple, TypeAlias

from noctule.formats.files import MAX_LINE_LENGTH
from noctule.model.errors import InputError

Columns: TypeAlias = Mapping[str, Sequence[str]]
"""A column's name -> its other names, best first."""

HEADER_WITHIN = 200
"""Lines in which the header is looked for."""
_TOP_LENGTH = 200_000
"""Characters in which the header is looked for, so that a wide matrix is refused quickly."""
BLANKS = " "
_SEPARATORS = ("|", "\t", ";", ",", BLANKS)
LINE = re.compile(r"[^\r\n]*(?:\r\n?|\n)|[^\r\n]+")
_UNIT = re.compile(r"(.+?)[(\[\uff08]\s*(?:in )?([^()\[\]]*?)\s*[)\]\uff09]\s*")
_SUFFIX = re.compile(r"(.+?)[_ ](?:in[_ ])?(ms|s|secs?|seconds|mins?|minutes|h|hours|days)", re.I)
_NUMERIC = re.compile(r"[+-]?[.,]?\d")
_OWN_SEPARATOR = re.compile(r"""[^\w\s"'.+()\[\]-]{1,8}""")
_JOINED_NAMES = re.compile(
    r"(?i)[a-z]++([^a-z\d \r\n]{1,8}|[^a-z\d ][a-z]{1,6}[^a-z\d ])"
    r"[a-z]++(?:\1[a-z]++){2,}\1?[\r\n]*"
)
_STAND_IN = "\x1f"
"""For a separator of several characters, which `csv` does not take."""
_RULE = re.compile(r"[-=:+\s]*")


class Layout(NamedTuple):
    separator: str
    quoted: bool
    header: list[str]
    skip: int
    """Lines above the first row."""


def find_layout(
    path: str | Path,
    text: str,
    required: Columns,
    optional: Columns | None,
    headerless: Sequence[str],
) -> tuple[Layout, dict[str, int]]:
    """The layout, and the position of each wanted column that the table has."""
    wanted = {**required, **(optional or {})}
    csv.field_size_limit(max(csv.field_size_limit(), MAX_LINE_LENGTH))
    top = [line[0] for line in islice(LINE.finditer(text, 0, _TOP_LENGTH), HEADER_WITHIN)]
    if not text or text.isspace():
        raise InputError(f"{path}: is empty; it needs a header and rows.")
    layout, found = _likeliest_header(top, wanted, required)
    if headerless and not found:
        layout = _without_header(top, headerless, wanted, required) or layout
        found = _match(layout.header, wanted)
    if not found.keys() >= required.keys():
        missing = [
            name + (f" (or {', '.join(others)})" if others else "")
            for name, others in required.items()
            if name not in found
        ]
        has = ", ".join(filter(None, layout.header))
        raise InputError(
            f"{path}: missing column{'s' * (len(missing) > 1)}: {'; '.join(missing)}. "
            f"The header seems to be {has[:300]!r}; name the columns in a line above the rows."
        )
    return layout, found


def cell_reader(lines: Iterator[str], separator: str, quoted: bool) -> "_csv.Reader":
    if separator == BLANKS:
        lines = (line.replace("\t", " ").strip() for line in lines)
    elif len(long := separator) > 1:
        lines, separator = (line.replace(long, _STAND_IN) for line in lines), _STAND_IN
    return csv.reader(
        lines,
        delimiter=separator,
        quoting=csv.QUOTE_MINIMAL if quoted else csv.QUOTE_NONE,
        skipinitialspace=True,
        strict=True,
    )


def _separators(line: str) -> tuple[str, ...]:
    """The usual ones, after any other that the line is full of, as from `sacct --delimiter`."""
    if (names := _JOINED_NAMES.fullmatch(line)) and names[1] not in _SEPARATORS:
        return names[1], *_SEPARATORS
    found = Counter(_OWN_SEPARATOR.findall(line, 0, 5000))
    for usual in ":", "/", "=", ",":  # within a cell, unless nothing else is there
        if len(found) > 1:
            del found[usual]
    own = [mark for mark, count in found.most_common(1) if count >= 3 and mark not in _SEPARATORS]
    return *own, *_SEPARATORS


def _split(line: str, separator: str) -> Layout:
    # sacct quotes nothing, so between pipes a quotation mark is text unless the header has one.
    quoted = separator in ("\t", ";", ",", BLANKS) or line.lstrip().startswith('"')
    try:
        cells = next(cell_reader(iter([line]), separator, quoted), [])
    except csv.Error:
        cells = []
    return Layout(separator, quoted, [cell.strip() for cell in cells], 0)


def ruled_columns(rule: str, width: int) -> re.Pattern[str] | None:
    """If dashes underline each column, a pattern for the lines that keep to them, once padded."""
    dashes = rule.split()
    if len(dashes) != width or set(rule) - set("- \r\n") or rule[0] != "-" or width < 2:
        return None
    parts = re.findall("-+| +", rule.rstrip())
    return re.compile("".join(f"(.{{{len(p)}}})" if "-" in p else p for p in parts) + " *")


def is_filler(cells: list[str], header: list[str], separator: str) -> bool:
    first = cells[0].strip()
    if first[:1].isalnum() and first != header[0]:  # as in most rows
        return False
    if first.startswith("#") and (len(cells) != len(header) or len(cells) == 1 or separator == " "):
        return True
    if [first.lstrip("\ufeff")] == header[:1] and list(map(str.strip, cells[1:])) == header[1:]:
        return True
    return not first[:1].isalnum() and _RULE.fullmatch("".join(cells)) is not None


@lru_cache(maxsize=4096)
def _key(name: str) -> str:
    return re.sub(r"[\W_]+", "", name).lower()


def name_and_unit(cell: str) -> tuple[str, str]:
    split = len(cell) < 100 and (_UNIT.fullmatch(cell) or _SUFFIX.fullmatch(cell))
    return (_key(split[1]), split[2]) if split else (_key(cell), "")


def _match(header: Sequence[str], wanted: Columns) -> dict[str, int]:
    places = {name_and_unit(cell)[0]: at for at, cell in enumerate(header)}
    places |= {_key(cell): at for at, cell in enumerate(header)}
    found: dict[str, int] = {}
    for name, others in wanted.items():
        for key in map(_key, (name, *others)):
            if key in places and places[key] not in found.values():
                found[name] = places[key]
                break
    return found


def _likeliest_header(
    top: list[str], wanted: Columns, required: Columns
) -> tuple[Layout, dict[str, int]]:
    """The line and the separator that give the most wanted columns, and fit the row below."""
    filled = [(number, line) for number, line in enumerate(top, 1) if line.strip(" \t\r\n,;|")]
    best = _split(filled[0][1] if filled else "", ",")._replace(skip=1)
    best_found: dict[str, int] = {}
    best_score = (0, 0, False)
    for (number, line), (_, below) in zip(filled, [*filled[1:], (0, "")], strict=False):
        for separator in _separators(line):
            layout = _split(line.lstrip("# ") if separator == BLANKS else line, separator)
            found = _match(layout.header, wanted)
            next_row = _split(below, separator).header
            fits = len(next_row) == len(layout.header)
            if separator == BLANKS and len(found) < 2 and not fits:
                continue  # a title in which one of the names occurs
            complete = bool(required) and found.keys() >= required.keys()
            if not complete and sum(1 for c in layout.header if _NUMERIC.match(c)) >= len(found):
                continue  # a row in which one of the names occurs, or none
            score = (len(found.keys() & required.keys()), len(found), fits)
            if score > best_score:
                if len(layout.header) == 1:  # so that no decimal comma or blank splits a cell
                    layout = layout._replace(separator=";")
                best, best_found, best_score = layout._replace(skip=number), found, score
        if best_score >= (len(required), min(3, len(wanted)), True):
            break
    return best, best_found


def _without_header(
    top: list[str], names: Sequence[str], wanted: Columns, required: Columns
) -> Layout | None:
    """The first line that looks like a row, unless a header of unknown names lies above it."""
    places = _match(names, wanted)
    least = max((places.get(name, 0) for name in required), default=0) + 1
    for number, line in enumerate(top):
        layouts = [_split(line, each) for each in (_separators(line) if names[1:] else ";")]
        if layouts[0].separator not in _SEPARATORS and len(layouts[0].header) < len(names):
            del layouts[0]
        layout = next((each for each in layouts if each.header[1:]), layouts[0])
        cells = layout.header if layout.separator != BLANKS else layout.header[:1]
        if line.startswith("#") or not any(map(_NUMERIC.match, cells)):
            continue
        above = _split(top[number - 1], layout.separator).header if number else []
        width = len(layout.header)
        if width > 1 and len(above) == width and all(above) and above[0][0] != "#":
            return layout._replace(header=above, skip=number)
        header = list(names[: max(width, least)])
        if width == 1 and above and (unit := name_and_unit(above[0])[1]):
            header[0] += f" ({unit})"
        return layout._replace(header=header, skip=number)
    return None
