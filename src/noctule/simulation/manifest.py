"""The manifest: enough to run a simulation again, and to tell what has changed since."""

import sys
from collections.abc import Iterable
from hashlib import file_digest
from pathlib import Path
from typing import Any

from noctule.formats.run_folder import FORMAT
from noctule.model.version import VERSION
from noctule.simulation.assembly import Assembly
from noctule.simulation.request import Request

_LIBRARIES = ("numpy", "scipy", "msgspec", "zmq")
"""Those that can bear on a result. Only the ones that are loaded are listed."""


def make_manifest(request: Request, assembly: Assembly) -> dict[str, Any]:
    policy, workload = assembly.policy, assembly.workload
    loaded = {name: sys.modules[name].__version__ for name in _LIBRARIES if name in sys.modules}
    return {
        "format": FORMAT,
        "settings": request.as_json(),
        "seed": assembly.seed,
        "backend": assembly.backend,
        "policy": type(policy).__name__,
        "predictor": type(policy.predictor).__name__ if policy.predictor else None,
        "workload": {"name": workload.name, "start_epoch": workload.start_epoch},
        "inputs": hash_files([*request.settings.files(), *assembly.inputs]),
        "versions": {"noctule": VERSION, "python": sys.version.split()[0], **loaded},
    }


def hash_files(paths: Iterable[Path]) -> dict[str, str]:
    """Absolute path -> SHA-256."""
    hashes = {}
    for path in paths:
        with path.open("rb") as file:
            hashes[str(path.resolve())] = file_digest(file, "sha256").hexdigest()
    return hashes
