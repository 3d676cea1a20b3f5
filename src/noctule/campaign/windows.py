"""Cutting a log into windows, which stand in for the seeds that a replayed log lacks."""

from collections import Counter
from collections.abc import Mapping
from math import inf
from typing import Any, NamedTuple

from noctule.campaign.grid import check_size
from noctule.model.errors import InputError
from noctule.simulation.features.selection import SINCE, UNTIL, time_of
from noctule.simulation.settings import Settings
from noctule.simulation.workloads import read_workload

WINDOW = "split_window"
SHORT = "split_short"
"""Marks a last window of under half the length, which the report leaves out of its means."""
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


class Window(NamedTuple):
    number: int
    since: float
    until: float
    short: bool


def windows_of(settings: Mapping[str, Any], length: float) -> list[Window]:
    """The windows that hold a job, counted from `since` or else from the first submission."""
    reading: dict[str, Any] = {name: settings.get(name) for name in (*CHOOSES_JOBS, "seed")}
    period = {name: reading.pop(name) for name in ("since", "until")}
    workload = read_workload(reading.pop("workload"), **reading)
    read_workload(workload, **period)  # refuses a period that is wrong for this log
    checked = Settings((SINCE, UNTIL), period)
    start = max(
        time_of(SINCE, workload, checked, workload.jobs[0].submit if workload.jobs else 0), 0.0
    )
    end = time_of(UNTIL, workload, checked, inf)
    submits = [job.submit for job in workload.jobs if start <= job.submit < end]
    if not submits:
        raise InputError(f"{workload.name}: has no job to split.")
    check_size({"windows of split": int(min((submits[-1] - start) / length, 1e18))})

    def edge(index: int) -> float:
        return start + index * length

    def index_of(time: float) -> int:
        index = int((time - start) // length)  # which rounding may have put one off its edges
        return index + (time >= edge(index + 1)) - (time < edge(index))

    return [
        Window(i + 1, edge(i), min(edge(i + 1), end), i > 0 and submits[-1] < edge(i) + length / 2)
        for i in Counter(map(index_of, submits))
    ]
