from itertools import islice

import numpy as np
import pytest
from pytest import approx

from noctule.theory.resilience import (
    Costs,
    Exponential,
    cascade_test,
    draw_failures,
    failure_gaps,
    regimes,
    replay_job,
)
from noctule.theory.resilience.cascades import Regimes
from noctule.theory.resilience.traces import with_cascades


def synthetic_gaps(rng, probability, speedup):
    base = zip(rng.exponential(1, 3000).cumsum().tolist(), [0] * 3000, strict=True)
    times = [time for time, _ in with_cascades(base, 1, probability, 1 / speedup, rng)]
    assert times == sorted(times)
    return failure_gaps(times)


def test_rising_gaps():
    result = cascade_test(np.arange(1, 101))
    assert result.ratio == approx(9.0909, abs=1e-4)
    assert result.cascades
    assert (result.lag_plot == 9 * np.eye(10) + np.eye(10, k=1)).all()


@pytest.mark.parametrize(("size", "mean", "deviation"), [(5351, 1.00, 0.12), (884, 0.98, 0.30)])
def test_independent_gaps(size, mean, deviation):
    rng = np.random.default_rng(0)
    ratios = [cascade_test(rng.exponential(1, size), shuffles=0).ratio for _ in range(200)]
    assert np.mean(ratios) == approx(mean, abs=3 * deviation / 200**0.5)
    assert np.std(ratios) == approx(deviation, rel=0.15)


def test_the_p_value_of_independent_gaps_is_seldom_small():
    rng = np.random.default_rng(0)
    values = [cascade_test(rng.exponential(1, 800), shuffles=60).p_value for _ in range(60)]
    assert 0.45 < np.mean(values) < 0.7


@pytest.mark.parametrize(
    ("probability", "speedup", "mean", "deviation"),
    [
        (0.01, 10, 1.65, 0.21),
        (0.01, 100, 3.39, 0.43),
        (0.05, 100, 3.92, 0.28),
        (0.1, 100, 2.48, 0.19),
    ],
)
def test_synthetic_cascades(probability, speedup, mean, deviation):
    rng = np.random.default_rng(0)
    logs = (synthetic_gaps(rng, probability, speedup) for _ in range(25))
    ratios = [cascade_test(gaps, shuffles=0).ratio for gaps in logs]
    assert np.mean(ratios) == approx(mean, abs=3 * deviation / 25**0.5)


def test_a_rate_that_drifts_is_not_taken_for_cascades():
    rng = np.random.default_rng(0)
    means = np.where(np.arange(3000) < 750, 1 / 3, 1)
    tests = [cascade_test(rng.exponential(means), shuffles=200) for _ in range(40)]
    assert np.mean([test.ratio for test in tests]) > 1.2
    assert sum(test.cascades for test in tests) <= 2


def test_cascades_are_still_found():
    rng = np.random.default_rng(0)
    logs = (synthetic_gaps(rng, 0.01, 100) for _ in range(5))
    assert {cascade_test(gaps, shuffles=200).verdict for gaps in logs} == {"yes"}


def test_degraded_intervals_abound_without_any_cascade():
    failures = islice(draw_failures(Exponential(1000), 1000, np.random.default_rng(0)), 50_000)
    counts = np.bincount([int(time) for time, _ in failures])
    assert np.mean(counts >= 2) == approx(0.264, abs=0.005)
    assert counts[counts >= 2].sum() / counts.sum() == approx(0.632, abs=0.008)


def test_a_short_log_is_refused():
    with pytest.raises(ValueError, match="needs 100 gaps"):
        cascade_test(np.ones(99))


def test_regimes_are_the_means_of_the_shortest_tenth_and_of_the_rest():
    assert regimes(np.arange(20, 0, -1)) == (1.5, 11.5)


def test_bi_periodic_with_equal_periods_is_periodic():
    law, costs = Exponential(40), Costs(3, 3, 1)
    failures = list(islice(draw_failures(law, 1, np.random.default_rng(0)), 200))
    times = [
        replay_job(600, rule, costs, failures, law=law, nodes=1, regimes=Regimes(40, 40))
        for rule in ("bi-periodic", "young-daly")
    ]
    assert times[0] == approx(times[1], rel=1e-12)


def test_bi_periodic_hurries_for_twice_the_short_gap_after_a_failure():
    # Periods of 4 and 20. From the failure at 1, three short chunks begin within 16 s.
    arguments = {"law": Exponential(200), "nodes": 1, "regimes": Regimes(8, 200)}
    assert replay_job(36, "bi-periodic", Costs(1, 2), [(1, 0)], **arguments) == 3 + 36 + 3 + 2
