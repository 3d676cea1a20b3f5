"""noctule-batsim takes the decisions of 34 recorded runs of Batsim 4.2.1, through a socket."""

import json
from pathlib import Path

import pytest
from pytest import approx

from noctule.formats.simgrid import read_platform

from .dropin_tools import RECORDINGS, column, jobs_of, recorded, replay, rows
from .reference import Reference

COMPLETE = sorted(path.parent.name for path in RECORDINGS.glob("*/out_schedule.csv"))
WITH_ENERGY = ["24_energy_pstate", "25_energy_switch", "27_sharing_multicore"]
PRINTED = 2e-6


@pytest.fixture
def play(tmp_path, monkeypatch):
    def play(case):
        monkeypatch.chdir(RECORDINGS / case)
        return replay(case, tmp_path / "out")

    return play


def leaves(value, path=""):
    """Nested data as one flat dict, in which text that is a number is a number."""
    if isinstance(value, dict | list):
        items = value.items() if isinstance(value, dict) else enumerate(value)
        return {k: v for key, item in items for k, v in leaves(item, f"{path}/{key}").items()}
    try:
        return {path: float(value)}
    except (TypeError, ValueError):
        return {path: value}


def assert_same(ours, theirs, tolerance, but=()):
    ours, theirs = (
        {path: leaf for path, leaf in leaves(side).items() if not any(x in path for x in but)}
        for side in (ours, theirs)
    )
    assert ours == approx(theirs, abs=tolerance)


@pytest.mark.parametrize("case", [case for case in COMPLETE if case != "05_walltime"])
def test_messages_and_files_equal_the_recording(case, play, tmp_path):
    requests, _, _, status = play(case)
    assert status == 0
    ours = tmp_path / "out"
    # Batsim overwrites a nested `id`. Energy has its own tests below.
    unlike = "/workloads/", "/meta/id", "consumed_energy"
    assert_same(requests, recorded(case, "batsim"), PRINTED, but=unlike)
    assert_same(jobs_of(ours), jobs_of("out"), PRINTED, but=("energy", "empty_ptask/stretch"))
    assert list(jobs_of(ours)) == list(jobs_of("out"))

    unlike = "version", "scheduling_time", "simulation_time", "joules"
    for name in ("schedule", "machine_states", "pstate_changes"):
        if Path(f"out_{name}.csv").exists():
            tables = [rows(f"{prefix}_{name}.csv") for prefix in (ours, "out")]
            assert list(tables[0][0]) == list(tables[1][0])
            assert_same(*tables, 1e-4, but=unlike)  # sums, and six digits
    names = [{path.name for path in folder.glob("out_*")} for folder in (tmp_path, Path())]
    assert names[0] == names[1]


def test_limits_are_batsims_but_no_job_escapes_its_own(play, tmp_path):
    play("05_walltime")
    ours, theirs = jobs_of(tmp_path / "out"), jobs_of("out")
    escaped, caught = theirs.pop("w0!seq_boundary"), ours.pop("w0!seq_boundary")
    assert_same(ours, theirs, PRINTED)
    assert (escaped["requested_time"], escaped["execution_time"]) == ("8.000000", "11.000000")
    assert (caught["final_state"], caught["execution_time"]) == (
        "COMPLETED_WALLTIME_REACHED",
        "8.000000",
    )


def test_where_batsim_aborted_the_mistake_is_named(play, capsys):
    assert len(COMPLETE) == 33
    assert play("30_change_job_state_aborts")[-1] == 1
    assert "the scheduler's CHANGE_JOB_STATE at time" in capsys.readouterr().err


@pytest.mark.parametrize("case", WITH_ENERGY)
def test_energy_equals_a_separate_integration(case, play, tmp_path):
    _, told, decided, _ = play(case)
    workload = json.loads(Path("workload.json").read_text())
    exact = Reference(read_platform("platform.xml"), workload).run(decided, told)
    readings = [
        (float(row["time"]), float(row["energy"]))
        for row in rows(tmp_path / "out_consumed_energy.csv")
    ]
    readings += [(e["timestamp"], *e["data"].values()) for e in told if e["type"] == "ANSWER"]
    assert len(readings) >= 10
    # Times are printed to half a microsecond, and the platforms draw up to 1 kW.
    assert [j for _, j in readings] == approx([exact.joules_at(t) for t, _ in readings], abs=5e-4)
    first = min(job["subtime"] for job in workload["jobs"])
    total = exact.joules_at(max(exact.ends.values())) - exact.joules_at(first)
    (schedule,) = rows(tmp_path / "out_schedule.csv")
    assert float(schedule["consumed_joules"]) == approx(total, abs=1e-5)


def test_energy_differs_from_batsims_only_by_its_lazy_accounting(play, tmp_path):
    play("24_energy_pstate")
    ours, theirs = (column(prefix, "consumed_energy") for prefix in (tmp_path / "out", "out"))
    # Batsim charges a delay at the power of the computation that follows it.
    assert (ours.pop("w0!delay_then_cpu"), theirs.pop("w0!delay_then_cpu")) == (5080, 5740)
    assert ours == approx(theirs, abs=0.01)


@pytest.mark.parametrize("case", WITH_ENERGY[1:])
def test_energy_rows_equal_the_recording(case, play, tmp_path):
    play(case)
    tables = [rows(folder / "out_consumed_energy.csv") for folder in (tmp_path, Path())]
    assert_same(*tables, 1e-4, but=["epower"])
