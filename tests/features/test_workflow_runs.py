"""Workflows as workloads: by hand, against list scheduling and HEFT, and with other features."""

import json
from math import ceil, inf, log, sqrt
from random import Random

import pytest
from pytest import approx

from noctule import (
    Busy,
    InputError,
    JobSpec,
    Simulation,
    Ties,
    Workload,
    read_workload,
    simulate,
    write_workload,
)
from noctule.model.platform import Host, Platform
from noctule.theory.task_graphs import heft

TIMES = [
    *((14, 16, 9), (13, 19, 18), (11, 13, 19), (13, 8, 17), (12, 13, 10)),
    *((13, 16, 9), (7, 15, 11), (5, 11, 14), (18, 12, 20), (21, 7, 16)),
]
EDGES = {
    (1, 2): 18,
    (1, 3): 12,
    (1, 4): 9,
    (1, 5): 11,
    (1, 6): 14,
    (2, 8): 19,
    (2, 9): 16,
    (3, 7): 23,
    (4, 8): 27,
    (4, 9): 23,
    (5, 9): 13,
    (6, 8): 15,
    (7, 10): 17,
    (8, 10): 11,
    (9, 10): 13,
}


@pytest.fixture
def flow(tmp_path):
    def write(*tasks, files=()):
        """A task is its id, its length, its parents as letters, and any further fields."""
        tasks = [(*task, {})[:4] for task in tasks]
        links = [{"id": id, "parents": list(after), **more} for id, _, after, more in tasks]
        runs = [{"id": id, "runtimeInSeconds": length, **more} for id, length, _, more in tasks]
        sizes = [{"id": id, "sizeInBytes": size} for id, size in dict(files).items()]
        parts = {"specification": {"tasks": links, "files": sizes}, "execution": {"tasks": runs}}
        (path := tmp_path / "flow.json").write_text(json.dumps({"workflow": parts}))
        return path

    return write


def hosts(*speeds):
    return Platform([Host(at, f"h{at}", (speed * 1e9,)) for at, speed in enumerate(speeds)])


def column(run, name):
    return dict(zip(run.jobs["job_id"], run.jobs[name], strict=True))


def drawn(seed, count=25, submit=0.0, name="w"):
    """Lengths, parents, and the same as jobs. Parents may come later in the list."""
    rng = Random(seed)
    turns = rng.sample(range(count), count)
    lengths = [rng.choice([0, *range(1, 12)]) for _ in turns]
    parents = [
        [p for p in range(count) if turns[p] < turn and rng.random() < 0.12] for turn in turns
    ]
    jobs = [
        JobSpec(
            *(f"{name}{at}", submit, 1, inf, Busy(length)),
            extra={"workflow": name, "task_cores": 1},
            ties=Ties(after=tuple(f"{name}{p}" for p in own)) if own else None,
        )
        for at, (length, own) in enumerate(zip(lengths, parents, strict=True))
    ]
    return lengths, parents, jobs


def test_heft_gives_the_schedule_of_its_paper():
    slots = heft(TIMES, {(a - 1, b - 1): time for (a, b), time in EDGES.items()})
    ranks = 108, 77, 80, 80, 69, 63.333, 42.667, 35.667, 44.333, 14.667
    assert [slot.rank for slot in slots] == approx(ranks, abs=1e-3)
    assert [slot.processor + 1 for slot in slots] == [3, 1, 3, 2, 3, 2, 3, 1, 2, 2]
    assert [slot.start for slot in slots] == [0, 27, 9, 18, 28, 26, 38, 57, 56, 73]
    assert max(slot.end for slot in slots) == 80


@pytest.mark.parametrize(
    ("name", "path", "by_level", "by_length"),
    [
        ("montage-chameleon-2mass-01d", 21.122, (99.430, 35.362), (100.531, 35.557)),
        ("1000genome-chameleon-2ch-100k", 204.686, (729.741, 252.404), (729.771, 254.771)),
        ("epigenomics-chameleon-hep-1seq-100k", 104.822, (192.452, 104.822), (196.463, 104.822)),
        ("blast-chameleon-small", 10.413, (95.937, 28.644), (95.937, 28.644)),
    ],
)
def test_list_schedules_of_real_workflows(public_data, name, path, by_level, by_length):
    jobs = read_workload(public_data / "workflows" / f"{name}-001.json.gz")
    for order, makespans in ("bottom-level", by_level), ("lpf", by_length):
        for nodes, makespan in zip((4, 16), makespans, strict=True):
            summary = simulate(jobs, nodes=nodes, order=order, predictor="perfect").summary
            assert summary["mean_workflow_makespan"] == approx(makespan, abs=1e-3)
            assert summary["max_workflow_stretch"] == approx(makespan / path, rel=1e-4)


@pytest.mark.parametrize("seed", range(10))
def test_the_policy_follows_the_plan_of_heft(seed):
    (lengths, parents, jobs), speeds = drawn(seed), (1, 4, 2)
    edges = {(parent, task): 0 for task, own in enumerate(parents) for parent in own}
    slots = heft([[length * 4 / speed for speed in speeds] for length in lengths], edges)
    run = simulate(Workload(jobs), platform=hosts(*speeds), policy="heft", validate=True)
    assert list(run.jobs["finish_time"]) == [slot.end for slot in slots]
    assert list(map(str, run.jobs["allocated_resources"])) == [str(s.processor) for s in slots]


def test_the_figures_the_parents_and_the_critical_path(flow):
    path = flow(("a", 2, ""), ("b", 0, "a"), ("c", 5, "b"), ("d", 4, "a"), ("e", 0, "cd"))
    run = simulate(path, nodes=1, validate=True)
    row = run.tables["workflows"].iloc[0]
    assert list(row) == ["flow", "w0", 5, 5, 0, 11, 11, 7, approx(11 / 7)]
    assert column(run, "critical") == {"a": 1, "b": 1, "c": 1, "d": 0, "e": 1}
    assert column(run, "after")["e"] == "c d"


def test_a_workflow_with_a_killed_task_has_no_makespan():
    jobs = drawn(1, 3)[2]
    jobs[0].walltime, jobs[0].profile = 1, Busy(9)
    summary = simulate(Workload(jobs, 2)).summary
    assert (summary["workflows_failed"], summary["mean_workflow_makespan"]) == (1, None)


@pytest.mark.parametrize(
    ("settings", "sizes", "makespan"),
    [
        ({}, [1, 1, 1], 10),
        ({"cores_per_node": 1}, [1, 1, 3], 20),
        ({"cores_per_node": 2}, [1, 1, 2], 10),
        ({"cores_per_node": 2, "exclusive_tasks": True}, [1, 1, 2], 20),
        ({"cores_per_node": 8, "nodes": 1}, [1, 1, 1], 10),
        ({"cores_per_node": 8, "nodes": 1, "memory_per_node": "3GB"}, [1, 1, 1], 20),
    ],
)
def test_the_nodes_of_a_task(flow, settings, sizes, makespan):
    small = {"memoryInBytes": 2e9}
    path = flow(("a", 10, "", small), ("b", 10, "", small), ("c", 10, "", {"coreCount": 3}))
    run = simulate(path, **{"nodes": 3} | settings, validate=True)
    assert list(run.jobs["requested_number_of_resources"]) == sizes
    assert run.summary["makespan"] == makespan


def test_files_take_time_only_under_io(flow):
    tasks = ("a", 5, "", {"outputFiles": ["x"]}), ("b", 5, "a", {"inputFiles": ["x", "y"]})
    path = flow(*tasks, files={"x": 100, "y": 50})
    assert simulate(path, nodes=1).summary["makespan"] == 10
    run = simulate(path, nodes=1, io="fair-share", pfs_bandwidth=10)
    assert column(run, "finish_time") == approx({"a": 15, "b": 35})
    assert run.tables["workflows"]["critical_path"][0] == 10


def test_a_slow_host_slows_tasks_and_no_logged_job(flow):
    log = Workload([JobSpec("j", 0, 1, 10, Busy(10))])
    run = simulate([log, flow(("a", 10, ""), ("b", 10, ""))], platform=hosts(1, 1, 4))
    assert column(run, "finish_time") == {"j": 10, "a": 40, "b": 10}


def test_saved_work_carries_over_to_a_host_of_another_speed(flow):
    settings = {"failures": [(50, 0, 1000)], "checkpoint": 10, "checkpoint_cost": 0}
    run = simulate(flow(("a", 100, "")), platform=hosts(1, 2), validate=True, **settings)
    assert run.summary["makespan"] == approx(50 + 80)


def test_a_malleable_task_goes_at_the_pace_of_its_slowest_node(flow):
    settings = {"malleable": 1, "elastic": "min", "speedup": "amdahl:1", "validate": True}
    run = simulate(flow(("a", 120, ""), ("b", 60, "a")), platform=hosts(2, 1, 1), **settings)
    assert column(run, "finish_time") == approx({"a": 80, "b": 120})


def test_a_recipe_repeats_a_workflow_beside_a_log(flow):
    recipe = {"kind": "workflows", "log": flow(("a", 2, ""), ("b", 3, "a")), "count": 3}
    recipe |= {"every": 10, "arrivals": "regular"}
    log = Workload([JobSpec("j", 9, 8, 4, Busy(4))], nodes=8)
    run = simulate([log, recipe], cores_per_node=4, validate=True)
    assert run.summary["nodes"] == 2
    assert list(run.tables["workflows"]["workflow"]) == ["flow-1", "flow-2", "flow-3"]
    assert list(run.tables["workflows"]["makespan"]) == [5, 8, 5]


@pytest.mark.parametrize("name", ["copy.csv", "copy.json"])
def test_a_converted_workflow_runs_alike(root, tmp_path, name):
    write_workload(
        read_workload(source := root / "workloads/pipeline.json", nodes=2), tmp_path / name
    )
    settings = {"nodes": 2, "cores_per_node": 8, "order": "bottom-level"}
    first, second = (simulate(path, **settings) for path in (source, tmp_path / name))
    assert column(first, "finish_time") == column(second, "finish_time")
    assert first.tables["workflows"].equals(second.tables["workflows"])


def test_an_id_with_a_space_is_changed_and_counted(flow):
    run = simulate(flow(("a 1", 2, ""), ("b", 3, ["a 1"])), nodes=2)
    assert column(run, "after")["b"] == "a_1"
    assert list(run.summary["changed"].values()) == [1]


def test_check_more_cuts_parallel_tasks_finer(flow):
    wide = [(f"t{at}", 1000, "a") for at in range(30)]
    settings = {"nodes": 30, "assumed_failures": "exponential:10000s", "checkpoint_cost": 2}
    path, period = flow(("a", 900, ""), *wide), sqrt(2 * 10_000 * 2)
    alone, beside = ceil(900 / period) - 1, ceil(log(30) * 1000 / period) - 1
    summary = simulate(path, checkpoint="check-more", **settings).summary
    assert summary["checkpoints"] == alone + 30 * beside
    assert summary["makespan"] == approx(1900 + 2 * (alone + beside))


FAILING = {"failures": "exponential:60s", "downtime": 7}
SAVING = {"checkpoint": "check-more", "checkpoint_cost": 0.2}


@pytest.mark.parametrize("way", [{"policy": "heft"}, {"order": "bottom-level"}], ids=str)
@pytest.mark.parametrize("settings", [{}, FAILING, FAILING | SAVING])
@pytest.mark.parametrize("seed", range(3))
def test_tasks_follow_their_parents_among_other_jobs_and_failures(seed, settings, way):
    log = [JobSpec(f"j{at}", 9.0 * at, 1 + at % 4, 20, Busy(6)) for at in range(6)]
    jobs = sorted(
        [*log, *drawn(seed)[2], *drawn(seed + 9, 15, 20.0, "v")[2]], key=lambda j: j.submit
    )
    simulation = Simulation(
        Workload(jobs), platform=hosts(1, 2, 2, 1), seed=seed, validate=True, **settings, **way
    )
    simulation.run_until(25)
    assert set(simulation.cluster.waiting) <= set(simulation.cluster.forecast())
    twin, run = simulation.fork().finish(), simulation.finish()
    starts, ends = column(run, "starting_time"), column(run, "finish_time")
    assert ends == column(twin, "finish_time")
    assert run.jobs["success"].all()
    assert all(ends[id] <= starts[job.id] for job in jobs if job.ties for id in job.ties.after)
    assert (run.tables["workflows"]["stretch"] >= 1).all()


def test_heft_waits_for_a_parent_that_comes_later():
    child = JobSpec("c", 0, 1, inf, Busy(1), ties=Ties(after=("p",)))
    jobs = [child, JobSpec("x", 0, 1, inf, Busy(1)), JobSpec("p", 5, 1, inf, Busy(2))]
    assert column(simulate(Workload(jobs, 1), policy="heft"), "finish_time")["c"] == 8


@pytest.mark.parametrize(
    "settings",
    [
        {"order": "bottom-level", "nodes": 2, "cores_per_node": 2},
        {"policy": "heft", "platform": "platforms/mixed-speed.xml", **FAILING, **SAVING},
        {"nodes": 3, "io": "fair-share", "pfs_bandwidth": 10},
    ],
    ids=["shared", "heft", "io"],
)
def test_real_batsim_gives_the_same_schedule(real_batsim, root, monkeypatch, settings):
    monkeypatch.chdir(root)
    jobs = drawn(3)[2]
    for job in jobs:
        job.extra |= {"input_bytes": 20, "output_bytes": 5}
    ours, theirs = (simulate(Workload(jobs), backend=b, **settings) for b in ("embedded", "batsim"))
    assert column(theirs, "finish_time") == approx(column(ours, "finish_time"), abs=1e-2)
    assert column(theirs, "allocated_resources") == column(ours, "allocated_resources")


@pytest.mark.parametrize(
    ("tasks", "settings", "message"),
    [
        ([("a", 1, "b"), ("b", 1, "a"), ("c", 1, "a")], {}, r"each other \(a -> b -> a\)"),
        ([("a", 1, "z")], {}, "task 'a' is linked to 'z'"),
        ([("a b", 1, ""), ("a_b", 1, "")], {}, "two tasks are called 'a_b'"),
        ([("a", 1, "", {"inputFiles": ["x"]})], {"io": "fair-share"}, "'x', a file of task a"),
        ([("a", 1, "")], {"policy": "heft", "malleable": 1}, "not work with --policy heft"),
        ([("a", 1, "")], {"demand": 2}, "--demand would copy"),
        ([("a", 1, "")], {"exclusive_tasks": True}, "share no node"),
        ([("a", 1, "")], {"policy": "heft", "cores_per_node": 2}, "add --exclusive-tasks"),
    ],
)
def test_refusals(flow, tasks, settings, message):
    with pytest.raises(InputError, match=message):
        simulate(flow(*tasks), nodes=2, **settings)


@pytest.mark.parametrize("settings", [{"order": "bottom-level"}, FAILING | SAVING])
def test_a_plain_log_is_no_workflow(settings):
    with pytest.raises(InputError, match="has none"):
        simulate(Workload([JobSpec("j", 0, 1, 9, Busy(9))], 1), **settings)
