"""The file system moves 10 bytes a second, and the buffer has 200 bytes for inputs."""

import pytest
from pytest import approx

from noctule import Busy, InputError, Pfs, Simulation, Workload
from tests.execution.io_runs import ends, random_jobs, share, steps

BUFFER = {"node_bandwidth": 100, "burst_buffer": 1000, "buffer_prefetch": 0.2}


def prefetched(*jobs, **settings):
    run = share(jobs, **BUFFER | settings)
    return *ends(run), run.summary["buffer_bytes_prefetched"]


@pytest.mark.parametrize(
    ("work", "volume", "end", "staged"),
    [(10, 100, 11, 100), (4, 100, 4 + 0.4 + 6, 40), (50, 300, 50 + 2 + 10, 200), (0, 100, 10, 0)],
)
def test_what_is_staged_during_work_is_read_at_the_speed_of_the_nodes(work, volume, end, staged):
    assert prefetched(steps("A", 1, Busy(work), Pfs(volume, 0))) == approx((end, staged))


def test_a_waiting_job_is_staged():
    jobs = steps("A", 1, Busy(20)), steps("B", 1, Pfs(150, 0))
    assert prefetched(*jobs, nodes=1) == approx((20, 21.5, 150))


def test_staging_and_draining_get_half_each():
    # A writes 100 bytes in 1 s, which drain at 5 until 20 s. Then staging has the whole PFS.
    writer, reader = steps("A", 1, Pfs(0, 100)), steps("B", 1, Busy(25), Pfs(200, 0))
    assert prefetched(writer, reader) == approx((1, 25 + 1.5 + 5, 150))


def test_direct_reads_and_stalled_writers_come_before_staging():
    late = steps("B", 1, Busy(10), Pfs(100, 0))
    assert prefetched(steps("A", 1, Pfs(100, 0)), late) == approx((10, 20, 0))
    full = 800 / 95  # until then, staging had 5
    assert prefetched(steps("A", 1, Pfs(0, 5000)), late)[2] == approx(5 * full)


def test_reads_of_another_speed_are_staged_at_theirs():
    job = steps("A", 1, Busy(4), Pfs(100, 0))
    assert prefetched(job, pfs_read_bandwidth=20) == approx((4 + 0.8 + 1, 80))


def test_a_killed_job_gives_its_room_back():
    jobs = steps("A", 1, Busy(99), Pfs(200, 0), limit=30), steps("B", 1, Busy(60), Pfs(200, 0))
    assert prefetched(*jobs) == approx((30, 62, 200))


@pytest.mark.parametrize("io", ["fair-share", "fcfs", "periodic-greedy-yield"])
def test_random_runs_conserve_bytes_and_fork(io):
    hits = 0
    for seed in range(12):
        jobs = random_jobs(seed)
        settings = {"io": io, "pfs_bandwidth": 10, "node_bandwidth": 3, "burst_buffer": 40}
        settings |= {"buffer_prefetch": 0.5, "buffer_lazy": seed % 3 / 4, "validate": True}
        settings |= {"io_interval": 1} if "periodic" in io else {}
        settings |= {"buffer_bandwidth": 12} if seed % 4 == 1 else {}
        simulation = Simulation(Workload(jobs, max(job.size for job in jobs) + 5), **settings)
        simulation.run_until(7)
        fork, run = simulation.fork().finish(), simulation.finish()
        assert fork.summary["makespan"] == run.summary["makespan"]
        summary, rates = run.summary, run.tables["bandwidth"]
        reads = rates[rates["direction"] == "read"]
        assert ((reads["end"] - reads["start"]) * reads["rate"]).sum() == approx(
            summary["io_bytes_read"]
        )
        assert summary["buffer_bytes_prefetched"] <= summary["io_bytes_read"] + 1e-6
        through = summary["io_bytes_read"] + summary["io_bytes_written"] - 20
        assert through <= 10 * summary["makespan"] + 1e-6
        hits += summary["buffer_bytes_prefetched"]
    assert hits > 100


@pytest.mark.parametrize(
    ("volumes", "settings", "message"),
    [
        ((0, 5), {}, "no job reads"),
        ((5, 0), {"buffer_prefetch": 1}, "no room for writes"),
        ((5, 0), {"burst_buffer": None}, "without --burst-buffer"),
    ],
)
def test_refusals(volumes, settings, message):
    with pytest.raises(InputError, match=message):
        prefetched(steps("A", 1, Pfs(*volumes)), **settings)
