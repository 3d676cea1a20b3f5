"""A suspended job carries on with the work that it has left, whatever else saves or loses work."""

from functools import partial
from random import Random

import pytest
from pytest import approx

from noctule import Agent, DecisionError, JobSpec, Policy, Simulation, Workload, simulate
from noctule.analysis import load_results
from noctule.model.profiles import Composed, Delay, Pfs
from tests.features.resilience_runs import random_workload, run, spans, times

LATE_FAILURE = [(1e6, 0, 0)]
CHECKPOINTS = {"checkpoint": 30, "checkpoint_cost": 5}


class Suspends(Agent):
    """At each of these times, it suspends the oldest running job for 10 s."""

    def __init__(self, *moments):
        self.moments = moments

    def on_begin(self, cluster):
        for time in self.moments:
            cluster.call_at(time, partial(self.suspend, cluster))

    def suspend(self, cluster):
        for attempt in cluster.running[:1]:
            cluster.suspend(attempt.job, until=cluster.now + 10)


def test_a_suspension_keeps_the_writes_that_are_part_of_a_run_time():
    settings = {"io": "fair-share", "io_pressure": 0.3, "io_every": 10, "pfs_bandwidth": 1e8}
    result = run(1, (1, 100, 500), agents=[Suspends(50)], predictor="perfect", **settings)
    assert times(result, "A") == [(0, 50), (60, approx(110))]
    assert result._record.jobs[0].estimate == approx(50)


def test_a_failure_loses_only_the_work_since_the_suspension():
    result = run(1, (1, 100, 100), failures=[(70, 0, 0)], agents=[Suspends(40)])
    assert times(result, "A") == [(0, 40), (50, 70), (70, 130)]
    assert spans(result, "lost") == [(50, 70)]
    assert list(result.attempts["useful_time"]) == [40, 0, 60]


@pytest.mark.parametrize("more", [{}, {"checkpoint": 500, "checkpoint_cost": 5}])
def test_a_suspension_gives_no_more_time_than_the_limit(more):
    result = run(1, (1, 100, 80), failures=LATE_FAILURE, agents=[Suspends(40)], **more)
    assert times(result, "A") == [(0, 40), (50, 90)]
    assert list(result.attempts["useful_time"]) == [0, 0]


@pytest.mark.parametrize(
    ("moment", "end"),
    [(45, 120), (32, 122)],  # 40 s of work are done, or 30 s and part of a checkpoint
)
def test_a_job_that_takes_checkpoints_resumes_with_no_recovery(moment, end):
    result = run(1, (1, 100, 100), agents=[Suspends(moment)], **CHECKPOINTS)
    assert times(result, "A") == [(0, moment), (moment + 10, end)]
    assert spans(result, "lost") == spans(result, "recovery") == []


def test_a_profile_resumes_within_its_phase_or_is_refused():
    load = Workload([JobSpec("A", 0, 1, 500, Composed((Delay(20), Pfs(0, 10)), 2))], 1)
    settings = {"io": "fair-share", "pfs_bandwidth": 1, "failures": LATE_FAILURE}
    result = simulate(load, agents=[Suspends(35)], checkpoint=900, checkpoint_cost=1, **settings)
    assert times(result, "A") == [(0, 35), (45, 70)]
    with pytest.raises(DecisionError, match="cannot suspend job A"):
        simulate(load, agents=[Suspends(35)], **settings)


@pytest.mark.parametrize(
    "more",
    [
        {},
        CHECKPOINTS,
        {"requests": "longest"},
        {"requests": "neuro", "request_checkpoints": "all", "request_checkpoint_cost": 5},
        {"requests": "longest", **CHECKPOINTS},
    ],
)
def test_random_suspensions_keep_work_exactly_once(more):
    for seed in range(6):
        draw, load = Random(seed), random_workload(seed)
        agent = Suspends(*(draw.uniform(0, 3000) for _ in range(25)))
        result = simulate(load, failures="exponential:2h", agents=[agent], validate=True, **more)
        for job, spec in zip(result._record.jobs, load.jobs, strict=True):
            fits = spec.runtime <= spec.walltime
            assert job.state.name == ("SUCCEEDED" if fits else "TIMED_OUT"), (seed, spec)
            assert result.jobs["useful_time"][job.number] == approx(spec.runtime * fits)


class Preempts(Policy):
    """The latest job always runs, and the one that it displaced resumes after it."""

    def decide(self, cluster):
        if not (cluster.queue or cluster.running) and cluster.held:
            cluster.resume(cluster.held[-1])
        for job in cluster.waiting:
            for attempt in cluster.running:
                cluster.suspend(attempt.job)
            cluster.start(job)


def test_a_policy_preempts_in_a_plain_run_and_no_wait_kill_or_loss_is_counted(tmp_path):
    load = Workload([JobSpec("A", 0, 2, 120, Delay(100)), JobSpec("B", 30, 1, 60, Delay(50))], 2)
    result = simulate(load, policy=Preempts, validate=True, out=tmp_path / "run")
    assert times(result, "A") == [(0, 30), (80, 150)]
    expected = {"killed": 0, "max_wait": 0, "mean_bounded_slowdown": (1.5 + 1) / 2}
    expected |= {"utilization": 250 / 300, "useful_utilization": 250 / 300}
    for figures in result.summary, load_results(tmp_path / "run").measure():
        assert {name: figures[name] for name in expected} == approx(expected)
    assert list(result.jobs["suspended_seconds"]) == [50, 0]
    assert list(result.attempts["requested_time"]) == [120, 90, 60]


def test_a_suspended_job_that_is_rejected_counts_as_killed():
    simulation = Simulation(Workload([JobSpec("A", 0, 1, 120, Delay(100))], 1))
    simulation.run_until(10)
    cluster = simulation.cluster
    cluster.suspend(job := cluster.running[0].job)
    cluster.reject(job)
    assert simulation.finish().summary["killed"] == 1
