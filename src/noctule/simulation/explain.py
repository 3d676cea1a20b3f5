"""`explain`: replay a run with a witness beside one job."""

from contextlib import suppress
from dataclasses import dataclass
from math import isnan
from pathlib import Path

from noctule.agents.witness import Moment, StoryTold, Witness
from noctule.formats.jobs_csv import read_jobs
from noctule.model.choices import suggestion
from noctule.model.errors import InputError
from noctule.model.job import spec_of
from noctule.simulation.assembly import Stage
from noctule.simulation.foreign import ForeignScheduler
from noctule.simulation.request import make_request
from noctule.simulation.simulate import execute, make_dispatcher, prepare, rare_collections
from noctule.simulation.stored import read_stored_run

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


def explain(run: str | Path, job: str | int) -> Story:
    """Tell why a job of a stored run waited. With several workloads, name it as in `w1!7`."""
    folder = Path(run)
    stored = read_stored_run(folder)
    job_id, workload, recorded_start = _find(folder, str(job))
    for path, what in stored.changed_inputs().items():
        raise InputError(f"{path}: {what} since the run; put it back, or run it again first.")
    settings = stored.settings
    if stored.backend == "serve":
        settings |= {"timeout": None}
    with rare_collections(), suppress(StoryTold):
        request = make_request(settings)
        if isinstance(request.policy, ForeignScheduler):
            raise InputError(
                f"{folder}: its pybatsim scheduler keeps a queue of its own, which cannot be "
                "explained; write it as a noctule.Policy."
            )
        assembly, machine, storage = prepare(request)
        witness = assembly.add(Stage.OBSERVERS, Witness(assembly.policy, job_id, workload))
        execute(assembly, machine, storage, make_dispatcher(assembly, None))

    seen = witness.job
    start = seen.attempts[-1].start if seen and seen.attempts else None
    if start is None or isnan(recorded_start):
        is_same = start is None and isnan(recorded_start)
    else:
        is_same = abs(start - recorded_start) <= _SAME_START
    if seen is None or not is_same:
        raise InputError(
            f"{folder}: the replay does not start job {job} when the run did, so it cannot explain "
            "it; `noctule rerun` tells what has changed. A policy must draw its random numbers "
            "from cluster.seed."
        )
    wait = None if start is None else start - seen.submit
    return Story(job_id, seen.size, spec_of(seen).walltime, seen.submit, wait, witness.moments)


def _find(folder: Path, name: str) -> tuple[str, str, float]:
    """The job's id, its workload and its start."""
    columns = read_jobs(folder / "jobs.csv").columns
    ids, workloads, starts = (columns[n] for n in ("job_id", "workload_name", "starting_time"))
    rows = list(zip(ids, workloads, starts, strict=True))
    found = [row for row in rows if name in (row[0], f"{row[1]}!{row[0]}")]
    if not found:
        near = suggestion(name, ids[:10_000])
        raise InputError(f"{folder}: has no job {name!r}; take an id from its jobs.csv.{near}")
    if len(found) > 1:
        names = " or ".join(f"{workload}!{job_id}" for job_id, workload, _ in found)
        raise InputError(f"{folder}: several workloads have a job {name!r}; write {names}.")
    return found[0]
