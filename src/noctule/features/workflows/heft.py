"""HEFT as a policy: it plans the jobs that arrive, and each node then follows its own list.

Files pass through the file system wherever a task runs, so no edge has a cost in this plan.
"""

from bisect import insort
from collections.abc import Sequence
from math import inf, isclose
from operator import itemgetter
from typing import NamedTuple

from noctule.core.cluster import Cluster
from noctule.core.policy import Policy
from noctule.features.workflows.lengths import is_timed, length_of, slowness_of, speeds_of
from noctule.model.errors import InputError
from noctule.model.job import FINAL_STATES, Attempt, Job, State, spec_of
from noctule.model.nodeset import NodeSet
from noctule.model.tasks import is_task, parents_among
from noctule.model.workload import NO_TIES
from noctule.theory.task_graphs import Gaps, bottom_levels, by_rank

_UNSTARTED = State.WAITING, State.HELD


class _Slot(NamedTuple):
    """In this order every job comes after its parents, so the nodes' lists cannot deadlock."""

    start: float
    end: float
    serial: int
    job: Job
    nodes: tuple[int, ...]


class Heft(Policy):
    """Give each task, by falling rank, the host on which it ends first. It knows true lengths."""

    def on_begin(self, cluster: Cluster) -> None:
        if not (cluster.asks_only_for_nodes and cluster.nodes.are_counted):
            raise InputError("heft plans whole nodes of any kind; use the order bottom-level.")
        self._slowness = slowness_of(cluster.platform)
        self._fastest = max(speeds_of(cluster.platform))[0]
        self._seen = self._serial = 0
        self._known: dict[Job, int] = {}
        """The unfinished jobs -> a number that those which arrived together share."""
        self._slots: dict[Job, _Slot] = {}
        self._lists: dict[int, list[_Slot]] = {}
        self._gaps: dict[int, Gaps] = {}
        self._ends: dict[tuple[str, str], float] = {}
        self._awaited: set[tuple[str, str]] = set()
        """The parents that have not been submitted, and without which a child cannot be planned."""
        self._down: NodeSet | None = None
        self._has_drifted = self._is_broken = False

    def on_end(self, cluster: Cluster, attempt: Attempt) -> None:
        slot = self._slots.pop(attempt.job, None)
        self._has_drifted |= not (slot and isclose(slot.end, cluster.now))

    def on_submit(self, cluster: Cluster, job: Job) -> None:
        self._is_broken |= bool(job.attempts) or (job in self._known and job not in self._slots)

    def decide(self, cluster: Cluster) -> None:
        new = cluster.record.jobs[self._seen :]
        self._known |= dict.fromkeys(new, self._seen)
        self._seen += len(new)
        is_stale = new and (self._has_drifted or not self._awaited.isdisjoint(map(_key, new)))
        if is_stale or self._is_broken or cluster.nodes.down != self._down:
            self._replan(cluster)
        elif new:
            self._plan(cluster, [job for job in new if job.state in _UNSTARTED])
        self._start_heads(cluster)

    def _start_heads(self, cluster: Cluster) -> None:
        heads = {}
        for node in cluster.free_nodes:
            slots = self._lists.get(node)
            while slots and slots[0].job.state not in _UNSTARTED:  # started or rejected
                del slots[0]
            if slots:
                heads[node] = slots[0]
        for slot in sorted(set(heads.values())):
            is_next = all(heads.get(node) is slot for node in slot.nodes)
            if is_next and slot.job.state is State.WAITING and cluster.fits(slot.job):
                cluster.start(slot.job, slot.nodes)

    def _replan(self, cluster: Cluster) -> None:
        """From now on, for every job that has not started. Earlier arrivals choose first."""
        now, self._down = cluster.now, cluster.nodes.down
        self._has_drifted = self._is_broken = False
        for job in [job for job in self._known if job.state in FINAL_STATES]:
            del self._known[job]
            self._ends[_key(job)] = job.attempts[-1].end if job.attempts else now
        self._slots, self._lists, self._awaited = {}, {}, set()
        self._gaps = {node: Gaps(now) for node in NodeSet(range(cluster.size)) - self._down}
        for attempt in cluster.running:
            job, nodes = attempt.job, tuple(attempt.nodes)
            end = max(attempt.start + self._length(job) * self._pace(job, nodes), now)
            self._slots[job], self._ends[_key(job)] = _Slot(attempt.start, end, 0, job, nodes), end
            self._gaps |= {node: Gaps(end) for node in nodes if node in self._gaps}
        self._plan(cluster, [job for job in self._known if job.state in _UNSTARTED])

    def _plan(self, cluster: Cluster, jobs: list[Job]) -> None:
        parents = parents_among(list(map(spec_of, jobs)))
        lengths = list(map(self._length, jobs))
        levels = bottom_levels(lengths, parents)
        for at in by_rank(levels, parents, [self._known[job] for job in jobs]):
            job = jobs[at]
            ties = spec_of(job).ties or NO_TIES
            ready = max(cluster.now, job.submit + ties.eligible * (job.state is State.HELD))
            for parent in ((job.workload, id) for id in ties.after):
                if parent in self._ends:
                    ready = max(ready, self._ends[parent] + ties.think_time)
                elif job.state is State.HELD:
                    self._awaited.add(parent)
                    ready = inf
            if not job.size:
                raise InputError(
                    f"heft plans nodes, and job {job.id} has none; use another policy."
                )
            if ready < inf and job.size <= len(self._gaps):
                self._book(job, *self._best(job, ready, lengths[at]))
            else:  # it or a parent waits for nodes to come back, or for a job to be submitted
                self._ends[_key(job)] = inf

    def _best(self, job: Job, ready: float, length: float) -> tuple[float, float, tuple[int, ...]]:
        """The earliest end, with its start and its nodes."""
        slowness, scales = self._slowness, _scales(job)
        if job.size == 1:
            return min(
                (
                    ((start := gaps.earliest(ready, own)) + own, start, (node,))
                    for node, gaps in self._gaps.items()
                    for own in (length * slowness[node] if scales else length,)
                ),
                key=itemgetter(0),
            )
        # Several nodes are taken from the ends of their lists, among those of some speed or more.
        by_end, offers = sorted(self._gaps, key=lambda node: self._gaps[node].idle_from), []
        for slowest in sorted(set(slowness)):
            nodes = tuple([node for node in by_end if slowness[node] <= slowest][: job.size])
            if len(nodes) == job.size:
                start = max(ready, self._gaps[nodes[-1]].idle_from)
                offers.append((start + length * self._pace(job, nodes), start, nodes))
        return min(offers, key=itemgetter(0))

    def _book(self, job: Job, end: float, start: float, nodes: tuple[int, ...]) -> None:
        self._serial += 1
        self._slots[job] = slot = _Slot(start, end, self._serial, job, nodes)
        self._ends[_key(job)] = end
        for node in nodes:
            self._gaps[node].take(start, end)
            insort(self._lists.setdefault(node, []), slot)

    def _length(self, job: Job) -> float:
        return length_of(spec_of(job), self._fastest)

    def _pace(self, job: Job, nodes: Sequence[int]) -> float:
        return max(self._slowness[node] for node in nodes) if nodes and _scales(job) else 1.0


def _key(job: Job) -> tuple[str, str]:
    return job.workload, job.id


def _scales(job: Job) -> bool:
    """A log's run time is the same on any host."""
    return is_task(spec_of(job)) or not is_timed(spec_of(job))
