"""The I/O figures of a run, over all of it or over a window. Best-effort tasks are left out."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from math import inf

from noctule.core.agent import Agent, Launch
from noctule.core.cluster import Cluster
from noctule.execution.channels import BufferedChannel
from noctule.execution.runner import Execution, Runner
from noctule.features.io.metrics import Usage, pressure, sharing_figures
from noctule.model.job import Attempt, Job
from noctule.model.phases import Transfer, Work


@dataclass(slots=True)
class _Account:
    """One attempt. It `entered` the window with this `progress` and `work`.

    Alone, it would have got from there to the progress `reach` by the window's end.
    """

    run: Execution
    history: float
    entered: float | None = None
    progress: float = inf
    work: float = 0.0
    reach: float = 0.0
    io_time: float = 0.0
    io_alone: float = 0.0


class Accounts(Agent):
    """Measures the attempts that run as programs."""

    def __init__(self, runner: Runner, window: tuple[float, float] | None) -> None:
        assert runner.pfs
        self._runner, self._pfs, self._window = runner, runner.pfs, window
        self._begin, self._end = window or (0.0, inf)
        self._open: dict[Attempt, _Account] = {}
        self._usages: list[Usage] = []
        self._bytes = [0.0, 0.0]  # read and written
        self._demand = [0.0, 0.0]  # the same, had each job been alone in the window
        self._io_time = self._io_alone = 0.0
        self._first_start, self._last_end_alone = inf, 0.0
        self._columns: dict[str, dict[Job, float]] = {"io_time": {}, "io_delay": {}, "yield": {}}
        runner.on_transfer.append(self._on_transfer)

    def on_begin(self, cluster: Cluster) -> None:
        self._cluster = cluster
        if self._window:
            cluster.call_at(self._begin, partial(self._for_all, self._enter))
            cluster.call_at(self._end, partial(self._for_all, self._leave))

    def on_start(self, cluster: Cluster, attempt: Attempt, launch: Launch) -> None:
        if run := self._runner.running.get(attempt):
            self._open[attempt] = account = _Account(run, run.before)
            self._first_start = min(self._first_start, cluster.now)
            if self._begin <= cluster.now < self._end:
                self._enter(account)

    def on_end(self, cluster: Cluster, attempt: Attempt) -> None:
        if (account := self._open.pop(attempt, None)) is None:
            return
        self._leave(account)
        run, job, columns = account.run, attempt.job, self._columns
        end_alone = attempt.start + run.before - account.history
        self._last_end_alone = max(self._last_end_alone, end_alone)
        delay = account.io_time - account.io_alone
        for name, seconds in ("io_time", account.io_time), ("io_delay", delay):
            columns[name][job] = round(columns[name].get(job, 0.0) + seconds, 6) + 0.0
        age = cluster.now - run.flow.release
        columns["yield"][job] = round(run.before / age, 9) if age else 1.0

    def on_close(self, cluster: Cluster) -> None:
        record, storage = cluster.record, self._pfs.storage
        record.columns |= self._columns
        figures = record.figures
        figures["io_bandwidth"] = storage.write.total
        figures["io_bytes_read"], figures["io_bytes_written"] = self._bytes
        seconds = self._last_end_alone - self._first_start
        if self._window:
            end = max(min(self._end, cluster.now), self._begin)
            figures["io_window_start"], figures["io_window_end"] = self._begin, end
            seconds = end - self._begin
            if not self._usages:
                record.warnings.append("No job that does I/O ran in the window: no yield is given.")
        read, written = self._demand
        loads = (
            pressure(read, storage.read.total, seconds),
            pressure(written, storage.write.total, seconds),
        )
        figures["io_measured_pressure"] = max(loads) if storage.duplex else sum(loads)
        figures |= sharing_figures(self._usages, cluster.size)
        if self._io_alone:
            figures["io_overhead"] = round(self._io_time / self._io_alone - 1, 9) + 0.0
        if isinstance(buffered := self._pfs.writes, BufferedChannel):
            buffered.advance(cluster.now)
            figures["buffer_stall_seconds"] = buffered.stalled_seconds
            figures["buffer_peak"] = buffered.peak / buffered.buffer.size

    def _for_all(self, action: Callable[[_Account], None]) -> None:
        for account in self._open.values():
            action(account)

    def _enter(self, account: _Account) -> None:
        if account.entered is None:
            account.entered = now = self._cluster.now
            account.progress, account.work = _standing(account.run, now)
            account.reach = account.progress + (self._end - now)

    def _leave(self, account: _Account) -> None:
        if account.entered is None:
            return
        now, flow = self._cluster.now, account.run.flow
        if elapsed := now - account.entered:
            progress, work = _standing(account.run, now)
            gains = progress - account.progress, work - account.work
            self._usages.append(Usage(flow.size, elapsed, *gains, progress / (now - flow.release)))
        account.entered = None

    def _on_transfer(self, run: Execution, transfer: Transfer, alone: float) -> None:
        if (account := self._open.get(run.attempt)) is None:
            return
        now, flow = self._cluster.now, run.flow
        volume = transfer.volume if alone == run.alone else alone * flow.cap * flow.unit
        self._bytes[flow.write] += volume
        start, end = run.before, run.before + alone
        if account.progress <= start and end <= account.reach:
            self._demand[flow.write] += volume
        elif (inside := min(end, account.reach) - max(start, account.progress)) > 0:
            self._demand[flow.write] += inside * flow.cap * flow.unit
        if transfer.kind == "transfer":
            account.io_time += (seconds := now - run.began)
            account.io_alone += alone
            if self._begin < now <= self._end:
                self._io_time += seconds
                self._io_alone += alone


def _standing(run: Execution, now: float) -> tuple[float, float]:
    """The progress so far, and the part of it that is work."""
    done = run.done(now)
    return run.before + done, run.worked + done * (type(run.phase) is Work)
