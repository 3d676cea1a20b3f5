"""Windows of one replay, and runs that completed different jobs."""

import json
import shutil

import pandas as pd
import pytest
from pytest import approx

from noctule import InputError, read_workload, simulate
from noctule.advice.capacity import find_capacity
from noctule.analysis import compare
from noctule.analysis.report import report_page
from noctule.campaign import Campaign, load_campaign, means, paired

DAYS = 2 * 86400
FIGURES = [
    *("mean_wait", "mean_response", "mean_bounded_slowdown", "area_weighted_response"),
    *("weighted_slowdown", "utilization", "useful_utilization", "utilization_variance"),
    *("p95_wait", "max_wait", "makespan", "jobs", "timed_out"),
]
PICKY = """
from noctule import Policy

class Picky(Policy):
    def __init__(self, widest: int = 10**6, skipped: int = -1):
        self.widest, self.skipped = widest, skipped

    def decide(self, cluster):
        for job in list(cluster.waiting):
            if job.size > self.widest or job.id == str(self.skipped):
                cluster.reject(job)
            elif job.size <= cluster.free_count:
                cluster.start(job)
"""


@pytest.fixture
def picky(home):
    (home / "picky.py").write_text(PICKY)
    return home / "picky.py"


@pytest.mark.parametrize(
    "more", [{}, {"trim": 0.2}, {"since": "1d"}, {"load": 0.5}, {"feedback": "1h"}, {"nodes": 16}]
)
def test_windows_add_up_to_the_whole_replay(home, more):
    common = {"workload": home / "log.swf", **more}
    campaign = Campaign(common, grid={"order": ["fcfs", "saf"]}, split="2d")
    results = campaign.run(home / "out", workers=1, report=False)
    assert results["run"].nunique() == len(campaign.plan()) == 2 < len(results)
    runs = [simulate(**common, order=order) for order in ("fcfs", "saf")]
    wholes = [[run.summary[name] for name in FIGURES] for run in runs]
    assert list(means(results, FIGURES, "order")["mean"]) == approx([*wholes[0], *wholes[1]])
    differences = paired(results, FIGURES, {"order": "fcfs"})["difference"]
    assert list(differences) == approx([b - a for a, b in zip(*wholes, strict=True)])
    if "trim" not in more:
        jobs = runs[1].jobs
        start = 0 if "since" in more else jobs["submission_time"].min()
        waits = jobs.groupby((jobs["submission_time"] - start) // DAYS)["waiting_time"].mean()
        assert list(results[results["order"] == "saf"]["mean_wait"]) == approx(list(waits))


@pytest.mark.usefixtures("unrendered")
def test_seeds_and_features_of_a_split_replay(home):
    common = {"workload": home / "log.swf", "failures": "exponential:mtbf=30d"}
    names, out = ["mean_wait", "lost_node_seconds"], home / "out"
    grid = {"seed": [1, 2], "order": ["fcfs", "saf"]}
    Campaign(common, grid=grid, split="2d", metrics=names).run(out, workers=1)
    alone = pd.DataFrame([simulate(**common, seed=seed).summary for seed in (1, 2)])
    table = pd.read_csv(out / "means.csv")
    assert list(table["mean"][:2]) == approx(list(alone[names].mean()))
    assert list(table["n"][:2]) == [4, 2]


@pytest.mark.parametrize("windows", ["continuous", "separate"])
@pytest.mark.usefixtures("unrendered")
def test_means_gives_the_figures_of_the_report(home, windows):
    grid, out = {"order": ["fcfs", "saf"]}, home / "out"
    common = {"workload": home / "log.swf"}
    Campaign(common, grid=grid, split="2d", windows=windows, metrics="mean_wait").run(
        out, workers=1
    )
    own = means(load_campaign(out), "mean_wait", "order")
    pd.testing.assert_frame_equal(own, pd.read_csv(out / "means.csv")[list(own)])
    assert list(own["n"]) == [4 if windows == "continuous" else 3] * 2


def test_a_warm_up_runs_and_is_not_measured(home):
    log = home / "log.swf"
    campaign = Campaign({"workload": log}, split="2d", windows="separate", warm_up="1d")
    results = campaign.run(home / "out", workers=1, report=False)
    assert list(results["jobs_in_window"][:3]) == [138, 115, 117]
    edge = read_workload(log).jobs[0].submit + DAYS
    jobs = simulate(log, since=edge - 86400, until=edge + DAYS).jobs
    expected = jobs[jobs["submission_time"] >= 86400]["waiting_time"].mean()
    assert results["mean_wait"][1] == approx(expected)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"windows": "separate"}, "no effect without split"),
        ({"split": "2d", "warm_up": "1d"}, 'only with windows = "separate"'),
        ({"split": "2d", "windows": "separate", "warm_up": "1d"}, "warm_up and trim"),
    ],
)
def test_options_of_windows_that_cannot_apply_are_refused(home, options, message):
    with pytest.raises(InputError, match=message):
        Campaign({"workload": home / "log.swf", "trim": 0.1}, **options).plan()


@pytest.mark.usefixtures("unrendered")
def test_a_split_folder_of_format_1_opens_and_resumes_without_mixing(root, tmp_path, noctule):
    home = shutil.copytree(root / "tests/data/format1", tmp_path / "old")
    old, written = load_campaign(home / "split"), pd.read_csv(home / "split/means.csv")
    assert list(means(old, "mean_wait", "policy")["mean"]) == approx(list(written["mean"]))
    shown, _ = noctule("campaign", home / "split.toml", "-o", home / "split", "--json")
    assert not set(old["run"]) & set(load_campaign(home / "split")["run"])
    whole = [simulate(home / "log.swf", policy=p).summary["mean_wait"] for p in ("fcfs", "easy")]
    assert [row["mean"] for row in shown["means"]] == approx(whole)
    Campaign.from_file(home / "split.toml", windows="separate").run(home / "split", workers=1)
    again = pd.read_csv(home / "split/means.csv")
    assert list(again["mean"]) == approx(list(written["mean"]))


@pytest.mark.usefixtures("unrendered")
def test_saf_is_worse_on_ctc_as_in_one_replay(public_data, tmp_path, noctule):
    log = public_data / "swf" / "CTC-SP2-1996-3.1-cln.swf.gz"
    (tmp_path / "c.toml").write_text(
        f'split = "4w"\nmetrics = "mean_wait"\nkeep = "summaries"\n[run]\nworkload = "{log}"\n'
        'default_limit = "18h"\n[grid]\norder = ["fcfs", "saf"]'
    )
    shown, _ = noctule("campaign", tmp_path / "c.toml", "-o", tmp_path / "out", "--json")
    assert [round(row["mean"] / 3600, 2) for row in shown["means"]] == [3.88, 4.53]
    assert round(shown["differences"][0]["relative"], 2) == 0.17
    assert any("order=saf" in text and "starved" in text for text in shown["warnings"])


@pytest.mark.parametrize("top", ["", 'split = "2d"\n'])
def test_a_policy_that_rejects_jobs_wins_nothing(home, picky, noctule, top):
    (home / "c.toml").write_text(
        f'{top}metrics = "mean_wait"\n[run]\nworkload = "log.swf"\n[cases.easy]\n'
        '[cases.picky]\npolicy = "picky.py"\nwidest = 8\n[cases.fcfs]\npolicy = "fcfs"'
    )
    out, wide = home / "out", sum(job.size > 8 for job in read_workload(home / "log.swf").jobs)
    assert wide == 118
    table, messages = noctule("campaign", home / "c.toml", "-o", out, "--workers", 1)
    assert "Rejected" in table and " 118 " in table
    shown, _ = noctule("campaign", home / "c.toml", "-o", out, "--json")
    for text in (messages, json.dumps(shown["warnings"]), (out / "report.html").read_text()):
        assert "of 438 jobs in a run, 118 rejected" in text and "no winner" in text
    assert "118 rejected" in (out / "results.csv").read_text()
    unlike, alike = pd.read_csv(out / "differences.csv").to_dict("records")
    assert (unlike["same_jobs"], unlike["rejected"], alike["same_jobs"]) == (False, 118, True)
    assert pd.isna([unlike[key] for key in ("difference", "relative", "wins")]).all()
    assert alike["relative"] > 0 and not (out / "ranks.csv").exists()
    assert "different jobs & 438 & 118" in (out / "differences.tex").read_text()
    assert "& 438 & 118" in (out / "means.tex").read_text()


@pytest.mark.usefixtures("unrendered")
def test_equal_counts_of_other_jobs_are_not_alike(home, picky):
    common = {"workload": home / "log.swf", "policy": picky}
    results = Campaign(common, grid={"skipped": [3, 4]}).run(home / "out", workers=1, report=False)
    assert list(results["rejected"]) == [1, 1]
    assert not paired(results, "mean_wait", {"skipped": 3})["same_jobs"].item()
    runs = {name: home / "out/runs" / name for name in results["run"]}
    assert list(compare(runs)["starved"]) == list(results["starved"])
    page = report_page(runs)
    assert "no winner" in page.warnings[0] and {"rejected", "starved"} < set(page.headline)
    assert 'best"' not in page.write(home / "page").read_text()


def test_no_machine_meets_a_target_by_rejecting_jobs(home, picky):
    advice = find_capacity(home / "log.swf", "mean_wait<1h", policy=picky, widest=8, feedback=None)
    assert advice.nodes == {"rigid": None}
    assert {trial["rejected"] for trial in advice.trials} == {118}
    assert any("118 rejected" in text for text in advice.warnings)


@pytest.mark.parametrize("split", [None, "2d"])
def test_a_run_that_failed_is_in_no_pair(home, split):
    (home / "frail.py").write_text(
        "from noctule.policies import Easy\n\nclass Frail(Easy):\n"
        "    def on_begin(self, cluster):\n"
        "        1 / (cluster.seed - 2)\n        super().on_begin(cluster)\n"
    )
    common = {"workload": home / "log.swf", "failures": "exponential:30d"}
    cases = {"easy": {}, "frail": {"policy": home / "frail.py"}}
    campaign = Campaign(common, cases=cases, grid={"seed": [1, 2]}, split=split)
    results = campaign.run(home / "out", workers=1)
    assert list(results["status"]).count("failed") == 1
    [row] = paired(results, "mean_wait", {"case": "easy"}).to_dict("records")
    assert (row["difference"], row["same_jobs"]) == (0, True)
    assert paired(results[results["seed"] == 2], "mean_wait", {"case": "easy"})["n"].item() == 0
