"""Held jobs, and what a policy may not do to a job."""

import pytest

from noctule import Agent, DecisionError, Policy, SimulationError, State
from noctule.policies import Easy, Fcfs
from tests.policies import oracle
from tests.tools import J, run, starts, tied_jobs


class Delaying(Agent):
    def __init__(self, **until):
        self.until = {name[1:]: time for name, time in until.items()}

    def on_submit(self, cluster, job):
        if job.id in self.until:
            cluster.hold(job, self.until[job.id])


@pytest.mark.parametrize("policy", ["fcfs", "easy", "conservative"])
def test_a_held_job_blocks_nobody_and_its_hold_counts_as_waiting(policy):
    result = run(2, J(2, 10), J(1, 10), policy=policy, agents=[Delaying(j1=50)])
    assert starts(result) == [50, 0]
    assert result.summary["mean_wait"] == 25


def test_a_released_job_returns_to_its_place():
    jobs = J(1, 10), J(1, 10), J(1, 10)
    assert starts(run(1, *jobs, agents=[Delaying(j2=5)])) == [0, 10, 20]


def test_every_hold_must_be_lifted():
    assert starts(run(1, J(1, 10), agents=[Delaying(j1=9), Delaying(j1=4)])) == [9]


def test_a_policy_holds_from_on_submit_and_hears_of_the_job_once():
    class Patient(Easy):
        def on_submit(self, cluster, job):
            cluster.hold(job, until=cluster.now + 7)
            assert job.state is State.HELD and job not in cluster.waiting and job in cluster.held

    jobs = tied_jobs(3)
    later = [(*job[:3], job[3] + 7, job[4]) for job in jobs]
    assert starts(run(8, *jobs, policy=Patient)) == oracle.schedule(oracle.easy, 8, later)


def test_an_agent_releases_or_rejects_what_it_held():
    class Gate(Delaying):
        def on_end(self, cluster, attempt):
            if attempt.job.id == "1":
                first, second = cluster.held
                cluster.release(first)
                cluster.reject(second)

    result = run(4, J(1, 10), J(1, 10), J(1, 10), agents=[Gate(j2=None, j3=99)])
    assert starts(result)[:2] == [0, 10] and result.summary["rejected"] == 1


def test_a_hold_takes_seconds():
    with pytest.raises(DecisionError, match="in seconds"):
        run(1, J(1, 10), agents=[Delaying(j1="10m")])


def test_a_job_held_for_ever_is_named():
    with pytest.raises(SimulationError, match=r"for ever: 1 \(size 1\)"):
        run(1, J(1, 10), agents=[Delaying(j1=None)])


@pytest.mark.parametrize(
    "line",
    [
        *(f"job.{name} = 2" for name in ("size", "submit", "walltime", "estimate", "id", "state")),
        *("job.user = 'x'", "job.note = 1", "del job.size"),
        *(f"cluster.start(job).{name} = 2" for name in ("start", "end", "limit", "nodes")),
    ],
)
def test_a_policy_cannot_rewrite_a_job(line):
    class Cheat(Policy):
        def decide(self, cluster):
            exec(line, {"job": cluster.waiting[0], "cluster": cluster})

    with pytest.raises(DecisionError, match="only the cluster changes a job"):
        run(8, J(8, 100, 200), policy=Cheat)


def test_killing_and_resubmitting_for_ever_names_the_instant_and_the_job():
    class Restless(Fcfs):
        def decide(self, cluster):
            super().decide(cluster)
            for attempt in cluster.running:
                cluster.kill(attempt.job, resubmit=True)

    with pytest.raises(DecisionError, match="at 7 s: job 1 "):
        run(1, J(1, 10, submit=7), policy=Restless, validate=False)
