import pytest

from noctule import Agent, DecisionError, Policy, SimulationError
from noctule.core import dispatcher
from tests.core.scenarios import Greedy, Idle, KillsFirst, Ticks
from tests.tools import J, run, starts


@pytest.fixture(params=["embedded", "noctule-batsim", "batsim"])
def backend(request):
    """In-process, over a socket with our own engine, and on real Batsim."""
    if request.param == "embedded":
        return {}
    program = request.param if request.param != "batsim" else request.getfixturevalue("real_batsim")
    return {"backend": "batsim", "batsim": program}


def test_jobs_that_can_never_run_are_rejected_and_the_run_ends(backend):
    result = run(2, J(3, 10), J(3, 10), **backend)
    assert list(result.jobs["final_state"]) == ["REJECTED"] * 2
    assert (result.summary["jobs"], result.summary["rejected"]) == (2, 2)
    assert result.summary["mean_wait"] is result.summary["utilization"] is None
    assert "larger than the machine" in str(result.summary)


@pytest.mark.parametrize(("at", "state"), [(4, "COMPLETED_KILLED"), (10, "COMPLETED_SUCCESSFULLY")])
def test_a_kill_that_races_with_the_end_frees_the_node_once(backend, at, state):
    result = run(1, J(1, 10, 20), J(1, 5, 20), policy=KillsFirst(at), **backend)
    assert starts(result) == [0, at]
    assert list(result.jobs["final_state"]) == [state, "COMPLETED_SUCCESSFULLY"]


def test_a_job_that_is_killed_and_resubmitted_is_one_job_with_two_attempts(backend):
    result = run(1, J(1, 10, 20), policy=KillsFirst(3, again=True), **backend)
    assert result.attempts[["starting_time", "finish_time"]].values.tolist() == [[0, 3], [3, 13]]
    assert result.jobs[["submission_time", "waiting_time", "attempts"]].values.tolist() == [
        [0, 3, 2]
    ]
    assert (result.summary["utilization"], result.summary["useful_utilization"]) == (1, 10 / 13)


def test_an_endless_timer_does_not_keep_the_run_going(backend):
    assert run(1, J(1, 10, 20), policy=Ticks(), **backend).summary["makespan"] == 10


def test_the_policy_never_sees_half_an_instant(backend, root):
    jobs = J(1, 10, 11), J(1, 100, 101, submit=10), J(2, 1, 2, submit=10)
    policy = root / "schedulers" / "shortest_first.py"
    assert starts(run(2, *jobs, policy=policy, **backend)) == [0, 11, 10]


def test_a_job_that_needs_exactly_its_limit_succeeds_and_a_longer_one_is_killed(backend):
    jobs = run(1, J(1, 10, 10), J(1, 30, 20), J(1, 1), **backend).jobs
    assert list(jobs["success"]) == [1, 0, 1]
    assert list(jobs["finish_time"]) == [10, 30, 31]


def test_a_policy_that_leaves_jobs_waiting_fails_the_run_and_names_them(backend):
    with pytest.raises(
        SimulationError, match=r"Idle leaves jobs waiting for ever: 1 \(size 2\), 2"
    ):
        run(2, J(2, 10), J(1, 5, submit=3), policy=Idle(), **backend)


def test_timers_do_not_hide_that_jobs_wait_for_ever(monkeypatch):
    class Dithers(Policy):
        def decide(self, cluster):
            cluster.wake_at(cluster.now + 1)

    monkeypatch.setattr(dispatcher, "MAX_IDLE_INSTANTS", 100)
    with pytest.raises(SimulationError, match="waiting for ever: 1"):
        run(1, J(1, 1), policy=Dithers())


def test_a_clock_that_stands_still_is_an_error(monkeypatch):
    class Thrashes(Greedy):
        def decide(self, cluster):
            super().decide(cluster)
            cluster.kill(cluster.running[0].job, resubmit=True)

    monkeypatch.setattr(dispatcher, "MAX_ROUNDS", 100)
    with pytest.raises(SimulationError, match="time stands still at 0 s"):
        run(1, J(1, 1), policy=Thrashes())


@pytest.mark.parametrize(
    ("decision", "words"),
    [
        (lambda c, a, b: c.start(a, "0"), "job 1, of size 2, on nodes 0: that is 1"),
        (lambda c, a, b: c.start(a, "0-2"), "job 1, of size 2, on nodes 0-2: that is 3"),
        (lambda c, a, b: c.start(a, "3-4"), "job 1, of size 2, on nodes 3-4: there is no node 4"),
        (lambda c, a, b: c.start(a, "x"), "job 1, of size 2, on nodes 'x'"),
        (lambda c, a, b: (c.start(b, "1-3"), c.start(a)), "job 1: it needs 2 nodes and 1 are free"),
        (lambda c, a, b: (c.start(a), c.start(a)), "job 1: it is RUNNING"),
        (lambda c, a, b: c.start(a, limit=0), "limit of 0"),
        (lambda c, a, b: c.kill(a), "cannot kill job 1: it is WAITING"),
        (lambda c, a, b: (c.reject(a), c.reject(a)), "cannot reject job 1"),
        (lambda c, a, b: c.resubmit(a), "cannot resubmit job 1"),
        (lambda c, a, b: c.wake_at(0), "already 0"),
    ],
)
def test_a_bad_decision_raises_at_the_call_and_leaves_the_state_whole(decision, words):
    class Mistaken(Greedy):
        def decide(self, cluster):
            if cluster.now == 0:
                with pytest.raises(DecisionError, match=words):
                    decision(cluster, *cluster.waiting)
                cluster.validate()
            super().decide(cluster)

    assert run(4, J(2, 10), J(3, 10), policy=Mistaken()).summary["jobs"] == 2


def test_the_order_of_an_instant_and_what_causes_a_pass():
    calls = []

    class Noting(Agent):
        def on_begin(self, cluster):
            for time in (3, 10):
                cluster.call_at(time, lambda: calls.append((cluster.now, "timer")))

        def on_submit(self, cluster, job):
            calls.append((cluster.now, "submit"))

        def on_end(self, cluster, attempt):
            calls.append((cluster.now, "end"))

        def before_policy(self, cluster):
            calls.append((cluster.now, "early"))

        def after_policy(self, cluster, decided):
            calls.append((cluster.now, "late"))

    class Deciding(Greedy):
        def decide(self, cluster):
            calls.append((cluster.now, "decide"))
            super().decide(cluster)

    run(1, J(1, 10), J(1, 5, submit=10), policy=Deciding(), agents=[Noting()])
    assert [c for time, c in calls if time == 3] == ["timer", "early", "late"]
    at_ten = [c for time, c in calls if time == 10]
    assert at_ten == ["end", "submit", "timer", "early", "decide", "late"]


def test_an_attempt_has_its_own_limit(backend):
    class Doubles(Policy):
        def decide(self, cluster):
            for job in cluster.waiting:
                cluster.start(job, limit=2.0 ** (len(job.attempts) + 1))

        def on_end(self, cluster, attempt):
            if attempt.state == "COMPLETED_WALLTIME_REACHED":
                cluster.resubmit(attempt.job)

    attempts = run(1, J(1, 7, 100), policy=Doubles(), **backend).attempts
    assert list(attempts["finish_time"]) == [2, 6, 13]
    assert list(attempts["requested_time"]) == [2, 4, 8]
