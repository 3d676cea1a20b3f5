"""Runs as the columns that the scripts draw. `scripts/types.d.ts` describes them."""

from bisect import bisect_left
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from noctule.analysis.explorer.packing import Packed, is_whole
from noctule.analysis.explorer.pieces import Sets
from noctule.analysis.explorer.resources import pools_of, resource_tracks, sharing_of
from noctule.charts.results import JOB_KEY, Results, common_tau
from noctule.charts.tracks import Stretches, Track
from noctule.metrics.jobs import runtimes
from noctule.metrics.schedule import Window, has_run
from noctule.metrics.verdict import CAUSES, ON_HOLD, SHORT_POOL, held_periods
from noctule.model.errors import InputError
from noctule.model.job import State
from noctule.model.record import REJECTED_FOR, WEIGHTS
from noctule.model.units import DAY
from noctule.simulation.catalogue import features

# The page will travel, so it takes no other column: a log's own may hold commands or addresses.
_WORDS = ("user", "partition", "after", "critical", "final_state", REJECTED_FOR)
_NUMBERS = {
    "cores": ("Cores per node", ""),
    "memory": ("Memory per node", "B"),
    "gpus": ("GPUs per node", ""),
    "held_time": ("Held before that", "s"),
}
_LAST_DATE = 4e9
"""Seconds into a run. Beyond some 130 years, times are no dates."""


def document(runs: Sequence[Results], tau: float | None = None) -> dict[str, Any]:
    """`tau` defaults to what the runs were made with, if they agree."""
    tau = common_tau(runs) if tau is None else tau
    first = min(run.span[0] for run in runs)
    ends = (run.attempts["finish_time"].to_numpy(float).max(initial=first) for run in runs)
    submissions = (run.jobs["submission_time"].to_numpy(float).max(initial=first) for run in runs)
    last = float(max(first + 1, *ends, *submissions))
    names = [job_names(run.jobs) for run in runs]
    # Two workloads may number their jobs alike, so an id alone does not make the same job.
    jobs = pd.concat([run.jobs[["user", "requested_number_of_resources"]] for run in runs])
    keys, distinct = pd.MultiIndex.from_frame(jobs.assign(name=np.concatenate(names))).factorize()
    of_runs = np.split(keys, np.cumsum([len(each) for each in names])[:-1])
    return {
        "runs": [_run(*each, tau) for each in zip(runs, names, of_runs, strict=True)],
        "span": [first, last],
        "nodes": max(1, *(run.nodes for run in runs)),
        "keys": len(distinct),
        "clock": _clock(runs, (first, last)),
        "causes": CAUSES | SHORT_POOL | ON_HOLD,
    }


def job_names(jobs: pd.DataFrame) -> "pd.Series[str]":
    """As `noctule explain` takes them."""
    ids, workloads = jobs["job_id"].astype(str), jobs["workload_name"].astype(str)
    return workloads + "!" + ids if workloads.nunique() > 1 else ids


def _run(run: Results, names: "pd.Series[str]", keys: NDArray[np.intp], tau: float) -> Any:
    sets, normal = Sets(run), run.normal_attempts
    rows = _rows_of_jobs(run, normal)
    tracks = [*resource_tracks(run, rows)]
    tracks += (track for feature in features() if feature.tracks for track in feature.tracks(run))
    busy = run.attempt_schedule
    return {
        "name": run.name,
        "nodes": run.nodes,
        "nodeNames": run.node_names,
        "span": list(run.span),
        "tau": tau,
        "jobs": _jobs(run.jobs, names, keys) | {"earlier": _earlier(run, normal.assign(row=rows))},
        "attempts": _attempts(run, normal.assign(row=rows, set=sets.of_jobs())),
        "busy": _series(Stretches("", busy.start, busy.end, busy.size))
        if run.shares_evenly
        else None,
        "marks": [_marks(kind, marked, sets) for kind, marked in _marked(run) if len(marked)],
        "sets": sets.columns(),
        "holds": {str(row): periods for row, periods in held_periods(run.jobs).items()},
        "sharing": sharing_of(run),
        "pools": [{"size": size, "needs": needs} for _, size, needs in pools_of(run)],
        "tracks": [_track(track) for track in tracks if track.series],
    }


def _rows_of_jobs(run: Results, attempts: pd.DataFrame) -> NDArray[np.intp]:
    if "success" in attempts:  # they are the jobs' own rows, whose ids may repeat
        return run.jobs.index.get_indexer(attempts.index)
    keys, own = (pd.MultiIndex.from_frame(table[JOB_KEY]) for table in (run.jobs, attempts))
    if not keys.is_unique or ((rows := keys.get_indexer(own)) < 0).any():
        raise InputError(
            f"{run.path or run.name}: attempts.csv does not match jobs.csv; copy the folder again."
        )
    return rows


def _jobs(jobs: pd.DataFrame, names: "pd.Series[str]", keys: NDArray[np.intp]) -> dict[str, Any]:
    are_numbers = names.str.fullmatch(r"0|[1-9][0-9]{0,14}").all()
    words = (_words(jobs[column]) | {"column": column} for column in _WORDS if column in jobs)
    numbers = [
        {
            "label": label,
            "unit": unit,
            "values": pd.to_numeric(jobs[name], "coerce").to_numpy(float),
        }
        for name, (label, unit) in _NUMBERS.items()
        if name in jobs
    ]
    return {
        "name": Packed(names.astype(float), "previous") if are_numbers else names.tolist(),
        "key": Packed(keys, "previous"),
        "submit": Packed(jobs["submission_time"], "previous"),
        "size": jobs["requested_number_of_resources"].to_numpy(float),
        "limit": jobs["requested_time"].to_numpy(float),
        "words": [each for each in words if any(each["values"]) or jobs.empty],
        "numbers": numbers,
    }


def _earlier(run: Results, attempts: pd.DataFrame) -> NDArray[np.float64]:
    """What the metrics add to each job's last attempt, for its run time. Zeros take no room."""
    last = attempts.sort_values(["starting_time", "finish_time"]).drop_duplicates(
        "row", keep="last"
    )
    seconds = np.zeros(len(run.jobs))
    seconds[np.flatnonzero(has_run(run.jobs))] = list(runtimes(run.job_schedule))
    lengths = last["finish_time"] - last["starting_time"]
    seconds[last["row"].to_numpy(int)] -= lengths.to_numpy(float)
    return seconds.round(6)


def _words(cells: "pd.Series[Any]") -> dict[str, Any]:
    index, values = pd.factorize(cells, use_na_sentinel=False)
    return {"values": [_as_word(value) for value in values], "index": index}


def _as_word(cell: Any) -> str:
    """A column of ids or flags with gaps was read as floats."""
    if isinstance(cell, float) and cell.is_integer():
        return str(int(cell))
    return "" if pd.isna(cell) else str(cell)


def _attempts(run: Results, attempts: pd.DataFrame) -> dict[str, Any]:
    attempts = attempts.sort_values(["row", "starting_time", "finish_time"])
    start, end = (attempts[name].to_numpy(float) for name in ("starting_time", "finish_time"))
    submit = run.jobs["submission_time"].to_numpy(float)[attempts["row"].to_numpy(int)]
    if since_submission := all(map(is_whole, (start, end, submit))):
        start, end = start - submit, end - submit
    used = WEIGHTS[1] if run.shares_evenly or run.kinds else "proc_alloc"
    return {
        "job": Packed(attempts["row"], "previous"),
        "start": start,
        "end": Packed(end, "start"),
        "sinceSubmission": since_submission,
        "set": Packed(attempts["set"], "previous"),
        "size": attempts["proc_alloc"].to_numpy(float),
        "used": Packed(attempts[used], "size"),
        "state": _words(attempts["final_state"]),
        "reason": _words(attempts["reason"]),
    }


def _marked(run: Results) -> Iterator[tuple[str, pd.DataFrame]]:
    tasks = run.task_attempts
    killed = tasks["final_state"] == State.KILLED.value
    yield from (("task", tasks[~killed]), ("killed task", tasks[killed]))
    yield from ((str(kind), spans) for kind, spans in run.spans.groupby("kind"))


def _marks(kind: str, rows: pd.DataFrame, sets: Sets) -> dict[str, Any]:
    times = _times(rows["starting_time"], rows["finish_time"])
    return {"kind": kind, **times, "set": sets.of_whole_nodes(rows)}


def _times(start: Any, end: Any) -> dict[str, Packed]:
    return {"start": Packed(start, "previous"), "end": Packed(end, "start")}


def _series(series: Stretches) -> dict[str, Any]:
    amount = np.asarray(series.amount, float)
    return series._asdict() | _times(series.start, series.end) | {"amount": amount}


def _track(track: Track) -> dict[str, Any]:
    return track._asdict() | {"series": list(map(_series, track.series))}


def _clock(runs: Sequence[Results], span: Window) -> list[list[float]]:
    """From each time on, what to add to get the log's clock. Runs must agree on their dates."""
    calendars = {run.calendar and run.calendar.start for run in runs}
    calendar = runs[0].calendar
    if len(calendars) > 1 or not calendar or not calendar.is_real or span[1] > _LAST_DATE:
        return []

    def shift(time: int) -> float:
        return round(calendar.clock(time) - time, 3)

    days = range(int(span[0]), int(span[1] + 2 * DAY), int(DAY))
    changes = [[days[0], shift(days[0])]]
    for before, after in pairwise(days):
        if (now := shift(after)) != changes[-1][1]:
            seconds = range(before, after + 1)
            changes.append(
                [seconds[bisect_left(seconds, True, key=lambda t: shift(t) == now)], now]
            )
    return changes
