"""From a batch system's accounting to jobs. `sacct`, `sacct --json` and PBS all end here."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cache
from math import inf
from pathlib import Path

from noctule.formats.job_tables import JobList
from noctule.model.errors import InputError
from noctule.model.units import MINUTE
from noctule.model.unsimulated import notes_on
from noctule.model.workload import PIECE_OF_A_JOB, Asked

NEVER_STARTED, STILL_RUNNING = "never started", "still running"
_UNFINISHED = ("running", "suspended", "completing")
_RESIZING = "resizing"


@dataclass(slots=True, kw_only=True)
class Allocation:
    """One stay of a job on its nodes. What the log does not tell is None, 0 or empty.

    Attributes:
        runtime: Seconds, without those spent suspended; None if it has not ended.
        wait: Seconds, where the log states it.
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
    cpus: int = 0
    user: str = ""
    name: str = ""
    account: str = ""
    partition: str = ""
    qos: str = ""
    cluster: str = ""
    gpus: bool = False
    memory: bool = False
    features: bool = False
    reservation: bool = False


class AccountingLog(JobList):
    """Collects allocations into a workload. `size_in` is `nodes`, `cpus`, or None for nodes."""

    def __init__(self, path: Path, size_in: str | None, states: Collection[str]) -> None:
        super().__init__(path, states)
        self._in_cpus = size_in == "cpus"
        self._asked = cache(Asked)

    def add_all(self, allocations: Iterable[Allocation], *, may_resize: bool) -> None:
        """`may_resize` costs memory, since a job's rows can lie anywhere in the log."""
        for one in self._joined(list(allocations)) if may_resize else allocations:
            if one.runtime is None or one.state in _UNFINISHED:
                self.drop(STILL_RUNNING)
                continue
            self.add(
                one.id,
                one.submit,
                self._size(one),
                one.runtime,
                one.limit if one.limit > 0 else inf,
                one.start - one.submit if one.wait is None and one.start is not None else one.wait,
                (one.user, one.name, one.account, one.partition),
                one.state,
                asked=self._what_it_asked(one),
            )
        self.workload.jobs = self.in_order()
        self.workload.notes += notes_on(self.workload)

    def _size(self, one: Allocation) -> int:
        return one.cpus if self._in_cpus else one.nodes

    def _what_it_asked(self, one: Allocation) -> Asked:
        held = one.eligible is not None and one.eligible > one.submit + MINUTE
        needs = (
            ("GPUs",) * one.gpus
            + ("memory",) * one.memory
            + ("node features",) * one.features
            + ("reservations",) * one.reservation
            + ("dependencies and holds",) * held
        )
        per_node = one.cpus // one.nodes if one.nodes > 0 and not self._in_cpus else 0
        return self._asked(needs, one.qos, one.cluster, per_node)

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
                self.drop("repeats an earlier row")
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
