"""Random platforms, jobs, kills and speed changes, against a second simulator and real Batsim."""

import json

import pytest
from pytest import approx

from noctule.formats.simgrid import read_platform

from .dropin_tools import column, jobs_of, rows, talk
from .random_cases import write_case
from .reference import Reference


@pytest.mark.parametrize("seed", range(20))
def test_ends_and_energy_equal_the_reference(seed, tmp_path):
    arguments, scheduler = write_case(seed, tmp_path)
    told, decided, status = talk(arguments, scheduler(), tmp_path / "out")
    assert status == 0
    workload = json.loads((tmp_path / "workload.json").read_text())
    exact = Reference(read_platform(tmp_path / "platform.xml"), workload).run(decided, told)
    starts, ends, lengths = (
        column(tmp_path / "out", f"{name}_time") for name in ("starting", "finish", "execution")
    )
    ends |= {key: starts[key] for key in ends if lengths[key] == 1e-5}  # so shown if it is 0
    assert ends == approx(exact.ends, abs=1e-6)
    first, last = workload["jobs"][0]["subtime"], max(exact.ends.values())
    (schedule,) = rows(tmp_path / "out_schedule.csv")
    joules = exact.joules_at(last) - exact.joules_at(first)
    assert float(schedule["consumed_joules"]) == approx(joules, rel=1e-9)


@pytest.mark.parametrize("seed", range(100, 106))
def test_ends_equal_real_batsims(seed, real_batsim, tmp_path):
    arguments, scheduler = write_case(seed, tmp_path)
    ours, theirs = tmp_path / "ours", tmp_path / "theirs"
    assert talk(arguments, scheduler(), ours).status == 0
    assert talk(arguments, scheduler(), theirs, real_batsim).status == 0
    states = [{k: job["final_state"] for k, job in jobs_of(p).items()} for p in (ours, theirs)]
    assert states[0] == states[1]
    assert column(ours, "finish_time") == approx(column(theirs, "finish_time"), abs=2e-6)
