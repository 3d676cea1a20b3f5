"""`usage_trace` profiles, against the recording of Batsim 4.2.1 and against sums done by hand."""

import json

import pytest
from pytest import approx

from noctule import InputError, Simulation, simulate
from noctule.formats.batsim_workload import read_batsim_workload, write_batsim_workload
from noctule.formats.simgrid import parse_platform

from ..batsim.dropin_tools import RECORDINGS, column, jobs_of, recorded, replay

CASE = "34_usage_trace"
TWO_RANKS = "0 m_usage 1 2e9\n1 m_usage 0.5 3e9\n0 m_usage 0 2e9\n"


def workload(folder, lines=TWO_RANKS, index="ranks.txt\nranks.txt\n", **job):
    (folder / "ranks.txt").write_bytes(lines.encode())
    (folder / "index.txt").write_bytes(index.encode())
    jobs = [{"id": 1, "subtime": 0, "res": 2, "profile": "p", **job}]
    profiles = {"p": {"type": "usage_trace", "trace": "index.txt"}}
    (folder / "w.json").write_text(json.dumps({"nb_res": 2, "jobs": jobs, "profiles": profiles}))
    return folder / "w.json"


def test_times_energy_and_kills_equal_the_recording(tmp_path, monkeypatch):
    monkeypatch.chdir(RECORDINGS / CASE)
    ours = tmp_path / "out"
    *_, told, _, _ = replay(CASE, ours)
    assert column(ours, "execution_time") == approx(column("out", "execution_time"), abs=2e-6)
    states = [{k: job["final_state"] for k, job in jobs_of(p).items()} for p in (ours, "out")]
    assert states[0] == states[1]
    joules = [column(prefix, "consumed_energy") for prefix in (ours, "out")]
    # Batsim charges a delay at the power of what follows it, and a shared host to each of its jobs.
    for name in "after_delay", "same_host_a", "same_host_b", "then_transfer", "other_transfer":
        del joules[0][f"w0!{name}"], joules[1][f"w0!{name}"]
    assert joules[0] == approx(joules[1], abs=1e-3)
    theirs = [event for message in recorded(CASE, "batsim") for event in message["events"]]
    kills = [
        [e["data"] for e in side if "killed" in str(e["data"])][-2:] for side in (told, theirs)
    ]
    assert kills[0] == kills[1] and "job_progress" in kills[0][1]


def test_a_run_counts_the_cores_that_each_line_loads(tmp_path):
    watts = '<prop id="wattage_per_state" value="10:100:200"/>'
    platform = parse_platform(
        '<platform><cluster id="c" prefix="n" radical="0-2" speed="1Gf" core="4" bw="1GBps" '
        f'lat="0">{watts}</cluster></platform>',
        master="n2",
    )
    run = simulate(workload(tmp_path), platform=platform)
    assert run.summary["makespan"] == approx(4)
    first, second = 2 * 200 + 2 * 125, 3 * 150 + 1 * 10
    assert run.summary["energy_joules"] == approx(first + second)


def test_ranks_on_one_core_share_it_and_a_limit_stops_them_all(tmp_path):
    placed = workload(tmp_path, smpi_ranks_to_hosts_mapping=[1, 1])
    assert simulate(placed).summary["makespan"] == approx(7)
    run = simulate(workload(tmp_path, walltime=2.5))
    assert (run.summary["makespan"], run.jobs.success[0]) == (2.5, 0)


def test_a_fork_goes_on_from_the_middle_of_a_trace(tmp_path):
    simulation = Simulation(workload(tmp_path))
    simulation.run_until(1)
    assert simulation.fork().finish().summary["makespan"] == approx(4)
    assert simulation.finish().summary["makespan"] == approx(4)


def test_real_batsim_gets_the_trace_and_the_places(tmp_path, real_batsim):
    placed = workload(tmp_path, smpi_ranks_to_hosts_mapping=[1, 1])
    assert simulate(placed, backend="batsim").summary["makespan"] == approx(7, abs=1e-3)


def test_a_workload_that_is_written_elsewhere_still_finds_its_traces(tmp_path):
    (tmp_path / "copy").mkdir()
    write_batsim_workload(read_batsim_workload(workload(tmp_path)), tmp_path / "copy/w.json")
    assert simulate(tmp_path / "copy/w.json").summary["makespan"] == approx(4)


def test_the_traces_are_inputs_of_the_run(tmp_path):
    inputs = simulate(workload(tmp_path)).manifest["inputs"]
    assert set(inputs) == {str(tmp_path / name) for name in ("w.json", "index.txt", "ranks.txt")}


def test_files_as_windows_saves_them(tmp_path):
    lines, index = ("\ufeff" + t.replace("\n", "\r\n") for t in (TWO_RANKS, "ranks.txt\n" * 2))
    assert simulate(workload(tmp_path, lines, index)).summary["makespan"] == approx(4)


def test_what_batsim_skips_in_silence_is_told(tmp_path):
    summary = simulate(workload(tmp_path, "0 m_usage 1 2e9\n1 m_usage 1 9e9")).summary
    assert summary["makespan"] == approx(2)
    cut, idle = summary["warnings"]
    assert "no line end" in cut and "(ranks.txt)" in cut and "(rank 1 in ranks.txt)" in idle


@pytest.mark.parametrize(
    ("words", "changes"),
    [
        ("ranks.txt, line 2: '0 m_usage 1.5 1'", {"lines": "# ok\n0 m_usage 1.5 1\n"}),
        ("ranks.txt, line 1", {"lines": "0 m_usage 1 -1\n"}),
        ("ranks.txt, line 1", {"lines": "0 m_usage 0,5 1\n"}),
        ("ranks.txt, line 1", {"lines": "0 compute 1 1\n"}),
        ("ranks.txt, line 1", {"lines": "0\n"}),
        ("index.txt, line 2: it is blank", {"index": "ranks.txt\n\n"}),
        ("other.txt: cannot be read", {"index": "other.txt\n"}),
        ("from 0 to 1 for each of its 2 ranks", {"smpi_ranks_to_hosts_mapping": [0, 2]}),
        ("from 0 to 1 for each of its 2 ranks", {"smpi_ranks_to_hosts_mapping": [0]}),
    ],
)
def test_faults_are_named_before_the_run(words, changes, tmp_path):
    with pytest.raises(InputError, match=f"w.json, job number 1.*{words}"):
        read_batsim_workload(workload(tmp_path, **changes))
