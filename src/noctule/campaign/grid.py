"""From settings in common, a grid and cases to the list of runs. No file is read here."""

import json
import re
from collections.abc import Iterable, Mapping, Sized
from dataclasses import dataclass
from itertools import islice, product
from math import prod
from pathlib import Path
from typing import Any

from noctule.model.errors import InputError
from noctule.plugin.settings import as_json

MAX_RUNS = 100_000
CASE = "case"
DEFAULT = "default"

Axis = list[tuple[Any, dict[str, Any]]]
"""For each step along an axis, its label and the settings that it gives."""


@dataclass(frozen=True)
class Point:
    """One combination."""

    settings: dict[str, Any]
    """What `simulate` is given."""
    swept: dict[str, Any]
    """Axis -> the label of this run on it."""
    fixed: dict[str, Any]
    """The labels of its other settings."""
    drawn: frozenset[str] = frozenset()
    """Settings whose values a search drew. Nobody wrote them, so an idle one is no mistake."""

    def __str__(self) -> str:
        return describe(self.swept)


def describe(labels: Mapping[str, Any]) -> str:
    return ", ".join(f"{name}={label}" for name, label in labels.items()) or "the only run"


def expand(
    common: Mapping[str, Any], grid: Mapping[str, Any], cases: Mapping[str, Mapping[str, Any]]
) -> list[Point]:
    """Every combination, with the cases varying slowest and the grid's last axis fastest."""
    common = _spelled(common, "the settings in common")
    axes = {name: _axis(name, values) for name, values in _spelled(grid, "the grid").items()}
    if cases:
        axes = {CASE: _case_axis(cases, axes), **axes}
    check_size({name: len(axis) for name, axis in axes.items()})
    points = []
    for steps in product(*axes.values()):
        settings = common | {name: v for _, given in steps for name, v in given.items()}
        swept = {name: label for name, (label, _) in zip(axes, steps, strict=True)}
        settings = {name: value for name, value in settings.items() if value is not None}
        fixed = {name: label_of(value) for name, value in settings.items() if name not in axes}
        points.append(Point(settings, swept, fixed))
    return points


def check_size(lengths: Mapping[str, int]) -> None:
    if (total := prod(lengths.values())) > MAX_RUNS:
        factors = " x ".join(f"{length:,} ({name})" for name, length in lengths.items())
        raise InputError(
            f"the grid has {factors} = {total:,} combinations, past the limit of {MAX_RUNS:,}; "
            "shorten its lists, or cut it into several campaigns."
        )


def label_of(value: Any) -> Any:
    """What stands for a setting's value in a table: a number, or text."""
    if value is None:
        return DEFAULT
    if isinstance(value, Mapping):
        return str(value.get("name") or json.dumps(as_json(value), ensure_ascii=False))
    if isinstance(value, list | tuple):
        return ", ".join(str(label_of(item)) for item in value)
    if not isinstance(plain := as_json(value), dict):
        return plain
    return str(getattr(value, "__name__", None) or getattr(value, "name", type(value).__name__))


def ends_of(value: Any) -> tuple[int, int] | None:
    """Of a range written as "1..8"; None for anything else."""
    ends = isinstance(value, str) and re.fullmatch(r"(\d{1,15}) ?\.\. ?(\d{1,15})", value)
    return (int(ends[1]), int(ends[2])) if ends else None


def _spelled(table: Any, what: str) -> dict[str, Any]:
    """The table, in which a key may be written like its flag."""
    if not isinstance(table, Mapping):
        raise InputError(f"{what} must be a table of names and values, not {table!r}.")
    spelled: dict[str, Any] = {}
    for key, value in table.items():
        if (name := str(key).removeprefix("--").replace("-", "_")) in spelled:
            raise InputError(f"{name} is given twice in {what}; keep one.")
        spelled[name] = value
    return spelled


def _axis(name: str, values: Any) -> Axis:
    if isinstance(values, Mapping):
        axis: Axis = [(label_of(label), {name: value}) for label, value in values.items()]
    else:
        values = _listed(name, values)
        axis, seen = [], dict[Any, list[Any]]()
        for value in values:
            alike = seen.setdefault(label := label_of(value), [])
            if any(value is other or _same_plain_value(value, other) for other in alike):
                raise InputError(f"the grid lists {name} = {label} twice; keep one.")
            alike.append(value)
            axis.append((f"{label} #{len(alike)}" if alike[1:] else label, {name: value}))
    if not axis:
        raise InputError(f"the grid gives {name} no value; list some, or leave it out.")
    return axis


def _listed(name: str, values: Any) -> list[Any]:
    if ends := ends_of(values):
        values = range(ends[0], ends[1] + 1)
    if isinstance(values, str | Path) or not isinstance(values, Iterable):
        return [values]
    check_size({name: len(values) if isinstance(values, Sized) else 0})
    if isinstance(values, set | frozenset):  # their order changes from one process to the next
        values = sorted(values, key=str)
    return list(islice(values, MAX_RUNS + 1))


def _same_plain_value(one: Any, other: Any) -> bool:
    return isinstance(one, str | int | float | Path | dict | list | tuple) and bool(one == other)


def _case_axis(cases: Any, axes: Mapping[str, Axis]) -> Axis:
    if not isinstance(cases, Mapping):
        raise InputError("cases must be a table of labels, each with its settings.")
    axis: Axis = [(str(label), _spelled(c, f"the case {label!r}")) for label, c in cases.items()]
    for label, settings in axis:
        if both := [name for name in axes if name in settings or name == CASE]:
            raise InputError(f"the case {label!r} and the grid both set {both[0]}; keep one.")
    return axis
