"""The summary of a run, from memory and from its folder."""

import pytest
from pytest import approx

from noctule import Agent, Busy, JobSpec, Workload, simulate
from noctule.analysis import load_results
from tests.tools import J, run


def workload(nodes, *rows):
    """Rows of (submission, nodes, run time, limit)."""
    jobs = [JobSpec(str(at), r, q, limit, Busy(p)) for at, (r, q, p, limit) in enumerate(rows)]
    return Workload(jobs, nodes)


def figures(run, *keys, **scope):
    """The figures in memory, once those from the files are found to be the same."""
    again = load_results(run).measure(**scope)
    assert again == approx({key: run.summary[key] for key in again})
    return [run.summary[key] for key in keys]


def test_a_job_cut_at_its_limit_is_busy_but_not_useful():
    run = simulate(workload(2, (100, 2, 30, 20), (100, 1, 20, 20), (100, 3, 5, 5)))
    assert figures(run, "jobs", "rejected", "timed_out", "makespan") == [3, 1, 1, 40]
    assert figures(run, "utilization", "useful_utilization") == [60 / 80, 20 / 80]
    assert figures(run, "mean_wait", "p95_wait", "max_response") == [10, 19, 40]
    assert figures(run, "area_weighted_response") == approx([(40 * 20 + 20 * 40) / 60])
    assert figures(run, "mean_bounded_slowdown", "weighted_slowdown") == approx([1.5, 80 / 60])


class KillAtThree(Agent):
    def __init__(self, reject):
        self.reject = reject

    def on_begin(self, cluster):
        cluster.call_at(3, lambda: self.kill(cluster))

    def kill(self, cluster):
        [attempt] = cluster.running
        cluster.kill(attempt.job, resubmit=True)
        if self.reject:
            cluster.reject(attempt.job)


def test_a_resubmitted_job_counts_once_and_all_its_attempts_hold_nodes():
    agent = KillAtThree(reject=False)
    run = simulate(workload(1, (0, 1, 10, 20)), agents=[agent])
    assert figures(run, "jobs", "killed", "mean_wait", "mean_response") == [1, 0, 3, 13]
    assert figures(run, "utilization", "useful_utilization") == [1, 10 / 13]
    assert load_results(run).jobset().df["execution_time"].tolist() == [3, 10]


def test_a_job_that_is_given_up_counts_until_it_was_killed():
    agent = KillAtThree(reject=True)
    run = simulate(workload(1, (0, 1, 10, 20), (0, 1, 7, 20)), agents=[agent])
    assert figures(run, "killed", "mean_response", "useful_utilization") == [1, (3 + 10) / 2, 0.7]


@pytest.mark.parametrize("scope", [{"window": (10, 90)}, {"trim": 0.1}])
def test_a_window_follows_its_jobs_to_their_end(scope):
    run = simulate(workload(1, (0, 1, 20, 99), (60, 1, 50, 99), (100, 1, 1, 99)), **scope)
    keys = "window_start", "window_end", "jobs_in_window", "mean_response", "utilization"
    assert figures(run, *keys, **scope) == [10, 90, 1, 50, (10 + 30) / 80]


def test_a_run_in_which_nothing_ran_has_no_values():
    run = simulate(workload(2, (0, 3, 5, 5), (4, 3, 5, 5)))
    keys = "makespan", "utilization", "utilization_variance", "mean_wait", "mean_bounded_slowdown"
    assert figures(run, *keys) == [None] * 5


def test_a_job_that_restarts_from_a_checkpoint_is_not_judged_by_its_last_attempt(tmp_path):
    """Nine checkpoints of 1 s, a failure at 1,000 s, a recovery, then the last 100 s of work."""
    (trace := tmp_path / "failures.csv").write_text("time,node,downtime\n1000,0,0\n")
    result = run(1, J(1, 1000, 2000), failures=trace, checkpoint=100, checkpoint_cost=1)
    assert list(result.attempts["finish_time"]) == [1000, 1101]
    stored = load_results(result.save(tmp_path / "run")).measure()
    for figures in (result.summary, stored):
        assert figures["mean_bounded_slowdown"] == 1101 / 1000
