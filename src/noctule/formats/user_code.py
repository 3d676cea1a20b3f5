"""Loading a user's Python file: a policy, a strategy, a controller."""

import sys
from importlib.util import module_from_spec, spec_from_loader
from pathlib import Path
from traceback import extract_tb
from types import ModuleType
from typing import TypeVar

from noctule.formats.files import read_bytes
from noctule.model.errors import InputError
from noctule.model.seeds import stream_seed

T = TypeVar("T")


def load_file(path: str | Path) -> ModuleType:
    """Run the file afresh as a module. It can import the modules that lie beside it.

    The module's name is made up, so that no installed package can stand in for it.
    """
    path = Path(path)
    source, folder = read_bytes(path), str(path.resolve().parent)
    name = f"_noctule_user_{stream_seed(0, str(path.resolve())):x}"
    specification = spec_from_loader(name, loader=None, is_package=True)
    assert specification is not None
    specification.submodule_search_locations = [folder]  # for `from .sibling import ...`
    module = sys.modules[name] = module_from_spec(specification)
    module.__file__ = str(path)
    sys.path.insert(0, folder)
    try:
        exec(compile(source, path, "exec"), module.__dict__)
    except SyntaxError as error:
        place = f"{error.filename or path}, line {error.lineno}"
        raise InputError(f"{place}: {error.msg}; correct the Python there.") from None
    except Exception as error:
        lines = [f.lineno for f in extract_tb(error.__traceback__) if f.filename == str(path)]
        place = f"{path}, line {lines[-1]}" if lines else str(path)
        raise InputError(f"{place}: {type(error).__name__}: {error}") from None
    finally:
        sys.path.remove(folder)
        if folder not in sys.path:
            sys.path.append(folder)  # for imports inside functions, where it can shadow nothing
    return module


def find_class(module: ModuleType, base: type[T]) -> type[T] | None:
    """The file's own subclass of `base`. Among several, the one that is named like the file."""
    own = {
        value: None
        for value in vars(module).values()
        if isinstance(value, type) and issubclass(value, base)
        if value.__module__ == module.__name__
    }
    path = Path(str(module.__file__))
    named = [kind for kind in own if kind.__name__.lower() == path.stem.replace("_", "").lower()]
    found = named or [kind for kind in own if not any(kind in other.__mro__[1:] for other in own)]
    if len(found) > 1:
        names = ", ".join(kind.__name__ for kind in found)
        raise InputError(f"{path}: defines {names}; keep one, or name the file after one of them.")
    return found[0] if found else None
