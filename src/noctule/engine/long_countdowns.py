"""The passes of `steps.py` over many sleeps or tasks, with numpy. Each float comes out the same."""

from array import array

import numpy as np


def take_off(left: "array[float]", seconds: float) -> None:
    view = np.frombuffer(left)
    view -= seconds


@np.errstate(all="ignore")  # a task may stand still
def first_end(remaining: "array[float]", rates: "array[float]") -> float:
    seconds = np.frombuffer(remaining) / np.frombuffer(rates)
    return float(seconds[seconds.argmin()])  # `min` takes longer to start than to run


@np.errstate(all="ignore")  # or have an endless rate
def advance(
    remaining: "array[float]", rates: "array[float]", seconds: float, done: float
) -> list[int]:
    """Gives the places of the tasks that have less than `done` left."""
    view = np.frombuffer(remaining)
    view -= np.frombuffer(rates) * seconds
    return [] if remaining[view.argmin()] >= done else np.flatnonzero(~(view >= done)).tolist()
