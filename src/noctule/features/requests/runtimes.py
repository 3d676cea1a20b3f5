"""What is known of an application's past runs: their times, their tasks, or their memory."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import islice, pairwise
from pathlib import Path

from noctule.formats.files import read_text
from noctule.formats.sacct import is_sacct
from noctule.formats.swf import is_swf
from noctule.formats.tables import InputTable, Row, read_table
from noctule.formats.workload_files import is_accounting, read_jobs, suffix_of
from noctule.model.choices import suggestion
from noctule.model.errors import InputError
from noctule.model.profiles import Delay
from noctule.model.units import YEAR, parse_bytes, parse_duration
from noctule.model.workload import Workload

MAX_RUNS_BYTES = 64 * 2**20
LONGEST_RUN = 100 * YEAR

_UNITS = ["seconds", "minutes", "hours", "days", "s", "sec", "secs", "min", "mins", "h", "hrs"]
_RUNTIME = ["elapsed", "elapsedraw", "duration", "makespan", "execution time", "elapsed time"]
_RUNTIME += ["wallclock", "walltime", "runtimes", "durations", "length", "time", "times", *_UNITS]
_MEMORY = [
    name + unit
    for name in ("peak memory", "memory", "mem", "peak", "rss", "maxrss")
    for unit in ("", "bytes", "kb", "mb", "gb", "kib", "mib", "gib")
]
_OPTIONAL = {
    "user": ["username", "user id", "uid"],
    "job name": ["application", "app", "name"],
    "job id": ["jobidraw"],
    "state": ["status", "final state"],
    "run": ["run id"],
    "task": ["task id"],
    "memory": _MEMORY,
}
_FINISHED = {"", "COMPLETED", "COMPLETED_SUCCESSFULLY", "CD", "DONE", "OK", "SUCCESS", "FINISHED"}
_TIMED_OUT = {"TIMEOUT", "TO", "COMPLETED_WALLTIME_REACHED"}


@dataclass
class PastRuns:
    """Run times in seconds, and an account of the rows that gave none.

    Attributes:
        tasks: Where the file has them, each run's tasks as (seconds, memory peak in GB).
        killed: The times of the runs that were stopped at their limit, and so needed more.
    """

    seconds: list[float] = field(default_factory=list)
    tasks: list[list[tuple[float, float]]] = field(default_factory=list)
    dropped: Counter[str] = field(default_factory=Counter)
    killed: list[float] = field(default_factory=list)
    owners: set[tuple[str, str]] = field(default_factory=set)
    """Each user and job name that the runs came from."""

    def add(self, seconds: float, owner: tuple[str, str], *, cut_short: bool = False) -> None:
        if not seconds:
            self.dropped["no run time"] += 1
            return
        (self.killed if cut_short else self.seconds).append(seconds)
        self.owners.add(owner)


@dataclass
class Selection:
    """The rows of one user, of one job name, or of both. Letter case counts, as in Slurm."""

    user: str | None = None
    job_name: str | None = None
    _seen: set[tuple[str, str]] = field(default_factory=set)

    def takes(self, owner: tuple[str, str]) -> bool:
        self._seen.add(owner)
        return self.user in (None, owner[0]) and self.job_name in (None, owner[1])

    def check(self, runs: PastRuns, path: str | Path) -> PastRuns:
        """The runs, or an error that says why there are none."""
        if runs.seconds or runs.killed:
            return runs
        options = ("user", self.user), ("job-name", self.job_name)
        for place, (option, wanted) in enumerate(options):
            known = sorted({owner[place] for owner in self._seen} - {""})
            if wanted is not None and wanted not in known:
                has = f"It has {', '.join(known[:10])}{' ...' * (len(known) > 10)}"
                raise InputError(
                    f"{path}: no row matches --{option} {wanted!r}.{suggestion(wanted, known)} "
                    + (has if known else f"It names none; leave --{option} out.")
                )
        why = "".join(f" ({count} left out: {reason})" for reason, count in runs.dropped.items())
        raise InputError(f"{path}: holds no finished run{why}; give one run time on each line.")


def read_run_times(path: str | Path, user: str | None = None) -> list[float]:
    """The seconds of past runs, from any file that `noctule advise walltime` reads.

    Those of the runs that were killed at their limit come last.
    """
    runs = read_runs(Path(path), Selection(user))
    return runs.seconds + runs.killed


def read_runs(
    path: Path, selection: Selection, unit: str | None = None, columns: Sequence[str] = ()
) -> PastRuns:
    """A list of run times, a table with a column of them, a table of each run's tasks, or a log.

    `unit` is that of bare numbers, where the header gives none. `columns` names those of a log.
    """
    named_log = bool(columns) or suffix_of(path) in (".swf", ".json")
    text = "" if named_log else read_text(path, MAX_RUNS_BYTES)
    top = text[:20_000].lower()
    accounting = is_accounting(read_text(path) if suffix_of(path) == ".json" else text)
    if not (named_log or accounting or is_swf(text) or (is_sacct(text, ()) and "submit" in top)):
        if re.match(r"\s*(?=(?:[^|\n]*\|){4}).*\d:\d\d:\d\d", top):
            raise InputError(
                f"{path}: seems to be sacct's output without its header; name its columns, as in "
                "--columns JobID,User,Submit,Elapsed,NNodes,State."
            )
        return _runs_in_table(path, text, selection, unit)
    if unit:
        raise InputError(f"{path}: a log has units of its own; leave out --unit.")
    swf = suffix_of(path) == ".swf" or is_swf(text)
    stated = swf or accounting or re.search(r"\bstat(e|us)\b", top + " ".join(columns).lower())
    log = read_jobs(path, columns, states=("completed", "timeout") if stated else ())
    return _runs_in_log(log, selection, path)


def _runs_in_table(path: Path, text: str, selection: Selection, unit: str | None) -> PastRuns:
    table = read_table(path, {"runtime": _RUNTIME}, _OPTIONAL, headerless=["runtime"], text=text)
    _refuse_hidden_columns(table)
    scale = _scale(table, "runtime", unit)
    runs = PastRuns()
    jobs: set[str] = set()
    timed_out: set[str] = set()
    tasks: dict[str, dict[str, tuple[float, float]]] = {}
    for row in table:
        state = row.text("state").upper().partition(" ")[0]
        job, _, step = row.text("job id").partition(".")
        is_step = step in ("batch", "extern", "interactive") or (step and job in jobs)
        jobs.add(row.text("job id"))  # a spreadsheet may write job 7 as 7.0, which is no step
        if is_step:
            runs.dropped["a step of a job"] += 1
            continue
        row.whole_text("job id")  # a cut one may be that of a step
        owner = row.whole_text("user"), row.whole_text("job name")
        if not selection.takes(owner):
            runs.dropped["another user or job name"] += 1
        elif state not in _FINISHED | _TIMED_OUT:
            runs.dropped[f"state {state[:40]}"] += 1
        elif "task" in table and "run" in table:
            own = tasks.setdefault(row.text("run"), {})
            if row.text("task") in own:
                raise row.error("task", "is repeated within its run; keep one row")
            memory = _gigabytes(row) if "memory" in table else 0.0
            own[row.text("task")] = (_seconds(row, "runtime", scale), memory)
            if state in _TIMED_OUT:
                timed_out.add(row.text("run"))
        else:
            runs.add(_seconds(row, "runtime", scale), owner, cut_short=state in _TIMED_OUT)
    for run in sorted(timed_out):
        runs.add(sum(seconds for seconds, _ in tasks.pop(run).values()), ("", ""), cut_short=True)
    _add_tasks(runs, tasks, table)
    return selection.check(runs, path)


def _runs_in_log(workload: Workload, selection: Selection, path: str | Path) -> PastRuns:
    """The run times in a workload. A job that reached its limit counts as cut short."""
    runs = PastRuns(dropped=workload.dropped.copy())
    for job in workload.jobs:
        owner = job.user or "", job.application or ""
        if not selection.takes(owner):
            runs.dropped["another user or job name"] += 1
        elif not isinstance(job.profile, Delay):
            runs.dropped["a run time that depends on the platform"] += 1
        elif job.profile.ret:
            runs.dropped["failed"] += 1
        else:
            runs.add(job.profile.seconds, owner, cut_short=job.profile.seconds >= job.walltime)
    return selection.check(runs, path)


def is_trace(path: Path) -> bool:
    return suffix_of(path) == ".mem"


def has_tasks(path: Path) -> bool:
    """Whether a file that tells of memory is a table of tasks, and not one run's trace."""
    top = read_text(path, MAX_RUNS_BYTES)[:20_000]
    return not is_trace(path) and re.search(r"(?i)\btask(?![a-z])", top) is not None


def read_trace(path: str | Path) -> tuple[list[float], list[float]]:
    """One run's samples: seconds, and memory in GB. Bare numbers in the file are s and kB."""
    time = {"time": ["t", "elapsed", "timestamp", *_UNITS]}
    text = read_text(path, MAX_RUNS_BYTES)
    table = read_table(path, time, {"memory": _MEMORY}, headerless=["time", "memory"], text=text)
    if "memory" not in table:
        raise InputError(f"{path}: has no memory column; write each sample as `time, memory`.")
    scale = _scale(table, "time", None)
    times: list[float] = []
    memory = []
    for row in table:
        times.append(_seconds(row, "time", scale))
        if len(times) > 1 and times[-1] <= times[-2]:
            raise row.error("time", "is not after the sample above; keep one run, in order")
        memory.append(_gigabytes(row))
    if len(times) < 2:
        raise InputError(f"{path}: a memory trace needs two samples or more, as `time, memory`.")
    return times, memory


def _refuse_hidden_columns(table: InputTable) -> None:
    """In a list, `100 200` or `1,4041` would pass for one number."""
    if len(table.header) > 1:
        return
    rows = list(islice(table, 10))
    pairs = [re.fullmatch(r"(\d{1,9}),\d+", row.text("runtime")) for row in rows]
    steps = {int(b[1]) - int(a[1]) for a, b in pairwise(pairs) if a and b}
    if len(rows) > 2 and all(pairs) and len(steps) == 1 and min(steps) > 0:
        raise rows[0].error(
            "runtime",
            "may be two columns; add a header such as run,runtime, or write decimal points",
        )
    if len(rows) == 1 and re.search(r"\d[ ,;\t]+\d", rows[0].text("runtime")):
        raise rows[0].error("runtime", "may be several times; write one on each line")


def _add_tasks(
    runs: PastRuns, tasks: dict[str, dict[str, tuple[float, float]]], table: InputTable
) -> None:
    names = list(dict.fromkeys(name for own in tasks.values() for name in own))
    if all(name.isdecimal() for name in names):
        names.sort(key=lambda name: (len(name), name))
    for run, own in tasks.items():
        if missing := [name for name in names if name not in own]:
            raise InputError(
                f"{table.path}: run {run!r} lacks task {missing[0]!r}; complete or remove the run."
            )
        runs.add(sum(seconds for seconds, _ in own.values()), ("", ""))
        if "memory" in table:
            runs.tasks.append([own[name] for name in names])


def _scale(table: InputTable, column: str, unit: str | None) -> float:
    """What turns a bare number, as the table reads it, into seconds."""
    name = table.header[table.index[column]].lower()
    stated = table.unit(column) or (name if name in _UNITS else None)
    if not stated and not unit:
        return 1.0
    try:
        seconds = {parse_duration(f"1 {each}") for each in (stated, unit) if each}
    except ValueError:
        return 1.0  # such as `h:mm:ss`; the table refuses a bare number under it
    if len(seconds) > 1:
        raise InputError(f"{table.path}: its header says {stated}; leave out --unit {unit}.")
    return 1.0 if table.unit(column) else seconds.pop()


def _seconds(row: Row, column: str, scale: float) -> float:
    if re.fullmatch(r"\d+:\d\d", text := row.text(column)):
        raise row.error(column, f"may be hours or minutes; write {text}:00 or 0:{text}")
    seconds = row.duration(column)
    if scale != 1 and not re.search(r":|[a-z]\s*$", text, re.IGNORECASE):
        seconds *= scale
    if seconds < 0:
        raise row.error(column, "is negative; correct or remove it")
    if seconds > LONGEST_RUN:
        raise row.error(column, "is over 100 years; correct or remove it")
    return seconds


def _gigabytes(row: Row) -> float:
    name = row.table.header[row.table.index["memory"]]
    stated = re.search(r"([kmg]i?b|bytes)\W*$", name, re.IGNORECASE)
    unit = stated[1].upper().replace("BYTES", "B") if stated else "KB"
    text = row.text("memory")
    try:
        bare = not text[-1:].isalpha()
        size = row.number("memory") * parse_bytes(f"1{unit}") if bare else parse_bytes(text)
    except ValueError:
        size = -1
    if size < 0:
        raise row.error("memory", "is not an amount of memory; write it as 3500000 (kB) or 3.5GB")
    return size / 1e9
