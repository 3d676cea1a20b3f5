"""What a tuning searches: the ranges of its `[search]` table, its objectives and constraints."""

import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

from optuna.distributions import (
    BaseDistribution,
    CategoricalDistribution,
    FloatDistribution,
    IntDistribution,
)

from noctule.campaign.grid import ends_of
from noctule.metrics.labels import metric
from noctule.model.errors import InputError, as_input_error
from noctule.model.units import parse_duration
from noctule.plugin.settings import number, percent

_FORMS = 'a list, "1..8" or { low = 0.1, high = 10, log = true }'


class Space:
    """The ranges, and the settings that a point in them stands for.

    A range's name is a setting, unless some text in `common` holds it in braces.
    """

    def __init__(self, search: Any, common: Mapping[str, Any]) -> None:
        if not isinstance(search, Mapping) or not search:
            raise InputError(f"there is nothing to tune; under [search], give a setting {_FORMS}.")
        self.ranges = {
            name.replace("-", "_"): _range(name, value) for name, value in search.items()
        }
        self._templates = {
            key: value
            for key, value in common.items()
            if isinstance(value, str) and any(f"{{{name}}}" in value for name in self.ranges)
        }
        self.common = {key: value for key, value in common.items() if key not in self._templates}
        """The settings of the untuned baseline."""

    def settings(self, point: Mapping[str, Any]) -> dict[str, Any]:
        settings, filled = dict(point), dict(self._templates)
        for key, template in self._templates.items():
            for name, value in point.items():
                if f"{{{name}}}" in template:
                    filled[key] = filled[key].replace(f"{{{name}}}", str(value))
                    settings.pop(name, None)
        return settings | filled

    def corners(self) -> list[dict[str, Any]]:
        """A few points that hold every choice and both ends of every range."""
        values = {name: _extremes(each) for name, each in self.ranges.items()}
        count = max(map(len, values.values()))
        return [{name: v[at % len(v)] for name, v in values.items()} for at in range(count)]


def _extremes(each: Any) -> Sequence[Any]:
    return each.choices if isinstance(each, CategoricalDistribution) else (each.low, each.high)


def _range(name: str, value: Any) -> BaseDistribution:
    if ends := ends_of(value):
        low, high = ends
        if low < high:
            return IntDistribution(low, high)
    elif isinstance(value, list | tuple) and all(isinstance(v, str | int | float) for v in value):
        if len(set(value)) > 1:
            return CategoricalDistribution(list(dict.fromkeys(value)))
    elif isinstance(value, Mapping) and {"low", "high"} <= value.keys() <= {"low", "high", "log"}:
        with as_input_error(f"the range of {name}"):
            least, most = _amount(value["low"]), _amount(value["high"])
        if (is_log := value.get("log", False) is True) and least <= 0:
            raise InputError(f"the range of {name} is on a log scale; give it a low end above 0.")
        if least < most:
            return FloatDistribution(least, most, log=is_log)
    else:
        raise InputError(f"{name} = {value!r} is no range; write it as {_FORMS}.")
    raise InputError(f"the range of {name} is empty or holds one value; widen it.")


def _amount(value: Any) -> float:
    """A number, a percentage or a duration."""
    with suppress(ValueError):
        return number(percent(value))
    return parse_duration(value)


def directions_of(objectives: Any) -> dict[str, str]:
    """Each figure -> "lower" or "higher", whichever is better."""
    if not isinstance(objectives, Mapping):
        names = [objectives] if isinstance(objectives, str) else objectives
        objectives = {name: metric(name).better for name in map(str, names)}
    for name, better in objectives.items():
        if better not in ("lower", "higher"):
            raise InputError(
                f"objectives: {name} is no figure with a better direction; if it is your own, "
                f'write objectives = {{ "{name}" = "lower" }}.'
            )
    if not objectives:
        raise InputError('objectives: name one at least, such as "area_weighted_response".')
    return dict(objectives)


class Constraint(NamedTuple):
    figure: str
    sign: int
    bound: float

    @classmethod
    def parse(cls, text: object) -> "Constraint":
        if not (match := re.fullmatch(r"\s*([\w.]+)\s*([<>])=\s*(\S.*?)\s*", str(text))):
            raise InputError(
                f'constraints: write {text!r} as "max_wait <= 2d" or "utilization >= 80%".'
            )
        with as_input_error("constraints"):
            return cls(match[1], 1 if match[2] == "<" else -1, _amount(match[3]))

    def excess(self, value: float) -> float:
        """Above 0 if it is broken. In proportion to the bound, so that constraints can be added."""
        return self.sign * (value - self.bound) / (abs(self.bound) or 1.0)
