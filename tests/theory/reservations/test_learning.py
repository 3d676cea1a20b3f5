import numpy as np
import pytest
from pytest import approx
from scipy import stats

from noctule.theory.reservations import (
    CLOUD,
    CheckpointCosts,
    Law,
    equal_time,
    fit_law,
    makespan_loss,
    optimal_sequence,
)
from noctule.theory.reservations.learning import FITS, learned_sequence

RUNS = [5, 6, 7, 7.5, 8, 8.2, 8.5, 9, 9.5, 10]
TRUTH = equal_time(stats.norm(8, 2), upper=20)


def learn(runs, fit):
    return optimal_sequence(fit_law(runs, fit, upper=20).law, CLOUD)


def test_the_discrete_fit():
    sequence = learn(RUNS, "discrete")
    assert sequence.reaching(20, upper=20).milestones == (10, 20)
    assert makespan_loss(sequence, TRUTH, CLOUD) == approx(0.1035, abs=5e-5)


def test_the_semi_clairvoyant_fit():
    law = fit_law(RUNS, "normal", upper=20).law
    assert law.probabilities == approx(
        equal_time(stats.norm(7.87, 1.4704), 200, upper=20).probabilities[: len(law)], abs=1e-5
    )
    sequence = optimal_sequence(law, CLOUD)
    assert sequence.milestones[:3] == approx((10.1, 12.1, 13.6))
    assert makespan_loss(sequence, TRUTH, CLOUD) == approx(0.0215, abs=5e-5)


@pytest.mark.parametrize(
    ("fit", "count", "reference"),
    [
        ("discrete", 10, 0.11),
        ("discrete", 100, 0.017),
        ("normal", 10, 0.025),
        ("normal", 100, 0.002),
    ],
)
def test_mean_loss_over_trials(fit, count, reference):
    """Equal to a mean over 400 other trials, within its rounding and both sampling errors."""
    trials = stats.truncnorm(-4, 6, 8, 2).rvs((100, count), random_state=3)
    losses = [makespan_loss(learn(runs, fit), TRUTH, CLOUD, 11.93746) for runs in trials]
    error = np.std(losses) * np.sqrt(1 / 100 + 1 / 400)
    assert np.mean(losses) == approx(reference, abs=3 * error + 5e-4)


@pytest.mark.parametrize(("count", "mean"), [(10, 0.103), (60, 0.029), (110, 0.017), (510, 0.006)])
def test_the_published_losses_of_the_discrete_fit(count, mean):
    trials = stats.truncnorm(-4, 6, 8, 2).rvs((110, count), random_state=4)
    losses = [makespan_loss(learn(runs, "discrete"), TRUTH, CLOUD, 11.93746) for runs in trials]
    assert np.mean(losses) == approx(mean, abs=3 * np.std(losses) * np.sqrt(2 / 110) + 5e-4)


@pytest.mark.parametrize(
    ("family", "truth"),
    [
        ("normal", stats.norm(100, 10)),
        ("lognormal", stats.lognorm(1, scale=100)),
        ("gamma", stats.gamma(3, scale=10)),
        ("weibull", stats.weibull_min(2, scale=100)),
        ("uniform", stats.uniform(50, 100)),
    ],
)
def test_the_true_family_is_found(family, truth):
    law, name = fit_law(truth.ppf((np.arange(400) + 0.5) / 400), "distribution")
    assert name == family
    assert law.survival(law.values) == approx(truth.sf(law.values), abs=0.01)


def test_a_polynomial_recovers_a_polynomial_cdf():
    law = fit_law(np.sqrt(np.arange(1, 51) / 50), "polynomial").law
    assert len(law) == 500
    assert 1 - law.survival(law.values) == approx(law.values**2)


@pytest.mark.parametrize("truth", [stats.lognorm(2.5, scale=600), stats.lognorm(0.001, scale=7500)])
def test_a_long_tail_or_a_narrow_peak_keeps_its_bulk(truth):
    law = fit_law(truth.ppf((np.arange(90) + 0.5) / 90), "lognormal").law
    assert law.probabilities.max() < 0.03


def test_auto_changes_method_at_100_runs():
    runs = np.random.default_rng(0).normal(50, 5, 100)
    assert fit_law(runs).name == "discrete" != fit_law(runs[:99]).name


@pytest.mark.parametrize("fit", FITS)
def test_few_or_odd_runs(fit):
    for runs in ([30], [30, 30, 30]):
        assert optimal_sequence(fit_law(runs, fit).law).requests == (30,)
    for runs in ([1, 2], [1, 1, 1, 1e6], [1e5, 1e5 + 1], [1e-3, 5, 5, 1e7]):
        assert fit_law(runs, fit).law.longest >= np.median(runs)


@pytest.mark.parametrize(
    ("checkpoints", "cost", "saves"),
    [("none", 1, False), ("all", 50, True), ("optional", 1, True), ("optional", 50, False)],
)
def test_a_learned_sequence_may_save_its_last_reservation(checkpoints, cost, saves):
    sequence = learned_sequence(Law([100]), 4, CLOUD, checkpoints, CheckpointCosts(cost, cost))
    assert sequence.checkpoints == (saves,)


def test_the_discrete_law_of_killed_runs_is_kaplan_and_meiers():
    rng = np.random.default_rng(0)
    lengths, limits = rng.integers(1, 30, 200), rng.integers(1, 25, 200)
    runs, killed = lengths[lengths <= limits], limits[lengths > limits]
    expected = stats.ecdf(stats.CensoredData(runs, right=killed)).sf
    times = np.arange(1, 25)
    assert fit_law(runs, killed=killed).law.survival(times) == approx(expected.evaluate(times))


def test_an_exponential_law_has_all_the_time_that_was_run_over_the_runs_that_ended():
    law = fit_law([100, 200, 600], "exponential", killed=[500, 700], points=5000).law
    assert law.mean == approx(2100 / 3, rel=0.005)


@pytest.mark.parametrize("fit", ["discrete", "polynomial", "distribution", "weibull"])
def test_a_law_is_found_though_a_third_of_the_runs_were_killed(fit):
    truth = stats.weibull_min(2, scale=3600)
    lengths = truth.ppf((np.arange(300) + 0.5) / 300)
    law = fit_law(lengths[lengths < 3800], fit, killed=[3800] * sum(lengths >= 3800)).law
    assert law.survival([2000, 3800, 6000]) == approx(truth.sf([2000, 3800, 6000]), abs=0.02)
