"""The look-ahead policies, against every order tried by a run of its own."""

import random
from dataclasses import replace
from itertools import permutations

import pytest

from noctule import InputError, Simulation, Workload, simulate
from tests.tools import J, run, starts, tied_jobs, workload


def burst(seed, count):
    """Jobs that all arrive at once and last as they ask, so that a plan comes true."""
    draw = random.Random(seed)
    jobs = workload(8, *(J(draw.randint(1, 8), draw.randint(1, 30)) for _ in range(count))).jobs
    return [replace(job, extra={"buffer": draw.randint(0, 6)}) for job in jobs]


def squared_waits(jobs, **settings):
    result = simulate(Workload(list(jobs), 8), pool="buffer=8", validate=True, **settings)
    return sum(start**2 for start in starts(result))


@pytest.mark.parametrize("seed", range(4))
def test_plan_finds_the_best_order_of_a_few_jobs(seed):
    jobs = burst(seed, 4)
    best = min(squared_waits(order, policy="conservative") for order in permutations(jobs))
    assert squared_waits(jobs, policy="plan") == best


def test_annealing_beats_each_sorted_order_on_the_whole():
    bursts = [burst(seed, 9) for seed in range(4)]
    annealed = sum(squared_waits(jobs, policy="plan") for jobs in bursts)
    for order in ("fcfs", "spf", "sqf", "saf"):
        assert annealed < sum(squared_waits(j, policy="conservative", order=order) for j in bursts)


@pytest.mark.parametrize("seed", range(4))
def test_a_portfolio_that_chooses_once_is_its_best_order(seed):
    jobs, orders = burst(seed, 12), ["fcfs", "saf", "lqf"]
    best = min(squared_waits(jobs, order=order) for order in orders)
    assert squared_waits(jobs, policy="portfolio", orders=orders, interval="1y") == best


def test_a_portfolio_chooses_at_most_once_an_interval():
    result = run(8, *tied_jobs(1), policy="portfolio", interval=20)
    assert 1 < sum(result.summary["counters"].values()) <= result.summary["makespan"] / 20 + 1


@pytest.mark.parametrize("settings", [{"policy": "portfolio"}, {"policy": "plan", "depth": 6}])
def test_they_fork_and_take_jobs_without_a_limit(settings):
    jobs = workload(8, *tied_jobs(2, count=16, unlimited=0.2))
    simulation = Simulation(jobs, validate=True, **settings)
    simulation.run_until(5)
    assert starts(simulation.fork().finish()) == starts(simulate(jobs, **settings))


@pytest.mark.parametrize("wrong", [{"orders": "saf"}, {"orders": "saf,nope"}, {"exponent": 0}])
def test_wrong_arguments_are_refused(wrong):
    with pytest.raises(InputError):
        run(1, J(1, 1), policy="portfolio", **wrong)
