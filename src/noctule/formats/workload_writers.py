"""Writing a workload as SWF, CSV, `sacct` output or Batsim JSON, and saying what that loses."""

import gzip
import json
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from math import inf
from pathlib import Path

from noctule.formats import swf, written_facts
from noctule.formats.batsim_workload import SIGNATURE, write_batsim_workload
from noctule.formats.extra_columns import is_kept
from noctule.formats.job_tables import LOST, could_be_serial_dates
from noctule.formats.swf import LOCAL_CLOCK, NAMED
from noctule.formats.workload_files import suffix_of
from noctule.formats.writing import whole_file, write_csv
from noctule.model.calendar import Calendar, TimeZone
from noctule.model.choices import choose_name
from noctule.model.errors import InputError
from noctule.model.profiles import Delay
from noctule.model.units import format_slurm
from noctule.model.unsimulated import lost_facts
from noctule.model.workload import NO_TIES, JobSpec, Workload

FORMATS = {"swf": ".swf", "csv": ".csv", "sacct": ".sacct", "batsim4": ".json", "batsim5": None}
"""Name -> the suffix that chooses it."""
SIGNATURES = {
    "swf": rb"; Version: 2\.2\n; Conversion: Noctule\n",
    "csv": rb"job_id,submit( \(s\))?,nodes,runtime,walltime,wait,"
    rb"user,account,partition,application[,\n]",
    "sacct": rb"JobID\|Submit\|(Start\|)?Elapsed\|Timelimit\|NNodes\|"
    rb"User\|Account\|Partition\|JobName[|\n]",
    "batsim4": SIGNATURE,
    "batsim5": SIGNATURE,
}
"""How a file of ours starts, and so may be replaced."""
_LABELS = ("user", "account", "partition", "application")
_NUMBER = re.compile(r"[1-9]\d{0,8}", re.ASCII)
_BREAKS_A_FIELD = re.compile(r"[|\r\n]")


def choose_format(path: Path, to: str | None) -> str:
    if to is not None:
        return choose_name("format", to, FORMATS)
    for name, suffix in FORMATS.items():
        if suffix == suffix_of(path):
            return name
    raise InputError(
        f"{path}: its name does not tell the format; end it with "
        f"{', '.join(filter(None, FORMATS.values()))}, or add --to {'|'.join(FORMATS)}."
    )


def write_workload(
    workload: Workload, path: str | Path, to: str | None = None, *, overwrite: bool = False
) -> list[str]:
    """Write a file, whole or not at all, and give a sentence for each thing that it cannot hold.

    Args:
        path: Its suffix chooses the format, and a further `.gz` compresses it.
        to: `swf`, `csv`, `sacct`, `batsim4` or `batsim5`, whatever the suffix.
    """
    path, jobs = Path(path), workload.jobs
    to = choose_format(path, to)
    if len({job.id for job in jobs}) < len(jobs):
        [(repeated, _)] = Counter(job.id for job in jobs).most_common(1)
        raise InputError(f"{workload.name}: several jobs have the id {repeated!r}; rename them.")
    if to.startswith("batsim"):
        write_batsim_workload(workload, path, int(to[-1]), overwrite=overwrite)
        unsized = "The size of the machine is unknown, so nb_res is the largest job; give --nodes."
        return [] if workload.nodes else [unsized]
    if job := next((job for job in jobs if job.runtime is None), None):
        raise InputError(
            f"{workload.name}: the run time of job {job.id} depends on the platform, and {to} "
            "holds only run times; write Batsim JSON, or run it and convert the run's jobs.csv."
        )
    losses = written_facts.losses(jobs, to)
    lost = ", ".join(dict.fromkeys([*lost_facts(workload), *losses]))
    with whole_file(path, SIGNATURES[to], overwrite=overwrite) as draft:
        if to == "csv":
            submit = "submit (s)" if could_be_serial_dates(jobs) else "submit"
            columns = ["job_id", submit, "nodes", "runtime", "walltime", "wait", *_LABELS]
            more = written_facts.csv_columns(jobs, columns)
            more |= {LOST: [lost] * len(jobs)} if lost else {}
            rows = zip(map(_csv_row, jobs), *more.values(), strict=True)
            write_csv(draft, [*columns, *more], ((*row, *cells) for row, *cells in rows))
        else:
            with draft.open("w", encoding="utf-8", newline="") as file:
                file.writelines((_swf_lines if to == "swf" else _sacct_lines)(workload, lost))
        if path.suffix.lower() == ".gz":
            draft.write_bytes(gzip.compress(draft.read_bytes(), 6, mtime=0))
    return list(_losses(workload, to, losses))


def _losses(workload: Workload, to: str, facts: Counter[str]) -> Iterator[str]:
    jobs = workload.jobs
    delays = [(job.profile, job) for job in jobs if isinstance(job.profile, Delay)]
    counts = {
        **{f"lose their {fact}, as the file will tell every run": n for fact, n in facts.items()},
        "have further fields, which are left out": sum(
            to == "swf" or not all(map(is_kept, job.extra)) for job in jobs if job.extra
        ),
        "have recorded nodes, which are left out": sum(
            to == "swf" for job in jobs if job.recorded_nodes
        ),
        "have a return code, which is left out": sum(delay.ret != 0 for delay, _ in delays),
        "take no time, and will be dropped on reading": sum(not d.seconds for d, _ in delays),
        "have a delay equal to their limit: Batsim kills them, but in a log they succeed": sum(
            type(delay) is Delay and delay.seconds == job.walltime for delay, job in delays
        ),
    }
    if to == "sacct":
        unknown = sum(job.recorded_wait is None for job in jobs)
        counts["have no recorded wait, and start as they are submitted"] = unknown % (
            len(jobs) or 1
        )
        counts["have times that were rounded to seconds"] = sum(
            any(time % 1 > 0 for time in (j.submit, d.seconds, j.walltime, j.recorded_wait or 0))
            for d, j in delays
        )
        counts["have a character in an id or a name that was replaced by _"] = sum(
            "." in j.id or any(_BREAKS_A_FIELD.search(getattr(j, name) or "") for name in NAMED)
            for j in jobs
        )
    yield from (f"{n:,} of {len(jobs):,} jobs {what}." for what, n in counts.items() if n)
    if to != "swf" and workload.nodes:
        yield f"The file cannot hold the machine's size: run it with --nodes {workload.nodes}."


def _plain(seconds: float | None) -> float | None:
    """A time as it is best written: whole if it is whole, and None if it is endless."""
    if seconds is None or seconds == inf:
        return None
    return int(seconds) if seconds % 1 == 0 else seconds


def _csv_row(job: JobSpec) -> tuple[object, ...]:
    times = map(_plain, (job.runtime, job.walltime, job.recorded_wait))
    labels = (getattr(job, name) for name in _LABELS)
    return job.id, _plain(job.submit), job.size, *times, *labels


def _swf_lines(workload: Workload, lost: str) -> Iterator[str]:
    """A node is written as a processor. Names get numbers, which header comments explain."""
    jobs = workload.jobs
    numbers = {field: _numbered(getattr(job, field) for job in jobs) for field in NAMED}
    yield "; Version: 2.2\n"
    yield "; Conversion: Noctule\n"
    if lost:
        yield f"{swf.LOST}{lost}\n"
    yield f"; MaxJobs: {len(jobs)}\n; MaxRecords: {len(jobs)}\n"
    if workload.nodes:
        yield f"; MaxNodes: {workload.nodes}\n; MaxProcs: {workload.nodes}\n"
    if calendar := workload.calendar:
        offset, zone, _ = calendar.zone or TimeZone(0, LOCAL_CLOCK)
        yield f"; UnixStartTime: {round(calendar.unix_time)}\n; TimeZone: {round(offset)}\n"
        if zone:
            yield f"; TimeZoneString: {zone}\n"
    for field, by_name in numbers.items():
        for name, number in by_name.items():
            if name is not None and name != str(number):
                yield f"; Name: {field} {number} {json.dumps(name)}\n"
    ids, users, accounts, applications, partitions = numbers.values()
    for job in jobs:
        ties, parent = job.ties or NO_TIES, written_facts.swf_parent(job, ids)
        waited = job.recorded_wait
        if waited is not None:  # SWF counts it from the submission
            waited += ties.eligible + ties.recorded_hold
        submit, wait, runtime = map(_swf_time, (job.submit, waited, job.runtime))
        memory = _plain(job.needs.memory / 1024) if job.needs and job.needs.memory else -1
        yield (
            f"{ids[job.id]} {submit} {wait} {runtime} "
            f"{job.size} -1 -1 {job.size} {_swf_time(job.walltime)} {memory} -1 "
            f"{users[job.user]} {accounts[job.account]} {applications[job.application]} -1 "
            f"{partitions[job.partition]} {ids[parent]} "
            f"{_swf_time(ties.think_time) if parent else -1}\n"
        )


def _numbered(names: Iterable[str | None]) -> dict[str | None, int]:
    """Names that are numbers keep them, and the others take the next free ones."""
    distinct = [name for name in dict.fromkeys(names) if name is not None]
    numbers: dict[str | None, int] = {n: int(n) for n in distinct if _NUMBER.fullmatch(n)}
    words = [name for name in distinct if name not in numbers]
    numbers |= {name: n for n, name in enumerate(words, max(numbers.values(), default=0) + 1)}
    return numbers | {None: -1}


def _swf_time(seconds: float | None) -> float:
    value = _plain(seconds)
    return -1 if value is None else value


def _sacct_lines(workload: Workload, lost: str) -> Iterator[str]:
    """Slurm has no word for an unknown start, so a workload with no waits has no such column."""
    jobs = workload.jobs
    waits = any(job.recorded_wait is not None for job in jobs)
    calendar = Calendar(round(workload.start_epoch or 0), workload.time_zone)
    names = ["JobID", "Submit", *["Start"] * waits, "Elapsed", "Timelimit", "NNodes"]
    names += ["User", "Account", "Partition", "JobName"]
    more = written_facts.sacct_columns(jobs, names)
    more |= {LOST: [lost] * len(jobs)} if lost else {}
    # A constraint keeps its pipes. It comes last and after a date, so that they read one way.
    constrained = any(job.needs and job.needs.constraint for job in jobs)
    held = constrained or any(job.ties for job in jobs)
    names += [_BREAKS_A_FIELD.sub("_", name) for name in more]
    yield "|".join(names + ["Eligible"] * held + ["Constraints"] * constrained) + "\n"
    for at, job in enumerate(jobs):
        submit, ties = round(job.submit), job.ties or NO_TIES
        eligible = submit + round(ties.eligible + ties.recorded_hold)
        moments = [submit, eligible + round(job.recorded_wait or 0)][: 1 + waits]
        cells = [
            job.id.replace(".", "_"),  # a point would make it a step
            *(calendar.date(moment).isoformat() for moment in moments),
            *map(_slurm_time, (job.runtime or 0, job.walltime)),
            str(job.size),
            *(getattr(job, name) or "" for name in _LABELS),
            *("" if column[at] is None else str(column[at]) for column in more.values()),
            *([calendar.date(eligible).isoformat()] if held else []),
        ]
        cells = [_BREAKS_A_FIELD.sub("_", cell) for cell in cells]
        constraint = "".join(((job.needs and job.needs.constraint) or "").split())
        yield "|".join(cells + [constraint] * constrained) + "\n"


def _slurm_time(seconds: float) -> str:
    return "UNLIMITED" if seconds == inf else format_slurm(max(round(seconds), seconds > 0))
