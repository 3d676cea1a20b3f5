"""Naming the line of a job that is found wrong after reading. Jobs do not keep their lines."""

import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from noctule.formats.files import lines_of, read_text
from noctule.model.errors import InputError


class BadJobError(InputError):
    """`cell` is the text at fault, as the log has it."""

    def __init__(self, problem: str, job_id: str, cell: str) -> None:
        super().__init__(problem)
        self.words = cell, job_id


@contextmanager
def naming_lines(files: Iterable[Path], workload: str) -> Iterator[None]:
    try:
        yield
    except BadJobError as error:
        raise InputError(f"{_place_of(error, files) or workload}: {error}") from None


def _place_of(error: BadJobError, files: Iterable[Path]) -> str | None:
    """The first line with the cell and the id, or else with the cell."""
    cell, job = (re.compile(rf"(?<![\w.-]){re.escape(word)}(?![\w-])") for word in error.words)
    fallback = None
    for path in files:
        for number, line in enumerate(lines_of(read_text(path), path), 1):
            if cell.search(line):
                if job.search(line):
                    return f"{path}, line {number}"
                fallback = fallback or f"{path}, line {number}"
    return fallback
