import os
from dataclasses import replace
from math import inf
from operator import ge

import pytest

from noctule import Busy, InputError, JobSpec, Needs, Node, Workload, make_platform, simulate
from noctule.advice.capacity import find_capacity
from noctule.advice.capacity_kinds import Kind, fewest
from noctule.advice.capacity_search import parse_target, smallest
from noctule.advice.capacity_trials import Search
from noctule.advice.capacity_words import answer_rows, findings
from noctule.simulation.workloads import read_workload

TOGETHER = Workload([JobSpec(str(n), 0, 2, inf, Busy(100)) for n in range(12)], nodes=4)


@pytest.mark.parametrize(
    ("target", "nodes"),
    [
        ("max_wait<=200", 8),
        ("max_wait<200", 12),
        ("max_wait<1", 24),
        ("max_wait<1d", 2),
        ("makespan<1m", None),
    ],
)
def test_twelve_jobs_that_run_in_waves(target, nodes):
    advice = find_capacity(TOGETHER, target)
    assert advice.nodes == {"rigid": nodes}
    assert "No job has a user" in advice.warnings[0]
    assert ("set by the largest job" in advice.warnings[-1]) == (nodes == 2)


def test_the_search_looks_past_a_size_that_misses():
    assert smallest(lambda n: n >= 20 or n in (17, 14), 1, 25, 100) == 14


def test_the_answer_against_trying_every_size(root):
    log = read_workload(root / "workloads/synthetic.sacct", partition="batch", until="10d")
    advice = find_capacity(log, "mean_wait<30m", nodes=48)
    for replay, feedback in (("rigid", None), ("feedback", "60m")):
        runs = (simulate(log, nodes=n, feedback=feedback).summary for n in range(1, 200))
        best = next(run for run in runs if not run["rejected"] and run["mean_wait"] < 1800)
        assert advice.nodes[replay] == best["nodes"]
    trial = next(
        t for t in advice.trials if (t["replay"], t["nodes"]) == ("feedback", best["nodes"])
    )
    assert trial["mean_lateness"] == best["mean_lateness"]


def test_growth_must_be_met_in_every_draw(root):
    sample = root / "workloads/sample.swf"
    advice = find_capacity(sample, "mean_wait<1h", growth="50%", feedback="off")
    nodes = advice.nodes["rigid"]

    def worst(nodes):
        runs = (simulate(sample, demand=1.5, seed=seed, nodes=nodes) for seed in range(3))
        return max(run.summary["mean_wait"] for run in runs)

    assert worst(nodes) < 3600 <= worst(nodes - 1)


def test_lateness_is_reported_or_bounded(root):
    sample = root / "workloads/sample.swf"
    loose = find_capacity(sample, "mean_wait<9h", speed=0.5)
    assert any("behind on average" in warning for warning in loose.warnings)
    assert not any("in the log" in warning for warning in loose.warnings)
    tight = find_capacity(sample, "mean_wait<9h, mean_lateness<1d", speed=0.5)
    assert tight.nodes["feedback"] > loose.nodes["feedback"]
    assert tight.nodes["rigid"] == loose.nodes["rigid"]


def test_a_policy_that_does_not_copy_the_log_is_reported(root):
    advice = find_capacity(
        root / "workloads/sample.swf", "mean_wait<1d", policy="fcfs", feedback="off"
    )
    assert any("in the log" in warning for warning in advice.warnings)


def test_targets():
    assert parse_target("P95_wait < 1h30m and utilization<=80%; mean_lateness<-1d") == [
        ("p95_wait", True, 5400),
        ("utilization", False, 0.8),
        ("mean_lateness", True, -86400),
    ]


@pytest.mark.parametrize(
    ("target", "options", "message"),
    [
        ("p95_wait", {}, "upper bound"),
        ("p99_wait<1h", {}, "Did you mean p95_wait"),
        ("mean_wait<soon", {}, "not a duration"),
        ("utilization<80", {}, "80% or 0.8"),
        ("mean_lateness<1d", {}, "lateness needs feedback"),
        ("mean_wait<1h", {"growth": "0.2"}, "such as 20%"),
        ("mean_wait<1h", {"growth": "20"}, "such as 20%"),
        ("mean_wait<1h", {"load": 0.5}, "--load does not apply"),
    ],
)
def test_a_wrong_question_names_its_cure(target, options, message):
    with pytest.raises(InputError, match=message):
        find_capacity(TOGETHER, target, **options)


def test_the_gpu_partition_needs_more_gpus(root):
    folder = root / "tests/data/slurm/02_shared_gpus"
    advice = find_capacity(folder, "p95_wait<5m", partition="gpu", feedback="off", draws=3)
    assert advice.recorded["p95_wait"] == pytest.approx(596.4)
    [kind] = advice.kinds
    assert (kind["like"], kind["present"], kind["rigid"], kind["short"]) == ("g1", 2, 3, ["gpus"])
    assert findings(advice)[0].startswith("Nodes, rigid: add 1 to the 2 like g1 (32 cores")
    assert findings(advice)[1].startswith("Short: GPUs.")
    present = advice.trial("rigid", present=True)
    runs = (simulate(folder, partition="gpu", slurm_jitter="5s", seed=seed) for seed in range(3))
    low, _, high = sorted(run.summary["p95_wait"] for run in runs)
    assert (present["best"]["p95_wait"], present["p95_wait"]) == (low, high) and low < high
    assert (present["met"], advice.trial("rigid")["met"]) == (False, True)
    alone = find_capacity(folder / "jobs.sacct.gz", "p95_wait<5m", partition="gpu", feedback="off")
    assert (alone.present_nodes, alone.nodes["rigid"], alone.short[0]) == (2, 3, "gpus")


def test_another_machine_is_checked_on_the_one_of_the_log(root):
    folder = root / "tests/data/slurm"
    advice = find_capacity(
        folder / "02_shared_gpus",
        "p95_wait<5m",
        platform=folder / "03_smaller_machine/slurm.conf",
        partition="gpu",
        feedback="off",
        draws=1,
    )
    assert advice.recorded_nodes == 10 > advice.present_nodes
    assert advice.trial("rigid")["met"] is True


@pytest.mark.parametrize(("recorded", "met", "nodes"), [(1, True, 4), (1.5, None, 6)])
def test_a_target_that_the_log_misses_is_not_called_met(recorded, met, nodes):
    jobs = [replace(j, recorded_wait=n // 2 * 100 * recorded) for n, j in enumerate(TOGETHER.jobs)]
    advice = find_capacity(Workload(jobs, nodes=4), "max_wait<550")
    assert advice.recorded["max_wait"] == 500 * recorded
    assert advice.replayed["rigid"]["max_wait"] == (500, 500)
    assert (advice.nodes["rigid"], advice.trial("rigid")["met"]) == (nodes, met)
    assert any(trial["met"] for trial in advice.trials) == bool(met)
    assert ("unsure" in answer_rows(advice, ["max_wait"])[-1]) == (met is None)


@pytest.mark.skipif(not os.environ.get("NOCTULE_LONG"), reason="two long runs; set NOCTULE_LONG=1")
def test_theta_missed_the_target_that_its_replay_meets(public_data):
    log = public_data / "clusters/theta_2023.csv.gz"
    given = {"workload": log, "nodes": 4360}
    search = Search(given, given, parse_target("p95_wait<27h"), 1, None, None)
    assert search.advice.recorded["p95_wait"] / 3600 == pytest.approx(29.1, abs=0.05)
    [bound], agrees = search._against_the_log("rigid", None)
    assert not agrees and bound.value < search.advice.replayed["rigid"]["p95_wait"][0] < 27 * 3600


def test_memory_is_short_on_one_kind_of_node():
    machine = make_platform(
        {"a": Node(8, 8e9, partitions=("a",)), "b": Node(8, 8e9, partitions=("b",))}
    )
    jobs = [
        JobSpec(f"{name}{n}", 0, 1, inf, Busy(100), partition=name, needs=Needs(1, memory))
        for name, memory in (("a", 1e9), ("b", 4e9))
        for n in range(6)
    ]
    advice = find_capacity(Workload(jobs), "max_wait<1", platform=machine)
    assert [(kind["rigid"], kind["short"]) for kind in advice.kinds] == [(1, []), (3, ["memory"])]
    assert advice.held == {"memory": 1, "cores": 0.25}


@pytest.mark.parametrize("needed", [(2, 7), (5, 3), (6, 9), (1, 2), (2, 99)])
def test_the_counts_of_several_kinds(needed):
    kinds = [Kind("a", "", 2, 50), Kind("b", "", 3, 50)]
    found = fewest(lambda counts: all(map(ge, counts, needed)), kinds)
    assert found == (None if 99 in needed else needed)
