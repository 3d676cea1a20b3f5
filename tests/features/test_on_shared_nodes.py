"""Each feature on shared nodes and with held jobs: by hand, or refused by name."""

from collections import Counter
from dataclasses import replace

import pytest
from pytest import approx

from noctule import InputError, NodeSet, Workload, simulate
from noctule.analysis import load_results, write_report
from noctule.campaign import Campaign
from noctule.charts.lanes import bands_of
from noctule.features.resilience.section import shares_of
from noctule.model.profiles import Homogeneous, Pfs
from noctule.model.workload import Ties
from noctule.simulation.explain import explain
from noctule.simulation.witness import StoryTold, Witness
from tests.metrics.test_shared_metrics import GPU_NODE, job, stranding
from tests.policies.test_shared_nodes import CAPACITIES, MACHINE, draw_jobs, machine, workload_of
from tests.tools import starts


def test_a_failure_kills_every_job_on_its_node():
    workload = Workload([job("a", 100, 2), job("b", 100, 4)])
    run = simulate(workload, platform=GPU_NODE, failures=[(40, 0, 10)])
    assert starts(run) == [50, 50]
    assert list(run.tables["failures"]["job_id"]) == ["a b"]
    assert run.summary["lost_node_seconds"] == 30
    assert (run.summary["useful_share"], run.summary["down_share"]) == approx((0.5, 10 / 150))


def test_checkpoints_save_each_job_on_the_node():
    workload = Workload([replace(job(name, 100, 2), walltime=500) for name in "ab"])
    settings = {"failures": [(40, 0, 0)], "checkpoint": 30, "checkpoint_cost": 5}
    run = simulate(workload, platform=GPU_NODE, **settings)
    assert run.summary["lost_node_seconds"] == approx(5 * 0.5)
    assert run.summary["useful_share"] * run.summary["makespan"] == approx(50)
    results = load_results(run)
    for key, share in shares_of(results, results.span).items():
        assert share == approx(run.summary[key])


def test_a_node_draws_by_the_cores_in_use():
    platform = machine(*[(8, {"wattage_per_state": "100:120:200"})] * 2)
    run = simulate(Workload([job("a", 10, 2), job("b", 20, 4)]), platform=platform)
    assert list(run.tables["power"]["watts"])[:2] == [280, 260]
    assert (run.summary["busy_joules"], run.summary["idle_joules"]) == (3400, 2000)
    assert list(run.jobs["consumed_energy"]) == approx([600, 1200 + 1600])


def test_whole_nodes_in_partitions_keep_io_and_energy():
    watts = {"wattage_per_state": "100:120:200"}
    platform = machine(*[(4, watts | {"partition": name}) for name in "ab"])
    writing = [replace(job(n, 99, partition="b"), profile=Pfs(0, 100)) for n in "xy"]
    settings = {"io": "fair-share", "pfs_bandwidth": 10, "node_bandwidth": 10}
    run = simulate(Workload(writing), platform=platform, validate=True, **settings)
    assert starts(run) == [0, 10]
    assert run.summary["partition_core_utilization"] == {"a": 0, "b": 1}
    assert run.summary["energy_joules"] == 20 * 300


def test_a_job_is_rejected_when_its_nodes_never_return(tmp_path):
    event = '{"type": "machine_unavailable", "resources": "1", "timestamp": 1}\n'
    (tmp_path / "events.txt").write_text(event)
    workload = Workload([job("a", 10, 1, 0, 1), job("b", 10, 1, 0, 1), job("c", 5, 1, submit=2)])
    platform = machine((4, {}), (4, {"gpus": "1"}))
    run = simulate(workload, platform=platform, events=tmp_path / "events.txt", validate=True)
    assert list(run.jobs["success"]) == [1, 0, 1]


def test_a_hold_is_no_lateness_and_no_think_time():
    known = {"user": "u", "recorded_wait": 0.0}
    jobs = [job("a", 10, 1, ties=Ties(eligible=100), **known), job("b", 10, 1, submit=200, **known)]
    run = simulate(Workload(jobs), platform=GPU_NODE, feedback=0)
    assert starts(run) == [100, 200] and run.summary["mean_lateness"] == 0


def test_a_predictor_lets_a_job_backfill_within_a_node():
    jobs = [job("a", 50, 4), job("b", 10, 8), replace(job("c", 10, 4), walltime=99)]
    assert starts(simulate(Workload(jobs), platform=GPU_NODE))[2] == 60
    assert starts(simulate(Workload(jobs), platform=GPU_NODE, predictor="perfect"))[2] == 0


@pytest.mark.parametrize(
    "settings",
    [
        {"harvest": "fill"},
        {"io": "fair-share"},
        {"dvfs": "least-energy"},
        {"shutdown": True},
        {"power_cap": "80%"},
        {"run_noise": 0.1},
        {"capacity": "1"},
        {"stealing": "111", "failures": [(1, 0, 1)]},
        {"checkpoint_volume": 1e9, "checkpoint": 5},
        {"speculative_backfilling": True, "requests": "speculative"},
    ],
    ids=lambda settings: next(iter(settings)),
)
def test_what_does_not_work_is_refused_by_name(settings):
    flag = "--" + next(iter(settings)).replace("_", "-")
    workload = Workload([job("a", 10, 2), job("b", 10, 2, submit=5)], 1)
    with pytest.raises(InputError, match=f"^{flag} does not work where jobs share nodes"):
        simulate(workload, platform=GPU_NODE, **settings)


def test_jobs_that_compute_and_pybatsim_schedulers_are_refused(root):
    computing = replace(job("c", 10, 2), profile=Homogeneous(1e9, 0.0))
    with pytest.raises(InputError, match=r"Job c's profile.*share nodes"):
        simulate(Workload([computing]), platform=GPU_NODE)
    pytest.importorskip("batsim")
    held = Workload([job("a", 10, ties=Ties(eligible=5))], 1)
    for workload, cause in (stranding(), "share nodes"), (held, "holds jobs"):
        with pytest.raises(InputError, match=f"pybatsim scheduler.*{cause}"):
            simulate(workload, platform=GPU_NODE, policy="pybatsim:schedFcfs")


@pytest.mark.parametrize("seed", [1, 3])
def test_explain_equals_a_count_at_every_second(seed, tmp_path):
    jobs, out = draw_jobs(seed, 16), tmp_path / "run"
    settings = {"pool": "licences=3", "failures": [(5, 1, 4), (7, 3, 3)]}
    run = simulate(workload_of(jobs), platform=MACHINE, out=out, **settings)
    attempts = list(run.attempts.itertuples())
    for number, own in enumerate(jobs):
        causes = Counter()
        for time in range(own["submit"], int(starts(run)[number])):
            running = [a for a in attempts if a.starting_time <= time < a.finish_time]
            if str(number) in (a.job_id for a in running):
                continue
            roomy = set()
            for node in own["nodes"]:
                there = [a for a in running if node in NodeSet(a.allocated_resources)]
                needs = [jobs[int(a.job_id)]["need"] for a in there] + [own["need"]]
                used = map(sum, zip(*(need or CAPACITIES[node] for need in needs), strict=True))
                if all(a <= b for a, b in zip(used, CAPACITIES[node], strict=True)):
                    roomy.add(node)
            down = {node for at, node, long in settings["failures"] if at <= time < at + long}
            if len(roomy - down) < own["size"]:
                causes["busy_nodes" if len(roomy) < own["size"] else "down_nodes"] += 1
            elif own["pool"] + sum(jobs[int(a.job_id)]["pool"] for a in running) > 3:
                causes["short_pool"] += 1
        found = explain(out, number).waited_for
        for cause in "busy_nodes", "down_nodes", "short_pool":
            assert found.get(cause, 0) == causes[cause], (number, cause)


def test_a_replay_names_what_is_short_and_who_holds_it():
    with pytest.raises(StoryTold):
        simulate(stranding(), platform=GPU_NODE, agents=[witness := Witness("b", "w0")])
    first = witness.moments[0]
    assert "not enough" in first.why and (first.free_nodes, first.in_the_way) == (0, ["a"])


def test_the_gantt_chart_gives_each_job_its_share_and_covers_none(tmp_path):
    jobs = draw_jobs(2)
    results = load_results(simulate(workload_of(jobs), platform=MACHINE))
    boxes = []
    for own, held, bands in zip(jobs, results.holdings, bands_of(results), strict=True):
        shares = [(own["need"] or CAPACITIES[n])[0] / CAPACITIES[n][0] for n in held.nodes]
        assert sum(high - low for low, high in bands) == approx(float(sum(shares)))
        boxes += [(held.start, held.end, low + 1e-7, high) for low, high in bands]
    for at, a in enumerate(boxes):
        assert not any(
            a[0] < b[1] and b[0] < a[1] and a[2] < b[3] and b[2] < a[3] for b in boxes[:at]
        )
    page = write_report(results, tmp_path / "report")
    assert "GPUs idle for lack of cores or memory" in page.read_text()
    assert (page.parent / "partitions.csv").read_text().count("\n") == 3


def test_the_example_reserves_the_burst_buffer(root):
    log, policy = root / "workloads/burst-buffer.csv", root / "schedulers/burst_buffer.py"
    for reserve, minutes in (True, 60), (False, 300):
        run = simulate(log, nodes=8, pool="burst_buffer=10TB", policy=policy, reserve=reserve)
        assert run.jobs.set_index("job_id")["starting_time"]["large"] == 60 * minutes
        assert not run.summary["warnings"]


@pytest.mark.usefixtures("unrendered")
def test_a_campaign_measures_its_windows_by_the_shares(tmp_path):
    log = tmp_path / "log.csv"
    log.write_text(
        "submit,nodes,cpus,gpus,runtime,user\n0,1,8,0,100,x\n0,1,2,2,100,y\n200,1,4,1,200,y\n"
    )
    common = {"workload": log, "nodes": 1, "cores_per_node": 8, "gpus_per_node": 4}
    campaign = Campaign(common, grid={"policy": ["fcfs", "easy"]}, split=200)
    results = campaign.run(tmp_path / "out", workers=1)
    assert list(results["utilization"]) == [0.625, 0.5] * 2
    assert list(results["stranded_gpus"]) == [0.5, 0] * 2
    assert list(results["user_shares.y"]) == approx([1 / 3, 1] * 2)


def test_batsims_file_with_compute_sharing_is_reported(root, tmp_path):
    path = root / "tests/data/batsim4/27_sharing_multicore/out_jobs.csv"
    busy = 14 + 12 + 12 + 10 + 17.85  # the stretches in which its nodes have any job
    assert load_results(path).summary["utilization"] == approx(busy / (3 * 87.85))
    assert "Jobs share nodes" in write_report(path, tmp_path / "report").read_text()
