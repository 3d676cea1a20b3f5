from math import ceil, inf

import pytest

from noctule.execution.programs import totals_of
from noctule.features.io.apex import CELIO, GIB, SITES, phases_of, steady_windows
from noctule.generators.recipes import generate
from noctule.metrics.machine import count_over_time
from noctule.model.errors import InputError
from noctule.model.profiles import Busy
from noctule.model.workload import JobSpec, Workload


def alone(job, cap):
    totals = totals_of(job.profile, job.size)
    return totals.work + (totals.read + totals.written) / cap


def test_three_classes_have_the_pressure_that_was_asked_for():
    jobs = generate({"kind": "three-classes", "pressure": 1.1, "sigma": 0, "small": 10}).jobs
    periods = [job.extra["io_period"] for job in jobs]
    assert periods == [1e3] * 10 + [1e4] * 20 + [1e5] * 30
    assert all(2e6 <= alone(job, 1e9) <= 2.1e6 for job in jobs)
    assert sum(totals_of(job.profile, 1).written for job in jobs) / 2e15 == pytest.approx(1.1)


@pytest.mark.parametrize(
    ("site", "name", "seconds"),
    [
        ("trilab", "EAP", 49.15),
        ("trilab", "Silverton", 688.13),
        ("nersc", "CESM", 25.6),
        ("nersc", "GTS", 110.63),
    ],
)
def test_apex_checkpoint_times(site, name, seconds):
    (flow,) = (flow for flow in SITES[site] if flow.name == name)
    size = ceil(flow.cores / 16)
    checkpoint = phases_of(flow, size, flow.hours * 3600, 32 * GIB).steps[-3].steps[1]
    assert checkpoint.bytes_to_write * size / CELIO.cap(size) == pytest.approx(seconds, abs=0.005)


@pytest.mark.parametrize(("site", "pressure"), [("nersc", 0.150), ("trilab", 0.196)])
def test_apex_pressure_on_a_full_machine(site, pressure):
    rate = 0
    for flow in SITES[site]:
        size, length = ceil(flow.cores / 16), flow.hours * 3600
        totals = totals_of(phases_of(flow, size, length, 32 * GIB), size)
        rate += flow.share * 8894 / size * (totals.read + totals.written) / length
    shares = sum(flow.share for flow in SITES[site])
    assert rate / shares / CELIO.total == pytest.approx(pressure, abs=6e-4)


def test_apex_jobs_fit_the_machine_and_windows_are_steady():
    workload = generate({"kind": "apex", "site": "TriLab", "duration": "40d"}, seed=3)
    jobs = workload.jobs
    lengths = [job.walltime / 2 for job in jobs]
    assert [alone(job, CELIO.cap(job.size)) for job in jobs] == pytest.approx(lengths)
    starts = [job.submit for job in jobs]
    ends = [job.submit + job.walltime / 2 for job in jobs]
    assert 8000 < max(count_over_time(starts, ends, [job.size for job in jobs])[1]) <= 8894

    events = sorted({*starts, *ends})
    for window in steady_windows(workload, 5):
        first = window.jobs[0]
        begin = starts[int(first.id) - 1] + first.extra["io_history"]
        length = min(alone(job, CELIO.cap(job.size)) for job in window.jobs)
        assert begin + length == pytest.approx(next(t for t in events if t > begin + 1e-6))


@pytest.mark.parametrize("pressure", [0.1, 0.7])
def test_added_io_keeps_run_times_and_meets_the_pressure(pressure):
    jobs = [JobSpec(str(i), 100.0 * i, 1 + i % 4, 9000, Busy(1000)) for i in range(91)]
    recipe = {"kind": "add-io", "log": Workload(jobs, 64), "pressure": pressure, "period": 300}
    added = generate({**recipe, "bandwidth": 100, "node_bandwidth": 4})
    assert [alone(job, 4 * job.size) for job in added.jobs] == pytest.approx([1000] * 91)
    volume = sum(totals_of(job.profile, job.size).written for job in added.jobs)
    assert volume / (100 * 10_000) == pytest.approx(pressure)
    assert added.changed == {"given I/O phases": 91}


def test_a_pressure_out_of_reach_is_refused():
    log = Workload([JobSpec("1", 0, 1, inf, Busy(10))])
    with pytest.raises(InputError, match=r"a pressure of 0\.9 at most"):
        generate({"kind": "add-io", "log": log, "pressure": 2, "bandwidth": 1})
