"""The report's sections on feedback and on recorded waits."""

from math import inf
from pathlib import Path

import pandas as pd
from pytest import approx

from noctule import Busy, JobSpec, Workload, simulate
from noctule.analysis import Page, load_results
from noctule.analysis.sections import recorded_waits
from noctule.features.feedback import section as feedback
from noctule.features.slurm import section as slurm


def section(module, *runs):
    page = Page("Test")
    module.add_section(page, [load_results(run) for run in runs], None)
    return page


def log(second_wait):
    """On two nodes, the second job waits for an hour."""
    jobs = [("1", 0, 1, 0), ("2", 0, 2, second_wait), ("3", 90_000, 1, 0)]
    return Workload([JobSpec(i, t, n, inf, Busy(3600), "u", wait) for i, t, n, wait in jobs], 2)


def test_recorded_waits_stand_beside_simulated_ones_by_size():
    run = simulate(log(3000))
    table = recorded_waits.waits_by_size(load_results(run))
    assert table[["size", "jobs", "recorded_mean", "simulated_mean"]].values.tolist() == [
        ["1", 2, 0, 0],
        ["2-3", 1, 3000, 3600],
        ["all", 3, 1000, 1200],
    ]
    assert not section(recorded_waits, run).warnings


def test_waits_that_diverge_give_a_warning():
    (warning,) = section(recorded_waits, simulate(log(36_000))).warnings
    assert "all jobs wait 20.0 min on average, against 200 min recorded" in warning


def test_feedback_draws_submissions_and_warns_against_rigid_runs(tmp_path):
    rigid, reacting = simulate(log(0)), simulate(log(0), feedback=0)
    section(feedback, rigid).write_into(tmp_path)
    assert not (tmp_path / "submissions.png").exists()
    page = section(feedback, rigid, reacting)
    page.write_into(tmp_path)
    assert (tmp_path / "submissions.png").exists()
    assert "waits do not compare" in page.warnings[0]


def test_slurm_waits_stand_beside_the_recorded_ones_in_each_group(tmp_path, unrendered):
    run = simulate(Path(__file__).parents[2] / "workloads/slurm-export")
    section(slurm, run, simulate(log(0))).write_into(tmp_path)
    jobs = load_results(run).jobs
    for by in "account", "partition":
        shown = pd.read_csv(tmp_path / f"slurm-waits-by-{by}.csv", index_col="group")
        for ours, theirs in ("mean_wait", "waiting_time"), ("recorded_mean_wait", "recorded_wait"):
            assert dict(shown[ours]) == approx(dict(jobs.groupby(by)[theirs].mean()))
    assert pd.read_csv(tmp_path / "slurm-waits-by-size.csv")["jobs"].sum() == len(jobs)
