"""Who had which rate and when, for `bandwidth.csv` and the Gantt chart."""

from noctule.core.agent import Agent
from noctule.core.cluster import Cluster
from noctule.execution.channels import BufferedChannel, FileSystem, Flow
from noctule.execution.runner import Execution
from noctule.model.phases import Transfer
from noctule.model.record import Span, Table
from noctule.theory.io.pattern import Pattern


class Trace(Agent):
    """Records the first `rows` stretches at a constant rate, so that memory stays bounded."""

    def __init__(self, pfs: FileSystem[Execution], rows: int, pattern: Pattern | None) -> None:
        self._pfs, self._rows, self._pattern = pfs, rows, pattern
        self._table = Table(("start", "end", "job_id", "kind", "direction", "rate"))
        self._since: dict[Flow[Execution], float] = {}
        self._last_span: dict[Flow[Execution], int] = {}
        self._cut_at: float | None = None

    def on_begin(self, cluster: Cluster) -> None:
        self._spans: list[Span] = []
        for channel in self._pfs.channels if self._rows else ():
            channel.on_change = self._on_change

    def on_close(self, cluster: Cluster) -> None:
        record = cluster.record
        record.spans += self._spans
        if self._rows:
            record.tables["bandwidth"] = self._table
        if self._cut_at is not None:
            record.figures["io_trace_end"] = self._cut_at
        if isinstance(buffered := self._pfs.writes, BufferedChannel) and self._rows:
            if len(buffered.history.rows) < self._rows:
                buffered.history.rows.append((cluster.now, buffered.content))
            record.tables["buffer"] = buffered.history
        if pattern := self._pattern:
            record.figures["pattern_length"] = pattern.length
            record.figures["pattern_dilation"] = pattern.dilation
            record.figures["pattern_efficiency"] = pattern.system_efficiency(cluster.size)
            record.tables["pattern"] = Table(("start", "end", "job_id", "rate"), [*pattern.rows()])

    def _on_change(self, flow: Flow[Execution], now: float, rate: float | None) -> None:
        if self._cut_at is not None:
            return
        self._write(flow, now)
        if rate is None:
            del self._since[flow]
            self._last_span.pop(flow, None)
        if len(self._table.rows) >= self._rows:
            for other in self._since:
                self._write(other, now)
            self._cut_at = now
            for channel in self._pfs.channels:
                channel.on_change = None

    def _write(self, flow: Flow[Execution], now: float) -> None:
        start, self._since[flow] = self._since.get(flow, now), now
        if start == now:
            return
        attempt, phase = flow.owner.attempt, flow.owner.phase
        assert isinstance(phase, Transfer)
        kind = "best-effort" if attempt.job.best_effort else phase.kind
        direction = "write" if flow.write else "read"
        self._table.rows.append((start, now, flow.job_id, kind, direction, flow.rate * flow.unit))
        if kind == "transfer":
            span = Span(start, now, attempt.nodes, kind if flow.rate else "io_wait", flow.job_id)
            last = self._last_span.get(flow)
            if last is not None and self._spans[last].kind == span.kind:
                self._spans[last] = self._spans[last]._replace(end=now)
            else:
                self._last_span[flow] = len(self._spans)
                self._spans.append(span)
