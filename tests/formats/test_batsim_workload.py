import json
from dataclasses import replace
from math import inf

import pytest

from noctule import InputError, JobSpec, Workload, simulate
from noctule.formats.batsim_workload import read_batsim_workload, write_batsim_workload
from noctule.formats.swf import read_swf
from noctule.model.profiles import Busy, Composed, Delay, Homogeneous, HomogeneousTotal, Pfs

JOB = {"id": 1, "subtime": 0, "res": 4, "profile": "p"}
DELAY = {"type": "delay", "delay": 5}


@pytest.fixture
def read(tmp_path):
    def read(profile=DELAY, jobs=(JOB,), text=None, **others):
        document = {"nb_res": 4, "jobs": jobs, "profiles": {"p": profile, **others}}
        (tmp_path / "w.json").write_text(json.dumps(document) if text is None else text)
        return read_batsim_workload(tmp_path / "w.json")

    return read


def sequence(*steps, **more):
    return {"type": "composed", "seq": steps, **more}


SPREAD = {"generation_strategy": "DefinedAmountsSpreadUniformly"}


@pytest.mark.parametrize(
    ("description", "profile"),
    [
        ({"type": "msg_par_hg", "cpu": 8, "com": 2}, Homogeneous(8, 2)),
        ({"type": "msg_par_hg_tot", "cpu": 8, "com": 2}, HomogeneousTotal(8, 2)),
        ({"type": " Delay", "delay": "5", "ret": 2}, Delay(5, 2)),
        ({"type": "DelayProfile", "delay": 5}, Delay(5)),
        (sequence("d", nb=3), Composed((Delay(5),), 3, 0, ("d",))),
        # 12 bytes over the 12 pairs of 4 nodes are 1 a pair, which Batsim 4 writes as 4.
        (
            {"type": "ParallelTaskHomogeneousProfile", "cpu": 8, "com": 12, **SPREAD},
            HomogeneousTotal(8, 4),
        ),
        (
            {"type": "ParallelTaskOnStorageHomogeneousProfile", "bytes_to_write": 8, **SPREAD},
            Pfs(0, 2),
        ),
    ],
)
def test_older_and_newer_spellings(read, description, profile):
    assert read(description, d=DELAY).jobs[0].profile == profile


def test_jobs_come_in_batsims_order(read):
    jobs = [JOB | {"id": 1, "subtime": 3}, JOB | {"id": 9}, JOB | {"id": 10}]
    assert [job.id for job in read(jobs=jobs).jobs] == ["10", "9", "1"]


def test_further_fields(read):
    fields = {"user": 7, "account": ["a"], "rank": 2, "recorded_wait": 3, "walltime": -1}
    (job,) = read(jobs=[JOB | fields]).jobs
    assert (job.user, job.account, job.recorded_wait, job.walltime) == ("7", None, 3, inf)
    assert job.extra == {"rank": 2, "account": ["a"]}
    (job,) = read(jobs=[JOB | {"extra_data": '{"user": "ann", "rank": 2}'}]).jobs
    assert (job.user, job.extra) == ("ann", {"rank": 2})


@pytest.mark.parametrize("version", [4, 5])
def test_a_log_survives_writing_and_reading(root, tmp_path, version):
    log = read_swf(root / "workloads/sample.swf")
    log.jobs += [
        JobSpec("flow0", 1e6, 1, 10, Busy(10), extra={"law": "normal"}),
        JobSpec("a,b", 1e6, 1, inf, Delay(0)),
    ]
    write_batsim_workload(log, tmp_path / "w.json.gz", version)
    again = read_batsim_workload(tmp_path / "w.json.gz")
    assert [replace(job, profile_name=None) for job in again.jobs] == log.jobs
    assert (again.nodes, again.start_epoch) == (log.nodes, log.start_epoch)


def test_profiles_survive_writing_and_reading(root, tmp_path):
    workload = read_batsim_workload(root / "workloads/profiles.json")
    assert len({type(job.profile) for job in workload.jobs}) == 7
    write_batsim_workload(workload, tmp_path / "w.json")
    assert read_batsim_workload(tmp_path / "w.json").jobs == workload.jobs
    with pytest.raises(InputError, match="job 'stage': Batsim 5 aborts on data staging"):
        write_batsim_workload(workload, tmp_path / "five.json", 5)
    assert not (tmp_path / "five.json").exists()
    workload.jobs = [job for job in workload.jobs if job.id != "stage"]
    write_batsim_workload(workload, tmp_path / "five.json", 5)
    assert read_batsim_workload(tmp_path / "five.json").jobs == workload.jobs


def test_a_limit_that_was_edited_wins_over_ours(tmp_path):
    path = tmp_path / "w.json"
    write_batsim_workload(Workload([JobSpec("1", 0, 1, 10, Busy(10))]), path)
    path.write_text(path.read_text().replace('"walltime":10.001', '"walltime":7'))
    assert read_batsim_workload(path).jobs[0].walltime == 7


CHAIN = {f"c{i}": sequence(f"c{i + 1}") for i in range(5000)} | {"c5000": DELAY}
DOUBLING = {f"c{i}": sequence(f"c{i + 1}", f"c{i + 1}") for i in range(45)} | {"c45": DELAY}
BAD = {
    r"job number 1 \(id 1\): profile 'q' is not defined": {"jobs": [JOB | {"profile": "q"}]},
    "profile 'q', a step of 'p', is not defined": {"profile": sequence("q")},
    "unknown type 'sleep'; use one of delay": {"profile": {"type": "sleep"}},
    "profile 'unused' has no \"type\"": {"unused": {}},
    r"contains itself \(p -> q -> p\)": {"profile": sequence("q"), "q": sequence("p")},
    "nested more than 50 deep": {"profile": sequence("c0"), **CHAIN},
    "steps, and the limit is 10,000,000": {"profile": sequence("c0"), **DOUBLING},
    "runs 1,000,000,000,000 steps": {"profile": sequence("d", repeat=10**12), "d": DELAY},
    "job number 2: the id '1' is repeated": {"jobs": [JOB, JOB | {"id": "1"}]},
    "field `delay`: expected `float` >= 0": {"profile": DELAY | {"delay": -1}},
    "field `subtime`": {"jobs": [JOB | {"subtime": "soon"}]},
    "missing required field `res`": {"jobs": [{"id": 1, "subtime": 0, "profile": "p"}]},
    '"res" is 0': {"jobs": [JOB | {"res": 0}]},
    '"walltime" is 0': {"jobs": [JOB | {"walltime": 0}]},
    '1 values in "cpu", and "res" is 4': {"profile": {"type": "parallel", "cpu": [1], "com": [0]}},
    "'p' is defined 2 times": {"text": '{"jobs":[],"profiles":{"p":{"type":1},"p":{"type":2}}}'},
    "line 2: not valid JSON .* at '// jobs'": {"text": "{\n// jobs\n}"},
    "line 2: the JSON stops short": {"text": '{"jobs":\n['},
    "nested too deep": {"text": "[" * 100_000},
    "missing required field `jobs`": {"text": "{}"},
    "it is empty": {"text": ""},
}


@pytest.mark.parametrize("message", BAD)
def test_bad_input_is_named(read, message):
    with pytest.raises(InputError, match=f"w.json.*{message}"):
        read(**BAD[message])


@pytest.mark.parametrize(
    ("name", "jobs", "timed_out"),
    [
        ("batsimpy_various", 10, 0),  # its `reach_walltime` is meant for slower hosts
        ("bb_example_compute_with_bb", 3, 0),
        ("gridgym_w", 16, 0),
        ("hdeeprm_learning", 2, 0),
        ("student_50jobs_no_walltime", 50, 0),
        ("student_5jobs2", 8, 3),
    ],
)
def test_other_peoples_workloads(public_data, name, jobs, timed_out):
    summary = simulate(public_data / "workloads" / f"{name}.json").summary
    assert (summary["jobs"], summary["rejected"], summary["timed_out"]) == (jobs, 0, timed_out)


def test_a_published_workload_with_undefined_profiles(public_data):
    with pytest.raises(InputError, match=r"job number .*profile '6[01]' is not defined"):
        read_batsim_workload(public_data / "workloads/hcmut_portal_sample.json")
