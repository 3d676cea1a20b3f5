from math import cos, exp, log, pi
from random import Random

import numpy as np
import pytest
from pytest import approx

from noctule.theory.control import (
    AdaptivePi,
    Carry,
    Constant,
    Fill,
    FillPi,
    Gains,
    Integral,
    LoadAverage,
    Merged,
    ModelFree,
    Pid,
    Plant,
    Reading,
    Tap,
    Tracking,
    dynamic_reference,
    folding_limit,
    is_stable,
    p_gains,
    pid_gains,
    respond,
)
from noctule.theory.control.plant import load_per_byte

PLANT = Plant(0.00179 * 100)


def four(values):
    return approx(values, abs=5.1e-5)


def test_the_tap_grows_by_half_and_waits_for_its_batch():
    tap = Tap()
    batches = []
    for _ in range(12):
        batches.append(tap.step(Reading(0, 3)))
        assert tap.step(Reading(0, 3, active=1)) == 0
    assert batches == [3, 4, 6, 9, 13, 19, 28, 42, 63, 94, 100, 100]


@pytest.mark.parametrize("writers", [8, 50])
def test_the_sensor_is_blind_past_its_threads(writers):
    sensor = LoadAverage()
    for _ in range(12):
        sensor.sample(writers)
    assert sensor.load == approx(5.05696, abs=5e-6)


def test_the_published_plant():
    assert (PLANT.a, PLANT.b) == approx((0.606531, 0.070431), abs=5e-7)
    assert respond(Pid(pid_gains(PLANT)), PLANT).tasks[-1] == four(16.7598)
    assert load_per_byte(149e6) * 1e6 == approx(0.00179, abs=5e-7)
    assert approx(4469, abs=0.5) == 8 / 0.00179
    assert 8 / load_per_byte(149e6) == approx(149e6 * 30)


@pytest.mark.parametrize(
    ("targets", "gains", "first", "overshoot", "rapidity", "precision"),
    [
        ((5, 0), (5.7451, 4.3055), (2.1236, 2.8181, 3.0135), 0.0163, 3, 0.0422),
        ((10, 0), (2.2320, 1.5432), (0.7977, 1.3955, 1.8385), 0, 10, 0.1086),
        ((15, 0), (0.2823, 0.7779), (0.2240, 0.5075, 0.8104), 0, 17, 0.2154),
        ((10, 0.25), (2.2320, 8.8425), (2.3400, 3.8024, 3.9598), 0.3199, 8, 0.0658),
    ],
)
def test_pi_responses(targets, gains, first, overshoot, rapidity, precision):
    found = pid_gains(PLANT, *targets)
    response = respond(Pid(found), PLANT, limit=100)
    assert found == four((*gains, 0))
    assert response.loads[1:4] == four(first)
    assert response[2:] == four((overshoot, rapidity, precision))


def test_kp_turns_negative_past_16_periods():
    assert pid_gains(PLANT, 15.9).kp > 0 > pid_gains(PLANT, 16.1).kp


def test_p_alone_keeps_an_error():
    gains = p_gains(PLANT, 5)
    response = respond(Pid(gains), PLANT, limit=100)
    assert (gains.kp, response.loads[-1]) == four((2.2320, 0.8564))
    assert response.rapidity is None


def poles(gains, plant):
    """The eigenvalues of the loop, whose state is (y, last y, sum of errors, delayed u...)."""
    kp, ki, kd = gains
    matrix = np.zeros((3 + plant.delay,) * 2)
    output = np.zeros(len(matrix))
    output[:3] = -kp - ki - kd, kd, ki
    matrix[0, 0], matrix[1, 0] = plant.a, 1
    if ki:
        matrix[2, [0, 2]] = -1, 1
    if plant.delay:
        matrix[3], matrix[0, -1] = output, plant.b
        for at in range(4, len(matrix)):
            matrix[at, at - 1] = 1
    else:
        matrix[0] += plant.b * output
    return np.linalg.eigvals(matrix)


@pytest.mark.parametrize("pole", [-0.4, 0.0, 0.3])
def test_pid_places_its_three_poles(pole):
    r = exp(-4 / 8)
    theta = pi * log(r) / log(0.2)
    wanted = np.polymul([1, -2 * r * cos(theta), r * r], [1, -pole])
    assert np.poly(poles(pid_gains(PLANT, 8, 0.2, pole), PLANT)) == approx(wanted)


def test_pid_starts_without_a_kick_and_then_differentiates():
    controller = Pid(Gains(1, 0.5, 2))
    assert controller.step(Reading(0, 3)) == 3 + 1.5
    assert controller.step(Reading(1, 3)) == 2 + 2.5 - 2


def test_stability_agrees_with_the_eigenvalues():
    rng, verdicts = Random(1), []
    for _ in range(400):
        gains = Gains(rng.uniform(-8, 20), rng.choice([0, rng.uniform(-1, 12)]), rng.uniform(-3, 3))
        plant = Plant(rng.uniform(0.05, 0.4), rng.choice([10, 30, 90]), rng.randrange(5))
        verdicts.append(is_stable(gains, plant))
        assert verdicts[-1] == (abs(poles(gains, plant)).max() < 1)
    assert 80 < sum(verdicts) < 320


@pytest.mark.parametrize(("anti_windup", "resumes"), [(True, 81), (False, 105)])
def test_windup(anti_windup, resumes):
    controller = Pid(pid_gains(PLANT), anti_windup=anti_windup)
    response = respond(
        controller, PLANT, steps=200, limit=100, outside=lambda k: 5 * (40 <= k < 80)
    )
    assert max(response.loads) == approx(5.652, abs=5e-4)
    assert next(k for k in range(79, 200) if response.tasks[k] > 0) == resumes


def test_a_full_machine_does_not_wind_the_integral_up():
    held, fresh = Pid(pid_gains(PLANT)), Pid(pid_gains(PLANT))
    assert [held.step(Reading(0, 3, limit=0)) for _ in range(50)] == [0] * 50
    assert held.step(Reading(0, 3)) == fresh.step(Reading(0, 3))


def test_model_free():
    response = respond(ModelFree(), PLANT, limit=100)
    assert response.loads[1:4] == four((0.2641, 0.6574, 1.0907))
    assert (response.overshoot, response.rapidity) == four((0.0135, 10))


def test_model_free_follows_the_slope_of_the_reference():
    controller = ModelFree()
    assert controller.step(Reading(3, 3)) == 0
    assert controller.step(Reading(3, 5.4)) == approx((2.4 / 8 / 30 + 0.1 * 2.4 / 8) / 0.01)


def test_the_adaptive_pi_settles_where_the_fixed_one_cannot():
    def rapidities(factor):
        true = Plant(PLANT.gain * factor)
        both = Pid(pid_gains(PLANT)), AdaptivePi(PLANT)
        return [respond(controller, true, limit=100).rapidity for controller in both]

    assert is_stable(pid_gains(PLANT), Plant(PLANT.gain * 7.59))
    assert not is_stable(pid_gains(PLANT), Plant(PLANT.gain * 7.60))
    assert rapidities(8) == [None, 11]
    assert rapidities(0.5) == [20, 10]


@pytest.mark.parametrize(("factor", "learnt"), [(3, 3), (40, 10), (0.01, 0.1)])
def test_the_estimate_stays_within_a_factor_ten(factor, learnt):
    controller = AdaptivePi(PLANT)
    respond(controller, Plant(PLANT.gain * factor))
    assert controller.b == approx(PLANT.b * learnt, rel=1e-3)


def test_filling():
    assert [Fill().step(Reading(0, 3, active=n, target=4)) for n in (1, 9)] == [3, 0]
    controller = FillPi(gains=Gains(0.5, 0.25))
    assert controller.step(Reading(0, 3, active=4, target=4)) == 0
    assert controller.step(Reading(0, 3, active=4, target=8)) == 4 + 0.75 * 4


def test_the_loser_of_a_merge_takes_over_from_the_applied_output():
    gains, ceiling = pid_gains(PLANT), Constant(5)
    merged = Merged(Pid(gains), ceiling)
    response = respond(merged, PLANT)
    assert set(response.tasks) == {5}
    ceiling.tasks, load = 100, response.loads[-1]
    assert merged.step(Reading(load, 3)) == approx(5 + gains.ki * (3 - load))


def test_merging_gives_a_p_controller_no_integral():
    merged = Merged(Pid(Gains(2)), ceiling := Constant(1))
    merged.step(Reading(0, 3))
    ceiling.tasks = 100
    assert merged.step(Reading(0, 3)) == 6


def test_fractions_are_carried():
    whole = Carry()
    assert sum(whole(0.1) for _ in range(1000)) == 100
    assert whole(-5) == 0


def test_measures_need_a_step_and_a_reference():
    tracking = Tracking()
    assert (tracking.overshoot, tracking.rapidity, tracking.precision) == (None, None, None)
    tracking.add(1, 0)
    assert (tracking.overshoot, tracking.rapidity, tracking.precision) == (None, None, 1)


def test_the_dynamic_reference():
    assert [dynamic_reference(0.00179 * mb) for mb in (0, 1000, 5000)] == approx([7.2, 5.41, 0])


def test_folding():
    assert folding_limit(32, 4) == (8.6, True)
    assert folding_limit(2, 4) == (1, False)
    assert not folding_limit(16, 5).fitted and not folding_limit(33, 1).fitted


@pytest.mark.parametrize(
    "call",
    [
        lambda: pid_gains(PLANT, 0),
        lambda: pid_gains(PLANT, 10, 1),
        lambda: pid_gains(PLANT, 10, -0.1),
        lambda: pid_gains(PLANT, pole=1),
        lambda: Plant(0),
        lambda: ModelFree(alpha=0),
        lambda: folding_limit(0, 1),
    ],
)
def test_impossible_values_are_refused(call):
    with pytest.raises(ValueError, match=r"must|needs"):
        call()


def test_the_integral_controller_its_dead_band_and_its_limits():
    def outputs(controller, loads, limit=100):
        return [controller.step(Reading(load, 3, limit)) for load in loads]

    assert outputs(Integral(), [0, 1, 2.5, 4, 8, 8, 2]) == [3, 5, 5.5, 4.5, 0, 0, 1]
    assert outputs(Integral(0.5, 1), [0, 2, 2.5, 3.9, 4]) == [1.5, 2, 2, 2, 1.5]
    assert outputs(Integral(), [0, 0, 0, 4], limit=4) == [3, 4, 4, 3]
