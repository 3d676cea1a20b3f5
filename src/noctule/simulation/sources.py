"""The user's own Python files: which ones a policy imports, and keeping runs from sharing them."""

import ast
import site
import sys
import sysconfig
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from os.path import realpath
from pathlib import Path

PACKAGE = Path(__file__).resolve().parent.parent


@cache
def is_local(path: str) -> bool:
    """Whether a file or folder is the user's own: not Python's, Noctule's or an installed one."""
    homes = [*site.getsitepackages(), site.getusersitepackages(), sysconfig.get_path("stdlib")]
    real = Path(path).resolve()
    return not any(real.is_relative_to(realpath(home)) for home in (*homes, str(PACKAGE)))


def search_path() -> list[str]:
    """The user's own folders in `sys.path`."""
    return [folder for folder in map(realpath, sys.path) if is_local(folder)]


def with_imports(file: Path) -> list[Path]:
    """The file and every local module that it imports, directly or not, also inside functions."""
    file = file.resolve()
    roots = [file.parent, *map(Path, search_path())]
    found = [file]
    for source in found:  # grows as it is read
        for imported in _imports(source, roots):
            if imported not in found and is_local(str(imported)):
                found.append(imported)
    return found


def _imports(source: Path, roots: Sequence[Path]) -> Iterator[Path]:
    try:
        tree = ast.parse(source.read_bytes())
    except (SyntaxError, ValueError, OSError):
        return  # running the file will say what is wrong with it
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            names, folders = [alias.name for alias in node.names], roots
        elif isinstance(node, ast.ImportFrom):
            names = [f"{node.module or ''}.{alias.name}".strip(".") for alias in node.names]
            folders = source.parents[node.level - 1 : node.level] if node.level else roots
        else:
            continue
        for name in names:
            if folders is roots and name.partition(".")[0] == PACKAGE.name:
                continue  # not even another checkout of it is the user's code
            for stem in folders:
                for part in name.split("."):
                    stem /= part
                    yield from filter(Path.is_file, (stem / "__init__.py", Path(f"{stem}.py")))


@contextmanager
def own_modules(folders: Sequence[str] = ()) -> Iterator[list[Path]]:
    """Forget the local modules that the block imports, and list their files once it has ended.

    So no run sees the globals that another left, whichever worker it falls to.
    """
    before, path, files = set(sys.modules), sys.path.copy(), list[Path]()
    sys.path[:0] = [folder for folder in folders if folder not in path]
    try:
        yield files
    finally:
        for name in sys.modules.keys() - before:
            about = getattr(sys.modules[name], "__dict__", {})
            file, parts = about.get("__file__"), getattr(about.get("__path__"), "_path", None)
            if isinstance(file, str) and file.endswith(".py") and is_local(file):
                files.append(Path(file).resolve())
                del sys.modules[name]
            elif file is None and parts and all(map(is_local, parts)):
                del sys.modules[name]  # a package without __init__.py
        for folder in set(sys.path) - set(path):
            sys.path_importer_cache.pop(folder, None)
        sys.path[:] = path
