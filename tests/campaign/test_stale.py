"""Whatever a run read, and however it came by it, a change makes the run again."""

import os
import shutil

import pytest

from noctule.campaign import Campaign

pytestmark = pytest.mark.usefixtures("unrendered")

POLICY = """
import importlib, runpy
from pathlib import Path
from noctule.policies import Easy

HERE = Path(__file__).parent

def optional(path):
    try:
        return path.read_text()
    except OSError:
        return 1

class Reading(Easy):
    def __init__(self, source="", mode="quick"):
        super().__init__()
        assert mode == "quick"
        self.value = int({})

    def on_begin(self, cluster):
        super().on_begin(cluster)
        cluster.counters["value"] = self.value
        (HERE / "notes.txt").write_text(str(id(cluster)))
"""


def project(home, expression, **arguments):
    (home / "reading.py").write_text(POLICY.format(expression))
    (home / "tables").mkdir()
    for name in ("weights", "tables/a", "quick", "../outside"):
        (home / name).write_text("1")
    return lambda folder: Campaign(
        {"workload": "log.swf", "until": "6h", "policy": "reading.py", **arguments}, folder=folder
    )


def value(campaign, folder):
    results = campaign(folder).run(folder / "out", workers=1, report=False)
    assert results["error"][0] == ""
    return results["counters.value"][0]


def is_done(campaign, folder):
    return campaign(folder).plan(folder / "out")[0]["done"]


@pytest.mark.parametrize("inside", [True, False], ids=["from its folder", "from elsewhere"])
def test_an_argument_names_a_file_with_no_suffix(home, monkeypatch, inside):
    monkeypatch.chdir(home if inside else home.parent)
    campaign = project(home, "open(source).read()", source="weights", mode="quick")
    assert value(campaign, home) == 1 and is_done(campaign, home)
    (home / "weights").write_text("22")
    assert value(campaign, home) == 22


def test_an_edit_that_keeps_a_module_s_size_and_time(home, monkeypatch):
    monkeypatch.delenv("PYTHONDONTWRITEBYTECODE", raising=False)
    campaign, module = project(home, "importlib.import_module('deeper').BONUS"), home / "deeper.py"
    for bonus in (1, 2):
        module.write_text(f"BONUS = {bonus}\n")
        os.utime(module, (1e9, 1e9))
        assert value(campaign, home) == bonus


@pytest.mark.parametrize(
    ("expression", "name", "content"),
    [
        ("importlib.import_module('deep' + 'er').BONUS", "deeper.py", "BONUS = 22"),
        ("runpy.run_path(HERE / 'deeper.py')['BONUS']", "deeper.py", "BONUS = 22"),
        ("(HERE / 'weights').read_text()", "weights", "22"),
        ("(HERE / '../outside').read_text()", "../outside", "22"),
        ("sum(int(f.read_text()) for f in HERE.glob('tables/*'))", "tables/b", "21"),
        ("optional(HERE / 'tuning')", "tuning", "22"),
    ],
)
def test_what_a_policy_reads_is_edited_in_a_copy(home, tmp_path_factory, expression, name, content):
    campaign = project(home, expression)
    assert value(campaign, home) == 1
    copy = shutil.copytree(home.parent, tmp_path_factory.mktemp("copy") / "all") / home.name
    assert is_done(campaign, home) and is_done(campaign, copy)
    (copy / name).write_text(content)
    assert is_done(campaign, home) and value(campaign, copy) == 22
    (home / name).write_text(content)
    assert not is_done(campaign, home)
