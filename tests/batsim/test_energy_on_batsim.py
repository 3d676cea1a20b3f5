"""Real Batsim gives the same schedule, and its own meter the same energy."""

from dataclasses import replace

import pytest
from pytest import approx

from noctule import Workload, read_workload
from noctule.generators.platforms import PowerStates, platform_xml
from noctule.model.profiles import Homogeneous
from tests.features.energy_runs import play, random_load, xml

BOTH = {"shutdown": True, "dvfs": "least-energy"}
CAP = [(0, 1500), (90, 700), (150, 1300)]
CASES = {
    "account": {},
    "shutdown and DVFS": BOTH,
    "at once": BOTH | {"shutdown_after": 0, "policy": "conservative"},
    "cap": BOTH | {"power_cap": CAP},
    "surprise": {"shutdown": True, "power_cap": CAP, "capacity": [(60, 3), (80, 8)], "surprise": 1},
    "failures": BOTH | {"failures": "exponential:400", "checkpoint": "6", "checkpoint_cost": 1},
    "harvest": BOTH | {"harvest": 2, "harvest_task": 7, "harvest_period": 9, "power_cap": CAP},
    "mixed": BOTH | {"mixed": True, "placement": "energy"},
}


def on_both(load, text, tmp_path, **settings):
    (path := tmp_path / "platform.xml").write_text(text)
    ours, theirs = (
        play(load, platform=path, **backend, **settings)
        for backend in ({}, {"backend": "batsim", "timeout": 60})
    )
    for column in "allocated_resources", "final_state":
        assert list(ours.attempts[column]) == list(theirs.attempts[column])
    for column in "starting_time", "finish_time":
        assert list(ours.attempts[column]) == approx(list(theirs.attempts[column]), abs=1e-4)
    for figure in "energy_joules", "batsim_joules":
        assert theirs.summary[figure] == approx(ours.summary["energy_joules"], rel=1e-4)
    energies = [list(run.jobs["consumed_energy"]) for run in (ours, theirs)]
    assert energies[0] == approx(energies[1], rel=1e-4, nan_ok=True)


@pytest.mark.parametrize("case", CASES)
def test_jobs_from_a_log(case, real_batsim, tmp_path):
    on_both(random_load(5, 40), xml(8, "mixed" in CASES[case]), tmp_path, **CASES[case])


@pytest.mark.parametrize("settings", [{}, {"feedback": "60m"}, BOTH | {"feedback": "60m"}])
def test_the_time_before_the_first_job_is_on_neither_meter(settings, real_batsim, root, tmp_path):
    log = read_workload(root / "workloads" / "sample.swf")
    late = Workload([replace(job, submit=job.submit + 5e5) for job in log.jobs[:40]], log.nodes)
    on_both(late, platform_xml(log.nodes, power=PowerStates()), tmp_path, **settings)


@pytest.mark.parametrize("cores", [1, 4])
def test_the_generated_platform_and_the_sample_log(cores, real_batsim, root, tmp_path):
    log = read_workload(root / "workloads" / "sample.swf")
    load = Workload(log.jobs[:150], log.nodes)
    on_both(
        load,
        platform_xml(log.nodes, cores=cores, power=PowerStates()),
        tmp_path,
        validate=False,
        **BOTH,
    )


def test_jobs_that_compute_and_communicate(real_batsim, tmp_path):
    jobs = [
        replace(job, walltime=500.0, profile=Homogeneous(job.runtime * 1.0371e9, 23.3e9))
        for job in random_load(2, 15).jobs
    ]
    on_both(Workload(jobs, 8), xml(8), tmp_path, dvfs=0.8, shutdown=True)
