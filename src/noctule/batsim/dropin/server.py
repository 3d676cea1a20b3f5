"""Batsim's server without a socket: it submits jobs, plays replies and names their mistakes."""

from collections.abc import Callable, Generator, Sequence
from functools import partial
from itertools import islice
from typing import Any

from noctule.batsim.dropin.catalogue import Catalogue, Entry
from noctule.batsim.dropin.senders import Note, Sender, feed, nothing, replay
from noctule.batsim.dropin.tracer import Tracer
from noctule.batsim.protocol import batsim4_server as wire
from noctule.engine.hosts import HostState
from noctule.engine.notifications import NotifyingEngine
from noctule.engine.simulator import Run
from noctule.formats.external_events import AVAILABLE, ExternalEvent, by_file
from noctule.model.errors import DecisionError, InputError, SimulationError
from noctule.model.job import State
from noctule.model.nodeset import NodeSet
from noctule.model.platform import Platform
from noctule.model.profiles import Composed, HomogeneousTotal, Profile

_SHORTEST_CALL = 1e-5
_NO_MORE_JOBS, _NO_MORE_EVENTS = "no_more_static_job_to_submit", "no_more_external_event_to_occur"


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
        self.engine = NotifyingEngine[tuple[Note, Sender | None]](platform, energy=options.energy)
        self.tracer = Tracer(platform, self.engine)
        self._platform, self._catalogue, self._options = platform, catalogue, options
        self._clock, self._hosts = self.engine.clock, self.engine.hosts
        self._to_get_energy = to_get_energy
        self._outbox: list[wire.Json] = []
        self._ended: list[Entry] = []
        self._open_jobs = 0
        self._promised = 0
        """Calls, switches and kills that the scheduler has yet to hear of."""
        self._replying = False
        self._decided_at = 0.0
        """The time as the scheduler knows it, which is behind the clock by its notes' way."""
        self._registering = options.enable_dynamic_jobs
        files = [] if events is None else by_file(events)
        self._feeds = {_NO_MORE_JOBS: len(catalogue.static), _NO_MORE_EVENTS: len(files)}
        self._submitters = [
            self._feed([(job.spec.submit, job) for job in jobs], self._submit, _NO_MORE_JOBS)
            for jobs in catalogue.static
        ]
        for sender in self._submitters:
            self._resume(sender)
        for file in files:
            self._resume(self._feed([(e.time, e) for e in file], self._occur, _NO_MORE_EVENTS))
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
        engine = self.engine
        while True:
            if not (self._replying or engine.backlog):
                if self._outbox:
                    self._decided_at = round(clock.now, wire.DECIMALS)
                    request, self._outbox = wire.request(clock.now, self._outbox), []
                    for job in self._ended:
                        catalogue.forget(job, keep_profile=self._options.enable_profile_reuse)
                    self._ended.clear()
                    self._play((yield request))
                elif self._is_over():
                    break
            if (arrived := engine.receive()) is None:
                raise SimulationError(f"deadlock at time {clock.now:g}: {self._what_is_left()}")
            note, sender = arrived
            if sender:
                self._resume(sender)
            note()
        yield wire.request(clock.now, [wire.event(clock.now, "SIMULATION_ENDS", {})])

    def _is_over(self) -> bool:
        return not (
            self._open_jobs or self._promised or self._registering or any(self._feeds.values())
        )

    def _tell(self, kind: str, data: wire.Json) -> None:
        self._outbox.append(wire.event(self._clock.now, kind, data))

    def _keep_promise(self, kind: str, data: wire.Json) -> None:
        self._promised -= 1
        self._tell(kind, data)

    def _resume(self, sender: Sender) -> None:
        """Let a sender go on to its next sleep or note."""
        step = next(sender, None)
        if isinstance(step, float):
            self._clock.sleep(step, partial(self._resume, sender))
        elif step:
            is_first = self.tracer.first_job_at == self._clock.now and sender in self._submitters
            self.engine.post((step, sender), metered=is_first)

    def _feed(self, items: list[tuple[float, Any]], act: Callable[[Any], None], end: str) -> Sender:
        on_due = self.tracer.submitted if end == _NO_MORE_JOBS else nothing
        return feed(self._clock, items, act, on_due, partial(self._farewell, end))

    def _farewell(self, kind: str) -> None:
        self._feeds[kind] -= 1
        if not self._feeds[kind]:
            self._tell("NOTIFY", {"type": kind})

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
        self.tracer.stopped()
        self.engine.post_end((partial(self._report_end, job, run), None), run)

    def _report_end(self, job: Entry, run: Run) -> None:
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
        return ("; ".join(causes) or "a switch, or a link to the master, has a speed of 0") + "."

    def _play(self, message: bytes) -> None:
        """The platform runs on while the scheduler takes time."""
        try:
            reply = wire.read_reply(message)
        except DecisionError as error:
            raise self._mistake("the scheduler", error) from None
        for event in reply.events:
            if event.timestamp > reply.now:
                late = f"its timestamp {event.timestamp} is after the reply's now, {reply.now}."
                raise self._mistake(f"the scheduler's {event.type}", late)
        self._replying = True
        self._resume(replay(self._clock, reply, self._apply, self._replied))

    def _apply(self, event: wire.ReplyEvent) -> None:
        self._decided_at = max(self._decided_at, event.timestamp)
        try:
            decision = wire.read_decision(event)
            self._handlers[type(decision)](decision)
        except DecisionError as error:
            raise self._mistake(f"the scheduler's {event.type}", error) from None

    def _replied(self) -> None:
        self._replying = False

    def _mistake(self, whose: str, what: object) -> DecisionError:
        return DecisionError(f"{whose} at time {self._decided_at:g}: {what}")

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
                    if other.run and other.run.state is State.RUNNING and host in other.run.nodes
                )
                cure = "drop --disable-storage" if is_store else "add --enable-compute"
                raise DecisionError(
                    f"job {job.key} got host {host}, where job {other} runs; "
                    f"if that is meant, {cure}-sharing."
                )

    def _reject(self, order: wire.RejectJob) -> None:
        self._close(self._waiting(order.job_id), State.REJECTED)

    def _kill(self, order: wire.KillJob) -> None:
        keys, progress, killed = [], {}, []
        for job in map(self._catalogue.find, order.job_ids):
            if job.state in (None, State.WAITING):
                raise DecisionError(f"job {job.key} has not started; reject it instead.")
            if job.kill_asked:
                continue
            job.kill_asked = True
            keys.append(job.key)
            if job.run and job.run.state is State.RUNNING:
                progress[job.key] = wire.progress(job.profile_name, *self.engine.kill(job.run))
                self.tracer.stopped()
                killed.append((job, job.run))
        if keys:
            self._promised += 1
            data = {"job_ids": keys, "job_progress": progress}
            ends_a_delay = any(run.code == -1 for _, run in killed)
            self.engine.post((partial(self._report_kill, killed, data), None), metered=ends_a_delay)

    def _report_kill(self, killed: list[tuple[Entry, Run]], data: wire.Json) -> None:
        for job, run in killed:
            self._report_end(job, run)
        self._keep_promise("JOB_KILLED", data)

    def _call_later(self, order: wire.CallMeLater) -> None:
        if order.timestamp <= min(self._decided_at, self._clock.now):
            raise DecisionError(f"the time {order.timestamp} is not in the future.")
        self._promised += 1
        call = partial(self._keep_promise, "REQUESTED_CALL", {})
        seconds = max(order.timestamp - self._clock.now, _SHORTEST_CALL)
        self._clock.sleep(seconds, partial(self.engine.post, (call, None)))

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
        lengths = {host: self._hosts.set_pstate(NodeSet([host]), pstate) for host in nodes}
        switching = {host: each for host, each in lengths.items() if each is not None}
        self._promised += 1

        def arrive(host: int) -> None:
            switching.pop(host, None)
            if not switching:
                self.tracer.switched(nodes, pstate)
                self.tracer.host_states()
                data = {"resources": str(nodes), "state": str(pstate)}
                self._keep_promise("RESOURCE_STATE_CHANGED", data)
                self.engine.look_again()

        if not switching:
            arrive(nodes.bounds[0])
            return
        self.tracer.host_states()
        for host, seconds in switching.items():
            note = partial(arrive, host), None
            self._clock.after(seconds, partial(self.engine.post, note, host, metered=True))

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
