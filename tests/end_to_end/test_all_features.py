"""Shared nodes, holds, deferral, resizes and workflows, drawn beside the other features."""

import random
import re
from dataclasses import replace

import pytest

from noctule import InputError, Simulation, simulate
from tests.end_to_end.test_combinations import (
    CORES,
    JOBS,
    draw_settings,
    draw_workload,
    with_needs,
    write_platform,
)
from tests.end_to_end.test_forks import assert_same

SEEDS = range(30)
STRETCHING = {"io", "dvfs", "power_cap", "malleable", "moldable"}


def draw_run(draw, series):
    workload, pick = draw_workload(draw), draw.choice
    settings = draw_settings(draw)
    for name in draw.sample(["requests", "io", "harvest", "power_cap", "feedback", "dvfs"], 4):
        stem = name.rstrip("s")  # with all of them on, most pairs would only be refused
        settings = {k: v for k, v in settings.items() if not k.startswith(stem)}
    if "requests" not in settings:
        settings.pop("speculative_backfilling", None)
    if "io" not in settings and settings.pop("checkpoint_volume", None):
        settings["checkpoint_cost"] = 20
    if draw.random() < 0.5:
        settings |= with_needs(draw, workload)
    if draw.random() < 0.3:
        tasks = {"task_cores": pick([1, CORES]), "workflow": "w"}
        workload.jobs[-6:] = [
            replace(job, size=1, needs=None, extra={**(job.extra or {}), **tasks})
            for job in workload.jobs[-6:]
        ]
        settings["order"] = "bottom-level"
    if draw.random() < 0.6:
        rule = pick(["lowest-window", "interruptible", "threshold", "planned"])
        settings |= {"carbon": series, "start_date": "2020-01-01", "repeat_series": True}
        settings |= {"defer": rule, "slack": "3h", "slack_share": 0.5}
    if draw.random() < 0.6:
        settings |= {"malleable": 0.5, "elastic": pick(["moldable", "min", "average", "pref"])}
    return workload, settings


def run_without_refused(workload, platform, settings):
    """Each refusal comes before the run, and names a setting, which is then left out."""
    while True:
        print(settings)
        try:
            simulation = Simulation(workload, platform=platform, validate=True, **settings)
        except InputError as error:
            named = [flag[2:].replace("-", "_") for flag in re.findall(r"--[\w-]+", str(error))]
            refused = next((name for name in named if name in settings), None)
            assert refused, f"names no setting: {error}"
            del settings[refused]
        else:
            return simulation


@pytest.fixture(scope="module")
def inputs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("all")
    rows = [f"2020-01-01 {hour:02}:00,{100 + 70 * (hour * 7 % 5)}" for hour in range(24)]
    (series := folder / "grid.csv").write_text("\n".join(["time,carbon intensity", *rows]))
    return write_platform(folder, "--cores", str(CORES)), series


@pytest.mark.parametrize("seed", SEEDS)
def test_a_drawn_run_keeps_its_work_and_forks(seed, inputs):
    draw, (platform, series) = random.Random(seed), inputs
    workload, settings = draw_run(draw, series)
    simulation = run_without_refused(workload, platform, settings)
    whole = simulate(workload, platform=platform, **settings)
    assert len(whole.jobs) == JOBS
    assert whole.jobs["final_state"].str.match("COMPLETED|REJECTED").all()
    if not settings.keys() & STRETCHING:
        done = whole.jobs[whole.jobs["success"] == 1]
        needed = [workload.jobs[int(job)].runtime for job in done["job_id"]]
        assert list(done["useful_time"]) == pytest.approx(needed), "work is kept exactly once"
    simulation.run_until(draw.uniform(0, whole.attempts["starting_time"].max()))
    assert_same(simulation.fork().finish(), whole)
    assert_same(simulation.finish(), whole)
