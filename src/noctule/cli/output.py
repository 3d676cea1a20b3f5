"""Printing: tables, JSON, warnings and the progress bar."""

import re
import shlex
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from noctule.formats.run_folder import to_json
from noctule.model.errors import shortened


def printable(text: str) -> str:
    """Users' text must not steer the terminal."""
    return re.sub(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]", lambda match: repr(match[0])[1:-1], text)


def say(text: object = "") -> None:
    print(printable(str(text)))


def tell(text: str) -> None:
    """A message that is no part of the result."""
    print(printable(text), file=sys.stderr, flush=True)


def warn(*texts: str) -> None:
    for text in texts:
        tell(f"Warning: {shortened(text)}")


def in_shell(path: Path) -> str:
    """A path as one word of a command that the user may paste."""
    return shlex.quote(f"./{path}" if str(path).startswith("-") else str(path))


def print_json(value: object) -> None:
    sys.stdout.write(to_json(value).decode())


def print_table(
    rows: Iterable[Sequence[object]], header: Sequence[str] = (), *, left: Sequence[int] = (0,)
) -> None:
    """Aligned columns. Those whose index is in `left` are text; the others are set right."""
    cells = [[printable(str(cell)) for cell in row] for row in (header, *rows) if row]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    for row in cells:
        padded = (
            c.ljust(widths[i]) if i in left else c.rjust(widths[i]) for i, c in enumerate(row)
        )
        print("  ".join(padded).rstrip())


@contextmanager
def progress_bar(label: str) -> Iterator[Callable[[int, int], None] | None]:
    """Gives a function of (done, total), or None when standard error is no terminal."""
    if not sys.stderr.isatty():
        yield None
        return
    from rich.console import Console
    from rich.progress import MofNCompleteColumn, Progress

    columns = (*Progress.get_default_columns(), MofNCompleteColumn())
    with Progress(
        *columns, console=Console(stderr=True), transient=True, redirect_stdout=False
    ) as bar:
        task = bar.add_task(label, total=None)
        yield lambda done, total: bar.update(task, completed=done, total=total or None)
