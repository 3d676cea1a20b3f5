import json

import pytest

from noctule import InputError, explain, simulate
from noctule.formats.workload_writers import write_workload
from tests.tools import J, workload

JOBS = J(3, 10), J(2, 10, submit=1), J(4, 10, submit=2), J(1, 25, submit=3), J(9, 5, submit=4)


@pytest.fixture
def stored(tmp_path):
    def store(jobs=JOBS, **settings):
        write_workload(workload(4, *jobs), tmp_path / "log.swf")
        return simulate(tmp_path / "log.swf", **settings).save(tmp_path / "run")

    return store


def story(run, job):
    moments = explain(run, job).moments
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
    assert explain(run, 5).moments[0].why == "it asks for 9 of 4 nodes"


def test_a_users_policy_adds_its_reasons(stored, root, cli):
    jobs = J(2, 10, user="7"), J(1, 10, user="7")
    run = stored(jobs, policy=root / "schedulers" / "user_quota.py")
    told = json.loads(cli("explain", run, 2, "--json").stdout)
    assert told["wait"] == 10
    assert told["moments"][0]["reasons"] == ["user 7 already holds 2 nodes"]


def test_an_unknown_job_and_a_changed_input_are_refused(stored, tmp_path):
    run = stored()
    with pytest.raises(InputError, match="has no job '77'"):
        explain(run, 77)
    with (tmp_path / "log.swf").open("a") as file:
        file.write("; a note\n")
    with pytest.raises(InputError, match="changed since the run"):
        explain(run, 3)
