from itertools import product, takewhile

import numpy as np
import pytest
from pytest import approx

from noctule.model.units import DAY, HOUR, YEAR
from noctule.theory.resilience import (
    Costs,
    Exponential,
    Gamma,
    LogNormal,
    Weibull,
    draw_failures,
    exact_period,
    plan_next,
    replay_job,
)
from noctule.theory.resilience.next_step import _best_predecessors, cumulative_hazard

MIXED = [0, 10, 50, 200]
CHECKS = [
    (Exponential(40), MIXED, [4, 4, 4, 4], 5.331502, 9.086184, 0.586770),
    (Weibull(40, 0.5), [0] * 4, [2, 3, 3, 3, 3, 2], 1.045577, 2.952263, 0.354161),
    (Weibull(40, 0.5), MIXED, [4, 4, 4, 4], 4.370484, 7.535697, 0.579971),
    (Weibull(40, 0.5), [200] * 4, [8, 8], 10.621007, 13.988916, 0.759244),
    (Weibull(40, 1.5), MIXED, [3, 3, 3, 3, 4], 3.740935, 7.242307, 0.516539),
]


def survival(law, ages, times):
    ages = np.asarray(ages, dtype=float)[:, None]
    return np.exp((law.log_survival(ages + times) - law.log_survival(ages)).sum(axis=0))


def efficiency(chunks, checkpoint, alive):
    ends = np.cumsum(np.add(chunks, checkpoint))
    return (chunks * alive[ends]).sum() / alive[: ends[-1]].sum()


def ages_at(age, law, nodes):
    renewed = np.zeros(nodes)
    trace = draw_failures(law, nodes, np.random.default_rng(0))
    for time, node in takewhile(lambda failure: failure[0] < age, trace):
        renewed[node] = time
    return age - renewed


@pytest.mark.parametrize(("law", "ages", "chunks", "saved", "time", "ratio"), CHECKS)
def test_check_values(law, ages, chunks, saved, time, ratio):
    plan = plan_next(law, ages, 16, 1, quantum=1)
    assert plan.chunks == chunks
    assert (plan.saved_work, plan.time, plan.saved_work / plan.time) == approx(
        (saved, time, ratio), abs=1e-6
    )


@pytest.mark.parametrize("seed", range(24))
def test_the_recurrence_equals_brute_force(seed):
    rng = np.random.default_rng(seed)
    law = [Weibull, Gamma, LogNormal][seed % 3](rng.uniform(5, 200), rng.uniform(0.3, 4))
    ages, checkpoint = rng.integers(0, 3, 3) * rng.uniform(0, 50), int(rng.integers(1, 4))
    alive = survival(law, ages, np.arange(41))
    plans = (np.diff(np.flatnonzero([1, *cuts, 1])) for cuts in product([0, 1], repeat=9))
    best = max(efficiency(chunks, checkpoint, alive) for chunks in plans)
    plan = plan_next(law, ages, 10, checkpoint, quantum=1)
    assert plan.saved_work / plan.time == approx(best, rel=1e-12)
    assert efficiency(np.array(plan.chunks, int), checkpoint, alive) == approx(best, rel=1e-12)


def test_the_hull_finds_the_same_predecessors_as_a_search():
    rng = np.random.default_rng(0)
    for _ in range(50):
        saved, alive = rng.normal(0.3, 0.5, 41).cumsum(), np.sort(rng.random(40))[::-1]
        searched = [np.argmax(saved[: i + 1] - np.arange(i + 1) * alive[i]) for i in range(40)]
        assert _best_predecessors(saved, alive).tolist() == searched


def test_grouping_ages_barely_changes_the_survival():
    law = Weibull(10 * YEAR, 0.5)
    ages, times = ages_at(100 * DAY, law, 100_000), np.geomspace(10, 5000, 12)
    grouped = np.exp(-cumulative_hazard(law, ages, times))
    assert grouped == approx(survival(law, ages, times), abs=5e-5)


@pytest.mark.parametrize("law", [Exponential(3e4), Weibull(3e4, 0.5), LogNormal(3e4, 9.34)])
def test_the_horizon_and_the_early_stop_cost_nothing_against_the_full_recurrence(law):
    ages, work, checkpoint = ages_at(20_000, law, 100), 3000, 10
    fast, full = (plan_next(law, ages, work, checkpoint, quantum=q) for q in (None, 2))
    assert not fast.complete
    alive = survival(law, ages, np.arange(2 * work))
    chunks = np.diff(np.round(np.cumsum([0, *fast.chunks]))).astype(int)
    best = efficiency(np.array(full.chunks, int), checkpoint, alive)
    assert efficiency(chunks, checkpoint, alive) == approx(best, abs=3e-4)


@pytest.mark.parametrize("checkpoint", [1, 60, 600, 20_000])
def test_under_exponential_failures_next_finds_the_exact_period(checkpoint):
    plan = plan_next(Exponential(10 * YEAR), np.zeros(30_000), np.inf, checkpoint)
    period = exact_period(10 * YEAR / 30_000, Costs(checkpoint, 0))
    assert np.mean(plan.chunks[: (len(plan.chunks) + 1) // 2]) == approx(period, rel=0.1)


def test_a_short_job_is_one_chunk():
    assert plan_next(Exponential(YEAR), [0], 0.01, 600).chunks == [0.01]


def test_next_beats_young_daly_on_young_nodes():
    law, costs, nodes = Weibull(10 * YEAR, 0.5), Costs(600, 600, 60), 10_000

    def makespan(rule):
        traces = (draw_failures(law, nodes, np.random.default_rng(seed)) for seed in range(3))
        return sum(
            replay_job(10 * HOUR, rule, costs, trace, law=law, nodes=nodes, platform_age=30 * DAY)
            for trace in traces
        )

    assert makespan("young-daly") > 1.2 * max(makespan("next"), makespan("next-cheap"))
