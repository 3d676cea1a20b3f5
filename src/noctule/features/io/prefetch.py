"""Staging jobs' input into the burst buffer before they read it. The rules are our own.

A job's input is all that its profile reads. A part of the buffer is kept for it. Staging uses what
direct reads leave of the PFS, and shares that equally with draining.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import chain
from math import inf

from noctule.core.agent import Agent, Launch
from noctule.core.cluster import Cluster
from noctule.execution.channels import BufferedChannel, Flow
from noctule.execution.io_jobs import Programs
from noctule.execution.runner import Execution, Runner
from noctule.model.job import Attempt, Job
from noctule.model.phases import Transfer
from noctule.model.storage import BurstBuffer, Storage
from noctule.theory.io.strategies import TIE, Strategy


@dataclass(slots=True, eq=False)
class Input:
    """The bytes that a job has yet to read: `remote` on the PFS only, and `staged`."""

    remote: float
    staged: float = 0.0


class PrefetchingChannel(BufferedChannel[Execution]):
    """Stages one input at a time: those of running jobs first, then the oldest waiting job's.

    Attributes:
        room: The bytes kept for inputs, of which `staged` are taken. Nothing is evicted.
        hits: The bytes that jobs have read from the buffer.
    """

    def __init__(
        self, storage: Storage, strategy: Strategy, buffer: BurstBuffer, share: float, rows: int
    ) -> None:
        for_writes = replace(buffer, size=buffer.size * (1 - share))
        super().__init__(storage.write.total, strategy, for_writes, rows)
        self.room = buffer.size * share
        self.running: dict[Job, Input] = {}
        self.waiting: dict[Job, Input] = {}
        self.staged = self.hits = 0.0
        self._unit = storage.read.total / storage.write.total
        self._reading: dict[Flow[Execution], Input] = {}
        self._cached: list[Flow[Execution]] = []
        self._staging: Input | None = None
        self._rate = self._freeing = 0.0  # bytes a second into that part, and out of it
        self._slack = 0.0  # bytes that are only rounding

    def advance(self, now: float) -> None:
        if (seconds := now - self._clock) > 0:
            for flow, own in self._reading.items():
                moved = flow.rate * flow.unit * seconds
                if flow in self._cached:
                    own.staged -= moved
                    self.staged -= moved
                    self.hits += moved
                else:
                    own.remote -= moved
            if self._staging:
                moved = self._rate * seconds
                self._staging.remote -= moved
                self._staging.staged += moved
                self.staged += moved
        super().advance(now)

    def share(self, now: float, horizon: float) -> None:
        self._reading = {
            flow: own
            for flow in self.pending
            if not flow.write and (own := self._input_of(flow.owner))
        }
        # What moves within the precision of the clock cannot be waited for.
        instant = TIE + now * 1e-15
        self._slack = self.bandwidth * self._unit * instant
        self._cached = [
            flow
            for flow, own in self._reading.items()
            if own.staged > min(flow.peak * flow.unit, self.buffer.bandwidth) * instant
        ]
        self._staging, self._rate = None, 0.0
        super().share(now, horizon)

        waits = [self._reading[flow].staged / (flow.rate * flow.unit) for flow in self._cached]
        if self._staging:
            waits.append(self._staging.remote / self._rate)
            if (filling := self._rate - self._freeing) > 0:
                waits.append((self.room - self.staged) / filling)
        self.due = min(self.due, now + min(waits, default=inf))

    def _input_of(self, run: Execution) -> Input | None:
        """A recovery reads a checkpoint, which is no input."""
        own = isinstance(run.phase, Transfer) and run.phase.kind == "transfer"
        return self.running.get(run.attempt.job) if own else None

    def _from_buffer(self) -> Sequence[Flow[Execution]]:
        return self._cached

    def _stage(self, spare: float, writes: float, freeing: float) -> float:
        read = set(self._reading.values())
        inputs = chain(self.running.values(), self.waiting.values())
        most = self.buffer.bandwidth - writes - freeing
        if self.staged >= self.room - self._slack:
            most = min(most, freeing)
        rate = spare - writes
        if self.content < self.buffer.size:  # or else writers would stall, and they come first
            backlog = self.content > self.buffer.lazy * self.buffer.size
            rate = spare / 2 if backlog else max(spare / 2, rate)
        elif rate > 0:
            rate = min(rate, spare / 2)
        if (rate := min(rate * self._unit, most)) > self.bandwidth * 1e-12:
            wanted = (own for own in inputs if own.remote > self._slack and own not in read)
            self._staging = next(wanted, None)
        self._rate, self._freeing = rate if self._staging else 0.0, freeing
        return self._rate / self._unit


class Prefetcher(Agent):
    """Tells the channel whose input to stage. Each attempt begins with all of its input to read."""

    def __init__(self, runner: Runner, channel: PrefetchingChannel, programs: Programs) -> None:
        self._runner, self._channel, self._jobs = runner, channel, programs.jobs

    def on_submit(self, cluster: Cluster, job: Job) -> None:
        own, channel = self._jobs.get((job.workload, job.id)), self._channel
        if own and own.totals.read and job not in channel.waiting:
            self._runner.share_again(channel)
            channel.waiting[job] = Input(own.totals.read)

    def on_start(self, cluster: Cluster, attempt: Attempt, launch: Launch) -> None:
        if own := self._channel.waiting.pop(attempt.job, None):
            self._runner.share_again(self._channel)
            self._channel.running[attempt.job] = own

    def on_end(self, cluster: Cluster, attempt: Attempt) -> None:
        self._drop(self._channel.running.pop(attempt.job, None))

    def on_finish(self, cluster: Cluster, job: Job) -> None:
        self._drop(self._channel.waiting.pop(job, None))

    def on_close(self, cluster: Cluster) -> None:
        cluster.record.figures["buffer_bytes_prefetched"] = self._channel.hits

    def _drop(self, own: Input | None) -> None:
        if own:
            self._runner.share_again(self._channel)
            self._channel.staged -= own.staged
