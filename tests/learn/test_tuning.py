"""`tune`, against runs of every choice made one by one."""

import pytest

from noctule import InputError, read_workload, simulate
from noctule.campaign import Campaign, means

pytest.importorskip("optuna")
from noctule.learn import Tuning

pytestmark = pytest.mark.usefixtures("unrendered")

ORDERS = ["fcfs", "spf", "lqf", "saf"]


@pytest.fixture(scope="module")
def log(root):
    return str(root / "workloads" / "sample.swf")


@pytest.fixture(autouse=True)
def no_figures(monkeypatch):
    monkeypatch.setattr("noctule.campaign.report.write_report", lambda *_: None)


def test_it_chooses_on_the_earlier_part_and_judges_on_the_later(log, tmp_path):
    jobs = read_workload(log).jobs
    cut = (jobs[0].submit + jobs[-1].submit) / 2
    early = {order: simulate(log, order=order, until=cut).summary for order in ORDERS}
    free = min(ORDERS, key=lambda order: early[order]["mean_wait"])
    bound = early[free]["max_wait"] - 1
    allowed = [order for order in ORDERS if early[order]["max_wait"] <= bound]
    best = min(allowed, key=lambda order: early[order]["mean_wait"])

    options = {"objectives": "mean_wait", "constraints": f"max_wait <= {bound}", "trials": 4}
    tuned = Tuning({"workload": log}, search={"order": ORDERS}, **options).run(tmp_path, workers=1)
    assert list(tuned.best.values()) == [{"order": best}]
    later = [simulate(log, order=order, since=cut).summary["mean_wait"] for order in ("fcfs", best)]
    assert list(means(tuned.held_out, "mean_wait", "case")["mean"]) == pytest.approx(later)


def test_an_interrupted_search_resumes_with_the_same_trials(log, tmp_path):
    weight = {"low": 0.1, "high": 10, "log": True}
    tuning = Tuning(
        {"workload": log, "order": "multifactor:age={age},size={size}"},
        search={"age": weight, "size": weight},
        objectives=["mean_wait", "max_wait"],
        trials=14,
        batch=5,
    )

    def interrupt(done, total):
        if done > 10:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        tuning.run(tmp_path, workers=1, progress=interrupt)
    made = {path: path.stat().st_mtime_ns for path in (tmp_path / "trials" / "runs").iterdir()}
    tuned = tuning.run(tmp_path, workers=1)
    assert len(made) == 13 and len(list((tmp_path / "trials" / "runs").iterdir())) == 15
    assert made == {path: path.stat().st_mtime_ns for path in made}
    trials = tuned.trials[1:]
    for chosen in trials[trials["chosen"]].itertuples():
        beaten = (trials["mean_wait"] < chosen.mean_wait) & (trials["max_wait"] < chosen.max_wait)
        assert not beaten.any()


def test_a_trial_cannot_win_by_rejecting_jobs(log, tmp_path):
    (policy := tmp_path / "picky.py").write_text(
        "from noctule.policies import Easy\n"
        "class Picky(Easy):\n"
        "    def __init__(self, widest: int = 10**6):\n"
        "        super().__init__()\n"
        "        self.widest = widest\n"
        "    def on_submit(self, cluster, job):\n"
        "        if job.size > self.widest:\n"
        "            cluster.reject(job)\n"
    )
    common = {"workload": log, "policy": policy}
    tuned = Tuning(common, search={"widest": [2, 1000]}, trials=2).run(tmp_path / "out", workers=1)
    assert list(tuned.best.values()) == [{"widest": 1000}]
    assert "completed other jobs" in tuned.warnings[0]


@pytest.mark.parametrize(
    ("search", "message"),
    [
        ({}, "nothing to tune"),
        ({"order": []}, "empty"),
        ({"starvation": {"low": "2d", "high": "1h"}}, "empty"),
        ({"starvation": {"low": 0, "high": 9, "log": True}}, "log scale"),
        ({"ordre": ORDERS}, "no setting --ordre"),
        ({"order": ["saf", "nope"]}, "nope"),
        ({"starvation": "1..9"}, "no effect"),
        ({"since": ["1d", "2d"]}, "chooses the jobs"),
    ],
)
def test_a_wrong_range_is_refused_before_any_run(search, message, log, tmp_path):
    with pytest.raises(InputError, match=message):
        Tuning({"workload": log}, search=search).run(tmp_path / "out")
    assert not (tmp_path / "out").exists()


def test_a_campaign_names_the_command_for_a_search(tmp_path):
    (file := tmp_path / "t.toml").write_text('[run]\nworkload = "a"\n[search]\norder = ["a", "b"]')
    with pytest.raises(InputError, match="noctule tune"):
        Campaign.from_file(file)
