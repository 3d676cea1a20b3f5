"""The campaign file, and all that is refused before a run starts."""

import pytest

from noctule.campaign import Campaign
from noctule.plugin.settings import Setting, count
from noctule.simulation.catalogue import all_settings

RUN = '[run]\nworkload = "log.swf"\n'


def planned(home, text):
    (home / "c.toml").write_bytes(text.encode())
    return Campaign.from_file(home / "c.toml").plan()


def test_dry_run_lists_the_runs_and_writes_nothing(home, noctule):
    listing, _ = noctule("campaign", home / "c.toml", "--dry-run", "--out", home / "out")
    assert listing.endswith("8 runs, of which 8 are still to make.\n")
    runs, _ = noctule("campaign", home / "c.toml", "--dry-run", "--json")
    assert [(r["depth"], r["seed"]) for r in runs] == [(d, s) for d in (2, 3) for s in (1, 2, 3, 4)]
    assert not (home / "out").exists()


def test_cases_are_crossed_with_the_grid(home):
    runs = planned(
        home,
        RUN + '[cases.plain]\n[cases.deep]\npolicy = "mine.py"\ndepth = 5\n'
        "[grid]\nspeed = { slow = 1, fast = 2 }\n",
    )
    labels = [(run["case"], run["speed"]) for run in runs]
    assert labels == [("plain", "slow"), ("plain", "fast"), ("deep", "slow"), ("deep", "fast")]
    assert len({run["run"] for run in runs}) == 4


def test_the_keys_of_a_recipe_can_be_swept(home):
    (home / "r.toml").write_text('kind = "lublin"\nnodes = 32\njobs = 20\n')
    (home / "c.toml").write_text('[run]\nworkload = "r.toml"\n[grid]\nworkload.jobs = [30, 40]\n')
    results = Campaign.from_file(home / "c.toml").run(home / "out", workers=1, report=False)
    assert list(results["jobs"]) == list(results["workload.jobs"]) == [30, 40]


def test_a_setting_added_later_can_be_swept(home, monkeypatch):
    monkeypatch.setitem(all_settings(), "novelty", Setting("novelty", count, 1, "New."))
    assert [run["novelty"] for run in planned(home, RUN + "[grid]\nnovelty = [1, 2]")] == [1, 2]


@pytest.mark.parametrize(
    "text",
    [
        '\ufeff[run]\r\nworkload = "log.swf"\r\n\r\n[grid]\r\nbackfill_order = ["spf", "saf"]\r\n',
        '[Run]\nworkload = "./log.swf"\n[GRID]\nbackfill-order = ["spf", "saf"]\nkeep = "runs"',
    ],
)
def test_other_spellings_give_the_same_runs(home, text):
    assert planned(home, text) == planned(home, RUN + '[grid]\nbackfill_order = ["spf", "saf"]')


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (RUN + '[grid]\npolcy = ["easy"]', "Did you mean --policy?"),
        (RUN + "[gird]\nseed = [1]", "Did you mean grid?"),
        (RUN + 'splt = "1d"', "Did you mean split?"),
        (RUN + 'policy = "mine.py"\ndept = 3', "Did you mean --depth?"),
        (RUN + '[grid]\npolicy = ["fcfs", "esay"]', "with policy=esay: there is no policy"),
        (RUN + '[grid]\npolicy = ["easy", "gone.py"]', "gone.py: cannot be read"),
        (RUN + '[grid]\npolicy = ["mine.py", "easy"]\ndepth = [1]', "belongs in a case"),
        ('[grid]\nworkload = ["log.swf", "gone.swf"]', "gone.swf: cannot be read"),
        (RUN + '[grid]\nseed = "1..1000"\nnodes = "1..1000"', "1,000,000 combinations"),
        (RUN + '[grid]\nseed = "1..999999999999"', "past the limit of 100,000"),
        ("split = 0.001\n" + RUN, "past the limit of 100,000"),
        (RUN + "[grid]\nseed = [1, -2]", "with seed=-2: --seed"),
        (RUN + "[grid]\nseed = [1, 2, 1]", "seed = 1 twice"),
        (RUN + "[grid]\nseed = []", "gives seed no value"),
        (RUN + "seed = [1, 2]", "--seed"),
        (RUN + 'policy = ["fcfs", "easy"]', "move it to the grid"),
        (RUN + '[grid]\n"workload.load" = [1]', "not a recipe"),
        (RUN + "[cases.a]\nseed = 1\n[grid]\nseed = [2]", "both set seed"),
        ('baseline = "fcsf"\n' + RUN + '[grid]\npolicy = ["fcfs", "easy"]', "Did you mean fcfs?"),
        ('metrics = ["mean_wiat"]\n' + RUN, "Did you mean mean_wait?"),
        ('workload = "log.swf"', "move it under [run]"),
        ("[grid]\nseed = [1]", "needs a workload"),
        ("[run]\nworkload = log.swf", "line 2"),
        (RUN + "workload.jobs = 5", 'in quotes, as "workload.jobs"'),
        ('[run]\nworkload = ""', "workload is empty"),
        ("", "describes no run"),
    ],
)
def test_bad_input_is_named_before_anything_runs(home, noctule, text, message):
    (home / "c.toml").write_text(text)
    _, error = noctule("campaign", home / "c.toml", "--out", home / "out", status=2)
    assert message in error and error.count("c.toml") == 1 and error.count("\n") == 1
    assert not (home / "out").exists()
