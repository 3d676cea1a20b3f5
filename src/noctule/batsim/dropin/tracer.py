"""Takes the readings of the engine that Batsim's output files hold."""

from noctule.batsim.dropin.catalogue import Entry
from noctule.engine.hosts import HostState
from noctule.engine.simulator import Engine
from noctule.formats.batsim_outputs import JobRow, Outputs
from noctule.model.job import State
from noctule.model.nodeset import NodeSet
from noctule.model.platform import Platform

_TO_COMPUTING, _TO_SLEEP = -1, -2


class Tracer:
    def __init__(self, platform: Platform, engine: Engine) -> None:
        self._clock, self._hosts, self._meter = engine.clock, engine.hosts, engine.hosts.meter
        self._stores = len(platform.stores)
        self.first_job_at: float | None = None
        """When the meter was first read."""
        self._joules_at_first_job = 0.0
        self._outputs = Outputs(machine_states=[], hosts=platform.size + self._stores)
        if self._meter:
            by_pstate: dict[int, list[int]] = {}
            for host in (*platform.hosts, *platform.stores):
                by_pstate.setdefault(host.pstate, []).append(host.id)
            self._outputs.consumed_energy = []
            self._outputs.pstate_changes = [
                (0.0, NodeSet(ids), pstate) for pstate, ids in sorted(by_pstate.items())
            ]

    def outputs(self) -> Outputs:
        seconds = self._hosts.seconds_in_state
        self._outputs.seconds_in_state = {state.name.lower(): seconds[state] for state in HostState}
        return self._outputs

    def submitted(self) -> None:
        if self._meter and self.first_job_at is None:
            self.first_job_at, self._joules_at_first_job = self._clock.now, self._meter.total()

    def started(self) -> None:
        self._energy("s")
        self.host_states()

    def stopped(self) -> None:
        self._energy("e")
        self.host_states()
        if self._meter:
            self._outputs.consumed_joules = self._meter.total() - self._joules_at_first_job

    def ended(self, job: Entry) -> None:
        """The server has learnt of the end, or of the rejection."""
        spec, run = job.spec, job.run
        head = job.key.partition("!")[2], spec.workload, job.profile_name, spec.submit, spec.size
        if run is None:
            self._outputs.jobs.append(JobRow(*head, spec.walltime, State.REJECTED, job.metadata))
            return
        tail = run.start, run.end, run.nodes, run.energy if self._meter else None
        self._outputs.jobs.append(JobRow(*head, spec.walltime, run.state, job.metadata, *tail))

    def switching(self, nodes: NodeSet, *, to_sleep: bool) -> None:
        self._outputs.grouped_switches += 1
        self._outputs.machine_switches += len(nodes)
        self.switched(nodes, _TO_SLEEP if to_sleep else _TO_COMPUTING)

    def switched(self, nodes: NodeSet, pstate: int) -> None:
        self._energy("p")
        if self._outputs.pstate_changes is not None:
            self._outputs.pstate_changes.append((self._clock.now, nodes, pstate))

    def host_states(self) -> None:
        if self._outputs.machine_states is not None:
            counts = self._hosts.counts.copy()
            counts[HostState.IDLE] -= self._stores  # Batsim does not count them as idle
            self._outputs.machine_states.append((self._clock.now, *counts))

    def _energy(self, cause: str) -> None:
        if self._meter and self._outputs.consumed_energy is not None:
            row = self._clock.now, self._meter.total(), cause, self._hosts.least_busy_watts
            self._outputs.consumed_energy.append(row)
