"""What the figures draw, read back from the axes."""

import numpy as np
import pytest
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.text import Text
from pytest import approx

from noctule import Busy, InputError, JobSpec, Needs, Workload, metrics, simulate
from noctule.analysis import (
    plot_gantt,
    plot_queue,
    plot_slowdown,
    plot_tradeoff,
    plot_utilization,
    plot_utilization_distribution,
)
from noctule.charts import gantt


@pytest.fixture
def ax():
    return FigureCanvasAgg(Figure(figsize=(9, 3))).figure.subplots()


@pytest.fixture(scope="module")
def long_run(schedule):
    rng = np.random.default_rng(1)
    sizes, seconds = rng.integers(1, 12, (2, 2000)).tolist()
    return schedule(16, zip(range(0, 8000, 4), sizes, seconds, strict=True))


def boxes(ax):
    return sorted(tuple(path.get_extents().bounds) for path in ax.collections[0].get_paths())


def texts(artists):
    return [artist.get_text() for artist in artists]


def test_each_job_is_a_rectangle_on_its_nodes(runs, ax):
    assert plot_gantt(runs["easy"], ax) is ax
    assert boxes(ax) == [
        (0, 0, 10, 3),
        (3, 3, 25, 1),
        (10, 0, 10, 2),
        (10, 2, 5, 1),
        (28, 0, 10, 4),
    ]
    assert sorted(texts(ax.texts)) == list("12345")
    assert texts(ax.get_legend().texts) == ["none", "under 1 min"]


def test_a_window_clips_the_jobs_and_a_sliver_gets_no_label(runs, ax):
    plot_gantt(runs["easy"], ax, window=(16, 28.01), color="user")
    assert [box[:2] for box in boxes(ax)] == [(16, 0), (16, 3), (28, 0)]
    assert sorted(texts(ax.texts)) == ["2", "4"]
    assert texts(ax.get_legend().texts) == ["user1", "user0"]


def test_an_unknown_colouring_lists_the_others(runs, ax):
    with pytest.raises(InputError, match="wait, user, state, job"):
        plot_gantt(runs["easy"], ax, color="size")


def test_the_opacity_of_a_crowded_chart_is_the_utilization(long_run, ax, monkeypatch):
    monkeypatch.setattr(gantt, "MAX_SHAPES", 100)
    plot_gantt(long_run, ax)
    [image] = ax.images
    opacity = image.get_array()[..., 3]
    assert opacity.mean() == approx(long_run.summary["utilization"], abs=0.005)
    first_tenth = metrics.utilization(long_run.jobs, 16, window=(0, ax.get_xlim()[1] / 10))
    assert opacity[:, : opacity.shape[1] // 10].mean() == approx(first_tenth, abs=0.005)


def test_evalys_takes_a_run_and_its_jobset_can_be_drawn(schedule, ax):
    jobset = schedule(8, [(0, 3, 10), (5, 2, 10)]).jobset()
    assert jobset.MaxProcs == 8
    assert jobset.utilisation["load"].tolist() == [3, 5, 2, 0]
    assert boxes(plot_gantt(jobset, ax)) == [(0, 0, 10, 3), (5, 3, 10, 2)]


def test_utilization_and_queue_are_exact_steps(runs, ax):
    plot_utilization(runs["easy"], ax)
    plot_queue(runs["easy"], ax)
    busy, queue = (dict(line.get_xydata()[:-1]) for line in ax.lines)
    assert busy == {0: 0.75, 3: 1, 10: 1, 15: 0.75, 20: 0.25, 28: 1}
    assert [queue[time] for time in (0, 1, 2, 3, 4, 10, 28)] == [0, 1, 2, 2, 3, 1, 0]


def test_a_long_curve_says_that_it_is_averaged_and_keeps_its_mean(long_run, ax):
    [line] = plot_utilization(long_run, ax).lines
    assert line.get_ydata()[:-1].mean() == approx(long_run.summary["utilization"])
    assert "means over" in ax.get_ylabel()


def test_the_distribution_weighs_by_time(runs, ax):
    [line] = plot_utilization_distribution(runs["easy"], ax).lines
    assert line.get_xydata()[1:4].tolist() == [[0.25, 8 / 38], [0.75, 16 / 38], [1, 1]]


def test_slowdown_has_a_named_curve_for_each_run(runs, ax):
    plot_slowdown(runs, ax)
    assert texts(ax.get_legend().texts) == ["fcfs", "easy"]
    assert ax.lines[1].get_ydata() == approx([(1 + 1.1) / 2, (1 + 1.9) / 2, 3.6])


def test_the_names_of_close_points_do_not_cover_each_other(ax):
    points = {"far": (90, 900), "first": (50, 500), "second": (50, 501), "third": (50.1, 500)}
    keys = "mean_bounded_slowdown", "area_weighted_response"
    plot_tradeoff({name: dict(zip(keys, own, strict=True)) for name, own in points.items()}, ax)
    ax.figure.canvas.draw()
    extents = [Text.get_window_extent(text).padded(-1) for text in ax.texts]
    assert [box.count_overlaps(extents) for box in extents] == [1] * 4


def test_a_gantt_chart_names_shared_nodes(tmp_path, ax):
    (nodes := tmp_path / "machine.csv").write_text("name,cores,gpus\nc[1-2],4,0\ng1,4,1\n")
    job = JobSpec("1", 0, 1, 10, Busy(10), needs=Needs(cores=1, gpus=1))
    plot_gantt(simulate(Workload([job]), platform=nodes).save(tmp_path / "run"), ax)
    assert [label.get_text() for label in ax.get_yticklabels()] == ["c1", "c2", "g1"]
    assert ax.collections[0].get_paths()[0].vertices[:, 1].min() == 2
