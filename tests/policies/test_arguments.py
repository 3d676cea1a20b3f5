"""Orders, predictors and placements."""

from itertools import product

import pytest

from noctule import InputError, NodeSet, Policy, simulate
from noctule.policies import POLICIES, Multifactor
from noctule.policies.orders import ORDERS, make_order
from noctule.policies.placement import PLACEMENTS
from noctule.policies.predictors import PREDICTORS
from tests.tools import J, run, starts, tied_jobs, workload

BLOCKER = J(8, 100)
RIVALS = J(6, 30, submit=1), J(8, 10, submit=2), J(5, 50, submit=3), J(7, 11, submit=4)
"""No two fit together, so they start in the order of the queue."""


def turns(result):
    return "".join(result.jobs.sort_values("starting_time")["job_id"][1:])


@pytest.mark.parametrize(
    ("order", "expected"),
    {
        "fcfs": "2345",
        "spf": "3524",
        "lpf": "4253",
        "sqf": "4253",
        "saf": "5324",
        "laf": "4235",
    }.items(),
)
def test_orders_by_hand(order, expected):
    assert turns(run(8, BLOCKER, *RIVALS, order=order)) == expected


def test_an_order_can_be_any_function():
    assert turns(run(8, BLOCKER, *RIVALS, order=lambda job, cluster: -job.submit)) == "5432"


def test_starved_jobs_go_first_in_the_order_of_arrival():
    assert turns(run(8, BLOCKER, *RIVALS, order="spf", starvation=98.5)) == "2345"
    assert turns(run(8, BLOCKER, *RIVALS, order="spf", starvation=105)) == "3245"


def test_the_backfill_order_leaves_the_head_alone():
    jobs = J(1, 20), J(2, 5), J(1, 15, submit=1), J(1, 6, submit=1)
    assert starts(run(2, *jobs)) == [0, 20, 1, 25]
    assert starts(run(2, *jobs, backfill_order="spf")) == [0, 20, 25, 1]


def test_multifactor_prefers_the_user_who_has_used_less_until_that_has_decayed():
    def first_to_start(wait, order):
        later = J(2, 1, submit=wait, user="heavy"), J(2, 1, submit=wait, user="light")
        return turns(run(2, J(2, 1000, user="heavy"), *later, order=order))[0]

    assert first_to_start(5, "multifactor") == "3"
    assert first_to_start(5, Multifactor(usage=0)) == "2"

    history = J(1, 1000, user="old"), J(1, 100, submit=5000, user="new")
    jobs = *history, J(1, 1, submit=5001, user="new"), J(1, 1, submit=5001, user="old")
    assert turns(run(1, *jobs, order="multifactor:half_life=1y")) == "234"
    assert turns(run(1, *jobs, order="multifactor:half_life=100")) == "243"


def test_easy_plus_plus_predicts_the_mean_of_the_users_last_two_jobs():
    estimates = []

    class Noting(POLICIES["easy"]):
        def on_submit(self, cluster, job):
            estimates.append(job.estimate)

    seconds, limits = (10, 21, 40, 5, 5), (99, 99, 99, 99, 7)
    jobs = [
        J(1, s, limit, 100 * i, "u")
        for i, (s, limit) in enumerate(zip(seconds, limits, strict=True))
    ]
    result = run(1, *jobs, policy=Noting, predictor="easy++")
    assert estimates == [99, 99, 15, 30, 7]
    assert list(result.jobs["execution_time"]) == list(seconds), "a guess kills nothing"


def test_only_the_perfect_predictor_knows_run_times_and_the_manifest_says_so():
    jobs = J(1, 10), J(2, 5), J(1, 5, 50)
    assert starts(run(2, *jobs)) == [0, 10, 15]
    result = run(2, *jobs, predictor="perfect")
    assert starts(result) == [0, 10, 0]
    assert result.manifest["predictor"] == "Perfect"


@pytest.mark.parametrize(
    ("size", "nodes"),
    [(2, "10-11"), (3, "5-7"), (5, "0-3 13"), (7, "0-3 5-7"), (9, "0-3 5-7 10-11")],
)
def test_the_compact_placement_has_the_fewest_fragments(size, nodes):
    job = workload(16, J(size, 1)).jobs[0]
    assert str(PLACEMENTS["compact"](job, NodeSet("0-3 5-7 10-11 13"), None)) == nodes


def test_the_fastest_placement_reads_the_platform(root):
    speeds = []

    class Noting(Policy):
        def decide(self, cluster):
            for job in cluster.waiting:
                hosts = cluster.platform.hosts
                speeds.extend(hosts[node].speed for node in cluster.start(job).nodes)
                assert speeds == sorted((host.speed for host in hosts), reverse=True)[:3]
                assert len({host.speed for host in hosts}) > 1

    platform = root / "platforms" / "mixed-speed.xml"
    simulate(workload(None, J(3, 1)), platform=platform, policy=Noting, placement="fastest")
    assert len(speeds) == 3


def test_all_arguments_combine_and_a_placement_delays_no_job():
    for seed, (policy, order, predictor) in enumerate(product(POLICIES, ORDERS, PREDICTORS)):
        if policy == "fcfs" and order in ("fcfs", "sqf", "lqf"):
            predictor = "limit"  # these read no run times, so another is refused
        jobs = tied_jobs(seed, count=20, unlimited=0.1)
        settings = {"policy": policy, "order": order, "predictor": predictor}
        lowest = run(8, *jobs, **settings)._record.jobs
        other = run(8, *jobs, **settings, placement="compact", validate=False)._record.jobs
        assert [j.attempts[0].start for j in lowest] == [j.attempts[0].start for j in other]


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"order": "sfp"}, "spf"),
        ({"order": "spf:x=1"}, "takes no arguments"),
        ({"order": "multifactor:agee=1"}, "takes age=, size="),
        ({"policy": "fcfs", "backfill_order": "spf"}, "--backfill-order does not apply"),
        ({"order": "multifactor:age=1,5"}, "point for decimals"),
        ({"order": "multifactor:age=1,age=2"}, "once each"),
        ({"order": "multifactor:max_age=soon"}, "the max_age of multifactor"),
        ({"policy": "esay"}, "easy"),
        ({"starvation": "soon"}, "--starvation"),
        ({"predicter": "perfect"}, "--predictor"),
    ],
)
def test_a_wrong_argument_is_named(settings, words):
    with pytest.raises(InputError, match=words):
        run(1, J(1, 1), **settings)


@pytest.mark.parametrize(
    "text",
    [
        "multifactor:age=2,max_age=12h",
        " Multifactor: max-age = 12:00:00, AGE=2,",
        "multifactor(age=2, max_age=0-12:00:00)",
    ],
)
def test_the_spellings_of_arguments(text):
    assert make_order(text) == Multifactor(age=2, max_age=43200)
