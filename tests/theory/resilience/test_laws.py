from itertools import islice, takewhile

import numpy as np
import pytest
from pytest import approx

from noctule.model.units import DAY, YEAR
from noctule.theory.resilience import (
    Exponential,
    Gamma,
    LogNormal,
    Weibull,
    draw_failures,
    fit_laws,
)

MEAN = 10 * YEAR
EARLY_FAILURE = [
    (Exponential(MEAN), 0.027025),
    (Weibull(MEAN, 0.5), 0.208703),
    (Weibull(MEAN, 0.7), 0.090693),
    (Weibull(MEAN, 1.5), 0.003882),
    (Gamma(MEAN, 0.5), 0.131466),
    (Gamma(MEAN, 0.7), 0.068572),
    (LogNormal(MEAN, 2.51), 0.445936),
    (LogNormal(MEAN, 9.34), 0.032464),
]


def failures_until(end, law, nodes):
    trace = draw_failures(law, nodes, np.random.default_rng(1))
    return list(takewhile(lambda failure: failure[0] < end, trace))


@pytest.mark.parametrize(("law", "chance"), EARLY_FAILURE, ids=str)
def test_chance_of_failing_within_100_days(law, chance):
    assert law.cdf(100 * DAY) == approx(chance, abs=1e-6)
    drawn = law.draw(np.random.default_rng(0), 100_000)
    assert np.mean(drawn < 100 * DAY) == approx(chance, abs=4 * (chance / 100_000) ** 0.5)


@pytest.mark.parametrize(
    ("shape", "location", "sigma"), [(2.51, 16.31852, 2.54979), (9.34, 18.57485, 1.41023)]
)
def test_lognormal_parameters(shape, location, sigma):
    law = LogNormal(MEAN, shape)
    assert (law.location, law.sigma) == approx((location, sigma), abs=1e-5)


@pytest.mark.parametrize(
    ("end", "nodes", "per_node", "error"),
    [
        (100 * DAY, 100_000, 0.253, 0.006),
        (MEAN, 20_000, 2.05, 0.05),
        (10 * MEAN, 5_000, 11.85, 0.3),
        (100 * MEAN, 1_000, 102.0, 2.1),
    ],
)
def test_young_weibull_nodes_reach_their_long_run_rate_slowly(end, nodes, per_node, error):
    failures = failures_until(end, Weibull(MEAN, 0.5), nodes)
    assert len(failures) / nodes == approx(per_node, abs=error)
    assert failures == sorted(failures, key=lambda failure: failure[0])


def test_the_first_of_two_weibull_failures_comes_four_times_sooner():
    pairs = Weibull(1.0, 0.5).draw(np.random.default_rng(0), 400_000).reshape(2, -1)
    assert pairs.min(axis=0).mean() == approx(0.25, abs=0.004)


def test_a_trace_does_not_depend_on_how_far_it_is_read():
    law = Gamma(1000, 0.7)
    short = list(islice(draw_failures(law, 7, np.random.default_rng(1)), 40))
    assert failures_until(50_000, law, 7)[:40] == short


@pytest.mark.parametrize("law", [Weibull(5e4, 0.7), Gamma(5e4, 0.5), LogNormal(5e4, 4)], ids=str)
def test_a_fit_finds_the_law_that_drew_the_gaps(law):
    best = fit_laws(law.draw(np.random.default_rng(0), 5000))[0]
    assert type(best.law) is type(law)
    assert (best.law.mean, best.law.shape) == approx((law.mean, law.shape), rel=0.08)
    assert best.ks_distance < 0.02


def test_equal_gaps_fit_only_the_exponential_law():
    assert [fit.law for fit in fit_laws([60] * 20)] == [Exponential(60)]


@pytest.mark.parametrize(
    "build",
    [
        lambda: Weibull(-1, 0.5),
        lambda: Gamma(1, 0),
        lambda: LogNormal(0.5, 2),
        lambda: draw_failures(Weibull(1, 0.01), 1, np.random.default_rng(0)),
        lambda: fit_laws([0, 1, 2]),
    ],
)
def test_impossible_laws_are_refused(build):
    with pytest.raises(ValueError):
        build()
