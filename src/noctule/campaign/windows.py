"""Cutting a log into windows, which stand in for the seeds that a replayed log lacks."""

from collections import Counter
from collections.abc import Collection, Iterator, Mapping
from math import inf
from typing import Any, NamedTuple

from noctule.campaign.grid import check_size
from noctule.metrics.outcomes import JOB_SET
from noctule.metrics.periods import period_of
from noctule.model.errors import InputError
from noctule.plugin.selection import SINCE, UNTIL, time_of
from noctule.plugin.settings import Settings
from noctule.simulation.workloads import read_workload

WINDOW = "split_window"
SHORT = "split_short"
"""Marks a last separate window of under half the length, which is in no mean."""
WHOLE = "whole."
"""Before the name of a figure of the whole replay, in the row of one of its windows."""
KINDS = {
    "continuous": "Measure the windows of one replay.",
    "separate": "Run each window alone, on an empty machine.",
}
CHOOSES_JOBS = (
    "workload",
    "columns",
    "size_in",
    "states",
    "partition",
    "time_zone",
    "since",
    "until",
)
_OF_EVERY_WINDOW = ("nodes", "dropped", "changed", "warnings", JOB_SET)


class SplitWindow(NamedTuple):
    number: int
    since: float
    until: float
    short: bool


class Cut(NamedTuple):
    """Windows of `length` between two times of the log, and those of them that hold a job."""

    length: float
    start: float
    end: float
    last_submission: float
    windows: list[SplitWindow]


def cut_of(settings: Mapping[str, Any], length: float) -> Cut:
    """The windows are counted from `since`, or else from the first submission."""
    reading: dict[str, Any] = {name: settings.get(name) for name in (*CHOOSES_JOBS, "seed")}
    period = {name: reading.pop(name) for name in ("since", "until")}
    workload = read_workload(reading.pop("workload"), **reading)
    read_workload(workload, **period)  # refuses a period that is wrong for this log
    checked, first = (
        Settings((SINCE, UNTIL), period),
        workload.jobs[0].submit if workload.jobs else 0,
    )
    start = max(time_of(SINCE, workload, checked, first), 0.0)
    end = time_of(UNTIL, workload, checked, inf)
    submits = [job.submit for job in workload.jobs if start <= job.submit < end]
    if not submits:
        raise InputError(f"{workload.name}: has no job to split.")
    check_size({"windows of split": int(min((submits[-1] - start) / length, 1e18))})

    def edge(index: int) -> float:
        return start + index * length

    windows = [
        SplitWindow(
            i + 1, edge(i), min(edge(i + 1), end), i > 0 and submits[-1] < edge(i) + length / 2
        )
        for i in Counter(period_of(time, start, length) for time in submits)
    ]
    return Cut(length, start, end, submits[-1], windows)


def run_alone(cut: Cut, window: SplitWindow, warm_up: float) -> dict[str, Any]:
    """The settings of a separate window. The jobs of its warm-up run, and are not measured."""
    since = max(window.since - warm_up, cut.start)
    period: dict[str, Any] = {"since": since, "until": window.until}
    if warm_up:
        end = min(window.until, cut.last_submission + 1)
        period["window"] = (window.since - since, end - since)
    return period


def rows_of(
    settings: dict[str, Any], summary: dict[str, Any], axes: Collection[str]
) -> Iterator[tuple[dict[str, Any], dict[str, Any]]]:
    """The labels and figures of a run's rows in the results: one, or one for each window."""
    if WINDOW not in summary:
        yield settings, summary
        return
    shared = {name: value for name, value in summary.items() if name in _OF_EVERY_WINDOW}
    whole = {WHOLE + k: v for k, v in summary.items() if k not in shared and k != WINDOW}
    for labels, figures in summary[WINDOW]:
        own = {name: label for name, label in labels.items() if name not in axes}
        yield settings | own, figures | shared | whole
