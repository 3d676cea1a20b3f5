"""Bisection in plain Python, since a run that uses these models must not import scipy."""

from collections.abc import Callable


def rising_root(function: Callable[[float], float], low: float, high: float) -> float:
    """Where a function that is at most 0 at `low` and at least 0 at `high` crosses 0."""
    while low < (middle := (low + high) / 2) < high:
        low, high = (middle, high) if function(middle) < 0 else (low, middle)
    return high
