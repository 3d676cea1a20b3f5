from math import comb

import numpy as np
import pytest
from pytest import approx

from noctule.theory.resilience import (
    Costs,
    failures_to_interruption,
    replication,
    replication_threshold,
)

YEAR = 365 * 86400


def interruptions(pairs, mtbf, draws):
    """Each node draws its own life. The job lasts until the first pair has lost both."""
    lives = np.random.default_rng(0).exponential(mtbf, (draws, pairs, 2))
    return lives.max(axis=2).min(axis=1)


def test_the_count_equals_the_recurrence_on_the_pairs_that_are_struck():
    for pairs in 1, 2, 7, 300:
        left = 2.0  # with every pair struck, half of the failures are fatal
        for struck in reversed(range(pairs)):
            left = (2 * pairs + (2 * pairs - 2 * struck) * left) / (2 * pairs - struck)
        assert failures_to_interruption(pairs) == approx(left)
        assert left == approx(1 + 4**pairs / comb(2 * pairs, pairs))


@pytest.mark.parametrize("pairs", [1, 8, 128])
def test_the_time_to_interruption_by_monte_carlo(pairs):
    drawn = interruptions(pairs, 1000, 20_000)
    expected = replication(2 * pairs, 1000, Costs(1, 1)).time_to_interruption
    assert drawn.mean() == approx(expected, abs=3 * drawn.std() / len(drawn) ** 0.5)


def test_both_shares_at_the_threshold_by_monte_carlo():
    costs, mtbf = Costs(60, 60, 10), 100_000
    nodes = replication_threshold(mtbf, costs)
    both = replication(nodes, mtbf, costs)

    def useful(lives, period):
        chunks = np.maximum(lives - costs.recovery, 0) // (period + costs.checkpoint)
        return period * chunks.sum() / (lives + costs.downtime).sum()

    plain = np.random.default_rng(1).exponential(mtbf / nodes, 200_000)
    paired = interruptions(nodes // 2, mtbf, 20_000)
    assert useful(plain, (2 * 60 * mtbf / nodes) ** 0.5) == approx(both.plain_share, abs=0.003)
    assert useful(paired, both.period) / 2 == approx(both.replicated_share, abs=0.003)


def test_the_threshold_equals_a_scan():
    costs = Costs(60, 30, 5)
    sizes = (replication(nodes, 1e5, costs) for nodes in range(2, 9999, 2))
    first = next(both.nodes for both in sizes if both.replicated_share > both.plain_share)
    assert replication_threshold(1e5, costs) == first


def test_one_node_has_no_replica():
    with pytest.raises(ValueError, match="two nodes"):
        replication(1, YEAR, Costs(1, 1))
