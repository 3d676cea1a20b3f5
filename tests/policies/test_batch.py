from functools import partial
from math import inf

import pytest

from noctule import Agent
from noctule.core import long_steps, steps
from noctule.policies import Conservative, Easy, Multifactor, queue
from tests.policies import oracle
from tests.tools import J, run, starts, tied_jobs

SMALL = [J(3, 10), J(2, 10, submit=1), J(4, 10, submit=2), J(1, 25, submit=3), J(1, 5, submit=4)]


class ReadsPlan(Agent):
    """Makes a policy keep its reservations in the plan."""

    reads_plan = True


@pytest.mark.parametrize(
    ("policy", "expected", "backfilled"),
    [
        ("fcfs", [0, 10, 20, 30, 30], [0, 0, 0, 0, 0]),
        ("easy", [0, 10, 28, 3, 10], [0, 0, 0, 1, 1]),
        ("conservative", [0, 10, 20, 30, 4], [0, 0, 0, 0, 1]),
    ],
)
def test_a_schedule_by_hand(policy, expected, backfilled):
    result = run(4, *SMALL, policy=policy)
    assert starts(result) == expected
    assert list(result.jobs["backfilled"]) == backfilled


@pytest.mark.parametrize("agents", [(), (ReadsPlan(),)], ids=["plain", "on the plan"])
@pytest.mark.parametrize(
    ("policy", "unlimited"), [("fcfs", 0.1), ("easy", 0), ("easy", 0.2), ("conservative", 0)]
)
def test_random_ties_equal_the_oracle(policy, unlimited, agents):
    for seed in range(30):
        jobs = tied_jobs(seed, count=25 if policy == "conservative" else 40, unlimited=unlimited)
        expected = oracle.schedule(getattr(oracle, policy), 8, jobs)
        assert starts(run(8, *jobs, policy=policy, agents=agents)) == expected, seed


def test_the_trees_of_a_long_queue_change_no_start(monkeypatch):
    monkeypatch.setattr(queue, "INDEX_ABOVE", 1)
    for seed in range(25):
        jobs = tied_jobs(seed, 37, 120, gap=2 + seed % 4, unlimited=seed % 2 / 10)
        expected = oracle.schedule(oracle.easy, 37, jobs)
        assert starts(run(37, *jobs, validate=False)) == expected, seed


@pytest.mark.parametrize("index_above", [1, 1000])
def test_conservative_at_depth_one_is_easy_and_at_any_depth_delays_no_promise(
    index_above, monkeypatch
):
    monkeypatch.setattr(queue, "INDEX_ABOVE", index_above)
    for seed in range(10):
        jobs, order = tied_jobs(seed), ["fcfs", "saf"][seed % 2]
        found = run(8, *jobs, policy="conservative", depth=1, order=order)
        assert starts(found) == starts(run(8, *jobs, order=order))
        whole = starts(run(8, *jobs, policy="conservative"))
        assert starts(run(8, *jobs, policy="conservative", depth=len(jobs))) == whole
        run(8, *jobs, policy="conservative", depth=3, agents=[KeepsPromises()])


@pytest.mark.parametrize("index_above", [1, 1000])
def test_conservative_to_a_depth_equals_the_oracle(index_above, monkeypatch):
    monkeypatch.setattr(queue, "INDEX_ABOVE", index_above)
    for seed in range(16):
        jobs, depth = tied_jobs(seed, gap=1 + seed % 3), 2 + seed % 4
        expected = oracle.schedule(partial(oracle.conservative, depth=depth), 8, jobs)
        found = run(8, *jobs, policy="conservative", depth=depth, validate=False)
        assert starts(found) == expected, seed


class KeepsPromises(Agent):
    def on_begin(self, cluster):
        self.promised = {}

    def after_policy(self, cluster, decided):
        assert list(cluster.plan.reservations.keys() - cluster.waiting[:3]) == []
        for job in cluster.waiting[:3]:
            start = cluster.plan.reservations[job].start
            assert start <= self.promised.setdefault(job, start)


def test_the_arrays_of_a_long_plan_change_no_start(monkeypatch):
    monkeypatch.setattr(steps, "LONG", 2)
    monkeypatch.setattr(long_steps, "_WORTH_A_CALL", 1)
    for seed in range(10):
        jobs = tied_jobs(seed, count=25)
        expected = oracle.schedule(oracle.conservative, 8, jobs)
        assert starts(run(8, *jobs, policy="conservative")) == expected, seed


def test_backfilling_to_depth_one_is_easy(root):
    example = root / "schedulers" / "depth_backfilling.py"
    deeper = 0
    for seed in range(15):
        jobs = tied_jobs(seed, unlimited=seed % 2 / 10)
        easy = starts(run(8, *jobs))
        assert starts(run(8, *jobs, policy=example, depth=1)) == easy
        deeper += starts(run(8, *jobs, policy=example, depth=5)) != easy
    assert deeper


@pytest.mark.parametrize("kind", [Easy, Conservative])
def test_no_promised_start_ever_moves_later(kind):
    """EASY promises the head of the queue a start, and conservative backfilling every job."""
    promised = {}

    class Watched(kind):
        def decide(self, cluster):
            super().decide(cluster)
            for job, start in self.promises(cluster).items():
                assert start <= promised.get(job, inf)
                promised[job] = start

    for seed in range(40):
        run(8, *tied_jobs(seed), policy=Watched, validate=False)
    assert len(promised) > 400
    assert all(job.attempts[0].start <= start for job, start in promised.items())


@pytest.mark.parametrize("policy", ["easy", "conservative"])
def test_a_job_with_no_limit_backfills_only_on_nodes_that_the_head_leaves(policy):
    def start_of_last(head):
        jobs = J(2, 10), J(head, 5, submit=1), J(1, 2, inf, submit=2)
        result = run(4, *jobs, policy=policy)
        assert result.summary["jobs_without_limit"] == 1
        return starts(result)[-1]

    assert (start_of_last(head=3), start_of_last(head=4)) == (2, 15)


@pytest.mark.parametrize("order", ["fcfs", "spf", "lpf", "sqf", "lqf", "saf", "laf", "f1", "f4"])
def test_the_index_gives_what_a_scan_gives_in_any_fixed_order(order, monkeypatch):
    for seed in range(6):
        jobs = tied_jobs(seed, 70, 90, gap=1, unlimited=seed % 2 / 10)
        settings = {"order": order, "backfill_order": [None, "spf", "lqf"][seed % 3]}
        if seed > 2:
            settings |= {"failures": "exponential:4000", "downtime": 3}
        if order != "fcfs" and seed % 2:
            settings["starvation"] = 20
        found = []
        for above in 1, 10**6:
            monkeypatch.setattr(queue, "INDEX_ABOVE", above)
            found.append(starts(run(70, *jobs, validate=False, **settings)))
        assert found[0] == found[1], settings


@pytest.mark.parametrize("index_above", [1, 1000], ids=["columns", "lists"])
def test_multifactor_ranks_a_whole_queue_as_it_ranks_one_job_at_a_time(index_above, monkeypatch):
    monkeypatch.setattr(queue, "INDEX_ABOVE", index_above)
    extras = [{}, {"starvation": 20}, {"failures": "exponential:400", "downtime": 3}]
    for seed in range(6):
        jobs, weights = tied_jobs(seed, gap=1), {"size": seed % 2, "max_age": 15, "half_life": 9}
        settings = {"validate": False, **extras[seed % 3]}
        expected = run(8, *jobs, order=Multifactor(**weights).__call__, **settings)
        assert starts(run(8, *jobs, order=Multifactor(**weights), **settings)) == starts(expected)
