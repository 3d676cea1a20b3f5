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
from noctule.model.hosts import alike
from noctule.model.job import Attempt, State, profile_of
from noctule.model.power import power_model
from noctule.model.profiles import Busy
from noctule.model.record import Record, Table
from noctule.model.workload import JobSpec

_PROGRESS_EVERY = 512
"""Instants."""
_UNTIL_STOPPED = Busy(inf)


def run_physical(
    dispatcher: Dispatcher, specs: Sequence[JobSpec], storage: Mapping[str, int]
) -> Record:
    """Submit `specs`, which are sorted by time, and run until every job has ended.

    `storage` gives the id of the store for each label. Energy is accounted if every compute host
    has power figures.
    """
    refuse_foreign(specs, "the workload")
    cluster, timers = dispatcher.cluster, dispatcher.timers
    machine = _Machine(dispatcher, storage)
    pending = iter(specs)
    spec = next(pending, None)
    instants = 0

    dispatcher.begin()
    while True:
        while spec and spec.submit <= cluster.now:
            dispatcher.submit(spec)
            spec = next(pending, None)
        dispatcher.step()
        machine.carry_out()
        if spec is None and dispatcher.is_over():
            break
        machine.advance(min(timers.next_time, spec.submit if spec else inf))
        instants += 1
        if not instants % _PROGRESS_EVERY:
            dispatcher.report_progress()

    if machine.account:
        machine.account.write(cluster.record)
    record = dispatcher.close()
    machine.carry_out()  # the best-effort tasks that were left get their energy
    return record


class _Machine:
    """Keeps the engine in step with the cluster."""

    def __init__(self, dispatcher: Dispatcher, storage: Mapping[str, int]) -> None:
        self._dispatcher, self._cluster, self._storage = dispatcher, dispatcher.cluster, storage
        platform = self._cluster.platform
        metered = all(power_model(host) for host, _ in alike(platform.hosts))
        self._engine = Engine(platform, energy=metered)
        meter = self._engine.hosts.meter
        self.account = _Account(meter) if meter else None
        self._runs: dict[Attempt, Run] = {}
        self._ended: list[tuple[Attempt, State]] = []

    def carry_out(self) -> None:
        if self.account and self._cluster.record.jobs:
            self.account.open()
        for instruction in self._dispatcher.outbox:
            self._obey(instruction)
        self._dispatcher.outbox.clear()

    def advance(self, until: float) -> None:
        """Move to `until`, or to the first end before it. A job's next step is no instant."""
        clock = self._engine.clock
        while True:
            if not self._engine.advance(until):
                raise self._stuck()
            if self._ended or clock.now >= until:
                break
        self._cluster.now = clock.now
        for attempt, state in self._ended:
            if attempt.state is State.RUNNING:  # unless the end before it made an agent kill it
                self._dispatcher.end(attempt, state)
        self._ended.clear()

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
            if not self.account:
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
        if self.account:
            attempt.energy = run.energy
            if not attempt.job.best_effort:
                self.account.extend()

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
