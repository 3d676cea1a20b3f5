from itertools import product

import numpy as np
import pytest
from pytest import approx
from scipy import stats

from noctule.theory.reservations import (
    CLOUD,
    HPC,
    CheckpointCosts,
    Law,
    Prices,
    RequestSequence,
    equal_probability,
    equal_time,
    neuro,
    optimal_sequence,
)

THREE = Law([20, 40, 80], [0.66, 0.26, 0.08])
SEVEN = CheckpointCosts(7, 7)


def spelled(sequence):
    pairs = zip(sequence.milestones, sequence.checkpoints, strict=True)
    return " ".join(f"{milestone:g}{'*' * taken}" for milestone, taken in pairs)


def pay(length, steps, prices, checkpoint, restart):
    """Live through the reservations one by one, with none of the product's code."""
    total = saved = 0
    for milestone, taken in steps:
        recovery = restart[saved] if saved else 0
        request = recovery + milestone - saved + (checkpoint[milestone] if taken else 0)
        total += prices.alpha * request + prices.gamma
        if length <= milestone:
            return total + prices.beta * (recovery + length - saved)
        total += prices.beta * request
        saved = milestone if taken else saved
    raise AssertionError("the sequence is too short")


def test_a_job_pays_for_its_failures_and_equality_succeeds():
    sequence = RequestSequence((5, 40, 60, 98))
    assert sequence.cost([33, 40, 5], CLOUD).tolist() == [45, 45, 5]
    assert sequence.cost(33, Prices(1, 1, 10)) == 45 + 5 + 33 + 20


@pytest.mark.parametrize(
    ("prices", "checkpoints", "cost", "sequence"),
    [
        (CLOUD, "none", 40.00, "20 40 80"),
        (CLOUD, "all", 42.32, "20* 40* 80"),
        (CLOUD, "optional", 39.74, "20 40* 80"),
        (HPC, "none", 79.60, "40 80"),
        (HPC, "all", 78.20, "20* 40* 80"),
        (HPC, "optional", 77.66, "20 40* 80"),
        (Prices(1, 1, 10), "none", 90.40, "40 80"),
        (Prices(1, 1, 10), "all", 92.40, "20* 40* 80"),
        (Prices(1, 1, 10), "optional", 90.40, "40 80"),
    ],
)
def test_three_values(prices, checkpoints, cost, sequence):
    best = optimal_sequence(THREE, prices, checkpoints, SEVEN)
    assert spelled(best) == sequence
    assert best.expected_cost(THREE, prices) == approx(cost)


def test_memory_aware_checkpoints_avoid_the_dear_milestone():
    def seconds(milestones):
        return np.where(milestones == 20, 30.0, 2.0)

    best = optimal_sequence(THREE, CLOUD, "all", CheckpointCosts(seconds, seconds))
    assert (spelled(best), best.requests) == ("40* 80", (42, 42))
    assert best.expected_cost(THREE, CLOUD) == approx(45.36)


@pytest.mark.parametrize(
    ("checkpoints", "moves"),
    [("none", (None, False)), ("all", (None, True)), ("optional", (None, False, True))],
)
def test_recurrences_equal_brute_force(checkpoints, moves):
    rng = np.random.default_rng(1)
    for _ in range(200):
        n = rng.integers(1, 6 if checkpoints == "optional" else 8)
        values = np.sort(rng.choice(np.arange(1.0, 100), n, replace=False))
        weights = rng.dirichlet(np.full(n, 0.7))
        prices = Prices(rng.choice([0.1, 1, 2]), rng.choice([0, 1, 3]), rng.choice([0, 5]))
        C, R = rng.uniform(0, 15, (2, n))
        tables = dict(zip(values, C, strict=True)), dict(zip(values, R, strict=True))

        def expected(steps, values=values, weights=weights, prices=prices, tables=tables):
            return weights @ [pay(length, steps, prices, *tables) for length in values]

        least = min(
            expected(
                [(v, d) for v, d in zip(values, (*picks, False), strict=True) if d is not None]
            )
            for picks in product(moves, repeat=n - 1)
        )
        costs = CheckpointCosts(*(np.vectorize(table.get) for table in tables))
        law = Law(values, weights)
        best = optimal_sequence(law, prices, checkpoints, costs)
        assert expected(list(zip(best.milestones, best.checkpoints, strict=True))) == approx(least)
        assert best.expected_cost(law, prices) == approx(least)


@pytest.mark.parametrize("checkpoints", ["none", "optional"])
def test_ties_go_to_the_larger_milestone(checkpoints):
    law = Law([10, 20])  # 10 then 20 costs the same as 20 at once
    assert spelled(optimal_sequence(law, CLOUD, checkpoints, CheckpointCosts(50, 50))) == "20"


def test_a_tie_takes_no_checkpoint():
    law = Law([10, 100], [0.5, 0.5])  # a restart of 10 saves nothing
    assert spelled(optimal_sequence(law, CLOUD, "optional", CheckpointCosts(0, 10))) == "10 100"


def test_the_published_cost_of_the_cut_normal():
    law = equal_time(stats.norm(8, 2), upper=20)
    best = optimal_sequence(law, CLOUD)
    assert best.expected_cost(law, CLOUD) == approx(11.93746, abs=5e-6)
    assert best.milestones[:3] == approx((10.8, 13.4, 15.42))


@pytest.mark.parametrize(
    ("continuous", "ratio"),
    [
        (stats.expon(), 2.3645),
        (stats.gamma(2, scale=0.5), 2.1452),
        (stats.lognorm(0.5, scale=np.exp(3)), 1.9166),
        (stats.beta(2, 2), 1.8052),
        (stats.uniform(10, 10), 1.3333),
    ],
)
def test_normalized_costs(continuous, ratio):
    law = equal_time(continuous)
    cost = optimal_sequence(law, CLOUD).expected_cost(law, CLOUD)
    assert cost / continuous.mean() == approx(ratio, abs=5e-5)


def test_a_uniform_law_takes_one_request():
    assert optimal_sequence(equal_time(stats.uniform(10, 10)), CLOUD).requests == (20,)
    law = equal_time(stats.uniform(2, 96), 9600)
    assert RequestSequence((5, 40 + 1e-9, 60 + 1e-9, 98)).expected_cost(law, CLOUD) == approx(
        118.79, abs=5e-3
    )
    assert optimal_sequence(law, CLOUD).expected_cost(law, CLOUD) == approx(98)


def test_equal_probability_takes_quantiles():
    law = equal_probability(stats.expon(), 4)
    assert law.values == approx(-np.log([0.75, 0.5, 0.25, 1e-7]), rel=1e-6)
    assert law.probabilities == approx([0.25] * 4)
    fine = equal_probability(stats.norm(8, 2), upper=20)
    assert optimal_sequence(fine, CLOUD).expected_cost(fine, CLOUD) == approx(11.937, rel=2e-3)


def test_a_coarser_law_loses_little():
    law = Law(np.random.default_rng(2).lognormal(8, 1, 5000))
    coarse = law.coarsened(200)
    assert len(coarse) <= 200 and coarse.longest == law.longest
    exact, rough = (optimal_sequence(x, HPC).expected_cost(law, HPC) for x in (law, coarse))
    assert exact <= rough < 1.003 * exact


@pytest.mark.parametrize(("average", "cost"), [(False, 125), (True, 150.25)])
def test_neuro(average, cost):
    assert neuro([20, 40], SEVEN, average=average).cost(80, CLOUD) == cost


def test_a_sequence_goes_on_to_the_bound_or_grows_by_half():
    assert RequestSequence((10,)).reaching(20).milestones == (10, 15, 22.5)
    assert RequestSequence((10,)).reaching(11, upper=20).milestones == (10, 20)


@pytest.mark.parametrize(
    "build",
    [
        lambda: Prices(0, 0, 0),
        lambda: Prices(-1, 1, 0),
        lambda: Law([]),
        lambda: Law([1, -2]),
        lambda: Law([1, np.nan]),
        lambda: Law([1, 2], [0, 0]),
        lambda: RequestSequence((2, 1)),
        lambda: optimal_sequence(THREE, HPC, "some"),
        lambda: optimal_sequence(THREE, HPC, "all", CheckpointCosts(-1)),
    ],
)
def test_nonsense_is_refused(build):
    with pytest.raises(ValueError):
        build()
