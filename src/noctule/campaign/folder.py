"""A campaign's folder. Each file appears whole, so a kill at any moment loses only running runs.

campaign.json     the list of runs, in the order of results.csv
runs/NAME.json    how a run ended, and its summary
runs/NAME/        its folder, unless only summaries are kept
"""

import fcntl
import re
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from shutil import rmtree
from tempfile import mkdtemp
from typing import Any

from msgspec import DecodeError, Struct, json

from noctule.campaign.task import Outcome
from noctule.formats.files import read_bytes
from noctule.formats.receipts import Written, checksum, files_of_page, refuse_others, start_of
from noctule.formats.run_folder import check_run_folder, to_json
from noctule.formats.writing import check_empty
from noctule.metrics.labels import Metric
from noctule.model.errors import InputError

FORMAT = 2
INDEX = "campaign.json"
RESULTS = "results.csv"
_LOCK = ".lock"
_PUBLISHED = ".published"
_SCRATCH = ".scratch"


class Entry(Struct):
    run: str
    settings: dict[str, Any]
    """Labels: those on the axes first."""


class Origin(Struct):
    """What a campaign was made from, for `noctule pack`."""

    file: str
    options: dict[str, Any]
    """Those that replaced the file's."""
    inputs: dict[str, str | None]
    """Path -> hash, with the campaign file."""
    working_folder: str
    needs_working_folder: bool
    search_path: list[str]


class Index(Struct):
    """What `campaign.json` holds."""

    format: int
    version: str
    title: str
    axes: list[str]
    baseline: dict[str, Any]
    metrics: list[str]
    split: float | None
    runs: list[Entry]
    windows: str = "separate"
    """The kind of windows. A folder that does not say has separate ones."""
    warm_up: float = 0.0
    own_metrics: dict[str, Metric] = {}
    source: Origin | None = None


class OwnedFolder:
    """A folder that this process alone writes, for as long as `owning` lasts."""

    def __init__(self, path: Path, scratch: Path) -> None:
        self.path, self.scratch = path, scratch

    def write(self, name: str, content: bytes) -> None:
        (draft := self.scratch / "file").write_bytes(content)
        draft.replace(self.path / name)

    def withdraw(self) -> None:
        """Remove what was last published, lest it pass for the results of other settings."""
        earlier = published(self.path)
        refuse_others(self.path, earlier, list(earlier))
        for name in earlier:
            (self.path / name).unlink(missing_ok=True)
        self.write(_PUBLISHED, b"")

    @contextmanager
    def publishing(self) -> Iterator[Path]:
        """Give a folder to fill, whose files then move into this one."""
        yield (draft := Path(mkdtemp(dir=self.scratch)))
        names = sorted(file.name for file in draft.iterdir())
        refuse_others(self.path, published(self.path), names)
        with (self.path / _PUBLISHED).open("a", encoding="utf-8") as listing:
            listing.writelines(f"{name}\t{checksum(draft / name)}\n" for name in names)
        for name in names:
            (draft / name).replace(self.path / name)


def published(path: Path) -> Written:
    """The files at the top of the folder that the last campaign or study put there."""
    if (path / _PUBLISHED).is_file():
        lines = (path / _PUBLISHED).read_text(encoding="utf-8", errors="replace").splitlines()
        pairs = (line.partition("\t") for line in lines if line)
        return {Path(name).name: int(crc) if crc.isdecimal() else None for name, _, crc in pairs}
    if not (path / INDEX).is_file():
        return {}
    names = files_of_page(path)  # hidden files get lost in copies
    tables = [name.removesuffix("-table.csv") for name in names if name.endswith("-table.csv")]
    names += [f"{table}.{suffix}" for table in tables for suffix in ("csv", "tex")]
    axes = f"(({'|'.join(map(re.escape, read_index(path).axes))}),)*"
    headers = {
        RESULTS: "run,",
        "means.csv": axes + "metric,n,mean,low,high",
        "differences.csv": axes + "metric,n,difference,low,high,relative,wins",
    }
    for name, header in headers.items():  # a copy may have left out the page too
        if (path / name).is_file() and re.match(header.encode(), start_of(path / name)):
            names.append(name)
    return dict.fromkeys(names)


@contextmanager
def owning(path: Path, kind: str) -> Iterator[OwnedFolder]:
    """The system holds the lock, and frees it however this process ends."""
    check_kind(path, kind)
    try:
        path.mkdir(parents=True, exist_ok=True)
        with (path / f".{kind}{_LOCK}").open("a") as lock:
            try:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                raise InputError(
                    f"{path}: another {kind} is writing there; wait, or choose another --out."
                ) from None
            rmtree(path / _SCRATCH, ignore_errors=True)
            (path / _SCRATCH).mkdir(exist_ok=True)
            try:  # a name of its own, which the last workers of a killed campaign do not know
                yield OwnedFolder(path, Path(mkdtemp(dir=path / _SCRATCH)).resolve())
            finally:
                rmtree(path / _SCRATCH, ignore_errors=True)
    except OSError as error:
        raise InputError(
            f"{error.filename or path}: {error.strerror}; make room, or check the path and its "
            "permissions. The finished runs are kept."
        ) from error


def check_kind(path: Path, kind: str) -> None:
    """Refuse another's folder, or ours if a file would be lost. Other files stay where they are."""
    copied = kind == "campaign" and (path / INDEX).is_file()  # hidden files get lost in copies
    if copied:
        read_index(path)
    elif not (path / f".{kind}{_LOCK}").is_file():
        return check_empty(path)
    earlier = published(path)
    refuse_others(path, earlier, sorted({*earlier, RESULTS, "report.html"}))


def check_runs(path: Path, names: Iterable[str], inputs: Collection[str]) -> None:
    """Refuse to make these runs again if anything else has been put in their folders."""
    for name in names:
        check_run_folder(path / "runs" / name, inputs, overwrite=True)


def read_index(path: Path) -> Index:
    if not (path / INDEX).is_file():
        raise InputError(f"{path}: has no {INDEX}; give the folder that a campaign wrote.")
    content = read_bytes(path / INDEX)
    try:
        if json.decode(content, type=_Versioned).format > FORMAT:
            raise InputError(f"{path}: was written by a later Noctule; upgrade to open it.")
        return json.decode(content, type=Index)
    except (DecodeError, UnicodeDecodeError, RecursionError) as error:
        raise InputError(
            f"{path / INDEX}: is not a campaign's list of runs ({error}); choose another folder, "
            "or delete the file if it is damaged."
        ) from None


class _Versioned(Struct):
    format: int


def read_outcome(path: Path, name: str) -> Outcome:
    try:
        return json.decode((path / "runs" / f"{name}.json").read_bytes(), type=Outcome)
    except (OSError, ValueError, DecodeError, RecursionError):  # a power cut can empty it
        return Outcome("missing")


def store(folder: OwnedFolder, name: str, outcome: Outcome, run_folder: Path | None) -> None:
    """The outcome goes last: it is what marks the run as done."""
    (runs := folder.path / "runs").mkdir(exist_ok=True)
    check_runs(folder.path, [name], ())
    (runs / f"{name}.json").unlink(missing_ok=True)
    if (runs / name).exists():
        rmtree((runs / name).rename(folder.scratch / "replaced"))
    if run_folder is not None and outcome.status == "ok":
        run_folder.rename(runs / name)
    folder.write(f"runs/{name}.json", to_json(outcome))
