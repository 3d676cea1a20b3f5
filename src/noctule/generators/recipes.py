"""Recipes: plain data that names a kind of workload and gives its parameters.

A kind is a function `(rng, *, parameters) -> Workload` and one line, here or in a `Feature`. A
recipe's keys are its keyword parameters, checked against their annotations: `Annotated[T, parse]`
sends the value through `parse`, a dataclass is a sub-table, and msgspec checks any other type.
"""

from collections.abc import Callable, Mapping
from dataclasses import is_dataclass
from inspect import Parameter, signature
from math import isfinite
from pkgutil import resolve_name
from types import NoneType, UnionType
from typing import Annotated, Any, TypeAlias, Union, get_args, get_origin, get_type_hints

from noctule.lazy import FeatureTable
from noctule.model.choices import choose, suggestion
from noctule.model.errors import InputError
from noctule.model.seeds import stream_seed
from noctule.model.units import parse_bytes, parse_duration
from noctule.model.workload import Workload

_GENERAL = {
    "synthetic": "noctule.generators.synthetic:synthetic",
    "lublin": "noctule.generators.lublin:lublin",
    "sessions": "noctule.generators.users:sessions",
    "resample": "noctule.generators.resample:resample",
}
KINDS = FeatureTable(_GENERAL, "recipes")
"""Name -> `module:function`, imported when a recipe asks for it."""

MAX_JOBS = 5_000_000


def _count(value: Any) -> int:
    if isinstance(value, bool) or not 1 <= float(value) <= MAX_JOBS or float(value) % 1:
        raise ValueError(f"{value!r} is not a whole number from 1 to {MAX_JOBS:,}")
    return int(float(value))


def _positive(value: Any) -> float:
    if isinstance(value, bool) or not (isfinite(float(value)) and float(value) > 0):
        raise ValueError(f"{value!r} is not a number above 0")
    return float(value)


def _share(value: Any) -> float:
    if not 0 <= float(value) <= 1:
        raise ValueError(f"{value!r} is not a share from 0 to 1")
    return float(value)


Count: TypeAlias = Annotated[int, _count]
Positive: TypeAlias = Annotated[float, _positive]
Share: TypeAlias = Annotated[float, _share]
Duration: TypeAlias = Annotated[float, parse_duration]
Bytes: TypeAlias = Annotated[float, parse_bytes]


def generate(recipe: Mapping[str, Any], seed: int = 0) -> Workload:
    """Draw a workload. The same recipe and seed always give the same jobs.

    Besides its kind's own keys, any recipe may have a `name` and a `profile` table.
    """
    from numpy.random import default_rng

    from noctule.generators.job_profiles import JobProfile

    keys = dict(recipe)
    kind = str(keys.pop("kind", "synthetic"))
    name = str(keys.pop("name", kind))
    profile = _convert("profile", keys.pop("profile", {}), JobProfile)
    function = resolve_name(choose("kind of recipe", kind, KINDS))
    rng = default_rng(stream_seed(seed, "workload"))
    workload: Workload = function(rng, **arguments(function, keys))
    workload.name = name
    profile.apply(workload)
    return workload


def arguments(
    function: Callable[..., Any], table: Mapping[str, Any], prefix: str = ""
) -> dict[str, Any]:
    """A recipe's table as checked keyword arguments of a function or a dataclass."""
    hints = get_type_hints(function, include_extras=True)
    known = {name: p for name, p in signature(function).parameters.items() if name != "rng"}
    given = {str(key).lower().replace("-", "_"): value for key, value in table.items()}
    for key in given:
        if key not in known:
            raise InputError(
                f"the recipe has no key {prefix}{key}.{suggestion(key, known)} "
                f"The keys here are: {', '.join(known)}."
            )
    missing = [key for key, p in known.items() if p.default is Parameter.empty and key not in given]
    if missing:
        raise InputError(f"the recipe lacks {', '.join(prefix + key for key in missing)}; add it.")
    return {key: _convert(prefix + key, value, hints[key]) for key, value in given.items()}


def _convert(key: str, value: Any, hint: Any) -> Any:
    import msgspec

    if get_origin(hint) in (Union, UnionType) and get_args(hint)[1:] == (NoneType,):
        return None if value is None else _convert(key, value, get_args(hint)[0])
    try:
        if get_origin(hint) is Annotated and callable(parse := get_args(hint)[1]):
            return parse(value)
        if get_origin(hint) is list and isinstance(value, list):
            return [_convert(f"{key}[{at}]", v, get_args(hint)[0]) for at, v in enumerate(value, 1)]
        if isinstance(hint, type) and is_dataclass(hint):
            if isinstance(value, hint):
                return value
            if hint is Workload or not isinstance(value, Mapping):
                raise ValueError(f"it must be a {'Workload' if hint is Workload else 'table'}")
            return hint(**arguments(hint, value, f"{key}."))
        return msgspec.convert(value, hint, strict=False)
    except InputError:
        raise
    except (ValueError, TypeError, OverflowError, msgspec.ValidationError) as error:
        raise InputError(f"the recipe's {key}: {str(error).rstrip('.')}.") from None
