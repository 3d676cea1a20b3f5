import pandas as pd
import pytest

from noctule import InputError, simulate
from noctule.analysis import compare
from noctule.analysis.report import report_page
from noctule.campaign import Campaign, load_campaign, means_to_latex, paired, rerun
from noctule.metrics import labels, own_metric, wait_percentile

pytestmark = pytest.mark.usefixtures("unrendered")

FILE = """
from noctule.metrics import own_metric, wait_percentile

@own_metric("Tail & end", unit="s", better="lower")
def p99_wait(jobs):
    return wait_percentile(jobs, 99)
"""


@pytest.fixture(autouse=True)
def forgetful():
    yield
    labels.OWN.clear()


def test_it_covers_the_jobs_of_the_built_in_means(home):
    @own_metric("Again", unit="s")
    def again(jobs):
        value = jobs["waiting_time"].mean()
        jobs["waiting_time"] = 0
        return value

    @own_metric("Jobs for each node")
    def crowd(jobs, nodes):
        return (jobs["waiting_time"] >= 0).sum() / nodes

    run = simulate(home / "log.swf", nodes=16, trim=0.2, own_metrics=[again, crowd])
    assert run.summary["rejected"] and run.jobs["waiting_time"].any()
    assert run.summary["again"] == pytest.approx(run.summary["mean_wait"])
    assert run.summary["crowd"] == run.summary["jobs_in_window"] / 16
    table = compare(run, window=(1e5, 3e5), own_metrics=again)
    assert table["again"].item() == pytest.approx(table["mean_wait"].item())
    assert "crowd" not in table  # it was measured over another window


def test_a_stored_run_keeps_the_label_and_repeats(home, noctule):
    (file := home / "m.py").write_text(FILE)
    shown, _ = noctule("run", home / "log.swf", "--own-metrics", file, "-o", home / "a")
    assert "Tail & end" in shown and rerun(home / "a").same
    file.unlink()
    labels.OWN.clear()
    assert compare(home / "a")["p99_wait"].item() > 0
    assert labels.metric("p99_wait") == ("Tail & end", "s", "lower")


def test_a_report_says_which_runs_lack_it(home):
    (file := home / "m.py").write_text(FILE)
    runs = [simulate(home / "log.swf", until="6h", own_metrics=own) for own in (file, None)]
    assert any("did not measure p99_wait" in text for text in report_page(runs).warnings)


def test_workers_compute_it_and_an_edit_makes_the_runs_again(home):
    (home / "m.py").write_text(FILE)
    (home / "c.toml").write_text(
        'metrics = "p99_wait"\n[run]\nworkload = "log.swf"\nown_metrics = "m.py"\n'
        '[grid]\npolicy = ["fcfs", "easy"]'
    )
    campaign = Campaign.from_file(home / "c.toml")
    campaign.run(home / "out", workers=1, report=False)
    labels.OWN.clear()
    results = load_campaign(home / "out")
    assert results["p99_wait"][1] == wait_percentile(simulate(home / "log.swf").jobs, 99)
    assert paired(results, "p99_wait", {"policy": "fcfs"})["wins"].item() == 1
    assert r"easy & 1 & \textbf{" in means_to_latex(results, "p99_wait", "policy")
    (home / "m.py").write_text(FILE.replace("99)", "98)"))
    assert not any(run["done"] for run in campaign.plan(home / "out"))


def test_a_function_goes_to_the_workers(home):
    @own_metric("Count")
    def counted(jobs):
        return len(jobs)

    campaign = Campaign({"workload": home / "log.swf", "own_metrics": counted})
    results = campaign.run(home / "out", workers=1, report=False)
    pd.testing.assert_series_equal(results["counted"], results["jobs"], check_names=False)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("def p99_wait", "def mean_wait", "has a figure called mean_wait"),
        ("def p99_wait", "def order", "name of a setting"),
        ('"lower"', '"low"', "better is 'low'"),
        ("(jobs)", "(jobs, more)", r"must take \(jobs\)"),
        ("@own", "# ", "holds no metric"),
        ("wait_percentile(jobs, 99)", "jobs.user", "gave a Series"),
        ("wait_percentile(jobs, 99)", "jobs['wait']", "m.py, line 6: KeyError.*waiting_time"),
    ],
)
def test_mistakes_are_named(home, old, new, message):
    (home / "m.py").write_text(FILE.replace(old, new))
    with pytest.raises(InputError, match=message):
        simulate(home / "log.swf", until="6h", own_metrics=home / "m.py")
