"""Where Batsim 5 departs from version 4. The live runs need a program `batsim5` on PATH."""

import json
import shutil
from concurrent.futures import ThreadPoolExecutor

import pytest
from pytest import approx

from noctule import InputError, JobSpec, Workload, serve, simulate
from noctule.batsim.launch import as_numbered_by
from noctule.formats.batsim_outputs import read_outputs
from noctule.formats.jobs_csv import read_jobs
from noctule.formats.simgrid import read_platform
from noctule.model.profiles import Delay

from .batsim5_stand_in import RECORDINGS
from .dropin_tools import endpoint, rows, running

PLATFORM = """<?xml version="1.0"?>
<!DOCTYPE platform SYSTEM "https://simgrid.org/simgrid.dtd">
<platform version="4.1"><zone id="all" routing="Full">
<host id="master_host" speed="1Gf"/><host id="n2" speed="1Gf"/><host id="n10" speed="4Gf"/>
<link id="wire" bandwidth="1MBps" latency="0s"/>
<route src="n2" dst="n10"><link_ctn id="wire"/></route>
</zone></platform>
"""
DELAY = {"type": "DelayProfile", "delay": 10}


@pytest.fixture
def platform(tmp_path):
    (tmp_path / "p.xml").write_text(PLATFORM)
    return tmp_path / "p.xml"


@pytest.fixture(params=["embedded", "batsim"])
def backend(request):
    if request.param == "embedded":
        return {}
    return {"backend": "batsim", "batsim": request.getfixturevalue("batsim5")}


def one_job(path, profile, size=1):
    job = {"id": "a", "subtime": 0, "res": size, "profile": "p"}
    path.write_text(json.dumps({"nb_res": 2, "jobs": [job], "profiles": {"p": profile}}))
    return path


@pytest.mark.parametrize(("version", "names"), [("4.2.1", "n10 n2"), ("5.0.0-rc2", "n2 n10")])
def test_each_version_has_its_order_of_hosts(version, names, platform, tmp_path):
    (program := tmp_path / "batsim").write_text(f"#!/bin/sh\necho {version}\n")
    program.chmod(0o755)
    hosts = as_numbered_by(str(program), read_platform(platform)).hosts
    assert [(host.id, host.name) for host in hosts] == list(enumerate(names.split()))


@pytest.mark.parametrize("launched", [True, False])
def test_the_fastest_host_is_found_under_batsims_id(launched, batsim5, platform, tmp_path):
    work = {"type": "ParallelTaskHomogeneousProfile", "cpu": 8e9, "com": 0}
    jobs, settings = one_job(tmp_path / "w.json", work), {"placement": "fastest", "timeout": 60}
    if launched:
        run = simulate(jobs, platform=platform, backend="batsim", batsim=batsim5, **settings)
        assert "Node ids are Batsim 5's" in run.summary["warnings"][0]
    else:
        with endpoint() as address, ThreadPoolExecutor() as pool:
            served = pool.submit(serve, address, platform=platform, **settings)
            with running(batsim5, "-p", platform, "-w", jobs, "-s", address, "", cwd=tmp_path):
                run = served.result()
    (job,) = run.jobs.itertuples()
    assert (job.allocated_resources, job.finish_time) == ("1", approx(2))


def test_energy_is_on_both_meters(batsim5, root, tmp_path):
    workload, out = Workload([JobSpec("1", 0.0, 1, 20.0, Delay(10.0))]), tmp_path / "run"
    platform = root / "platforms/energy.xml"
    run = simulate(workload, platform=platform, backend="batsim", batsim=batsim5, out=out)
    assert list(run.jobs.consumed_energy) == approx([950])
    assert float(rows(out / "batsim/out_jobs.csv")[0]["consumed_energy"]) == approx(950)
    assert run.summary["batsim_joules"] == approx(run.summary["energy_joules"])


def test_the_totals_are_in_a_json_file(tmp_path):
    names = "jobs.csv", "schedule.json"
    files = {f"out_{name}": (RECORDINGS / "f-power" / name).read_bytes() for name in names}
    assert read_outputs(files, "out").consumed_joules == 28400
    shutil.copy(RECORDINGS / "f-power/jobs.csv", tmp_path / "out_jobs.csv")
    (tmp_path / "out_machine_states.csv").touch()
    assert "may have stopped early" in read_jobs(tmp_path / "out_jobs.csv").notes[0]
    (tmp_path / "out_schedule.json").write_bytes(files["out_schedule.json"])
    assert not read_jobs(tmp_path / "out_jobs.csv").notes


def test_two_workloads_each_have_a_job_at_0(backend, platform, tmp_path):
    files = [one_job(tmp_path / f"{name}.json", DELAY) for name in "xy"]
    assert list(simulate(files, platform=platform, **backend).jobs.finish_time) == [10, 10]


@pytest.mark.parametrize(
    ("fields", "seconds"), [({"cpu": [4e9, 4e9]}, 4), ({"com": [0, 3e6, 0, 0]}, 3)]
)
def test_a_parallel_task_may_lack_flops_or_bytes(fields, seconds, backend, platform, tmp_path):
    jobs = one_job(tmp_path / "w.json", {"type": "ParallelTaskProfile", **fields}, 2)
    assert list(simulate(jobs, platform=platform, **backend).jobs.finish_time) == approx([seconds])


@pytest.mark.parametrize(
    ("profile", "words"),
    [
        ({"type": "ParallelTaskProfile"}, 'no values in "cpu"'),
        ({"type": "ParallelTaskProfile", "com": [1] * 5}, 'give "com" 4'),
        ({"type": "ParallelTaskProfile", "com": [1] * 9}, '"com" for 3 executors, and "res" is 2'),
        ({"type": "parallel", "cpu": [1, 1]}, 'no values in "com"'),
    ],
)
def test_other_gaps_in_a_parallel_task_are_refused(profile, words, platform, tmp_path):
    with pytest.raises(InputError, match=words):
        simulate(one_job(tmp_path / "w.json", profile, 2), platform=platform)
