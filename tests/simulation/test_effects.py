"""A setting never passes in silence: not without effect, and not into a policy's argument."""

import json

import pytest

from noctule import Agent, InputError, simulate
from noctule.campaign import rerun
from noctule.plugin.settings import as_stored
from noctule.simulation.explain import explain

LAW = "exponential:platform=1d"
SAME = """
from noctule.policies import Easy

class Same(Easy):
    def __init__(self, {}, **others):
        super().__init__(**others)
"""
COUNTING = """
from noctule import Agent

SEEN = []

class Counting(Agent):
    def on_submit(self, cluster, job):
        SEEN.append(job)
        cluster.counters["seen"] = len(SEEN)
"""


@pytest.fixture
def log(root):
    return root / "tests/data/format1/log.swf"


@pytest.fixture
def mixed(root):
    return root / "platforms/mixed-speed.xml"


@pytest.mark.parametrize(
    ("idle", "others"),
    [
        ({"starvation": "1h"}, {}),
        ({"starvation": "1h"}, {"policy": "conservative", "order": "FCFS"}),
        ({"starvation": "1h"}, {"backfill_order": "spf"}),
        ({"predictor": "perfect"}, {"policy": "fcfs"}),
        ({"predictor": "easy++"}, {"policy": "fcfs", "order": "sqf"}),
        ({"placement": "fastest"}, {}),
        ({"storage": "pfs=pfs"}, {}),
        ({"downtime": 60}, {"failures": "off"}),
        ({"downtime": 60}, {"failures": [(5, 0, 10)]}),
        ({"failure_system": "2"}, {"failures": [(5, 0, 10)]}),
        ({"stealing": "111"}, {"failures": LAW}),
        ({"checkpoint_cost": 60}, {"checkpoint": "none"}),
        ({"assumed_failures": LAW}, {"checkpoint": "1h", "checkpoint_cost": 60}),
        ({"harvest_task": 60}, {"harvest": "off"}),
        ({"past_runs": 5}, {"requests": "limit"}),
        ({"buffer_lazy": 0.5}, {"io": "fcfs", "io_pressure": 0.5, "burst_buffer": 0}),
    ],
)
def test_a_setting_with_no_effect_is_refused_and_has_none(log, idle, others):
    with pytest.raises(InputError, match="^--" + next(iter(idle)).replace("_", "-")):
        simulate(log, **idle, **others)
    with as_stored():
        forced = simulate(log, **idle, **others)
    plain = simulate(log, **others)
    assert forced.jobs.equals(plain.jobs)
    assert all(forced.summary[k] == v for k, v in plain.summary.items() if k != "warnings")


@pytest.mark.parametrize(
    "settings",
    [
        {"starvation": 1, "order": "saf"},
        {"predictor": "perfect", "policy": "fcfs", "order": "spf"},
        {"order": "fcfs", "predictor": "limit", "placement": "lowest", "policy": "fcfs", "seed": 3},
    ],
)
def test_settings_that_can_act_or_only_spell_the_default_pass(log, settings):
    assert simulate(log, **settings).summary["jobs"] == 12


def test_the_fastest_hosts_do_nothing_for_a_log(log, mixed):
    with pytest.raises(InputError, match=r"--placement fastest has no effect.*ignore a host's"):
        simulate(log, platform=mixed, placement="fastest")
    run = simulate(log, platform=mixed, placement="fastest", failures=LAW)
    assert any("shortens no job" in warning for warning in run.summary["warnings"])


def test_placing_by_energy_does_nothing_on_hosts_of_one_kind(log, root):
    settings = {"platform": root / "platforms/energy.xml", "shutdown": True}
    with pytest.raises(InputError, match="--placement energy has no effect"):
        simulate(log, placement="energy", **settings)
    with as_stored():
        forced = simulate(log, placement="energy", **settings)
    assert forced.jobs.equals(simulate(log, **settings).jobs)


def test_a_stored_run_with_such_settings_is_repeated_and_explained(log, mixed, tmp_path):
    with as_stored():
        run = simulate(log, platform=mixed, placement="fastest", starvation=5, out=tmp_path / "r")
    assert rerun(tmp_path / "r").same
    first = run.jobs.dropna(subset="waiting_time").iloc[0]
    assert explain(tmp_path / "r", first["job_id"]).wait == first["waiting_time"]


@pytest.mark.parametrize("given", [{"since": 100}, {"nodes": 64}, {"speed": 1.0}, {"tau": 5}])
def test_an_argument_cannot_take_a_setting(log, tmp_path, given):
    (name,) = given
    (policy := tmp_path / "same.py").write_text(SAME.format(f"{name}=None"))
    with pytest.raises(InputError, match=f"Same's argument {name} .* --{name}; rename"):
        simulate(log, policy=policy, **given)
    assert simulate(log, policy=policy, order="saf").summary == simulate(log, order="saf").summary


def test_a_stored_run_whose_argument_took_a_setting_is_repeated(log, tmp_path):
    (policy := tmp_path / "same.py").write_text(SAME.format("since=None"))
    simulate(log, policy=policy, out=tmp_path / "r")
    manifest = json.loads((path := tmp_path / "r/manifest.json").read_text())
    manifest["settings"]["since"] = 2000
    path.write_text(json.dumps(manifest))
    assert rerun(tmp_path / "r").same


def test_an_agent_from_a_file_begins_afresh_and_can_be_repeated(log, tmp_path):
    (file := tmp_path / "counting.py").write_text(COUNTING)
    for out in "ab":
        assert simulate(log, agents=[file], out=tmp_path / out).summary["counters"]["seen"] == 12
    assert rerun(tmp_path / "a").same
    simulate(log, agents=[Agent()], out=tmp_path / "c")
    with pytest.raises(InputError, match="its agents as Python objects"):
        rerun(tmp_path / "c")
