"""The files that a run's settings name, wherever in their values they stand."""

import re
from collections.abc import Callable, Mapping
from os.path import abspath, expanduser, isabs, isfile, join
from pathlib import Path
from typing import Any

from noctule.batsim.settings import OPTIONS
from noctule.formats.recipe import read_toml
from noctule.model.errors import InputError
from noctule.simulation.catalogue import all_settings, with_folder_opened

_HAS_SUFFIX = re.compile(r"\.[A-Za-z]\w*$")


def map_text(value: Any, change: Callable[[Any], Any]) -> Any:
    """A copy of nested lists and tables, with `change` applied to each text or path in them."""
    if type(value) in (list, tuple):
        return type(value)(map_text(item, change) for item in value)
    if isinstance(value, dict):
        return {key: map_text(item, change) for key, item in value.items()}
    return change(value) if isinstance(value, str | Path) else value


def anchored(settings: Mapping[str, Any], base: Path) -> dict[str, Any]:
    """The settings with absolute paths, and with each `workload.KEY` written into the recipe."""
    declared, result = all_settings(), {}
    for name, value in settings.items():
        takes_files = False
        if name in declared and declared[name].path and not isinstance(value, dict):
            if isinstance(value, str) and not value.strip():
                raise InputError(f"{name} is empty; give it a value, or leave it out.")
            takes_files = declared[name].may_be_file(value)
        result[name] = _anchor(value, base, takes_files)
    result = with_folder_opened(result, base)
    for name in list(result):
        whole, dot, key = name.partition(".")
        if dot and whole in declared and declared[whole].keyed:
            result[whole] = [result.get(whole, []), {key: result.pop(name)}]
    for name in [name for name in result if name.startswith("workload.")]:
        recipe = result.get("workload")
        if isinstance(recipe, str | Path) and str(recipe).lower().endswith(".toml"):
            recipe = recipe_table(Path(recipe))
        if not isinstance(recipe, dict):
            raise InputError(f"{name} is a key of a recipe, but the workload is not a recipe.")
        result["workload"] = _with_key(recipe, name.split(".")[1:], result.pop(name))
    return result


def named_files(value: Any) -> list[Path]:
    """The files that anchored settings name."""
    found: list[Path] = []
    map_text(value, lambda text: found.append(Path(text)) if _is_input(text) else None)
    return found


def bare_files(settings: Mapping[str, Any], base: Path) -> tuple[Path, list[Path]]:
    """The folder in which a run works, and the files there that its policy's arguments may name.

    `weights` may as well be a word, so it stays as it is written and the run goes to its folder.
    """
    words: list[str] = []
    arguments = [v for k, v in settings.items() if k not in all_settings() or k == OPTIONS.name]
    map_text(arguments, lambda text: None if isabs(text) else words.append(str(text)))
    for folder in (base, Path.cwd()):
        if files := [Path(abspath(folder / word)) for word in words if isfile(folder / word)]:
            return folder, files
    return Path.cwd(), []


def recipe_table(path: Path) -> dict[str, Any]:
    """A recipe file as a table that means the same from any folder."""
    table: dict[str, Any] = _anchor(read_toml(path), path.parent, False)
    return {"name": path.stem, **table}


def _is_input(text: str | Path) -> bool:
    return str(text).startswith("/") and isfile(text)


def _anchor(value: Any, base: Path, takes_files: bool) -> Any:
    def anchor(text: str | Path) -> str | Path:
        path = abspath(join(base, expanduser(text)))
        like_a_path = isinstance(text, Path) or bool(_HAS_SUFFIX.search(text))
        # A missing file is anchored too, lest one of that name in the working folder stand in.
        if (like_a_path and (takes_files or isfile(text))) or (
            isfile(path) and (takes_files or like_a_path or "/" in str(text))
        ):
            return Path(path) if isinstance(text, Path) else path
        return text

    return map_text(value, anchor)


def _with_key(table: dict[str, Any], keys: list[str], value: Any) -> dict[str, Any]:
    first, *rest = keys
    if rest:
        if not isinstance(inner := table.get(first, {}), dict):
            raise InputError(f"the recipe's {first} is not a table, so it has no key {rest[0]}.")
        value = _with_key(inner, rest, value)
    return {key: v for key, v in table.items() if key.replace("-", "_") != first} | {first: value}
