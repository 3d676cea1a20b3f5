"""Reading a stored run's manifest, to make the same run again."""

from pathlib import Path
from typing import Any

from msgspec import Struct, convert

from noctule.formats.run_documents import read_manifest
from noctule.formats.run_folder import MANIFEST
from noctule.model.errors import InputError
from noctule.simulation.manifest import hash_files


class StoredRun(Struct):
    format: int
    settings: dict[str, Any]
    backend: str
    inputs: dict[str, str]
    versions: dict[str, str]
    agents: list[str] = []
    steered: bool = False

    def changed_inputs(self) -> dict[str, str]:
        """Path -> "missing" or "changed"."""
        now = hash_files(path for path in map(Path, self.inputs) if path.is_file())
        return {
            path: "changed" if path in now else "missing"
            for path, digest in self.inputs.items()
            if now.get(path) != digest
        }


def read_stored_run(folder: Path) -> StoredRun:
    """Refuses a run that its manifest cannot make again."""
    path = folder / MANIFEST
    if not path.is_file():
        raise InputError(f"{folder}: holds no {MANIFEST}; give the folder of one run.")
    stored = convert(read_manifest(folder, StoredRun), StoredRun)
    objects = [name for name, value in stored.settings.items() if _holds_object(value)]
    if objects := objects + ["agents"] * bool(stored.agents):
        raise InputError(
            f"{path}: the run was given its {' and '.join(objects)} as Python objects, which a "
            "manifest cannot hold; run it from files and names."
        )
    if stored.steered:
        raise InputError(
            f"{path}: a script made decisions in this run or changed its policy on the way, which "
            "a manifest cannot hold; run that script again."
        )
    if stored.settings.get("workload") is None:
        raise InputError(f"{path}: the run's workload was on Batsim's machine; run it from here.")
    return stored


def _holds_object(value: object) -> bool:
    if isinstance(value, dict):
        return value.keys() == {"object"} or any(map(_holds_object, value.values()))
    return isinstance(value, list) and any(map(_holds_object, value))
