from functools import cache
from itertools import pairwise
from math import inf
from random import Random

import pytest
from pytest import approx

from noctule import InputError, Policy, read_workload, simulate
from noctule.model.profiles import Busy, Delay, Homogeneous
from noctule.model.workload import JobSpec, Workload
from noctule.theory.reservations import (
    CLOUD,
    HPC,
    SLANT,
    Law,
    optimal_sequence,
)

THREE = [20] * 33 + [40] * 13 + [80] * 4  # 0.66, 0.26 and 0.08
KNOWN = {"past_runs": 50, "request_fit": "discrete"}
SPECULATIVE = {"requests": "speculative", "request_cost": "cloud", **KNOWN}
SAVING = {"request_checkpoints": "all", "request_checkpoint_cost": 7}


def workload(nodes, *jobs, past=THREE, profile=Busy):
    """Jobs are (size, run time, limit, submission, application), named A, B, C..."""
    specs = []
    for i, job in enumerate(jobs):
        size, seconds, limit, submit, name = (*job, *(0, "app")[len(job) - 3 :])
        own = {"application": name, "extra": {"past_runs": past}}
        specs.append(JobSpec(chr(65 + i), submit, size, limit, profile(seconds), **own))
    return Workload(specs, nodes)


def run(nodes, *jobs, past=THREE, profile=Busy, **settings):
    return simulate(workload(nodes, *jobs, past=past, profile=profile), validate=True, **settings)


def attempts(result, job="A"):
    """(start, end, limit) of each."""
    found = next(each for each in result._record.jobs if each.id == job)
    return [(a.start, a.end, a.limit) for a in found.attempts]


def limits(result, job="A"):
    return [limit for *_, limit in attempts(result, job)]


def test_a_job_comes_back_behind_the_others_and_counts_once():
    result = run(2, (2, 70, 100), (2, 10, 100), **SPECULATIVE)
    assert attempts(result) == [(0, 20, 20), (30, 70, 40), (70, 140, 80)]
    assert result.attempts["reason"].tolist()[:2] == ["request too short"] * 2
    summary = result.summary
    assert (summary["jobs"], summary["timed_out"], summary["outlasted_requests"]) == (2, 0, 2)
    assert summary["lost_node_seconds"] == 2 * 60
    assert summary["mean_response"] == (140 + 30) / 2
    assert summary["mean_stretch"] == (140 / 70 + 30 / 10) / 2
    assert (summary["utilization"], summary["useful_utilization"]) == (1, approx(80 / 140))
    assert result.jobs["job_length"].tolist() == [70, 10]


@pytest.mark.parametrize("profile", [Busy, Delay])
def test_a_job_that_meets_its_request_is_done(profile):
    result = run(1, (1, 40, 100), profile=profile, **SPECULATIVE)
    assert [end for _, end, _ in attempts(result)] == [20, 60]
    assert result.summary["timed_out"] == 0


@pytest.mark.parametrize(
    ("rule", "limit", "asked"),
    [
        ("limit", 200, [200]),
        ("longest", 200, [40, 200]),
        ("longest", inf, [40, 60, 90]),
        ("neuro", 200, [40, 60, 90]),
        ("neuro", 85, [40, 60, 85]),
        ("neuro-avg", 200, [30, 45, 68, 102]),
    ],
)
def test_the_habits(rule, limit, asked):
    known = None if rule == "limit" else 2
    assert limits(run(1, (1, 80, limit), past=[20, 40], requests=rule, past_runs=known)) == asked


def test_neuro_with_checkpoints_pays_its_check_value():
    result = run(1, (1, 80, 200), past=[20, 40], requests="neuro", past_runs=2, **SAVING)
    assert limits(result) == [47, 34, 44] and sum(limits(result)) == 125
    assert result.summary["makespan"] == 47 + 34 + 7 + 20
    (row,) = result.tables["requests"].to_dict("records")
    assert [row[f"{kind}_node_seconds"] for kind in ("lost", "checkpoint", "recovery")] == [
        0,
        14,
        14,
    ]
    assert result.jobs["useful_time"].tolist() == [80]


def test_the_time_for_a_checkpoint_is_not_used_to_compute():
    result = run(1, (1, 43, 200), past=[40], requests="neuro", past_runs=1, **SAVING)
    assert attempts(result) == [(0, 47, 47), (47, 57, 34)]


def test_a_job_never_gets_more_work_than_its_own_limit():
    result = run(1, (1, 80, 70), past=[40], requests="neuro", past_runs=1, **SAVING)
    summary = result.summary
    assert limits(result) == [47, 34, 17]
    assert (summary["timed_out"], summary["useful_utilization"]) == (1, 0)
    assert summary["lost_node_seconds"] == 60  # saved for nothing


@pytest.mark.parametrize(("name", "prices"), [("cloud", CLOUD), ("hpc", HPC)])
@pytest.mark.parametrize("checkpoints", ["none", "optional"])
def test_simulated_costs_are_the_expected_ones(name, prices, checkpoints):
    saving = SAVING | {"request_checkpoints": checkpoints} if checkpoints != "none" else {}
    settings = SPECULATIVE | saving | {"request_cost": name}
    rows = run(8, *((1, seconds, 80) for seconds in THREE), **settings).attempts
    used = rows["finish_time"] - rows["starting_time"]
    paid = (prices.alpha * rows["requested_time"] + prices.beta * used).sum() / len(THREE)
    published = {"cloud": (40.00, 39.74), "hpc": (79.60, 77.66)}[name][bool(saving)]
    assert paid == approx(published)


def test_each_job_of_a_chain_pays_what_the_theory_says():
    load = read_workload(
        {"kind": "stochastic", "nodes": 4, "duration": "2d", "load": 0.5, "past_runs": 30}
        | {"applications": [{"name": "slant", "tasks": "slant", "limit": 12000}]}
    )
    past = load.jobs[0].extra["past_runs"]
    settings = SPECULATIVE | {"past_runs": 30, "request_checkpoints": "memory"}
    result = simulate(load, **settings)
    paid = result.attempts.groupby("job_id")["requested_time"].sum()
    best = optimal_sequence(Law(past), CLOUD, "memory", SLANT.checkpoint_costs())
    covered = [job for job in load.jobs if job.runtime <= best.milestones[-2]]
    assert len(covered) > 30 and result.summary["outlasted_requests"] > 10
    assert [paid[job.id] for job in covered] == approx(
        best.cost([job.runtime for job in covered], CLOUD)
    )


def test_learning_as_the_run_goes_uses_only_runs_that_have_ended():
    jobs = (1, 50, 500), (1, 300, 500), (1, 10, 500, 60), (1, 10, 500, 400), (1, 9, 500, 400, "b")
    result = run(4, *jobs, requests="longest")
    assert [limits(result, job) for job in "ABCDE"] == [[500], [500], [50], [300], [500]]
    assert "3 of 5 jobs asked for their own limit" in result.summary["warnings"][0]


@pytest.mark.parametrize(
    ("settings", "asked"),
    [({}, 90), ({"past_runs": 1}, 30), ({"request_window": 1}, 20), ({"request_window": 2}, 90)],
)
def test_which_runs_are_remembered(settings, asked):
    jobs = (1, 90, 500), (1, 20, 500, 200), (1, 5, 500, 300)
    assert limits(run(1, *jobs, past=[30], requests="longest", **settings), "C") == [asked]


def test_a_request_does_not_depend_on_the_true_length():
    first = {limits(run(1, (1, seconds, 100), **SPECULATIVE))[0] for seconds in (1, 20, 55, 999)}
    assert first == {20}


def test_a_window_cuts_the_stretch_and_the_lost_work():
    summary = run(1, (1, 30, 100), (1, 30, 100, 100), window=(90, 110), **SPECULATIVE).summary
    assert (summary["lost_node_seconds"], summary["mean_stretch"]) == (10, 50 / 30)


# Speculative backfilling. A holds one node until 30, and B needs both.

BLOCKED = (1, 30, 30, 0, None), (2, 10, 10, 0, None)
BETTING = {"speculative_backfilling": True, **KNOWN}


@pytest.mark.parametrize("policy", ["fcfs", "easy", "conservative"])
def test_a_bet_never_delays_the_head(policy):
    won = run(2, *BLOCKED, (1, 25, 100), policy=policy, **BETTING)
    assert attempts(won, "C") == [(0, 25, 30)] and won.summary["speculations_won"] == 1
    lost = run(2, *BLOCKED, (1, 35, 100), (2, 5, 5, 1, None), policy=policy, **BETTING)
    assert attempts(lost, "B") == [(30, 40, 10)]
    assert attempts(lost, "C") == [(0, 30, 30), (40, 75, 100)]  # its place and its request
    assert (lost.summary["lost_node_seconds"], lost.summary["outlasted_requests"]) == (30, 0)


def test_the_best_score_takes_the_gap_and_a_hopeless_job_does_not():
    load = workload(2, *BLOCKED, *((1, 5, 100, 0, name) for name in "cdef"))
    for job, past in zip(load.jobs[2:], ([50, 60], [5, 90], [25, 90], [25, 90]), strict=True):
        job.extra = {"past_runs": past}
    result = simulate(load, **BETTING | {"past_runs": 2})
    assert [attempts(result, job)[0][0] for job in "CDEF"] == [40, 10, 0, 5]


def test_a_job_is_not_tried_in_a_gap_that_it_has_outlasted():
    later = (1, 28, 28, 31, None), (2, 29, 29, 31, None)
    result = run(2, BLOCKED[0], (2, 10, 31, 0, None), (1, 35, 100), *later, order="spf", **BETTING)
    assert result.summary["speculations"] == 1 and attempts(result, "C")[1][0] == 97


# With the other features


def test_a_failure_keeps_the_request_and_the_checkpoint():
    settings = {"requests": "neuro", "past_runs": 1, "failures": [(60, 0, 0)], **SAVING}
    result = run(1, (1, 55, 200), past=[40], **settings)
    assert attempts(result) == [(0, 47, 47), (47, 60, 34), (60, 82, 34)]
    assert result.summary["lost_node_seconds"] == 6


def test_periodic_checkpoints_carry_over_to_the_next_request():
    settings = {"requests": "longest", "past_runs": 1, "checkpoint": 30, "checkpoint_cost": 2}
    result = run(1, (1, 55, 200), past=[40], **settings)
    assert [end for _, end, _ in attempts(result)] == [42, 42 + 2 + 25]
    assert result.summary["lost_node_seconds"] == 10
    assert result.tables["requests"]["lost_node_seconds"].tolist() == [10]
    assert result.jobs["job_length"].tolist() == [55]


class Narrowest(Policy):
    def decide(self, cluster):
        for job in sorted(cluster.waiting, key=lambda job: job.size):
            if job.size <= cluster.free_count:
                cluster.start(job)


@cache
def random_workload(seed):
    rng, submit, specs = Random(seed), 0, []
    for i in range(40):
        submit += rng.choice([0, rng.randrange(300)])
        seconds = round(rng.expovariate(1 / 150)) + 1
        size, limit = rng.choice([1, 1, 2, 3, 4, 7]), rng.choice([1000, 1000, 300, seconds, inf])
        specs.append(JobSpec(str(i), submit, size, limit, Busy(seconds), user=f"u{i % 2}"))
    return Workload(specs, 8)


FAILURES = {"failures": "exponential:3000", "downtime": 40}
IO = {"io": "fair-share", "io_pressure": 0.7, "pfs_bandwidth": "1GBps", "io_every": 40}
POLICIES = {
    "fcfs": {"policy": "fcfs"},
    "easy": {},
    "conservative": {"policy": "conservative"},
    "easy++": {"predictor": "easy++", "backfill_order": "spf"},
    "perfect": {"policy": "conservative", "predictor": "perfect"},
    "own": {"policy": Narrowest},
}
FEATURES = {
    "alone": {},
    "saving": SAVING,
    "failures": FAILURES,
    "stealing": FAILURES | SAVING | {"stealing": "111"},
    "periodic": FAILURES | {"checkpoint": 50, "checkpoint_cost": 3},
    "recovery": FAILURES | {"recovery_cost": 5},
    "feedback": {"feedback": "60s"},
    "io": IO,
    "io-saving": IO | SAVING,
}
BOTH = {"requests": "speculative", "request_fit": "discrete", "speculative_backfilling": True}


@pytest.mark.parametrize("policy", POLICIES)
@pytest.mark.parametrize("feature", FEATURES)
def test_every_second_is_accounted_for(policy, feature):
    check_accounts(POLICIES[policy] | FEATURES[feature], feature)


@pytest.mark.parametrize("saving", [{}, SAVING], ids=["losing", "saving"])
@pytest.mark.parametrize(
    "settings",
    [
        {"dvfs": "fixed:0.8", "fluid_share": 0.7},
        {"shutdown": True, "shutdown_after": 20, "policy": "conservative"},
        {"power_cap": "80%", "fluid_share": 0.7},
        {"harvest": 2, "harvest_write": 0},
    ],
    ids=lambda settings: next(iter(settings)),
)
def test_with_energy_and_harvesting(settings, saving, root, tmp_path):
    platform = tmp_path / "eight.xml"
    platform.write_text((root / "platforms/energy.xml").read_text().replace("100-131", "100-107"))
    check_accounts(settings | saving | {"platform": platform})


def check_accounts(settings, feature=""):
    """The same jobs succeed, with their own length, and no node time goes unexplained."""
    for seed in range(2):
        load = random_workload(seed)
        result = simulate(load, validate=True, seed=seed, **BOTH, **settings)
        summary, record = result.summary, result._record
        assert summary["outlasted_requests"] > 0
        specs = {spec.id: spec for spec in load.jobs}
        slowed = feature.startswith("io")
        last_tries = 0.0
        for job in record.jobs:
            spec = specs[job.id]
            assert all(a.end <= b.start for a, b in pairwise(job.attempts))
            if job.state.name == "SUCCEEDED":
                length = record.columns["job_length"][job]
                assert spec.runtime <= spec.walltime
                assert length >= spec.runtime - 1e-4 if slowed else length == approx(spec.runtime)
            else:
                assert slowed or spec.runtime > spec.walltime
                last_tries += job.size * (job.attempts[-1].end - job.attempts[-1].start)
        overhead = sum(
            len(span.nodes) * (span.end - span.start)
            for span in record.spans
            if span.kind in ("checkpoint", "recovery")
        )
        unused = (summary["utilization"] - summary["useful_utilization"]) * 8 * summary["makespan"]
        explained = summary["lost_node_seconds"] + overhead
        if feature != "periodic":  # which does not count what a doomed job had saved
            assert explained <= unused + 1e-3 <= explained + last_tries + 2e-3
        assert explained <= unused + 1e-3


@pytest.mark.parametrize("policy", ["easy", "conservative"])
@pytest.mark.parametrize("feature", ["alone", "saving"])
def test_real_batsim_gives_the_same_attempts(real_batsim, policy, feature):
    settings = BOTH | POLICIES[policy] | FEATURES[feature]
    here = simulate(random_workload(1), **settings)
    there = simulate(random_workload(1), backend="batsim", **settings)
    assert here.summary["speculations"] and here.summary["outlasted_requests"]
    assert there.attempts.equals(here.attempts)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"past_runs": 5}, "--past-runs has no effect without --requests"),
        ({"requests": "speculatif"}, "Did you mean speculative"),
        ({"requests": "speculative", "request_cost": "0,0,0"}, "--request-cost: .*not all zero"),
        ({"requests": "neuro", "request_cost": "cloud"}, "--request-cost has no meaning"),
        ({"requests": "neuro", "io": "persched"}, "--io persched plans one attempt"),
        ({"requests": "limit", **SAVING}, "--request-checkpoints has no meaning"),
        ({"requests": "neuro", "request_checkpoints": "all"}, "--request-checkpoint-cost"),
        ({"requests": "neuro", **SAVING, "request_checkpoints": "memory"}, "chain of tasks"),
        ({"requests": "neuro", **SAVING, **FEATURES["periodic"]}, "and --checkpoint each"),
        ({"requests": "neuro", **SAVING, **FEATURES["recovery"]}, "and --recovery-cost each"),
    ],
)
def test_meaningless_settings_are_named(settings, message):
    with pytest.raises(InputError, match=message):
        run(1, (1, 10, 100), **settings)


def test_workloads_that_cannot_be_learned_from_are_named():
    with pytest.raises(InputError, match="names neither"):
        run(1, (1, 10, 100, 0, None), requests="neuro")
    with pytest.raises(InputError, match="job A: past_runs must list seconds"):
        run(1, (1, 10, 100), past=[-5], requests="neuro", past_runs=1)
    with pytest.raises(InputError, match="job A computes"):
        run(1, (1, 1e9, 100), profile=Homogeneous, requests="neuro", **SAVING)


def test_a_job_that_computes_is_resubmitted_too():
    result = run(1, (1, 30e9, 100), profile=Homogeneous, **SPECULATIVE)
    assert attempts(result) == [(0, 20, 20), (20, 50, 40)]


def test_the_report_shows_each_application(tmp_path):
    from noctule.analysis import load_results
    from noctule.charts.page import Page
    from noctule.features.requests.section import add_section

    result = run(2, (2, 70, 100, 0, "<b>app"), **SPECULATIVE)
    add_section(page := Page("Report"), [load_results(result)], None)
    assert "&lt;b&gt;app" in page.write(tmp_path / "page").read_text()
    row = (tmp_path / "page/applications.csv").read_text().splitlines()[1]
    assert row.split(",")[1:6] == ["<b>app", "1", "0", "2", "120.0"]
