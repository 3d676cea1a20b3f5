"""What jobs need of their nodes and what they wait for: read, selected, copied and written."""

import json
from dataclasses import replace
from math import inf

import pytest

from noctule import Busy, InputError, JobSpec, Workload, read_workload, simulate, write_workload
from noctule.advice.capacity import find_capacity
from noctule.model.needs import Needs
from noctule.model.units import WEEK
from noctule.model.workload import Ties

MIB, GIB = 2**20, 2**30


@pytest.fixture
def file(tmp_path):
    def write(*lines, name="log.txt"):
        (tmp_path / name).write_text("\n".join(lines).replace("@", "2025-03-03T") + "\n")
        return tmp_path / name

    return write


def only_job(file, columns, cells, separator="|", **settings):
    if separator == "|":
        lines = f"JobID|Submit|Elapsed|{columns}", f"1|@08:00:00|00:01:00|{cells}"
    else:
        lines = f"submit,runtime,{columns}", f"10,60,{cells}"
    [job] = read_workload(file(*lines), **settings).jobs
    return job


@pytest.mark.parametrize(
    ("columns", "cells", "needs"),
    [
        ("NNodes|NCPUS|ReqMem", "2|8|1000Mc", Needs(4, 4000 * MIB)),
        ("NNodes|NCPUS|ReqMem", "2|8|3Gn", Needs(4, 3 * GIB)),
        ("NNodes|NCPUS|ReqMem", "2|8|62.50G", Needs(4, 32000 * MIB)),
        ("NNodes|NCPUS|ReqMem", "2|8|0?", Needs(4)),
        ("NNodes|ReqMem", "2|4G", Needs(memory=2 * GIB, exclusive=True)),
        ("NNodes|NCPUS|ReqGRES", "2|8|gpu:V100:2", Needs(4, 0, 2, "v100")),
        ("NNodes|NCPUS|AllocGRES", "2|8|gpu:2", Needs(4, 0, 1)),
        ("NNodes|NCPUS|Constraints", "1|8|ib|opa", Needs(8, constraint="ib|opa")),
        ("ReqTRES|AllocTRES", "cpu=2,mem=2G,node=2|cpu=32,mem=32G,node=2", Needs(16, 16 * GIB)),
        ("AllocTRES", "cpu=2,gres/gpu:a=2,gres/gpu=2,gres/gpumem=8G,node=2", Needs(1, 0, 1, "a")),
        ("NNodes|ReqTRES|AllocTRES", "2|gres/gpu=2|cpu=2,gres/gpu:a=2", Needs(1, 0, 1)),
        ("NNodes", "2", None),
        ("NCPUS|ReqMem", "8|4G", None),
    ],
)
def test_needs_in_sacct(file, columns, cells, needs):
    assert only_job(file, columns, cells).needs == needs


@pytest.mark.parametrize(
    ("columns", "cells", "size", "needs"),
    [
        ("nodes,cpus,memory,gpus", "2,8,16GB,2", 2, Needs(4, 8e9, 1)),
        ("nodes,cpus,memory_per_node,gpus_per_node", "2,8,16G,2", 2, Needs(4, 16 * GIB, 2)),
        ("Nodes,NCores,Mem per CPU (MiB)", "2,8,100", 2, Needs(4, 400 * MIB)),
        ("nodes,cpus,mem_gb,GPU type,num_gpus", "1,0.5,2,t4,0.25", 1, Needs(0.5, 2e9, 0.25, "t4")),
        ("nodes,cpus,req_mem,gres", "1,2,10Mc,gpu:t4:1", 1, Needs(2, 20 * MIB, 1, "t4")),
        ("nodes,cpus,constraint,exclusive", "1,2,ib,Yes", 1, Needs(2, 0, 0, None, "ib", True)),
        ("cpu_milli,memory_mib,num_gpu,gpu_milli", "6000,12,1,460", 1, Needs(6, 12 * MIB, 0.46)),
        ("cpus,gpus", "8,1", 1, Needs(8, 0, 1)),
        ("gpus", "2", 1, Needs(gpus=2)),
        ("cpus,memory", "8,-1", 8, None),
    ],
)
def test_needs_in_a_table(file, columns, cells, size, needs):
    job = only_job(file, columns, cells, ",")
    assert (job.size, job.needs, job.extra) == (size, needs, None)


def test_memory_with_no_unit_is_counted_and_left_to_policies(file):
    log = read_workload(file("submit,runtime,nodes,cpus,mem", "0,60,1,2,4000"))
    assert (log.jobs[0].needs, log.jobs[0].extra) == (Needs(2), {"mem": "4000"})
    assert "no unit" in next(iter(log.changed))


@pytest.mark.parametrize(
    ("columns", "cells", "separator"),
    [
        ("NNodes|AllocTRES", "1|cpu=many", "|"),
        ("NNodes|ReqMem", "1|lots", "|"),
        ("nodes,memory", "1,4XB", ","),
        ("nodes,gpus", "1,-3", ","),
        ("nodes,exclusive", "1,perhaps", ","),
    ],
)
def test_a_need_that_cannot_be_read_names_its_line(file, columns, cells, separator):
    with pytest.raises(InputError, match=f"line 2: {columns.split(separator)[1]} "):
        only_job(file, columns, cells, separator)


def test_sizes_in_cpus_state_no_needs(file):
    job = only_job(file, "nodes,cpus,gpus", "2,8,1", ",", size_in="cpus")
    assert (job.size, job.needs) == (8, None)


@pytest.mark.parametrize(
    ("request_", "needs"),
    [
        ("select=2:ncpus=4:mem=8gb:ngpus=1:gpu_type=v100", Needs(4, 8 * GIB, 1, "v100")),
        ("select=1:ncpus=6+1:ncpus=2 Resource_List.place=scatter:excl", Needs(4, exclusive=True)),
        ("nodes=2:ppn=4:gpus=2 Resource_List.pmem=1gb", Needs(4, 4 * GIB, 2)),
    ],
)
def test_needs_in_pbs(file, request_, needs):
    record = "01/01/1970 00:03:20;E;7.s;user=u ctime=100 etime=130 start=140 end=200 "
    [job] = read_workload(file(f"{record}exec_host=a/0*4+b/0*4 Resource_List.{request_}")).jobs
    assert (job.size, job.needs, job.recorded_nodes) == (2, needs, "a,b")
    assert (job.ties, job.recorded_wait) == (Ties(30), 10)


def test_needs_in_batsims_json(file):
    job = {"id": 1, "subtime": 5, "res": 2, "profile": "d", "cpus": 8, "memory": "4GB"}
    job |= {"eligible": 9, "after": [0], "gpus": "some"}
    text = json.dumps({"jobs": [job], "profiles": {"d": {"type": "delay", "delay": 1}}})
    [job] = read_workload(file(text)).jobs
    assert (job.needs, job.ties, job.extra) == (Needs(4, 2e9), Ties(4, ("0",)), {"gpus": "some"})


def test_holds_and_parts_in_sacct(file):
    rows = (f"{id}|@08:00:00|@08:10:00|@08:15:00|00:01:00|1|c[1-2]" for id in ("2+0", "2+1", "3"))
    log = read_workload(file("JobID|Submit|Eligible|Start|Elapsed|NNodes|NodeList", *rows))
    assert [job.ties for job in log.jobs] == [Ties(600, group="2")] * 2 + [Ties(600)]
    assert {(job.recorded_wait, job.recorded_nodes) for job in log.jobs} == {(300, "c[1-2]")}


def test_other_columns_reach_policies_but_outcomes_do_not(file):
    header = "submit,runtime,nodes,prio,code,stretch,node_hours,end,MaxRSS,attempts,partition"
    rows = "0,60,1,5,007,1,0.02,60,4K,x,a", "0,60,1,,12,1,0.02,60,4K,=y,b"
    path = file(header, *rows)
    extras = [job.extra for job in read_workload(path).jobs]
    assert extras == [{"prio": 5, "code": "007", "attempts": "x"}, {"code": "12", "attempts": "=y"}]
    jobs = simulate(path, nodes=2).jobs
    shown = jobs[["partition", "code", "attempts", "extra_attempts"]].values.tolist()
    assert shown == [["a", "007", 1, "x"], ["b", "12", 1, "=y"]]


def test_slurms_own_fields_reach_policies(file):
    columns = "NNodes|qos|PRIORITY|ReqMem|AllocTRES|CPUTime|SubmitLine"
    cells = "1|7|90|4G|cpu=2,license/ansys=3|00:02:00|sbatch --mem-per-cpu=2G --wrap=sleep 60"
    extra = only_job(file, columns, cells).extra
    licence = {"ansys": 3, "allocated_pools": "license/ansys=3"}
    assert extra == {"QOS": "7", "Priority": 90, "memory_per": "cpu", **licence}


@pytest.mark.parametrize("column", ["ReqTRES", "AllocTRES"])
def test_a_licence_that_has_no_pool_is_named(file, column):
    row = "|2025-03-01T00:00:00|00:01:00|1|cpu=1,license/ansys=1,license/mat=1"
    path = file(f"JobID|Submit|Elapsed|NNodes|{column}", f"1{row}", f"2{row}", name="a.sacct")

    def told(**pool):
        warnings = simulate(path, nodes=2, **pool).summary["warnings"]
        return [warning for warning in warnings if "Not simulated" in warning]

    assert "ansys without --pool (2 of 2 jobs), mat without" in told()[0]
    assert told(pool="Ansys=1") == ["Not simulated: mat without --pool (2 of 2 jobs)."]
    assert told(pool="ansys=1,mat=1") == []


def test_an_swf_job_follows_its_preceding_job(file):
    first = "1 0 0 100 1 -1 -1 1 -1 2048 1 -1 -1 -1 -1 -1 -1 -1"
    second = "2 0 130 50 1 -1 -1 1 -1 -1 1 -1 -1 -1 -1 -1 1 20"
    log = read_workload(file(first, second, name="a.swf"))
    assert log.jobs[0].needs == Needs(memory=2 * MIB, exclusive=True)
    assert (log.jobs[1].recorded_wait, log.jobs[1].recorded_start) == (10, 130)
    jobs = simulate(log, nodes=2).jobs
    assert (list(jobs["starting_time"]), list(jobs["waiting_time"])) == ([0, 120], [0, 0])


def test_nodes_are_not_divided_again(file):
    rows = (f"{id}|@08:00:00|01:00:00|4|128" for id in (1, 2))
    path = file("JobID|Submit|Elapsed|NNodes|NCPUS", *rows)
    assert simulate(path, nodes=4, cores_per_node=32).summary["mean_wait"] == 1800


def job(id, submit=0.0, size=1, **more):
    return JobSpec(id, submit, size, inf, Busy(60.0), **{"recorded_wait": 5.0} | more)


def test_processors_that_become_nodes_keep_their_memory():
    log = Workload([job("1", size=6, needs=Needs(memory=GIB, exclusive=True))])
    [kept] = read_workload(log, cores_per_node=4).jobs
    assert (kept.size, kept.needs.memory) == (2, 3 * GIB)


def test_a_job_whose_parent_is_cut_off_keeps_its_recorded_hold():
    log = Workload([job("1"), job("2", 20.0, ties=Ties(3, ("1",), recorded_hold=42))])
    assert read_workload(log, since=10).jobs[0].ties == Ties(45, ("1",))


@pytest.mark.parametrize("how", ["demand", "resample"])
def test_copies_follow_copies(how):
    jobs = []
    for week in range(5):
        parts = [job(f"{week}+{n}", week * WEEK, ties=Ties(group=str(week))) for n in (0, 1)]
        jobs += [*parts, job(f"c{week}", week * WEEK + 1, ties=Ties(after=(f"{week}+0",)))]
    log = Workload([replace(each, user="ann") for each in jobs], nodes=4)
    recipe = {"kind": "resample", "log": log, "weeks": 10}
    copies = (read_workload(log, demand=3) if how == "demand" else read_workload(recipe)).jobs
    submits = {each.id: each.submit for each in copies}
    gaps = [each.submit - submits[id] for each in copies for id in each.ties.after]
    assert gaps == [1] * (len(copies) // 3) and len(copies) >= 30
    groups = [each.ties.group for each in copies if each.ties.group]
    assert set(map(groups.count, groups)) == {2}


def test_the_load_is_that_of_the_busiest_resource():
    needs = Needs(1), Needs(2, gpus=1), None
    log = Workload([job(str(n), 50.0 * n, needs=each) for n, each in enumerate(needs)], nodes=1)
    machine = {"cores_per_node": 8}
    scaled = read_workload(log, load=0.5, **machine)
    assert scaled.jobs[-1].submit == (0 + 1 + 1) * 60 / 0.5  # the one GPU
    assert simulate(log, load=0.5, gpus_per_node=4, **machine).jobs["submission_time"].max() == 165
    with pytest.raises(InputError, match="--cores-per-node"):
        read_workload(log, load=0.5)
    alike = [job(str(n), n // 4, needs=Needs(1), recorded_nodes="a") for n in range(8)]
    with pytest.raises(InputError, match="--load alone"):
        simulate(Workload(alike, nodes=1), load=0.5)


RICH = [
    job("1+0", size=2, needs=Needs(4, 3 * GIB, 1, "t4", "ib|opa"), ties=Ties(30, group="1")),
    job("1+1", needs=Needs(0.5, 8e9, 0.46), ties=Ties(30, group="1"), recorded_nodes="c[1,3]"),
    job("2", 7.0, application="a", extra={"QOS": "high", "Priority": 3, "code": "007"}),
]
TIED = job("3", 9.0, needs=Needs(2, exclusive=True), ties=Ties(0, ("2", "1+0"), 4, None, 90))


@pytest.mark.parametrize("to", ["csv", "sacct", "batsim4", "batsim5"])
def test_writers_keep_needs_and_ties(tmp_path, to):
    jobs = RICH if to == "sacct" else [*RICH, TIED]
    assert "lose" not in str(write_workload(Workload(jobs), tmp_path / "a", to))
    assert [replace(j, profile_name=None) for j in read_workload(tmp_path / "a").jobs] == jobs


@pytest.mark.parametrize(("first", "fact"), [("swf", "GPUs"), ("sacct", "exclusive nodes")])
@pytest.mark.parametrize("then", ["swf", "csv", "sacct", "json"])
def test_what_is_lost_travels_with_the_file(tmp_path, first, fact, then):
    a, b = tmp_path / f"a.{first}", tmp_path / f"b.{then}"
    assert f"lose their {fact}" in str(write_workload(Workload([*RICH, TIED]), a))
    write_workload(read_workload(a), b)
    [note] = [note for note in read_workload(b).notes if note.startswith("Lost")]
    assert fact in note and "dependencies" in note


def test_what_is_lost_reaches_runs_and_advice(tmp_path):
    write_workload(Workload(RICH, nodes=8), path := tmp_path / "a.swf")
    assert "GPUs" in simulate(path).summary["warnings"][0]
    assert any("Lost" in w and "GPUs" in w for w in find_capacity(path, "mean_wait<1h").warnings)


@pytest.mark.parametrize(
    ("name", "rows", "gpus"),
    [("alibaba_2023_pods", 8152, True), ("theta_2023", 14374, False), ("ub_week", 19579, True)],
)
def test_public_tables_load_as_they_are(public_data, name, rows, gpus):
    log = read_workload(public_data / f"clusters/{name}.csv.gz")
    assert len(log.jobs) + log.dropped.total() == rows and len(log.jobs) > 0.85 * rows
    assert any(job.needs.gpus for job in log.jobs) == gpus
    assert {field for job in log.jobs for field in job.extra or ()} <= {"qos"}


def test_memory_without_a_unit_still_says_that_cores_are_no_nodes(tmp_path):
    (log := tmp_path / "log.csv").write_text("id,submit,runtime,cores,memory\n1,0,60,4,30000\n")
    (job,) = read_workload(log).jobs
    assert (job.size, job.needs.cores) == (1, 4)


def test_bare_times_have_the_unit_of_the_submissions(tmp_path):
    (log := tmp_path / "log.csv").write_text("submit (h),nodes,eligible,start,end\n1,1,4,5,7\n")
    (job,) = read_workload(log).jobs
    assert (job.ties.eligible, job.recorded_wait, job.runtime) == (3 * 3600, 3600, 2 * 3600)
