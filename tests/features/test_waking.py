"""Waking ahead, and a policy's own frequencies. Nodes take 2 s to sleep and 5 to wake."""

import pytest
from pytest import approx

from noctule import Agent, DecisionError, InputError
from noctule.policies import Easy
from tests.features.energy_runs import check, play, random_load, run, times
from tests.tools import J

AHEAD = {"shutdown": True, "wake_ahead": True}


def test_nodes_wake_for_a_reservation_at_no_more_energy():
    jobs = J(1, 100), J(4, 10, submit=1)
    late, ahead = run(4, *jobs, shutdown=True), run(4, *jobs, **AHEAD)
    assert (times(late)[1], times(ahead)[1]) == ([(105, 115)], [(100, 110)])
    assert ahead.summary["energy_joules"] < late.summary["energy_joules"]
    assert ahead.summary["switch_offs"] == 3


def test_nodes_stay_awake_if_a_sleep_would_not_pay():
    result = run(4, J(1, 15), J(3, 10, submit=0), J(3, 10, submit=1), J(4, 1, submit=2), **AHEAD)
    assert result.summary["switch_offs"] == 0
    assert run(2, J(1, 18), J(2, 1, submit=1), **AHEAD).summary["switch_offs"] == 0


class Holds(Agent):
    def on_submit(self, cluster, job):
        cluster.hold(job, until=100)


def test_only_the_nodes_that_a_held_job_needs_wake():
    result = run(4, J(2, 10), agents=[Holds()], **AHEAD)
    assert times(result) == [[(100, 110)]]
    assert result.summary["switching_joules"] == approx(4 * 2 * 110 + 2 * 5 * 150)


@pytest.mark.parametrize("seed", range(8))
def test_random_runs_keep_their_accounts(seed):
    policy, after = ("easy", "conservative")[seed % 2], (None, 0)[seed // 2 % 2]
    mixed = seed >= 4
    check(play(random_load(seed), mixed, policy=policy, shutdown_after=after, **AHEAD), mixed)


def test_a_cap_is_refused():
    with pytest.raises(InputError, match="--wake-ahead does not work with --power-cap"):
        run(4, J(1, 1), power_cap="90%", **AHEAD)


class SlowsTheFirst(Easy):
    def on_submit(self, cluster, job):
        if job.number == 0:
            cluster.set_frequency(job, 0.52)


def test_a_policy_chooses_a_frequency():
    result = run(2, J(1, 10), J(1, 10), policy=SlowsTheFirst, dvfs="policy", fluid_share=1)
    assert times(result) == [[(0, 20)], [(0, 10)]]
    assert list(result.jobs["consumed_energy"]) == [20 * 125, 10 * 200]
    with pytest.raises(DecisionError, match="--dvfs policy"):
        run(2, J(1, 10), policy=SlowsTheFirst)
