"""From a batch system's accounting to jobs. `sacct`, PBS and plain tables all end here."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, fields, replace
from functools import cache
from itertools import repeat
from math import ceil, inf
from operator import attrgetter
from pathlib import Path
from sys import intern
from typing import Any

from noctule.formats.job_fields import needs_on_each_node
from noctule.formats.job_tables import could_be_serial_dates
from noctule.formats.recorded_holds import count_waits_from_parents
from noctule.formats.tables import InputTable
from noctule.model.calendar import UNIX_TIME_FROM, Calendar
from noctule.model.errors import InputError
from noctule.model.needs import Needs
from noctule.model.profiles import Busy
from noctule.model.unsimulated import FEATURES, TOTAL_GPUS, TOTAL_MEMORY, notes_on
from noctule.model.workload import PIECE_OF_A_JOB, JobSpec, Ties, Workload

NEVER_STARTED, STILL_RUNNING = "never started", "still running"
_UNFINISHED = ("running", "suspended", "completing")
_RESIZING = "resizing"
_REPEAT = "repeats an earlier row"
_PART = re.compile(r"(\d+)\+\d+")
"""The id of one part of a heterogeneous job."""


def mentions_resizing(text: str) -> bool:
    return any(word in text for word in ("RESIZING", "Resizing", "resizing"))


@dataclass(slots=True)
class Allocation:
    """One stay of a job on its nodes. What the log does not tell is None, 0 or empty.

    Attributes:
        runtime: Seconds, without those spent suspended; None if it has not ended.
        wait: Seconds from its eligibility, where the log states it.
        cpus: Of the whole job, as are `memory`, in bytes, and `gpus`.
        state: Slurm's word for it, in lower case.
    """

    id: str
    submit: float
    runtime: float | None
    state: str
    eligible: float | None = None
    start: float | None = None
    end: float | None = None
    wait: float | None = None
    limit: float = inf
    nodes: int = 0
    cpus: float = 0
    user: str = ""
    name: str = ""
    account: str = ""
    partition: str = ""
    cluster: str = ""
    memory: float = 0.0
    gpus: float = 0.0
    gpu_type: str = ""
    constraint: str = ""
    exclusive: bool = False
    node_list: str = ""
    after: tuple[str, ...] = ()
    think_time: float = 0.0
    recorded_hold: float = 0.0
    group: str = ""
    extra: dict[str, Any] | None = field(default=None, compare=False)

    @classmethod
    def from_columns(cls, columns: Mapping[str, Iterable[Any]]) -> Iterator["Allocation"]:
        """One for each row. A field that has no column keeps its default."""
        return map(cls, *(columns.get(each.name, repeat(each.default)) for each in fields(cls)))


_identity = attrgetter(
    *("id", "submit", "size", "walltime", "runtime", "recorded_wait"),
    *("user", "application", "account", "partition"),
)


class AccountingLog:
    """Collects allocations into a workload, by the rules that hold for every log.

    `size_in` is `nodes`, `cpus`, or None for nodes.
    """

    def __init__(self, path: Path, size_in: str | None, states: Collection[str]) -> None:
        self.workload = Workload([], name=Path(path.name.removesuffix(".gz")).stem)
        self.path = path
        self._in_cpus = size_in == "cpus"
        self._states = states
        self._by_id: dict[str, JobSpec] = {}
        self._later_rows: set[tuple[object, ...]] = set()
        self._repeats: dict[str, int] = {}
        self._profile, self._shared_needs = cache(Busy), cache(needs_on_each_node)

    def drop(self, reason: str) -> None:
        self.workload.dropped[reason] += 1

    def add_all(self, allocations: Iterable[Allocation], *, may_resize: bool) -> None:
        """`may_resize` costs memory, since a job's rows can lie anywhere in the log."""
        for one in self._joined(list(allocations)) if may_resize else allocations:
            self._add(one)
        self.workload.jobs = sorted(self._by_id.values(), key=attrgetter("submit"))
        count_waits_from_parents(self.workload.jobs)
        self.workload.notes += notes_on(self.workload)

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
                since = job.submit - origin
                job.submit = round(since, 6) if since % 1 else since  # rounding is slow
        return self.workload

    def finish(self, table: InputTable, column: str, *, dated: bool) -> Workload:
        """The workload. Where `column` held dates, time 0 becomes the first submission."""
        jobs = self.workload.jobs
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

    def _add(self, one: Allocation) -> None:
        """Add a job, or count why not."""
        size = ceil(one.cpus) if self._in_cpus else one.nodes
        runtime, limit = one.runtime, one.limit if one.limit > 0 else inf
        if runtime is None or one.state in _UNFINISHED:
            return self.drop(STILL_RUNNING)
        if size <= 0 or runtime <= 0:
            return self.drop("no positive size" if size <= 0 else "no positive run time")
        if self._states and one.state and one.state not in self._states:
            return self.drop(f"recorded as {one.state}")
        eligible, wait = one.eligible or 0.0, one.wait
        if one.start is not None and one.start < eligible:
            eligible = one.start
        if eligible < one.submit:
            eligible = one.submit
        if one.start is not None and (wait is None or eligible > one.submit):
            wait = one.start - eligible
        if wait is not None and wait < 0:
            self.workload.changed["start before submission: the wait is taken as unknown"] += 1
            wait = None
        job = JobSpec(
            one.id, one.submit, size, limit, self._profile(runtime), intern(one.user) or None, wait,
            intern(one.name) or None, intern(one.account) or None, intern(one.partition) or None,
            one.extra,
        )  # fmt: skip
        if first := self._by_id.get(one.id):
            if (row := _identity(job)) == _identity(first) or row in self._later_rows:
                return self.drop(_REPEAT)
            self._later_rows.add(row)
            self.workload.changed["id used before: given a suffix"] += 1
        while job.id in self._by_id:
            self._repeats[one.id] = self._repeats.get(one.id, 1) + 1
            job.id = f"{one.id}-{self._repeats[one.id]}"
        self._by_id[job.id] = job
        if one.node_list:
            job.recorded_nodes = intern(one.node_list)
        group = one.group
        if not group and "+" in one.id and (part := _PART.fullmatch(one.id)):
            group = part[1] + job.id.removeprefix(one.id)  # parts that ran again are a new group
        if eligible > one.submit or one.after or group:
            held = round(eligible - one.submit, 6)
            job.ties = Ties(held, one.after, one.think_time, group or None, one.recorded_hold)
        if not self._in_cpus:
            if one.cpus or one.memory or one.gpus or one.constraint or one.exclusive:
                job.needs = self._needs(one)
        elif one.memory or one.gpus or one.constraint:
            unmet = {TOTAL_MEMORY: one.memory, TOTAL_GPUS: one.gpus, FEATURES: one.constraint}
            job.extra = {name: need for name, need in unmet.items() if need} | (one.extra or {})

    def _size(self, one: Allocation) -> int:
        return ceil(one.cpus) if self._in_cpus else one.nodes

    def _needs(self, one: Allocation) -> Needs | None:
        nodes = one.nodes
        if nodes > 1 and (
            (one.cpus > nodes and one.cpus % nodes) or (one.gpus > nodes and one.gpus % nodes)
        ):
            self.workload.changed["CPUs or GPUs that its nodes do not divide: spread evenly"] += 1
        amounts = one.cpus / nodes, one.memory / nodes, one.gpus / nodes
        gpu_type = one.gpu_type if one.gpus else ""
        return self._shared_needs(*amounts, gpu_type, one.constraint, one.exclusive)

    def _joined(self, allocations: list[Allocation]) -> Iterator[Allocation]:
        """Slurm closes a job's row with RESIZING at each change of size, and opens another."""
        resized = {(one.cluster, one.id) for one in allocations if one.state == _RESIZING}
        rows: dict[tuple[str, str], list[Allocation]] = defaultdict(list)
        for one in allocations:
            if (key := (one.cluster, one.id)) in resized:
                rows[key].append(one)
        for one in allocations:
            if (key := (one.cluster, one.id)) not in resized:
                yield one
            elif key in rows:
                yield from map(self._whole, self._stays(rows.pop(key)))

    def _stays(self, rows: list[Allocation]) -> Iterator[list[Allocation]]:
        """The rows of one id, in a group for each time that the job was started."""
        rows.sort(key=lambda one: (one.submit, one.start or 0, one.state != _RESIZING))
        pieces: list[Allocation] = []
        for above, one in zip([None, *rows], rows, strict=False):
            if one == above:
                self.drop(_REPEAT)
                continue
            pieces.append(one)
            if one.state != _RESIZING:
                yield pieces
                pieces = []
        if pieces:
            yield pieces

    def _whole(self, pieces: list[Allocation]) -> Allocation:
        """One job of the largest size, with the node-seconds of all its pieces."""
        first, last = pieces[0], pieces[-1]
        if last is first:
            return first
        self.workload.dropped[PIECE_OF_A_JOB] += len(pieces) - 1
        if last.runtime is None or last.state in _UNFINISHED:
            return last
        work = elapsed = 0.0
        for one in pieces:
            seconds = one.runtime or 0.0
            if one is not first and seconds >= elapsed and self._counts_from(first, one, elapsed):
                seconds -= elapsed
            work, elapsed = work + seconds * self._size(one), elapsed + seconds
        self.workload.changed["resized: kept at its largest size, with the same work"] += 1
        largest = max(pieces, key=self._size)
        return replace(
            first,
            runtime=work / max(self._size(largest), 1),
            state=last.state,
            limit=max(one.limit for one in pieces),
            nodes=largest.nodes,
            cpus=largest.cpus,
            memory=largest.memory,
            gpus=largest.gpus,
            node_list=largest.node_list,
        )

    def _counts_from(self, first: Allocation, later: Allocation, elapsed: float) -> bool:
        """Whether a later row's run time includes the earlier ones, as it does in Slurm 22.05."""
        if later.start is not None:
            return later.start == first.start
        if later.end is not None and first.end is not None:
            return (later.runtime or 0.0) > later.end - first.end + (first.runtime or 0) / 2
        raise InputError(
            f"{self.path}: job {first.id[:60]} was resized, and its last Elapsed may or may not "
            f"include the first {elapsed:g} s; add Start to sacct's --format."
        )
