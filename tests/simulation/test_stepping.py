"""A run that is stepped, stopped or forked is the run that `simulate` makes."""

import random
from functools import partial
from math import inf

import pandas as pd
import pytest

from noctule import Agent, InputError, Policy, Simulation, SimulationError, simulate
from noctule.campaign import rerun
from noctule.policies import Easy
from tests.policies import oracle
from tests.tools import J, starts, tied_jobs, workload

SAMPLE = "workloads/sample.swf"


def workload_of(nodes, *jobs):
    return workload(nodes, *(J(*job) for job in jobs))


def log(seed=1):
    return workload_of(8, *tied_jobs(seed))


def assert_same(run, whole):
    assert run.summary == whole.summary
    pd.testing.assert_frame_equal(run.attempts, whole.attempts, check_exact=True)


def start_in_turn(cluster):
    for job in cluster.waiting:
        if not cluster.fits(job):
            break
        cluster.start(job)


def test_the_caller_decides_in_place_of_the_policy():
    simulation = Simulation(log())
    while cluster := simulation.next_decision():
        start_in_turn(cluster)
    assert starts(simulation.finish()) == oracle.schedule(oracle.fcfs, 8, tied_jobs(1))
    assert simulation.next_decision() is None


def test_a_caller_who_starts_nothing_is_told():
    simulation = Simulation(log())
    with pytest.raises(SimulationError, match="the caller leaves jobs waiting"):
        while simulation.next_decision():
            pass
    with pytest.raises(SimulationError, match="stopped on an error"):
        simulation.finish()


def test_the_policy_takes_over_an_open_decision():
    simulation = Simulation(log())
    assert simulation.next_decision().waiting
    assert_same(simulation.fork().finish(), simulate(log()))
    assert_same(simulation.finish(), simulate(log()))


def test_run_until_stops_there_and_never_goes_back(root):
    simulation = Simulation(root / SAMPLE)
    simulation.run_until("2d")
    assert simulation.now == 172_800
    whole = simulate(root / SAMPLE).jobs
    is_running = (whole["starting_time"] <= 172_800) & (whole["finish_time"] > 172_800)
    assert {a.job.id for a in simulation.cluster.running} == set(whole["job_id"][is_running])
    with pytest.raises(InputError, match="already"):
        simulation.run_until("1d")


def test_what_the_caller_does_between_instants_happens_then():
    simulation = Simulation(workload_of(1, (1, 100, 100), (1, 10, 10)))
    simulation.run_until(30)
    simulation.cluster.kill(simulation.cluster.running[0].job)
    assert starts(simulation.finish()) == [0, 30]


def test_forks_do_not_touch_each_other(root):
    simulation = Simulation(root / SAMPLE)
    simulation.run_until("2d")
    twin = simulation.fork()
    for attempt in twin.cluster.running:
        twin.cluster.kill(attempt.job)
    assert twin.finish().summary["killed"]
    assert_same(simulation.finish(), simulate(root / SAMPLE))


class Switching(Policy):
    def __init__(self, time, before, after):
        self.time, self.before, self.after = time, before, after

    def on_begin(self, cluster):
        cluster.wake_at(self.time)
        self.after.on_begin(cluster)

    def decide(self, cluster):
        (self.before if cluster.now < self.time else self.after).decide(cluster)


def test_a_fork_with_another_order_is_a_policy_that_switches(root):
    simulation = Simulation(root / SAMPLE)
    simulation.run_until(200_000.5)
    switched = simulate(root / SAMPLE, policy=Switching(200_000.5, Easy(), Easy(order="saf")))
    run = simulation.fork(order="saf").finish()
    assert starts(run) == starts(switched) != starts(simulation.fork().finish())
    assert run.manifest["settings"]["order"] == "saf"
    assert simulation.fork(policy="conservative").finish().manifest["policy"] == "Conservative"
    with pytest.raises(InputError, match="not nodes"):
        simulation.fork(nodes=4)


def test_a_steered_run_is_not_repeated_as_if_it_were_whole(root, tmp_path):
    simulation = Simulation(root / SAMPLE)
    simulation.run_until("2d")
    simulation.fork(order="saf").finish().save(tmp_path / "run")
    with pytest.raises(InputError, match="changed its policy"):
        rerun(tmp_path / "run")


class Alarm(Agent):
    def __init__(self, closure):
        self.closure = closure

    def on_begin(self, cluster):
        def ring_later():
            self.ring(cluster)

        cluster.call_at(5, ring_later if self.closure else partial(self.ring, cluster))

    def ring(self, cluster):
        cluster.counters["rings"] += 1


def test_a_closure_is_refused_by_name_and_a_method_is_copied():
    with pytest.raises(SimulationError, match="ring_later"):
        Simulation(log(), agents=[Alarm(closure=True)]).fork()
    simulation = Simulation(log(), agents=[Alarm(closure=False)])
    for each in simulation.fork(), simulation:
        assert each.finish().summary["counters"] == {"rings": 1}


def test_a_closure_over_constants_is_shared():
    weight = random.Random(0).random()
    simulation = Simulation(log(), order=lambda job, cluster: weight * job.size)
    assert starts(simulation.fork().finish()) == starts(simulate(log(), order="sqf"))


def test_stepping_works_on_batsim_and_forking_is_refused(root):
    settings = {"backend": "batsim", "batsim": "noctule-batsim"}
    with Simulation(log(), **settings) as simulation:
        with pytest.raises(InputError, match="--backend batsim"):
            simulation.fork()
        for _ in range(5):
            start_in_turn(simulation.next_decision())
        simulation.run_until(until := simulation.now + 0.5)
        assert simulation.now == until
    simulation = Simulation(log(), **settings)
    while cluster := simulation.next_decision():
        start_in_turn(cluster)
    assert starts(simulation.finish()) == oracle.schedule(oracle.fcfs, 8, tied_jobs(1))


# Forecasts


@pytest.mark.parametrize("policy", ["fcfs", "easy", "conservative"])
@pytest.mark.parametrize("asked", [None, "fcfs"])
def test_a_forecast_is_the_run_whose_jobs_last_as_estimated(policy, asked):
    for seed in range(8):
        draw = random.Random(seed)
        jobs = [(draw.randint(1, 8), 1, draw.randint(2, 9)) for _ in range(15)]
        as_estimated = workload_of(8, *[(size, limit, limit) for size, _, limit in jobs])
        simulation = Simulation(workload_of(8, *jobs), policy=policy)
        cluster = simulation.next_decision()
        expected = starts(simulate(as_estimated, policy=asked or policy))
        assert cluster.forecast(asked) == dict(zip(cluster.waiting, expected, strict=True))
        assert_same(simulation.finish(), simulate(workload_of(8, *jobs), policy=policy))


class Announcing(Easy):
    def on_begin(self, cluster):
        self.announced = {}

    def decide(self, cluster):
        for job, start in cluster.forecast().items():
            self.announced.setdefault(job.id, start)
        super().decide(cluster)


def test_a_policy_that_looks_ahead_sees_no_run_time_and_no_arrival():
    policy = Announcing()
    jobs = workload_of(2, (2, 10, 100), (2, 5, 50, 1), (1, 5, inf, 2), (2, 1, 1, 3))
    assert starts(simulate(jobs, policy=policy)) == starts(simulate(jobs))
    assert list(policy.announced.values()) == [0, 100, 150, inf]


def test_a_forecast_knows_repairs_and_holds():
    simulation = Simulation(
        workload_of(2, (2, 5, 10, 2), (1, 5, 10, 2)), failures=[(1, 0, 39), (45, 1, 1000)]
    )
    while not (cluster := simulation.next_decision()).waiting:
        pass
    wide, narrow = cluster.waiting
    cluster.hold(narrow, until=7)
    assert cluster.forecast() == {wide: 40, narrow: 7}
