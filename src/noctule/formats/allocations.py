"""From a batch system's accounting to jobs. `sacct`, PBS and plain tables all end here."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cache, lru_cache
from itertools import chain, compress, repeat, starmap
from math import ceil, inf
from operator import attrgetter, not_
from pathlib import Path
from sys import intern

from noctule.formats.allocation_columns import Allocation, Allocations, in_columns
from noctule.formats.job_fields import needs_on_each_node
from noctule.formats.job_tables import could_be_serial_dates
from noctule.formats.recorded_holds import count_waits_from_parents
from noctule.formats.tables import InputTable
from noctule.model.calendar import UNIX_TIME_FROM, Calendar
from noctule.model.errors import InputError
from noctule.model.profiles import Busy
from noctule.model.unsimulated import FEATURES, TOTAL_GPUS, TOTAL_MEMORY, notes_on
from noctule.model.workload import PIECE_OF_A_JOB, JobSpec, Ties, Workload

NEVER_STARTED, STILL_RUNNING = "never started", "still running"
_UNFINISHED = ("running", "suspended", "completing")
_RESIZING = "resizing"
_REPEAT = "repeats an earlier row"
_EARLY = "start before submission: the wait is taken as unknown"
_UNEVEN = "CPUs or GPUs that its nodes do not divide: spread evenly"
_ENDLESS = 1e9
_MOST_LABELS = 2**16
_PART = re.compile(r"(\d+)\+\d+")
"""The id of one part of a heterogeneous job."""


def mentions_resizing(text: str) -> bool:
    # A single letter is found several times faster, and most logs lack it.
    return ("Z" in text and "RESIZING" in text) or ("z" in text and "esizing" in text)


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
        self._ids: set[str] = set()
        self._by_id: dict[str, JobSpec] = {}
        """The jobs up to the last repeated id. It is slower to fill than `_ids`."""
        self._later_rows: set[tuple[object, ...]] = set()
        self._repeats: dict[str, int] = {}
        self._profile, self._shared_needs = cache(Busy), cache(needs_on_each_node)
        self._label = lru_cache(_MOST_LABELS)(_label)

    def drop(self, reason: str) -> None:
        self.workload.dropped[reason] += 1

    def add_all(self, allocations: Iterable[Allocations], *, may_resize: bool) -> None:
        """`may_resize` costs memory, since a job's rows can lie anywhere in the log."""
        if may_resize:
            allocations = in_columns(self._joined(list(chain.from_iterable(allocations))))
        for some in allocations:
            self._add(self._usable(some))
        self.workload.jobs.sort(key=attrgetter("submit"))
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
            for job in chain(jobs, self.workload.unfinished):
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

    def _usable(self, rows: Allocations) -> Allocations:
        """Those that can become jobs. The others are counted."""
        wanted = {state for state in set(rows["state"]) if not self._fault(1.0, 1, state)}
        facts = rows["runtime"], self._sizes(rows), rows["state"]
        keep = [
            runtime is not None and runtime > 0 and size > 0 and state in wanted
            for runtime, size, state in zip(*facts, strict=True)
        ]
        if not all(keep):
            others = compress(zip(*facts, strict=True), map(not_, keep))
            self.workload.dropped.update(starmap(self._fault, others))
            self._keep_unfinished(rows)
        return rows.where(keep)

    def _keep_unfinished(self, rows: Allocations) -> None:
        """They cannot be replayed, but they tell which nodes were taken."""
        facts = zip(rows["state"], rows["start"], self._sizes(rows), strict=True)
        if running := rows.where(
            [s == "running" and at is not None and n > 0 for s, at, n in facts]
        ):
            limits = [limit if 0 < limit < inf else _ENDLESS for limit in running["limit"]]
            apart = AccountingLog(self.path, "cpus" if self._in_cpus else None, ())
            apart._add(running.with_column("runtime", limits))
            self.workload.unfinished += apart.workload.jobs

    def _fault(self, runtime: float | None, size: int, state: str) -> str:
        if runtime is None or state in _UNFINISHED:
            return STILL_RUNNING
        if size <= 0 or runtime <= 0:
            return "no positive size" if size <= 0 else "no positive run time"
        is_unwanted = self._states and state and state not in self._states
        return f"recorded as {state}" if is_unwanted else ""

    def _add(self, rows: Allocations) -> None:
        eligible = _eligible_times(rows)
        user, name, account, partition = (
            map(self._label, rows[label]) if rows.has_any(label) else repeat(None)
            for label in ("user", "name", "account", "partition")
        )
        if min(limits := rows["limit"], default=inf) <= 0:
            limits = [limit if limit > 0 else inf for limit in limits]
        fields = (
            rows["id"], rows["submit"], self._sizes(rows), limits,
            map(self._profile, rows["runtime"]), user, self._waits(rows, eligible), name, account,
            partition, rows["extra"],
        )  # fmt: skip
        jobs: list[JobSpec] = list(map(JobSpec, *fields))
        expected = len(self._ids) + len(jobs)
        self._ids.update(rows["id"])
        if len(self._ids) < expected:
            rows = rows.where(keep := self._settle_repeats(jobs))
            jobs, eligible = list(compress(jobs, keep)), list(compress(eligible, keep))
        self.workload.jobs += jobs
        if rows.has_any("node_list"):
            for job, nodes in zip(jobs, rows["node_list"], strict=True):
                job.recorded_nodes = _label(nodes)
        _give_ties(jobs, rows, eligible)
        if self._in_cpus:
            _note_unmet_needs(jobs, rows)
        elif rows.has_any("cpus", "memory", "gpus", "constraint", "exclusive"):
            self._give_needs(jobs, rows)

    def _waits(self, rows: Allocations, eligible: Sequence[float]) -> list[float | None]:
        times = zip(rows["submit"], eligible, rows["start"], rows["wait"], strict=True)
        waits = [
            start - since if start is not None and (wait is None or since > submit) else wait
            for submit, since, start, wait in times
        ]
        if early := [at for at, wait in enumerate(waits) if wait and wait < 0]:
            self.workload.changed[_EARLY] += len(early)
        for at in early:
            waits[at] = None
        return waits

    def _settle_repeats(self, jobs: list[JobSpec]) -> list[bool]:
        """Whether to keep each of these jobs, of which some have an id that is taken."""
        self._by_id.update((job.id, job) for job in self.workload.jobs[len(self._by_id) :])
        first = self._by_id.setdefault
        return [first(job.id, job) is job or self._add_again(job) for job in jobs]

    def _add_again(self, job: JobSpec) -> bool:
        """Add a job whose id is taken, unless it only repeats a row."""
        own = job.id
        if (row := _identity(job)) == _identity(self._by_id[own]) or row in self._later_rows:
            self.drop(_REPEAT)
            return False
        self._later_rows.add(row)
        self.workload.changed["id used before: given a suffix"] += 1
        while job.id in self._by_id:
            self._repeats[own] = self._repeats.get(own, 1) + 1
            job.id = f"{own}-{self._repeats[own]}"
        self._by_id[job.id] = job
        self._ids.add(job.id)
        return True

    def _size(self, one: Allocation) -> int:
        return ceil(one.cpus) if self._in_cpus else one.nodes

    def _sizes(self, rows: Allocations) -> Sequence[int]:
        return list(map(ceil, rows["cpus"])) if self._in_cpus else rows["nodes"]

    def _give_needs(self, jobs: list[JobSpec], rows: Allocations) -> None:
        names = "nodes", "cpus", "memory", "gpus", "gpu_type", "constraint", "exclusive"
        for job, nodes, cpus, memory, gpus, gpu_type, constraint, exclusive in zip(
            jobs, *(rows[name] for name in names), strict=True
        ):
            if nodes > 1 and ((cpus > nodes and cpus % nodes) or (gpus > nodes and gpus % nodes)):
                self.workload.changed[_UNEVEN] += 1
            job.needs = self._shared_needs(
                cpus / nodes, memory / nodes, gpus / nodes, gpu_type if gpus else "", constraint,
                exclusive,
            )  # fmt: skip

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


def _label(text: str) -> str | None:
    """Equal labels share one string, which saves memory."""
    return intern(text) or None


def _eligible_times(rows: Allocations) -> Sequence[float]:
    """None lies before the job's submission, or after a start that follows it."""
    if not rows.has_any("eligible"):
        return rows["submit"]
    return [
        max(submit, time if start is None else min(time, start))
        if time and time > submit
        else submit
        for submit, time, start in zip(rows["submit"], rows["eligible"], rows["start"], strict=True)
    ]


def _give_ties(jobs: list[JobSpec], rows: Allocations, eligible: Sequence[float]) -> None:
    if not (rows.has_any("eligible", "after", "group") or "+" in "".join(rows["id"])):
        return
    names = "id", "after", "think_time", "group", "recorded_hold"
    for job, since, own_id, after, think_time, stated_group, hold in zip(
        jobs, eligible, *(rows[name] for name in names), strict=True
    ):
        group = stated_group
        if not group and "+" in own_id and (part := _PART.fullmatch(own_id)):
            group = part[1] + job.id.removeprefix(own_id)  # parts that ran again are a new group
        if since > job.submit or after or group:
            job.ties = Ties(round(since - job.submit, 6), after, think_time, group or None, hold)


def _note_unmet_needs(jobs: list[JobSpec], rows: Allocations) -> None:
    """A job whose size counts CPUs has no nodes of which to need anything."""
    if not rows.has_any("memory", "gpus", "constraint"):
        return
    for job, *needs in zip(jobs, rows["memory"], rows["gpus"], rows["constraint"], strict=True):
        if any(needs):
            unmet = zip((TOTAL_MEMORY, TOTAL_GPUS, FEATURES), needs, strict=True)
            job.extra = {name: need for name, need in unmet if need} | dict(job.extra or {})
