"""SWF as its definition allows it and as people type its header."""

import pytest

from noctule import InputError, read_workload


def row(job, submit, run, status, used=4, asked=4, wait=5):
    return f"{job} {submit} {wait} {run} {used} -1 -1 {asked} 9000 -1 {status} 7 3 -1 1 -1 -1 -1"


@pytest.fixture
def read(tmp_path):
    def read(*lines, **settings):
        (tmp_path / "a.swf").write_text("\n".join(lines) + "\n")
        return read_workload(tmp_path / "a.swf", **settings)

    return read


def facts(workload):
    return [(j.id, j.submit, j.size, j.runtime, j.recorded_wait) for j in workload.jobs]


@pytest.mark.parametrize("later_submit", [0, -1, 1500])
def test_a_job_that_has_only_pieces_keeps_their_work(read, later_submit):
    rows = row(1, 0, 1000, 2), row(2, 0, 10, 1), row(1, later_submit, 2000, 3, wait=77)
    workload = read("; Preemption: Yes", *rows)
    assert facts(workload) == [("1", 0, 4, 3000, 5), ("2", 0, 4, 10, 5)]  # 12,000 node-seconds
    assert workload.dropped.total() == 1
    assert workload.changed == {"pieces joined into one job": 1}


def test_pieces_beside_a_row_for_the_whole_job_count_once(read):
    rows = row(1, 0, 3000, 1), row(1, 0, 1000, 2), row(1, -1, 2000, 3)
    workload = read("; Preemption: Double", *rows)
    assert (facts(workload), workload.dropped.total()) == ([("1", 0, 4, 3000, 5)], 2)
    assert read(*rows, states="failed").jobs == []


def test_equal_pieces_and_pieces_of_other_sizes(read):
    rows = row(1, 0, 100, 2), row(1, 0, 100, 2), row(1, 0, 100, 4, used=2)
    assert facts(read(*rows)) == [("1", 0, 4, 250, 5)]
    assert read(*rows, states="completed").dropped["recorded as failed"] == 1


@pytest.mark.parametrize(
    "size",
    [
        *("20480", "20 480", "20,480", "20.480", "20'480", "20\u202f480", "20480.0", "20480,,,"),
        *("20 480 (batch; 512 more)", "20480 cores in 4 racks", "20480 - all of them"),
    ],
)
def test_the_size_of_the_machine(read, size):
    assert read("; MaxNodes: 5k", f"; MaxProcs: {size}", row(1, 0, 10, 1)).nodes == 20480


@pytest.mark.parametrize(
    "size", ["20k", "20 K", "2 x 64", "2x64", "20 48", "1.5", "128.000", "1e4", "64-128", "20;480"]
)
def test_a_size_that_reads_two_ways_is_refused(read, size):
    with pytest.raises(InputError, match=r"line 1: MaxProcs .* is not one whole number"):
        read(f"; MaxProcs: {size}", row(1, 0, 10, 1))
