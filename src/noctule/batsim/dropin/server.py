"""Batsim's server without a socket: it submits jobs, plays replies and names their mistakes."""

from collections.abc import Callable, Generator, Iterator, Sequence
from functools import partial
from itertools import groupby, islice
from typing import Any, TypeVar

from noctule.batsim.dropin.catalogue import Catalogue, Entry
from noctule.batsim.dropin.tracer import Tracer
from noctule.batsim.protocol import batsim4_server as wire
from noctule.engine.hosts import HostState
from noctule.engine.simulator import Engine, Run
from noctule.formats.external_events import AVAILABLE, ExternalEvent
from noctule.model.errors import DecisionError, InputError, SimulationError
from noctule.model.job import State
from noctule.model.nodeset import NodeSet
from noctule.model.platform import Platform
from noctule.model.profiles import Composed, HomogeneousTotal, Profile

_ROUNDING = 0.51 * 10**-wire.DECIMALS
"""How far ahead of the clock a time can be when the scheduler only echoes what it read."""
_SHORTEST_CALL = 1e-5

T = TypeVar("T")


class Server:
    """One simulation. `dialogue()` yields each request, and is sent the scheduler's reply."""

    def __init__(
        self,
        platform: Platform,
        catalogue: Catalogue,
        options: wire.Options,
        events: Sequence[ExternalEvent] | None = None,
        to_get_energy: str = "add --energy",
    ) -> None:
        for event in events or ():
            if event.nodes is None and not options.forward_unknown_events:
                raise InputError(
                    f"{event.place}: the type {event.kind!r} is unknown; correct it, "
                    "or add --forward-unknown-events."
                )
        self.engine = Engine(platform, energy=options.energy)
        self.tracer = Tracer(platform, self.engine)
        self._platform, self._catalogue, self._options = platform, catalogue, options
        self._clock, self._hosts = self.engine.clock, self.engine.hosts
        self._to_get_energy = to_get_energy
        self._outbox: list[wire.Json] = []
        self._farewells: list[str] = []
        self._ended: list[Entry] = []
        self._open_jobs = 0
        self._registering = options.enable_dynamic_jobs
        self._feeds = {"no_more_static_job_to_submit": len(catalogue.static)}
        for jobs in catalogue.static:
            dates = groupby(jobs, lambda job: job.spec.submit)
            self._feed(dates, self._submit, "no_more_static_job_to_submit")
        if events is not None:
            self._feeds["no_more_external_event_to_occur"] = 1
            self._feed(groupby(events, lambda e: e.time), self._occur, list(self._feeds)[1])
        self._handlers: dict[type, Callable[[Any], None]] = {
            wire.ExecuteJob: self._execute,
            wire.RejectJob: self._reject,
            wire.KillJob: self._kill,
            wire.CallMeLater: self._call_later,
            wire.RegisterProfile: self._register_profile,
            wire.RegisterJob: self._register_job,
            wire.SetResourceState: self._set_pstate,
            wire.SetJobMetadata: self._set_metadata,
            wire.Query: self._query,
            wire.Notify: self._notify,
            wire.ChangeJobState: self._change_state,
            wire.Unheard: lambda _: None,
        }

    def dialogue(self) -> Generator[bytes, bytes, None]:
        catalogue, clock = self._catalogue, self._clock
        begins = wire.beginning(self._platform, self._options, catalogue.paths, catalogue.profiles)
        self._tell("SIMULATION_BEGINS", begins)
        while self._outbox:
            request = wire.request(clock.now, self._outbox)
            self._outbox = []
            while self._ended:
                catalogue.forget(self._ended.pop(), keep_profile=self._options.enable_profile_reuse)
            while self._farewells:  # Batsim sends these one message after the last submission
                self._tell("NOTIFY", {"type": self._farewells.pop(0)})
            self._play((yield request))
            clock.fire()
            while not (self._outbox or self._farewells) and self.engine.advance():
                pass
            if not self._outbox and self._farewells:
                self._tell("NOTIFY", {"type": self._farewells.pop(0)})
        if self._open_jobs or self._registering:
            raise SimulationError(f"deadlock at time {clock.now:g}: {self._what_is_left()}")
        yield wire.request(clock.now, [wire.event(clock.now, "SIMULATION_ENDS", {})])

    def _tell(self, kind: str, data: wire.Json) -> None:
        self._outbox.append(wire.event(self._clock.now, kind, data))

    def _feed(
        self, dates: Iterator[tuple[float, Iterator[T]]], act: Callable[[T], None], farewell: str
    ) -> None:
        """Wait for the next date of a file, act on its items, and so on to its end."""
        for time, items in dates:

            def arrive(items: Iterator[T] = items) -> None:
                for item in items:
                    act(item)
                self._feed(dates, act, farewell)

            self._clock.at(time, arrive)
            return
        self._feeds[farewell] -= 1
        if not self._feeds[farewell]:
            self._farewells.append(farewell)

    def _submit(self, job: Entry, *, announce: bool = True) -> None:
        job.state = State.WAITING
        self._open_jobs += 1
        self.tracer.submitted()
        if announce:
            data = {"job_id": job.key, "job": wire.printed(job.description) | {"id": job.key}}
            if self._options.forward_profiles_on_submission:
                profile = self._catalogue.profiles[job.spec.workload][job.profile_name]
                data["profile"] = wire.printed(profile)
            self._tell("JOB_SUBMITTED", data)

    def _occur(self, event: ExternalEvent) -> None:
        if event.nodes is None:
            self._tell("NOTIFY", wire.printed(event.fields))
        else:
            self._hosts.set_available(event.nodes, event.kind == AVAILABLE)
            self._tell("NOTIFY", {"type": f"event_{event.kind}", "resources": str(event.nodes)})

    def _end(self, job: Entry, run: Run) -> None:
        self._close(job, run.state)
        data = {"job_id": job.key, "job_state": run.state, "return_code": run.code}
        self._tell("JOB_COMPLETED", data | {"alloc": str(run.nodes)})

    def _close(self, job: Entry, state: State) -> None:
        job.state = state
        self._open_jobs -= 1
        self._ended.append(job)
        self.tracer.ended(job)

    def _what_is_left(self) -> str:
        causes = []
        for state, cause in (
            (State.WAITING, "the scheduler neither started nor rejected"),
            (State.RUNNING, "there is no limit, and a speed or a bandwidth of 0, for"),
        ):
            if keys := [job.key for job in self._catalogue.jobs.values() if job.state is state]:
                more = f" and {len(keys) - 5} more" if len(keys) > 5 else ""
                causes.append(f"{cause} {', '.join(islice(keys, 5))}{more}")
        if self._registering:
            causes.append("the scheduler never sent the NOTIFY registration_finished")
        return "; ".join(causes) + "."

    def _play(self, message: bytes) -> None:
        """Apply each event at its time. The platform runs on while the scheduler takes time."""
        kind = "the scheduler"
        try:
            reply = wire.read_reply(message)
            for event in reply.events:
                if event.timestamp > reply.now:
                    kind = f"the scheduler's {event.type}"
                    raise DecisionError(
                        f"its timestamp {event.timestamp} is after the reply's now, {reply.now}."
                    )
                self._wait_until(event.timestamp)
                kind = f"the scheduler's {event.type}"
                decision = wire.read_decision(event)
                self._handlers[type(decision)](decision)
                kind = "the scheduler"
            self._wait_until(reply.now)
        except DecisionError as error:
            raise DecisionError(f"{kind} at time {self._clock.now:g}: {error}") from None

    def _wait_until(self, time: float) -> None:
        if time > self._clock.now + _ROUNDING:
            while self._clock.now < time:
                self.engine.advance(time)

    def _waiting(self, key: str) -> Entry:
        job = self._catalogue.find(key)
        if job.state is not State.WAITING:
            raise DecisionError(f"job {key} is not waiting: it is {job.state or 'not submitted'}.")
        return job

    def _execute(self, order: wire.ExecuteJob) -> None:
        job = self._waiting(order.job_id)
        spec, nodes = job.spec, wire.read_hosts(order.alloc, self._platform)
        if order.additional_io_job is not None:
            raise DecisionError("additional_io_job is not modelled; it needs real Batsim.")
        if order.mapping and order.storage_mapping:
            raise DecisionError("Batsim takes a mapping or a storage_mapping, never both.")
        mapping = wire.read_mapping(order.mapping, len(nodes)) if order.mapping else None
        given = len(mapping or nodes)
        if given != spec.size and not _moldable(spec.profile):
            what = f"executors on {nodes}" if mapping else f"({nodes})"
            raise DecisionError(f"job {job.key} asks for {spec.size} hosts and got {given} {what}.")
        self._check_free(job, nodes)
        job.state = State.RUNNING
        job.run = self.engine.start(
            job.key,
            spec.profile,
            nodes,
            spec.walltime,
            partial(self._end, job),
            storage=order.storage_mapping,
            mapping=mapping,
        )
        self.tracer.started()

    def _check_free(self, job: Entry, nodes: NodeSet) -> None:
        states, options = self._hosts.states, self._options
        for host in nodes:
            if (state := states[host]) is HostState.IDLE:
                continue
            if state is not HostState.COMPUTING:
                condition = state.name.lower().replace("_", " ")
                raise DecisionError(f"job {job.key} got host {host}, which is {condition}.")
            is_store = host >= self._platform.size
            if options.disable_storage_sharing if is_store else not options.enable_compute_sharing:
                other = next(
                    other.key
                    for other in self._catalogue.jobs.values()
                    if other.state is State.RUNNING and other.run and host in other.run.nodes
                )
                cure = "drop --disable-storage" if is_store else "add --enable-compute"
                raise DecisionError(
                    f"job {job.key} got host {host}, where job {other} runs; "
                    f"if that is meant, {cure}-sharing."
                )

    def _reject(self, order: wire.RejectJob) -> None:
        self._close(self._waiting(order.job_id), State.REJECTED)

    def _kill(self, order: wire.KillJob) -> None:
        keys, progress = [], {}
        for job in map(self._catalogue.find, order.job_ids):
            if job.state in (None, State.WAITING):
                raise DecisionError(f"job {job.key} has not started; reject it instead.")
            if job.kill_asked:
                continue
            job.kill_asked = True
            keys.append(job.key)
            if job.run and job.state is State.RUNNING:
                progress[job.key] = wire.progress(job.profile_name, *self.engine.kill(job.run))
                self._end(job, job.run)
        if keys:
            self._tell("JOB_KILLED", {"job_ids": keys, "job_progress": progress})

    def _call_later(self, order: wire.CallMeLater) -> None:
        now = self._clock.now
        if order.timestamp <= min(now, round(now, wire.DECIMALS)):
            raise DecisionError(f"the time {order.timestamp} is not in the future.")
        call = partial(self._tell, "REQUESTED_CALL", {})
        self._clock.at(max(order.timestamp, now + _SHORTEST_CALL), call)

    def _register_profile(self, order: wire.RegisterProfile) -> None:
        self._need_registration()
        self._catalogue.register_profile(order.workload_name, order.profile_name, order.profile)

    def _register_job(self, order: wire.RegisterJob) -> None:
        self._need_registration()
        job = self._catalogue.register_job(order.job_id, order.job)
        self._submit(job, announce=self._options.acknowledge_dynamic_jobs)

    def _need_registration(self) -> None:
        if not self._options.enable_dynamic_jobs:
            raise DecisionError("dynamic jobs are off; add --enable-dynamic-jobs.")
        if not self._registering:
            raise DecisionError("it came after registration_finished; send continue_registration.")

    def _notify(self, order: wire.Notify) -> None:
        self._registering = (
            self._options.enable_dynamic_jobs and order.type == "continue_registration"
        )

    def _set_pstate(self, order: wire.SetResourceState) -> None:
        if not self._options.energy:
            raise DecisionError(f"power states are off; {self._to_get_energy}.")
        nodes, pstate = wire.read_hosts(order.resources, self._platform), int(order.state)
        self.tracer.switching(nodes, to_sleep=self._hosts.sleeps_in(nodes.bounds[0], pstate))
        end = self._hosts.set_pstate(nodes, pstate)

        def arrive() -> None:
            self.tracer.switched(nodes, pstate)
            self.tracer.host_states()
            self._tell("RESOURCE_STATE_CHANGED", {"resources": str(nodes), "state": str(pstate)})

        if end is None:
            arrive()
        else:
            self.tracer.host_states()
            self._clock.at(end, arrive)

    def _set_metadata(self, order: wire.SetJobMetadata) -> None:
        if '"' in order.metadata:
            raise DecisionError(f"the metadata of {order.job_id} holds a double quote.")
        self._catalogue.find(order.job_id).metadata = order.metadata

    def _query(self, _: wire.Query) -> None:
        if not self._hosts.meter:
            raise DecisionError(f"energy is not accounted; {self._to_get_energy}.")
        self._tell("ANSWER", wire.printed({"consumed_energy": self._hosts.meter.total()}))

    def _change_state(self, order: wire.ChangeJobState) -> None:
        raise DecisionError(
            f"job {order.job_id} cannot be made {order.job_state} this way, which ends in an "
            "abort or a deadlock on Batsim 4; use EXECUTE_JOB, KILL_JOB or REJECT_JOB."
        )


def _moldable(profile: Profile) -> bool:
    """Whether Batsim lets the job run on any number of hosts."""
    steps = profile.steps if isinstance(profile, Composed) else (profile,)
    return all(isinstance(step, HomogeneousTotal) for step in steps)
