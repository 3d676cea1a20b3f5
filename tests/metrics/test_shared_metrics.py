"""The metrics of shared nodes, by hand and against a count at every second."""

import io
import random
from collections import Counter

import pytest
from pytest import approx

from noctule import Busy, InputError, JobSpec, NodeSet, Workload, metrics, simulate
from noctule.analysis import load_results
from noctule.metrics.periods import by_period
from noctule.model.needs import Needs
from tests.policies.test_shared_nodes import (
    CAPACITIES,
    MACHINE,
    PARTITIONS,
    draw_jobs,
    machine,
    workload_of,
)

GPU_NODE = machine((8, {"memory": "80B", "gpus": "4"}))


def job(name, seconds, *amounts, submit=0, **more):
    needs = Needs(*amounts) if amounts else None
    return JobSpec(name, submit, 1, seconds, Busy(seconds), needs=needs, **more)


def stranding():
    """a takes every core, so that b waits with all four GPUs idle."""
    return Workload([job("a", 10, 8, 20, user="x"), job("b", 10, 2, 10, 2, user="y")])


def test_by_hand():
    summary = simulate(stranding(), platform=GPU_NODE).summary
    assert summary["utilization"] == summary["core_utilization"] == 10 / 16
    assert (summary["memory_utilization"], summary["gpu_utilization"]) == (30 / 160, 2 / 8)
    assert summary["stranded_gpus"] == 0.5
    assert summary["area_weighted_response"] == approx((10 + 0.5 * 20) / 1.5)
    assert summary["user_shares"] == approx({"x": 2 / 3, "y": 1 / 3})
    assert summary["jain_index"] == approx(0.9)


def test_jobs_that_state_only_gpus_are_measured_by_them():
    run = simulate(Workload([job("a", 10, 0, 0, 1), job("b", 10, 0, 0, 2)]), platform=GPU_NODE)
    assert run.summary["utilization"] == 0.75


def counted(jobs, run, first, last):
    used, stranded, areas, of_gpu = Counter(), 0, Counter(), 0
    gpu_jobs = [j["need"] for j in jobs if j["need"] and j["need"][2]]
    for time in range(first, last):
        free = [list(has) for has in CAPACITIES]
        for row in run.attempts.itertuples():
            for node in NodeSet(row.allocated_resources):
                if row.starting_time <= time < row.finish_time:
                    has = CAPACITIES[node]
                    need = jobs[int(row.job_id)]["need"] or has
                    areas[str(int(row.job_id) % 3)] += max(
                        a / b for a, b in zip(need, has, strict=True) if b
                    )
                    of_gpu += need[0] * (node in PARTITIONS["gpu"])
                    for at in range(3):
                        used[at] += need[at]
                        free[node][at] -= need[at]
        for cores, memory, gpus in free:
            if not any(need[0] <= cores and need[1] <= memory for need in gpu_jobs):
                stranded += gpus
    totals = [sum(has[at] for has in CAPACITIES) * (last - first) for at in range(3)]
    return {
        "utilization": used[0] / totals[0],
        "core_utilization": used[0] / totals[0],
        "memory_utilization": used[1] / totals[1],
        "gpu_utilization": used[2] / totals[2],
        "stranded_gpus": stranded / totals[2],
        "user_shares": {user: float(a / areas.total()) for user, a in areas.items()},
    }, of_gpu / (12 * (last - first))


@pytest.mark.parametrize("seed", range(6))
def test_a_run_its_folder_and_its_periods_equal_a_count_at_every_second(seed, tmp_path):
    jobs = draw_jobs(seed)
    workload = workload_of(jobs)
    for spec in workload.jobs:
        spec.user = str(int(spec.id) % 3)
    failures = {"failures": [(6, 0, 3), (9, 3, 2)]} if seed % 2 else {}
    run = simulate(workload, platform=MACHINE, window=(4, 16), out=tmp_path / "r", **failures)
    stored = load_results(tmp_path / "r")
    periods = dict(by_period(run._record, 4, 100, (4, 16), 10, 1e9))
    expected, of_gpu = counted(jobs, run, 4, 16)
    for found in run.summary, stored.measure(window=(4, 16)), periods[0]:
        for key, value in expected.items():
            assert found[key] == approx(value if key == "user_shares" else float(value)), key
        assert found["partition_core_utilization"]["gpu"] == approx(float(of_gpu))
        assert found["weighted_slowdown"] == approx(run.summary["weighted_slowdown"])
    assert metrics.utilization(stored.attempts, 5, window=(4, 16)) == approx(
        expected["utilization"]
    )
    assert metrics.user_shares(stored.attempts, window=(4, 16)) == approx(expected["user_shares"])
    assert metrics.area_weighted_response(run.jobs, window=(4, 16)) == approx(
        run.summary["area_weighted_response"]
    )


def test_a_folder_with_a_pool_opens(tmp_path):
    workload = Workload([job("a", 10, extra={"l": 1})], 1)
    assert load_results(simulate(workload, pool="l=2")).summary["pool_utilization"] == {"l": 0.5}


@pytest.mark.parametrize("text", [None, "nodes,cores,memory,gpus,gpu_type,features,partitions\n"])
def test_a_folder_that_lost_its_nodes_is_refused(text, tmp_path):
    path = simulate(stranding(), platform=GPU_NODE).save(tmp_path / "r") / "nodes.csv"
    path.write_text(text) if text else path.unlink()
    with pytest.raises(InputError, match=r"nodes\.csv"):
        load_results(path.parent)


@pytest.mark.parametrize("seed", range(4))
def test_results_with_shared_hosts_count_each_node_once(seed, tmp_path):
    draw, text = random.Random(seed), io.StringIO()
    rows = [
        (start := draw.randrange(20), start + draw.randint(1, 9), draw.sample(range(4), size))
        for size in draw.choices([1, 2, 3], k=12)
    ]
    print("job_id,submission_time,starting_time,finish_time,allocated_resources", file=text)
    for number, (start, end, nodes) in enumerate(rows):
        print(f"{number},0,{start},{end},{NodeSet(nodes)}", file=text)
    (path := tmp_path / "out_jobs.csv").write_text(text.getvalue())
    on = Counter(
        (t, node) for start, end, nodes in rows for t in range(start, end) for node in nodes
    )
    areas = [sum(1 / on[t, n] for t in range(start, end) for n in own) for start, end, own in rows]
    results = load_results(path, nodes=4)
    assert results.measure(window=(5, 15))["utilization"] == approx(
        sum(5 <= time < 15 for time, _ in on) / 40
    )
    assert results.summary["area_weighted_response"] == approx(
        sum(area * row[1] for area, row in zip(areas, rows, strict=True)) / len(on)
    )
    assert "Jobs share nodes" in results.warnings[0]


def test_a_pybatsim_scheduler_that_shares_a_node_counts_it_once(tmp_path):
    pytest.importorskip("batsim")
    (policy := tmp_path / "together.py").write_text(
        "from batsim.batsim import BatsimScheduler\n"
        "from procset import ProcSet\n"
        "class Together(BatsimScheduler):\n"
        "    def onJobSubmission(self, job):\n"
        "        job.allocation = ProcSet(0)\n"
        "        self.bs.execute_jobs([job])\n"
        "    def onJobCompletion(self, job):\n"
        "        pass\n"
    )
    workload = Workload([job("a", 10, submit=1), job("b", 20, submit=1)], 2)
    run = simulate(workload, policy=policy, enable_compute_sharing=True)
    for found in run.summary, load_results(run).measure():
        assert found["utilization"] == approx(0.5, abs=1e-3)
        assert found["area_weighted_response"] == approx((5 * 10 + 15 * 20) / 20, abs=1e-2)
