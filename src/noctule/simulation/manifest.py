"""The manifest: enough to run a simulation again, and to tell what has changed since."""

import sys
from collections.abc import Iterable
from hashlib import file_digest
from pathlib import Path
from shutil import which
from typing import Any

from noctule.formats.run_folder import FORMAT
from noctule.model.version import VERSION
from noctule.plugin.assembly import Assembly
from noctule.plugin.basics import BATSIM
from noctule.simulation.request import Request

_LIBRARIES = ("numpy", "scipy", "msgspec", "zmq")
"""Those that can bear on a result. Only the ones that are loaded are listed."""


def make_manifest(request: Request, assembly: Assembly) -> dict[str, Any]:
    policy, workload = assembly.policy, assembly.workload
    loaded = {name: sys.modules[name].__version__ for name in _LIBRARIES if name in sys.modules}
    files = [*request.settings.files(), *assembly.inputs]
    if code := [file for file in files if file.suffix == ".py"]:
        from noctule.simulation.sources import with_imports

        files += [module for file in code for module in with_imports(file)]
    if assembly.backend == "batsim":
        loaded["batsim"] = batsim_build(request.settings[BATSIM])
    return {
        "format": FORMAT,
        "settings": request.as_json(),
        "seed": assembly.seed,
        "backend": assembly.backend,
        "policy": type(policy).__name__,
        "predictor": type(policy.predictor).__name__ if policy.predictor else None,
        "workload": {
            "name": workload.name,
            "start_epoch": workload.start_epoch,
            "time_zone": workload.time_zone and list(workload.time_zone),
        },
        "inputs": hash_files(files),
        "versions": {"noctule": VERSION, "python": sys.version.split()[0], **loaded},
    }


def batsim_build(program: str | None) -> str:
    """The start of the program's hash, since many builds of Batsim share one version number."""
    found = which(program or "batsim")
    return "sha256:" + hash_files([Path(found)]).popitem()[1][:16] if found else "missing"


def hash_files(paths: Iterable[Path]) -> dict[str, str]:
    """Absolute path -> SHA-256."""
    hashes = {}
    for path in paths:
        with path.open("rb") as file:
            hashes[str(path.resolve())] = file_digest(file, "sha256").hexdigest()
    return hashes
