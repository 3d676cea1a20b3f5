"""Reading `Results` from a run, its folder, or a `jobs.csv` of Batsim."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from copy import copy
from os import PathLike
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Protocol, TypeAlias

import pandas as pd

from noctule.charts.results import JOB_KEY, TEXT_COLUMNS, Results, with_durations
from noctule.formats import jobs_csv
from noctule.formats.files import read_bytes
from noctule.formats.run_documents import read_manifest, read_summary
from noctule.formats.shares import read_shares
from noctule.metrics.even_shares import share_evenly
from noctule.metrics.labels import METRICS
from noctule.metrics.own import remember
from noctule.metrics.schedule import schedule_of
from noctule.model.errors import InputError
from noctule.model.job import State
from noctule.model.record import ALLOWED, AMOUNTS, WEIGHTS

_OWN_TABLES = ("jobs", "attempts", "spans")


class Saveable(Protocol):
    """The run that `simulate` returns."""

    def save(self, out: Path, /) -> object: ...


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


def _load_file(path: Path, nodes: int | None) -> Results:
    file = jobs_csv.read_jobs(path)
    jobs = with_durations(_frame(file))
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
    jobs = with_durations(_frame(file))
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
    ran = schedule_of(results.normal_attempts)
    means, _ = share_evenly(ran, [each.nodes for each in results.holdings])
    _weigh(results, [(mean, mean) for mean in means])


def _weigh(results: Results, weights: Sequence[tuple[float, float]]) -> None:
    """Give each normal attempt its `Weights`, and each job those of its last attempt."""
    attempts, jobs = results.attempts, results.jobs
    normal = attempts.index[~attempts["best_effort"]]
    found = pd.DataFrame(list(weights), normal, list(WEIGHTS), dtype=float)
    attempts[list(WEIGHTS)] = found.reindex(attempts.index)
    if len(normal) != jobs["starting_time"].count() or "success" not in attempts:
        last = attempts.loc[normal].drop_duplicates(JOB_KEY, keep="last")
        found = jobs[JOB_KEY].merge(last[[*JOB_KEY, *WEIGHTS]], on=JOB_KEY, how="left")
    jobs[list(WEIGHTS)] = found[list(WEIGHTS)].reindex(jobs.index)
    del results.holdings  # which were made without


def _frame(file: jobs_csv.ResultFile) -> pd.DataFrame:
    frame = pd.DataFrame(file.columns)
    for name, cells in file.columns.items():
        if name in (*TEXT_COLUMNS, "final_state", "kind", "reason", "metadata", ALLOWED):
            frame[name] = frame[name].astype(str)
        elif cells and isinstance(cells[0], str):
            try:
                frame[name] = pd.to_numeric(frame[name])
            except ValueError:
                continue  # a feature's column of words
    return frame


def _attempts_of(jobs: pd.DataFrame) -> "pd.Series[float]":
    return pd.to_numeric(jobs.get("attempts", pd.Series()), errors="coerce").astype(float)


def _single_attempts(jobs: pd.DataFrame) -> pd.DataFrame:
    return jobs[jobs["starting_time"].notna()].assign(attempt=1, reason="", best_effort=False)


def _with_their_jobs(file: jobs_csv.ResultFile, jobs: pd.DataFrame) -> pd.DataFrame:
    amounts = [name for name in AMOUNTS if name in jobs]
    owners = jobs[[*JOB_KEY, "user", "submission_time", *amounts]].drop_duplicates(JOB_KEY)
    attempts = _frame(file).astype({"best_effort": bool}).merge(owners, on=JOB_KEY, how="left")
    found = (~attempts["best_effort"]).sum()
    if "attempts" in jobs and found != (expected := _attempts_of(jobs).sum()):
        raise InputError(
            f"{file.path}, line {max(file.lines, default=1)}: ends after {found} attempts of "
            f"jobs, but jobs.csv counts {expected:.0f}; copy the folder again."
        )
    if (continued := attempts["final_state"] == State.CONTINUED.value).any():
        goes_on = continued.groupby([attempts[name] for name in JOB_KEY]).shift(fill_value=False)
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
