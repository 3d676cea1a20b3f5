"""Telling the files that Noctule wrote from all others, so that it removes only its own."""

import os
import re
import zlib
from collections.abc import Iterator, Mapping
from pathlib import Path

from msgspec import DecodeError, Struct, json

from noctule.formats.files import read_bytes
from noctule.model.errors import InputError, first_few

RECEIPT = ".noctule"
RUN = "run"
"""The command of every run folder: `rerun`, `serve` and campaigns write the same thing."""
Written = Mapping[str, int | None]
"""The path of each file within its folder -> its checksum, if that was kept."""

_FORMAT_1_TABLES = {
    "jobs": b"job_id,workload_name,",
    "attempts": b"job_id,workload_name,attempt,",
    "spans": b"start,end,allocated_resources,",
    "bandwidth": b"start,end,job_id,kind,",
    "pattern": b"start,end,job_id,rate",
    "buffer": b"time,bytes",
    "failures": b"time,node,downtime,",
    "power": b"time,watts",
    "power_cap": b"time,watts",
    "harvest": b"time,load,reference,",
    "requests": b"application,",
}
_BATSIMS = re.compile(
    r"out_(jobs|schedule|machine_states|consumed_energy|pstate_changes|real_exec_info)"
    r"\.(csv|json|trace)"
)


class _Receipt(Struct):
    command: str
    files: dict[str, int | None]


class _Versions(Struct):
    noctule: str


class _Manifest(Struct):
    format: int
    versions: _Versions


def checksum(path: Path) -> int:
    crc = 0
    with path.open("rb") as file:
        while block := file.read(2**20):
            crc = zlib.crc32(block, crc)
    return crc


def start_of(path: Path) -> bytes:
    """Enough of a file to tell what wrote it."""
    with path.open("rb") as file:
        return file.read(4096)


def write_receipt(folder: Path, command: str) -> None:
    paths = sorted(path for path in folder.rglob("*") if path.is_file())
    files: dict[str, int | None] = {p.relative_to(folder).as_posix(): checksum(p) for p in paths}
    (folder / RECEIPT).write_bytes(json.encode(_Receipt(command, files)) + b"\n")


def written_by(folder: Path, command: str) -> Written:
    """What this command wrote in the folder. Another command's results are refused."""
    try:
        if not (folder / RECEIPT).is_file():  # format 1, or a copy that lost its hidden files
            find = {RUN: _files_of_run, "demo": _files_of_demo}.get(command, files_of_page)
            return dict.fromkeys(find(folder))
        receipt = json.decode(read_bytes(folder / RECEIPT), type=_Receipt)
    except (DecodeError, ValueError, RecursionError):
        return {}
    if receipt.command != command:
        raise InputError(
            f"{folder}: holds the results of `noctule {receipt.command}`, which stay untouched; "
            "choose another --out."
        )
    return receipt.files | {RECEIPT: None}


def _files_of_run(folder: Path) -> list[str]:
    if not (folder / "manifest.json").is_file():
        return []
    json.decode(read_bytes(folder / "manifest.json"), type=_Manifest)
    tables = {folder / f"{name}.csv": header for name, header in _FORMAT_1_TABLES.items()}
    return [
        *("manifest.json", "summary.json"),
        *(p.name for p, head in tables.items() if p.is_file() and start_of(p).startswith(head)),
        *(f"batsim/{p.name}" for p in folder.glob("batsim/*") if _BATSIMS.fullmatch(p.name)),
    ]


def _files_of_demo(folder: Path) -> list[str]:
    runs = [f"{run}/{name}" for run in ("fcfs", "easy") for name in _files_of_run(folder / run)]
    return [*runs, "demo-workload.swf", *files_of_page(folder)] if runs else []


def files_of_page(folder: Path) -> list[str]:
    """A page links to each of its figures and tables."""
    page = read_bytes(folder / "report.html") if (folder / "report.html").is_file() else b""
    if b"<footer>Made with Noctule " not in page:
        return []
    return ["report.html", *map(bytes.decode, re.findall(rb'<a href="([\w-]+\.\w+)">', page))]


def refuse_others(folder: Path, written: Written, names: list[str] | None = None) -> None:
    """Refuse to replace the folder, or these of its entries, unless all is as it was written."""
    names = sorted(os.listdir(folder)) if names is None else names
    if others := [other for name in names for other in _others(folder, name, written)]:
        raise InputError(
            f"{folder}: holds other files, which stay untouched: {first_few(others)}. "
            "Move them away, or choose another --out."
        )


def _others(folder: Path, name: str, written: Written) -> Iterator[str]:
    path = folder / name
    if path.is_symlink():
        yield name
    elif path.is_file() and name in written:
        # A power cut can empty a file, and then there is nothing to lose.
        if written[name] is not None and path.stat().st_size and checksum(path) != written[name]:
            yield f"{name} (edited)"
    elif path.is_dir() and any(known.startswith(f"{name}/") for known in written):
        for inner in sorted(os.listdir(path)):
            yield from _others(folder, f"{name}/{inner}", written)
    elif path.exists():
        yield name
