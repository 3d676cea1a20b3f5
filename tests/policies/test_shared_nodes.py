"""Cores, memory, GPUs, partitions and pools, against brute force and by hand."""

import random
from fractions import Fraction

import pytest

from noctule import (
    Busy,
    DecisionError,
    InputError,
    JobSpec,
    NodeSet,
    Policy,
    Simulation,
    Workload,
    simulate,
)
from noctule.model.needs import Needs
from noctule.model.platform import Host, Platform
from noctule.model.workload import Ties
from noctule.policies import queue
from tests.policies import node_oracle
from tests.tools import starts

CAPACITIES = [(4, 8, 0), (4, 8, 0), (2, 16, 0), (4, 8, 2), (8, 4, 1)]
PARTITIONS = {"cpu": [0, 1, 2, 4], "gpu": [3, 4], None: range(5)}
POLICIES = ["fcfs", "easy", "conservative"]


def machine(*nodes):
    """Each node is its cores, and its properties."""
    return Platform([Host(n, f"n{n}", cores=c, properties=p) for n, (c, p) in enumerate(nodes)])


MACHINE = machine(
    *(
        (cores, {"memory": f"{memory}B", "gpus": str(gpus), "partition": names})
        for node, (cores, memory, gpus) in enumerate(CAPACITIES)
        for names in [",".join(p for p, nodes in PARTITIONS.items() if p and node in nodes)]
    )
)


def draw_jobs(seed, count=30):
    draw, jobs, now = random.Random(seed), [], 0
    while len(jobs) < count:
        cores = draw.choice([Fraction(1, 3), Fraction(1, 2), 1, 1, 2, 4])
        need = cores, draw.choice([0, 1, 4, 8]), draw.choice([0, 0, 0, Fraction(1, 2), 1, 2])
        need = None if draw.random() < 0.2 else need
        partition, size = draw.choice(list(PARTITIONS)), draw.choice([1, 1, 1, 2, 3])
        nodes = [
            node
            for node in PARTITIONS[partition]
            if not need or all(a <= b for a, b in zip(need, CAPACITIES[node], strict=True))
        ]
        if len(nodes) >= size:
            now += draw.choice([0, 0, 0, 1, 3])
            run = draw.randint(1, 6)
            limit = max(1, run + draw.choice([-1, 0, 0, 1, 5]))
            pool = draw.choice([0, 0, 1, 2]) * (seed % 2)
            job = {"size": size, "run": run, "limit": limit, "submit": now, "pool": pool}
            jobs.append(job | {"need": need, "nodes": nodes, "partition": partition})
    return jobs


def workload_of(jobs):
    return Workload(
        [
            JobSpec(
                *(str(n), float(j["submit"]), j["size"], float(j["limit"]), Busy(j["run"])),
                partition=j["partition"],
                extra={"licences": j["pool"]},
                needs=j["need"] and Needs(*map(float, j["need"])),
            )
            for n, j in enumerate(jobs)
        ]
    )


@pytest.mark.parametrize("policy", POLICIES)
@pytest.mark.parametrize("index_above", [1, 1000])
def test_random_ties_equal_the_oracle(policy, index_above, monkeypatch):
    monkeypatch.setattr(queue, "INDEX_ABOVE", index_above)
    for seed in range(index_above, index_above + (6 if policy == "conservative" else 16)):
        jobs = draw_jobs(seed, 20 if policy == "conservative" else 30)
        settings = {"pool": "licences=3"} if seed % 2 else {}
        run = simulate(
            workload_of(jobs), platform=MACHINE, policy=policy, validate=True, **settings
        )
        found = zip(starts(run), map(NodeSet, run.jobs["allocated_resources"]), strict=True)
        expected = node_oracle.schedule(getattr(node_oracle, policy), CAPACITIES, 3, jobs)
        assert list(found) == [(start, NodeSet(nodes)) for start, nodes in expected], seed


@pytest.mark.parametrize("policy", POLICIES)
def test_a_pool_on_whole_nodes_is_reserved_with_them(policy):
    jobs = [job("a", 1, 10, l=2), job("b", 1, 10, l=2), job("c", 1, 20, l=1), job("d", 1, 20)]
    run = simulate(Workload(jobs, 4), pool="l=2", policy=policy, validate=True)
    assert starts(run) == ([0, 10, 20, 20] if policy == "fcfs" else [0, 10, 20, 0])
    assert run.summary["pool_utilization"] == {"l": 60 / 80}


@pytest.mark.parametrize("policy", POLICIES)
def test_a_fork_and_a_forecast_know_shared_nodes(policy):
    jobs = [job | {"run": job["limit"], "submit": 0} for job in draw_jobs(1)]
    settings = {"platform": MACHINE, "policy": policy, "pool": "licences=3"}
    whole = starts(simulate(workload_of(jobs), **settings))
    simulation = Simulation(workload_of(jobs), **settings)
    simulation.run_until(5)
    forecast = simulation.cluster.forecast()
    assert forecast and forecast == {job: whole[job.number] for job in forecast}
    assert starts(simulation.fork().finish()) == starts(simulation.finish()) == whole


def job(name, size, seconds, needs=None, submit=0.0, partition=None, ties=None, **extra):
    spec = JobSpec(name, submit, size, seconds, Busy(seconds), partition=partition, extra=extra)
    spec.needs, spec.ties = needs, ties
    return spec


@pytest.mark.parametrize(
    ("needs", "short"),
    [
        (Needs(cores=9), "cores"),
        (Needs(cores=8, memory=5), "memory"),
        (Needs(gpus=3), "gpus"),
        (Needs(cores=1, pools=(("licences", 4),)), "licences"),
    ],
)
def test_a_job_that_no_node_can_hold_is_rejected_for_its_resource(needs, short):
    jobs = [job("big", 1, 5, needs), job("fine", 1, 5, Needs(cores=1), licences=1)]
    summary = simulate(Workload(jobs), platform=MACHINE, pool={"licences": 3}).summary
    assert summary["rejected"] == 1 and summary["rejected_for"] == {short: 1}


def test_types_of_gpu_and_constraints_choose_nodes():
    nodes = machine(
        (4, {"gpus": "1", "gpu_type": "P100", "features": "opa"}),
        (4, {"gpus": "1", "gpu_type": "V100", "features": "ib"}),
    )
    asked = Needs(gpus=0.5, gpu_type="a100|v100"), Needs(1, constraint="IB"), Needs(1)
    run = simulate(Workload([job(str(n), 1, 5, x) for n, x in enumerate(asked)]), platform=nodes)
    assert list(run.jobs["allocated_resources"]) == ["1", "1", "0"]


@pytest.mark.parametrize(
    ("placement", "nodes"), [("lowest", "001"), ("best-fit", "110"), ("spread", "010")]
)
def test_placements(placement, nodes):
    jobs = [job(str(n), 1, 5, Needs(cores=cores)) for n, cores in enumerate([2, 1, 2])]
    run = simulate(Workload(jobs), platform=machine((4, {}), (3, {})), placement=placement)
    assert "".join(run.jobs["allocated_resources"]) == nodes


def test_a_policy_that_counts_nodes_is_stopped():
    class Counting(Policy):
        def decide(self, cluster):
            for waiting in cluster.waiting:
                if waiting.size <= cluster.free_count:
                    cluster.start(waiting)

    jobs = [job(name, 1, 5, Needs(cores=3)) for name in "ab"]
    with pytest.raises(DecisionError, match=r"job b, which needs .*cores.*fits"):
        simulate(Workload(jobs), platform=machine((4, {})), policy=Counting)


# Jobs that the workload holds


@pytest.mark.parametrize("policy", POLICIES)
def test_waits_count_from_eligibility(policy):
    jobs = [
        job("a", 1, 100),
        job("b", 1, 10, ties=Ties(eligible=30)),
        job("c", 1, 10, ties=Ties(after=("b", "gone"), think_time=5)),
    ]
    run = simulate(Workload(jobs, 1), policy=policy, validate=True)
    assert starts(run) == [0, 100, 115]
    assert list(run.jobs["waiting_time"]) == [0, 70, 0]
    assert list(run.jobs["held_time"]) == [0, 30, 115]
    assert run.summary["parents_missing"] == 1


def test_a_job_follows_a_parent_that_was_rejected():
    run = simulate(Workload([job("a", 9, 5), job("b", 1, 5, ties=Ties(after=("a",)))], 1))
    assert starts(run)[1] == 0 and run.summary["parents_failed"] == 1


@pytest.mark.parametrize("ties", [Ties(after=("b",)), Ties(group="g")])
def test_a_cycle_is_refused(ties):
    jobs = [job("a", 1, 5, ties=ties), job("b", 1, 5, ties=ties._replace(after=("a",)))]
    with pytest.raises(InputError, match="cycle"):
        simulate(Workload(jobs, 2))


@pytest.mark.parametrize("policy", POLICIES)
@pytest.mark.parametrize("needs", [None, Needs(cores=1)])
def test_the_parts_of_one_job_start_together(policy, needs):
    part = {"submit": 600.0, "ties": Ties(group="2"), "needs": needs}
    jobs = [job("1", 2, 7200), job("2+0", 1, 50, **part), job("2+1", 3, 70, **part)]
    run = simulate(Workload(jobs), platform=machine(*[(2, {})] * 4), policy=policy, validate=True)
    assert starts(run) == [0, 7200, 7200]
    assert list(run.jobs["finish_time"]) == [7200, 7250, 7270]
    assert list(run.jobs["allocated_resources"]) == ["0-1", "0", "1-3"]


def test_parts_that_never_fit_together_are_all_rejected():
    jobs = [job(name, 3, 5, ties=Ties(group="g")) for name in "ab"]
    run = simulate(Workload(jobs, 4))
    assert run.summary["rejected"] == 2 and list(run.jobs["requested_number_of_resources"]) == [
        3,
        3,
    ]


def test_batches_keep_their_dates_on_shared_nodes():
    for seed in range(4):
        jobs = [job | {"submit": 0} for job in draw_jobs(seed, 20)]
        settings = {
            "platform": MACHINE,
            "policy": "batches",
            "pool": "licences=3",
            "validate": True,
        }
        early, exact = (
            starts(simulate(workload_of(own), **settings))
            for own in (jobs, [job | {"run": job["limit"]} for job in jobs])
        )
        assert early == exact


@pytest.mark.parametrize(
    ("order", "expected"),
    [
        ("sqf", "small half memory whole"),
        ("saf", "small half memory whole"),
        ("f2", "small half memory whole"),
        ("unicef", "small half memory whole"),
        ("lqf", "whole memory half small"),
        ("wfp3", "whole memory half small"),
        ("multifactor", "whole memory half small"),
    ],
)
def test_an_order_weighs_a_job_by_its_dominant_share_of_a_node(order, expected):
    # Of a node with 8 cores and 8 GB, they take 1/2, 1, 1/8 and 3/4.
    needs = {"half": Needs(4, 1e9), "whole": None, "small": Needs(1, 1e9), "memory": Needs(1, 6e9)}
    jobs = [JobSpec("first", 0.0, 1, 10.0, Busy(10.0))]
    jobs += [JobSpec(id, 1.0, 1, 10.0, Busy(10.0), needs=each) for id, each in needs.items()]
    simulation = Simulation(Workload(jobs, 1), cores_per_node=8, memory_per_node=8e9, order=order)
    simulation.run_until(5)
    cluster = simulation.cluster
    assert [cluster.width(job) for job in cluster.waiting] == [4, 8, 1, 6]
    assert [job.id for job in cluster.policy.ranking(cluster)] == expected.split()
