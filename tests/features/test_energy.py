"""Small runs whose schedule and energy can be worked out on paper. `NODE` has the figures."""

from dataclasses import replace
from math import inf
from statistics import fmean, stdev

import pytest
from pytest import approx

from noctule import Policy, Workload, simulate
from noctule.formats.simgrid import parse_platform
from noctule.generators.platforms import PowerStates, platform_xml
from noctule.model.profiles import Delay, Homogeneous
from noctule.theory.energy import Dvfs
from tests.features.energy_runs import NODE, check, play, run, times
from tests.tools import J, workload

ACCOUNTS = [f"{name}_joules" for name in ("busy", "idle", "switching", "off")]


def accounts(result):
    return [result.summary[name] for name in ACCOUNTS]


def defaults(nodes):
    return parse_platform(platform_xml(nodes, power=PowerStates()), "defaults")


def changed(load, *changes):
    jobs = [replace(job, **own) for job, own in zip(load.jobs, changes, strict=True)]
    return Workload(jobs, load.nodes)


class Eager(Policy):
    """Looks only at nodes."""

    def decide(self, cluster):
        for job in cluster.waiting:
            if job.size <= cluster.free_count:
                cluster.start(job)


# The account


def test_a_platform_with_watts_is_accounted_without_any_option():
    result = run(4, J(1, 10, 20, 100), J(2, 50, 30, 100))
    assert accounts(result) == [200 * (10 + 60), 100 * (120 - 70), 0, 0]
    assert list(result.jobs["consumed_energy"]) == [2000, 12_000]  # the second, to its limit
    figures = ("energy_joules", "peak_watts", "mean_job_joules", "mean_watts")
    assert [result.summary[name] for name in figures] == approx([19_000, 700, 7000, 19_000 / 30])
    assert "energy_joules" not in simulate(workload(4, J(1, 10))).summary


def test_a_killed_attempt_counts_up_to_its_end():
    result = run(1, J(1, 10, 20), failures=[(4, 0, 3)])
    assert times(result) == [[(0, 4), (7, 17)]]
    assert (result.jobs["consumed_energy"][0], accounts(result)) == (2800, [2800, 300, 0, 0])


def test_a_window_cuts_the_energy():
    summary = run(2, J(1, 10), J(2, 10, 10, 20), window=(5, 15)).summary
    assert (summary["energy_joules"], summary["peak_watts"]) == (5 * 300 + 5 * 200, 300)


def test_a_batsim_delay_draws_idle_power():
    load = changed(workload(1, J(1, 10, 20)), {"profile": Delay(10)})
    assert play(load).summary["energy_joules"] == 1000
    assert "Batsim delays" in play(load, shutdown=True).summary["warnings"][0]


def test_flops_slow_with_the_frequency_and_are_metered_at_their_true_load():
    flops = {"profile": Homogeneous(8e9)}
    result = play(changed(workload(2, J(1, 8), J(2, 8, 8, 50)), flops, flops), **SLOW_AND_SLEEPY)
    assert times(result) == [[(0, 10)], [approx((55, 65))]]
    check(result)
    assert result.summary["busy_joules"] == approx(164 * 30)
    # Four seconds of transfer hide two of computation, so the nodes are half loaded.
    talking = changed(workload(2, J(2, 0, 99)), {"profile": Homogeneous(2e9, 40e9)})
    assert accounts(play(talking)) == approx([2 * 150 * 4, 0, 0, 0])


SLOW_AND_SLEEPY = {"dvfs": "fixed:0.8", "shutdown": True}

# Frequency


def test_time_and_limit_stretch_with_the_fluid_share():
    jobs = run(2, J(1, 100), J(1, 100, 60), dvfs=0.5, fluid_share=0.3).jobs
    assert list(jobs["execution_time"]) == list(jobs["requested_time"]) == approx([130, 78])
    assert list(jobs["success"]) == [1, 0]
    assert list(jobs["consumed_energy"]) == approx([130 * 125, 78 * 125])


def test_the_share_comes_from_the_job_then_the_table_then_a_draw():
    own = [{"extra": {"fluid_share": 0.4}, "application": "ep"}, {"application": "MG"}]
    load = changed(workload(4, *[J(1, 10)] * 4), *own, *[{"application": "mine"}] * 2)

    def shares(**settings):
        return list(play(load, dvfs=0.5, **settings).jobs["fluid_share"])

    assert shares()[:2] == approx([0.4, 0.286], abs=1e-3)
    assert shares(fluid_share="dahu")[:2] == [0.4, 0.12]
    assert shares(fluid_share=0.9) == [0.4, 0.9, 0.9, 0.9]
    assert shares()[2] == shares()[3] != shares(seed=1)[2]
    assert shares(fluid_share="random")[2] != shares(fluid_share="random")[3]
    assert play(load, dvfs=0.5).summary["warnings"][0].startswith("2 of the jobs")


@pytest.mark.parametrize("bound", [None, 1.1, 1.3])
def test_least_energy_agrees_with_the_formulas(bound):
    shares = [0, 0.2, 0.39, 0.5, 0.7, 1, 1.13]
    load = changed(workload(7, *[J(1, 10)] * 7), *({"extra": {"fluid_share": s}} for s in shares))
    jobs = play(load, dvfs="least-energy", max_slowdown=bound).jobs
    best = [Dvfs(100, 100, share).best_step(NODE.frequencies, bound or inf) for share in shares]
    assert list(jobs["frequency"]) == best
    assert len(set(best)) == 3


def test_a_wrong_model_wastes_energy_and_a_learned_one_finds_the_truth():
    def result(model, share):
        jobs = [J(1, 10, 10, 100 * i) for i in range(3)]
        return run(1, *jobs, dvfs="least-energy", dvfs_model=model, fluid_share=share).jobs

    assert list(result("exact", 0.1)["frequency"]) == [0.5] * 3
    assert list(result("classical", 0.1)["frequency"]) == [1] * 3
    assert list(result("learned", 0.1)["frequency"]) == [0.8, 0.5, 0.5]
    assert list(result("learned", 1)["frequency"]) == [0.8, 1, 1]
    hopeful = result(0.1, 1)
    assert (list(hopeful["consumed_energy"]), list(hopeful["success"])) == ([2500] * 3, [1] * 3)


def test_noise_repeats_and_does_not_depend_on_the_policy():
    load = workload(4, *[J(1 + i % 3, 100, 200) for i in range(400)])
    jobs = play(load, run_noise="2%", validate=False).jobs
    again = play(load, run_noise=0.02, policy="fcfs", validate=False).jobs
    assert list(jobs["consumed_energy"]) == approx(list(again["consumed_energy"]))
    seconds = jobs["execution_time"] / 100
    watts = jobs["consumed_energy"] / jobs["requested_number_of_resources"] / seconds / 20_000
    for factors in seconds, watts:
        assert (fmean(factors), stdev(factors)) == approx((1, 0.02), abs=0.003)
    assert abs(seconds.corr(watts)) < 0.15


# Shutdown


def test_a_gap_of_600_seconds_on_the_example_platform():
    jobs = J(1, 10), J(1, 10, 10, 610 - 151.52)
    slept = run(1, *jobs, platform=defaults(1), shutdown=True, shutdown_after=0)
    assert times(slept)[1] == [approx((610, 620))]
    assert sum(accounts(slept)[1:]) == approx(23_895.7, abs=0.06)
    awake = run(1, J(1, 10), J(1, 10, 10, 610), platform=defaults(1))
    assert awake.summary["idle_joules"] == 57_000
    patient = run(1, *jobs, platform=defaults(1), shutdown=True)
    assert patient.summary["idle_joules"] == approx(95 * 211.68, abs=0.5)


@pytest.mark.parametrize(("submit", "start"), [(20, 20), (21, 27), (22, 27), (30, 35)])
def test_a_switch_is_never_interrupted(submit, start):
    result = run(1, J(1, 10), J(1, 10, 10, submit), shutdown=True)
    assert times(result)[1] == [(start, start + 10)]
    check(result)


def test_awake_nodes_go_first_and_are_not_switched_off_between_two_jobs():
    result = run(2, J(1, 5), J(1, 5, 5, 5), shutdown=True, shutdown_after=0)
    assert times(result) == [[(0, 5)], [(5, 10)]]
    assert result.summary["switch_offs"] == 2


@pytest.mark.parametrize("policy", ["easy", "conservative"])
def test_backfilling_allows_for_the_wake_up(policy):
    def starts(limit):
        jobs = J(1, 100), J(2, 10, 10, 50), J(1, limit, limit, 50)
        return [each[0][0] for each in times(run(2, *jobs, shutdown=True, policy=policy))]

    assert starts(42) == [0, 100, 55]
    assert starts(48) == [0, 105, 115]  # it would have ended at 103


def test_a_job_that_is_killed_while_its_nodes_wake():
    result = run(2, J(1, 1), J(2, 10, 10, 50), shutdown=True, failures=[(52, 0, 30)])
    assert times(result)[1] == [(52, 52), (87, 97)]
    check(result)


@pytest.mark.parametrize("cap", [None, 470])
def test_nodes_wake_for_best_effort_tasks(cap):
    bag = {"harvest_bag": 6, "harvest_task": 4, "harvest_write": 0, "harvest_period": 50}
    result = run(4, J(1, 1), harvest=3, shutdown=True, power_cap=cap, **bag)
    assert result.summary["harvest_tasks_left"] == 0
    assert [task.start for task in result._record.tasks][3:5] == [55, 55]
    assert max(row[1] for row in result._record.tables["power"].rows) <= (cap or inf)


# The cap


def test_five_of_ten_nodes_work_under_1500_watts():
    jobs = [J(1, 100)] * 10
    result = run(10, *jobs, platform=defaults(10), power_cap="1.5kW", dvfs="fixed:1")
    assert sorted(result.jobs["starting_time"]) == [0] * 5 + [100] * 5
    assert result.summary["peak_watts"] == approx(950 + 5 * 95.738)


def test_frequencies_are_tried_from_the_highest_down():
    jobs = run(4, *[J(1, 100)] * 4, power_cap=400 + 100 + 64 + 25, fluid_share=0).jobs
    assert list(jobs["frequency"]) == [1, 0.8, 0.5, 1]
    assert list(jobs["starting_time"]) == [0, 0, 0, 100]


@pytest.mark.parametrize("policy", ["easy", "conservative"])
def test_the_head_reserves_power(policy):
    def starts(limit):
        jobs = J(2, 100), J(3, 10), J(1, limit)
        result = run(8, *jobs, power_cap=800 + 300, dvfs=1, policy=policy)
        return list(result.jobs["starting_time"])

    assert starts(100) == [0, 100, 0]
    assert starts(101) == [0, 100, 110]


def test_the_margin_is_kept_free():
    result = run(4, *[J(1, 10)] * 4, power_cap="100%", power_margin="20%", dvfs=1)
    assert result.summary["peak_watts"] == 600


def test_a_job_that_can_never_fit_is_rejected_and_counted():
    result = run(8, J(8, 10), J(5, 10), power_cap=800 + 130, fluid_share=1)
    assert (result.summary["rejected"], result.summary["never_fit"]) == (1, 1)
    assert result.jobs["frequency"][1] == 0.5
    assert "never leaves room for them: 1 of the jobs (1)" in result.summary["warnings"][0]


def test_a_job_is_rejected_when_its_last_chance_has_passed():
    jobs = J(2, 95), J(2, 10), J(1, 10)
    result = run(2, *jobs, power_cap=[(0, 400), (100, 300)], dvfs=1, policy="fcfs")
    assert times(result) == [[(0, 95)], [], [(95, 105)]]


def test_a_policy_that_ignores_power_waits_for_it_on_its_nodes():
    result = run(4, J(2, 10, 99), J(2, 10), power_cap=600, dvfs=1, policy=Eager)
    assert times(result) == [[(0, 10)], [(10, 20)]]
    assert "cluster.fits" in result.summary["warnings"][0]


def test_idle_nodes_sleep_to_give_their_power_to_a_job():
    result = run(4, J(2, 10), power_cap=450, dvfs=1, shutdown=True, shutdown_after="never")
    assert times(result) == [[(2, 12)]]
    assert (result.summary["switch_offs"], result.summary["peak_watts"]) == (2, 420)


def test_a_drop_that_is_known_is_planned_around():
    cap = [(0, 800), (50, 500), (80, 800)]
    result = run(4, J(3, 60), J(2, 50), power_cap=cap, dvfs=1)
    assert times(result) == [[(80, 140)], [(0, 50)]]
    slowed = run(4, J(3, 60), power_cap=cap, fluid_share=0.5)
    assert times(slowed) == [[(0, 90)]]


def test_a_surprise_first_switches_off_idle_nodes():
    settings = {"shutdown": True, "shutdown_after": "never", "surprise": True}
    result = run(4, J(1, 100), power_cap=[(0, 800), (40, 330)], **settings)
    assert (times(result), result.summary["switch_offs"]) == ([[(0, 100)]], 2)
    figures = ("cap_violations", "seconds_above_cap", "joules_above_cap")
    assert [result.summary[name] for name in figures] == [1, 2, 2 * (520 - 330)]


def test_after_a_surprise_a_job_on_woken_nodes_waits_until_the_other_nodes_are_off():
    # Both nodes wake from 10 to 15, at 150 W each. The second is then switched off, until 17.
    cap, settings = [(0, 400), (12, 305)], {"shutdown": True, "shutdown_after": 0, "dvfs": 1}
    result = run(2, J(1, 20, 20, 10), J(1, 20, 20, 10), power_cap=cap, surprise=True, **settings)
    assert times(result)[0] == [(17, 37)]
    assert result.summary["cap_violations"] == 0


@pytest.mark.parametrize("policy", ["fcfs", "easy", "conservative"])
def test_a_job_that_fits_under_the_cap_only_on_the_frugal_servers_runs_there(policy):
    # At rest 440 W. A job adds 180 W on node 0 or 1, and 100 W on node 2 or 3.
    load = workload(4, J(1, 10), J(2, 10), J(3, 10))
    result = play(load, mixed=True, power_cap=650, dvfs=1, policy=policy)
    assert times(result) == [[(0, 10)], [(10, 20)], []]
    assert list(result.jobs["allocated_resources"][:2]) == ["0", "2-3"]
    assert (result.summary["never_fit"], result.summary["peak_watts"]) == (1, 640)


@pytest.mark.parametrize("policy", ["easy", "conservative", Eager])
def test_such_a_job_waits_for_a_frugal_server_that_is_down(policy):
    settings = {"power_cap": 650, "dvfs": 1, "policy": policy, "failures": [(1, 3, 49)]}
    result = play(workload(4, J(2, 10, 10, 5)), mixed=True, **settings)
    assert (times(result)[0][-1], result.summary["peak_watts"]) == ((50, 60), 640)


def test_a_surprise_then_lowers_frequencies():
    cap = [(0, 400), (40, 325)]
    result = run(2, J(1, 100), J(1, 100, 100, 10), power_cap=cap, surprise=True, fluid_share=0.5)
    seconds = 30 + 70 * 1.5  # at half speed, a fluid share of 0.5 stretches the rest by half
    assert times(result) == [[(0, 100)], [approx((10, 10 + seconds))]]
    assert list(result.jobs["success"]) == [1, 1]
    assert result.jobs["consumed_energy"][1] == approx(30 * 200 + (seconds - 30) * 125)


def test_a_surprise_at_last_kills_and_requeues_the_youngest():
    cap = [(0, 400), (40, 230)]
    result = run(2, J(1, 100), J(1, 100, 100, 10), power_cap=cap, surprise=True, fluid_share=0)
    assert times(result) == [[(0, 100)], [(10, 40), (100, 200)]]
    figures = ("requeued", "lost_node_seconds", "seconds_above_cap")
    assert [result.summary[name] for name in figures] == [1, 30, 0]


# Capacity and placement


@pytest.mark.parametrize("policy", ["easy", "conservative"])
def test_capacity_known_in_advance_and_by_surprise(policy):
    load = workload(4, J(2, 100), J(2, 60), J(1, 40))
    settings = {"capacity": [(50, 2), (80, 4)], "policy": policy, "validate": True}
    known = simulate(load, **settings)
    assert times(known) == [[(0, 100)], [(80, 140)], [(0, 40)]]
    assert [(s.start, s.end, str(s.nodes)) for s in known._record.spans] == [(50, 80, "2-3")]
    surprised = simulate(load, surprise=True, **settings)
    assert times(surprised) == [[(0, 100)], [(0, 50), (80, 140)], [(100, 140)]]
    assert surprised.summary["lost_node_seconds"] == 100


def test_checkpoints_save_work_from_a_drop_and_it_is_counted_once():
    settings = {"capacity": [(50, 0), (80, 1)], "checkpoint": "20", "checkpoint_cost": 1}
    summary = simulate(workload(1, J(1, 100)), surprise=True, **settings).summary
    assert summary["lost_node_seconds"] == 50 - 2 * 21


def test_greedy_placement_by_predicted_energy():
    def nodes(*jobs, **settings):
        result = play(*jobs, mixed=True, placement="energy", **settings)
        return list(result.jobs["allocated_resources"])

    # Nodes 0 and 1 draw 300 W at 2 Gflop/s, and nodes 2 and 3 draw 200 W at 1 Gflop/s.
    assert nodes(workload(4, J(1, 10), J(2, 10))) == ["2", "0 3"]
    assert nodes(workload(4, J(1, 10), J(2, 10)), order="lqf") == ["0", "2-3"]
    assert nodes(workload(4, J(1, 10, 10, 500)), shutdown=True) == ["2"]
    for size, expected in (2, "0-1"), (3, "0 2-3"):
        flops = changed(workload(4, J(size, 10)), {"profile": Homogeneous(1e9)})
        assert nodes(flops) == [expected]
