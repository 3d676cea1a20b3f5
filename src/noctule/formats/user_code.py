"""Loading a user's Python file: a policy, a strategy, a controller."""

import sys
from collections.abc import Callable
from importlib.util import module_from_spec, spec_from_loader
from inspect import isabstract, isfunction, signature
from pathlib import Path
from types import ModuleType
from typing import Any, TypeVar

from noctule.formats.files import read_bytes
from noctule.model.errors import InputError
from noctule.model.seeds import stream_seed

T = TypeVar("T")


def is_python_file(value: object) -> bool:
    return isinstance(value, str | Path) and str(value).endswith(".py")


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
        from traceback import extract_tb  # a plain run does without it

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


def load_function(path: str | Path, name: str, *parameters: str) -> Callable[..., Any]:
    """The function with this name, or named like the file, or else the file's only public one."""
    module, wanted = load_file(path), f"{name}({', '.join(parameters)})"
    public = {
        key: value
        for key, value in vars(module).items()
        if isfunction(value) and value.__module__ == module.__name__ and key[0] != "_"
    }
    named = [getattr(module, key, None) for key in (name, Path(path).stem.replace("-", "_"))]
    found: list[Any] = [each for each in named if callable(each)][:1] or list(public.values())
    if len(found) != 1:
        defined = ", ".join(public) or "no function"
        raise InputError(f"{path}: defines {defined}; define one called {wanted}.")
    function: Callable[..., Any] = found[0]
    try:
        signature(function).bind(*parameters)
    except TypeError:
        raise InputError(f"{path}: the function must take its arguments as {wanted}.") from None
    return function


def make_instance(source: str | Path | type[T] | T, base: type[T]) -> T:
    """The object itself, or one of this class, or one of the file's subclass of `base`.

    The file is run afresh, so that no run sees what another left in it.
    """
    if isinstance(source, base):
        return source
    kind: Any = find_class(load_file(source), base) if isinstance(source, str | Path) else source
    if kind is None or isabstract(kind):
        name = base.__name__
        raise InputError(f"{source}: holds no {name.lower()}; define a subclass of noctule.{name}.")
    try:
        signature(kind).bind()
    except TypeError as error:
        raise InputError(
            f"{source}: {kind.__name__} is built without arguments ({error}); give them defaults."
        ) from None
    made: T = kind()
    return made
