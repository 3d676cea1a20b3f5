"""Means, paired differences, windows, LaTeX and studies."""

import sys

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from noctule import InputError, read_workload, simulate
from noctule.campaign import Campaign, Study, load_campaign, means, paired, to_latex
from noctule.campaign.progress import progress_bar

# Student's sleep data (1908): ten patients under each of two drugs.
SLEEP = pd.DataFrame(
    {
        "drug": ["a"] * 10 + ["b"] * 10,
        "seed": [*range(10)] * 2,
        "gain": [
            *(0.7, -1.6, -0.2, -1.2, -0.1, 3.4, 3.7, 0.8, 0.0, 2.0),
            *(1.9, 0.8, 1.1, 0.1, -0.1, 4.4, 5.5, 1.6, 4.6, 3.4),
        ],
    }
)


def test_means_agree_with_scipy():
    row = means(SLEEP, "gain", "drug").iloc[1]
    expected = stats.ttest_1samp(SLEEP["gain"][10:], 0).confidence_interval()
    assert [row["n"], row["mean"], row["low"], row["high"]] == pytest.approx([10, 2.33, *expected])


def test_runs_are_paired_by_seed_in_any_order():
    shuffled = SLEEP.sample(frac=1, random_state=1)
    row = paired(shuffled, "gain", {"drug": "a"}, better="higher").iloc[0]
    assert list(row[["difference", "low", "high"]]) == pytest.approx([1.58, 0.7001142, 2.4598858])
    assert (row["wins"], row["relative"]) == (9, pytest.approx(1.58 / 0.75))


def test_a_run_without_its_partner_is_in_no_pair():
    row = paired(SLEEP.drop(index=0), "gain", {"drug": "a"}).iloc[0]
    assert (row["n"], row["difference"]) == (9, pytest.approx((15.8 - 1.2) / 9))


def test_unlike_runs_do_not_pass_for_repetitions():
    with pytest.raises(InputError, match="would pass for repetitions"):
        means(SLEEP, "gain")


def test_identical_runs_give_no_interval(home, noctule):
    (home / "c.toml").write_text(
        'metrics = "mean_wait"\n[run]\nworkload = "log.swf"\n'
        '[grid]\npolicy = { "<b>&_%" = "fcfs", "=1+1" = "easy" }\nseed = [1, 2, 3]'
    )
    out = home / "out"
    shown, messages = noctule("campaign", home / "c.toml", "-o", out, "--workers", 1)
    assert "±" not in shown and "every repetition gave the same figures" in messages
    for name in ("means", "differences"):
        assert pd.read_csv(out / f"{name}.csv")[["low", "high"]].isna().all(axis=None)
    # Labels stay text in the page, the spreadsheet and LaTeX.
    assert "<b>&_" not in (out / "report.html").read_text()
    assert ",'=1+1," in (out / "results.csv").read_text()
    assert r"\textless{}b\textgreater{}\&\_\%" in (out / "means.tex").read_text()


def test_a_split_log_is_paired_and_ranked_over_its_windows(home, noctule):
    orders, log, out, days = ["fcfs", "spf", "saf"], home / "log.swf", home / "out", 2 * 86400
    (home / "c.toml").write_text(
        'split = "2d"\nwindows = "separate"\nmetrics = "mean_wait"\n[run]\nworkload = "log.swf"\n'
        f"[grid]\norder = {orders}"
    )
    shown, _ = noctule("campaign", home / "c.toml", "-o", out, "--workers", 1, "--json")
    results, jobs = load_campaign(out), read_workload(log).jobs
    assert list(results.groupby("order")["jobs"].sum()) == [len(jobs)] * 3
    assert list(results["split_short"][:4]) == [False, False, False, True]

    starts = [jobs[0].submit + number * days for number in range(3)]
    waits = np.array(
        [
            [simulate(log, order=o, since=s, until=s + days).summary["mean_wait"] for s in starts]
            for o in orders
        ]
    )
    difference = shown["differences"][0]
    expected = stats.ttest_rel(waits[1], waits[0]).confidence_interval()
    assert (difference["order"], difference["n"]) == ("spf", 3)
    assert [difference["low"], difference["high"]] == pytest.approx(list(expected))
    ranks = stats.rankdata(waits, "min", axis=0)
    assert list(pd.read_csv(out / "ranks.csv")["rank"]) == list(ranks.flat)
    changes = np.diff(ranks).any(axis=0).sum()
    assert f"the order changes {changes} time" in (out / "report.html").read_text()
    assert (out / "by-order.pdf").is_file()

    # What was published for other settings does not stay beside the new results.
    Campaign({"workload": log}).run(out, workers=1, report=False)
    assert {f.name for f in out.glob("[!.]*")} == {"campaign.json", "results.csv", "runs"}


def test_latex_rounds_and_leaves_gaps_empty():
    table = to_latex(pd.DataFrame({"a": ["[x]", None], "b": [0.000123456, np.nan]}))
    assert table.splitlines()[4:6] == [r"{[}x] & 0.0001235 \\", r" &  \\"]


def test_a_log_of_progress_gives_the_time_left(monkeypatch, capsys):
    monkeypatch.setattr("noctule.campaign.progress.monotonic", iter([0, 0, 1, 40]).__next__)
    with progress_bar("Runs") as tell:
        for done in (0, 1, 20):
            tell(done, 30)
    assert capsys.readouterr().err == "Runs: 20 of 30, about 20 s left\n"


def test_a_study_joins_its_campaigns_and_stops_at_a_failure(home, monkeypatch, capsys):
    out, common = home / "out", {"workload": home / "log.swf"}
    monkeypatch.setattr(sys, "argv", ["run.py", "--out", str(out), "--workers", "1", "--quick"])
    with Study("Title") as study:
        results = study.run(common, grid={"policy": ["fcfs", "easy"]}, keep="runs")
        study.run(common, name="fast", grid={"speed": [2]})
        assert (study.folder_of(results.iloc[0]) / "jobs.csv").is_file()
    assert list(pd.read_csv(out / "results.csv")["campaign"]) == ["1", "1", "fast"]
    assert "quick form" in (out / "report.html").read_text()
    with pytest.raises(SystemExit, match="1"), Study("Title") as study:
        study.run(common | {"policy": home / "mine.py", "fault": "raise"})
    assert "ZeroDivisionError" in capsys.readouterr().err


def test_a_study_reads_its_own_counts(monkeypatch):
    monkeypatch.setattr(sys, "argv", ["run.py", "-o", "out", "--seeds", "2", "--full-traces", "x"])
    study = Study("Title", seeds="", traces="", full_traces="")
    assert (study.count("seeds", 5), study.count("traces", 5)) == (2, 5)
    with pytest.raises(InputError, match="--seeds 2: give a whole number from 3 up"):
        study.count("seeds", 5, least=3)
    with pytest.raises(InputError, match="--full-traces x"):
        study.count("full_traces", 5)
