"""The question that a search for capacity is asked, and the search over one count of nodes."""

import re
from bisect import bisect_left
from collections.abc import Callable
from typing import Any, NamedTuple

from noctule.metrics.labels import METRICS
from noctule.model.choices import suggestion
from noctule.model.errors import InputError
from noctule.model.units import parse_duration
from noctule.plugin.settings import number, percent

RIGID_LATENESS = {"mean_lateness": 0.0, "relative_lateness": 1.0, "additional_lateness": 0.0}
TARGETS = (
    *("mean_wait", "p95_wait", "max_wait", "mean_response", "max_response"),
    *("area_weighted_response", "mean_bounded_slowdown", "weighted_slowdown"),
    *("makespan", "utilization", *RIGID_LATENESS),
)
"""The figures that tend to fall as the machine grows."""
MISSES_BELOW = 3
"""Waits do not fall at every added node, so the search ends only after this many misses."""

Figures = dict[str, Any]


class Bound(NamedTuple):
    metric: str
    strict: bool
    value: float

    def holds(self, figures: Figures) -> bool:
        if (figure := figures[self.metric]) is None:
            raise InputError(f"--target: {self.metric} has no value on this workload.")
        return bool(figure < self.value if self.strict else figure <= self.value)


def parse_target(target: str) -> list[Bound]:
    bounds = []
    for part in re.split(r"(?:[,;&]+|\band\b)(?=\s*[a-z])", target.lower()):
        if not (match := re.fullmatch(r"\s*([\w-]+)\s*<(=?)\s*(-?)(\S.*?)\s*", part)):
            raise InputError(
                f"--target: write {part.strip()!r} as an upper bound, such as 'p95_wait<4h', in "
                "quotes so that the shell leaves it whole."
            )
        metric, text = match[1].replace("-", "_"), match[4]
        if metric not in TARGETS:
            raise InputError(
                f"--target: there is no figure {metric!r}.{suggestion(metric, TARGETS)} "
                f"The choices are: {', '.join(TARGETS)}."
            )
        try:
            value = parse_duration(text) if METRICS[metric].unit == "s" else number(percent(text))
        except ValueError as error:
            raise InputError(f"--target: {error}.") from None
        if metric == "utilization" and value > 1:
            raise InputError(f"--target: write a utilization as 80% or 0.8, not as {text}.")
        bounds.append(Bound(metric, not match[2], -value if match[3] else value))
    return bounds


def parse_growth(growth: float | str) -> float:
    """A factor. As text, a bare number that could as well be a share or a percentage is refused.

    >>> parse_growth("25%"), parse_growth("-10%"), parse_growth("1.25"), parse_growth("0.5x")
    (1.25, 0.9, 1.25, 0.5)
    """
    text = str(growth).strip().lower()
    try:
        factor = number(percent(text.removesuffix("x"))) + text.endswith("%")
    except ValueError:
        factor = 0.0
    bare = isinstance(growth, str) and not text.endswith(("%", "x"))
    if factor <= 0 or (bare and not 1 <= factor < 5):
        raise InputError(f"--growth: write {growth!r} as a rise, such as 20%, or a factor: 1.2x.")
    return factor


def smallest(meets: Callable[[int], bool], floor: int, guess: int, ceiling: int) -> int | None:
    """Doubling, then bisection, then a look at the sizes just below. None if no size is enough."""
    low, high = floor, guess
    while not meets(high):
        if high >= ceiling:
            return None
        low, high = high + 1, min(2 * high, ceiling)
    best = nodes = low + bisect_left(range(low, high), True, key=meets)
    while (nodes := nodes - 1) >= max(best - MISSES_BELOW, floor):
        best = nodes if meets(nodes) else best
    return best
