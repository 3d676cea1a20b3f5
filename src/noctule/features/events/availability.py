"""Nodes that leave the service and return, as Batsim's external events say."""

from collections.abc import Sequence
from functools import partial

from noctule.core.agent import Agent
from noctule.core.cluster import Cluster
from noctule.model.errors import first_few
from noctule.model.events import AvailabilityChanged
from noctule.model.job import Job, State, spec_of
from noctule.model.masks import nodes_of
from noctule.model.needs import WHOLE
from noctule.model.nodeset import NodeSet
from noctule.model.record import Span


class Availability(Agent):
    """An unavailable node takes no new job, and those that it has go on.

    As on Batsim, the policy learns of each change only when it happens. After the last one, jobs
    that need more nodes than are left are rejected, where Batsim would end in a deadlock.
    """

    def __init__(self, changes: Sequence[AvailabilityChanged]) -> None:
        self._changes = changes

    def on_begin(self, cluster: Cluster) -> None:
        self._to_come = len(self._changes)
        self._away = NodeSet()
        self._down: list[tuple[float, NodeSet]] = []
        self._rejected: list[str] = []
        for change in self._changes:
            cluster.call_at(change.time, partial(self._apply, cluster, change))

    def on_submit(self, cluster: Cluster, job: Job) -> None:
        if not self._to_come and self._never_fits(cluster, job):
            self._rejected.append(job.id)
            cluster.reject(job)

    def on_service(self, cluster: Cluster, nodes: NodeSet, in_service: bool) -> None:
        if not in_service and (ours := nodes & self._away):
            self._down.append((cluster.now, ours))

    def on_close(self, cluster: Cluster) -> None:
        self._end_spans(cluster, self._away)
        if ids := self._rejected:
            cluster.record.warnings.append(
                f"Rejected because nodes {self._away} never become available again: {len(ids)} "
                f"of the jobs ({first_few(ids)})."
            )

    def _apply(self, cluster: Cluster, change: AvailabilityChanged) -> None:
        self._to_come -= 1
        if change.available:
            self._away -= change.nodes
            self._end_spans(cluster, change.nodes)
            cluster.nodes.restore(change.nodes)
        else:
            self._away |= change.nodes
            cluster.nodes.withdraw(change.nodes, reason="node unavailable")
        if not self._to_come:
            for job in (*cluster.waiting, *cluster.held):
                if job.state in (State.WAITING, State.HELD):  # one part takes the others with it
                    self.on_submit(cluster, job)

    def _never_fits(self, cluster: Cluster, job: Job) -> bool:
        spec, portions = spec_of(job), cluster.record.portions
        if portions and self._away:
            allowed = nodes_of(portions.layout.allowed(spec.needs or WHOLE, spec.partition))
            if spec.size > len(allowed - self._away):
                return True
        return job.size > cluster.size - len(self._away)

    def _end_spans(self, cluster: Cluster, returning: NodeSet) -> None:
        cluster.record.spans += [
            Span(since, cluster.now, back, "down")
            for since, nodes in self._down
            if since < cluster.now and (back := nodes & returning)
        ]
        self._down = [(since, left) for since, nodes in self._down if (left := nodes - returning)]
