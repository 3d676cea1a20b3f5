"""The CSV files that Batsim 4 leaves behind, with its columns, its definitions and its digits."""

import csv
import json
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack
from dataclasses import dataclass, field
from math import inf
from pathlib import Path
from typing import NamedTuple

from noctule.formats.files import as_text_cell
from noctule.formats.writing import check_file, whole_file
from noctule.model.errors import InputError
from noctule.model.job import State
from noctule.model.nodeset import NodeSet

VERSION = "4.2.1+noctule"
"""The Batsim that is imitated, marked so that no result passes for one of its own."""
HOST_STATES = ("sleeping", "switching_on", "switching_off", "idle", "computing", "unavailable")

_INSTANT = 1e-5
"""The execution time that Batsim shows for a job that took none, to keep its stretch finite."""
_HEADERS = {
    "jobs": "job_id,workload_name,profile,submission_time,requested_number_of_resources,"
    "requested_time,success,final_state,starting_time,execution_time,finish_time,waiting_time,"
    "turnaround_time,stretch,allocated_resources,consumed_energy,metadata",
    "machine_states": "time," + ",".join(f"nb_{state}" for state in HOST_STATES[:-1]),
    "consumed_energy": "time,energy,event_type,wattmin,epower",
    "pstate_changes": "time,machine_id,new_pstate",
}
_SIGNATURES = {name: f"{header}\n".encode() for name, header in _HEADERS.items()}
_SIGNATURES["schedule"] = rb"batsim_version,.*\n[\d.]+\+noctule,"
"""Only this file tells our results from those of a real Batsim."""


class JobRow(NamedTuple):
    """A job that has ended, or was rejected and then has no nodes."""

    id: str
    workload: str
    profile: str
    submit: float
    size: int
    walltime: float
    state: State
    metadata: str = ""
    start: float = 0.0
    end: float = 0.0
    nodes: NodeSet | None = None
    energy: float | None = None


@dataclass(slots=True)
class Outputs:
    """What goes into the files. A table that is None is not written."""

    jobs: list[JobRow] = field(default_factory=list)
    machine_states: list[tuple[float, ...]] | None = None
    """A time, then the number of hosts in each of `HOST_STATES`."""
    consumed_energy: list[tuple[float, float, str, float]] | None = None
    """A time, the joules so far, the cause, and the watts at the least load."""
    pstate_changes: list[tuple[float, NodeSet, int]] | None = None
    hosts: int = 0
    seconds_in_state: Mapping[str, float] = field(default_factory=dict)
    consumed_joules: float = 0.0
    grouped_switches: int = 0
    machine_switches: int = 0
    scheduling_time: float = 0.0
    simulation_time: float = 0.0


def clear_outputs(prefix: str) -> None:
    """Make sure that the files can be written, and that none of an earlier run mixes with them."""
    paths = {name: Path(f"{prefix}_{name}.csv") for name in _SIGNATURES}
    for name, path in paths.items():
        check_file(path, _SIGNATURES[name], overwrite=True)
    try:
        for path in paths.values():
            path.unlink(missing_ok=True)
    except OSError as error:
        raise InputError(
            f"{error.filename}: cannot be written ({error.strerror}); choose another --export."
        ) from None
    _write(prefix, {"jobs": [_HEADERS["jobs"]]})
    paths["jobs"].unlink()


def write_outputs(outputs: Outputs, prefix: str, *, complete: bool) -> None:
    """Write `PREFIX_jobs.csv` and the others. Only a complete run gets `PREFIX_schedule.csv`."""
    tables: dict[str, Iterable[str]] = {"jobs": map(_job_line, outputs.jobs)}
    if (states := outputs.machine_states) is not None:
        tables["machine_states"] = ("%g,%d,%d,%d,%d,%d" % row[:-1] for row in states)  # noqa: UP031
    if outputs.consumed_energy is not None:
        tables["consumed_energy"] = _energy_lines(outputs.consumed_energy)
    if (changes := outputs.pstate_changes) is not None:
        tables["pstate_changes"] = (f"{time:g},{nodes},{new}" for time, nodes, new in changes)
    tables = {name: [_HEADERS[name], *lines] for name, lines in tables.items()}
    if complete:
        figures = dict(sorted(_schedule(outputs).items()))
        cells = (f"{x:f}" if isinstance(x, float) else str(x) for x in figures.values())
        tables["schedule"] = [",".join(figures), ",".join(cells)]
    _write(prefix, tables)


def read_outputs(files: Mapping[str, bytes], prefix: str) -> Outputs:
    """The jobs and the energy, from the files of a run that Batsim 4 or 5 has just finished."""
    if totals := files.get(f"{prefix}_schedule.json"):
        figures = json.loads(totals)
    else:
        figures = next(csv.DictReader(files[f"{prefix}_schedule.csv"].decode().splitlines()))
    rows = csv.DictReader(files[f"{prefix}_jobs.csv"].decode().splitlines())
    return Outputs(list(map(_job_row, rows)), consumed_joules=float(figures["consumed_joules"]))


def _job_row(cells: Mapping[str, str]) -> JobRow:
    limit, energy = float(cells["requested_time"]), float(cells["consumed_energy"] or -1)
    return JobRow(
        cells["job_id"],
        cells["workload_name"],
        cells["profile"],
        float(cells["submission_time"]),
        int(cells["requested_number_of_resources"]),
        limit if limit > 0 else inf,
        State(cells["final_state"]),
        cells.get("metadata", ""),
        float(cells["starting_time"] or 0),
        float(cells["finish_time"] or 0),
        NodeSet(cells["allocated_resources"]) or None,
        energy if energy >= 0 else None,
    )


def _write(prefix: str, tables: Mapping[str, Iterable[str]]) -> None:
    """No file takes its name before all are written, and then they do so in the order given."""
    with ExitStack() as files:
        for name in reversed(list(tables)):
            path = Path(f"{prefix}_{name}.csv")
            draft = files.enter_context(whole_file(path, _SIGNATURES[name], overwrite=True))
            draft.write_text("\n".join([*tables[name], ""]), encoding="utf-8")


def _times(job: JobRow) -> tuple[float, float, float, float, float]:
    """Execution, finish, waiting, turnaround and stretch."""
    execution = job.end - job.start or _INSTANT
    waiting = job.start - job.submit
    turnaround = waiting + execution
    return execution, job.start + execution, waiting, turnaround, turnaround / execution


def _job_line(job: JobRow) -> str:
    limit = -1 if job.walltime == inf else job.walltime
    execution = "," * 7
    if job.nodes:
        times = ",".join([f"{time:f}" for time in (job.start, *_times(job))])
        execution = f"{times},{job.nodes},{-1 if job.energy is None else job.energy:f}"
    return (
        f"{_text(job.id)},{_text(job.workload)},{_text(job.profile)},{job.submit:f},{job.size},"
        f"{limit:f},{job.state is State.SUCCEEDED:d},{job.state},{execution},"
        f"{_text(job.metadata, quoted=True)}"
    )


def _text(text: str, *, quoted: bool = False) -> str:
    """Batsim always quotes the metadata and nothing else, which `csv.writer` cannot be told."""
    text = as_text_cell(text)
    if quoted or not set(text).isdisjoint(',"\r\n'):
        return '"' + text.replace('"', '""') + '"'
    return text


def _energy_lines(rows: list[tuple[float, float, str, float]]) -> Iterator[str]:
    before = joules_before = 0.0
    for time, joules, cause, wattmin in rows:
        power = f"{(joules - joules_before) / (time - before):f}" if time > before else "NA"
        yield f"{time:f},{joules:f},{cause},{wattmin:f},{power}"
        before, joules_before = time, joules


def _schedule(outputs: Outputs) -> dict[str, float | str]:
    jobs = outputs.jobs
    executed = [_times(job) for job in jobs if job.nodes]
    successes = sum(job.state is State.SUCCEEDED for job in jobs)
    count = len(jobs) or 1  # Batsim's means count the rejected jobs too
    figures: dict[str, float | str] = {
        "batsim_version": VERSION,
        "consumed_joules": outputs.consumed_joules,
        "makespan": max((times[1] for times in executed), default=0.0),
        "nb_computing_machines": outputs.hosts,
        "nb_grouped_switches": outputs.grouped_switches,
        "nb_jobs": len(jobs),
        "nb_jobs_finished": len(executed),
        "nb_jobs_killed": len(executed) - successes,
        "nb_jobs_rejected": len(jobs) - len(executed),
        "nb_jobs_success": successes,
        "nb_machine_switches": outputs.machine_switches,
        "scheduling_time": outputs.scheduling_time,
        "simulation_time": outputs.simulation_time,
        "success_rate": successes / count,
    }
    for column, name in enumerate(("waiting_time", "turnaround_time", "slowdown"), 2):
        values = [times[column] for times in executed]
        figures[f"max_{name}"] = max(values, default=0.0)
        figures[f"mean_{name}"] = sum(values) / count
    return figures | {f"time_{state}": outputs.seconds_in_state[state] for state in HOST_STATES}
