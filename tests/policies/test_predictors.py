"""What predictors make of checkpoints, I/O and frequencies."""

import pytest
from pytest import approx

from noctule import Agent, Busy, JobSpec, Workload, simulate
from noctule.model.profiles import Composed, Pfs
from tests.features import energy_runs
from tests.tools import J, run


class Estimates(Agent):
    def on_begin(self, cluster):
        self.seen = []

    def on_start(self, cluster, attempt, launch):
        self.seen.append(attempt.expected_end - attempt.start)


def lengths(result):
    return list(result.attempts["finish_time"] - result.attempts["starting_time"])


def test_the_perfect_predictor_counts_checkpoints_and_the_recovery():
    # Four checkpoints of 5 s lie within 100 s. The failure leaves 60 s, with two, and a recovery.
    settings = {"checkpoint": 20, "checkpoint_cost": 5, "recovery_cost": 3, "predictor": "perfect"}
    agent = Estimates()
    result = run(1, J(1, 100, 900), failures=[(55, 0, 0)], agents=[agent], **settings)
    assert agent.seen == [120, 73]
    assert lengths(result) == [55, 73]


def test_with_checkpoints_it_lets_no_job_delay_the_head_of_the_queue():
    # The third job has 95 s of work, and would end at 115: after the first, which ends at 110.
    jobs = J(1, 90, 900), J(2, 10), J(1, 95, 900)
    result = run(2, *jobs, checkpoint=20, checkpoint_cost=5, predictor="perfect")
    assert list(result.jobs["starting_time"]) == [0, 110, 120]


def test_the_perfect_predictor_knows_the_noise_of_a_run():
    agent = Estimates()
    result = energy_runs.run(1, J(1, 100, 900), run_noise=0.2, predictor="perfect", agents=[agent])
    assert agent.seen == approx(lengths(result)) != [100]


def test_a_job_that_others_have_slowed_is_predicted_anew_and_not_given_its_limit():
    # Alone, each writes for 10 s and works for 100. Together they write for 20 s, and end at 120.
    profile = Composed((Pfs(0.0, 1e9), Busy(100.0)))
    jobs = [JobSpec(id, 0.0, 1, 9000.0, profile) for id in "ab"]
    jobs += [JobSpec("wide", 1.0, 3, 10.0, Busy(10.0)), JobSpec("late", 115.0, 1, 50.0, Busy(50.0))]
    agent = Estimates()
    settings = {"io": "fair-share", "pfs_bandwidth": 1e8, "predictor": "perfect"}
    result = simulate(Workload(jobs, 3), agents=[agent], **settings)
    assert agent.seen[:2] == approx([110, 110])
    assert list(result.jobs["starting_time"]) == approx([0, 0, 120, 130])


SLOWED = [{"dvfs": 0.5}, {"power_cap": [(0, 200), (40, 130), (900, 200)], "surprise": True}]
STRUCK = {"checkpoint": 30, "checkpoint_cost": 4, "failures": [(80, 0, 0)]}


@pytest.mark.parametrize("slowed", SLOWED)
def test_easy_plus_plus_learns_run_times_at_full_speed(slowed):
    jobs = [J(1, 100, 900, submit, "ann") for submit in (0, 300, 1000)]
    agent, settings = Estimates(), {"predictor": "easy++", "fluid_share": 1, **slowed}
    result = energy_runs.run(1, *jobs, agents=[agent], **settings)
    assert lengths(result) == ([200] * 3 if "dvfs" in slowed else [40 + 2 * 60, 200, 100])
    assert agent.seen[2] == lengths(result)[2]


@pytest.mark.parametrize("slowed", SLOWED)
@pytest.mark.parametrize("more", [{}, {"checkpoint": 30, "checkpoint_cost": 4}, STRUCK])
def test_requests_learn_run_times_at_full_speed(slowed, more):
    jobs = [J(1, 100, 900, submit, "ann") for submit in (0, 1000)]
    result = energy_runs.run(1, *jobs, requests="longest", fluid_share=1, **slowed, **more)
    assert result.jobs["finish_time"][0] >= 160
    assert list(result.jobs["job_length"]) == approx([100, 100])
