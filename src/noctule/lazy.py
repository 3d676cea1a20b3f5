"""Importing on first use, so that a run pays only for what it does."""

import ast
import sys
from collections import UserDict
from collections.abc import Callable, Mapping
from functools import cache, cached_property
from importlib import import_module
from pathlib import Path
from typing import Any, TypeVar

T = TypeVar("T")


class Late:
    """Stands for `name` in `module`, which is imported when this is first called or loaded."""

    def __init__(self, module: str, name: str) -> None:
        self.module, self.name = module, name

    def load(self) -> Any:
        return getattr(import_module(self.module), self.name)

    def __call__(self, *arguments: Any) -> Any:
        return self.load()(*arguments)


class FeatureTable(UserDict[str, T]):
    """A table that also holds what each `Feature` declares in its attribute `field`.

    It asks the catalogue when it is first read, so it is whole whatever was imported before.
    """

    def __init__(self, own: Mapping[str, T], field: str) -> None:
        self._own, self._field = own, field

    @cached_property
    def data(self) -> dict[str, T]:  # type: ignore[override]
        whole = dict(self._own)
        for feature in import_module("noctule.simulation.catalogue").features():
            whole |= getattr(feature, self._field)
        return whole


def lazy_exports(package: str) -> tuple[Callable[[str], Any], Callable[[], list[str]]]:
    """`__getattr__` and `__dir__` for a package that imports its names under `TYPE_CHECKING`."""
    module = sys.modules[package]

    @cache
    def homes() -> dict[str, Late]:
        statements = ast.walk(ast.parse(Path(str(module.__file__)).read_bytes()))
        imports = (each for each in statements if isinstance(each, ast.ImportFrom))
        return {n.name: Late(str(each.module), n.name) for each in imports for n in each.names}

    def find(name: str) -> Any:
        if name not in module.__all__:
            raise AttributeError(f"module {package!r} has no attribute {name!r}")
        return homes()[name].load()

    return find, lambda: module.__all__
