"""SWF, sacct and CSV: what is read, what is counted, and what survives a conversion."""

import gzip
from dataclasses import replace
from math import inf
from operator import attrgetter

import pytest

from noctule import Busy, InputError, JobSpec, Workload, simulate
from noctule.formats.workload_writers import write_workload
from noctule.model.profiles import Delay, Homogeneous
from noctule.simulation.workloads import read_workload


@pytest.fixture
def file(tmp_path):
    def write(name, *lines, end="\n"):
        (tmp_path / name).write_text(end.join(lines) + end, newline="")
        return tmp_path / name

    return write


def swf(number, submit, run, limit=60, size=1, status=1):
    return f"{number} {submit} 0 {run} {size} -1 -1 {size} {limit} -1 {status} 7 3 -1 1 -1 -1 -1"


def facts(workload):
    return [(j.id, j.submit, j.size, j.runtime, j.walltime) for j in workload.jobs]


# SWF


def test_dirty_log(file):
    rows = swf(1, 1000, 10), swf(2, 1005, -1), swf(3, 1010, 30, limit=20)
    run = simulate(file("a.swf", "; MaxProcs: 4", *rows))
    assert run.summary["dropped"] == {"no positive run time": 1}
    assert run.jobs[["job_id", "execution_time", "final_state"]].values.tolist() == [
        ["1", 10, "COMPLETED_SUCCESSFULLY"],
        ["3", 20, "COMPLETED_WALLTIME_REACHED"],
    ]


def test_no_job_vanishes(file):
    rows = (swf(n, 0, 10, size=size) for n, size in enumerate([2, 8, -1], 1))
    summary = simulate(file("a.swf", *rows), nodes=4).summary
    assert (summary["jobs"], summary["rejected"]) == (2, 1)
    assert summary["dropped"] == {"no positive size": 1}
    assert "Rows dropped: no positive size" in str(summary)


@pytest.mark.parametrize("name", ["a.swf", "a.txt", "a.csv", "a"])
@pytest.mark.parametrize("separator", [" ", "\t", ",", ";"])
def test_swf_is_known_by_its_content(file, name, separator):
    rows = (row.replace(" ", separator) for row in (swf(1, 5, 10), swf(2, 0, 20, limit=-1)))
    workload = read_workload(file(name, "\ufeff; MaxProcs: 4", "", *rows, end="\r\n"))
    assert facts(workload) == [("2", 0, 1, 20, inf), ("1", 5, 1, 10, 60)]
    assert (workload.nodes, workload.changed.total()) == (4, 1)


@pytest.mark.parametrize(
    ("row", "message"),
    [
        (swf(2, 5, 10)[:-9], "line 2: 15 fields"),
        (swf(2, 5, "nan"), "line 2: the run time"),
        (swf(2, 5, "1,200"), "thousands or decimals"),
        (swf(1, 5, 10), "lines 1 and 2: both are job 1"),
    ],
)
def test_a_wrong_swf_row_is_named(file, row, message):
    with pytest.raises(InputError, match=message):
        read_workload(file("a.swf", swf(1, 0, 10), row))


def test_swf_states(file):
    ends = [(10, 1), (10, 0), (10, 5), (60, 0), (10, -1)]
    path = file("a.swf", *(swf(n, 0, run, status=s) for n, (run, s) in enumerate(ends, 1)))
    workload = read_workload(path, states="Completed,TIMEOUT")
    assert [job.id for job in workload.jobs] == ["1", "4", "5"]
    assert workload.dropped == {"recorded as failed": 1, "recorded as cancelled": 1}


# sacct

HEADER = "JobID|JobName|User|Submit|Start|Elapsed|Timelimit|NNodes|NCPUS|State"


def sacct(
    job,
    name="x",
    start="2024-01-01T00:10:00",
    elapsed="00:01:00",
    limit="01:00:00",
    state="COMPLETED",
):
    return f"{job}|{name}|ann|2024-01-01T00:00:00|{start}|{elapsed}|{limit}|2|64|{state}"


def test_words_for_times(file):
    path = file(
        "dump.txt",
        HEADER,
        sacct(1, limit="UNLIMITED"),
        sacct("1.batch", limit=""),
        sacct(2, limit="Partition_Limit"),
        sacct(3, start="None", elapsed="00:00:00", state="CANCELLED by 12"),
        sacct(4, elapsed="1-02:00:00", limit="2-00:00:00"),
        sacct("5_1", elapsed="05:30", limit="10:00"),
        sacct(6, state="RUNNING"),
    )
    workload = read_workload(path)
    assert facts(workload) == [
        ("1", 0, 2, 60, inf),
        ("2", 0, 2, 60, inf),
        ("4", 0, 2, 93_600, 172_800),
        ("5_1", 0, 2, 330, 600),
    ]
    assert workload.dropped == {"a step of a job": 1, "never started": 1, "still running": 1}
    assert {job.recorded_wait for job in workload.jobs} == {600}
    assert {job.size for job in read_workload(path, size_in="cpus").jobs} == {64}


@pytest.mark.parametrize("name", ["a|b", "a|b|c", "|", "a|2024-01-01T00:00:00"])
def test_a_separator_in_a_job_name_shifts_nothing(file, name):
    workload = read_workload(file("dump.txt", HEADER, sacct(1), sacct(2, name)))
    assert workload.jobs[1] == replace(workload.jobs[0], id="2", application=name)


def test_a_row_whose_columns_are_uncertain_is_named(file):
    header = "JobID|JobName|User|Comment|Submit|Elapsed|NNodes"
    good, bad = (
        f"{n}|{name}|ann|c|2024-01-01T00:00:00|00:01:00|1" for n, name in enumerate(["a", "a|b"])
    )
    workload = read_workload(file("one.txt", header, good, bad))
    assert (len(workload.jobs), workload.dropped.total()) == (1, 1)
    assert "line 3" in workload.notes[0]
    with pytest.raises(InputError, match="line 3: 8 fields where 7"):
        read_workload(file("two.txt", header, good, bad, bad))


def test_headerless_sacct_takes_its_columns(file):
    path = file("dump.txt", sacct(1), sacct(2))
    assert len(read_workload(path, columns=HEADER.replace("|", ",")).jobs) == 2
    with pytest.raises(InputError, match="list its columns in order with --columns"):
        read_workload(path)
    with pytest.raises(InputError, match="line 1"):
        read_workload(path, columns="JobID,Submit,Elapsed,NNodes")


def test_missing_columns_are_listed_by_name(file):
    with pytest.raises(
        InputError, match="missing columns: Submit; Elapsed or ElapsedRaw or Start and End"
    ):
        read_workload(file("dump.txt", "JobID|NNodes|User", "1|2|ann"))
    with pytest.raises(InputError, match="missing columns: nodes or cpus; runtime"):
        read_workload(file("jobs.csv", "submit,user", "0,ann"))


def test_constraints_that_are_not_simulated_are_reported(file):
    rows = f"{sacct(1)}|high|cpu=4,gres/gpu=2", f"{sacct(2)}|low|cpu=4"
    notes = read_workload(file("dump.txt", HEADER + "|QOS|AllocTRES", *rows)).notes
    assert notes == ["Not simulated: QOS without --policy slurm (2 in use)."]


def test_sacct_states(file):
    rows = sacct(1), sacct(2, state="CANCELLED by 7"), sacct(3, state="TIMEOUT")
    workload = read_workload(file("dump.txt", HEADER, *rows), states="completed")
    assert workload.dropped == {"recorded as cancelled": 1, "recorded as timeout": 1}


# CSV


@pytest.mark.parametrize(
    "lines",
    [
        ["submit,nodes,runtime,walltime", "0,2,90,3600", "1800,1,30,"],
        [
            "Our jobs",
            "",
            "Submit Time (h);Size;Run time (min);Limit (h)",
            "0;2;1,5;1",
            ";;;",
            "0,5;1;0,5;NA",
        ],
        [
            "submitted\tnodes\tstart\tend\ttime limit",
            "31/01/2024 23:45\t2\t31/01/2024 23:50\t31/01/2024 23:51:30\t1h",
            "01/02/2024 00:15\t1\t01/02/2024 00:15\t01/02/2024 00:15:30\tunlimited",
        ],
    ],
)
def test_csv_as_users_save_it(file, lines):
    workload = read_workload(file("jobs.csv", *lines))
    assert facts(workload) == [("1", 0, 2, 90, 3600), ("2", 1800, 1, 30, inf)]


def test_csv_columns_can_be_renamed_and_unused_ones_are_reported(file):
    path = file("jobs.csv", "QueuedAt,nodes,runtime,shift", "5,2,90,1", "6,0,90,1", ",1,90,1")
    workload = read_workload(path, columns="submit=QueuedAt")
    assert facts(workload) == [("1", 5, 2, 90, inf)]
    assert workload.dropped == {"no positive size": 1, "no submission time": 1}
    assert workload.notes == ["Columns that were not used: shift."]


def test_a_row_of_totals_is_no_job(file):
    rows = "sum,0,1,10", "ann,5,2,20", "Total,5,3,30"
    workload = read_workload(file("jobs.csv", "user,submit,nodes,runtime", *rows))
    assert [job.user for job in workload.jobs] == ["sum", "ann"]
    assert workload.dropped == {"a row of totals": 1}


@pytest.mark.parametrize("header", ["id,{},nodes,runtime", "JobID,{},NNodes,ElapsedRaw"])
def test_a_spreadsheets_serial_dates_do_not_pass_for_seconds(file, tmp_path, header):
    rows = "1,45719.25,1,10", "2,45720.5,1,10"
    with pytest.raises(InputError, match="spreadsheet's dates or seconds"):
        read_workload(file("jobs.csv", header.format("Submit"), *rows))
    workload = read_workload(file("jobs.csv", header.format("Submit (s)"), *rows))
    write_workload(workload, tmp_path / "again.csv")
    first, second = read_workload(tmp_path / "again.csv").jobs
    assert second.submit - first.submit == 1.25


def test_a_dump_of_steps_alone_is_refused(file):
    with pytest.raises(InputError, match="every JobID has a point"):
        read_workload(file("dump.txt", HEADER, sacct("1.0"), sacct("2.0")))


def test_an_option_that_would_do_nothing_is_refused(file):
    with pytest.raises(InputError, match="--size-in does not apply to an SWF log"):
        read_workload(file("a.swf", swf(1, 0, 10)), size_in="cpus")


# Conversions

LOG = Workload(
    [
        JobSpec("7_1", 0, 2, 60, Busy(60), "=ann", 5, 'say "hi", é', "physics", "gpu"),
        JobSpec("3", 0, 1, inf, Busy(93_600), "2", 0, None, None, "batch"),
        JobSpec("1", 40, 8, 20, Busy(30), None, 7200, "b", "1", None),
    ],
    nodes=8,
    start_epoch=1_700_000_000,
)


@pytest.mark.parametrize(
    ("name", "to"),
    [(f"a.{suffix}{gz}", None) for suffix in ("swf", "csv", "sacct", "json") for gz in ("", ".gz")]
    + [("a.json", "batsim5"), ("a.txt", "swf"), ("a.txt", "batsim4")],
)
def test_everything_survives_a_conversion(tmp_path, name, to):
    losses = write_workload(LOG, tmp_path / name, to)
    back = read_workload(tmp_path / name)
    assert [replace(job, profile_name=None) for job in back.jobs] == LOG.jobs
    assert back.start_epoch == (None if "csv" in name else LOG.start_epoch)
    assert back.nodes == 8 or losses == [
        "The file cannot hold the machine's size: run it with --nodes 8."
    ]


def test_what_a_format_cannot_hold_is_said(tmp_path):
    jobs = [
        JobSpec("a.b", 0.5, 1, 10, Delay(10, 1), extra={"k": 1}),
        JobSpec("c", 1, 1, 9, Delay(0), "u", 3),
    ]
    losses = " ".join(write_workload(Workload(jobs), tmp_path / "a.sacct"))
    for words in (
        "return code",
        "no time",
        "equal to their limit",
        "no recorded wait",
        "rounded",
        "replaced",
    ):
        assert words in losses
    assert "nb_res is the largest job" in write_workload(Workload(jobs), tmp_path / "a.json")[0]
    with pytest.raises(InputError, match="depends on the platform"):
        write_workload(Workload([JobSpec("1", 0, 1, inf, Homogeneous(1e9))]), tmp_path / "b.swf")
    with pytest.raises(InputError, match="already exists"):
        write_workload(LOG, tmp_path / "a.sacct")
    assert sorted(path.name for path in tmp_path.iterdir()) == ["a.json", "a.sacct"]


XDMOD = (
    "JobID|JobIDRaw|Cluster|Partition|QOS|Account|Group|GID|User|UID|Submit|Eligible|Start|End|"
    "Elapsed|ExitCode|State|NNodes|NCPUS|ReqCPUS|ReqMem|ReqTRES|AllocTRES|Timelimit|NodeList|JobName"
)
AWS = (
    "State|JobID|ReqCPUS|ReqMem|ReqNodes|Constraints|Submit|Eligible|Start|Elapsed|Suspended|End|"
    "ExitCode|DerivedExitCode|AllocNodes|NCPUS|MaxDiskRead|MaxDiskWrite|MaxPages|MaxRSS|MaxVMSize|"
    "CPUTime|UserCPU|SystemCPU|TotalCPU|Partition"
)
PUBLIC = {
    "swf/KTH-SP2-1996-2006-edition.swf.gz": (28_489, None),
    "swf/CTC-SP2-1996-3.1-cln.swf.gz": (77_222, None),
    "swf/NASA-iPSC-1993-3.1-cln.swf.gz": (18_239, None),
    "swf/LLNL-Thunder-2007-1.1-cln.swf.gz": (121_039, None),
    "swf/CEA-Curie-2011-2.1-cln.swf.gz": (312_826, None),
    "swf/HCMUT-SuperNodeXP-2017-1.0.swf.gz": (15_886, None),
    "sacct/aalto_slurm2sql_steps.txt": (5, None),
    "sacct/ubccr_all_fields_2021-01.txt": (15, None),
    "sacct/xdmod_phillips_noheader.txt.gz": (4_285, XDMOD),
}


@pytest.mark.parametrize("name", PUBLIC)
def test_public_logs_convert_and_every_row_is_accounted_for(public_data, tmp_path, name):
    rows, columns = PUBLIC[name]
    workload = read_workload(public_data / name, columns=columns)
    assert len(workload.jobs) + workload.dropped.total() == rows
    workload.jobs = workload.jobs[:: 1 + rows // 5000]  # from every part of the log, and quick
    for suffix in ("swf", "json"):
        write_workload(workload, tmp_path / f"a.{suffix}")
        back = read_workload(tmp_path / f"a.{suffix}")
        if suffix == "swf" and "sacct" in name:
            assert "cores within nodes" in back.notes[0]
            kept = attrgetter("id", "submit", "size", "runtime", "walltime", "recorded_start")
            assert list(map(kept, back.jobs)) == list(map(kept, workload.jobs))
        else:
            assert [replace(job, profile_name=None) for job in back.jobs] == workload.jobs


def test_the_public_dump_of_jobs_that_never_started(public_data):
    workload = read_workload(public_data / "sacct/aws_start_none_noheader.txt", columns=AWS)
    assert (workload.jobs, workload.dropped) == ([], {"never started": 2})


def test_the_public_dump_without_times_is_refused(public_data):
    with pytest.raises(InputError, match=r"missing columns: JobID; .*Elapsed"):
        read_workload(public_data / "sacct/kabre_2024_no_jobid.txt.gz")


def test_xdmod_against_a_plain_count(public_data):
    path = public_data / "sacct/xdmod_phillips_noheader.txt.gz"
    lines = gzip.decompress(path.read_bytes()).decode().splitlines()
    rows = [dict(zip(XDMOD.split("|"), line.split("|"), strict=False)) for line in lines]
    ran = [
        row for row in rows if row["NodeList"] != "None assigned" and row["Elapsed"] != "00:00:00"
    ]
    workload = read_workload(path, columns=XDMOD)
    assert workload.dropped["never started"] == 239
    assert sum(job.size for job in workload.jobs) == sum(int(row["NNodes"]) for row in ran)
