from itertools import islice
from math import inf

import numpy as np
import pytest
from pytest import approx

from noctule import InputError, simulate
from noctule.model.profiles import Composed, Delay, Homogeneous, Pfs
from noctule.model.workload import JobSpec, Workload
from noctule.theory.resilience import (
    Costs,
    Exponential,
    Weibull,
    draw_failures,
    exact_period,
    expected_time,
    plan_next,
    replay_job,
)
from tests.features.resilience_runs import check, random_workload, run, spans, times, workload

EVERY_30 = {"checkpoint": 30, "checkpoint_cost": 5}
RULES = [40, "young-daly", "refined", "exact", "next", "next-cheap", "bi-periodic"]


def test_the_limit_allows_for_checkpoints_and_none_follows_the_last_work():
    result = run(1, (1, 90, 90), **EVERY_30)
    assert spans(result, "checkpoint") == [(30, 35), (65, 70)]
    job = result.jobs.iloc[0]
    assert (job.finish_time, job.requested_time, job.success, job.useful_time) == (100, 100, 1, 90)


@pytest.mark.parametrize(
    ("failure", "end", "lost"),
    [
        (20, 150, [(0, 20)]),
        (33, 163, [(0, 30)]),  # in a checkpoint
        (35, 130, []),  # as it ends
        (50, 145, [(35, 50)]),
        (115, 115, []),  # as the job ends
    ],
)
def test_one_failure(failure, end, lost):
    result = run(1, (1, 100, 100), failures=[(failure, 0, 10)], **EVERY_30)
    assert (times(result, "A")[-1][1], spans(result, "lost")) == (end, lost)
    assert result.jobs.success[0] == 1


def test_a_failure_in_a_recovery_loses_no_work():
    result = run(1, (1, 100, 100), failures=[(35, 0, 0), (37, 0, 0)], recovery_cost=8, **EVERY_30)
    assert spans(result, "recovery") == [(35, 37), (37, 45)]
    assert (result.summary["makespan"], result.summary["lost_node_seconds"]) == (125, 0)


@pytest.mark.parametrize(("settings", "end"), [({}, 150), ({"recovery_cost": 7}, 157)])
def test_without_checkpoints_a_recovery_is_free_unless_it_is_set(settings, end):
    settings |= {"failures": [(50, 0, 0)], "checkpoint": "none"}
    result = run(1, (1, 100, 100), **settings)
    assert (result.summary["makespan"], result.summary["lost_node_seconds"]) == (end, 50)


def test_a_job_that_outruns_its_limit_gains_nothing_from_a_restart():
    result = run(1, (1, 101, 100), failures=[(50, 0, 0)], **EVERY_30)
    assert (result.summary["makespan"], result.summary["timed_out"]) == (135, 1)
    assert result.summary["useful_utilization"] == 0


@pytest.mark.parametrize(
    ("rule", "period"), [("young-daly", 15.4919), ("refined", 11.6969), ("exact", 13.5599)]
)
def test_a_rule_takes_the_mtbf_of_the_jobs_nodes(rule, period):
    settings = {"failures": [], "downtime": 1, "assumed_failures": "exponential:160"}
    result = run(8, (4, 100, 100), checkpoint=rule, checkpoint_cost=3, **settings)
    assert spans(result, "checkpoint")[1][0] == approx(2 * period + 3, abs=1e-3)


def test_a_trace_gives_its_own_mtbf():
    trace = [(1000 + 20 * k, 1, 0) for k in range(5)]
    result = run(2, (1, 20, 20), failures=trace, checkpoint="young-daly", checkpoint_cost=3)
    assert spans(result, "checkpoint")[0][0] == approx(15.4919, abs=1e-4)
    assert "40 s for a node" in result.summary["warnings"][0]


def test_simulated_means_agree_with_the_closed_form():
    # The first chunk of each job is like the others, since a restart always pays a recovery.
    load = workload(1, *[(1, 150, 150)] * 600)
    settings = {"failures": "exponential:40", "downtime": 1, "checkpoint_cost": 3}
    jobs = simulate(load, policy="fcfs", checkpoint=15, **settings).jobs
    lengths = np.diff(jobs.finish_time)
    expected = 9 * expected_time(15, 40, Costs(3, 3, 1)) + expected_time(15, 40, Costs(0, 3, 1))
    assert lengths.mean() == approx(expected, abs=3 * lengths.std() / len(lengths) ** 0.5)


@pytest.mark.parametrize("seed", range(5))
def test_a_job_alone_follows_the_replay_of_the_theory(seed):
    law = Weibull(400, 0.7)
    trace = list(islice(draw_failures(law, 4, np.random.default_rng(seed)), 200))
    # A sliver of work after the last checkpoint stands for the checkpoint that ends a replay.
    result = run(4, (4, 900.001, inf), failures=[(*row, 0) for row in trace], **EVERY_30)
    replayed = replay_job(900, 30, Costs(5, 5), trace, law=law, nodes=4)
    assert result.summary["makespan"] == approx(replayed, abs=0.002)


def test_next_follows_its_plan_and_plans_again_from_the_new_ages():
    law = Weibull(40_000, 0.5)
    settings = {"checkpoint_cost": 10, "assumed_failures": law, "platform_age": 5000}
    result = run(6, (4, 2000, 2000), checkpoint="next", failures=[(6000, 2, 0)], **settings)
    starts = np.array([start for start, _ in spans(result, "checkpoint")])
    before = np.cumsum(np.add(plan_next(law, [5000] * 4, 2000, 10).chunks, 10)) - 10
    assert starts[starts < 1000] == approx(before[before < 1000])
    saved = starts[starts < 990][-1] - 10 * (sum(starts < 990) - 1)
    chunks = plan_next(law, [6010, 6010, 10, 6010], 2000 - saved, 10).chunks
    assert starts[starts > 1000] == approx(1000 + np.cumsum(np.add(chunks[:-1], 10)))


def test_cheap_next_is_the_exact_period_under_exponential_failures():
    settings = {"checkpoint_cost": 3, "assumed_failures": Exponential(40)}
    result = run(1, (1, 100, 100), checkpoint="next-cheap", **settings)
    assert spans(result, "checkpoint")[0][0] == approx(exact_period(40, Costs(3, 3)))


def test_bi_periodic_hurries_after_a_failure_of_any_node():
    # Gaps of 8 s and of 200 s on two nodes give this one periods of 4 s and of 20 s.
    trace = [(10 + 200 * k, 1, 0) for k in range(10)] + [(1818, 1, 0)]
    result = run(2, (1, 60, 60), failures=trace, checkpoint="bi-periodic", checkpoint_cost=0.5)
    assert [start for start, _ in spans(result, "checkpoint")] == [20, 24.5, 29, 49.5]


def test_checkpoint_volumes_compete_and_slowness_kills_no_job():
    settings = {"checkpoint": 30, "checkpoint_volume": "5GB", "pfs_bandwidth": "1GBps"}
    assert spans(run(2, (1, 60, 60), **settings), "checkpoint") == [(30, 35)]
    shared = run(2, (1, 60, 60), (1, 60, 60), **settings)
    assert spans(shared, "checkpoint") == [(30, 40), (30, 40)]
    in_turn = run(2, (1, 60, 60), (1, 60, 60), io="fcfs", **settings)
    assert spans(in_turn, "checkpoint") == [(30, 35), (30, 40)]
    assert [*shared.jobs.success, *in_turn.jobs.success] == [1] * 4
    failed = run(2, (2, 60, 60), failures=[(50, 0, 0)], **settings)
    assert spans(failed, "recovery") == [(50, 60)]


def test_a_restart_skips_the_phases_that_were_saved():
    profile = Composed((Delay(20), Pfs(0, 10e9)), repeat=3)
    load = Workload([JobSpec("A", 0, 1, inf, profile)], 1)
    result = simulate(load, failures=[(70, 0, 0)], pfs_bandwidth="1GBps", io="fcfs", **EVERY_30)
    # Saved 10 s into the second delay: 30 s of work and two transfers are left.
    assert spans(result, "lost") == [(45, 70)]
    assert times(result, "A") == [(0, 70), (70, 125)]


def test_flops_that_were_saved_count_on_a_node_of_another_speed(root):
    load = Workload(
        [JobSpec("A", 0, 24, inf, Delay(1)), JobSpec("B", 0, 1, inf, Homogeneous(1e11))]
    )
    platform = root / "platforms" / "mixed-speed.xml"
    result = simulate(load, platform=platform, failures=[(36, 24, 1000)], **EVERY_30)
    assert times(result, "B") == [(0, 36), (36, 36 + 5 + 40 + 5)]


@pytest.mark.parametrize("seed", range(14))
def test_random_runs(seed):
    load = random_workload(seed, jobs=12 if RULES[seed % 7] == "next" else 25)
    cost = {"checkpoint_volume": "2GB", "pfs_bandwidth": "1GBps"} if seed % 2 else {}
    result = simulate(
        load,
        policy=["easy", "conservative", "fcfs"][seed % 3],
        failures="weibull:1500:0.7",
        downtime=20,
        checkpoint=RULES[seed % 7],
        seed=seed,
        validate=True,
        **cost or {"checkpoint_cost": 6},
    )
    assert result.summary["job_failures"]
    assert result.summary["checkpoints"]
    check(result, load)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"checkpoint": "young"}, "no checkpoint rule called 'young'"),
        ({"checkpoint": 0, "checkpoint_cost": 1}, "above 0"),
        ({"checkpoint": 30}, "needs one cost"),
        ({**EVERY_30, "checkpoint_volume": "1GB"}, "needs one cost"),
        ({"checkpoint_cost": 5}, "no effect without --checkpoint"),
        ({"checkpoint": "young-daly", "checkpoint_cost": 5}, "needs an MTBF"),
        ({"checkpoint": "1e-6", "checkpoint_cost": 5}, "past the limit of 5,000,000"),
        (
            {"checkpoint": "refined", "checkpoint_cost": 5, "failures": "exponential:20"},
            "for job A, of 4 nodes, an MTBF of 5 s is too short",
        ),
        (
            {"checkpoint": "exact", "checkpoint_cost": 0, "failures": "exponential:1y"},
            "costs nothing",
        ),
        (
            {"checkpoint": "bi-periodic", "checkpoint_cost": 1, "failures": [(1, 0, 0), (2, 0, 0)]},
            "at least 10 positive gaps",
        ),
    ],
)
def test_bad_settings_are_named(settings, message):
    with pytest.raises(InputError, match=message):
        run(4, (4, 100, 100), **settings)


def test_a_job_that_sends_messages_can_fail_but_not_checkpoint():
    load = Workload([JobSpec("A", 0, 2, inf, Homogeneous(1e11, 1e6))], 2)
    assert len(times(simulate(load, failures=[(50, 0, 0)]), "A")) == 2
    with pytest.raises(InputError, match="cannot cut job A"):
        simulate(load, **EVERY_30)
