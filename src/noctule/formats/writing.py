"""Writing results whole or not at all."""

import csv
import os
import shutil
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from noctule.formats.files import as_text_cell
from noctule.model.errors import InputError


def write_csv(path: Path, columns: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    """Write a table in which None is an empty cell and text stays text."""
    with path.open("w", newline="", encoding="utf-8") as file:
        writer = csv.writer(file, lineterminator="\n")
        writer.writerow(map(as_text_cell, columns))
        writer.writerows([as_text_cell(c) if isinstance(c, str) else c for c in r] for r in rows)


def spare_input(source: Path, out: Path) -> None:
    """Even `--overwrite` does not replace the file that is being read."""
    if out.exists() and source.exists() and out.samefile(source):
        raise InputError(f"{out}: is the input, which stays untouched; choose another --out.")


def check_folder(path: Path, *, marker: str, overwrite: bool) -> None:
    """Refuse a folder for results that holds anything, unless it is ours and may be replaced.

    `marker` is the file by which this kind of result is known, such as `manifest.json`.
    """
    if not path.exists():
        return
    if not path.is_dir():
        raise InputError(f"{path}: is a file; give --out a folder.")
    if not any(path.iterdir()):
        return
    if not (path / marker).is_file():
        raise InputError(f"{path}: holds other files, which stay untouched; choose another --out.")
    if not overwrite:
        raise InputError(f"{path}: already holds results; choose another --out or add --overwrite.")


@contextmanager
def whole_folder(path: Path, *, marker: str, overwrite: bool = False) -> Iterator[Path]:
    """Give a hidden folder to fill, which takes the name `path` only if the block succeeds."""
    check_folder(path, marker=marker, overwrite=overwrite)
    target = Path(os.path.realpath(path))  # `resolve` raises on a link to itself
    draft = target.with_name(f".{target.name}.{os.urandom(4).hex()}.partial")
    old = draft.with_suffix(".replaced")
    try:
        draft.mkdir(parents=True)
        yield draft
        check_folder(path, marker=marker, overwrite=overwrite)
        if target.exists() and any(target.iterdir()):
            target.rename(old)
        draft.replace(target)
    except InputError as error:
        raise InputError(str(error).replace(str(draft), str(path))) from None
    except OSError as error:
        raise InputError(
            f"{path}: cannot be written ({error.strerror}); make room or choose another --out."
        ) from None
    finally:
        shutil.rmtree(draft, ignore_errors=True)
        if old.exists() and not target.exists():
            old.rename(target)
        shutil.rmtree(old, ignore_errors=True)


@contextmanager
def whole_file(path: Path, *, overwrite: bool = False) -> Iterator[Path]:
    """Give a hidden file with the same suffix, which takes the name `path` only on success."""
    if path.exists() and not overwrite:
        raise InputError(f"{path}: already exists; choose another name or add --overwrite.")
    draft = path.with_name(f".partial.{os.urandom(4).hex()}.{path.name}")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            yield draft
            draft.replace(path)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise InputError(
            f"{path}: cannot be written ({error.strerror}); make room or choose another name."
        ) from None
