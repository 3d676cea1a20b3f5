import pytest
from pytest import approx

from noctule import InputError, simulate
from noctule.features.resilience.stealing import VARIANTS
from tests.features.resilience_runs import check, nodes_of, random_workload, run, spans, times

FOR_EVER = 1e6
SETTINGS = {"policy": "conservative", "checkpoint": 30, "checkpoint_cost": 5}
A_AND_B = (3, 100, 100), (1, 100, 100)


def steal(variant, *jobs, failures=((50, 0, FOR_EVER),), **settings):
    nodes = settings.pop("nodes", sum(job[0] for job in jobs))
    return run(nodes, *jobs, failures=failures, stealing=variant, **SETTINGS | settings)


def victims(result):
    return list(result.attempts.query("reason == 'node stolen'").job_id)


@pytest.mark.parametrize(
    ("variant", "end_of_a", "end_of_b", "useful"),
    [
        ("none", 200, 115, 235),
        ("111", 135, 220, 330),
        ("211", 140, 205, 330),
        ("311", 155, 205, 315),
        ("113", 200, 115, 235),
    ],
)
def test_check_values(variant, end_of_a, end_of_b, useful):
    result = steal(variant, *A_AND_B, window=(0, 135))
    assert list(result.jobs.finish_time) == [end_of_a, end_of_b]
    assert result.summary["useful_share"] * 4 * 135 == approx(useful)


def test_the_victims_loss_is_counted_apart():
    summary = steal("111", *A_AND_B).summary
    losses = [summary[f"{cause}_loss_share"] * 4 * 220 for cause in ("failure", "stealing")]
    assert (losses, summary["lost_node_seconds"], summary["thefts"]) == (approx([45, 15]), 60, 1)


def test_nothing_is_stolen_while_a_node_is_idle():
    assert victims(steal("111", *A_AND_B, nodes=5)) == []


@pytest.mark.parametrize(
    ("variant", "expected"), [("111", ["C"]), ("121", []), ("122", ["D"]), ("112", ["C"])]
)
def test_which_victim_and_whether(variant, expected):
    jobs = (3, 100, 100), (1, 100, 100, 1), (1, 100, 100, 2), (3, 100, 100, 3)
    result = steal(variant, *jobs)
    assert victims(result) == expected
    if expected:
        assert nodes_of(result, "A")[1] == {"C": "1-2 4", "D": "1-2 5"}[expected[0]]


def test_an_equally_old_victim_is_not_later_and_ties_go_to_the_lowest_id():
    jobs = *A_AND_B, (1, 100, 100)
    assert (victims(steal("112", *jobs)), victims(steal("111", *jobs))) == ([], ["B"])


def test_the_third_rule_steals_from_a_long_young_job():
    # Without: A restarts at 1205 and its flow is 1290. With: B's flow is 1270, and A's 135.
    jobs = (3, 100, 100), (1, 1000, 1000, 40)
    assert victims(steal("113", *jobs)) == ["B"]


def test_failed_jobs_then_victims_then_the_rest():
    jobs = (2, 100, 100), (2, 100, 100), (1, 100, 100), (1, 100, 100, 1)
    failures = [(50, 0, 1000), (60, 2, 1000), (61, 3, 1000)]
    result = steal("111", *jobs, failures=failures, nodes=5, policy="fcfs")
    assert [times(result, job)[-1][0] for job in "ABCD"] == [50, 135, 220, 220]


@pytest.mark.parametrize(
    ("failures", "restart"),
    [
        ([(32, 0, FOR_EVER)], 35),  # the checkpoint under way is finished
        ([(35, 0, FOR_EVER)], 35),  # nothing is unsaved
        ([(48, 3, 0), (50, 0, FOR_EVER)], 50),  # the victim is in its recovery
    ],
)
def test_a_checkpoint_now_is_not_always_needed(failures, restart):
    assert times(steal("211", *A_AND_B, failures=failures), "A")[1][0] == restart


def test_a_failed_job_holds_its_healthy_nodes_while_it_waits():
    result = steal("311", *A_AND_B, (1, 5, 5, 55), nodes=4)
    assert times(result, "C") == [(155, 160)]


def test_a_victim_is_spared_if_a_node_comes_back_first():
    result = steal("311", *A_AND_B, failures=[(50, 0, 10)])
    assert (times(result, "A")[1][0], times(result, "B")) == (60, [(0, 115)])


def test_a_checkpoint_out_of_turn_does_not_cost_a_spared_victim_its_limit():
    result = steal("211", (3, 100, 100), (1, 90, 90), failures=[(40, 0, 2)])
    assert (40, 45) in spans(result, "checkpoint")
    assert (times(result, "B"), result.summary["timed_out"]) == ([(0, 105)], 0)


def test_a_one_node_job_steals_only_at_once():
    jobs = (1, 100, 100), (1, 100, 100, 1)
    assert [victims(steal(variant, *jobs)) for variant in ("112", "212", "312")] == [["B"], [], []]


def test_a_second_failure_among_the_held_nodes_needs_a_larger_victim():
    jobs = (3, 100, 100), (1, 100, 100), (2, 100, 100)
    result = steal("311", *jobs, failures=[(50, 0, FOR_EVER), (55, 1, FOR_EVER)])
    assert (victims(result), times(result, "A")[1][0]) == (["C"], 70)


def test_a_variant_that_waits_for_a_checkpoint_needs_checkpoints():
    with pytest.raises(InputError, match="waits for the victim's checkpoint"):
        run(4, *A_AND_B, failures=[], stealing=211)
    result = run(4, *A_AND_B, failures=[(50, 0, FOR_EVER)], stealing=111)
    assert list(result.jobs.finish_time) == [150, 250]


RANDOM = {"failures": "exponential:1200", "downtime": 150, "cascades": 0.1, "cascade_gap": 10}


@pytest.mark.parametrize(("seed", "variant"), list(enumerate(VARIANTS)))
def test_random_runs(seed, variant):
    load = random_workload(seed, jobs=30)
    settings = SETTINGS | RANDOM | ({"policy": "easy"} if seed % 4 == 3 else {})
    check(simulate(load, stealing=variant, seed=seed, validate=True, **settings), load)


def same_attempts_on(batsim, variant, rule):
    settings = SETTINGS | RANDOM | {"stealing": variant, "checkpoint": rule, "seed": 1}
    here = simulate(random_workload(1, jobs=40), **settings)
    there = simulate(random_workload(1, jobs=40), backend="batsim", batsim=batsim, **settings)
    assert here.summary["thefts"]
    dates = ["starting_time", "finish_time", "requested_time", "useful_time"]
    assert here.attempts.drop(columns=dates).equals(there.attempts.drop(columns=dates))
    assert there.attempts[dates].to_numpy() == approx(here.attempts[dates].to_numpy(), abs=1e-6)


@pytest.mark.parametrize(
    ("variant", "rule"), [("111", "young-daly"), ("211", 30), ("322", "exact")]
)
def test_real_batsim_gives_the_same_attempts(real_batsim, variant, rule):
    same_attempts_on(real_batsim, variant, rule)


def test_the_drop_in_simulator_gives_the_same_attempts():
    same_attempts_on("noctule-batsim", "211", "young-daly")


FEATURES = {
    "feedback": {"feedback": 60},
    "predictor": {"predictor": "easy++", "policy": "easy"},
    "requests": {"requests": "speculative", "speculative_backfilling": True},
    "harvesting": {"harvest": 2, "pfs_bandwidth": "1GBps"},
    "a policy that kills": {"policy": "impatient.py", "patience": 300},
}


@pytest.mark.parametrize(
    "saving", [{}, {"checkpoint": "none", "checkpoint_cost": None}], ids=["saving", "not saving"]
)
@pytest.mark.parametrize("feature", FEATURES)
def test_with_other_features_every_second_of_work_is_kept_once(feature, saving, root, monkeypatch):
    monkeypatch.chdir(root / "schedulers")
    load = random_workload(4, jobs=40)
    settings = SETTINGS | RANDOM | FEATURES[feature] | saving
    summary = simulate(load, stealing=111, validate=True, **settings).summary
    seconds = {k: v * 8 * summary["makespan"] for k, v in summary.items() if k.endswith("_share")}
    work = sum(job.size * min(job.runtime, job.walltime) for job in load.jobs)
    assert seconds["useful_share"] == approx(work, abs=0.1)
    lost = sum(time for share, time in seconds.items() if "loss" in share)
    assert summary["lost_node_seconds"] == approx(lost)
    assert ("other_loss_share" in summary) == (feature in ("requests", "a policy that kills"))
