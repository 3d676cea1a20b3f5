"""`noctule rerun`, and the stored folders that every later version must open."""

import json
import shutil

import pandas as pd
import pytest

from noctule import simulate
from noctule.analysis import load_results
from noctule.campaign import Campaign, load_campaign, rerun
from noctule.policies import POLICIES
from noctule.simulation.sources import own_modules

pytestmark = pytest.mark.usefixtures("unrendered")


@pytest.fixture
def folder(home):
    with own_modules():
        simulate(home / "log.swf", policy=home / "mine.py", depth=3, seed=5, out=home / "run")
    return home / "run"


@pytest.fixture
def stored(root, tmp_path):
    """Written in format 1. Never write these again: add a folder for the next format."""
    return shutil.copytree(root / "tests" / "data" / "format1", tmp_path / "format1")


def test_nothing_changed(folder, noctule):
    said, _ = noctule("rerun", folder)
    assert said == "The results are the same.\nThe inputs and versions are unchanged.\n"


def test_a_changed_log_and_version_are_named(home, folder, noctule):
    log, manifest = home / "log.swf", json.loads((folder / "manifest.json").read_text())
    log.write_text(log.read_text().replace("1 973 0 1925", "1 973 0 1000"))
    manifest["versions"]["noctule"] = "0.0.1"
    (folder / "manifest.json").write_text(json.dumps(manifest))
    said, _ = noctule("rerun", folder, "--json", status=1)
    assert said["inputs"] == {str(log): "changed"} and said["versions"]["noctule"][0] == "0.0.1"
    assert "mean_response" in said["figures"]
    assert "line 2, where execution_time was '1925.0' and is '1000.0'" in said["tables"]["jobs.csv"]


def test_a_changed_module_of_the_policy_is_named(home, folder):
    (home / "deeper.py").write_text("BONUS = 22\n")
    again = rerun(folder)
    assert again.inputs == {str(home / "deeper.py"): "changed"}
    assert again.figures == {"counters.bonus": (1, 22)}


def test_inputs_that_moved(home, folder, tmp_path, noctule):
    (elsewhere := tmp_path / "far" / "away").mkdir(parents=True)
    (home / "log.swf").rename(elsewhere / "log.swf")
    assert "--inputs DIR" in noctule("rerun", folder, status=2)[1]
    assert f"moved to {elsewhere}" in noctule("rerun", folder, "--inputs", elsewhere)[0]


def test_what_cannot_be_repeated(home, folder, undisturbed, noctule):
    simulate(home / "log.swf", policy=POLICIES["fcfs"](), out=home / "object")
    assert "Python objects" in noctule("rerun", home / "object", status=2)[1]
    assert "is a campaign" in noctule("rerun", undisturbed, status=2)[1]
    assert "choose another --out" in noctule("rerun", folder, "-o", folder, status=2)[1]
    (folder / "summary.json").write_text("{")
    assert "damaged" in noctule("rerun", folder, status=2)[1]


def test_a_run_of_format_1_opens_and_repeats(stored):
    assert len(load_results(stored / "run").jobs) == 12
    again = rerun(stored / "run")
    assert again.same, again


def test_a_campaign_of_format_1_opens_and_resumes(stored):
    out, columns = stored / "campaign", ["policy", "speed", "jobs", "mean_wait", "status"]
    then = pd.read_csv(out / "results.csv")
    assert load_campaign(out)[columns].equals(then[columns])
    assert rerun(out / "runs" / then["run"][0]).same
    now = Campaign.from_file(stored / "campaign.toml").run(out, workers=1, report=False)
    assert now[columns].equals(then[columns])


@pytest.mark.parametrize("own", ["", ",policy,metric,n,mean,low,high\n"])
def test_a_copy_that_lost_its_hidden_files_resumes_and_spares_a_users_table(stored, noctule, own):
    out = stored / "split"
    (out / ".published").unlink()
    before = own + (out / "means.csv").read_text()
    (out / "means.csv").write_text(before)
    noctule("campaign", stored / "split.toml", "-o", out, status=2 if own else 0)
    assert ((out / "means.csv").read_text() == before) == bool(own)


def test_a_size_that_applies_to_no_run_of_a_report_is_refused(stored, noctule):
    said = noctule("report", stored / "run", "--nodes", 9, "-o", stored / "page", status=2)[1]
    assert "--nodes 9 is only for Batsim's files" in said


def test_a_later_format_is_refused(stored, noctule):
    for name in ("campaign/campaign.json", "run/manifest.json"):
        (stored / name).write_text((stored / name).read_text().replace('t": 1,', 't": 99,', 1))
    arguments = ("campaign", stored / "campaign.toml", "-o", stored / "campaign")
    assert "later Noctule" in noctule(*arguments, status=2)[1]
    assert "newer Noctule" in noctule("rerun", stored / "run", status=2)[1]
