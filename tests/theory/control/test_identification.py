from itertools import product
from random import Random

import pytest
from pytest import approx

from noctule.theory.control import Constant, LoadAverage, Plant, fit_log, fit_steady, respond

GRID = list(product((1, 10, 20, 30, 40, 50), (25e6, 50e6, 75e6, 100e6)))
TASKS, SIZES = zip(*GRID, strict=True)


def test_the_four_coefficients_come_back_without_the_saturated_points():
    loads = [min(8, 0.1 + 2e-9 * f + 0.004 * u + 1.79e-9 * f * u) for u, f in GRID]
    fit = fit_steady(TASKS, loads, SIZES, size=60e6)
    assert fit.coefficients == approx((0.1, 2e-9, 0.004, 1.79e-9), rel=1e-6)
    assert fit.gain == approx(0.004 + 0.00179 * 60)
    assert (fit.used, fit.saturated, fit.r_squared) == (22, 2, approx(1))


def test_one_size_is_a_straight_line_with_its_standard_error():
    from scipy.stats import linregress

    rng, tasks = Random(2), [1, 5, 10, 20, 30] * 3
    loads = [0.3 + 0.179 * u + rng.gauss(0, 0.1) for u in tasks]
    fit, line = fit_steady(tasks, loads), linregress(tasks, loads)
    assert (fit.gain, fit.error, fit.r_squared) == approx((line.slope, line.stderr, line.rvalue**2))
    assert fit.load(0) == approx(line.intercept)


class Steps(Constant):
    def step(self, reading):
        return next(self.tasks)


@pytest.mark.parametrize("delay", [0, 1, 3])
def test_a_log_of_short_steps_gives_the_gain_and_the_delay(delay):
    steps = Steps(u for u in (1, 30, 10, 40, 20, 0) for _ in range(4))
    loads, tasks, *_ = respond(steps, Plant(0.15, 20, delay), steps=24, outside=lambda k: 0.5)
    fit = fit_log([20 * k for k in range(24)], tasks, loads, period=20)
    assert (fit.gain, fit.delay, fit.load(0)) == approx((0.15, 20 * delay, 0.5))


def test_a_log_that_is_finer_than_the_period():
    sensor, tasks = LoadAverage(), [u for u in (2, 20, 10, 30) for _ in range(60)]
    loads = [0, *(sensor.sample(0.2 * u) for u in tasks[:-1])]
    assert fit_log(range(0, 1200, 5), tasks, loads).gain == approx(0.2, rel=0.01)


@pytest.mark.parametrize(
    ("arguments", "reason"),
    [
        (([10, 10, 10], [1, 2, 3]), "tasks range only from 10 to 10"),
        (([100, 101, 102], [1, 2, 3]), "vary too little"),
        (([1, 10, 20], [2, 2, 2]), "the load is always 2"),
        (([1, 10, 20], [1, 7.9, 8]), "2 at the sensor's ceiling"),
        (([], []), "none is usable"),
        (([1, 10, 20], [3, 2, 1]), "does not clearly rise"),
        (([1, 10, 20, 30], [1, 3, 0.5, 2]), "does not clearly rise"),
        (([1, 10, 20, 30], [1, 2, 3, 4], [1, 10, 20, 30]), "tell size from number"),
        (([1, 10], [1, float("nan")]), "finite"),
    ],
)
def test_measures_that_tell_nothing_are_refused(arguments, reason):
    with pytest.raises(ValueError, match=reason):
        fit_steady(*arguments)


def test_one_size_tells_nothing_of_another():
    with pytest.raises(ValueError, match="tells nothing of 50 MB"):
        fit_steady([1, 10], [1, 2], [1e8, 1e8], size=5e7)
