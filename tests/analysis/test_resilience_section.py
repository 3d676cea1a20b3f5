"""Failures and checkpoints in a report."""

import pandas as pd
import pytest
from matplotlib.figure import Figure
from pytest import approx

from noctule import simulate
from noctule.analysis import Page, load_results, plot_gantt
from noctule.features.resilience import section as resilience
from noctule.metrics.node_time import SHARES
from tests.features.resilience_runs import random_workload, run

SETTINGS = {"checkpoint": 30, "checkpoint_cost": 5, "stealing": 111}


@pytest.fixture(scope="module")
def theft():
    """A fails at 50 and takes B's node. They end at 135 and 220."""
    return load_results(run(5, (4, 100, 100), (1, 100, 100), failures=[(50, 0, 1e6)], **SETTINGS))


@pytest.mark.parametrize("window", [None, (300, 1500)])
def test_the_shares_from_the_files_are_those_of_the_summary(window):
    failures = {"failures": "exponential:1200", "downtime": 150, "window": window}
    results = load_results(simulate(random_workload(2), **failures, **SETTINGS))
    shares = resilience.shares_of(results, window or results.span)
    assert window or min(shares.values()) > 0
    assert shares == approx({share: results.summary[share] for share in SHARES})


def test_the_section_sets_runs_side_by_side_and_skips_plain_ones(theft, tmp_path):
    page, plain = Page("Test"), load_results(run(1, (1, 10, 10)))
    resilience.add_section(page, [plain], None)
    assert "Failures" not in page.write(tmp_path / "plain").read_text()
    resilience.add_section(page, [plain, theft], None)
    page.write_into(tmp_path)
    assert pd.read_csv(tmp_path / "node-time.csv")["down_share"].tolist() == approx([170 / 1100])
    by_size = pd.read_csv(tmp_path / "response-by-size.csv")
    columns = ["nodes_from", "mean_response", "struck", "robbed"]
    assert by_size[columns].values.tolist() == [[1, 220, 0, 1], [4, 135, 1, 0]]


def test_the_gantt_chart_marks_failures_and_what_follows_them(theft):
    ax = plot_gantt(theft, Figure().subplots())
    names = {text.get_text() for text in ax.get_legend().get_texts()}
    assert {"node failure", "down", "checkpoint", "recovery", "lost work"} <= names
    assert ax.lines[0].get_xydata().tolist() == [[50, 0.5]]
    assert not plot_gantt(theft, Figure().subplots(), window=(60, 100)).lines
