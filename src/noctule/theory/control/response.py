"""How well a loop follows its reference, and how it would on the linear plant."""

from collections.abc import Callable
from math import inf
from typing import NamedTuple

from noctule.theory.control.controllers import Controller, Reading
from noctule.theory.control.plant import Plant

BAND = 0.05
"""A load this close to the reference, as a share of it, has settled."""


class Tracking:
    """The measures of a loop, in constant memory. They are None until they have a meaning."""

    def __init__(self) -> None:
        self.steps = self._settled_from = 0
        self._excess = self._errors = self._references = 0.0

    def add(self, load: float, reference: float) -> None:
        self.steps += 1
        self._excess = max(self._excess, load - reference)
        self._errors += abs(load - reference)
        self._references += reference
        if abs(load - reference) > BAND * reference:
            self._settled_from = self.steps

    @property
    def overshoot(self) -> float | None:
        """The largest excess over the reference, as a share of the mean reference."""
        return self._excess * self.steps / self._references if self._references else None

    @property
    def rapidity(self) -> int | None:
        """The first step from which the load stays within 5% of the reference.

        It must stay for the last tenth of the steps and 3 at least: an oscillation passes by too.
        """
        stay = self.steps - self._settled_from
        return self._settled_from if stay >= max(self.steps / 10, 3) else None

    @property
    def precision(self) -> float | None:
        """The mean absolute error."""
        return self._errors / self.steps if self.steps else None


class Response(NamedTuple):
    """The load that each step read, the tasks that it asked for, and the measures of `Tracking`."""

    loads: list[float]
    tasks: list[float]
    overshoot: float | None
    rapidity: int | None
    precision: float | None


def respond(
    controller: Controller,
    plant: Plant,
    reference: float = 3.0,
    *,
    steps: int = 100,
    limit: float = inf,
    outside: Callable[[int], float] | None = None,
) -> Response:
    """Close the loop on the linear plant, from a load of 0, with fractions of tasks.

    `outside` gives the steady load that others add during each step.
    """
    load, tracking = 0.0, Tracking()
    loads: list[float] = []
    tasks: list[float] = []
    for step in range(steps):
        tracking.add(load, reference)
        loads.append(load)
        tasks.append(max(controller.step(Reading(load, reference, limit)), 0.0))
        writing = tasks[step - plant.delay] if step >= plant.delay else 0.0
        load = (
            plant.a * load + plant.b * writing + (outside(step) if outside else 0) * (1 - plant.a)
        )
    return Response(loads, tasks, tracking.overshoot, tracking.rapidity, tracking.precision)
