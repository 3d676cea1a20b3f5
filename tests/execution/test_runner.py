"""Programs inside a batch run: limits, kills, policies, the burst buffer, and real Batsim."""

import tracemalloc
from dataclasses import replace

import pytest
from pytest import approx

from noctule import Agent, Busy, JobSpec, Workload, simulate
from noctule.model.profiles import Composed, Delay, Homogeneous, Pfs
from noctule.theory.io import STRATEGIES, Application, persched
from tests.execution.io_runs import THREE, app, ends, random_jobs, share, states, steps
from tests.tools import tied_jobs, workload


def test_a_job_is_killed_at_its_limit_and_frees_the_bandwidth():
    run = share([app("A", 10, 0, 100, limit=4), app("B", 10, 0, 100)])
    assert (ends(run), states(run)) == ([4, 12], ["TIMED_OUT", "SUCCEEDED"])
    assert run.summary["io_bytes_written"] == approx(120)


def test_a_job_that_needs_exactly_its_limit_succeeds():
    run = share([app("A", 3, 0.1, 0.6, 10, limit=3)])
    assert (ends(run), states(run)) == ([approx(3)], ["SUCCEEDED"])


def test_limits_can_be_lengthened():
    jobs = [app(name, 10, 0, 100, limit=10) for name in "AB"]
    assert states(share(jobs)) == ["TIMED_OUT"] * 2
    assert states(share(jobs, io_limit_factor=2)) == ["SUCCEEDED"] * 2


def test_a_return_code_fails_the_job():
    run = share([steps("A", 1, Pfs(0, 2), Delay(1, ret=1), Pfs(0, 50))])
    assert (ends(run), states(run)) == ([3], ["FAILED"])


def test_a_kill_in_mid_transfer_frees_the_bandwidth():
    class Killer(Agent):
        def on_start(self, cluster, attempt, launch):
            if attempt.job.id == "A":
                cluster.call_at(2, lambda: cluster.kill(attempt.job))

    run = share([app(name, 10, 0, 100) for name in "AB"], agents=[Killer()])
    assert (ends(run), states(run)) == ([2, 11], ["KILLED", "SUCCEEDED"])


def test_contention_delays_the_jobs_in_the_queue():
    jobs = app("A", 10, 0, 100), app("B", 10, 0, 100), JobSpec("plain", 0, 10, 9, Busy(5))
    assert ends(share(jobs, "fair-share", nodes=20)) == [20, 20, 25]
    assert ends(share(jobs, "fcfs", nodes=20)) == [10, 20, 15]


@pytest.mark.parametrize("policy", ["fcfs", "easy", "conservative"])
def test_without_contention_programs_keep_the_plain_schedule(policy):
    plain = workload(8, *tied_jobs(1))
    halves = [
        replace(job, profile=Composed((Busy(job.runtime / 4), Pfs(0, job.runtime / 4)), 2))
        for job in plain.jobs
    ]
    run, expected = share(halves, nodes=8, policy=policy), simulate(plain, policy=policy)
    assert (ends(run), states(run)) == (ends(expected), states(expected))
    assert run.summary["io_min_yield"] == approx(1)


def test_reading_may_be_faster_and_then_shares_the_time_with_writing():
    fast = {"pfs_read_bandwidth": 20, "node_read_bandwidth": 2}
    reader, writer = steps("R", 10, Pfs(10, 0)), steps("W", 10, Pfs(0, 10))
    assert ends(share([reader], **fast)) == [5]
    run = share([reader, writer], **fast)
    assert ends(run) == [10, 15]
    assert (run.summary["io_bytes_read"], run.summary["io_bytes_written"]) == (100, 100)


def test_bandwidths_and_speeds_come_from_the_platform(root):
    """Alone, a program lasts as long as the engine's links and hosts make the job last."""
    for size in 2, 16:  # bound by its nodes, then by the file system
        load = Workload([steps("A", size, Pfs(2e9, 0), Homogeneous(3e9), Pfs(0, 4e9))])
        programmed, physical = (
            simulate(load, platform=root / "platforms/pfs.xml", io=io) for io in ("fcfs", None)
        )
        assert ends(programmed) == approx([3 + 6 * max(1, size / 8)])
        assert ends(programmed) == approx(ends(physical), rel=0.06)


def test_figures_of_a_whole_run():
    summary = share(THREE, "exclusive").summary  # they end at 17, 20 and 25
    assert summary["io_system_efficiency"] == approx((40 / 17 + 48 / 20 + 30 / 25) / 23)
    assert summary["io_mean_yield"] == approx((16 / 17 + 10 / 20 + 12 / 25) / 3)
    assert summary["io_measured_pressure"] == approx((120 + 32 + 30) / (10 * 16))
    assert summary["io_overhead"] == approx((13 + 14 + 19) / (12 + 4 + 6) - 1)


def test_the_steady_window_ends_when_a_job_alone_would():
    summary = share(THREE, io_window="steady").summary
    assert (summary["io_window_start"], summary["io_window_end"]) == (0, 10)
    assert summary["io_measured_pressure"] == approx((60 + 32 + 25) / 100)


def test_spans_tell_waiting_from_transfer():
    run = share([app("A", 10, 1, 20), app("B", 10, 2, 10)], "fcfs")
    spans = {(span.job_id, span.kind, span.start, span.end) for span in run._record.spans}
    assert spans == {("A", "transfer", 1, 3), ("B", "io_wait", 2, 3), ("B", "transfer", 3, 4)}


def test_a_cut_trace_changes_no_figure():
    whole, cut = share(THREE).summary, share(THREE, io_trace=5).summary
    assert 0 < cut.pop("io_trace_end") < 10
    assert cut == whole


def test_memory_does_not_grow_with_the_phases():
    def peak(rounds):
        tracemalloc.start()
        share([app(name, 10, 1, 10, rounds) for name in "AB"], io_trace=10, validate=False)
        bytes_held = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return bytes_held

    peak(1)  # the imports
    assert peak(2000) < peak(20) + 30_000


@pytest.mark.parametrize(
    ("settings", "end", "stalled", "peak"),
    [
        ({"burst_buffer": 1000}, 5, 0, 0.05),
        ({"burst_buffer": 20}, 8, 6, 1),  # full after 2 s and 40 bytes; the rest goes at 10
        ({"burst_buffer": 1000, "buffer_bandwidth": 12.5}, 8, 0, 0.02),
    ],
)
def test_a_buffer_absorbs_writes_until_it_is_full(settings, end, stalled, peak):
    run = share([app(name, 10, 0, 50) for name in "AB"], **settings)
    assert ends(run) == approx([end] * 2)
    assert run.summary["buffer_stall_seconds"] == approx(stalled)
    assert run.summary["buffer_peak"] == approx(peak)


def test_a_lazy_buffer_has_less_room_for_the_next_burst():
    jobs = [app(name, 10, 10, 20, 2) for name in "AB"]
    assert ends(share(jobs, burst_buffer=20)) == approx([24, 24])
    assert ends(share(jobs, burst_buffer=20, buffer_lazy=0.5)) == approx([25, 25])


def test_reads_go_past_the_buffer_and_keep_it_from_draining():
    run = share([steps("R", 10, Pfs(10, 0)), steps("W", 10, Pfs(0, 3))], burst_buffer=60)
    assert ends(run) == approx([10, 3])
    assert run.summary["buffer_peak"] == approx(0.5)


@pytest.mark.parametrize("name", STRATEGIES)
def test_with_a_buffer_the_file_system_still_takes_no_more_than_its_bandwidth(name):
    for seed in range(4):
        run = share(random_jobs(seed), name, burst_buffer=15, buffer_lazy=seed // 2 * 0.3)
        assert set(states(run)) == {"SUCCEEDED"}
        rows = run._record.tables["bandwidth"].rows
        backlog = before = 0.0
        for time in sorted({row[1] for row in rows} | {row[0] for row in rows}):
            rate = sum(row[5] for row in rows if row[0] <= before < row[1])
            backlog, before = max(backlog + (rate - 10) * (time - before), 0), time
            assert backlog <= 15 + 1e-6
        moved = sum((row[1] - row[0]) * row[5] for row in rows)
        assert moved == approx(run.summary["io_bytes_read"] + run.summary["io_bytes_written"])


def test_a_played_pattern_gives_what_it_promises():
    jobs = app("A", 10, 7, 30, 600), app("B", 8, 3, 16, 1200), app("C", 5, 9, 15, 500)
    summary = share(jobs, "persched", io_window=(0, 5000), io_trace=0).summary
    assert summary["io_dilation"] == approx(summary["pattern_dilation"], rel=0.01)
    assert summary["io_system_efficiency"] == approx(summary["pattern_efficiency"], rel=0.01)


def test_a_pattern_of_ones_own_is_played():
    pattern = persched([Application(1, 10, 10, 10, name) for name in "AB"], 10)
    assert ends(share([app(name, 10, 1, 10, 3) for name in "AB"], pattern)) == approx([7, 6])


@pytest.mark.parametrize(
    ("policy", "settings"),
    [
        ("easy", {"io": "look-ahead-greedy-yield"}),
        ("conservative", {"io": "periodic-greedy-yield", "io_interval": 0.7}),
        ("fcfs", {"io": "set-10", "burst_buffer": 12}),
    ],
)
def test_a_contended_run_ends_alike_on_real_batsim(real_batsim, policy, settings):
    jobs = random_jobs(1, 20)
    jobs[3], jobs[7] = replace(jobs[3], walltime=6), replace(jobs[7], profile=Busy(9))
    embedded, real = (
        share(jobs, nodes=32, policy=policy, backend=backend, **settings)
        for backend in ("embedded", "batsim")
    )
    assert embedded.summary["io_min_yield"] < 0.7 and embedded.summary["mean_wait"] > 1
    assert states(real) == states(embedded) and "TIMED_OUT" in states(real)
    assert ends(real) == approx(ends(embedded), abs=1e-5)
