"""A finished run as DataFrames, whether it is one of ours or a `jobs.csv` from Batsim."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from copy import copy
from dataclasses import dataclass, field
from functools import cached_property
from io import BytesIO
from os import PathLike
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Protocol, TypeAlias

import pandas as pd

from noctule.formats import jobs_csv
from noctule.formats.files import from_text_cell, read_bytes
from noctule.formats.run_documents import read_manifest, read_summary
from noctule.formats.shares import read_shares
from noctule.lazy import FeatureTable
from noctule.metrics.even_shares import share_evenly
from noctule.metrics.jobs import TAU
from noctule.metrics.labels import METRICS
from noctule.metrics.machine import bounded_window
from noctule.metrics.own import remember
from noctule.metrics.resources import Holding, resource_figures
from noctule.metrics.schedule import Schedule, Window, chosen_window, schedule_of
from noctule.metrics.summary import summarize_schedules
from noctule.model.calendar import Calendar, TimeZone
from noctule.model.errors import InputError
from noctule.model.job import State
from noctule.model.portions import Kinds
from noctule.model.record import ALLOWED, AMOUNTS, WEIGHTS

_OWN_TABLES = ("jobs", "attempts", "spans")
_TEXT = ("job_id", "workload_name", "profile", "user", "application", "allocated_resources")
_SPAN_COLUMNS = ["starting_time", "finish_time", "allocated_resources", "kind"]
_DRAWN_NUMBERS: FeatureTable[Sequence[str]] = FeatureTable({}, "tables")


class Saveable(Protocol):
    """The run that `simulate` returns."""

    def save(self, out: Path, /) -> object: ...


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
                dtype=dict.fromkeys(_TEXT, str),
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

        frame = self.attempts[~self.attempts["best_effort"]].copy()
        if len(frame) == len(self.job_schedule.start):
            frame = self.jobs[self.jobs["starting_time"].notna()].copy()
        else:  # A later attempt joins the queue when the one before it ends.
            frame = frame.sort_values("starting_time", kind="stable")
            before = frame.groupby(["workload_name", "job_id"])["finish_time"].shift()
            frame["submission_time"] = before.fillna(frame["submission_time"])
            frame["requested_number_of_resources"] = frame["proc_alloc"]
            frame["success"] = (frame["final_state"] == State.SUCCEEDED.value).astype(int)
            frame = _with_durations(frame)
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
            measured = bounded_window(window, self.span[:1], self.span[1:])
            figures |= resource_figures(self.kinds, self.holdings, measured)
        return figures

    def was_measured_over(self, window: Window | None) -> bool:
        """Whether the figures in `summary` are those of this window."""
        own = self.summary.get("window_start"), self.summary.get("window_end")
        if window is None or None in own:
            return window is None and None in own
        asked = bounded_window(window, self.span[:1], self.span[1:])
        return all(abs(one - (other or 0.0)) < 1e-3 for one, other in zip(asked, own, strict=True))

    @cached_property
    def job_schedule(self) -> Schedule:
        """The jobs that ran, ready for the metrics of jobs."""
        return schedule_of(self.jobs)

    @cached_property
    def attempt_schedule(self) -> Schedule:
        """The normal jobs' attempts, ready for the metrics of the machine."""
        ran = schedule_of(self.attempts[~self.attempts["best_effort"]])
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
        normal = self.attempts[~self.attempts["best_effort"]].reindex(columns=names)
        return [
            Holding(start, end, jobs_csv.parse_nodes(nodes)[0], (c, m, g) if c >= 0 else None, w, u)
            for start, end, nodes, c, m, g, w, u in normal.itertuples(index=False)
        ]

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


Source: TypeAlias = str | PathLike[str] | Results | Saveable
Sources: TypeAlias = Source | Iterable[Source] | Mapping[str, Source]


def load_results(
    source: Source, *, nodes: int | None = None, allow_overlap: bool = False
) -> Results:
    """Read a run from `simulate`, a run's folder, or the `jobs.csv` of Batsim 1 to 5.

    Args:
        nodes: The size of the machine, which Batsim's file does not state. A run knows its own.
        allow_overlap: Accept a run's folder whose jobs hold one node at once, though the run
            shared none. Batsim's files need no such leave.
    """
    if isinstance(source, Results):
        return source
    if not isinstance(source, str | PathLike):
        with TemporaryDirectory() as scratch:  # so that a run and its folder cannot differ
            source.save(Path(scratch, "run"))
            results = _load_folder(Path(scratch, "run"), allow_overlap)
        results.path, results.name = None, results.manifest["policy"]
        return results
    if nodes is not None and nodes < 1:
        raise InputError(f"nodes is {nodes}; give the size of the machine, which is at least 1.")
    path = Path(source)
    folder = path.parent if path.name == "jobs.csv" else path
    if (folder / "manifest.json").is_file():
        results = _load_folder(folder, allow_overlap)
        if nodes not in (None, results.nodes):
            results.warnings.append(
                f"The run had {results.nodes:,} nodes, so --nodes {nodes} does not apply to it."
            )
        return results
    return _load_file(_jobs_file_in(path) if path.is_dir() else path, nodes)


def load_all(
    sources: Sources, *, nodes: int | None = None, allow_overlap: bool = False
) -> list[Results]:
    """Read one source or several, and give each a name of its own: its key, in a mapping."""
    if isinstance(sources, str) or not isinstance(sources, Iterable):
        sources = [sources]
    given = sources.values() if isinstance(sources, Mapping) else sources
    runs = [load_results(source, nodes=nodes, allow_overlap=allow_overlap) for source in given]
    if not runs:
        raise InputError("there are no results to read; give a run's folder or a jobs.csv.")
    if all(run.manifest for run in runs) and any(nodes not in (None, run.nodes) for run in runs):
        raise InputError(
            f"--nodes {nodes} is only for Batsim's files, and these runs know their machine's "
            "size; leave it out."
        )
    names = list(map(str, sources)) if isinstance(sources, Mapping) else _distinct_names(runs)
    return [_renamed(run, name) for run, name in zip(runs, names, strict=True)]


def summary_table(runs: Sequence[Results], keys: Iterable[str]) -> pd.DataFrame:
    """A row for each run, with its name and those of these figures that some run has."""
    known = [key for key in keys if any(key in run.summary for run in runs)]
    return pd.DataFrame(
        {"run": run.name, **{key: run.summary.get(key) for key in known}} for run in runs
    )


def results_of_jobset(jobset: Any) -> Results:
    """The allocations of an evalys `JobSet`, unchecked, for drawing."""
    jobs = jobset.df.rename(columns={"jobID": "job_id"})
    jobs["allocated_resources"] = [str(nodes) for nodes in jobs["allocated_resources"]]
    defaults = {"user": "", "final_state": State.SUCCEEDED.value, "best_effort": False}
    jobs = jobs.assign(**{name: value for name, value in defaults.items() if name not in jobs})
    return Results("", jobset.res_bounds.sup + 1, jobs, jobs[jobs["proc_alloc"] > 0])


def _load_file(path: Path, nodes: int | None) -> Results:
    file = jobs_csv.read_jobs(path)
    jobs = _with_durations(_frame(file))
    size = jobs_csv.count_nodes(file, nodes)
    warnings = file.notes
    if nodes is None and size:
        warnings.append(
            f"The file does not state the size of the machine. Its highest node id gives {size:,} "
            "nodes; if there were more, the utilization is too high: give --nodes."
        )
    if (_attempts_of(jobs) > 1).any():
        raise InputError(
            f"{path}: has only the last attempt of each job, so the utilization would be wrong; "
            "give the run's whole folder."
        )
    name = re.sub(r"[_.-]?(out_)?(jobs)?(\.csv)?(\.gz)?$", "", path.name, count=1, flags=re.I)
    name = name or path.resolve().parent.name or path.name
    results = Results(name, size, jobs, _single_attempts(jobs), warnings=warnings, path=path)
    _note_overlap(results, file, allowed=True)
    results.summary = {"nodes": size, **results.measure()}
    return results


def _load_folder(folder: Path, allow_overlap: bool) -> Results:
    manifest, summary = read_manifest(folder), read_summary(folder, METRICS)
    remember(manifest.get("own_metrics", {}))
    nodes = summary["nodes"]
    file = jobs_csv.read_jobs(folder / "jobs.csv")
    if len(file.lines) != summary.get("jobs"):
        raise InputError(
            f"{file.path}, line {max(file.lines, default=1)}: ends after {len(file.lines)} jobs, "
            f"but summary.json counts {summary.get('jobs')}; copy the folder again."
        )
    jobs = _with_durations(_frame(file))
    warnings = [*summary.get("warnings", ()), *file.notes]
    kinds, amounts = read_shares(folder, file, nodes)
    for at, name in enumerate(AMOUNTS if kinds else ()):
        jobs[name] = pd.Series([own and own[at] for own in amounts], dtype=float)
    if (folder / "attempts.csv").exists():
        file = jobs_csv.read_attempts(folder / "attempts.csv")
        attempts = _with_their_jobs(file, jobs)
    elif (_attempts_of(jobs) > 1).any():
        raise InputError(f"{folder}: attempts.csv is missing; copy the whole folder again.")
    else:
        attempts = _single_attempts(jobs)
    jobs_csv.count_nodes(file, nodes)
    results = Results(folder.resolve().name, nodes, jobs, attempts, path=folder, kinds=kinds)
    results.summary, results.manifest, results.warnings = summary, manifest, warnings
    if kinds:
        _weigh(results, [kinds.weights(each.nodes, each.amounts) for each in results.holdings])
    else:
        on_purpose = manifest.get("settings", {}).get("enable_compute_sharing")
        _note_overlap(results, file, allowed=allow_overlap or bool(on_purpose))
    if (folder / "spans.csv").exists():
        results.spans = _frame(jobs_csv.read_spans(folder / "spans.csv"))
    others = (path for path in folder.glob("*.csv") if path.stem not in _OWN_TABLES)
    results._tables = {path.stem: read_bytes(path) for path in others}
    return results


def _jobs_file_in(folder: Path) -> Path:
    if folder.suffix == ".partial":
        raise InputError(f"{folder}: is the unfinished folder of a run that was killed; delete it.")
    files = sorted([*folder.glob("*jobs.csv"), *folder.glob("*jobs.csv.gz")])
    if len(files) == 1:
        return files[0]
    if files:
        names = ", ".join(file.name for file in files[:5])
        raise InputError(f"{folder}: holds several results ({names}); name the files to read.")
    raise InputError(
        f"{folder}: holds no jobs.csv; give the folder of one run, or Batsim's jobs.csv."
    )


def _note_overlap(results: Results, file: jobs_csv.ResultFile, *, allowed: bool) -> None:
    if (place := jobs_csv.first_overlap(file)) is None:
        return
    if not allowed:
        raise InputError(f"{place}; if the jobs shared nodes on purpose, add --allow-overlap.")
    results.warnings.append(
        f"Jobs share nodes, first in {place.replace(str(file.path), file.path.name)}. A node "
        "counts once in the utilization, and is divided equally among the jobs on it."
    )
    results.shares_evenly = True
    ran = schedule_of(results.attempts[~results.attempts["best_effort"]])
    means, _ = share_evenly(ran, [each.nodes for each in results.holdings])
    _weigh(results, [(mean, mean) for mean in means])


def _weigh(results: Results, weights: Sequence[tuple[float, float]]) -> None:
    """Give each normal attempt its `Weights`, and each job those of its last attempt."""
    attempts, jobs, key = results.attempts, results.jobs, ["workload_name", "job_id"]
    normal = attempts.index[~attempts["best_effort"]]
    found = pd.DataFrame(list(weights), normal, list(WEIGHTS), dtype=float)
    attempts[list(WEIGHTS)] = found.reindex(attempts.index)
    if len(normal) != jobs["starting_time"].count() or "success" not in attempts:
        last = attempts.loc[normal].drop_duplicates(key, keep="last")
        found = jobs[key].merge(last[[*key, *WEIGHTS]], on=key, how="left")
    jobs[list(WEIGHTS)] = found[list(WEIGHTS)].reindex(jobs.index)
    del results.holdings  # which were made without


def _frame(file: jobs_csv.ResultFile) -> pd.DataFrame:
    frame = pd.DataFrame(file.columns)
    for name, cells in file.columns.items():
        if name in (*_TEXT, "final_state", "kind", "reason", "metadata", ALLOWED):
            frame[name] = frame[name].astype(str)
        elif cells and isinstance(cells[0], str):
            try:
                frame[name] = pd.to_numeric(frame[name])
            except ValueError:
                continue  # a feature's column of words
    return frame


def _with_durations(frame: pd.DataFrame) -> pd.DataFrame:
    seconds = frame["finish_time"] - frame["starting_time"]
    response = frame["finish_time"] - frame["submission_time"]
    return frame.assign(
        execution_time=seconds,
        waiting_time=frame["starting_time"] - frame["submission_time"],
        turnaround_time=response,
        stretch=response / seconds.where(seconds > 0),
    )


def _attempts_of(jobs: pd.DataFrame) -> "pd.Series[float]":
    return pd.to_numeric(jobs.get("attempts", pd.Series()), errors="coerce").astype(float)


def _single_attempts(jobs: pd.DataFrame) -> pd.DataFrame:
    return jobs[jobs["starting_time"].notna()].assign(attempt=1, reason="", best_effort=False)


def _with_their_jobs(file: jobs_csv.ResultFile, jobs: pd.DataFrame) -> pd.DataFrame:
    key = ["workload_name", "job_id"]
    amounts = [name for name in AMOUNTS if name in jobs]
    owners = jobs[[*key, "user", "submission_time", *amounts]].drop_duplicates(key)
    attempts = _frame(file).astype({"best_effort": bool}).merge(owners, on=key, how="left")
    found = (~attempts["best_effort"]).sum()
    if "attempts" in jobs and found != (expected := _attempts_of(jobs).sum()):
        raise InputError(
            f"{file.path}, line {max(file.lines, default=1)}: ends after {found} attempts of "
            f"jobs, but jobs.csv counts {expected:.0f}; copy the folder again."
        )
    if (continued := attempts["final_state"] == State.CONTINUED.value).any():
        goes_on = continued.groupby([attempts[name] for name in key]).shift(fill_value=False)
        attempts["course_start"] = attempts["starting_time"].mask(goes_on).ffill()
    return attempts.fillna({"user": "", "submission_time": attempts["starting_time"]})


def _distinct_names(runs: list[Results]) -> list[str]:
    """Runs of one name take their parent folder's too, and failing that a number."""
    uses = Counter(run.name for run in runs)
    names = [
        f"{run.path.resolve().parent.name}/{run.name}"
        if uses[run.name] > 1 and run.path
        else run.name
        for run in runs
    ]
    uses = Counter(names)
    return [f"{name} ({at})" if uses[name] > 1 else name for at, name in enumerate(names, 1)]


def _renamed(run: Results, name: str) -> Results:
    twin = copy(run)
    twin.name = name
    return twin
