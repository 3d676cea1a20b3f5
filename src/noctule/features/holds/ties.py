"""Keeps each job out of the queue until it is eligible, and counts its wait from then.

A job follows its parents however they end, as under Slurm's `afterany`: a log shows that it ran.
"""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial
from statistics import fmean
from typing import TypeAlias

from noctule.core.agent import Agent
from noctule.core.cluster import Cluster
from noctule.core.holds import Hold
from noctule.model.errors import InputError, first_few
from noctule.model.graphs import Cycle, children_first
from noctule.model.job import Job, State, spec_of
from noctule.model.workload import JobSpec
from noctule.plugin.assembly import Assembly, Stage

HELD_TIME = "held_time"
_Key: TypeAlias = tuple[str, str]
"""A workload's name, and the id of a job or the name of a group in it."""


@dataclass(slots=True)
class _Held:
    """`eligible` is the earliest time known so far, and `parents` counts those still to end."""

    hold: Hold
    eligible: float
    parents: int = 0


@dataclass(slots=True)
class _Parent:
    """`children` are those that wait for it, until its `end` is known."""

    children: list[Job]
    end: float | None = None
    has_failed: bool = False


@dataclass(slots=True)
class _Group:
    missing: int
    ready: list[Job] = field(default_factory=list)


class Eligibility(Agent):
    def __init__(self, jobs: Sequence[JobSpec]) -> None:
        named: defaultdict[str, set[str]] = defaultdict(set)
        for job in jobs:
            if job.ties:
                named[job.workload].update(job.ties.after)
        self._parents: defaultdict[str, dict[str, _Parent]] = defaultdict(dict)
        """By workload and id. Keys of pairs would double the cost of a look-up."""
        for job in jobs:
            if job.id in named[job.workload]:
                self._parents[job.workload][job.id] = _Parent([])
        self._is_plain = all(len(self._parents[name]) == len(ids) for name, ids in named.items())
        """Whether every parent is in the workload, and none has failed."""
        sizes = Counter((j.workload, j.ties.group) for j in jobs if j.ties and j.ties.group)
        self._groups = {key: _Group(size) for key, size in sizes.items() if size > 1}
        self._held: dict[Job, _Held] = {}
        self._held_times: dict[Job, float] = {}

    def on_submit(self, cluster: Cluster, job: Job) -> None:
        if (ties := spec_of(job).ties) is None or job.attempts:
            return
        self._held[job] = held = _Held(cluster.hold(job), cluster.now + ties.eligible)
        for parent in self._parents_of(job):
            if parent.end is not None:
                held.eligible = max(held.eligible, parent.end + ties.think_time)
            else:
                held.parents += 1
                parent.children.append(job)
        if not held.parents:
            self._time_release(cluster, job)

    def on_finish(self, cluster: Cluster, job: Job) -> None:
        if parent := self._parents[job.workload].get(job.id):
            parent.end, children, parent.children = cluster.now, parent.children, []
            if job.state is not State.SUCCEEDED:
                parent.has_failed, self._is_plain = True, False
            for child in children:
                if (held := self._held.get(child)) and (ties := spec_of(child).ties):
                    held.parents -= 1
                    held.eligible = max(held.eligible, cluster.now + ties.think_time)
                    if not held.parents:
                        self._time_release(cluster, child)
        if job.state is State.REJECTED and (group := self._group_of(job)):
            self._held.pop(job, None)
            if job not in group.ready:  # its other parts go on without it
                group.missing -= 1
                cluster.call_at(cluster.now, partial(self._release_group, cluster, group))

    def on_close(self, cluster: Cluster) -> None:
        record, missing, failed = cluster.record, [], []
        for job in () if self._is_plain else record.jobs:
            if ties := spec_of(job).ties:
                parents = self._parents_of(job)
                if len(parents) < len(set(ties.after)):
                    missing.append(job.id)
                if any(parent.has_failed for parent in parents):
                    failed.append(job.id)
        times = [seconds for seconds in self._held_times.values() if seconds]
        record.columns[HELD_TIME] = dict.fromkeys(record.jobs, 0.0) | self._held_times
        record.figures |= {
            "held_jobs": len(times),
            "mean_held_time": fmean(times) if times else None,
        }
        for name, ids, what in (
            ("parents_missing", missing, "is not in the workload, and did not wait for it"),
            ("parents_failed", failed, "did not succeed, and ran after it all the same"),
        ):
            if ids:
                record.figures[name] = len(ids)
                record.warnings.append(
                    f"{len(ids):,} of the jobs follow one that {what} ({first_few(ids)})."
                )

    def _parents_of(self, job: Job) -> list[_Parent]:
        spec = spec_of(job)
        after, known = spec.ties.after if spec.ties else (), self._parents[job.workload]
        return [parent for id in dict.fromkeys(after) if (parent := known.get(id))]

    def _group_of(self, job: Job) -> _Group | None:
        ties = spec_of(job).ties
        return self._groups.get((job.workload, ties.group)) if ties and ties.group else None

    def _time_release(self, cluster: Cluster, job: Job) -> None:
        time = max(self._held[job].eligible, cluster.now)
        cluster.call_at(time, partial(self._become_eligible, cluster, job))

    def _become_eligible(self, cluster: Cluster, job: Job) -> None:
        if job.state is not State.HELD:  # rejected or released by another meanwhile
            return
        if self._groups and (group := self._group_of(job)):
            group.missing -= 1
            group.ready.append(job)
            self._release_group(cluster, group)
        else:
            self._release(cluster, [job])

    def _release_group(self, cluster: Cluster, group: _Group) -> None:
        if not group.missing:
            jobs = [job for job in group.ready if job in self._held]
            self._release(cluster, sorted(jobs, key=lambda job: job.number))

    def _release(self, cluster: Cluster, jobs: list[Job]) -> None:
        holds = [self._held.pop(job).hold for job in jobs]
        for job in jobs:
            self._held_times[job] = cluster.now - job.submit
            cluster.begin_wait(job)
        if len(jobs) > 1:
            cluster.join(jobs)
        for hold in holds:
            hold.release()


def install(assembly: Assembly) -> None:
    _refuse_cycles(assembly.workload.jobs, assembly.workload.name)
    assembly.add(Stage.USERS, Eligibility(assembly.workload.jobs))


def _refuse_cycles(jobs: Sequence[JobSpec], place: str) -> None:
    """The parts of one job count as one, since none starts before the others."""
    if _follow_only_earlier(jobs):
        return
    places: dict[_Key, int] = {}
    firsts: dict[_Key, int] = {}
    tied = [(job, job.ties) for job in jobs if job.ties]
    for at, (job, ties) in enumerate(tied):
        own = firsts.setdefault((job.workload, ties.group), at) if ties.group else at
        places.setdefault((job.workload, job.id), own)
    parents: list[list[int]] = [[] for _ in tied]
    for job, ties in tied:
        keys = [(job.workload, id) for id in ties.after]
        parents[places[job.workload, job.id]] += [places[key] for key in keys if key in places]
    try:
        children_first(parents)
    except Cycle as error:
        cycle = [tied[at][0].id for at in error.tasks]
        raise InputError(
            f"{place}: jobs follow one another in a cycle ({first_few(cycle)}), so none of them "
            "could start; remove one of those dependencies."
        ) from None


def _follow_only_earlier(jobs: Sequence[JobSpec]) -> bool:
    """Most workloads list each job after its parents, which rules out a cycle with no graph."""
    seen: defaultdict[str, set[str]] = defaultdict(set)
    for job in jobs:
        earlier = seen[job.workload]
        if (ties := job.ties) and (ties.group or not earlier.issuperset(ties.after)):
            return False
        if job.id in earlier:
            return False
        earlier.add(job.id)
    return True
