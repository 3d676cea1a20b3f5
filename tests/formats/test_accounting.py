"""Logs as Slurm and PBS write them."""

import json
from math import inf

import pytest

from noctule import InputError, read_workload, simulate
from noctule.features.requests.runtimes import Selection, read_runs

DAY = "2025-03-03T"
T0 = 1740988800  # 08:00 UTC on that day


@pytest.fixture
def file(tmp_path):
    def write(*lines, name="log.txt"):
        content = b"\n".join(line if type(line) is bytes else line.encode() for line in lines)
        (tmp_path / name).write_bytes(content.replace(b"@", DAY.encode()) + b"\n")
        return tmp_path / name

    return write


def facts(workload):
    return [(j.id, j.submit, j.size, j.runtime, j.walltime, j.recorded_wait) for j in workload.jobs]


def node_seconds(workload):
    return sum(job.size * job.runtime for job in workload.jobs)


# Columns of fixed width

WIDTHS = {"JobID": 12, "JobName": 10, "User": 9, "Submit": 19, "Elapsed": 10, "Timelimit": 10}
WIDTHS |= {"NNodes": 8, "State": 10}


def fixed(*jobs):
    usual = {"JobName": "x", "User": "ann", "Submit": DAY + "08:00:00", "Elapsed": "00:01:00"}
    usual |= {"Timelimit": "01:00:00", "NNodes": "2", "State": "COMPLETED"}
    rows = [{n: n for n in WIDTHS}, {n: "-" * w for n, w in WIDTHS.items()}]
    return [
        "".join(
            (row[n] if len(row[n]) <= w else row[n][: w - 1] + "+").rjust(w) + " "
            for n, w in WIDTHS.items()
        )
        for row in rows + [usual | job for job in jobs]
    ]


@pytest.mark.parametrize(
    "cut",
    [
        [{"JobID": "12345678_1000"}, {"JobID": "12345678_1001"}],
        [{"JobID": "1", "User": "alexandra.a"}, {"JobID": "2", "User": "alexandra.b"}],
        [{"JobID": "1", "Elapsed": "10-00:00:00"}],
    ],
)
def test_cut_cells_are_refused_with_the_flag(file, cut):
    with pytest.raises(InputError, match=r"line 3: \w+ '.*\+' was cut .* --parsable2"):
        read_workload(file(*fixed(*cut)))


def test_cut_ids_are_refused_in_other_tables(file):
    with pytest.raises(InputError, match="--parsable2"):
        read_workload(file("job,submit,nodes,runtime", *["12345678_10+,0,1,60"] * 2))
    with pytest.raises(InputError, match="--parsable2"):
        read_runs(file("JobID Elapsed", *["12345678_10+ 00:01:00"] * 2), Selection())


def test_fixed_width_is_read_where_nothing_is_in_doubt(file):
    lines = fixed(
        {"JobID": "1", "JobName": "my job", "User": "", "State": "CANCELLED by 1000"},
        {"JobID": "1.interactive", "User": "", "Timelimit": ""},
        {"JobID": "2", "JobName": "a_very_long_name", "Timelimit": "Partition_Limit"},
        {"JobID": "3", "JobName": "c++", "State": "OUT_OF_MEMORY"},
    )
    workload = read_workload(file(*lines), states="cancelled,completed,out_of_memory")
    assert [(j.id, j.application, j.user, j.walltime) for j in workload.jobs] == [
        ("1", "my job", None, 3600),
        ("2", None, "ann", inf),
        ("3", "c++", "ann", 3600),
    ]
    assert (workload.dropped.total(), workload.changed.total()) == (1, 1)


# Resized and suspended jobs

RESIZED = "JobID|Submit|Start|Elapsed|NNodes|State"
FIRST = "7|@08:00:00|@08:10:00|10:00:00|64|RESIZING"


@pytest.mark.parametrize(
    "last",
    [
        "7|@18:10:00|@18:10:00|00:30:00|63|COMPLETED",
        "7|@08:00:00|@08:10:00|00:30:00|63|COMPLETED",
        "7|@18:10:00|@08:10:00|10:30:00|63|COMPLETED",  # as Slurm 22.05 writes it
    ],
)
def test_a_resized_job_keeps_its_node_hours(file, last):
    for rows in (FIRST, last), (last, FIRST), (FIRST, last, FIRST, last):
        workload = read_workload(file(RESIZED, *rows), states="completed")
        assert facts(workload) == [("7", 0, 64, 671.5 * 3600 / 64, inf, 600)]
        assert workload.dropped.total() == len(rows) - 1


def test_a_job_that_is_resized_twice_or_has_not_ended(file):
    second, third = "7|@18:10:00|@08:10:00|11:00:00|32|", "7|@19:10:00|@08:10:00|13:00:00|1|FAILED"
    assert (
        node_seconds(read_workload(file(RESIZED, FIRST, second + "RESIZING", third))) == 674 * 3600
    )
    assert read_workload(file(RESIZED, FIRST, second + "RUNNING")).jobs == []
    assert node_seconds(read_workload(file(RESIZED, FIRST))) == 640 * 3600


def test_a_resized_job_without_starts(file):
    top = "JobID|Submit|Elapsed|NNodes|State", "7|@08:00:00|10:00:00|64|RESIZING"
    workload = read_workload(file(*top, "7|@08:00:00|00:30:00|63|COMPLETED"))
    assert node_seconds(workload) == 671.5 * 3600
    with pytest.raises(InputError, match=r"job 7 was resized.*add Start"):
        read_workload(file(*top, "7|@18:00:00|10:30:00|63|COMPLETED"))


@pytest.mark.parametrize("names", ["JobID|NNodes|Timelimit", "id|nodes|limit"])
def test_suspended_time_is_no_run_time(file, names):
    row = "1|1|02:00:00|@08:00:00|@08:00:00|@12:00:00|03:00:00"
    run = simulate(file(names + "|Submit|Start|End|Suspended", row), nodes=1)
    assert run.jobs[["execution_time", "final_state"]].values.tolist() == [
        [3600, "COMPLETED_SUCCESSFULLY"]
    ]


def test_overlapping_dumps_repeat_no_requeued_job(file):
    rows = "1|@08:00:00|@08:00:00|00:05:00|1|REQUEUED", "1|@08:05:00|@08:06:00|00:09:00|1|FAILED"
    assert [job.id for job in read_workload(file(RESIZED, *rows, *rows)).jobs] == ["1", "1-2"]


# Free text, stray bytes and delimiters

CELLS = {"JobID": "1", "JobName": "a|b", "User": "ann", "Submit": "@08:00:00", "NNodes": "2"}
CELLS |= {"Elapsed": "00:01:00", "Timelimit": "01:00:00", "WorkDir": "/home", "Account": ""}


@pytest.mark.parametrize("command", ["env | sort", "a || b | c", "env | sort\nsleep 1\n\n7 | wc"])
@pytest.mark.parametrize(
    "header",
    [
        "JobID|JobName|User|Submit|Elapsed|Timelimit|NNodes|SubmitLine",
        "JobID|JobName|SubmitLine|User|Submit|Elapsed|Timelimit|NNodes",
        "JobID|JobName|User|Account|SubmitLine|Submit|Elapsed|Timelimit|NNodes",
        "JobID|JobName|Submit|Elapsed|NNodes|SubmitLine|Timelimit|User|WorkDir",
    ],
)
def test_free_text_on_every_row(file, header, command):
    cells = CELLS | {"SubmitLine": f"sbatch --wrap={command}"}
    rows = ("|".join((cells | {"JobID": n})[name] for name in header.split("|")) for n in "123")
    workload = read_workload(file(header, *rows))
    assert facts(workload) == [(n, 0, 2, 60, 3600, None) for n in "123"]
    assert {(job.user, job.application) for job in workload.jobs} == {("ann", "a|b")}


@pytest.mark.parametrize(("column", "is_read"), [("ReqMem", True), ("Colour", False)])
def test_the_command_is_used_where_it_tells_how_memory_was_asked_for(file, column, is_read):
    header = f"JobID|Submit|Elapsed|NNodes|NCPUS|{column}|SubmitLine"
    workload = read_workload(file(header, "1|@08:00:00|00:01:00|1|2|2G|sbatch --mem-per-cpu=1G a"))
    assert ("memory_per" in workload.jobs[0].extra) == is_read
    assert ("SubmitLine" not in " ".join(workload.notes)) == is_read


def test_a_row_that_is_cut_short_is_no_free_text(file):
    lines = "JobID|Submit|Elapsed|NNodes|SubmitLine", "1|@08:00:00|00:01:00|1|srun a", "2|@08:0"
    assert read_workload(file(*lines)).dropped == {"cannot be split into its columns": 1}


def test_the_public_dump_of_submit_lines(public_data):
    workload = read_workload(public_data / "sacct/ubccr_submit_lines.txt")
    assert {(j.size, j.runtime, j.walltime, j.user) for j in workload.jobs} == {
        (1, 56, 86400, "user001")
    }
    assert len(workload.jobs) == 4
    assert workload.dropped == {"a step of a job": 2, "repeats an earlier row": 1}


def test_stray_bytes_are_read_and_keep_names_apart(file):
    names = b"caf\xe9", b"caf\xe8", "café".encode()
    rows = (b"%d|%s|@08:00:00|00:01:00|1" % pair for pair in enumerate(names))
    workload = read_workload(file("JobID|JobName|Submit|Elapsed|NNodes", *rows))
    assert [job.application for job in workload.jobs] == [r"caf\xe9", r"caf\xe8", "café"]
    dump = json.dumps({"jobs": [slurm_job(name=r"caf? \x")]}).encode().replace(b"?", b"\xe9")
    assert read_workload(file(dump)).jobs[0].application == r"caf\xe9 \x"


@pytest.mark.parametrize(
    "delimiter", ["^|^", "||", "|;|", "~", "###", "§", "+|+", "<SEP>", "\x1f", ";", ",", "\t"]
)
@pytest.mark.parametrize("end", [0, 1])
def test_another_delimiter(file, delimiter, end):
    cells = CELLS | {"AllocTRES": "cpu=4,gres/gpu=1,mem=1G,node=2"}
    header, row = (delimiter.join(line) + delimiter * end for line in (cells, cells.values()))
    workload = read_workload(file(header, row))
    assert facts(workload) == [("1", 0, 2, 60, 3600, None)]
    assert (workload.jobs[0].application, workload.jobs[0].needs[:3]) == ("a|b", (2, 2**29, 0.5))
    if delimiter == "^|^" and not end:
        bare = file(delimiter.join(list(CELLS.values())[:-1]))
        assert facts(read_workload(bare, columns=list(CELLS)[:-1])) == facts(workload)


# Names of columns, and warnings


@pytest.mark.parametrize(
    "header",
    [
        "JobID,Submit,WaitTime,Elapsed,NNodes,Colour",
        "JobID,SubmitTime,WaitTime,RunTime,NNodes,Colour",
        "job,submit_time,wait_time,run_time,node_num,Colour",
        "job_id,SubmitTime,WaitTime,wallclock_used,nodes_req,Colour",
        "job_id,submit,queue_wait,runtime,NODES_REQUESTED,Colour",
    ],
)
def test_usual_column_names(file, header):
    workload = read_workload(file(header, "1,@08:00:00,30,60,2,red"))
    assert facts(workload) == [("1", 0, 2, 60, inf, 30)]
    assert workload.notes == ["Columns that were not used: Colour."]


def test_warnings_are_about_the_jobs_that_are_kept(file):
    path = file(
        "JobID|Submit|Elapsed|NNodes|NCPUS|Partition|QOS|ReqMem|AllocTRES",
        "1|@08:00:00|00:01:00|1|8|cpu|normal|0|cpu=8",
        "2|@09:00:00|00:01:00|1|2|gpu|high|4G|cpu=2,gres/gpu=1",
    )
    assert read_workload(path).notes == ["Not simulated: QOS without --policy slurm (2 in use)."]
    assert read_workload(path, partition="cpu").notes == read_workload(path, until="1m").notes == []
    assert "GPUs" not in str(simulate(path, partition="cpu", nodes=1).summary["warnings"])
    whole = read_workload(path, size_in="cpus")
    unmet = "Not simulated: GPUs (1 of {0} jobs), memory (1 of {0} jobs)"
    assert unmet.format(2) + ", QOS without --policy slurm (2 in use)." in whole.notes
    assert unmet.format(1) + "." in read_workload(whole, partition="gpu").notes
    assert "GPUs" not in str(read_workload(whole, partition="cpu").notes)


# sacct --json


def wrapped(number):
    return {"set": number is not None, "infinite": number is None, "number": number or 0}


def slurm_job(number=lambda n: n, word=str, *, task=None, limit=30, state="COMPLETED", **other):
    start = other.pop("start", T0 + 5)
    return {
        "job_id": 9,
        "allocation_nodes": 2,
        "array": {"job_id": 0 if task is None else 4, "task_id": number(task)},
        "het": {"job_id": 0, "job_offset": number(None)},
        "state": {"current": word(state)},
        "time": {"submission": T0, "start": start, "elapsed": 60, "limit": number(limit)},
        "tres": {"allocated": [{"type": "cpu", "name": None, "count": 64}]},
        "steps": [{"time": {"elapsed": 1}}],
    } | other


@pytest.mark.parametrize("shape", [(), (wrapped,), (wrapped, lambda word: [word])])
@pytest.mark.parametrize("name", ["dump.json", "dump.txt"])
def test_each_shape_of_sacct_json(file, shape, name):
    jobs = [
        slurm_job(*shape),
        slurm_job(*shape, task=0, limit=None),
        slurm_job(*shape, job_id=10, state="RUNNING"),
        slurm_job(*shape, job_id=11, state="CANCELLED", start=0),
    ]
    for document in {"jobs": jobs}, jobs:
        path = file(json.dumps(document), name=name)
        workload = read_workload(path)
        assert facts(workload) == [("9", 0, 2, 60, 1800, 5), ("4_0", 0, 2, 60, inf, 5)]
        assert workload.dropped == {"still running": 1, "never started": 1}
        assert workload.start_epoch == T0
    assert {job.size for job in read_workload(path, size_in="cpus").jobs} == {64}
    assert read_runs(path, Selection()).seconds == [60, 60]


def test_sacct_json_that_stops_short_is_named(file):
    with pytest.raises(InputError, match="not the whole output of one sacct --json"):
        read_workload(file(json.dumps({"jobs": [slurm_job()]})[:-9]))


def test_json_and_text_of_one_real_slurm_agree(public_data):
    folder = public_data.parent / "slurm/07_odd"
    if not folder.is_dir():
        pytest.skip("the recordings of Slurm are absent")
    text, document = (read_workload(folder / f"jobs.{end}") for end in ("sacct", "json"))
    assert (facts(text), text.dropped) == (facts(document), document.dropped)
    assert [j.size * j.runtime for j in text.jobs if j.id == "3"] == [4 * 290 + 2 * 312]


# PBS


def pbs(kind, job, start, end, fields="exec_host=a/0*4+a/1*4+b/0*4 Exit_status=0"):
    return (
        f"03/03/2025 09:{end // 60:02}:{end % 60:02};{kind};{job}.srv;user=ann "
        f'account="big queue=x" queue=long ctime={T0} start={T0 + start} end={T0 + end} '
        f"Resource_List.nodect=3 Resource_List.walltime=00:10:00 {fields}"
    )


def test_pbs_accounting(file):
    lines = [
        "03/03/2025 09:00:00;Q;1.srv;queue=long",
        pbs("R", 1, 10, 70),
        pbs(
            "E", 1, 100, 400, "exec_host=a/0-2,5+b/0 Exit_status=0 resources_used.walltime=00:04:00"
        ),
        pbs("E", "2[0]", 20, 630, "Exit_status=-29"),
        pbs("E", "2[]", 20, 630),
        "03/03/2025 09:00:00;D;3.srv;requestor=ann",
        pbs("E", 3, 30, 40, "exec_host=a/0 Exit_status=271"),
        "03/03/2025 09:00:00;Q;4.srv;queue=long",
        "03/03/2025 09:00:00;S;5.srv;user=ann",
    ]
    workload = read_workload(path := file(*lines))
    assert facts(workload) == [
        ("1", 0, 2, 60, 600, 10),
        ("2[0]", 0, 3, 610, 600, 20),
        ("3", 0, 1, 10, 600, 30),
        ("1-2", 70, 2, 240, 600, 30),
    ]
    assert len(workload.jobs) + workload.dropped.total() == len(lines)
    assert workload.dropped["never started"] == workload.dropped["still running"] == 1
    assert {(j.user, j.account, j.partition) for j in workload.jobs} == {
        ("ann", "big queue=x", "long")
    }
    assert str(workload.calendar.date(0)) == "2025-03-03 09:00:00+01:00"
    in_cpus = read_workload(path, size_in="cpus", states="requeued,completed")
    assert [job.size for job in in_cpus.jobs] == [12, 5]
    assert [j.id for j in read_workload(path, states="timeout,cancelled").jobs] == ["2[0]", "3"]


def test_a_pbs_record_that_is_cut_short_is_named(file):
    with pytest.raises(InputError, match=r"line 2: the record of job 2\.srv has no field 'end'"):
        read_workload(file(pbs("E", 1, 0, 9), pbs("E", 2, 0, 9).partition(" end=")[0]))


def test_the_public_pbs_log(public_data):
    workload = read_workload(public_data / "clusters/casper_pbs_accounting.txt", size_in="cpus")
    assert facts(workload) == [
        ("4215034", 0, 1, 216, 21600, 11),
        ("4215065", 383, 1, 2007, 21600, 7),
        ("4215265", 2083, 5, 19, 1500, 6),
    ]
    assert workload.dropped.total() == 15
    assert str(workload.calendar.date(0)) == "2025-03-31 10:59:23-06:00"


def test_an_empty_pbs_log_is_named(file):
    with pytest.raises(InputError, match=r"20240401: is empty"):
        read_workload(file("", name="20240401"))


@pytest.mark.parametrize(
    "record", ["Q;1.server;queue=workq", "L;license;floating license hour:0 day:0 month:0 max:0"]
)
def test_a_pbs_log_in_which_no_job_ended_counts_its_records(file, record):
    workload = read_workload(file(f"04/01/2024 10:00:00;{record}"))
    assert not workload.jobs and workload.dropped.total() == 1


def test_a_plain_table_joins_resized_jobs_and_drops_unfinished_ones(file):
    workload = read_workload(
        file(
            "id,submit,start,nodes,runtime,state",
            "7,0,0,64,10:00:00,RESIZING",
            "8,5,5,2,100,RUNNING",
            "7,0,36000,63,00:30:00,COMPLETED",
            "9,6,,2,100,Pending",
        )
    )
    assert [job.id for job in workload.jobs] == ["7"]
    assert node_seconds(workload) == pytest.approx(671.5 * 3600)
    assert workload.dropped["still running"] == workload.dropped["never started"] == 1
    assert workload.dropped.total() == 3


def test_a_piece_without_a_run_time_is_refused(file):
    with pytest.raises(InputError, match=r"line 2.*has no run time"):
        read_workload(file("id,submit,nodes,runtime,state", "7,0,4,,RESIZING", "7,0,3,9,COMPLETED"))
