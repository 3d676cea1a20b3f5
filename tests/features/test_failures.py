import csv
import json
from math import inf

import pytest
from pytest import approx

from noctule import InputError, SimulationError, simulate
from tests.features.resilience_runs import check, nodes_of, random_workload, run, spans, times

POLICIES = ["fcfs", "easy", "conservative"]


@pytest.mark.parametrize("policy", POLICIES)
def test_a_failed_job_restarts_ahead_of_the_queue_once_its_node_is_back(policy):
    result = run(2, (2, 100, 100), (2, 10, 10, 5), failures=[(40, 1, 20)], policy=policy)
    assert (times(result, "A"), times(result, "B")) == ([(0, 40), (60, 160)], [(160, 170)])
    assert (spans(result, "lost"), spans(result, "down")) == ([(0, 40)], [(40, 60)])
    summary = result.summary
    assert (summary["lost_node_seconds"], summary["failures"], summary["killed"]) == (80, 1, 0)
    shares = [summary[f"{name}_share"] * 340 for name in ("useful", "failure_loss", "idle", "down")]
    assert shares == approx([220, 80, 20, 20])


def test_a_failed_job_takes_a_spare_node_at_once():
    result = run(3, (2, 100, 100), failures=[(40, 0, 1000)])
    assert (times(result, "A"), nodes_of(result, "A")) == ([(0, 40), (40, 140)], ["0-1", "1-2"])
    assert spans(result, "down") == [(40, 140)]


@pytest.mark.parametrize("policy", ["easy", "conservative"])
def test_only_jobs_that_end_before_the_repair_use_the_healthy_node(policy):
    jobs = (2, 100, 100), (1, 30, 30, 1), (1, 20, 20, 2)
    result = run(2, *jobs, failures=[(40, 1, 20)], policy=policy)
    assert (times(result, "B"), times(result, "C")) == ([(160, 190)], [(40, 60)])


@pytest.mark.parametrize(
    ("failures", "attempts"),
    [
        ([(100, 0, 50)], [(0, 100)]),  # as the job ends
        ([(0, 0, 50)], [(50, 150)]),
        ([(10, 0, 0)], [(0, 10), (10, 110)]),
        ([(10, 0, 5), (10, 1, 8)], [(0, 10), (18, 118)]),
        ([(10, 0, 50), (20, 0, 5)], [(0, 10), (60, 160)]),  # the later repair counts
        ([(10, 0, 15), (20, 0, 40)], [(0, 10), (60, 160)]),
        ([(10, 0, 10), (20, 0, 10)], [(0, 10), (30, 130)]),
    ],
)
def test_coincidences(failures, attempts):
    assert times(run(2, (2, 100, 100), failures=failures), "A") == attempts


def test_the_platform_age_skips_into_a_trace():
    result = run(1, (1, 100, 100), failures=[(5, 0, 1), (90, 0, 30), (150, 0, 0)], platform_age=100)
    assert times(result, "A") == [(20, 50), (50, 150)]


def test_young_weibull_nodes_fail_more():
    def count(age):
        settings = {"failures": "weibull:10y:0.5", "platform_age": age}
        return run(20_000, (1, 1, 1), (1, 1, 1, 86_400), **settings).summary["failures"]

    assert count(0) == approx(20_000 * (2 / 3650) ** 0.5, rel=0.15)
    assert count("1y") < count(0) / 10


def test_cascades_add_four_failures_each():
    def count(**settings):
        result = run(100, (1, 1, 1), (1, 1, 1, 60_000), failures="exponential:1e4", **settings)
        return result.summary["failures"]

    assert count(cascades=0.5) / count() == approx(3, rel=0.1)


def test_every_policy_meets_the_same_failures():
    def failures(policy, seed):
        settings = {"failures": "gamma:1000:0.7", "downtime": 60, "cascades": 0.1, "seed": seed}
        rows = simulate(random_workload(0), policy=policy, **settings)._record.tables["failures"]
        return [row[:3] for row in rows.rows[:10]]

    first, *others = (failures(policy, 0) for policy in POLICIES)
    assert len(first) == 10
    assert others == [first, first]
    assert failures("easy", 2) != first


@pytest.mark.parametrize("seed", range(12))
def test_random_runs(seed):
    load = random_workload(seed)
    settings = {"failures": "weibull:2500:0.7", "downtime": 40 * (seed % 4), "seed": seed}
    result = simulate(load, policy=POLICIES[seed % 3], validate=True, **settings)
    assert result.summary["job_failures"]
    check(result, load)


def test_the_failures_that_a_run_wrote_replay_it(tmp_path):
    load = random_workload(3)
    first = simulate(load, failures="weibull:2000:0.5", downtime=300, out=tmp_path / "run")
    again = simulate(load, nodes=8, failures=tmp_path / "run" / "failures.csv")
    assert first.attempts.equals(again.attempts)


def test_a_window_cuts_the_shares():
    summary = run(2, (2, 100, 100), failures=[(40, 1, 20)], window=(30, 70)).summary
    assert (summary["lost_node_seconds"], summary["useful_share"]) == (20, 0.25)


@pytest.mark.parametrize(
    ("job", "settings", "message"),
    [
        ((4, 1e4, inf), {}, "job A would never end: failures have struck its 4 nodes 300 times"),
        ((4, 10, 10, 1e3), {"downtime": 1e5}, "job A would never end: it needs 4 of the 4 nodes"),
    ],
)
def test_a_hopeless_job_stops_the_run(job, settings, message, monkeypatch):
    monkeypatch.setattr("noctule.features.resilience.failures.MAX_STRIKES", 300)
    with pytest.raises(SimulationError, match=message):
        run(4, job, failures="exponential:100", **settings)


@pytest.mark.parametrize(
    "law",
    [
        "Weibull(mtbf=1000s, shape=0.7)",
        "weibull(1000, 0.7)",
        "weibull:shape=0.7:mtbf=1000",
        " WEIBULL : platform=250 : .7",
    ],
)
def test_spellings_of_a_law(law):
    results = (run(4, (4, 300, inf), failures=text) for text in (law, "weibull:1000:0.7"))
    assert times(next(results), "A") == times(next(results), "A")


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"failures": "weibul:1y:0.7"}, "Did you mean weibull"),
        ({"failures": "weibull:1y"}, "needs a shape"),
        ({"failures": "weibull:0.7:1y"}, "'1y' is not a number"),
        ({"failures": "weibull:1y:0,7"}, "use a point for decimals"),
        ({"failures": "exponential:1y:2"}, "has no shape"),
        ({"failures": "exponential"}, "either the MTBF of a node or that of the platform"),
        ({"failures": "exponential:-1"}, "not a duration"),
        ({"failures": "gamma:1y:0.001"}, "shape under"),
        ({"failures": "exponential:1s", "platform_age": "1y"}, "limit of 2,000,000 failures"),
        ({"failures": "missing.csv"}, "missing.csv"),
        ({"failures": [(5, 4, 1)]}, "the platform has the nodes 0 to 3"),
        ({"failures": [(-5, 0, 1)]}, "-5 is not a duration"),
        ({"failures": [(5, 0, 1)], "cascades": 0.1}, "applies to a law"),
        ({"downtime": 60}, "no effect without --failures"),
    ],
)
def test_bad_settings_are_named(settings, message):
    with pytest.raises(InputError, match=message):
        run(4, (1, 10, 10), **settings)


def test_none_means_no_failures():
    assert times(run(1, (1, 10, 10), failures="none", checkpoint="none"), "A") == [(0, 10)]


def test_a_trace_that_ends_early_is_pointed_out():
    result = run(2, (1, 1000, 1000), failures=[(time, 1, 0) for time in range(1, 31)])
    assert "trace ends at 30 s" in result.summary["warnings"][0]


@pytest.mark.parametrize(("age", "side"), [(0, "begins after"), (2e9, "ends before")])
def test_a_trace_that_misses_the_run_is_pointed_out(age, side):
    result = run(1, (1, 10, 10), failures=[(1.7e9, 0, 60)], platform_age=age)
    assert f"No node fails: the trace {side}" in result.summary["warnings"][0]


def test_on_the_command_line(cli, tmp_path):
    (tmp_path / "log.swf").write_text("1 0 0 100 2 -1 -1 2 100" + " -1" * 9 + "\n")
    (tmp_path / "trace.csv").write_text("time,node,downtime\n50,1,10\n")
    command = "run", "log.swf", "--nodes", 2, "--failures", "trace.csv", "--out", "out"
    cli(*command, "--checkpoint", 30, "--checkpoint-cost", 5)
    assert json.loads((tmp_path / "out/summary.json").read_text())["lost_node_seconds"] == 30
    with (tmp_path / "out/attempts.csv").open() as file:
        assert [float(row["finish_time"]) for row in csv.DictReader(file)] == [50, 145]

    (tmp_path / "trace.csv").write_text("time,node,downtime\n50,2,10\n")
    assert "trace.csv, line 2: node '2'" in cli(*command, "--overwrite", status=2).stderr
