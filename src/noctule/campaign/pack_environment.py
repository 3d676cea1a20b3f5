"""The environment of a pack: this Noctule as a wheel, and the versions of what it needs."""

import ast
import sys
from base64 import urlsafe_b64encode
from collections.abc import Iterable, Iterator
from hashlib import sha256
from importlib import metadata
from io import BytesIO
from pathlib import Path
from zipfile import ZIP_DEFLATED, ZipFile, ZipInfo

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from packaging.version import Version

from noctule.model.version import VERSION
from noctule.simulation.sources import PACKAGE

WHEEL = f"noctule-{VERSION}-py3-none-any.whl"
_OF_A_TRAINED_AGENT = ("gymnasium", "sb3-contrib")


def wheel() -> bytes:
    """The files that run now, since a checkout changes under one version number."""
    files = {
        file.relative_to(PACKAGE.parent).as_posix(): file.read_bytes()
        for file in sorted(PACKAGE.rglob("*"))
        if file.is_file() and "__pycache__" not in file.parts and not file.name.startswith(".")
    }
    installed, home = metadata.distribution("noctule"), f"noctule-{VERSION}.dist-info"
    texts = {
        "METADATA": f"Metadata-Version: 2.1\nName: noctule\nVersion: {VERSION}\n"
        + "".join(f"Requires-Dist: {need}\n" for need in installed.requires or ()),
        "WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
        "entry_points.txt": installed.read_text("entry_points.txt") or "",
        "licenses/LICENSE": installed.read_text("licenses/LICENSE") or "",
    }
    files |= {f"{home}/{name}": text.encode() for name, text in texts.items() if text}
    record = [
        f"{name},sha256={urlsafe_b64encode(sha256(data).digest()).decode().rstrip('=')},{len(data)}"
        for name, data in files.items()
    ]
    files[f"{home}/RECORD"] = "\n".join([*record, f"{home}/RECORD,,\n"]).encode()
    with ZipFile(buffer := BytesIO(), "w") as archive:
        for name, data in files.items():
            archive.writestr(ZipInfo(name), data, ZIP_DEFLATED)
    return buffer.getvalue()


def pins(code: Iterable[Path], *, trained: bool) -> tuple[list[str], list[str]]:
    """`NAME==VERSION` for all that Noctule and this code need; and those that came from no index.

    Args:
        trained: Whether a run's policy is a trained agent.
    """
    modules = {name for file in code for name in _imported(file)}
    modules -= {*sys.stdlib_module_names, "noctule"}
    homes = metadata.packages_distributions() if modules else {}
    wanted = ["noctule", *(name for module in modules for name in homes.get(module, ()))]
    pending = [(name, "") for name in (*wanted, *_OF_A_TRAINED_AGENT * trained)]
    seen, found = set(), {}
    while pending:
        name, extra = pending.pop()
        if (key := (canonicalize_name(name), extra)) in seen:
            continue
        seen.add(key)
        try:
            found[key[0]] = package = metadata.distribution(name)
        except metadata.PackageNotFoundError:
            continue  # the results were made without it
        for need in map(Requirement, package.requires or ()):
            if need.marker is None or need.marker.evaluate({"extra": extra}):
                pending += [(need.name, each) for each in ("", *need.extras)]
    del found[canonicalize_name("noctule")]
    return (
        [f"{name}=={Version(found[name].version).public}" for name in sorted(found)],
        [name for name in sorted(found) if found[name].read_text("direct_url.json")],
    )


def _imported(file: Path) -> Iterator[str]:
    try:
        tree = ast.parse(file.read_bytes())
    except (SyntaxError, ValueError):
        return  # no run can have imported it
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name.partition(".")[0] for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and node.module and not node.level:
            yield node.module.partition(".")[0]
