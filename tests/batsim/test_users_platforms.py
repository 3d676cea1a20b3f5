"""Platforms and workloads that Batsim takes as they are. Its own runs need `batsim` on PATH."""

import json
import re
import sys

import pytest
from pytest import approx

from noctule import InputError, SimulationError, simulate
from noctule.batsim.batsim_command import batsim_command
from noctule.batsim.process import started
from noctule.cli import batsim as dropin
from noctule.formats.batsim_workload import read_batsim_workload

WATTS = '<prop id="wattage_per_state" value="10:20"/>'
OLDER_WATTS = WATTS.replace("wattage", "watt")
DELAY = {"type": "delay", "delay": 10}
COMPUTE = {"type": "parallel_homogeneous", "cpu": 1e10, "com": 0}
WRITE = {"type": "parallel_homogeneous_pfs", "bytes_to_read": 0, "bytes_to_write": 1e9}


@pytest.fixture
def files(tmp_path):
    def write(inside="", *, speed="1Gf", before="", profile=DELAY, subtime=0, more=""):
        """Hosts `a` and `b`, both with `inside`, and one job on one of them."""
        hosts = "".join(f'<host id="{n}" speed="{speed}" {more}>{inside}</host>' for n in "ab")
        (tmp_path / "p.xml").write_text(
            "<?xml version='1.0'?><!DOCTYPE platform SYSTEM \"https://simgrid.org/simgrid.dtd\">"
            f'<platform version="4.1">{before}<zone id="z" routing="Full">{hosts}'
            '<host id="master_host" speed="1Gf"/><link id="l" bandwidth="100MBps" latency="0"/>'
            '<route src="a" dst="b"><link_ctn id="l"/></route></zone></platform>'
        )
        job = {"id": 1, "subtime": subtime, "res": 1, "walltime": 100, "profile": "p"}
        document = {"nb_res": 1, "jobs": [job], "profiles": {"p": profile}}
        (tmp_path / "w.json").write_text(json.dumps(document))
        return {"workload": tmp_path / "w.json", "platform": tmp_path / "p.xml"}

    return write


@pytest.fixture(params=["embedded", "batsim"])
def backend(request):
    if request.param == "batsim":
        request.getfixturevalue("real_batsim")
    return request.param


@pytest.mark.parametrize("profile", [DELAY, COMPUTE])
@pytest.mark.parametrize("policy", ["easy", "pybatsim:fillerSched"])
def test_two_speeds_and_one_wattage_run_without_energy(files, backend, profile, policy):
    if policy != "easy":
        pytest.importorskip("batsim")
    given = files(WATTS, speed="1Gf,0.5Gf", profile=profile, subtime=1)
    run = simulate(**given, backend=backend, policy=policy)
    assert run.jobs.execution_time[0] == approx(10)
    assert "energy_joules" not in run.summary
    (warning,) = [each for each in run.summary["warnings"] if "energy" in each]
    assert re.search("No energy is accounted: .*p.xml: host 'a': .*1 states.* has 2", warning)


def test_energy_that_is_asked_for_is_refused_with_the_name_of_the_file(files):
    with pytest.raises(InputError, match=r"p.xml: --dvfs needs .*host 'a'.*1 states"):
        simulate(**files(WATTS, speed="1Gf,0.5Gf"), dvfs=0.5)


def test_the_older_name_of_the_watts_runs(files, backend):
    summary = simulate(**files(OLDER_WATTS), backend=backend).summary
    assert (summary["makespan"], summary["energy_joules"]) == approx((10, 200))


def test_batsim_needs_the_newer_name_for_power_states(files, real_batsim):
    given = files(OLDER_WATTS.replace("10:20", "10:20,10:15"), speed="1Gf,0.5Gf")
    with pytest.raises(InputError, match=r"p.xml: for --dvfs, .*call it wattage_per_state"):
        simulate(**given, backend="batsim", dvfs=0.5)


def test_the_first_of_a_repeated_property_counts(files, backend):
    given = files(WATTS + WATTS.replace("10:20", "50:60"), profile=COMPUTE)
    assert simulate(**given, backend=backend).summary["energy_joules"] == approx(300, abs=0.1)


@pytest.mark.parametrize("roles", ["b:storage", {"a": "compute_node", "b": "storage"}])
def test_a_host_is_made_a_store(files, backend, roles):
    summary = simulate(**files(profile=WRITE), roles=roles, backend=backend).summary
    assert (summary["nodes"], summary["makespan"]) == approx((1, 10))


def test_roles_on_the_command_line(files, cli):
    given = files(profile=WRITE)
    roles = "--roles", "master_host:compute_node,b:storage,a:master"
    facts = json.loads(cli("platform", "describe", given["platform"], *roles, "--json").stdout)
    assert (facts["master"], facts["stores"][0]["name"]) == ("a", "b")
    done = cli("run", given["workload"], "--platform", given["platform"], "--roles", "b:storage")
    assert done.returncode == 0
    for roles in "b", "b:store", "b:storage,a", {"b": ""}:
        with pytest.raises(InputError, match="as HOST,HOST:ROLE"):
            simulate(**given, roles=roles)


def test_batsim_5_takes_a_host_and_its_role_apart(tmp_path):
    command = batsim_command("batsim", 5, "ipc://s", tmp_path, [], ["-r", "a:1:storage", "-E"])
    assert command[command.index("-r") :][:4] == ["-r", "a:1", "storage", "--energy-host"]


def test_the_last_words_name_a_bad_key(files, real_batsim):
    config = '<config><prop id="contexts/stack_size" value="16"/></config>'
    with pytest.raises(SimulationError, match="Bad config key: contexts/stack_size") as caught:
        simulate(**files(before=config), backend="batsim")
    assert len(str(caught.value).splitlines()) <= 3


def test_the_last_words_leave_out_the_list_of_options(tmp_path):
    lines = ["[0] [batsim/INFO] hello", "[0] [xbt_exception/CRITICAL] Bad config key: x"]
    lines += ["Existing config keys:", *["  an/option: (int)1"] * 50]
    command = [sys.executable, "-c", f"print(*{lines!r}, sep='\\n')"]
    with started(command, tmp_path / "log") as process, pytest.raises(SimulationError) as caught:
        process.wait(60)
        process.fail("stopped")
    assert str(caught.value) == f"Batsim stopped. Its last words:\n  {lines[1]}"


def test_only_the_embedded_engine_limits_the_time_of_a_submission(files):
    given = files(subtime=1e15)
    assert read_batsim_workload(given["workload"]).jobs[0].submit == 1e15
    with pytest.raises(InputError, match=r"1e\+15, is past .* use --backend batsim"):
        simulate(**given)


def test_batsim_runs_a_job_of_the_far_future(files, real_batsim):
    jobs = simulate(**files(subtime=1e15), backend="batsim").jobs
    assert (jobs.starting_time[0], jobs.execution_time[0]) == (1e15, 10)


@pytest.mark.parametrize(
    ("changes", "flags", "words"),
    [
        ({"more": 'speed_file="a.txt"'}, [], "speed_file.*use real Batsim"),
        ({"profile": {"type": "smpi", "trace": "t"}}, [], "smpi.*use real Batsim"),
        ({"subtime": 1e15}, [], "subtime.*use real Batsim"),
        ({"inside": WATTS, "speed": "1Gf,2Gf"}, ["-E"], "p.xml: --energy needs.*host 'a'"),
    ],
)
def test_noctule_batsim_names_only_its_own_flags(files, changes, flags, words, capsys):
    with pytest.raises(SystemExit):
        dropin.main(["--help"])
    own = set(re.findall(r"--[\w-]+", capsys.readouterr().out))
    given = files(**changes)
    assert dropin.main(["-p", str(given["platform"]), "-w", str(given["workload"]), *flags]) == 2
    message = capsys.readouterr().err
    assert re.search(words, message)
    assert set(re.findall(r"(?<!\S)--[\w-]+", message)) <= own
