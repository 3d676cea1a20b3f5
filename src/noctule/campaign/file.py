"""The campaign file: TOML, with `[run]`, `[grid]`, `[cases.LABEL]` and the campaign's options."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from noctule.formats.recipe import read_toml
from noctule.model.choices import suggestion
from noctule.model.errors import InputError
from noctule.simulation.catalogue import all_settings

_TABLES = {"run": "common", "grid": "grid", "cases": "cases"}
_OPTIONS = ("split", "windows", "warm_up", "baseline", "metrics", "time_limit", "keep", "title")


def read_campaign_file(path: Path, more: Sequence[str] = ()) -> dict[str, Any]:
    """The arguments of `Campaign`, and the keys `more` of a command that builds on it."""
    arguments: dict[str, Any] = {}
    entries = _entries(path, read_toml(path))
    for key, value in sorted(entries, key=lambda entry: _spelled(entry[0]) != "search"):
        name = _spelled(key)
        if name == "search" and name not in more:
            raise InputError(f"{path}: has a [search] table; give it to `noctule tune`.")
        if name in all_settings():
            raise InputError(f"{path}: {key} is a setting of a run; move it under [run] or [grid].")
        if name not in (known := (*_TABLES, *_OPTIONS, *more)):
            raise InputError(
                f"{path}: a campaign file has no key {key}.{suggestion(name, known)} "
                f"Its keys are: {', '.join(known)}."
            )
        if name in _TABLES and not isinstance(value, dict):
            heading = "[cases.LABEL]" if name == "cases" else f"[{name}]"
            raise InputError(f"{path}: {key} must be a table; begin it with the line {heading}.")
        if (argument := _TABLES.get(name, name)) in arguments:
            raise InputError(f"{path}: {name} is given twice; keep one.")
        arguments[argument] = value
    if not arguments.keys() & _TABLES.values():
        raise InputError(f'{path}: describes no run; add [run] and under it workload = "FILE".')
    if "grid" in arguments:
        arguments["grid"] = dict(_recipe_keys(arguments["grid"]))
    return {"title": path.stem, "folder": path.parent, **arguments}


def _entries(path: Path, document: dict[str, Any]) -> Iterator[tuple[str, Any]]:
    """The options stand above the first table, but are also found at the end of one."""
    for key, value in document.items():
        if _spelled(key) == "campaign" and isinstance(value, dict):
            yield from value.items()
            continue
        if _spelled(key) in ("run", "grid") and isinstance(value, dict):
            for option in [name for name in value if _spelled(name) in _OPTIONS]:
                if _spelled(key) == "grid" and isinstance(value[option], list):
                    raise InputError(f"{path}: {option} cannot be swept; move it to the top.")
                yield option, value.pop(option)
            for name in map(_spelled, value):
                near = suggestion(name, [*all_settings(), *_OPTIONS])
                if near.removesuffix("?").rpartition(" ")[2] in _OPTIONS and not _has_code(
                    document
                ):
                    raise InputError(f"{path}: there is no setting {name}.{near}")
        yield key, value


def _has_code(value: Any) -> bool:
    """A user's policy may take arguments of any name."""
    if isinstance(value, dict | list):
        return any(map(_has_code, value.values() if isinstance(value, dict) else value))
    return str(value).endswith(".py")


def _recipe_keys(grid: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    """TOML reads an unquoted `workload.load = [...]` as a table, like labelled workloads."""
    for name, value in grid.items():
        if isinstance(value, dict) and (prefix or (name == "workload" and _all_lists(value))):
            yield from _recipe_keys(value, f"{prefix}{name}.")
        else:
            yield prefix + name, value


def _all_lists(value: Any) -> bool:
    if isinstance(value, dict):
        return bool(value) and all(map(_all_lists, value.values()))
    return isinstance(value, list)


def _spelled(key: str) -> str:
    return key.lower().replace("-", "_")
