"""`explain`: why a job waited, from a run's files or from a replay with a witness beside it."""

from contextlib import suppress
from dataclasses import dataclass
from math import isnan
from pathlib import Path
from typing import Any, Literal, overload

from noctule.batsim.foreign import ForeignScheduler
from noctule.formats.jobs_csv import read_attempts, read_jobs, read_spans
from noctule.formats.run_documents import read_manifest, read_summary
from noctule.formats.run_folder import MANIFEST
from noctule.formats.shares import allowed_nodes, read_pools, read_shares
from noctule.metrics.courses import course_of
from noctule.metrics.verdict import Sharing, Verdict, wait_verdict
from noctule.model.choices import suggestion
from noctule.model.errors import InputError
from noctule.model.job import spec_of
from noctule.plugin.settings import as_stored
from noctule.simulation.request import make_request
from noctule.simulation.simulation import Simulation
from noctule.simulation.stored import read_stored_run
from noctule.simulation.witness import Moment, StoryTold, Witness

_SAME_START = 0.01
"""Seconds. A run on Batsim has its latencies."""


@dataclass
class Story:
    """`wait` runs to the start of the last attempt, and is None for a rejected job."""

    job: str
    size: int
    limit: float
    submit: float
    wait: float | None
    moments: list[Moment]


@overload
def explain(run: str | Path, job: str | int, *, replay: Literal[False] = False) -> Verdict: ...
@overload
def explain(run: str | Path, job: str | int, *, replay: Literal[True]) -> Story: ...
def explain(run: str | Path, job: str | int, *, replay: bool = False) -> Verdict | Story:
    """Tell why a job of a stored run waited. With several workloads, name it as in `w1!7`.

    The answer comes from the folder's tables. With `replay`, the run is made again, which runs
    the code that its manifest names, and the answer is the job's whole story.
    """
    folder = Path(run)
    if not (folder / MANIFEST).is_file():
        raise InputError(f"{folder}: holds no {MANIFEST}; give the folder of one run.")
    read_manifest(folder)  # refuses a format that it does not know
    jobs = (file := read_jobs(folder / "jobs.csv")).columns
    row = _find(folder, jobs, str(job))
    if replay:
        return _replay(
            folder, *(jobs[n][row] for n in ("job_id", "workload_name", "starting_time"))
        )
    summary, attempts, spans = read_summary(folder), folder / "attempts.csv", folder / "spans.csv"
    if len(jobs["job_id"]) != summary["jobs"]:
        raise InputError(
            f"{folder}: jobs.csv has {len(jobs['job_id']):,} jobs, and summary.json counts "
            f"{summary['jobs']:,}; copy the folder again."
        )
    kinds, amounts = read_shares(folder, file, summary["nodes"])
    return wait_verdict(
        jobs,
        row,
        summary["nodes"],
        attempts=read_attempts(attempts).columns if attempts.is_file() else None,
        spans=read_spans(spans).columns if spans.is_file() else None,
        sharing=Sharing(kinds, amounts, allowed_nodes(kinds, jobs, row)) if kinds else None,
        pools=read_pools(folder, file),
    )


def _replay(folder: Path, job_id: str, workload: str, recorded_start: float) -> Story:
    stored = read_stored_run(folder)
    for path, what in stored.changed_inputs().items():
        raise InputError(f"{path}: {what} since the run; put it back, or run it again first.")
    settings = stored.settings
    if stored.backend == "serve":
        settings |= {"timeout": None}
    witness = Witness(job_id, workload)
    with as_stored(), suppress(StoryTold):
        if isinstance(make_request(settings).policy, ForeignScheduler):
            raise InputError(
                f"{folder}: its pybatsim scheduler keeps a queue of its own, which cannot be "
                "explained; write it as a noctule.Policy."
            )
        agents = [*(settings.pop("agents", None) or ()), witness]
        with Simulation(agents=agents, **settings) as simulation:
            simulation.finish()

    seen = witness.job
    start = course_of(seen).start if seen and seen.attempts else None
    if start is None or isnan(recorded_start):
        is_same = start is None and isnan(recorded_start)
    else:
        is_same = abs(start - recorded_start) <= _SAME_START
    if seen is None or not is_same:
        raise InputError(
            f"{folder}: the replay does not start job {job_id} when the run did, so it cannot "
            "explain it; `noctule rerun` tells what has changed. A policy must draw its random "
            "numbers from cluster.seed."
        )
    wait = None if start is None else start - seen.submit
    return Story(job_id, seen.size, spec_of(seen).walltime, seen.submit, wait, witness.moments)


def _find(folder: Path, jobs: dict[str, list[Any]], name: str) -> int:
    """The job's row."""
    ids, workloads = jobs["job_id"], jobs["workload_name"]
    found = [row for row, job in enumerate(ids) if name in (job, f"{workloads[row]}!{job}")]
    if not found:
        near = suggestion(name, ids[:10_000])
        raise InputError(f"{folder}: has no job {name!r}; take an id from its jobs.csv.{near}")
    if len(found) > 1:
        names = " or ".join(f"{workloads[row]}!{ids[row]}" for row in found)
        raise InputError(f"{folder}: several workloads have a job {name!r}; write {names}.")
    return found[0]
