"""Laws as a recipe writes them: a constant, a sample, a mixture or a `scipy.stats` name.

    "20m"
    { values = [1, 2, 4], weights = [5, 3, 2] }
    { law = "lognorm", s = 1.5, scale = "20m", max = "1d" }
    { mixture = [{ law = "expon", scale = 60 }, "4h"], weights = [9, 1] }

`min` and `max` truncate a law: a value outside them is drawn again.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from math import inf, isnan
from typing import Annotated, Any, TypeAlias

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from noctule.model.choices import suggestion
from noctule.model.errors import InputError
from noctule.model.units import parse_duration

Floats: TypeAlias = NDArray[np.float64]
Draw: TypeAlias = Callable[[Generator, int], Floats]
"""Gives that many independent values."""

_LEAST_KEPT = 0.01


def parse_law(spec: Any) -> Draw:
    """The law that a recipe's value describes. From Python, a frozen scipy law will do too."""
    if hasattr(spec, "rvs"):
        return lambda rng, count: np.asarray(spec.rvs(size=count, random_state=rng), dtype=float)
    if isinstance(spec, Mapping):
        keys = dict(spec)
        low, high = _number(keys.pop("min", -inf)), _number(keys.pop("max", inf))
        law = _scipy_law(keys) if "law" in keys else _choice(keys)
        return law if (low, high) == (-inf, inf) else truncated(law, low, high)
    return _choice({"values": [spec] if isinstance(spec, str | int | float) else list(spec)})


Law: TypeAlias = Annotated[Draw, parse_law]


@dataclass(frozen=True)
class truncated:
    """A law given that it lies in `[low, high]`."""

    law: Draw
    low: float
    high: float

    def __call__(self, rng: Generator, count: int) -> Floats:
        kept = [np.empty(0)]
        found = tried = 0
        while found < count:
            values = self.law(rng, max(count - found, 1000))
            kept.append(values[(values >= self.low) & (values <= self.high)])
            found, tried = found + len(kept[-1]), tried + len(values)
            if tried > 5000 and found < _LEAST_KEPT * tried:
                raise InputError(
                    f"under {_LEAST_KEPT:.0%} of a law in the recipe lies between {self.low:g} "
                    f"and {self.high:g}; change its parameters or its bounds."
                )
        return np.concatenate(kept)[:count]


def _number(value: Any) -> float:
    if isinstance(value, str):
        return parse_duration(value)
    if isnan(value):
        raise ValueError("nan is not a number")
    return float(value)


def _scipy_law(keys: dict[str, Any]) -> Draw:
    from scipy import stats

    laws = {
        name: law
        for name, law in vars(stats).items()
        if isinstance(law, stats.rv_continuous | stats.rv_discrete)
    }
    name = str(keys.pop("law")).strip().lower()
    if name not in laws:
        raise ValueError(f"scipy.stats has no law called {name!r}.{suggestion(name, laws)}")
    law = laws[name]
    shapes = (law.shapes or "").replace(",", " ").split()
    takes = [*shapes, "loc", *(["scale"] if isinstance(law, stats.rv_continuous) else [])]
    if not set(shapes) <= keys.keys() <= set(takes):
        raise ValueError(
            f"{name} takes {', '.join(takes)}, min and max, but has {', '.join(keys) or 'nothing'}"
        )
    frozen = law(**{key: _parameter(value) for key, value in keys.items()})
    if isnan(frozen.support()[0]):
        raise ValueError(f"{name} is not defined for {keys}; see its page in scipy.stats")
    return parse_law(frozen)


def _parameter(value: Any) -> float:
    """Whole numbers stay whole, as the discrete laws demand."""
    return value if isinstance(value, int) else _number(value)


def _choice(keys: dict[str, Any]) -> Draw:
    weights = keys.pop("weights", None)
    if list(keys) not in (["values"], ["mixture"]):
        raise ValueError(
            "a law has one of the keys law, values and mixture, and may have weights, min and "
            f"max; this one has {', '.join(keys) or 'none'}"
        )
    (entries,) = keys.values()
    if isinstance(entries, str | Mapping) or not len(entries):
        raise ValueError(f"{next(iter(keys))} must be a list with something in it")
    odds = None if weights is None else shares(weights, len(entries))
    if "values" in keys:
        values = np.array([_number(value) for value in entries])
        return lambda rng, count: rng.choice(values, size=count, p=odds)
    parts = [parse_law(entry) for entry in entries]

    def mixture(rng: Generator, count: int) -> Floats:
        chosen = rng.choice(len(parts), size=count, p=odds)
        drawn = np.empty(count)
        for at, part in enumerate(parts):
            drawn[chosen == at] = part(rng, int(np.sum(chosen == at)))
        return drawn

    return mixture


def shares(weights: Sequence[float], count: int) -> Floats:
    """`count` weights, scaled so that they sum to 1."""
    array = np.asarray(weights, dtype=float)
    if array.shape != (count,) or not (np.all(array >= 0) and 0 < array.sum() < inf):
        raise ValueError(f"{count} weights are needed, none negative and not all 0")
    return np.asarray(array / array.sum())
