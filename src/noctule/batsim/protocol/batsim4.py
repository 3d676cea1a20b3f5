"""The scheduler's side of Batsim 4's JSON protocol."""

from collections.abc import Iterator, Sequence
from typing import Any

from msgspec import Struct, convert, json

from noctule.batsim.protocol.codec import ENDS, MALFORMED, Time, told_platform, unreadable
from noctule.formats.batsim_jobs import job_from_dict, registration
from noctule.formats.batsim_profiles import ProfileReader
from noctule.model import decisions as d
from noctule.model import events as e
from noctule.model.errors import InputError
from noctule.model.nodeset import NodeSet
from noctule.model.platform import Host
from noctule.model.profiles import Composed
from noctule.model.workload import JobSpec

_AVAILABLE = {"event_machine_available": True, "event_machine_unavailable": False}


class _Event(Struct, gc=False):
    timestamp: Time
    type: str
    data: dict[str, Any] = {}


class _Request(Struct, gc=False):
    now: Time
    events: list[_Event]


class _Resource(Struct):
    id: int
    name: str = ""
    properties: dict[str, str] = {}
    zone_properties: dict[str, str] = {}


class _Begins(Struct):
    compute_resources: list[_Resource] = []
    storage_resources: list[_Resource] = []
    config: dict[str, Any] = {}
    workloads: dict[str, str] = {}
    profiles: dict[str, dict[str, Any]] = {}


class Batsim4:
    tolerance = 1e-3

    def __init__(self) -> None:
        self.known: dict[str, JobSpec] = {}
        self._profiles: dict[str, dict[str, Any]] = {}
        self._readers: dict[str, ProfileReader] = {}
        self._registered: set[str] = set()
        self._reuse = self._acknowledges = False
        self._decode, self._encode = (
            json.Decoder(_Request).decode,
            json.Encoder(enc_hook=float).encode,
        )

    def decode(self, frame: bytes) -> tuple[float, list[e.Event]]:
        try:
            request = self._decode(frame)
            return request.now, [*filter(None, map(self._event, request.events))]
        except MALFORMED as error:
            raise unreadable(frame, 4, error) from None

    def encode(self, now: float, decisions: Sequence[d.Decision]) -> bytes:
        events = []
        for decision in decisions:
            if type(decision) is d.Execute:  # most are, and `match` is slow
                events.append({"timestamp": now, "type": "EXECUTE_JOB", "data": _start(decision)})
            else:
                for kind, data in self._describe(decision):
                    events.append({"timestamp": now, "type": kind, "data": data})
        return self._encode({"now": now, "events": events})

    def _event(self, event: _Event) -> e.Event | None:
        time, data = event.timestamp, event.data
        match event.type:
            case "JOB_COMPLETED":
                return e.Completed(time, str(data["job_id"]), ENDS[data["job_state"]])
            case "JOB_SUBMITTED":
                return self._submitted(time, data)
            case "REQUESTED_CALL":
                return e.Called(time)
            case "JOB_KILLED":
                return e.Killed(time, list(map(str, data["job_ids"])))
            case "RESOURCE_STATE_CHANGED":
                return e.PstateChanged(time, NodeSet(str(data["resources"])), int(data["state"]))
            case "NOTIFY":
                return _notification(time, data)
            case "SIMULATION_BEGINS":
                return self._began(convert(data, _Begins))
            case "SIMULATION_ENDS":
                return e.Ended(time)
        return e.Unknown(time, event.type)

    def _began(self, data: _Begins) -> e.Began:
        if data.config.get("redis-enabled"):
            raise InputError(
                "Batsim runs with --enable-redis, which is not supported; start it without, and "
                "jobs travel in the messages."
            )
        self._profiles = data.profiles
        self._reuse = bool(data.config.get("profile-reuse-enabled"))
        self._acknowledges = bool(data.config.get("dynamic-jobs-acknowledged"))
        platform = told_platform(
            map(_host, data.compute_resources), map(_host, data.storage_resources)
        )
        dynamic = bool(data.config.get("dynamic-jobs-enabled"))
        return e.Began(platform, data.workloads, dynamic, maps_executors=True)

    def _submitted(self, time: float, data: dict[str, Any]) -> e.Submitted | None:
        key = str(data["job_id"])
        if key in self._registered:  # an acknowledgement
            self._registered.remove(key)
            return None
        job, spec = data["job"], self.known.get(key)
        if spec is None or job["res"] != spec.size or abs(job["subtime"] - spec.submit) > 1e-3:
            workload = key.partition("!")[0]
            described = self._profiles.setdefault(workload, {})
            if "profile" in data:
                described.setdefault(str(job["profile"]), data["profile"])
            if workload not in self._readers:
                self._readers[workload] = ProfileReader(described, complete=False)
            try:
                spec = job_from_dict(job, self._readers[workload], workload)
            except InputError as error:
                raise InputError(f"Batsim's job {key}: {error}") from None
        return e.Submitted(time, key, spec)

    def _describe(self, decision: d.Decision) -> Iterator[tuple[str, dict[str, Any]]]:
        match decision:
            case d.CallAt(time):
                yield "CALL_ME_LATER", {"timestamp": time}
            case d.Kill(keys):
                yield "KILL_JOB", {"job_ids": keys}
            case d.Reject(key):
                yield "REJECT_JOB", {"job_id": key}
            case d.Register(spec):
                yield from self._registration(spec)
            case d.SetPstate(nodes, pstate):
                yield "SET_RESOURCE_STATE", {"resources": str(nodes), "state": str(pstate)}
            case d.FinishRegistration():
                yield "NOTIFY", {"type": "registration_finished"}

    def _registration(self, spec: JobSpec) -> Iterator[tuple[str, dict[str, Any]]]:
        job, profiles = registration(spec)
        if isinstance(spec.profile, Composed):  # Batsim crashes on one that was registered
            if spec.profile_name is None:
                raise InputError(
                    f"job {spec.id} needs a new composed profile, on which Batsim 4 crashes; "
                    "use the embedded backend."
                )
            if not self._reuse:
                raise InputError(
                    f"job {spec.id} runs a composed profile again, for which Batsim needs "
                    "--enable-profile-reuse; start it with that."
                )
            job["profile"], profiles = spec.profile_name, {}
        for name, profile in profiles.items():
            names = {"workload_name": spec.workload, "profile_name": name}
            yield "REGISTER_PROFILE", {**names, "profile": profile}
        if self._acknowledges:
            self._registered.add(job["id"])
        yield "REGISTER_JOB", {"job_id": job["id"], "job": job}


def _start(order: d.Execute) -> dict[str, Any]:
    data: dict[str, Any] = {"job_id": order.key, "alloc": str(order.nodes)}
    if any(order.executors):
        places = [str(at) for at, count in enumerate(order.executors) for _ in range(count)]
        data["mapping"] = {str(rank): at for rank, at in enumerate(places)}
    elif order.storage:
        data["storage_mapping"] = order.storage
    return data


def _host(resource: _Resource) -> Host:
    """Batsim 4 does not tell speeds or cores."""
    return Host(resource.id, resource.name, (), 0, 0, resource.properties, resource.zone_properties)


def _notification(time: float, data: dict[str, Any]) -> e.Event | None:
    kind = str(data["type"])
    if kind == "no_more_static_job_to_submit":
        return e.NoMoreJobs(time)
    if kind in _AVAILABLE:
        return e.AvailabilityChanged(time, NodeSet(str(data["resources"])), _AVAILABLE[kind])
    return None if kind == "no_more_external_event_to_occur" else e.Unknown(time, kind)
