import numpy as np
import pytest
from pytest import approx

from noctule.theory.resilience import Costs, Exponential, draw_failures, periods, replay_job

MTBF, COSTS = 40, Costs(3, 3, 1)
LAW = Exponential(MTBF)


def test_the_three_periods():
    assert periods.young_daly_period(MTBF, COSTS) == approx(15.4919, abs=1e-4)
    assert periods.refined_period(MTBF, COSTS) + 3 == approx(14.6969, abs=1e-4)
    assert periods.exact_period(MTBF, COSTS) == approx(13.5599, abs=1e-4)
    assert periods.young_daly_period(3600 * 49152 / 512, Costs(300, 300)) == approx(14_400)


@pytest.mark.parametrize(
    ("period", "overhead", "waste"),
    [(periods.young_daly_period, 0.67656, 0.40354), (periods.exact_period, 0.67145, 0.40172)],
)
def test_overhead_and_waste(period, overhead, waste):
    work = period(MTBF, COSTS)
    assert periods.overhead(work, MTBF, COSTS) == approx(overhead, abs=1e-5)
    assert periods.waste(work, MTBF, COSTS) == approx(waste, abs=1e-5)


def test_a_finite_job():
    young_daly = periods.young_daly_period(MTBF, COSTS)
    assert periods.expected_time(young_daly, MTBF, COSTS) == approx(25.9732, abs=1e-4)
    assert periods.chunk_count(600, young_daly) == 39
    assert periods.expected_makespan(600, 39, MTBF, COSTS) == approx(1005.623, abs=1e-3)
    times = {count: periods.expected_makespan(600, count, MTBF, COSTS) for count in range(1, 200)}
    assert periods.best_chunk_count(600, MTBF, COSTS) == min(times, key=times.get) == 44
    assert times[44] == approx(1002.874, abs=1e-3)


def test_the_exact_period_is_continuous_where_it_changes_formula():
    below, above = (periods.exact_period(1e8 * x, Costs(1, 1)) for x in (1 - 1e-9, 1 + 1e-9))
    assert below == approx(above, rel=1e-7)


@pytest.mark.parametrize(
    ("factor", "on_overhead", "on_waste"), [(0.5, 1.0132, 1.0087), (2, 1.1158, 1.0734)]
)
def test_price_of_a_wrong_mtbf(factor, on_overhead, on_waste):
    costs = Costs(3, 0)
    assert periods.wrong_mtbf_price(factor, 40, costs, first_order=True) == approx(1.0607, abs=1e-4)
    assert periods.wrong_mtbf_price(factor, 40, costs) == approx(on_overhead, abs=1e-4)
    wrong, right = (
        periods.waste(periods.young_daly_period(mtbf, costs), 40, costs)
        for mtbf in (40 * factor, 40)
    )
    assert wrong / right == approx(on_waste, abs=1e-4)


@pytest.mark.parametrize("mtbf", [4, 5.5])
def test_an_mtbf_too_short_for_the_refined_period_is_named(mtbf):
    with pytest.raises(ValueError, match=f"MTBF of {mtbf} s is too short"):
        periods.refined_period(mtbf, COSTS)


@pytest.mark.parametrize(("rule", "mean"), [("young-daly", 1005.623), ("exact", 1002.874)])
def test_replayed_jobs_agree_with_the_closed_form(rule, mean):
    rng = np.random.default_rng(0)
    times = [
        replay_job(600, rule, COSTS, [(date, 0) for date in dates], law=LAW, nodes=1)
        for dates in rng.exponential(MTBF, (3000, 99)).cumsum(axis=1).tolist()
    ]
    assert np.mean(times) == approx(mean, abs=3 * np.std(times) / len(times) ** 0.5)


@pytest.mark.parametrize(
    ("failures", "makespan"),
    [
        ([], 26),
        ([13], 30),  # a checkpoint that ends at the failure's date is done
        ([12], 42),
        ([12, 12.5], 42),  # in the downtime
        ([12, 14], 44),  # in the recovery
        ([26], 26),
    ],
)
def test_replay_by_hand(failures, makespan):
    assert replay_job(20, 10, COSTS, [(t, 0) for t in failures], law=LAW, nodes=1) == makespan


def test_a_hopeless_job_is_given_up(monkeypatch):
    monkeypatch.setattr("noctule.theory.resilience.replay._MAX_FRUITLESS_FAILURES", 500)

    def replay(**limit):
        failures = draw_failures(Exponential(1), 1, np.random.default_rng(0))
        return replay_job(100, 100, COSTS, failures, law=LAW, nodes=1, **limit)

    assert replay(until=200, platform_age=50) == 150
    with pytest.raises(ValueError, match="ever to end"):
        replay()
