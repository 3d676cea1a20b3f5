"""How many times faster a job runs on n nodes than on one."""

from collections.abc import Callable
from typing import Any

from msgspec import Struct

from noctule.model.choices import parse_choice
from noctule.model.errors import InputError
from noctule.plugin.settings import duration, non_negative, number, share_or_percent


class Amdahl(Struct, frozen=True):
    """amdahl:SHARE. That share of the work is parallel."""

    share: float

    def __call__(self, n: int) -> float:
        return 1 / (1 - self.share + self.share / n)


class Roofline(Struct, frozen=True):
    """roofline:LIMIT. Linear up to that many nodes, and then flat."""

    limit: float

    def __call__(self, n: int) -> float:
        return min(n, self.limit)


class Communication(Struct, frozen=True):
    """communication:COST. Linear, but each node after the first adds that many seconds."""

    cost: float
    work: float = 1.0

    def __call__(self, n: int) -> float:
        return self.work / (self.work / n + self.cost * (n - 1))


class Downey(Struct, frozen=True):
    """downey:PARALLELISM:VARIANCE. Downey's model, from the mean parallelism and its variance."""

    parallelism: float
    variance: float

    def __call__(self, n: int) -> float:
        a, s = self.parallelism, self.variance
        if s >= 1:
            return min(a, n * a * (s + 1) / (s * (n + a - 1) + a))
        if n <= a:
            return a * n / (a + s * (n - 1) / 2)
        return min(a, a * n / (s * (a - 0.5) + n * (1 - s / 2)))


Model = Amdahl | Roofline | Communication | Downey
MODELS: dict[str, Callable[..., Model]] = {
    "amdahl": Amdahl,
    "roofline": Roofline,
    "communication": Communication,
    "downey": Downey,
}


def _from_one(value: Any) -> float:
    if (found := number(value)) < 1:
        raise ValueError(f"{value!r} is not a number from 1 up")
    return found


_ARGUMENTS: dict[str, dict[str, Callable[[Any], float]]] = {
    "amdahl": {"share": share_or_percent},
    "roofline": {"limit": _from_one},
    "communication": {"cost": duration},
    "downey": {"parallelism": _from_one, "variance": non_negative},
}


def parse_model(text: str) -> Model:
    name = next((name for name in MODELS if text.strip().lower().startswith(name)), "")
    order = list(_ARGUMENTS.get(name, ()))
    name, values = parse_choice("speed-up model", text, _ARGUMENTS, order)
    if len(values) < len(order):
        raise InputError(f"write {':'.join([name, *map(str.upper, order)])}")
    return MODELS[name](**values)


def fitted(model: Model, size: int, runtime: float) -> Model | None:
    """The model of a job that takes this long on this size. None if no work can give that."""
    if not isinstance(model, Communication):
        return model
    work = size * (runtime - model.cost * (size - 1))
    return Communication(model.cost, work) if work > 0 else None
