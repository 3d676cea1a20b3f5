"""A finished run as DataFrames, whether it is one of ours or a `jobs.csv` from Batsim."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from io import BytesIO
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from noctule.formats import jobs_csv
from noctule.formats.files import from_text_cell
from noctule.lazy import FeatureTable
from noctule.metrics.even_shares import share_evenly
from noctule.metrics.jobs import TAU
from noctule.metrics.machine import bounded_window
from noctule.metrics.resources import Holding, resource_figures
from noctule.metrics.schedule import Schedule, Window, chosen_window, schedule_of
from noctule.metrics.summary import summarize_schedules
from noctule.model.calendar import Calendar, TimeZone
from noctule.model.errors import InputError
from noctule.model.job import State
from noctule.model.portions import Kinds
from noctule.model.record import AMOUNTS, WEIGHTS
from noctule.model.units import parse_duration

TEXT_COLUMNS = ("job_id", "workload_name", "profile", "user", "application", "allocated_resources")
JOB_KEY = ["workload_name", "job_id"]
_SPAN_COLUMNS = ["starting_time", "finish_time", "allocated_resources", "kind"]
_DRAWN_NUMBERS: FeatureTable[Sequence[str]] = FeatureTable({}, "tables")


@dataclass(eq=False, repr=False)
class Results:
    """What a run left behind. `load_results` makes one.

    Attributes:
        name: What tables and legends call it.
        jobs: One row per job, under Batsim 4's column names. Times are NaN if it never ran.
        attempts: One row per allocation, with `best_effort` and its job's `user` and
            `submission_time`. It is there even if the run wrote no `attempts.csv`.
        spans: Transfers, checkpoints, downtime and the like: `starting_time`, `finish_time`,
            `allocated_resources` and `kind`.
        summary: The content of `summary.json`; for a bare `jobs.csv`, its metrics.
        manifest: The content of `manifest.json`; empty for a bare `jobs.csv`.
        warnings: What to know before trusting the figures.
        kinds: The kinds of node, if the run has a `nodes.csv`.
        shares_evenly: Whether jobs held nodes together with no amounts, as Batsim lets them.
    """

    name: str
    nodes: int
    jobs: pd.DataFrame
    attempts: pd.DataFrame
    spans: pd.DataFrame = field(default_factory=lambda: pd.DataFrame(columns=_SPAN_COLUMNS))
    summary: dict[str, Any] = field(default_factory=dict)
    manifest: dict[str, Any] = field(default_factory=dict)
    warnings: list[str] = field(default_factory=list)
    path: Path | None = None
    kinds: Kinds | None = None
    shares_evenly: bool = False
    _tables: dict[str, bytes] = field(default_factory=dict)

    def __repr__(self) -> str:
        return f"<Results {self.name!r}: {len(self.jobs)} jobs on {self.nodes} nodes>"

    def table(self, name: str) -> pd.DataFrame | None:
        """The run's `NAME.csv`, such as its power over time; None if it has none."""
        if name not in self._tables:
            return None
        try:
            if not self._tables[name].endswith((b"\n", b"\r")):
                raise ValueError("it is cut short")
            frame = pd.read_csv(
                BytesIO(self._tables[name]),
                dtype=dict.fromkeys([*TEXT_COLUMNS, "name"], str),
                keep_default_na=False,
                na_values=[""],
                low_memory=False,
            )
            for needed in _DRAWN_NUMBERS.get(name, ()):
                if needed not in frame:
                    raise ValueError(f"it has no column {needed}")
                frame[needed] = pd.to_numeric(frame[needed])
        except (ValueError, OverflowError) as error:
            raise InputError(
                f"{self.path or self.name}: {name}.csv is damaged ({str(error).strip()}); "
                "run the simulation again."
            ) from None
        for column in frame.select_dtypes(exclude=["number", "bool"]):
            frame[column] = frame[column].map(lambda c: from_text_cell(str(c)), na_action="ignore")
        return frame

    def jobset(self) -> Any:
        """An evalys `JobSet` of the normal jobs' attempts, which knows the size of the machine."""
        from evalys.jobset import JobSet  # takes seconds, for it loads seaborn
        from procset import ProcSet

        frame = self.normal_attempts.copy()
        if len(frame) == len(self.job_schedule.start):
            frame = self.jobs[self.jobs["starting_time"].notna()].copy()
        else:  # A later attempt joins the queue when the one before it ends.
            frame = frame.sort_values("starting_time", kind="stable")
            before = frame.groupby(JOB_KEY)["finish_time"].shift()
            frame["submission_time"] = before.fillna(frame["submission_time"])
            frame["requested_number_of_resources"] = frame["proc_alloc"]
            frame["success"] = (frame["final_state"] == State.SUCCEEDED.value).astype(int)
            frame = with_durations(frame)
        sets = {text: ProcSet.from_str(text) for text in frame["allocated_resources"].unique()}
        nodes = [sets[text] for text in frame["allocated_resources"]]
        frame["allocated_resources"] = pd.Series(nodes, index=frame.index, dtype=object)
        return JobSet(frame, resource_bounds=(0, max(self.nodes - 1, 0)))

    def measure(
        self, *, window: Window | None = None, trim: float = 0.0, tau: float = TAU
    ) -> dict[str, Any]:
        """The metrics of a summary, worked out afresh from the jobs and attempts."""
        submissions = self.jobs["submission_time"].tolist()
        window = chosen_window(submissions, window, trim)
        figures = summarize_schedules(
            self.job_schedule,
            self.attempt_schedule,
            submissions=submissions,
            states=Counter(self.jobs["final_state"].tolist()),
            nodes=self.nodes,
            window=window,
            tau=tau,
        )
        if self.kinds:
            figures |= resource_figures(self.kinds, self.holdings, self.bounded(window))
        return figures

    def bounded(self, window: Window | None) -> Window:
        """The window, with the run's own ends for those that it leaves open."""
        return bounded_window(window, self.span[:1], self.span[1:])

    def was_measured_over(self, window: Window | None) -> bool:
        """Whether the figures in `summary` are those of this window."""
        own = self.summary.get("window_start"), self.summary.get("window_end")
        if window is None or None in own:
            return window is None and None in own
        asked = self.bounded(window)
        return all(abs(one - (other or 0.0)) < 1e-3 for one, other in zip(asked, own, strict=True))

    @property
    def normal_attempts(self) -> pd.DataFrame:
        """The attempts of jobs, without those of best-effort tasks."""
        return self.attempts[~self.attempts["best_effort"]]

    @property
    def task_attempts(self) -> pd.DataFrame:
        return self.attempts[self.attempts["best_effort"]]

    @cached_property
    def node_names(self) -> list[str]:
        """By id. Empty unless the run has shared or unequal nodes."""
        table = self.table("node_names")
        if table is None:
            return []
        if "name" not in table or len(table) != self.nodes:
            raise InputError(
                f"{self.path or self.name}: node_names.csv does not name each node; run the "
                "simulation again."
            )
        return list(map(str, table["name"]))

    @property
    def shares_nodes(self) -> bool:
        """Whether some job held only a part of a node."""
        return self.shares_evenly or bool(self.kinds and self.kinds.main is not None)

    @cached_property
    def job_schedule(self) -> Schedule:
        """The jobs that ran, ready for the metrics of jobs."""
        return schedule_of(self.jobs)

    @cached_property
    def attempt_schedule(self) -> Schedule:
        """The normal jobs' attempts, ready for the metrics of the machine."""
        ran = schedule_of(self.normal_attempts)
        return share_evenly(ran, [h.nodes for h in self.holdings])[1] if self.shares_evenly else ran

    @cached_property
    def holdings(self) -> list[Holding]:
        """What each of the normal jobs' attempts held."""
        names = [
            "starting_time",
            "finish_time",
            "allocated_resources",
            *AMOUNTS,
            WEIGHTS[0],
            "user",
        ]
        normal = self.normal_attempts.reindex(columns=names)
        return [
            Holding(start, end, jobs_csv.parse_nodes(nodes)[0], (c, m, g) if c >= 0 else None, w, u)
            for start, end, nodes, c, m, g, w, u in normal.itertuples(index=False)
        ]

    def amounts_held(self) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
        """The cores, memory and GPUs of each of `holdings`, and those of the machine.

        A node that has no limit on a resource counts in neither. The run must have `kinds`.
        """
        assert self.kinds
        has = np.nan_to_num(np.array(self.kinds.capacities, float), posinf=0)
        held = np.zeros((len(self.holdings), len(AMOUNTS)))
        for row, each in zip(held, self.holdings, strict=True):
            for kind, count in self.kinds.count(each.nodes):
                row += count * np.where(has[kind], each.amounts or has[kind], 0)
        return held, has[self.kinds.of_node].sum(axis=0)

    @property
    def span(self) -> Window:
        """From the first submission to the last end."""
        first = float(self.jobs["submission_time"].min()) if len(self.jobs) else 0.0
        return first, max(self.attempt_schedule.end, default=first)

    @property
    def calendar(self) -> Calendar | None:
        """That of the workload, if it gave its date."""
        workload = self.manifest.get("workload", {})
        start, zone = workload.get("start_epoch"), workload.get("time_zone")
        return None if start is None else Calendar(start, zone and TimeZone(*zone))


def common_tau(runs: Sequence[Results]) -> float:
    """What the runs were made with, if they agree, and else the default."""
    taus = {parse_duration(run.manifest.get("settings", {}).get("tau", TAU)) for run in runs}
    return taus.pop() if len(taus) == 1 else TAU


def with_durations(frame: pd.DataFrame) -> pd.DataFrame:
    seconds = frame["finish_time"] - frame["starting_time"]
    response = frame["finish_time"] - frame["submission_time"]
    return frame.assign(
        execution_time=seconds,
        waiting_time=frame["starting_time"] - frame["submission_time"],
        turnaround_time=response,
        stretch=response / seconds.where(seconds > 0),
    )
