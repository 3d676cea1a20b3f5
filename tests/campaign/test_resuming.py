"""Giving the command again runs what is missing or changed, and nothing else."""

import os
import shutil

import pytest

from noctule import InputError, Policy
from noctule.campaign import Campaign, load_campaign

pytestmark = pytest.mark.usefixtures("unrendered")


@pytest.fixture
def out(home, undisturbed):
    """The finished campaign, which was made from a copy of these files in another folder."""
    return shutil.copytree(undisturbed, home / "out")


def to_make(home, **options):
    planned = Campaign.from_file(home / "c.toml", **options).plan(home / "out")
    return sum(not run["done"] for run in planned)


def edit(file, old, new):
    assert old in file.read_text()
    file.write_text(file.read_text().replace(old, new))


def test_moving_or_touching_the_inputs_changes_nothing(home, out):
    os.utime(home / "log.swf", (0, 0))
    edit(home / "c.toml", "[2, 3]", "[3, 2]  # reordered")
    assert to_make(home) == 0


@pytest.mark.parametrize(
    ("name", "old", "new", "count"),
    [
        ("c.toml", "1..4", "1..5", 2),
        ("c.toml", "[run]", "[run]\nspeed = 2", 8),
        ("log.swf", " 973 ", " 974 ", 8),
        ("mine.py", "self.depth > 2", "self.depth > 1", 8),
        ("deeper.py", "1", "2", 8),
    ],
)
def test_what_changed_is_made_again(home, out, name, old, new, count):
    edit(home / name, old, new)
    assert to_make(home) == count


def test_another_noctule_makes_all_again(home, out, monkeypatch):
    monkeypatch.setattr("noctule.campaign.campaign.build", lambda: "9.9+abc")
    assert to_make(home) == 8


def test_damaged_and_lost_runs_are_made_again(home, out, same_as_undisturbed):
    first, second = sorted(out.glob("runs/*.json"))[:2]
    first.write_bytes(b"")
    shutil.rmtree(second.with_suffix(""))
    assert (to_make(home), to_make(home, keep="summaries")) == (2, 1)
    Campaign.from_file(home / "c.toml").run(out, workers=1, report=False)
    assert same_as_undisturbed(out)


def test_a_module_imported_by_a_computed_name_counts_too(home):
    edit(home / "helper.py", "from deeper import BONUS", "BONUS = __import__('deep' + 'er').BONUS")
    campaign = Campaign({"workload": "log.swf", "policy": "mine.py"}, keep="summaries", folder=home)
    assert campaign.run(home / "out", workers=1, report=False)["counters.bonus"][0] == 1
    assert not list(home.glob("out/runs/*/"))
    assert campaign.plan(home / "out")[0]["done"]
    edit(home / "deeper.py", "1", "22")
    assert campaign.run(home / "out", workers=1, report=False)["counters.bonus"][0] == 22


def test_an_input_edited_under_a_campaign_fails_its_runs(home):
    def meddle(done, total):
        if not done:
            edit(home / "log.swf", " 973 ", " 974 ")

    campaign = Campaign({"workload": home / "log.swf"})
    results = campaign.run(home / "out", workers=1, report=False, progress=meddle)
    assert "log.swf changed while the campaign ran" in results["error"][0]


def test_a_policy_given_as_a_class_is_known_by_its_code(home):
    def made(limit):
        class Local(Policy):
            def decide(self, cluster):
                cluster.counters["limit"] = limit
                for job in cluster.waiting:
                    if job.size <= cluster.free_count:
                        cluster.start(job)

        return Campaign({"workload": home / "log.swf", "policy": Local})

    results = made(1).run(home / "out", workers=1, report=False)
    assert (results["policy"][0], results["counters.limit"][0]) == ("Local", 1)
    assert [made(limit).plan(home / "out")[0]["done"] for limit in (1, 2)] == [True, False]


def test_counters_are_columns_and_count_zero_where_never_counted(undisturbed):
    results = load_campaign(undisturbed)
    assert list(results)[:5] == ["run", "depth", "seed", "workload", "policy"]
    assert list(results["counters.deep"]) == [0] * 4 + [1] * 4


def test_another_folder_is_left_alone(home):
    before = sorted(home.iterdir())
    with pytest.raises(InputError, match="holds other files"):
        Campaign.from_file(home / "c.toml").run(home)
    assert sorted(home.iterdir()) == before
