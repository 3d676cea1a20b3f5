from dataclasses import replace
from itertools import product
from math import inf

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from noctule import Agent, Busy, InputError, JobSpec, Policy, State, Workload, simulate
from noctule.features.feedback.graph import session_graph
from noctule.features.feedback.session_files import write_sessions
from noctule.policies import POLICIES
from noctule.simulation.workloads import read_workload

DAY = 86400


def log(rows, nodes=4):
    """Rows of (submit, wait, run time[, user[, size]])."""

    def spec(number, submit, wait, runtime, user="u", size=1):
        return JobSpec(str(number), submit, size, inf, Busy(runtime), user, wait)

    return Workload([spec(number, *row) for number, row in enumerate(rows, 1)], nodes)


def by_id(run, column="submission_time"):
    return run.jobs.set_index("job_id")[column].sort_index(key=lambda i: i.astype(int)).tolist()


SMALL = log([(0, 100, 1000), (600, 0, 6000), (5000, 200, 1000), (10000, 0, 500)])


@pytest.mark.parametrize(
    ("threshold", "expected"),
    [
        (0, [([0], {}), ([1], {}), ([2], {0: 3900}), ([3], {1: 3400, 2: 3800})]),
        (3600, [([0, 1], {}), ([2], {}), ([3], {0: 3400, 1: 3800})]),
    ],
)
def test_the_graph_of_the_small_check(threshold, expected):
    graph = session_graph(SMALL.jobs, threshold)
    assert [(s.jobs, dict(zip(s.after, s.think, strict=True))) for s in graph] == expected


@pytest.mark.parametrize(
    ("threshold", "speed", "submissions", "mean", "relative", "additional"),
    [
        (0, 1, [0, 600, 4900, 10000], -25, 0.9975, -50 / 3),
        (0, 2, [0, 600, 4400, 8700], -475, 0.9525, -950 / 3),
        (0, 0.5, [0, 600, 5900, 16000], 1725, 1.1725, 1150),
        ("60m", 1, [0, 600, 5000, 10000], 0, 1, 0),
        ("60m", 2, [0, 600, 5000, 9300], -175, 0.9825, -350 / 3),
        ("60m", 0.5, [0, 600, 5000, 16000], 1500, 1.15, 1000),
    ],
)
def test_the_small_check(threshold, speed, submissions, mean, relative, additional):
    run = simulate(SMALL, feedback=threshold, speed=speed, validate=True)
    assert by_id(run) == submissions
    assert by_id(run, "recorded_submission_time") == [0, 600, 5000, 10000]
    figures = [run.summary[f"{kind}_lateness"] for kind in ("mean", "relative", "additional")]
    assert figures == pytest.approx([mean, relative, additional], abs=1e-12)


def rows(shortest):
    row = st.tuples(
        st.integers(0, 60),
        st.integers(0, 9),
        st.integers(shortest, 15),
        st.sampled_from(["a", "a", "b", None]),
    )
    lists = st.lists(row, min_size=1, max_size=25).filter(lambda rows: any(r[3] for r in rows))
    return lists.map(lambda rows: sorted(rows, key=lambda row: row[0]))


@given(rows(1), st.sampled_from([0, 1, 4, 10]))
def test_the_graph_is_the_transitive_reduction_by_brute_force(rows, threshold):
    graph = session_graph(log(rows).jobs, threshold)
    users = [rows[s.jobs[0]][3] for s in graph]
    begins = [rows[s.jobs[0]][0] for s in graph]
    ends = [max(sum(rows[at][:3]) for at in s.jobs) for s in graph]
    every = range(len(graph))
    order = {
        (a, b) for a, b in product(every, every) if users[a] == users[b] and ends[a] <= begins[b]
    }
    direct = {
        (a, b, begins[b] - ends[a])
        for a, b in order
        if not any((a, c) in order and (c, b) in order for c in every)
    }
    assert direct == {
        (a, b, t) for b, s in enumerate(graph) for a, t in zip(s.after, s.think, strict=True)
    }


class AsRecorded(Policy):
    def __init__(self, workload):
        self.waits = {job.id: job.recorded_wait for job in workload.jobs}

    def decide(self, cluster):
        for job in cluster.waiting:
            due = job.submit + self.waits[job.id]
            cluster.start(job) if due <= cluster.now else cluster.wake_at(due)


@settings(max_examples=150)
@given(rows(0), st.sampled_from([0, 1, 4, 10]))
def test_jobs_that_wait_and_run_as_recorded_are_submitted_as_recorded(rows, threshold):
    workload = log(rows, nodes=25)
    run = simulate(workload, policy=AsRecorded(workload), feedback=threshold)
    assert by_id(run) == [row[0] for row in rows]


def test_a_rejected_job_does_not_block_its_user():
    run = simulate(log([(0, 0, 100, "u", 9), (150, 0, 10)]), feedback=0)
    assert by_id(run) == [0, 50]
    assert run.summary["rejected"] == 1


def test_a_job_ends_with_its_last_attempt():
    class Twice(Agent):
        def on_end(self, cluster, attempt):
            if attempt.state is State.SUCCEEDED and len(attempt.job.attempts) == 1:
                cluster.resubmit(attempt.job)

    assert by_id(simulate(log([(0, 0, 100), (150, 0, 10)]), feedback=0, agents=[Twice()])) == [
        0,
        250,
    ]


@pytest.mark.parametrize("policy", POLICIES)
def test_every_policy_takes_feedback(root, policy):
    run = simulate(root / "workloads/sample.swf", policy=policy, feedback=True, validate=True)
    assert run.jobs["finish_time"].notna().all()
    # The sample's waits were recorded under conservative backfilling.
    assert (run.summary["mean_lateness"] == 0) == (policy == "conservative")


def test_a_workload_without_users_is_refused():
    with pytest.raises(InputError, match="no job has a user"):
        simulate(log([(0, 0, 10, None), (20, 0, 10, None)]), feedback="60m")


def test_what_the_log_does_not_tell_is_reported():
    run = simulate(log([(0, None, 10), (20, 0, 10), (30, 0, 10, None)]), feedback=0, speed=0.1)
    assert by_id(run) == [0, 110, 30]
    assert [text.partition(".")[0].partition(",")[0] for text in run.summary["warnings"]] == [
        "1 of 3 jobs have no user",
        "1 of 3 jobs have no recorded wait",
    ]


def test_one_job_has_no_relative_lateness():
    summary = simulate(log([(5, 0, 10)]), feedback=0).summary
    assert (summary["mean_lateness"], summary["relative_lateness"]) == (0, None)
    assert "feedback changes nothing" in summary["warnings"][0]


def test_off_is_rigid_and_load_is_refused():
    assert "mean_lateness" not in simulate(SMALL, feedback="off").summary
    with pytest.raises(InputError, match="use --demand"):
        simulate(SMALL, feedback=0, load=0.5)


def test_a_saved_graph_gives_the_same_run(tmp_path):
    write_sessions(session_graph(SMALL.jobs, 0), SMALL.jobs, tmp_path / "graph.json")
    anonymous = replace(SMALL, jobs=[replace(job, user=None) for job in SMALL.jobs])
    run = simulate(anonymous, sessions=tmp_path / "graph.json", speed=0.5)
    assert by_id(run) == [0, 600, 5900, 16000]
    assert list(run.manifest["inputs"]) == [str(tmp_path / "graph.json")]


@pytest.mark.parametrize(
    ("sessions", "message"),
    [
        ('{"id":0,"jobs":[1],"after":[7],"think":[1]}', "no session 7"),
        ('{"id":0,"jobs":[1],"after":[0],"think":[]}', "differ in length"),
        ('{"id":0,"jobs":[9]}', "no job '9'"),
        ('{"id":0,"jobs":[1]},{"id":1,"jobs":[1]}', "listed twice"),
        ('{"id":0,"jobs":[1]},{"id":0,"jobs":[2]}', "used twice"),
        ('{"id":0,"jobs":[1],"after":[0],"think":[-1]}', "not a file of sessions"),
        (
            '{"id":0,"jobs":[1],"after":[1],"think":[1]},{"id":1,"jobs":[2],"after":[0],"think":[1]}',
            "wait for each other",
        ),
    ],
)
def test_a_wrong_graph_is_refused(tmp_path, sessions, message):
    (tmp_path / "graph.json").write_text(f'{{"noctule_sessions": 1, "sessions": [{sessions}]}}')
    with pytest.raises(InputError, match=message):
        simulate(SMALL, sessions=tmp_path / "graph.json")


@pytest.mark.parametrize(
    "options",
    [
        {"feedback": "60m"},
        {"feedback": 0, "speed": 0.5, "policy": "conservative"},
        {"feedback": 0, "speed": 2, "policy": "fcfs", "nodes": 16},
    ],
)
def test_real_batsim_gives_the_same_submissions_and_starts(root, real_batsim, options):
    sample = root / "workloads/sample.swf"
    ours, theirs = (simulate(sample, backend=b, **options) for b in ("embedded", "batsim"))
    assert ours.summary["mean_lateness"] != 0
    for column in ("submission_time", "starting_time", "finish_time"):
        assert by_id(theirs, column) == pytest.approx(by_id(ours, column), abs=0, nan_ok=True)


@pytest.fixture(scope="module")
def kth_log(kth):
    return read_workload(kth)


@pytest.mark.parametrize(
    ("threshold", "counts"), [(0, (28_481, 85_932, 288)), (3600, (10_304, 13_499, 230))]
)
def test_the_kth_graph(kth_log, threshold, counts):
    graph = session_graph(kth_log.jobs, threshold)
    edges = [len(session.after) for session in graph]
    assert (len(graph), sum(edges), edges.count(0)) == counts


@pytest.mark.parametrize(
    ("options", "feedback", "makespan", "wait", "lateness"),
    [
        ({}, None, 339.86, 0.079, 0),
        ({}, 0, 370.66, 0.061, -2.89),
        ({}, 3600, 370.99, 0.080, -3.84),
        ({"policy": "fcfs"}, None, 340.04, 4.095, 0),
        ({"policy": "fcfs"}, 0, 459.07, 0.281, 30.22),
        ({"policy": "fcfs"}, 3600, 454.52, 0.430, 22.65),
        ({"speed": 2}, 0, 339.51, 0.006, -12.44),
        ({"speed": 2}, 3600, 339.55, 0.008, -13.30),
        ({"speed": 0.5}, None, 481.98, 26.642, 0),
        ({"speed": 0.5}, 0, 630.53, 0.438, 42.68),
        ({"speed": 0.5}, 3600, 630.83, 0.610, 42.69),
        ({"nodes": 200}, 0, 339.57, 0.002, -8.69),
        ({"nodes": 200}, 3600, 339.59, 0.002, -9.41),
    ],
)
def test_the_kth_table(kth_log, options, feedback, makespan, wait, lateness):
    """In days, as a separate script computed them. Feedback magnifies any other tie-break."""
    summary = simulate(kth_log, feedback=feedback, **options).summary
    assert summary.get("mean_lateness", 0) / DAY == pytest.approx(lateness, rel=0.1, abs=1)
    assert summary["makespan"] / DAY == pytest.approx(makespan, rel=0.1)
    assert summary["mean_wait"] / DAY == pytest.approx(wait, rel=0.1, abs=0.001)
