"""What `--io` refuses, and users' own strategies."""

import subprocess
import sys
from dataclasses import replace
from math import nan

import pytest
from pytest import approx

from noctule import Busy, DecisionError, InputError, JobSpec, Workload, simulate
from noctule.model.profiles import Homogeneous, Pfs
from tests.execution.io_runs import THREE, app, ends, share, states, steps

PLAIN = [JobSpec(str(i), 100.0 * i, 4, 9000, Busy(1000)) for i in range(30)]


@pytest.mark.parametrize(
    ("jobs", "settings", "message"),
    [
        (PLAIN, {}, "no job does I/O"),
        ([steps("A", 1, Busy(1), Pfs(0, 0))], {}, "no job does I/O"),
        (THREE, {"pfs_bandwidth": 0}, "pfs.bandwidth.*a bandwidth of zero"),
        (THREE, {"node_bandwidth": "0GB/s"}, "node.bandwidth.*a bandwidth of zero"),
        ([steps("A", 2, Homogeneous(1, 1), Pfs(0, 1))], {}, "job A cannot become a program"),
        (THREE, {"io": "fair"}, "fair-share"),
        (THREE, {"io": None}, "--io"),
        (THREE, {"io_periods": "learned"}, "is for --io set-10"),
        (THREE, {"io_interval": 1}, "is for --io periodic-greedy-yield"),
        (THREE, {"io": "periodic-greedy-yield", "io_interval": 1e-9}, "longer --io-interval"),
        (THREE, {"io_window": "5,5"}, "does not end after it starts"),
        (THREE, {"io_window": "steady", "nodes": 10}, "fit on the machine together"),
        (THREE, {"io_pressure": 0.5}, "does I/O already"),
        (THREE, {"buffer_lazy": 0.2}, "--burst-buffer"),
        (THREE, {"io": "persched", "nodes": 10}, "all run together"),
        ([steps("A", 1, Busy(1), Pfs(1, 1))], {"io": "persched"}, "job A reads"),
        ([app("A", 1, 1, 1, io_period="soon")], {}, "job A has io_period = 'soon'"),
        (THREE, {"io": lambda pending: []}, "must take"),
    ],
)
def test_bad_input_is_named(jobs, settings, message):
    with pytest.raises(InputError, match=message):
        share(jobs, **settings)


def test_a_platform_without_storage_is_named(root):
    jobs, platform = Workload([app("A", 1, 1, 1)]), root / "platforms/plain.xml"
    with pytest.raises(InputError, match=r"plain\.xml.*no storage host.*--pfs-bandwidth"):
        simulate(jobs, platform=platform, io="fcfs")
    assert ends(simulate(jobs, platform=platform, io="fcfs", pfs_bandwidth=1)) == [2]


def test_a_users_strategy_is_one_function_in_a_file(tmp_path):
    (tmp_path / "mine.py").write_text(
        "from noctule.theory.io import greedy\n"
        "def smallest_first(pending, bandwidth, now, horizon):\n"
        "    return greedy(pending, bandwidth, [r.volume / r.cap for r in pending])\n"
    )
    assert ends(share(THREE, tmp_path / "mine.py")) == ends(share(THREE, "greedy-com"))


@pytest.mark.parametrize(
    ("rates", "message"),
    [
        ([5, 4.1], "at 1 s the I/O strategy wrong gives job B a rate of 4.1"),
        ([-1, 1], "gives job A a rate of -1"),
        ([nan, 1], "gives job A a rate of nan"),
        ([8, 4], "gives out 12 in all"),
        ([1], "one rate for each of the 2 requests"),
        (None, "returns None"),
        ([0, 0], "could wait for ever"),
    ],
)
def test_wrong_rates_are_refused_at_the_call(rates, message):
    def wrong(pending, bandwidth, now, horizon):
        return rates

    with pytest.raises(DecisionError, match=message):
        share([app("A", 8, 1, 9), app("B", 4, 1, 9)], wrong)


def test_with_a_timer_a_strategy_may_serve_nobody():
    def after_five(pending, bandwidth, now, horizon):
        return [now >= 5]

    assert ends(share([app("A", 1, 1, 2)], after_five, io_interval=2)) == [8]


def test_io_added_to_a_log_has_the_pressure_that_was_asked_for():
    run = share(PLAIN, nodes=120, io_pressure=0.6, io_every=300)
    assert set(states(run)) == {"SUCCEEDED"}
    assert run.summary["io_measured_pressure"] == approx(0.6)
    assert run.summary["changed"] == {"given I/O phases": 30}
    delays = [end - job.submit - 1000 for job, end in zip(PLAIN, ends(run), strict=True)]
    assert list(run.jobs["io_delay"]) == approx(delays, abs=1e-5) and max(delays) > 10


def test_persched_warns_of_jobs_that_are_not_periodic():
    jobs = [replace(job, extra={"phase_noise": 0.3}) for job in THREE]
    assert "fall behind" in share(jobs, "persched").summary["warnings"][0]


def test_links_of_their_own_keep_reads_and_writes_apart(root, tmp_path):
    jobs = Workload([steps("R", 8, Pfs(1e9, 0)), steps("W", 8, Pfs(0, 1e9))])
    shared, split = root / "platforms/pfs.xml", tmp_path / "split.xml"
    split.write_text(
        shared.read_text()
        .replace('<link id="pfs-link"', '<link id="pfs-link" sharing_policy="SPLITDUPLEX"')
        .replace('<link_ctn id="pfs-link"', '<link_ctn id="pfs-link" direction="UP"')
    )
    assert ends(simulate(jobs, platform=shared, io="fair-share")) == approx([2, 2])
    assert ends(simulate(jobs, platform=split, io="fair-share")) == approx([1, 1])


def test_a_run_without_programs_does_not_load_the_runner(root):
    code = (
        f"import noctule, sys; noctule.simulate({str(root / 'workloads/sample.swf')!r}); "
        "sys.exit(any(m.startswith(('noctule.execution.runner', 'noctule.theory.io')) "
        "for m in sys.modules))"
    )
    subprocess.run([sys.executable, "-c", code], check=True, timeout=120)
