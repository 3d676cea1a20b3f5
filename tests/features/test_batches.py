"""The scheduler that holds its dates, and speculative backfilling under it."""

import runpy

import pytest
from pytest import approx

from noctule import Busy, InputError, JobSpec, Simulation, Workload, simulate
from noctule.generators import PowerStates, platform_xml

HOUR = 3600


def starts(nodes, *jobs, past=(), **settings):
    """Jobs are (size, hours, limit, submission). Gives the start of each one's last attempt."""
    own = {"application": "app", "extra": {"past_runs": [hours * HOUR for hours in past]}}
    specs = [
        JobSpec(str(at), submit * HOUR, size, limit * HOUR, Busy(hours * HOUR), **own)
        for at, (size, hours, limit, submit) in enumerate(jobs)
    ]
    run = simulate(Workload(specs, nodes), policy="batches", validate=True, **settings)
    return [job.attempts[-1].start / HOUR for job in run._record.jobs]


def test_the_largest_area_goes_first_and_no_date_moves_forward():
    assert starts(2, (2, 1, 4, 0), (2, 1, 10, 0), (1, 1, 9, 0), (1, 1, 3, 0)) == [19, 0, 10, 10]


def test_a_late_job_takes_a_hole_or_waits_for_the_next_batch():
    batch = (1, 2, 10, 0), (1, 3, 9, 0)
    assert starts(1, *batch, (1, 1, 8, 1), (1, 1, 20, 1)) == [0, 10, 2, 13]


def test_a_batch_takes_the_oldest_jobs():
    assert starts(1, (1, 1, 2, 0), (1, 1, 3, 0), (1, 1, 9, 0), batch_size=2) == [3, 0, 4]
    with pytest.raises(InputError, match="no count of jobs"):
        starts(1, (1, 1, 2, 0), batch_size=0)


def test_jobs_without_a_limit_all_run():
    assert starts(1, *[(1, 1, float("inf"), 0)] * 3) == [0, 1, 2]


def test_a_killed_job_waits_for_the_next_batch():
    assert starts(1, (1, 5, 9, 0), (1, 1, 9, 0), past=[4], requests="neuro", past_runs=1) == [5, 4]


@pytest.mark.parametrize(("short", "start"), [(2, 1), (1, 11)])
def test_a_bet_needs_the_authors_least_score(short, start):
    # In the hole of 9 h, 1 h or 2 h with a chance of a tenth scores 0.1 or 0.2.
    jobs = (1, 1, 10, 0), (1, 1, 10, 0), (1, 1, 30, 0.5)
    known = {"past": [short] + [25] * 9, "past_runs": 10, "request_fit": "discrete"}
    assert starts(1, *jobs, speculative_backfilling=True, **known) == [0, 10, start]


@pytest.mark.parametrize(
    "settings",
    [
        {"failures": "exponential:5d", "downtime": "1h"},
        {"predictor": "easy++"},
        {"shutdown": True, "power_cap": "80%"},
    ],
)
def test_every_job_ends_when_dates_break_and_a_fork_agrees(tmp_path, settings):
    (platform := tmp_path / "platform.xml").write_text(platform_xml(16, power=PowerStates()))
    jobs = {"kind": "lublin", "nodes": 16, "load": 0.8, "jobs": 60}
    simulation = Simulation(jobs, platform=platform, policy="batches", validate=True, **settings)
    for _ in range(20):
        simulation.next_decision()
    fork, run = simulation.fork().finish(), simulation.finish()
    assert fork.jobs.equals(run.jobs)
    assert run.jobs["starting_time"].notna().sum() == len(run.jobs) - run.summary["rejected"]


def test_the_utilizations_of_the_authors_code(root):
    study = runpy.run_path(str(root / "expe/speculative/held_dates.py"))
    assert list(study["utilizations"]("batches", 10)) == approx([0.404, 0.641, 0.673], abs=0.02)
