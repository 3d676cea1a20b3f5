import json
from collections import Counter
from random import Random

import pytest

from noctule import Agent, InputError, explain, simulate
from noctule.analysis import load_results
from noctule.formats.workload_writers import write_workload
from tests.tools import J, invoke, tied_jobs, workload

JOBS = J(3, 10), J(2, 10, submit=1), J(4, 10, submit=2), J(1, 25, submit=3), J(9, 5, submit=4)


@pytest.fixture
def stored(tmp_path):
    def store(jobs=JOBS, **settings):
        write_workload(workload(4, *jobs), tmp_path / "log.swf")
        return simulate(tmp_path / "log.swf", **settings).save(tmp_path / "run")

    return store


def story(run, job):
    moments = explain(run, job, replay=True).moments
    return [
        (m.time, m.event, m.rank, m.free_nodes, m.promised_start, m.in_the_way) for m in moments
    ]


def test_a_story_has_a_line_each_time_that_something_changed(stored):
    assert story(stored(), 3) == [
        (2, "waits", 2, 1, None, ["1"]),
        (3, "waits", 2, 0, None, ["1", "4"]),
        (10, "waits", 1, 1, 28, ["2", "4"]),
        (20, "waits", 1, 3, 28, ["4"]),
        (28, "starts", None, None, None, []),
        (38, "ends", None, None, None, []),
    ]


def test_a_job_that_fits_is_told_whose_start_it_would_delay(stored):
    run = stored(policy="conservative")
    assert story(run, 4)[0] == (3, "waits", 3, 1, 30, ["2", "3"])
    assert explain(run, 5, replay=True).moments[0].why == "it asks for 9 of 4 nodes"


def test_a_users_policy_adds_its_reasons(stored, root, cli):
    jobs = J(2, 10, user="7"), J(1, 10, user="7")
    run = stored(jobs, policy=root / "schedulers" / "user_quota.py")
    told = json.loads(cli("explain", run, 2, "--replay", "--json").stdout)
    assert told["wait"] == 10
    assert told["moments"][0]["reasons"] == ["user 7 already holds 2 nodes"]


def test_an_unknown_job_and_a_changed_input_are_refused(stored, tmp_path):
    run = stored()
    with pytest.raises(InputError, match="has no job '77'"):
        explain(run, 77)
    with (tmp_path / "log.swf").open("a") as file:
        file.write("; a note\n")
    with pytest.raises(InputError, match="changed since the run"):
        explain(run, 3, replay=True)


def test_a_verdict_worked_by_hand(stored, cli):
    run = stored()
    verdict = explain(run, 3)
    assert (verdict.wait, verdict.waited_for["busy_nodes"], verdict.ahead) == (26, 26, 1)
    assert [(other.job, other.node_seconds) for other in verdict.overtaken_by] == [("4", 25)]
    held = [(other.job, other.node_seconds) for other in verdict.in_the_way]
    assert (held, verdict.started_after) == ([("4", 25), ("1", 24), ("2", 20)], ["4"])
    assert "1 later job overtook it" in cli("explain", run, 3).stdout
    assert "rejected. It asks for 9 of 4 nodes" in cli("explain", run, 5).stdout
    assert json.loads(cli("explain", run, 3, "--json").stdout)["overtaken_by"][0]["job"] == "4"


def test_no_code_runs_and_no_input_is_needed_unless_a_replay_is_asked_for(stored, tmp_path, cli):
    mark, policy = tmp_path / "ran", tmp_path / "mine.py"
    policy.write_text(
        f"from noctule.policies import Easy\nopen({str(mark)!r}, 'w').close()\n"
        "class Mine(Easy): pass\n"
    )
    run = stored(policy=policy)
    mark.unlink()
    assert explain(run, 3).wait == 26 and cli("explain", run, 3).returncode == 0
    assert not mark.exists()
    assert explain(run, 3, replay=True).wait == 26 and mark.exists()
    policy.unlink(), (tmp_path / "log.swf").unlink()
    assert explain(run, 3).wait == 26


def test_a_starved_job_takes_at_most_30_lines(stored, cli):
    small = [J(1, 10, submit=2 + 4 * n) for n in range(568)]
    run = stored([J(1, 10), J(4, 1000, submit=1), *small], order="saf")
    text = cli("explain", run, 2).stdout
    assert "568 later jobs overtook it" in text and len(text.splitlines()) <= 30


@pytest.mark.parametrize("seed", range(6))
def test_verdicts_equal_a_count_second_by_second(seed, tmp_path):
    draw = Random(seed)
    failures = [(draw.randint(1, 60), draw.randrange(8), draw.randint(0, 15)) for _ in range(8)]
    settings = {"policy": ["easy", "fcfs", "conservative"][seed % 3]}
    settings |= {"failures": failures} if seed > 2 else {}
    run = simulate(workload(8, *tied_jobs(seed, count=30)), **settings).save(tmp_path / "run")
    results = load_results(run)
    submits = dict(zip(results.jobs["job_id"], results.jobs["submission_time"], strict=True))
    runs = list(results.attempts.itertuples())
    outages = [span for span in results.spans.itertuples() if span.kind == "down"]

    def running(second):
        return {r.job_id: r.proc_alloc for r in runs if r.starting_time <= second < r.finish_time}

    def waiting(second):
        to_start = {r.job_id for r in runs if submits[r.job_id] <= second < r.starting_time}
        return to_start - running(second).keys()

    for job, submit in submits.items():
        verdict = explain(run, job)
        causes, in_the_way, overtakers = Counter(), Counter(), set()
        for now in range(int(submit), int(submit + verdict.wait)):
            if job not in waiting(now):
                continue
            free = 8 - sum(running(now).values())
            out = [s for s in outages if s.starting_time <= now < s.finish_time]
            if free < verdict.size:
                causes["busy_nodes"] += 1
                in_the_way.update(running(now))
            elif free - len({str(s.allocated_resources) for s in out}) < verdict.size:
                causes["down_nodes"] += 1
            else:
                earlier = any(int(other) < int(job) for other in waiting(now))
                causes["earlier_jobs" if earlier else "held_back"] += 1
            overtakers |= {r.job_id for r in runs if r.starting_time == now}
        assert Counter(verdict.waited_for) == causes
        assert causes.total() + verdict.earlier_attempts == verdict.wait
        assert verdict.ahead == sum(int(other) < int(job) for other in waiting(submit))
        assert {other.job: other.node_seconds for other in verdict.in_the_way} == in_the_way
        later = {other for other in overtakers if submits[other] > submit}
        peers = {other for other in overtakers if int(other) > int(job)} - later
        assert {other.job for other in verdict.overtaken_by} == later
        assert {other.job for other in verdict.overtaken_by_peers} == peers


def test_the_time_that_the_workload_held_a_job_is_told(tmp_path):
    (log := tmp_path / "log.csv").write_text(
        "id,submit,nodes,runtime,after\na,0,1,90,\nb,30,1,9,a\n"
    )
    run = simulate(log, nodes=2).save(tmp_path / "run")
    assert [explain(run, job).held_time for job in "ab"] == [0, 60]
    assert "held by the workload for 60 s, eligible at 90 s" in invoke("explain", run, "b").stdout


class HoldsTheFirst(Agent):
    def on_submit(self, cluster, job):
        if job.id == "1":
            cluster.hold(job, 20)


def test_no_job_overtakes_one_that_is_held(stored):
    # Job 2 runs from 5 to 30, and job 3 from 22 to 27. Job 1 is back at 20, and starts at 30.
    folder = stored([J(4, 10), J(3, 25, submit=5), J(1, 5, submit=22)], agents=[HoldsTheFirst()])
    verdict = explain(folder, 1)
    assert [other.job for other in verdict.overtaken_by] == ["3"]
    assert +Counter(verdict.waited_for) == {"on_hold": 20, "busy_nodes": 10}
    assert "67%  it was held out of the queue" in invoke("explain", folder, "1").stdout


def test_a_held_job_is_not_counted_as_ended(monkeypatch):
    monkeypatch.setattr("noctule.execution.delays._PROGRESS_EVERY", 1)
    counts, load = [], workload(4, J(1, 10), J(1, 5))
    simulate(load, agents=[HoldsTheFirst()], progress=lambda done, total: counts.append(done))
    assert counts[:3] == [0, 1, 1]  # at 0, 5 and 20
