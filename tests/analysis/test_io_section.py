"""The figures of I/O, and their section of the report."""

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from pytest import approx

from noctule import InputError
from noctule.analysis import Page, load_results, plot_bandwidth, plot_pattern
from noctule.features.io.section import add_section
from noctule.theory.io import Application, persched
from tests.execution.io_runs import THREE, app, share
from tests.tools import J, run


def areas(ax):
    stairs = (patch.get_data() for patch in ax.patches)
    return [np.diff(edges) @ (top - bottom) for top, edges, bottom in stairs]


def test_each_job_covers_an_area_equal_to_its_volume():
    ax = plot_bandwidth(share(THREE), Figure().subplots())
    names = [text.get_text() for text in ax.get_legend().get_texts()]
    assert dict(zip(names, areas(ax), strict=False)) == approx({"A": 120, "B": 32, "C": 30})


def test_many_jobs_and_changes_are_gathered_without_loss():
    jobs = [app(str(i), 3, 1 + i / 7, 5, 60) for i in range(12)]
    ax = plot_bandwidth(share(jobs, "fcfs"), Figure().subplots())
    assert len(ax.patches) == 8 and sum(areas(ax)) == approx(12 * 5 * 60)


def test_a_pattern_is_drawn_whole():
    pattern = persched([Application(3, 4, 2), Application(5, 9, 3)], 3, step=0.1)
    expected = [4 * pattern.instances[0], 9 * pattern.instances[1]]
    assert areas(plot_pattern(pattern, Figure().subplots())) == approx(expected)


def test_a_run_without_io_has_no_bandwidth_to_draw():
    with pytest.raises(InputError, match="run it with --io"):
        plot_bandwidth(run(1, J(1, 1)), Figure().subplots())


def test_the_section_of_stored_runs(tmp_path):
    share(THREE, "persched", out=tmp_path / "pattern")
    share(THREE, burst_buffer=5, io_trace=8, out=tmp_path / "buffered")
    page = Page("Runs")
    add_section(page, [load_results(tmp_path / name) for name in ("pattern", "buffered")], None)
    page.write(tmp_path / "report")
    figures = {path.stem for path in (tmp_path / "report").glob("*.png")}
    assert figures >= {"yields", "bandwidth-buffered", "pattern-pattern", "burst-buffer"}
    assert pd.read_csv(tmp_path / "report/io.csv")["buffer_peak"].dropna().tolist() == [1]
    assert "raise --io-trace" in page.warnings[0]
