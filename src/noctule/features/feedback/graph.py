"""Sessions and their dependencies, inferred from a log (Zakay and Feitelson, 2015).

A session ends where a user submits nothing for `threshold` seconds or more. It finishes with the
last recorded end of its jobs. Session B depends on session A of the same user when A had finished
as B began. Only direct dependencies are kept: the long think times of the others would keep users
from ever running early.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from heapq import heappop, heappush
from math import inf
from typing import TypeAlias

from noctule.metrics.demand import served_time
from noctule.model.errors import InputError
from noctule.model.workload import JobSpec

MAX_DEPENDENCIES = 10_000_000
"""Two bursts of n one-job sessions have n² dependencies between them."""


@dataclass(slots=True)
class Session:
    """Jobs that one user submits at fixed offsets from the first of them.

    Attributes:
        jobs: Their positions in the workload, rising.
        after: The positions, in the graph, of the sessions that must finish before it begins.
        think: For each of these, the seconds from its finish to this session's beginning.
    """

    jobs: list[int]
    after: list[int]
    think: list[float]


SessionGraph: TypeAlias = list[Session]
"""Acyclic. A session that waits for none, and a job in no session, keep their recorded times."""


def session_graph(jobs: Sequence[JobSpec], threshold: float) -> SessionGraph:
    """The sessions of jobs that are sorted by submission. An unknown wait counts as 0."""
    by_user: dict[str | None, list[int]] = defaultdict(list)
    for position, job in enumerate(jobs):
        by_user[job.user].append(position)
    by_user.pop(None, None)
    graph: SessionGraph = []
    begins: list[float] = []
    finishes: list[float] = []
    room = MAX_DEPENDENCIES
    for positions in by_user.values():
        first, previous = len(graph), -inf
        for position in positions:
            job = jobs[position]
            end = _recorded_end(job)
            if job.submit - previous >= threshold:
                graph.append(Session([position], [], []))
                begins.append(job.submit)
                finishes.append(end)
            else:
                graph[-1].jobs.append(position)
                finishes[-1] = max(finishes[-1], end)
            previous = job.submit
        room = _link(graph, range(first, len(graph)), begins, finishes, room)
    return graph


def _recorded_end(job: JobSpec) -> float:
    runtime = served_time(job)
    if runtime is None:
        raise InputError(
            f"feedback needs each job's recorded run time, but that of job {job.id} depends on "
            "the platform; use delay profiles, or load the sessions with --sessions."
        )
    return job.recorded_start + runtime


def _link(
    graph: SessionGraph, sessions: range, begins: list[float], finishes: list[float], room: int
) -> int:
    """Give one user's sessions their direct predecessors, and return the room left for others."""
    unfinished: list[tuple[float, int]] = []
    frontier: list[int] = []
    latest = -1  # of the finished sessions, the last to begin: what it depends on is indirect
    for number in sessions:
        begin = begins[number]
        if unfinished and unfinished[0][0] <= begin:
            frontier = frontier.copy()  # earlier sessions hold the old list
            while unfinished and unfinished[0][0] <= begin:
                frontier.append(heappop(unfinished)[1])
                latest = max(latest, frontier[-1])
            frontier = [a for a in frontier if finishes[a] > begins[latest] or a == latest]
        room -= len(frontier)
        if room < 0:
            raise InputError(
                f"the sessions have over {MAX_DEPENDENCIES:,} dependencies, because users submit "
                "large bursts; raise the threshold of --feedback so that a burst is one session."
            )
        graph[number].after = frontier
        graph[number].think = [begin - finishes[a] for a in frontier]
        heappush(unfinished, (finishes[number], number))
    return room
