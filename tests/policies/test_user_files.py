"""Orders, predictors and placements from a user's file."""

from hashlib import sha256
from pathlib import Path

import pytest

from noctule import Busy, DecisionError, InputError, JobSpec, Workload, simulate
from noctule.campaign import Campaign, rerun

SHORTEST = "def shortest(job, cluster):\n    return job.estimate\n"
LIMIT = """
from noctule import Predictor
class Half(Predictor):
    def predict(self, job):
        return job.walltime / 2
"""
HIGHEST = """
from noctule import NodeSet
def _last(nodes, count):
    return list(nodes)[-count:]
def placement(job, free_nodes, cluster):
    return NodeSet(_last(free_nodes, job.size))
"""
FILES = {"order": SHORTEST, "backfill_order": SHORTEST, "predictor": LIMIT, "placement": HIGHEST}


@pytest.fixture
def log(root, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return root / "workloads" / "sample.swf"


def schedule(run):
    return run.jobs[["starting_time", "allocated_resources"]].astype(str).to_numpy().tolist()


@pytest.mark.parametrize("name", FILES)
def test_a_file_acts_as_its_object_is_hashed_and_can_be_repeated(name, log, tmp_path):
    (file := tmp_path / "mine.py").write_text(FILES[name])
    exec(FILES[name], names := {})
    given = names.get("shortest") or names.get("placement") or names["Half"]()
    run = simulate(log, out="run", **{name: "mine.py"})
    assert schedule(run) == schedule(simulate(log, **{name: given})) != schedule(simulate(log))
    assert run.manifest["settings"][name] == str(file)
    assert run.manifest["inputs"][str(file)] == sha256(file.read_bytes()).hexdigest()
    assert rerun("run").same


def test_a_campaign_repeats_a_run_whose_order_has_changed(log, tmp_path):
    (project := tmp_path / "project").mkdir()
    (project / "mine.py").write_text("from sign_of_order import SIGN\n" + SHORTEST[:-1] + " * SIGN")
    (project / "c.toml").write_text(
        f'[run]\nworkload = "{log}"\n[grid]\norder = ["mine.py", "spf", "lpf"]'
    )
    for sign, twin in (1, 1), (-1, 2):
        (project / "sign_of_order.py").write_text(f"SIGN = {sign}")
        results = Campaign.from_file(project / "c.toml").run("out", workers=1, report=False)
        waits = list(results["mean_wait"])
        assert waits[0] == waits[twin] != waits[3 - twin]


def test_a_name_stays_a_name_beside_a_file_called_so(log):
    for name in "spf", "easy":
        Path(name).touch()
    run = simulate(log, policy="easy", order="spf", out="run")
    assert list(run.manifest["inputs"]) == [str(log)] and rerun("run").same
    assert Campaign({"workload": log}, grid={"order": ["spf"]}).plan(None)


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("order", None, "--order: mine.py"),
        ("order", "x = 1", r"defines no function; define one called order\(job, cluster\)"),
        ("order", "def a(): pass\ndef b(): pass", "defines a, b"),
        ("placement", SHORTEST, r"placement\(job, free_nodes, cluster\)"),
        ("predictor", SHORTEST, "subclass of noctule.Predictor"),
        ("backfill_order", "\ndef (", "--backfill-order: mine.py, line 2"),
    ],
)
def test_a_wrong_file_is_named(name, text, message, log):
    if text:
        Path("mine.py").write_text(text)
    with pytest.raises(InputError, match=message):
        simulate(log, **{name: "mine.py"})


@pytest.mark.parametrize("setting", ["order", "backfill_order"])
def test_a_score_that_is_no_number_is_refused(setting):
    def expansion(job, cluster):
        return -(cluster.now - job.submit + job.estimate) / job.estimate

    jobs = [JobSpec(name, 0, 2, 10, Busy(10)) for name in "ab"]
    jobs.append(JobSpec("unlimited", 0, 1, float("inf"), Busy(10)))
    with pytest.raises(DecisionError, match="job unlimited the score nan"):
        simulate(Workload(jobs, nodes=3), **{setting: expansion})
