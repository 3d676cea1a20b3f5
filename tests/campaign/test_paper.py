import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from scipy import stats

from noctule import simulate
from noctule.analysis import plot_wait_boxes, plot_waits
from noctule.campaign import means_to_latex, paired, plot_boxes, plot_differences, plot_ratios

BASE = {"policy": "a"}


def results(a, b, **columns):
    rows = {"policy": ["a"] * len(a) + ["b"] * len(b), "seed": [*range(len(a)), *range(len(b))]}
    return pd.DataFrame(rows | {"mean_wait": [*a, *b], **columns})


def axes():
    return Figure().subplots()


def test_the_interval_of_a_ratio_is_near_fiellers():
    draw = np.random.default_rng(0)
    a = draw.gamma(20, 100, 30)
    b = 0.7 * a + draw.normal(0, 150, 30)
    (vaa, vab), (_, vbb) = np.cov(a, b) / 30 * stats.t.ppf(0.975, 29) ** 2
    x, y = a.mean(), b.mean()
    exact = sorted(np.roots([x * x - vaa, -2 * (x * y - vab), y * y - vbb]))
    row = paired(results(a, b), "mean_wait", BASE).iloc[0]
    assert row["ratio"] == pytest.approx(y / x)
    assert [row["ratio_low"], row["ratio_high"]] == pytest.approx(exact, abs=0.002)
    drawn = plot_ratios(results(a, b), "mean_wait", BASE, axes()).collections[0].get_segments()
    assert drawn[0][:, 0] == pytest.approx(exact, abs=0.002)


def test_differences_and_boxes_are_drawn_in_the_unit_of_their_label():
    a, b = np.array([10, 12, 15, 11, 30]) * 3600, np.array([7, 8, 9, 9, 22]) * 3600
    ax = plot_differences(results(a, b), "mean_wait", BASE, axes())
    expected = np.array(stats.ttest_rel(b, a).confidence_interval()) / 3600
    assert "(h)" in ax.get_xlabel()
    assert ax.collections[0].get_segments()[0][:, 0] == pytest.approx(expected)
    ax = plot_boxes(results(a, b), "mean_wait", "policy", axes())
    assert "(h)" in ax.get_xlabel()
    assert [(box.get_x(), box.get_width()) for box in ax.patches] == [(11, 4), (8, 1)]


def test_bold_marks_the_best_among_rivals_that_ran_the_same_jobs():
    light = results([7200, 7200], [10800, 10800], load=0.5, job_set="x")
    heavy = results([36000, 36000], [18000, 18000], load=0.9, job_set="x")
    unlike = results([36000, 36000], [3600, 3600], load=1.1, job_set=list("xxxy"))
    table = means_to_latex(pd.concat([light, heavy, unlike]), "mean_wait", "policy", within="load")
    assert [line for line in table.splitlines() if "textbf" in line] == [
        r"0.5 & a & 2 & \textbf{2.00} \\",
        r"0.9 & b & 2 & \textbf{5.00} \\",
    ]
    assert "(h)" in table
    ax = plot_differences(unlike, "mean_wait", BASE, axes())
    assert ax.get_yticklabels()[0].get_text() == "b (different jobs)"


def test_the_distribution_of_waits_counts_every_job(root):
    run = simulate(root / "workloads" / "sample.swf")
    waits = run.jobs["waiting_time"]
    times, shares = plot_waits(run, axes()).lines[0].get_data()
    assert shares == pytest.approx([(waits >= time - 1e-6).mean() for time in times])
    assert times[-1] == pytest.approx(waits.max())
    box = plot_wait_boxes(run, axes()).patches[0]
    assert box.get_x() + box.get_width() == pytest.approx(waits.quantile(0.75))
