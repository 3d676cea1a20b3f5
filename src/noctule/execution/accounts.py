"""Where node time went, in a run whose jobs can lose work."""

from noctule.core.agent import Agent
from noctule.core.cluster import Cluster
from noctule.metrics.machine import bounded_window
from noctule.metrics.node_time import FAILED, LOST, STOLEN, Held, node_time
from noctule.metrics.schedule import Window, chosen_window
from noctule.model.record import Span


class NodeTimeAccount(Agent):
    """Gives the summary `lost_node_seconds` for all causes, and with `shares` the rest too."""

    def __init__(self, window: Window | None = None, trim: float = 0.0) -> None:
        self._window, self._trim = window, trim
        self.shares = False

    def on_close(self, cluster: Cluster) -> None:
        record = cluster.record
        attempts = [attempt for job in record.jobs for attempt in job.attempts]
        # An attempt that took no periodic checkpoints loses all but another agent's recovery.
        recovered = {(s.job_id, s.start): s.end for s in record.spans if s.kind == "recovery"}
        marked = {(s.job_id, s.nodes, s.end) for s in record.spans if s.kind == "lost"}
        for attempt in attempts:
            cut = attempt is not attempt.job.attempts[-1] or attempt.reason in (FAILED, STOLEN)
            key = attempt.job.id, attempt.nodes, attempt.end
            if cut and attempt.useful is None and key not in marked:
                start = recovered.get((attempt.job.id, attempt.start), attempt.start)
                if start < attempt.end:
                    lost = Span(start, attempt.end, attempt.nodes, "lost", attempt.job.id)
                    record.spans.append(lost)

        submissions = [job.submit for job in record.jobs]
        window = bounded_window(
            chosen_window(submissions, self._window, self._trim),
            submissions,
            [attempt.end for attempt in attempts],
        )
        held = (Held(a.job.id, a.start, a.end, a.nodes, a.reason) for a in attempts)
        found = node_time(held, record.spans, record.nodes, window)
        record.figures |= found if self.shares else {LOST: found[LOST]}
