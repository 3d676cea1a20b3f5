"""Controllers: each period, one reading in and a number of tasks out. They know no simulator.

The tap is CiGri's. Integral, P, PI and model-free control follow Guilloteau et al. (2021, 2022).
Anti-windup, the adaptive PI and the two rules that fill the plan are our own.
"""

from abc import ABC, abstractmethod
from math import floor, inf
from typing import NamedTuple

from noctule.theory.control.plant import PERIOD, THREADS, Plant
from noctule.theory.control.tuning import SETTLING, Gains, pid_gains, place_poles


class Reading(NamedTuple):
    """What is known at the start of a period.

    Attributes:
        load: The file server's load average.
        reference: The load to hold.
        limit: The most tasks that are worth submitting now.
        active: Tasks that wait or run.
        target: The fewest nodes that the plan of normal jobs leaves free over the horizon.
    """

    load: float
    reference: float
    limit: float = inf
    active: int = 0
    target: int = 0


class Controller(ABC):
    """Decides how many tasks to submit. Write `step`."""

    reads_plan = False
    """Set it to have a simulation fill `Reading.target` from the plan, not from the present."""

    @abstractmethod
    def step(self, reading: Reading) -> float:
        """The tasks to submit in this period. Fractions add up over the periods."""

    def track(self, applied: float) -> None:  # noqa: B027
        """After a step under `Merged`: this many tasks were submitted, whatever it asked for."""


class Carry:
    """Turns a controller's outputs into whole tasks, and keeps the fraction for the next period.

    >>> whole = Carry()
    >>> [whole(0.75) for _ in range(4)]
    [0, 1, 1, 1]
    """

    def __init__(self) -> None:
        self._fraction = 0.0

    def __call__(self, output: float) -> int:
        owed = self._fraction + max(output, 0.0)
        tasks = floor(owed + 1e-9)  # ten times 0.1 is a task
        self._fraction = owed - tasks
        return tasks


class Constant(Controller):
    """The same number of tasks in every period, whatever the load."""

    def __init__(self, tasks: float) -> None:
        self.tasks = tasks

    def step(self, reading: Reading) -> float:
        return self.tasks


class Tap(Controller):
    """CiGri's rule: once a batch is over, submit one that is half as large again."""

    def __init__(self, rate: int = 3, most: int = 100) -> None:
        self.rate, self.most = rate, most

    def step(self, reading: Reading) -> float:
        if reading.active:
            return 0
        batch, self.rate = self.rate, min(floor(1.5 * self.rate), self.most)
        return batch


class Integral(Controller):
    """Add `gain` times the error to the last output, unless the error is under `dead_band`.

    The output starts at 0. It never falls below that, and does not rise while it is past the limit.
    """

    def __init__(self, gain: float = 1.0, dead_band: float = 0.0) -> None:
        if not (gain > 0 and dead_band >= 0):
            raise ValueError("the gain must be above 0, and the dead band 0 or more")
        self.gain, self.dead_band = gain, dead_band
        self._output = 0.0

    @property
    def gains(self) -> Gains:
        """Those of the PI controller that it equals, outside the band and away from the limits."""
        return Gains(0.0, self.gain)

    def step(self, reading: Reading) -> float:
        error = reading.reference - reading.load
        if abs(error) >= self.dead_band:
            most = max(reading.limit, self._output)
            self._output = min(max(self._output + self.gain * error, 0.0), most)
        return min(self._output, reading.limit)

    def track(self, applied: float) -> None:
        self._output = applied


class Pid(Controller):
    """P, PI or PID control of the load, as its gains say.

    With `anti_windup`, an error that pushes the output further past 0 or the limit is not kept.
    """

    def __init__(self, gains: Gains, *, anti_windup: bool = True) -> None:
        self.gains, self.anti_windup = Gains(*gains), anti_windup
        self._integral = 0.0  # of ki * e, so that new gains make no jump
        self._others = 0.0  # the last output, less the integral
        self._error: float | None = None

    def step(self, reading: Reading) -> float:
        return self._follow(reading.reference - reading.load, reading.limit)

    def track(self, applied: float) -> None:
        if self.gains.ki:
            self._integral = applied - self._others

    def _follow(self, error: float, limit: float, feed_forward: float = 0.0) -> float:
        kp, ki, kd = self.gains
        change = 0.0 if self._error is None else error - self._error
        self._error, self._others = error, kp * error + kd * change + feed_forward
        integral = self._integral + ki * error
        output = self._others + integral
        winds_up = (output < 0 and error < 0) or (output > limit and error > 0)
        if not (winds_up and self.anti_windup):
            self._integral = integral
        return min(max(output, 0.0), limit)


class AdaptivePi(Pid):
    """PI control that learns the plant's `b` by recursive least squares, and tunes itself to it.

    The estimate stays within a factor 10 of the first.
    """

    _FORGETTING = 0.9

    def __init__(self, plant: Plant, settling: float = SETTLING, overshoot: float = 0.0) -> None:
        super().__init__(pid_gains(plant, settling, overshoot))
        self.b = plant.b
        self._plant, self._targets = plant, (settling, overshoot)
        self._covariance = 1.0
        self._load = self._applied = 0.0

    def step(self, reading: Reading) -> float:
        if v := self._applied:
            a, first, p = self._plant.a, self._plant.b, self._covariance
            weight = p * v / (self._FORGETTING + p * v * v)
            estimate = self.b + weight * (reading.load - a * self._load - self.b * v)
            self.b = min(max(estimate, first / 10), first * 10)
            self._covariance = min(1.0, (1 - weight * v) * p / self._FORGETTING)
            self.gains = place_poles(a, self.b, *self._targets)
        self._load, self._applied = reading.load, super().step(reading)
        return self._applied

    def track(self, applied: float) -> None:
        super().track(applied)
        self._applied = applied


class ModelFree(Controller):
    """Fliess and Join's model-free control, on the load as a share of `top`.

    Whatever the last output does not explain of the load's slope is taken to last, and cancelled.
    """

    def __init__(
        self, alpha: float = 0.01, k: float = 0.1, period: float = PERIOD, top: float = THREADS
    ) -> None:
        if not min(alpha, k, period, top) > 0:
            raise ValueError("alpha, K, the period and the top load must be above 0")
        self.alpha, self.k, self.period, self.top = alpha, k, period, top
        self._last: Reading | None = None
        self._applied = 0.0

    @property
    def gains(self) -> Gains:
        """Those of the PI controller that it equals, away from the limits."""
        return Gains(1 / (self.alpha * self.top * self.period), self.k / (self.alpha * self.top))

    def step(self, reading: Reading) -> float:
        last, self._last = self._last or reading, reading
        scale = self.top * self.period
        unexplained = (reading.load - last.load) / scale - self.alpha * self._applied
        slope = (reading.reference - last.reference) / scale
        error = (reading.reference - reading.load) / self.top
        output = (slope - unexplained + self.k * error) / self.alpha
        self._applied = min(max(output, 0.0), reading.limit)
        return self._applied

    def track(self, applied: float) -> None:
        self._applied = applied


class Fill(Controller):
    """Keep as many tasks active as the plan leaves nodes free over the horizon."""

    reads_plan = True

    def step(self, reading: Reading) -> float:
        return max(0, reading.target - reading.active)


class FillPi(Pid):
    """`Fill` by PI control, with the change of the target as feed-forward.

    Its default gains are for a plant that adds up what is submitted, as a queue does.
    """

    reads_plan = True

    def __init__(
        self, settling: float = SETTLING, overshoot: float = 0.0, gains: Gains | None = None
    ) -> None:
        super().__init__(gains or place_poles(1.0, 1.0, settling, overshoot))
        self._target: int | None = None

    def step(self, reading: Reading) -> float:
        change = 0 if self._target is None else reading.target - self._target
        self._target = reading.target
        return self._follow(reading.target - reading.active, reading.limit, change)


class Merged(Controller):
    """The smaller output of two controllers. Both track it, so that the loser does not wind up."""

    def __init__(self, first: Controller, second: Controller) -> None:
        self.first, self.second = first, second
        self.reads_plan = first.reads_plan or second.reads_plan

    def step(self, reading: Reading) -> float:
        output = max(min(self.first.step(reading), self.second.step(reading)), 0.0)
        self.track(output)
        return output

    def track(self, applied: float) -> None:
        self.first.track(applied)
        self.second.track(applied)
