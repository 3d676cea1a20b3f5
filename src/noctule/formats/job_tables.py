"""What tables of jobs share, whether `sacct` printed them or a user made them."""

from collections.abc import Collection, Sequence
from functools import cache
from operator import attrgetter
from pathlib import Path
from sys import intern

from noctule.formats.files import MAX_LINES
from noctule.formats.table_layout import Columns
from noctule.formats.tables import InputTable, read_table
from noctule.model.calendar import UNIX_TIME_FROM, Calendar
from noctule.model.choices import suggestion
from noctule.model.errors import InputError
from noctule.model.profiles import Busy
from noctule.model.workload import Asked, JobSpec, Workload

_SERIAL_DAYS = 30_000, 60_000
"""A spreadsheet's numbers for the days from 1982 to 2064."""
_MOST_NAMED = 120


def _counts_of(*nouns: str) -> list[str]:
    """The names that a count of these goes by, such as `num_nodes` and `nodes_req`."""
    kinds = ("req", "requested", "", "alloc", "allocated", "used")
    names = [
        name
        for kind in kinds
        for noun in nouns
        for word in ("", "n", "num", "nb", "count", "number of")
        for name in (f"{kind} {word} {noun}", f"{word} {noun} {kind}", f"{kind} {noun} {word}")
        if name.strip() not in ("node", "cpu", "core", "node n", "cpu n")  # which one, not how many
    ]
    return list({name.replace(" ", ""): name for name in names}.values())


USUAL_NAMES = {
    "submit": [
        *("submit time", "submission time", "subtime", "submitted", "submission"),
        *("arrival", "arrival time", "release time", "time submit", "submit date"),
        *("submitted at", "queued timestamp"),
    ],
    "nodes": _counts_of("nodes", "node"),
    "cpus": _counts_of("cpus", "cores", "processors", "procs", "cpu", "core"),
    "runtime": [
        *("runtime", "duration", "elapsed", "execution time", "elapsed time", "exec time"),
        *("wallclock used", "walltime used", "used walltime"),
    ],
    "walltime": [
        *("wallclock req", "walltime req", "req walltime", "requested walltime", "walltime"),
        *("limit", "time limit", "requested time", "req time", "time req", "wallclock limit"),
    ],
    "wait": ["wait", "wait time", "waiting time", "recorded wait", "queue wait"],
    "start": ["start time", "starting time", "started", "time start", "start timestamp"],
    "end": ["end time", "finish", "finish time", "ended", "time end", "end timestamp"],
    "suspended": ["suspended time", "suspend time", "time suspended"],
    "user": ["user id", "user name", "uid", "owner"],
    "partition": ["queue", "queue name", "partition name"],
    "state": ["status", "job state", "job status"],
}
"""What a column is -> the names that people give it, best first."""


def open_table(
    path: Path, text: str, wanted: Columns, needs: Sequence[Sequence[str]], columns: Sequence[str]
) -> InputTable:
    """A table of jobs, or an error that lists what it lacks.

    Args:
        needs: For each fact that a job must have, the ways to give it: `a`, or `a and b`.
        columns: The user's own list: the columns of a file with no header, or `ours=theirs`.
    """
    listed = [column.partition("%")[0] for column in columns if "=" not in column]
    names = {name.lower(): name for name in wanted}
    chosen: dict[str, str] = {}
    for ours, _, theirs in (column.partition("=") for column in columns if "=" in column):
        if (ours := ours.strip().lower()) not in names:
            raise InputError(
                f"--columns: nothing is read as {ours!r}.{suggestion(ours, names)} "
                f"The choices are: {', '.join(wanted)}."
            )
        chosen[theirs.strip()] = names[ours]
    others = {name: also for name, also in wanted.items() if name not in chosen.values()}
    required = dict.fromkeys(chosen, ())
    table = read_table(path, required, others, headerless=listed, text=text, max_lines=MAX_LINES)
    table.rename(chosen)

    if listed and listed[: len(table.header)] == table.header != listed:
        raise InputError(
            f"{path}: has {len(table.header)} columns, but --columns lists {len(listed)}; "
            "list them as they are in the file."
        )
    missing = [
        " or ".join(ways)
        for ways in needs
        if not any(all(name in table for name in way.split(" and ")) for way in ways)
    ]
    if missing:
        cure = (
            "Add them, or say which of its columns hold them, as in --columns submit=QueuedAt"
            if table.index
            else "If it has no header, list its columns in order with --columns"
        )
        raise InputError(f"{path}: missing columns: {'; '.join(missing)}. {cure}.")
    return table


def size_column(table: InputTable, nodes: list[str], cpus: list[str], size_in: str | None) -> str:
    """The column that gives a job's size: nodes if there is a choice, unless CPUs are asked for."""
    ways = {None: nodes + cpus, "nodes": nodes, "cpus": cpus}[size_in]
    for name in ways:
        if name in table:
            return name
    raise InputError(
        f"{table.path}: missing column: {' or '.join(ways)}, which sizes in {size_in} need."
    )


def unused_columns(table: InputTable, ignored: Collection[str] = ()) -> list[str]:
    """A note that lists the columns that nothing is read from, if there are any."""
    used = {at for name, at in table.index.items() if name not in ignored}
    names = [name[:60] for at, name in enumerate(table.header) if name and at not in used]
    more = " and more" * (len(names) > _MOST_NAMED)
    return [f"Columns that were not used: {', '.join(names[:_MOST_NAMED])}{more}."] * bool(names)


def could_be_serial_dates(jobs: Sequence[JobSpec]) -> bool:
    """Whether the submissions look like dates that a spreadsheet saved as numbers of days."""
    low, high = _SERIAL_DAYS
    return all(low < job.submit < high for job in jobs) and any(job.submit % 1 for job in jobs)


class JobList:
    """Collects rows into a workload, by the rules that hold for every log."""

    def __init__(self, path: Path, states: Collection[str] = ()) -> None:
        self.workload = Workload([], name=Path(path.name.removesuffix(".gz")).stem)
        self.path = path
        self._states = states
        self._by_id: dict[str, JobSpec] = {}
        self._later_rows: set[tuple[object, ...]] = set()
        self._repeats: dict[str, int] = {}
        self._profile = cache(Busy)

    def drop(self, reason: str) -> None:
        self.workload.dropped[reason] += 1

    def add(
        self,
        job_id: str,
        submit: float,
        size: int,
        runtime: float,
        limit: float,
        wait: float | None,
        labels: Sequence[str],
        state: str,
        extra: dict[str, float] | None = None,
        asked: Asked | None = None,
    ) -> None:
        """Add a job, or count why not. `labels` are user, application, account and partition."""
        if size <= 0 or runtime <= 0:
            self.drop("no positive size" if size <= 0 else "no positive run time")
            return
        if self._states and state and (state := state.split()[0].lower()) not in self._states:
            self.drop(f"recorded as {state}")
            return
        if wait is not None and wait < 0:
            self.workload.changed["start before submission: the wait is taken as unknown"] += 1
            wait = None
        user, application, account, partition = (intern(text) or None for text in labels)
        profile = self._profile(runtime)
        job = JobSpec(
            job_id, submit, size, limit, profile, user, wait, application, account, partition, extra
        )
        job.asked = asked
        if self._by_id.get(job_id) == job:
            self.drop("repeats an earlier row")
            return
        if job_id in self._by_id:
            if (row := (job_id, submit, size, limit, runtime, wait, *labels)) in self._later_rows:
                self.drop("repeats an earlier row")
                return
            self._later_rows.add(row)
            self.workload.changed["id used before: given a suffix"] += 1
        while job.id in self._by_id:
            self._repeats[job_id] = self._repeats.get(job_id, 1) + 1
            job.id = f"{job_id}-{self._repeats[job_id]}"
        self._by_id[job.id] = job

    def in_order(self) -> list[JobSpec]:
        return sorted(self._by_id.values(), key=attrgetter("submit"))

    def dated(self, offsets: dict[float, float] | None) -> Workload:
        """The workload, with the first submission as time 0.

        `offsets` are as in `InputTable`, or None for a clock whose zone is unknown.
        """
        if jobs := self.workload.jobs:
            origin = jobs[0].submit
            self.workload.calendar = (
                Calendar(origin) if offsets is None else Calendar.from_offsets(origin, offsets)
            )
            for job in jobs:
                job.submit = round(job.submit - origin, 6)
        return self.workload

    def finish(self, table: InputTable, column: str, *, dated: bool) -> Workload:
        """The workload. Where `column` held dates, time 0 becomes the first submission."""
        jobs = self.workload.jobs = self.in_order()
        if not table.unit(column) and could_be_serial_dates(jobs):
            name = table.header[table.index[column]]
            raise InputError(
                f"{table.path}: {name} holds numbers such as {jobs[-1].submit}, which may be a "
                "spreadsheet's dates or seconds; write dates as 2024-01-31 13:00:00, or call the "
                f"column {name} (s)."
            )
        if jobs and (dated or jobs[0].submit > UNIX_TIME_FROM):
            return self.dated(None if table.has_local_dates else table.offsets)
        return self.workload
