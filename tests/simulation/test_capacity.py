from math import inf

import pytest

from noctule import Busy, InputError, JobSpec, Workload, simulate
from noctule.advice.capacity import find_capacity, parse_target, smallest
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
