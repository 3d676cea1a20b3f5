"""Writing results whole or not at all, and never over what Noctule did not write."""

import csv
import os
import re
import shutil
import zlib
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from noctule.formats.files import as_text_cell
from noctule.formats.receipts import refuse_others, start_of, write_receipt, written_by
from noctule.model.errors import InputError


def write_csv(path: Path, columns: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    """Write a table in which None is an empty cell and text stays text."""
    with path.open("w", newline="", encoding="utf-8") as file:
        writer = csv.writer(file, lineterminator="\n")
        writer.writerow(map(as_text_cell, columns))
        writer.writerows([as_text_cell(c) if isinstance(c, str) else c for c in r] for r in rows)


def spare_inputs(inputs: Iterable[str | Path], out: Path) -> None:
    """Even `--overwrite` does not replace a file that is being read."""
    if not os.path.exists(out):
        return
    for source in filter(os.path.exists, inputs):
        real = Path(os.path.realpath(source))
        if any(map(out.samefile, (real, *real.parents))):
            what = "is the input" if out.samefile(real) else f"holds the input {source}"
            raise InputError(f"{out}: {what}, which stays untouched; choose another --out.")


def check_empty(path: Path) -> None:
    """Refuse anything but a free name or an empty folder."""
    with _writing(path):
        if _is_folder(path):
            refuse_others(path, {})


def _is_folder(path: Path) -> bool:
    if path.exists() and not path.is_dir():
        raise InputError(f"{path}: is a file; give --out a folder.")
    return path.exists()


def check_folder(path: Path, command: str, *, overwrite: bool) -> None:
    """Refuse a folder that holds anything but an earlier output of `noctule COMMAND`."""
    with _writing(path):
        if not _is_folder(path):
            return
        refuse_others(path, written_by(path, command))
        if not overwrite and any(path.iterdir()):
            raise InputError(
                f"{path}: already holds results; choose another --out or add --overwrite."
            )


@contextmanager
def whole_folder(path: Path, command: str, *, overwrite: bool = False) -> Iterator[Path]:
    """Give a hidden folder to fill, which takes the name `path` only if the block succeeds."""
    check_folder(path, command, overwrite=overwrite)
    target = Path(os.path.realpath(path))  # `resolve` raises on a link to itself
    draft = target.with_name(f".{target.name}.{os.urandom(4).hex()}.partial")
    old = draft.with_suffix(".replaced")
    with _writing(path):
        try:
            draft.mkdir(parents=True)
            yield draft
            write_receipt(draft, command)
            check_folder(path, command, overwrite=overwrite)
            if target.exists() and any(target.iterdir()):
                target.rename(old)
            draft.replace(target)
        except InputError as error:
            raise InputError(str(error).replace(str(draft), str(path))) from None
        finally:
            shutil.rmtree(draft, ignore_errors=True)
            if os.path.exists(old) and not target.exists():
                old.rename(target)
            shutil.rmtree(old, ignore_errors=True)


def check_file(path: Path, signature: bytes, *, overwrite: bool) -> None:
    """Refuse a name that is taken, unless by an earlier output that may be replaced.

    `signature` is a regular expression for how such an output starts.
    """
    if not os.path.lexists(path):
        return
    with _writing(path):
        if not path.is_file() or (path.stat().st_size and not re.match(signature, _start(path))):
            raise InputError(
                f"{path}: is no earlier output of this command, and stays untouched; move it "
                "away, or choose another name."
            )
    if not overwrite:
        raise InputError(f"{path}: already exists; choose another name or add --overwrite.")


def _start(path: Path) -> bytes:
    if path.suffix.lower() != ".gz":
        return start_of(path)
    with suppress(zlib.error):
        return zlib.decompressobj(wbits=31).decompress(start_of(path), 4096)
    return start_of(path)


@contextmanager
def whole_file(path: Path, signature: bytes, *, overwrite: bool = False) -> Iterator[Path]:
    """Give a hidden file with the same suffix, which takes the name `path` only on success."""
    check_file(path, signature, overwrite=overwrite)
    target = Path(os.path.realpath(path))  # a link is the user's, and stays
    draft = target.with_name(f".partial.{os.urandom(4).hex()}.{path.name}")
    with _writing(path):
        target.parent.mkdir(parents=True, exist_ok=True)
        try:
            yield draft
            check_file(path, signature, overwrite=overwrite)
            draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)


@contextmanager
def _writing(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(
            f"{path}: cannot be written ({error.strerror}); make room or choose another name."
        ) from None
