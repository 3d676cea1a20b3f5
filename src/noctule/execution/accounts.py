"""Where node time went, in a run whose jobs can lose work."""

from noctule.core.agent import Agent
from noctule.core.cluster import Cluster
from noctule.metrics.machine import bounded_window
from noctule.metrics.node_time import LOST, Held, node_time
from noctule.metrics.schedule import Window, chosen_window


class NodeTimeAccount(Agent):
    """Gives the summary `lost_node_seconds` for all causes, and with `shares` the rest too."""

    def __init__(self, window: Window | None = None, trim: float = 0.0) -> None:
        self._window, self._trim = window, trim
        self.shares = False

    def on_close(self, cluster: Cluster) -> None:
        record = cluster.record
        attempts = [attempt for job in record.jobs for attempt in job.attempts]
        submissions = [job.submit for job in record.jobs]
        window = bounded_window(
            chosen_window(submissions, self._window, self._trim),
            submissions,
            [attempt.end for attempt in attempts],
        )
        kinds = record.portions
        held = (
            Held(a.job.id, a.start, a.end, a.nodes, a.reason, kinds.of(a).used if kinds else None)
            for a in attempts
        )
        found = node_time(held, record.spans, record.nodes, window, kinds)
        record.figures |= found if self.shares else {LOST: found[LOST]}
