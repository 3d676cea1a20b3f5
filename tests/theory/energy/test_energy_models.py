from itertools import product
from math import inf, sqrt
from random import Random
from statistics import fmean, stdev

import numpy as np
import pytest
from pytest import approx

from noctule.theory import energy
from noctule.theory.energy import Dvfs, Measure, PowerSupply, Switch, fit_dvfs
from noctule.theory.energy.comparison import noise_factor


def test_the_formulas_of_a_server():
    assert [energy.linear_power(load, 95, 195) for load in (0, 0.25, 1)] == [95, 120, 195]
    assert energy.voltage_power(0.5, 90, 40, 1.2, 2.5) == approx(162)
    assert energy.thermal_power(0.5, 90, 40, 1.2, 2.5, 0.3, 60) == approx(180)
    with pytest.raises(ValueError, match="from 0 to 1"):
        energy.linear_power(1.5, 95, 195)


def test_wall_power_inverts_the_supply():
    supply = PowerSupply(-10, 0.95, -1e-4, rated=1000)
    assert supply.delivered(200) == approx(176)
    assert supply.wall(176) == approx((0.95 - sqrt(0.95**2 - 4e-4 * 186)) / 2e-4)
    cubic = PowerSupply(-10, 0.95, -1e-7, rated=1000, k=3)
    assert cubic.wall(cubic.delivered(321)) == approx(321)
    with pytest.raises(ValueError, match="delivers -10 to 840 W"):
        supply.wall(900)
    for w1, w2 in (0.95, -1e-3), (-0.1, 1e-3), (0, 0):
        with pytest.raises(ValueError, match="does not rise"):
            PowerSupply(0, w1, w2, rated=1000)


def test_switch_costs_and_break_even():
    node = Switch()
    assert node.off_joules == approx(616.08, abs=0.005)
    # 151.52 * 125.174 is 18,966.36. The check value implies 125.1744 W, which was rounded.
    assert node.on_joules == approx(18_966.42, abs=0.06)
    assert node.break_even == approx(211.68, abs=0.005)
    assert (node.joules_off(600), node.joules_idle(600)) == approx((23_895.7, 57_000), abs=0.06)
    assert node.joules_off(node.break_even) == approx(node.joules_idle(node.break_even))
    assert Switch(on_joules=0, off_joules=0).break_even == approx(157.62)
    assert Switch(off_watts=95).break_even == inf
    with pytest.raises(ValueError, match="too short"):
        node.joules_off(100)


@pytest.mark.parametrize(
    ("fluid", "time", "joules", "best", "least"),
    [(1, 2, 275, 0.8165, 244.949), (0.5, 1.5, 206.25, 0.5606, 204.806),
     (0.25, 1.25, 171.875, 0.4311, 170.065)],
)  # fmt: skip
def test_the_best_frequency(fluid, time, joules, best, least):
    model = Dvfs(100, 150, fluid)
    assert (model.energy(1), model.time(0.5), model.energy(0.5)) == approx((250, time, joules))
    x = model.best_frequency(0.4)
    assert x == approx(best, abs=5e-5)
    assert model.energy(x) == approx(least, abs=5e-4)
    assert 2 * (1 - fluid) * 150 * x**3 + fluid * 150 * x**2 == approx(fluid * 100)


def test_the_best_frequency_against_a_fine_grid():
    assert Dvfs(100, 150).best_frequency(0.1) == approx(sqrt(100 / 150))
    grid = np.linspace(0.3, 1, 7001)
    for fluid, static, k, bound in product(
        (0, 0.1, 0.7, 1.13), (5, 100, 400), (1, 2, 3), (1.2, inf)
    ):
        model, times = Dvfs(static, 150, fluid, exponent=k), 1 - fluid + fluid / grid
        best = (times * (static + 150 * grid**k))[times <= bound].min()
        x = model.best_frequency(0.3, bound)
        assert model.time(x) <= bound + 1e-9
        assert best * 0.999 <= model.energy(x) <= best + 1e-9


def test_real_steps():
    assert Dvfs(100, 150, 0.5).best_step([1, 0.8, 0.6, 0.4]) == 0.6
    assert Dvfs(100, 150, 0.5).best_step([1, 0.8, 0.6, 0.4], max_slowdown=1.125) == 0.8
    assert Dvfs(100, 200).energy(0.5) == Dvfs(100, 200).energy(1)
    assert Dvfs(100, 200).best_step([0.5, 1]) == 1


def test_the_fit_from_two_measures():
    fit = fit_dvfs([Measure(2.4, 99, 250), Measure(2.4, 101, 250), Measure(1.2, 130, 137.5)])
    assert (fit.fluid, fit.seconds, fit.static, fit.dynamic) == approx((0.3, 100, 100, 150))
    assert fit_dvfs([Measure(2, 100, 200), Measure(1, 230, 100)]).fluid == approx(1.3)
    with pytest.raises(ValueError, match="two different frequencies"):
        fit_dvfs([Measure(2.4, 100, 250), Measure(2.4, 130, 137.5)])


def test_the_table_of_fluid_shares():
    cells = np.array([list(row.values()) for row in energy.FLUID_SHARES.values()])
    assert (cells.shape, cells.sum(), (cells > 1).sum()) == ((18, 9), approx(99.95), 11)
    means = [energy.measured_share(name) for name in energy.FLUID_SHARES["dahu"]]
    published = [0.728, 0.337, 0.994, 0.644, 0.531, 0.755, 0.286, 0.998, 0.279]
    assert means == approx(published, abs=5.1e-4)
    assert [energy.FLUID_SHARES[c][a] for c, a in energy.DOUBTFUL] == [0.90, 0.77]


def test_the_fluid_model_wins_on_duration_and_energy():
    errors = energy.compare_models(energy.synthetic_measures(repeats=3))
    fluid = errors.pop("Fluid")
    assert len(errors) == 5
    assert all(fluid.duration < e.duration / 3 and fluid.energy < e.energy for e in errors.values())
    assert fluid.power == errors["Per app"].power < errors["Per server all app"].power


def test_the_errors_of_the_models_on_four_runs():
    runs = {
        ("c", "rand"): [Measure(2, 10, 200), Measure(1, 20, 100)],
        ("c", "mg"): [Measure(2, 50, 220), Measure(1, 60, 120)],
    }
    errors = energy.compare_models(runs)
    assert errors["Fluid"] == approx((0, 0, 0), abs=1e-9)
    assert errors["Naive rand"] == approx((sqrt(200), 0.4, sqrt((20**2 + 56**2) / 4)))
    assert errors["Naive all app"].power == approx(10)


def test_noise_has_mean_one_and_the_deviation_asked_for():
    rng = Random(1)
    draws = [noise_factor(rng, 0.02) for _ in range(10_000)]
    assert (fmean(draws), stdev(draws)) == approx((1, 0.02), abs=5e-4)


def test_greedy_allocation():
    watts = [150, 100, 100]
    placed = energy.greedy_allocation([2, 4, 3, 3, 1], [4, 4, 4], lambda _, server: watts[server])
    assert placed == [None, 1, 2, 0, 2]


def test_busy_nodes_under_a_cap():
    assert [energy.most_busy_nodes(10, cap) for cap in (950, 1500, 5000)] == [0, 5, 10]
