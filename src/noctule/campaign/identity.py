"""What a run is known by: its settings, its inputs' content, its code and Noctule's version."""

import json
import sys
from collections.abc import Iterable, Mapping
from functools import cache
from hashlib import file_digest, sha256
from io import BytesIO
from os import listdir
from os.path import isdir
from pathlib import Path
from types import FunctionType, ModuleType
from typing import Any

import cloudpickle

from noctule.campaign.paths import map_text, named_files
from noctule.model.errors import InputError
from noctule.model.version import VERSION
from noctule.simulation.sources import PACKAGE, is_local, with_imports

_NOT_IN_A_RUN = ("analysis", "campaign", "cli")


def file_hash(path: str | Path) -> str | None:
    """None for a file that cannot be read. A folder is known by the names in it."""
    try:
        if isdir(path):
            return _digest(sorted(set(listdir(path)) - {"__pycache__"}))
        with open(path, "rb") as file:
            return file_digest(file, "sha256").hexdigest()
    except OSError:
        return None


@cache
def build() -> str:
    """Noctule's version, and a hash of its source, which a checkout changes under one version."""
    files = [f for f in PACKAGE.rglob("*.py") if f.parts[len(PACKAGE.parts)] not in _NOT_IN_A_RUN]
    return f"{VERSION}+{_digest([file_hash(file) for file in sorted(files)])[:12]}"


class Identities:
    """Hashes each file and each object once, however many runs share it."""

    def __init__(self) -> None:
        self._hashes: dict[Path, str | None] = {}
        self._sources: dict[Path, list[Path]] = {}
        self._objects: dict[int, tuple[object, str, list[Path]]] = {}

    def of_run(
        self, settings: Mapping[str, Any], further: Iterable[Path] = ()
    ) -> tuple[str, dict[str, str | None]]:
        """The run's name, and the hash of each of its files. Their folders are no part of it."""
        files = named_files(dict(settings))
        contents = {str(file): [file.name, self.of_file(file)] for file in files}

        def of_object(value: object) -> Any:
            if hasattr(value, "tolist") and not isinstance(value, type):
                return value.tolist()
            if id(value) not in self._objects:  # it is kept, so that its id stays its own
                self._objects[id(value)] = (value, *_fingerprint(value))
            _, fingerprint, modules = self._objects[id(value)]
            files.extend(modules)
            return {"object": fingerprint}

        plain = map_text(sorted(settings.items()), lambda t: contents.get(str(t), str(t)))
        text = json.dumps(plain, default=of_object)
        every = [found for file in (*files, *further) for found in self._with_imports(file)]
        hashes = {str(file): self.of_file(file) for file in every}
        return _digest([text, list(hashes.values())])[:16], hashes

    def of_file(self, path: Path) -> str | None:
        if path not in self._hashes:
            self._hashes[path] = file_hash(path)
        return self._hashes[path]

    def _with_imports(self, file: Path) -> list[Path]:
        if file not in self._sources:
            self._sources[file] = [file, *(with_imports(file) if file.suffix == ".py" else ())]
        return self._sources[file]


def _digest(value: object) -> str:
    return sha256(json.dumps(value).encode()).hexdigest()


def _fingerprint(value: object) -> tuple[str, list[Path]]:
    """A hash of a Python object, and the local modules that define its parts."""
    pickler = _Fingerprinter(buffer := BytesIO())
    try:
        pickler.dump(value)
    except Exception as error:
        raise InputError(
            f"a {type(value).__name__} cannot be sent to another process ({error}); "
            "open files and connections inside the run, or give the policy as a file."
        ) from None
    return sha256(buffer.getvalue()).hexdigest(), sorted(pickler.modules)


class _Fingerprinter(cloudpickle.Pickler):  # type: ignore[misc]
    """A pickle that is the same in every process: cloudpickle gives classes a random id."""

    def __init__(self, file: BytesIO) -> None:
        super().__init__(file)
        self.modules: set[Path] = set()

    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, type | FunctionType | ModuleType):
            name = value.__name__ if isinstance(value, ModuleType) else value.__module__
            module = sys.modules.get(name)
            file = getattr(module, "__file__", None)
            if name != "__main__" and file and is_local(file):
                self.modules.add(Path(file))
            if isinstance(value, type) and (
                name == "__main__" or module is None or "<locals>" in value.__qualname__
            ):
                body = {k: v for k, v in vars(value).items() if k not in _MADE_BY_PYTHON}
                return tuple, ((value.__qualname__, value.__bases__),), body
        return super().reducer_override(value)


_MADE_BY_PYTHON = ("__dict__", "__weakref__", "__slotnames__", "_abc_impl")
