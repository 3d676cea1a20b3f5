"""Moldable and malleable jobs: by hand, against published values, and on random runs."""

from dataclasses import replace
from functools import partial
from math import inf
from random import Random
from statistics import mean

import pytest
from pandas.testing import assert_frame_equal
from pytest import approx

from noctule import Agent, DecisionError, InputError, Needs, Simulation, explain, simulate
from noctule.analysis import load_results
from noctule.features.elastic.speedup import fitted, parse_model
from noctule.generators.recipes import generate
from noctule.model.profiles import Busy, Delay
from noctule.model.workload import JobSpec, Workload
from tests.features.resilience_runs import random_workload, spans


def job(name, size, seconds, least=None, most=None, submit=0, limit=inf):
    """With bounds, it is malleable, and its speed-up is linear."""
    fields = least and {"min_nodes": least, "max_nodes": most, "parallel_share": 1}
    return JobSpec(name, submit, size, limit, Busy(seconds), extra=fields)


def run(nodes, *jobs, **settings):
    return simulate(Workload(list(jobs), nodes), validate=True, **settings)


def course(result, name="A"):
    attempts = next(each for each in result._record.jobs if each.id == name).attempts
    return [(round(a.start, 6), round(a.end, 6), len(a.nodes)) for a in attempts]


class Resizes(Agent):
    def __init__(self, *orders):
        self.orders = orders

    def on_begin(self, cluster):
        for time, size in self.orders:
            cluster.call_at(time, partial(self.resize, cluster, size))

    def resize(self, cluster, size):
        cluster.resize(cluster.running[0].job, size)


@pytest.mark.parametrize(
    ("model", "values"),
    [
        ("amdahl:0.95", {2: 1.9048, 8: 5.9259, 32: 12.5490}),
        ("downey:32:0.5", {8: 7.5852, 32: 25.7610, 48: 29.6812, 64: 32}),
        ("downey:32:1", {8: 7.2113, 32: 21.5579, 48: 27.6757, 64: 32}),
        ("downey:32:2", {8: 6.9818, 32: 19.4430, 48: 24.2526, 64: 27.6757}),
        ("downey:32:0", {8: 8, 32: 32, 48: 32}),
        ("roofline:32", {8: 8, 32: 32, 48: 32}),
    ],
)
def test_speed_up_values(model, values):
    assert {n: parse_model(model)(n) for n in values} == approx(values, abs=5e-5)


def test_a_job_that_communicates_grows_only_to_its_fastest_size():
    settings = {"malleable": 1, "size_range": 32, "speedup": "communication:1", "elastic": "min"}
    assert course(run(32, job("A", 2, 51), **settings)) == [(0, 19, 10)]  # 100 s of work
    assert fitted(parse_model("communication:60"), 2, 51) is None


def test_a_policy_chooses_the_size_and_the_limit_follows():
    simulation = Simulation(Workload([job("A", 4, 100, 1, 8, limit=200)], 8), validate=True)
    cluster = simulation.next_decision()
    assert cluster.start(cluster.waiting[0], size=2).limit == 400
    result = simulation.finish()
    assert course(result) == [(0, 200, 2)]
    assert result.summary["utilization"] == 0.25
    assert list(result.jobs["requested_number_of_resources"]) == [4]


def test_a_resize_is_no_wait_no_kill_and_no_loss_in_memory_or_in_files(tmp_path):
    agent = Resizes((50, 2), (100, 8))
    result = run(8, job("A", 4, 100, 1, 8, limit=100), agents=[agent], out=tmp_path / "run")
    assert course(result) == [(0, 50, 4), (50, 100, 2), (100, 112.5, 8)]
    assert list(result.attempts["requested_time"]) == [100, 100, 12.5]
    expected = {"killed": 0, "timed_out": 0, "max_wait": 0, "mean_bounded_slowdown": 1}
    expected |= {"utilization": 400 / 900, "useful_utilization": 400 / 900}
    for figures in result.summary, load_results(tmp_path / "run").measure():
        assert {name: figures[name] for name in expected} == approx(expected)
    assert explain(tmp_path / "run", "A").wait == 0
    assert (result.summary["lost_node_seconds"], result.summary["resizes"]) == (0, 2)
    assert list(result.jobs["mean_nodes"]) == approx([400 / 112.5])


def test_a_resize_may_cost_time_or_wait_for_a_scheduling_point():
    own, agents = job("A", 4, 100, 1, 8, limit=100), [Resizes((50, 8))]
    assert course(run(8, own, agents=agents, resize_cost=7)) == [(0, 50, 4), (50, 82, 8)]
    assert course(run(8, own, agents=agents, resize_interval=30)) == [(0, 60, 4), (60, 80, 8)]


def test_a_waiting_job_starts_at_the_donors_next_point():
    jobs = job("A", 8, 100, 1, 8), job("B", 4, 10, submit=10)
    result = run(8, *jobs, elastic="min", resize_interval=30)
    assert course(result, "B") == [(30, 40, 4)]
    assert course(result) == [(0, 30, 8), (30, 60, 4), (60, 115, 8)]


@pytest.mark.parametrize(
    ("rule", "at_first", "later"),
    [("min", [2, 10], [2, 6]), ("average", [6, 6], [4, 4]), ("pref", [8, 4], [4, 4])],
)
def test_who_grows_and_who_shrinks(rule, at_first, later):
    jobs = job("A", 4, 900, 2, 10), job("B", 4, 900, 2, 10), job("C", 4, 10, submit=10)
    result = run(12, *jobs, elastic=rule)
    for time, sizes in (5, at_first), (15, later):
        found = [n for name in "AB" for start, end, n in course(result, name) if start < time < end]
        assert sorted(found) == sorted(sizes)


def test_a_moldable_job_takes_no_node_that_is_promised():
    jobs = job("A", 4, 100, limit=100), job("B", 7, 10, limit=10), job("C", 1, 800, 1, 4, limit=800)
    result = run(8, *jobs, elastic="moldable")
    assert (course(result, "B"), course(result, "C")) == ([(100, 110, 7)], [(0, 800, 1)])


def test_nobody_shrinks_for_a_job_behind_the_promised_one():
    jobs = job("A", 4, 100, 2, 4), job("B", 4, 10, submit=1), job("C", 2, 500, submit=2)
    assert course(run(4, *jobs, elastic="min"), "B") == [(100, 110, 4)]


@pytest.mark.parametrize(
    "blow", [{"failures": [(50, 0, 1000)]}, {"capacity": [(50, 3)], "surprise": True}]
)
def test_a_malleable_job_shrinks_where_a_rigid_one_is_killed(blow):
    result = run(4, job("A", 4, 110, 2, 4), **blow)
    assert course(result) == [(0, 50, 4), (50, 130, 3)]
    assert spans(result, "lost") == []


def test_jobs_at_their_recorded_size_are_unchanged():
    load = random_workload(3)
    plain, flexible = simulate(load), simulate(load, malleable=0.5, moldable=0.5)
    assert_frame_equal(flexible.jobs, plain.jobs, check_dtype=False, check_exact=True)
    assert flexible.summary["malleable_jobs"] + flexible.summary["moldable_jobs"] == len(load.jobs)


class Meddles(Agent):
    """Resizes and suspends jobs at random."""

    def __init__(self, seed):
        self.rng = Random(seed)

    def on_begin(self, cluster):
        for _ in range(40):
            cluster.call_at(self.rng.uniform(0, 3000), partial(self.meddle, cluster))

    def meddle(self, cluster):
        if jobs := [attempt.job for attempt in cluster.running] + cluster.waiting[:1]:
            job, rng = self.rng.choice(jobs), self.rng
            waits = job.state == "WAITING"
            if job.sizes and (waits or job.sizes.malleable) and rng.random() < 0.7:
                most = min(job.sizes.most, job.size + cluster.free_count)
                cluster.resize(job, rng.randint(job.sizes.least, most))
            elif not waits:
                cluster.suspend(job, until=cluster.now + rng.choice([0, 40]))


FAILURES = {"failures": "exponential:2h", "downtime": 60}
CAPACITY = {"capacity": [(300, 5), (700, 8), (1500, 3), (1900, 8)]}
MIXES = [
    {"elastic": "min", "policy": "conservative", "predictor": "perfect", **FAILURES},
    {"elastic": "average", "checkpoint": 30, "checkpoint_cost": 5, **FAILURES},
    {"elastic": "pref", "resize_cost": 4, "order": "saf", **CAPACITY, **FAILURES},
    {"elastic": "average", "resize_interval": 25, "policy": "fcfs", **CAPACITY, "surprise": True},
    {"elastic": "moldable", **FAILURES},
    FAILURES,
]


def meddled(seed, **settings):
    load = random_workload(seed)
    shares = {"malleable": 0.6, "moldable": 0.2, "speedup": "amdahl:0.9"}
    return load, simulate(load, agents=[Meddles(seed)], seed=seed, **shares, **settings)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("mix", MIXES)
def test_work_is_conserved_over_resizes_pauses_and_failures(mix, seed):
    """Time on nodes, less the spans that did no work, at the speed of each attempt's size."""
    load, result = meddled(seed, validate=True, **mix)

    def speed(nodes):
        return 1 / (0.1 + 0.9 / nodes)

    for own, spec in zip(result._record.jobs, load.jobs, strict=True):
        assert own.state.name == ("SUCCEEDED" if spec.runtime <= spec.walltime else "TIMED_OUT")
        if spec.runtime <= spec.walltime:
            idle = [span for span in result._record.spans if span.job_id == own.id]
            held, wasted = (
                sum((each.end - each.start) * speed(len(each.nodes)) for each in part)
                for part in (own.attempts, idle)
            )
            assert held - wasted == approx(spec.runtime * speed(spec.size))


@pytest.mark.parametrize("surprise", [False, True])
def test_under_a_falling_power_cap_a_job_shrinks(root, surprise):
    settings = {"platform": root / "platforms" / "energy.xml", "validate": True, "elastic": "min"}
    size = Simulation(Workload([job("A", 1, 1)]), platform=settings["platform"]).cluster.size
    load = Workload([job("A", size, 5000, 1, size)])
    caps = [(0, "100%"), (1000, "55%"), (2000, "100%")]
    result = simulate(load, power_cap=caps, surprise=surprise, **settings)
    assert (result.summary["requeued"], result.summary["lost_node_seconds"]) == (0, 0)
    assert min(n for *_, n in course(result)) < size == course(result)[-1][2]


def test_a_fork_goes_on_as_the_run_does():
    settings = {"malleable": 1, "elastic": "average", "resize_interval": 25}
    simulation = Simulation(random_workload(1), **settings)
    simulation.run_until(400)
    assert simulation.cluster.forecast().keys() == set(simulation.cluster.waiting)
    assert simulation.fork().finish().attempts.equals(simulation.finish().attempts)


@pytest.mark.parametrize("mix", [*MIXES[:4], MIXES[5]])
def test_real_batsim_gives_the_same_schedule(real_batsim, mix):
    ours, theirs = (meddled(1, backend=b, **mix)[1].attempts for b in ("embedded", "batsim"))
    assert list(theirs["allocated_resources"]) == list(ours["allocated_resources"])
    assert list(theirs["finish_time"]) == approx(list(ours["finish_time"]), abs=0.01)


@pytest.mark.parametrize(
    ("rule", "seeds", "makespan", "wait"),
    [
        (None, 10, 2_683_337, 43_610),
        ("min", 2, 2_606_664, 6_071),
        ("average", 2, 2_606_566, 6_076),
        ("pref", 2, 2_605_344, 5_585),
    ],
)
def test_the_published_rows(root, rule, seeds, makespan, wait):
    """Posner et al.'s are means over ten workloads, as those of expe/malleable are."""
    recipe, policy = {"kind": "malleable", "share": bool(rule)}, root / "schedulers/first_fit.py"
    runs = [simulate(generate(recipe, s), policy=policy, elastic=rule) for s in range(seeds)]
    assert mean(each.summary["makespan"] for each in runs) == approx(makespan, rel=0.01)
    assert mean(each.summary["mean_wait"] for each in runs) == approx(wait, rel=0.25)


def test_the_columns_of_a_table(tmp_path):
    path = tmp_path / "jobs.csv"
    path.write_text(
        "id;submit;nodes;runtime;Min Nodes;MAX_NODES;parallel_share\n"
        "A;0;2;75;1;64;0,5\nB;0;1;9;;;\n"
    )
    result = simulate(path, nodes=5, elastic="moldable")
    assert course(result) == [(0, 62.5, 4)]
    assert not [text for text in result.summary["warnings"] if "Min Nodes" in text]


@pytest.mark.parametrize(
    ("own", "settings", "message"),
    [
        (job("A", 4, 9, 8, 2), {}, "job A: its min_nodes, 8, is above its max_nodes, 2"),
        (job("A", 4, 9, 5, 8), {}, "job A: its 4 nodes lie outside"),
        (job("A", 4, 9, 1.5, 8), {}, "job A: its min_nodes: 1.5 is not a whole number"),
        (job("A", 4, 9), {"elastic": "min"}, "--elastic has no effect"),
        (job("A", 4, 9), {"malleable": 0.7, "moldable": 0.7}, "more than all jobs"),
        (job("A", 4, 9), {"malleable": 1, "speedup": "downey:4"}, "downey:PARALLELISM:VARIANCE"),
        (job("A", 4, 9), {"malleable": 1, "speedup": "amdal:1"}, "no speed-up model"),
        (job("A", 4, 9, 1, 8), {"policy": "batches"}, "not work with --policy batches"),
        (
            replace(job("A", 4, 9, 1, 8), application="x"),
            {"requests": "longest"},
            "not work with --requests",
        ),
        (
            replace(job("A", 4, 9, 1, 8), needs=Needs(cores=1)),
            {"cores_per_node": 4},
            "not work where jobs share nodes",
        ),
    ],
)
def test_bad_input(own, settings, message):
    with pytest.raises(InputError, match=message):
        run(8, own, **settings)


@pytest.mark.parametrize(
    ("own", "size", "settings", "message"),
    [
        (job("A", 4, 9, 2, 6), 7, {}, "job A 7 nodes: it takes from 2 to 6"),
        (job("A", 4, 9, 2, 6), 2.5, {}, "job A 2.5 nodes"),
        (job("A", 4, 9, 2, 8), 8, {}, "job A to 8 nodes: it can keep 4, and 3 are free"),
        (job("A", 4, 9), 2, {}, "job A 2 nodes: it takes 4, being rigid"),
        (job("A", 4, 9), 2, {"moldable": 1}, "job A: it is moldable"),
    ],
)
def test_a_resize_out_of_range_names_the_job(own, size, settings, message):
    with pytest.raises(DecisionError, match=message):
        run(8, own, JobSpec("B", 0, 1, 99, Delay(50)), agents=[Resizes((1, size))], **settings)
