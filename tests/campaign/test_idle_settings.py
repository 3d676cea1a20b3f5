"""A campaign refuses a setting only if none of its runs can use it."""

import pytest

from noctule import InputError, simulate
from noctule.campaign import Campaign

AGENT = """
from noctule import Agent

SEEN = []

class Counting(Agent):
    def on_begin(self, cluster):
        SEEN.append(1)
        cluster.counters["begun"] = len(SEEN)
"""


def campaign(home, common, **others):
    return Campaign({"workload": "log.swf", **common}, folder=home, **others)


def test_a_setting_acts_where_it_can(home):
    made = campaign(home, {"starvation": "1h"}, grid={"order": ["fcfs", "saf"]})
    results = made.run(home / "out", workers=1, report=False)
    alone = simulate(home / "log.swf"), simulate(home / "log.swf", order="saf", starvation="1h")
    assert list(results["mean_wait"]) == [run.summary["mean_wait"] for run in alone]


def test_runs_that_differ_only_in_what_they_cannot_use_are_one(home):
    grid = {"failures": ["off", "exponential:10y"], "downtime": ["1h", "2h"]}
    names = [run["run"] for run in campaign(home, {}, grid=grid).plan()]
    assert names[0] == names[1] and len(set(names)) == 3


@pytest.mark.parametrize(
    ("common", "others", "words"),
    [
        ({"starvation": "1h"}, {"grid": {"policy": ["fcfs", "easy"]}}, "--starvation has no"),
        ({}, {"grid": {"starvation": ["1h", "2h"]}}, "--starvation has no"),
        ({}, {"grid": {"placement": ["lowest", "fastest"]}}, "--placement fastest has no"),
        ({"harvest_task": 5}, {"grid": {"harvest": ["off"]}}, "--harvest-task has no"),
        (
            {"downtime": 5},
            {"cases": {"a": {"failures": "exponential:10y"}, "b": {"platform_age": 5}}},
            "case=b: --platform-age has no",
        ),
        ({"agents": ["missing.py"]}, {}, "missing.py: cannot be read"),
        ({"agents": ["helper.py"]}, {}, "helper.py: holds no agent"),
        ({"agents": ["counting"]}, {}, "'counting' is no FILE.py"),
    ],
)
def test_what_no_run_can_use_is_refused_before_any_runs(home, common, others, words):
    with pytest.raises(InputError, match=words):
        campaign(home, common, **others).run(home / "out")
    assert not (home / "out").exists()


def test_an_argument_cannot_take_the_windows(home):
    (home / "same.py").write_text(
        "from noctule.policies import Easy\n"
        "class Same(Easy):\n"
        "    def __init__(self, since=None):\n"
        "        super().__init__()\n"
    )
    with pytest.raises(InputError, match=r"Same's argument since .*; rename"):
        campaign(home, {"policy": "same.py"}, split="2d").plan()


def test_agents_are_loaded_for_each_run_and_count_as_inputs(home):
    (home / "counting.py").write_text(AGENT)
    made = campaign(home, {"agents": ["counting.py"]}, grid={"seed": [1, 2]})
    assert list(made.run(home / "out", workers=1, report=False)["counters.begun"]) == [1, 1]
    assert all(run["done"] for run in made.plan(home / "out"))
    (home / "counting.py").write_text(AGENT.replace("len(SEEN)", "7"))
    assert not any(run["done"] for run in made.plan(home / "out"))
