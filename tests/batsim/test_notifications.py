"""An outside scheduler hears of things when, and in the messages that, it would on Batsim."""

import json

import pytest
from pytest import approx

from noctule import simulate

from .dropin_tools import at_once, column, jobs_of, talk
from .test_existing_setups import pair
from .tied_cases import write_tied_case

PLATFORM = """<?xml version="1.0"?>
<!DOCTYPE platform SYSTEM "https://simgrid.org/simgrid.dtd">
<platform version="4.1"><zone id="all" routing="Full">
<host id="master_host" speed="1Gf"/><host id="a" speed="1Gf"/><host id="b" speed="1Gf"/>
<link id="self" bandwidth="498MBps" latency="15us" sharing_policy="FATPIPE"/>
<link id="wire" bandwidth="10MBps" latency="2ms"/>
<route src="master_host" dst="master_host"><link_ctn id="self"/></route>
<route src="master_host" dst="a"><link_ctn id="wire"/></route>
<route src="master_host" dst="b"><link_ctn id="wire"/></route>
</zone></platform>
"""
"""The master reaches itself in 15 microseconds, as in Batsim's `small_platform.xml`."""


@pytest.fixture
def files(tmp_path):
    """The platform, and one job of 10 s at time 0."""
    job = {"id": 1, "subtime": 0, "res": 1, "walltime": 100, "profile": "p"}
    workload = {"nb_res": 2, "jobs": [job], "profiles": {"p": {"type": "delay", "delay": 10}}}
    (tmp_path / "w.json").write_text(json.dumps(workload))
    (tmp_path / "p.xml").write_text(PLATFORM)
    return tmp_path / "p.xml", tmp_path / "w.json"


def outline(request):
    about = (
        e["data"].get("job_id") or e["data"].get("type") or e["type"] for e in request["events"]
    )
    return f"{request['now']:.6f} {' '.join(about)}"


@pytest.mark.parametrize("backend", ["embedded", "batsim"])
@pytest.mark.parametrize("name", ["Fcfs", "Filler", "EasySjfBackfill", "SendRecv"])
def test_a_job_at_time_0_starts_after_five_notes(name, backend, files, request):
    if backend == "batsim":
        request.getfixturevalue("real_batsim")
    run = simulate(files[1], platform=files[0], policy=f"pybatsim:sched{name}", backend=backend)
    assert list(run.jobs.starting_time) == approx([75e-6], abs=1e-6)


def test_the_last_submission_shares_a_message_with_its_notice(files, tmp_path):
    """The replies are those of batsched's `submitter`, and the message is Batsim's."""
    profile = {"workload_name": "d", "profile_name": "p", "profile": {"type": "delay", "delay": 1}}
    job = {"job_id": "d!0", "job": {"id": "0", "subtime": 0, "res": 1, "profile": "p"}}
    replies = [
        [
            ("REGISTER_PROFILE", profile),
            ("REGISTER_JOB", job),
            ("NOTIFY", {"type": "registration_finished"}),
        ],
        *([("EXECUTE_JOB", {"job_id": key, "alloc": "0"})] for key in ("d!0", "w0!1")),
    ]
    heard = []

    def scheduler(request):
        heard.append(outline(request))
        return replies.pop(0) if replies else []

    flags = "--enable-dynamic-jobs", "--acknowledge-dynamic-jobs"
    talk(["-p", files[0], "-w", files[1], *flags], at_once(scheduler), tmp_path / "out")
    assert heard[1] == "0.000105 w0!1 d!0 no_more_static_job_to_submit"
    assert column(tmp_path / "out", "starting_time")["w0!1"] == approx(1, abs=0.01)


def heard_in(seed, folder, program=None):
    arguments, make = write_tied_case(seed, folder)
    scheduler = make()
    assert talk(arguments, scheduler, folder / str(bool(program)), program).status == 0
    return list(map(outline, scheduler.requests))


def test_instants_are_split_as_recorded_on_batsim(root, tmp_path):
    recorded = json.loads((root / "tests/data/tied_messages.json").read_text())
    assert {seed: heard_in(int(seed), tmp_path) for seed in recorded} == recorded


@pytest.mark.parametrize("seed", range(1, 11))
def test_instants_are_split_as_on_real_batsim(seed, real_batsim, tmp_path):
    assert heard_in(seed, tmp_path) == heard_in(seed, tmp_path, real_batsim)


def test_batscheds_easy_starts_every_job_as_on_real_batsim(real_batsim, batsched, files, tmp_path):
    jobs = [
        {
            "id": i,
            "subtime": i // 3 * 4,
            "res": 1 + (i % 5 == 0),
            "walltime": 9,
            "profile": f"{i % 4}",
        }
        for i in range(200)
    ]
    profiles = {f"{i}": {"type": "delay", "delay": i + 1} for i in range(4)}
    files[1].write_text(json.dumps({"nb_res": 2, "jobs": jobs, "profiles": profiles}))
    scheduler = [batsched, "-v", "easy_bf_fast", "--verbosity", "silent"]
    assert pair(scheduler, files, tmp_path / "ours")[:2] == (0, 0)
    assert pair(scheduler, files, tmp_path / "real", simulator=real_batsim)[:2] == (0, 0)
    assert len(jobs_of(tmp_path / "real")) == 200
    ours, real = (column(tmp_path / side, "starting_time") for side in ("ours", "real"))
    assert ours == approx(real, abs=2e-6)


def test_a_policy_keeps_its_exact_instants_and_is_told_of_a_slow_master(files, root):
    run = simulate(files[1], platform=files[0])
    assert list(run.jobs.starting_time) == [0]
    (warning,) = run.summary["warnings"]
    assert "take up to 2.015 ms to reach the master host" in warning
    assert not simulate(files[1], platform=root / "platforms/pfs.xml").summary["warnings"]
