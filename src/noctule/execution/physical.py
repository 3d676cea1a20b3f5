"""The embedded backend for jobs that compute, communicate or use a store: the engine runs them."""

from collections.abc import Mapping, Sequence
from functools import partial
from math import inf

from noctule.core.cluster import Instruction, Stop
from noctule.core.dispatcher import Dispatcher
from noctule.engine.costs import refuse_foreign
from noctule.engine.hosts import HostState
from noctule.engine.meter import Meter
from noctule.engine.simulator import Engine, Run
from noctule.model.decisions import SetPstate
from noctule.model.errors import InputError, SimulationError
from noctule.model.job import Attempt, State, profile_of
from noctule.model.power import energy_gap
from noctule.model.profiles import Busy
from noctule.model.record import Record, Table
from noctule.model.workload import JobSpec

_PROGRESS_EVERY = 512
"""Instants."""
_UNTIL_STOPPED = Busy(inf)


class PhysicalBackend:
    """Submits `specs`, which are sorted by time, and keeps the engine in step with the cluster.

    `storage` gives the id of the store for each label. Energy is accounted if the platform
    fully describes it.
    """

    def __init__(
        self, dispatcher: Dispatcher, specs: Sequence[JobSpec], storage: Mapping[str, int]
    ) -> None:
        refuse_foreign(specs, "the workload")
        self._dispatcher, self._cluster, self._storage = dispatcher, dispatcher.cluster, storage
        platform = self._cluster.platform
        self._engine = Engine(platform, energy=not energy_gap(platform))
        meter = self._engine.hosts.meter
        self._account = _Account(meter) if meter else None
        self._runs: dict[Attempt, Run] = {}
        self._ended: list[tuple[Attempt, State]] = []
        self._specs, self._submitted, self._instants = specs, 0, 0
        dispatcher.begin()

    def run(self) -> Record | None:
        """Play until the dispatcher pauses or its `until` comes. Gives the record at the end."""
        dispatcher, cluster, step = self._dispatcher, self._cluster, self._dispatcher.stepper()
        is_due = dispatcher.has_work_now or not self._instants
        if is_due and self._engine.clock.now < cluster.now:  # the caller acted between two instants
            self._advance(cluster.now)
        while is_due or self._advance(min(dispatcher.timers.next_time, self._next_submit())):
            is_due = False
            while self._next_submit() <= cluster.now:
                cluster.submit(self._specs[self._submitted])
                self._submitted += 1
            if step():
                return None
            self._carry_out()
            if self._submitted == len(self._specs) and dispatcher.is_over():
                return self._close()
            self._instants += 1
            if not self._instants % _PROGRESS_EVERY:
                dispatcher.report_progress()
        cluster.now = dispatcher.until
        return None

    def _next_submit(self) -> float:
        return self._specs[self._submitted].submit if self._submitted < len(self._specs) else inf

    def _close(self) -> Record:
        if self._account:
            self._account.write(self._cluster.record)
        record = self._dispatcher.close()
        self._carry_out()  # the best-effort tasks that were left get their energy
        return record

    def _carry_out(self) -> None:
        if self._account and self._cluster.record.jobs:
            self._account.open()
        for instruction in self._dispatcher.outbox:
            self._obey(instruction)
        self._dispatcher.outbox.clear()

    def _advance(self, until: float) -> bool:
        """Move to `until`, or to the first end before it. A job's next step is no instant.

        False if that lies after the dispatcher's own `until`.
        """
        clock, stop = self._engine.clock, self._dispatcher.until
        while True:
            if stop < until and stop < self._engine.next_time():
                return False
            if not self._engine.advance(until):
                raise self._stuck()
            if self._ended or clock.now >= until:
                break
        self._cluster.now = clock.now
        for attempt, state in self._ended:
            if attempt.state is State.RUNNING:  # unless the end before it made an agent kill it
                self._dispatcher.end(attempt, state)
        self._ended.clear()
        return True

    def _obey(self, instruction: Instruction) -> None:
        if isinstance(instruction, Attempt):
            profile = profile_of(instruction)
            self._runs[instruction] = self._engine.start(
                instruction.job.id,
                profile or _UNTIL_STOPPED,
                instruction.nodes,
                instruction.limit if profile else inf,
                partial(self._on_end, instruction),
                storage=self._storage,
            )
        elif isinstance(instruction, Stop) and instruction.attempt in self._runs:
            self._engine.kill(self._runs[instruction.attempt])
            self._settle(instruction.attempt)
        elif isinstance(instruction, SetPstate):
            if not self._account:
                name = self._cluster.platform.name
                raise InputError(
                    f"{name}: give every host a wattage_per_state to use power states."
                )
            self._engine.hosts.set_pstate(instruction.nodes, instruction.pstate)

    def _on_end(self, attempt: Attempt, run: Run) -> None:
        self._settle(attempt)
        self._ended.append((attempt, run.state))

    def _settle(self, attempt: Attempt) -> None:
        run = self._runs.pop(attempt)
        if self._account:
            attempt.energy = run.energy
            if not attempt.job.best_effort:
                self._account.extend()

    def _stuck(self) -> SimulationError:
        if not self._runs:
            return self._dispatcher.stuck()
        attempt = next(iter(self._runs))
        return SimulationError(
            f"job {attempt.job.id} never ends on nodes {attempt.nodes}: it has no limit, and a "
            "host or a link that it needs has a speed of 0. Correct the platform."
        )


class _Account:
    """The platform's energy from the first submission to the last end, as Batsim bounds it."""

    def __init__(self, meter: Meter) -> None:
        self._meter = meter
        self._first: list[float] = []
        self._last: list[float] = []

    def open(self) -> None:
        if not self._first:
            self._first = self._last = self._meter.by_account()

    def extend(self) -> None:
        self._last = self._meter.by_account()

    def write(self, record: Record) -> None:
        self.open()
        joules = [last - first for first, last in zip(self._first, self._last, strict=True)]
        record.figures |= {
            "energy_joules": sum(joules),
            "busy_joules": joules[HostState.COMPUTING],
            "idle_joules": joules[HostState.IDLE],
            "switching_joules": joules[HostState.SWITCHING_ON] + joules[HostState.SWITCHING_OFF],
            "off_joules": joules[HostState.SLEEPING],
        }
        record.tables["power"] = Table(("time", "watts"), [*self._meter.trace()])
