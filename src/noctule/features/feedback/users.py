"""Replay with feedback (Madon, Da Costa and Pierson, 2024): users who wait for their results.

A session begins once all those that it depends on have finished, at the latest of their finishes
plus think times. Its jobs follow at their recorded offsets. It finishes when each of them has
reached a final state, rejection included, so no user waits for ever.
"""

from collections.abc import Sequence
from heapq import heapify, heappop, heappush

from noctule.core.agent import Agent
from noctule.core.cluster import Cluster
from noctule.core.timers import Timer
from noctule.features.feedback.graph import SessionGraph
from noctule.features.feedback.metrics import lateness
from noctule.model.job import Job
from noctule.model.workload import JobSpec


class Feedback(Agent):
    """Submits all the jobs of a workload, which the backend must therefore not be given."""

    def __init__(self, specs: Sequence[JobSpec], graph: SessionGraph) -> None:
        self._specs, self._graph = specs, graph
        self._session_of = {at: n for n, each in enumerate(graph) for at in each.jobs}
        self._positions: dict[int, int] = {}
        """The number of an unfinished job -> its position in the log."""
        self._followers: list[list[tuple[int, float]]] = [[] for _ in graph]
        for number, session in enumerate(graph):
            for earlier, think in zip(session.after, session.think, strict=True):
                self._followers[earlier].append((number, think))
        self._jobs_left = [len(session.jobs) for session in graph]
        self._awaited = [len(session.after) for session in graph]
        self._begins = [0.0] * len(graph)
        self._recorded: dict[Job, float] = {}
        self._submitted: list[float] = []
        """Noted here, since a job's `submit` moves on while the workload holds it."""

        held = {at for session in graph if session.after for at in session.jobs}
        self._due = [(spec.submit, at) for at, spec in enumerate(specs) if at not in held]
        """(time, position in the log): jobs that are due together keep the log's order."""
        heapify(self._due)
        self._timer: Timer | None = None

    @property
    def busy(self) -> bool:
        return len(self._recorded) < len(self._specs)

    def on_begin(self, cluster: Cluster) -> None:
        self._cluster = cluster
        self._wake_for_next()

    def on_finish(self, cluster: Cluster, job: Job) -> None:
        number = self._session_of.get(self._positions.pop(job.number, -1))
        if number is None:
            return
        self._jobs_left[number] -= 1
        if self._jobs_left[number]:
            return
        begins, awaited = self._begins, self._awaited
        for follower, think in self._followers[number]:
            if cluster.now + think > begins[follower]:
                begins[follower] = cluster.now + think
            awaited[follower] -= 1
            if not awaited[follower]:
                self._begin(follower)

    def on_close(self, cluster: Cluster) -> None:
        record, recorded = cluster.record, self._recorded
        record.figures |= lateness(list(recorded.values()), self._submitted)
        record.figures["sessions"] = len(self._graph)
        record.columns["recorded_submission_time"] = recorded

    def _begin(self, number: int) -> None:
        positions, specs, begin = self._graph[number].jobs, self._specs, self._begins[number]
        first = specs[positions[0]].submit
        for at in positions:
            heappush(self._due, (begin + (specs[at].submit - first), at))
        if self._timer is None or begin < self._timer.time:
            self._wake_for_next()

    def _submit_due(self) -> None:
        cluster, due = self._cluster, self._due
        while due and due[0][0] <= cluster.now:
            # Noted first, since a job that is rejected finishes within `submit`.
            at = self._positions[len(cluster.record.jobs)] = heappop(due)[1]
            spec = self._specs[at]
            self._submitted.append(cluster.now)
            self._recorded[cluster.submit(spec)] = spec.submit
        self._wake_for_next()

    def _wake_for_next(self) -> None:
        if self._timer:
            self._timer.cancel()
        due = self._due
        self._timer = self._cluster.call_at(due[0][0], self._submit_due) if due else None
