"""Reading users' files within a limit."""

import gzip
import re
import zlib
from pathlib import Path

from noctule.model.errors import InputError

MAX_FILE_BYTES = 512 * 2**20
"""The largest input, after decompression: about five million rows of a log."""
MAX_WIDE_BYTES = 192 * 2**20
"""The largest input with an emoji: one makes Python keep four bytes for every character."""
MAX_LINES = 10_000_000
MAX_LINE_LENGTH = 4 * 2**20
"""Characters: enough for a job that holds every other one of a million nodes."""
MAX_JSON_OBJECTS, MAX_JSON_VALUES = 12_000_000, 30_000_000
MAX_NESTING = 30
_BLOCK_BYTES = 4 * 2**20
_HEAD_BYTES = 4096


def read_bytes(path: str | Path, limit: int = MAX_FILE_BYTES) -> bytes:
    """The content of a file, decompressed if its name ends in `.gz`."""
    if "\0" in str(path):  # it may come from another file
        raise InputError(f"{str(path)!r}: is no name of a file; check the path.")
    blocks: list[bytes] = []
    try:
        with gzip.open(path) if str(path).lower().endswith(".gz") else open(path, "rb") as file:
            while block := file.read(_BLOCK_BYTES):
                blocks.append(block)
                if (len(blocks) - 1) * _BLOCK_BYTES + len(block) > limit:
                    raise InputError(
                        f"{path}: larger than the limit of {limit // 2**20} MiB; "
                        "cut it into smaller files."
                    )
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise InputError(
            f"{path}: not a whole gzip file ({error}); fetch it again, or drop .gz from its name."
        ) from None
    except OSError as error:
        raise InputError(f"{path}: cannot be read ({error.strerror}); check the path.") from None
    return b"".join(blocks)


def read_text(path: str | Path, limit: int = MAX_FILE_BYTES) -> str:
    r"""The content of a UTF-8 file, without its byte-order mark. Line ends are left as they are.

    A stray byte is spelled out, as in `caf\xe9`, so that names which differ stay different.
    """
    content = read_bytes(path, limit)
    if (at := content.find(0, 0, _HEAD_BYTES)) >= 0:  # as in UTF-16 and in binary files
        line = content.count(b"\n", 0, at) + 1
        raise InputError(
            f"{path}, line {line}: not UTF-8 text; save the file as UTF-8, or as CSV if it is a "
            "spreadsheet. Of compressed files, those named .gz are read."
        )
    is_risky = len(content) > MAX_WIDE_BYTES and not content.isascii()
    if is_risky and (wide := re.search(rb"[\xf0-\xf4][\x80-\xbf]{3}", content)):
        line = content.count(b"\n", 0, wide.start()) + 1
        raise InputError(
            f"{path}, line {line}: an emoji or a rare character, with which the limit is "
            f"{MAX_WIDE_BYTES // 2**20} MiB; remove such characters, or cut the file into parts."
        )
    return content.decode("utf-8-sig", "backslashreplace")


def read_json_text(path: str | Path, limit: int = MAX_FILE_BYTES) -> str:
    """`read_text` for JSON, in which two characters can take sixty bytes once decoded."""
    return as_json_text(read_text(path, limit), path)


def as_json_text(text: str, path: str | Path) -> str:
    """Check the limits on JSON, and escape the backslash with which a stray byte is spelled."""
    if "\\x" in text:
        text = "\\\\".join(part.replace("\\x", "\\\\x") for part in text.split("\\\\"))
    for marks, most, what in ("[{", MAX_JSON_OBJECTS, "objects"), (",", MAX_JSON_VALUES, "values"):
        if len(text) > most and sum(map(text.count, marks)) > most:
            raise InputError(f"{path}: more than the limit of {most:,} JSON {what}; split it.")
    return text


def is_too_deep(document: object) -> bool:
    """Whether lists and tables lie more than `MAX_NESTING` within one another."""
    level = [document]
    for _ in range(MAX_NESTING + 1):
        holders = [
            v.values() if type(v) is dict else v for v in level if isinstance(v, dict | list)
        ]
        level = [value for holder in holders for value in holder]
    return bool(level)


def check_lines(text: str, path: str | Path, most: int = MAX_LINES) -> None:
    """Refuse a text that would be costly to take apart line by line."""
    if len(text) > most and max(text.count("\n"), text.count("\r")) > most:
        raise InputError(f"{path}: more than the limit of {most:,} lines; cut it into parts.")
    start = 0
    while (end := start + MAX_LINE_LENGTH + 1) <= len(text):
        after = text.rfind("\n", start, end) + 1 or text.rfind("\r", start, end) + 1
        if not after:
            line = max(text.count(mark, 0, start) for mark in "\r\n") + 1
            raise InputError(
                f"{path}, line {line}: longer than the limit of {MAX_LINE_LENGTH:,} characters; "
                "put each row on a line of its own."
            )
        start = after


def lines_of(text: str, path: str | Path, most: int = MAX_LINES) -> list[str]:
    """The lines as an editor numbers them: `splitlines` would also cut at a form feed."""
    check_lines(text, path, most)
    return with_plain_line_ends(text).split("\n")


def with_plain_line_ends(text: str) -> str:
    return text.replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text


def as_text_cell(text: str) -> str:
    """Keep a spreadsheet from running a user's text as a formula. `from_text_cell` undoes it."""
    return "'" + text if text.startswith(("=", "+", "-", "@", "\t", "\r", "'")) else text


def from_text_cell(cell: str) -> str:
    return cell[1:] if cell.startswith("'") and as_text_cell(cell[1:]) == cell else cell
