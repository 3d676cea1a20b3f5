"""Figures that two features could each define in their own way, and the warnings where they do."""

from dataclasses import replace
from math import isnan

import pytest

from noctule import InputError, Workload, simulate
from noctule.analysis import compare
from noctule.analysis.report import report_page
from noctule.model.profiles import Homogeneous
from noctule.policies import Easy
from noctule.policies.predictors import LastTwo, Perfect
from tests.features import energy_runs
from tests.tools import J, run, workload

pytestmark = pytest.mark.usefixtures("unrendered")

JOBS = J(2, 100), J(2, 100, submit=300)


def warned(result, words):
    return any(words in text for text in result.summary["warnings"])


def test_a_comparison_does_not_mix_windows():
    whole, part = energy_runs.run(2, *JOBS), energy_runs.run(2, *JOBS, window=(0, 100))
    runs = {"whole": whole, "part": part}
    table = compare(runs)["energy_joules"]
    assert table["whole"] == 2 * (200 * 200 + 200 * 100) and isnan(table["part"])
    table = compare(runs, window=(0, 100))["energy_joules"]
    assert table["part"] == 2 * 100 * 200 and isnan(table["whole"])
    assert any("another time" in text for text in report_page(runs).warnings)


def test_a_window_outside_the_run_is_named():
    assert warned(run(2, *JOBS, window=(0, 800)), "50% of the window lies outside")
    assert not warned(run(2, *JOBS, window=(0, 400)), "outside")


def test_a_run_does_not_change_the_policy_object_for_the_next():
    with pytest.raises(InputError, match="--predictor would change the Easy"):
        run(2, *JOBS, policy=Easy(), predictor="perfect")


def test_lost_work_is_cut_to_the_window_whatever_killed_the_job():
    drop = {"capacity": [(60, 0), (70, 2)], "surprise": True}
    for cause in drop, {"failures": [(60, 0, 10)]}:
        assert run(2, J(2, 100), **cause).summary["lost_node_seconds"] == 120
        assert run(2, J(2, 100), **cause, window=(50, 170)).summary["lost_node_seconds"] == 20


@pytest.mark.parametrize("kind", [Perfect, LastTwo])
def test_predictors_count_the_work_that_checkpoints_saved(kind):
    guesses = []

    class Spy(kind):
        def predict(self, job):
            guesses.append(super().predict(job))
            return guesses[-1]

    jobs = [J(1, 100, 500, submit, "ann") for submit in (0, 1000, 2000)]
    failures = [(submit + 70, 0, 0) for submit in (0, 1000, 2000)]
    run(1, *jobs, predictor=Spy(), failures=failures, checkpoint=60, checkpoint_cost=0)
    assert guesses[-2:] == [100, 40]


def test_workloads_that_share_a_user_say_so():
    ann, bob = (workload(2, J(1, 5, user=name)) for name in ("ann", "bob"))
    assert warned(simulate([ann, ann]), "(ann)")
    assert not warned(simulate([ann, bob]), "one user")


def test_windows_of_a_log_meet_different_failures():
    jobs = [J(4, 500, submit=submit) for submit in (1000, 2000)]
    periods = [{"since": since, "until": since + 1000} for since in (1000, 2000)]
    one, other = (run(4, *jobs, failures="exponential:20m", **period) for period in periods)
    assert list(one.tables["failures"]["time"]) != list(other.tables["failures"]["time"])


def test_load_and_speed_give_the_load_that_results():
    assert warned(run(2, *JOBS, load=0.8, speed=2), "a load of 0.4")


def test_a_program_of_flops_has_only_a_bound_of_energy():
    job = replace(workload(2, J(2, 100)).jobs[0], profile=Homogeneous(5e10, 0))
    result = energy_runs.play(Workload([job], 2), checkpoint=20, checkpoint_cost=1)
    assert warned(result, "upper bound")


def test_a_harvest_that_begins_before_the_jobs_says_so():
    late = energy_runs.run(2, J(1, 600, submit=600), harvest=1, harvest_write=0)
    assert warned(late, "before the first job") and warned(late, "whole harvest")
    early = energy_runs.run(2, J(1, 600), harvest=1, harvest_write=0)
    assert not warned(early, "harvest")
    assert early.summary["best_effort_joules"] < early.summary["busy_joules"]


def test_off_leaves_a_feature_out():
    off = dict.fromkeys(("io", "requests", "power_cap", "capacity"), "off")
    assert run(2, *JOBS, **off).summary == run(2, *JOBS).summary
