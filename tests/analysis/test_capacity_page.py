"""The page of `noctule advise capacity`."""

from contextlib import contextmanager

from matplotlib.figure import Figure

from noctule.advice import capacity_page as module
from noctule.advice.capacity_result import Capacity
from noctule.analysis import Page


def test_mixes_of_one_size_stand_apart_and_no_lateness_gets_no_panel(monkeypatch):
    figure = Figure()

    @contextmanager
    def keep(page, name, caption, size, **subplots):
        yield figure.subplots(**subplots)

    monkeypatch.setattr(Page, "figure", keep)
    usual = dict.fromkeys(["mean_lateness", "rejected", "killed", "starved"], 0)
    trials = [
        {"replay": replay, "nodes": c + g, "counts": {"c1": c, "g1": g}, "met": wait < 10}
        | {"p95_wait": wait, "best": {"p95_wait": wait}, **usual}
        for replay in ("rigid", "feedback")
        for c, g, wait in [(2, 1, 90), (3, 1, 80), (2, 2, 5)]
    ]
    kinds = [
        {"like": like, "description": "", "short": [], "present": n, "rigid": 2, "feedback": 2}
        for like, n in [("c1", 2), ("g1", 1)]
    ]
    advice = Capacity({"rigid": 4, "feedback": 4}, 3, 1, 1, trials, kinds=kinds)
    assert module.capacity_page("", {"p95_wait": 10}, advice).title == "Capacity: 4 nodes"
    (ax,) = figure.axes
    names = [label.get_text().split() for label in ax.get_xticklabels()]
    drawn = [(*names[int(x)], y) for x, y in ax.lines[0].get_xydata()]
    assert drawn == [("2", "1", 90), ("3", "1", 80), ("2", "2", 5)]
