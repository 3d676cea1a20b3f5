from itertools import pairwise, permutations, product
from math import log

import numpy as np
import pytest
from pytest import approx

from noctule.theory.resilience import (
    Chain,
    Costs,
    expected_time,
    optimal_pattern,
    plan_chain,
    simple_pattern,
)
from noctule.theory.resilience.chains import STRATEGIES

NEUROSCIENCE = Chain(
    [255, 871, 588, 459, 3050, 804, 1130],
    [22.22, 61.11, 33.33, 50, 283.33, 16.67, 61.11],
    [8.89, 24.44, 13.33, 20, 113.33, 6.67, 24.44],
)
# The chance of a failure per iteration, the optimum, its tasks from 1, its iterations, and the
# four strategies over the optimum: exact, then as the authors' simulations give them.
ITERATIVE = [
    (1e-3, 1.002170, [6], 2, [1.0716, 1.0069, 1.0083, 1.0001], [1.0715, 1.0069, 1.0084, 1.0009]),
    (1e-2, 1.007411, [6], 1, [1.0673, 1.0063, 1.0151, 1.0000], [1.0673, 1.0062, 1.0151, 1.0008]),
    (
        0.1,
        1.034390,
        [1, 3, 6],
        1,
        [1.0534, 1.0291, 1.0389, 1.0222],
        [1.0532, 1.0295, 1.0389, 1.0237],
    ),
    (
        10**-0.5,
        1.094828,
        [1, 3, 4, 6],
        1,
        [1.0351, 1.1244, 1.0410, 1.1150],
        [1.0348, 1.1241, 1.0410, 1.1153],
    ),
    (
        10**-0.1,
        1.366686,
        [1, 2, 3, 4, 5, 6, 7],
        1,
        [1, 1.8293, 1.0371, 1.7998],
        [1, 1.8274, 1.0359, 1.7989],
    ),
]


def random_chain(rng, tasks):
    return Chain(*(rng.uniform(1, most, tasks).tolist() for most in (100, 40, 40)))


def chunk_time(chain, after, through, mtbf):
    n = len(chain)
    work = sum(chain.lengths[task % n] for task in range(after + 1, through + 1))
    recovery = chain.recoveries[after % n] if after >= 0 else 0
    return expected_time(work, mtbf, Costs(chain.checkpoints[through % n], recovery, 5))


@pytest.mark.parametrize(
    ("mtbf", "tasks", "time"),
    [(5e3, range(1, 8), 9539.836), (2e4, [3, 4, 6, 7], 7846.345), (1e5, [3, 6, 7], 7386.724)],
)
def test_one_pass(mtbf, tasks, time):
    plan = plan_chain(NEUROSCIENCE, mtbf, 5)
    assert [task + 1 for task in plan.checkpointed] == list(tasks)
    assert plan.expected_time == approx(time, abs=1e-3)


@pytest.mark.parametrize("seed", range(10))
def test_one_pass_equals_brute_force(seed):
    rng = np.random.default_rng(seed)
    chain, mtbf = random_chain(rng, 7), 10 ** rng.uniform(2, 4)
    best = min(
        sum(chunk_time(chain, i, j, mtbf) for i, j in pairwise([-1, *np.flatnonzero(cuts), 6]))
        for cuts in product([0, 1], repeat=6)
    )
    assert plan_chain(chain, mtbf, 5).expected_time == approx(best, rel=1e-12)


@pytest.mark.parametrize(("risk", "optimum", "tasks", "laps", "exact", "published"), ITERATIVE)
def test_iterative_table(risk, optimum, tasks, laps, exact, published):
    mtbf = -7157 / log(1 - risk)
    best = optimal_pattern(NEUROSCIENCE, mtbf, 5)
    assert best.slowdown == approx(optimum, abs=1e-6)
    assert ([task + 1 for task in best.checkpointed], best.iterations) == (tasks, laps)
    ratios = [simple_pattern(s, NEUROSCIENCE, mtbf, 5).slowdown / best.slowdown for s in STRATEGIES]
    assert ratios == approx(exact, abs=1e-4)
    assert ratios == approx(published, abs=2e-3)


@pytest.mark.parametrize("seed", range(15))
def test_the_optimal_pattern_equals_brute_force(seed):
    rng = np.random.default_rng(seed)
    chain, mtbf = random_chain(rng, 3), 10 ** rng.uniform(1.7, 3.5)
    slowdowns = []
    for cycle in (c for size in (1, 2, 3) for c in permutations(range(3), size) if c[0] == min(c)):
        for laps in product(range(5), repeat=len(cycle)):
            hops = zip(pairwise([*cycle, cycle[0]]), laps, strict=True)
            places = np.cumsum([cycle[0], *((j - i - 1) % 3 + 1 + 3 * k for (i, j), k in hops)])
            time = sum(chunk_time(chain, i, j, mtbf) for i, j in pairwise(places))
            slowdowns.append(time / (places[-1] // 3 * sum(chain.lengths)))
    assert optimal_pattern(chain, mtbf, 5).slowdown == approx(min(slowdowns), rel=1e-10)


def test_rare_failures_give_a_long_pattern():
    pattern = optimal_pattern(Chain([1, 1], [8, 2], [1, 1]), 1e10)
    assert (pattern.checkpointed, pattern.iterations) == ([1], approx(100_000, rel=1e-2))


def test_bad_chains_are_named():
    with pytest.raises(ValueError, match="positive lengths"):
        Chain([1, -1], [1, 1], [1, 1])
    with pytest.raises(ValueError, match="MTBF of 10 s is too short"):
        optimal_pattern(NEUROSCIENCE, 10)
