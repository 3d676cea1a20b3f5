"""Reading back a run's `summary.json` and `manifest.json`, which may have been cut or edited."""

from collections.abc import Container
from pathlib import Path
from typing import Annotated, Any, Literal

from msgspec import DecodeError, Meta, Struct, convert, field, json

from noctule.formats.files import MAX_NESTING, is_too_deep, read_text
from noctule.formats.run_folder import FORMAT, MANIFEST
from noctule.model.calendar import TimeZone
from noctule.model.errors import InputError
from noctule.model.units import parse_duration

MAX_DOCUMENT_BYTES = 32 * 2**20

_BY_NAME = ("_utilization", "_shares", "_by_partition", "_by_account", "_by_size", "_by_limit")
_Count = Annotated[int, Meta(ge=0, le=2**62)]


class _Summary(Struct):
    nodes: Annotated[int, Meta(ge=1, le=2**31)]
    jobs: _Count
    dropped: dict[str, _Count] = {}
    changed: dict[str, _Count] = {}
    warnings: list[str] = []
    window_start: float | None = None
    window_end: float | None = None


class _Workload(Struct):
    name: str = ""
    start_epoch: float | None = None
    time_zone: TimeZone | None = None


class _Settings(Struct):
    tau: float | str = 0.0

    def __post_init__(self) -> None:
        parse_duration(self.tau)


class _Manifest(Struct):
    settings: _Settings = field(default_factory=_Settings)
    workload: _Workload = field(default_factory=_Workload)
    own_metrics: dict[str, tuple[str, str, Literal["lower", "higher"] | None]] = {}


def read_summary(folder: Path, figures: Container[str] = ()) -> dict[str, Any]:
    """Each of `figures` that it holds is a number or None, or a mapping of names to those."""
    summary = _read(path := folder / "summary.json", _Summary)
    for name, value in summary.items():
        values = value.values() if isinstance(value, dict) and name.endswith(_BY_NAME) else [value]
        if name in figures and not all(v is None or type(v) in (int, float) for v in values):
            raise _damaged(path, f"{name} is no number")
    return summary


def read_manifest(folder: Path, shape: type[Struct] = _Manifest) -> dict[str, Any]:
    """It is checked to have the fields of `shape`."""
    return _read(folder / MANIFEST, shape)


def _read(path: Path, shape: type[Struct]) -> dict[str, Any]:
    text = read_text(path, MAX_DOCUMENT_BYTES)
    try:
        document = json.decode(text, type=dict[str, Any])
        if type(version := document.get("format")) is int and version > FORMAT:
            raise InputError(f"{path}: has format {version}; open it with a newer Noctule.")
        if is_too_deep(document):
            raise RecursionError
        convert(document, shape)
    except DecodeError as error:
        raise _damaged(path, str(error)) from None
    except RecursionError:
        raise _damaged(path, f"nested more than {MAX_NESTING} deep") from None
    return document


def _damaged(path: Path, cause: str) -> InputError:
    return InputError(f"{path}: is damaged ({cause}); copy the folder again.")
