"""The scheduler's side of Batsim 5's protocol, in its JSON form, as 5.0.0-rc2 speaks it.

A release may have more fields and events, so unknown ones are passed over. Batsim itself aborts
on a field that it does not know, so replies hold nothing but what rc2 has been seen to take.
"""

import sys
from collections.abc import Iterator, Sequence
from itertools import count
from math import ceil
from typing import Any

from msgspec import Struct, convert, json

from noctule.batsim.protocol.codec import ENDS, MALFORMED, Time, told_platform, unreadable
from noctule.formats.batsim_jobs import job_from_dict, registration
from noctule.formats.batsim_profiles import ProfileReader
from noctule.model import decisions as d
from noctule.model import events as e
from noctule.model.errors import InputError
from noctule.model.job import State
from noctule.model.nodeset import NodeSet
from noctule.model.platform import Host
from noctule.model.profiles import Composed
from noctule.model.version import VERSION
from noctule.model.workload import JobSpec

_JSON_FORMAT = (2).to_bytes(4, sys.byteorder)
# Batsim 4 has flags for these. Here the scheduler asks, before it knows what the run will need.
_HELLO = {
    "batprotocol_version": "1.0.0",
    "decision_component_name": "noctule",
    "decision_component_version": VERSION,
    "decision_component_commit": "",
    "requested_simulation_features": {
        "dynamic_registration": True,
        "profile_reuse": True,
        "forward_profiles_on_job_submission": True,
    },
}
_ONE_EXECUTOR_A_HOST = {
    "executor_placement_type": "PredefinedExecutorPlacementStrategyWrapper",
    "executor_placement": {"strategy": "SpreadOverHostsFirst"},
}
# The type of a profile -> its keys in a workload file -> the same in a message.
_WIRE_KEYS = {
    "ParallelTaskProfile": {"cpu": "computation_vector", "com": "communication_matrix"},
    "ParallelTaskHomogeneousProfile": {"cpu": "computation_amount", "com": "communication_amount"},
    "SequentialCompositionProfile": {"seq": "profile_ids", "repeat": "repetition_count"},
    "ParallelTaskOnStorageHomogeneousProfile": {"storage": "storage_name"},
    "ParallelTaskDataStagingBetweenStoragesProfile": {
        "nb_bytes": "bytes_to_transfer",
        "from": "emitter_storage_name",
        "to": "receiver_storage_name",
    },
}


class _Event(Struct, gc=False):
    event_type: str
    timestamp: Time | None = None
    event: dict[str, Any] = {}


class _Request(Struct, gc=False):
    now: Time = 0.0
    events: list[_Event] = []


class _Property(Struct):
    key: str
    value: str = ""


class _Host(Struct):
    id: int = 0
    name: str = ""
    pstate: int = 0
    core_count: int = 1
    computation_speed: tuple[float, ...] = ()
    properties: list[_Property] = []
    zone_properties: list[_Property] = []


class _Workload(Struct):
    name: str
    filename: str = ""


class _Begins(Struct):
    computation_hosts: list[_Host] = []
    storage_hosts: list[_Host] = []
    workloads: list[_Workload] = []


def is_greeting(frame: bytes) -> bool:
    """Batsim 5 opens with the length of a string and the string, where Batsim 4 sends JSON.

    >>> is_greeting(bytes(4)), is_greeting(b'{"now": 0, "events": []}')
    (True, False)
    """
    return len(frame) == 4 + int.from_bytes(frame[:4], sys.byteorder)


class Batsim5:
    tolerance = 2e-3
    """A call comes on a whole millisecond, and up to 10 microseconds after it."""

    def __init__(self) -> None:
        self.known: dict[str, JobSpec] = {}
        self._greeted = False
        self._described: dict[str, dict[str, Any]] = {}
        self._profiles = ProfileReader(self._described, complete=False)
        self._failing: set[str] = set()
        self._calls = count()
        self._decode = json.Decoder(_Request).decode
        self._encode = json.Encoder(enc_hook=float).encode

    def decode(self, frame: bytes) -> tuple[float, list[e.Event]]:
        if not self._greeted:  # its string is for the scheduler, whose settings are flags here
            return 0.0, []
        try:
            request = self._decode(frame.removesuffix(b"\0"))
            now = request.now
            return now, [event for raw in request.events if (event := self._event(raw, now))]
        except MALFORMED as error:
            raise unreadable(frame, 5, error) from None

    def encode(self, now: float, decisions: Sequence[d.Decision]) -> bytes:
        head, told = b"", [each for decision in decisions for each in self._describe(decision)]
        if not self._greeted:
            head, told, self._greeted = _JSON_FORMAT, [("EDCHelloEvent", _HELLO)], True
        events = [{"timestamp": now, "event_type": kind, "event": data} for kind, data in told]
        return head + self._encode({"now": now, "events": events}) + b"\0"  # rc1 needs the NUL

    def _event(self, event: _Event, now: float) -> e.Event | None:
        """Kills, switches and external events may carry the stamp of an earlier event."""
        time, data = now if event.timestamp is None else event.timestamp, event.event
        match event.event_type:
            case "JobCompletedEvent":
                key, state = str(data["job_id"]), ENDS[data["state"]]
                failed = state is State.SUCCEEDED and key in self._failing
                return e.Completed(time, key, State.FAILED if failed else state)
            case "JobSubmittedEvent":
                return self._submitted(time, data)
            case "RequestedCallEvent":
                return e.Called(time)
            case "JobsKilledEvent":
                return e.Killed(now, list(map(str, data["job_ids"])))
            case "HostsPStateChangedEvent":
                return e.PstateChanged(now, NodeSet(data["host_ids"]), int(data.get("pstate", 0)))
            case "HostsTurnedOnOffEvent":
                return e.PstateChanged(now, NodeSet(data["host_ids"]), int(data.get("state", 0)))
            case "AllStaticJobsHaveBeenSubmittedEvent":
                return e.NoMoreJobs(time)
            case "AllStaticExternalEventsHaveBeenInjectedEvent":
                return None
            case "SimulationBeginsEvent":
                return _began(convert(data, _Begins))
            case "SimulationEndsEvent":
                return e.Ended(time)
        return e.Unknown(now, event.event_type)

    def _submitted(self, time: float, data: dict[str, Any]) -> e.Submitted:
        key, job = str(data["job_id"]), data["job"]
        size, submit = job.get("resource_request", 0), data.get("submission_time", time)
        spec = self.known.get(key)
        if spec is None or size != spec.size or abs(submit - spec.submit) > 1e-3:
            workload, profile = key.partition("!")[0], str(job.get("profile_id", ""))
            if told := data.get("profile"):
                self._described.setdefault(profile, _as_in_a_file(told))
            description = {"id": key, "subtime": submit, "res": size, "profile": profile}
            description |= {
                "walltime": job.get("walltime"),
                "extra_data": job.get("extra_data", ""),
            }
            try:
                spec = job_from_dict(description, self._profiles, workload)
            except InputError as error:
                raise InputError(f"Batsim's job {key}: {error}") from None
            spec.profile_name = profile.removeprefix(f"{workload}!")
        return e.Submitted(time, key, spec)

    def _describe(self, decision: d.Decision) -> Iterator[tuple[str, dict[str, Any]]]:
        match decision:
            case d.Execute(key, nodes, storage):
                allocation = {"host_allocation": str(nodes), **_ONE_EXECUTOR_A_HOST}
                stores = [{"storage_name": k, "host_id": v} for k, v in (storage or {}).items()]
                placed = {"storage_placement": stores} if stores else {}
                yield "ExecuteJobEvent", {"job_id": key, "allocation": allocation, **placed}
            case d.CallAt(time):
                # Rounded up, but 0.1 + 0.2 s is 300 ms.
                when = {"time": ceil(time * 1000 - 1e-4), "time_unit": "Millisecond"}
                name = {"call_me_later_id": str(next(self._calls))}
                yield "CallMeLaterEvent", {**name, "when_type": "OneShot", "when": when}
            case d.Kill(keys):
                yield "KillJobsEvent", {"job_ids": keys}
            case d.Reject(key):
                yield "RejectJobEvent", {"job_id": key}
            case d.Register(spec):
                yield from self._registration(spec)
            case d.SetPstate(nodes, pstate, True):
                yield "TurnOnOffHostsEvent", {"host_ids": str(nodes), "state": pstate}
            case d.SetPstate(nodes, pstate):
                yield "ChangeHostsPStateEvent", {"host_ids": str(nodes), "pstate": pstate}
            case d.FinishRegistration():
                yield "FinishRegistrationEvent", {}

    def _registration(self, spec: JobSpec) -> Iterator[tuple[str, dict[str, Any]]]:
        """No message can give a profile a return code, so we turn its success into failure."""
        job, profiles = registration(spec, 5)
        if isinstance(spec.profile, Composed) and spec.profile_name:
            job["profile"], profiles = spec.profile_name, {}
        for name, description in profiles.items():
            if description.pop("ret", 0):
                if name != job["profile"]:
                    raise InputError(
                        f"job {spec.id} needs a new profile with a step that fails, which "
                        "Batsim 5 cannot be told; use the embedded backend."
                    )
                self._failing.add(job["id"])
            yield (
                "RegisterProfileEvent",
                {"profile": _on_the_wire(spec.workload, name, description)},
            )
        told = {"resource_request": spec.size, "profile_id": f"{spec.workload}!{job['profile']}"}
        told |= {key: job[key] for key in ("walltime", "extra_data") if key in job}
        yield "RegisterJobEvent", {"job_id": job["id"], "job": told}


def _began(data: _Begins) -> e.Began:
    platform = told_platform(map(_host, data.computation_hosts), map(_host, data.storage_hosts))
    return e.Began(platform, {each.name: each.filename for each in data.workloads}, True)


def _host(host: _Host) -> Host:
    own = {"role": ""} | {each.key: each.value for each in host.properties}
    zone = {each.key: each.value for each in host.zone_properties}
    return Host(host.id, host.name, host.computation_speed, host.pstate, host.core_count, own, zone)


def _as_in_a_file(told: dict[str, Any]) -> dict[str, Any]:
    kind = told["profile_type"]
    names = {wire: key for key, wire in _WIRE_KEYS.get(kind, {}).items()}
    return {"type": kind} | {names.get(key, key): value for key, value in told["profile"].items()}


def _on_the_wire(workload: str, name: str, description: dict[str, Any]) -> dict[str, Any]:
    kind = description.pop("type")
    if "seq" in description:
        description["seq"] = [f"{workload}!{step}" for step in description["seq"]]
    names = _WIRE_KEYS.get(kind, {})
    fields = {names.get(key, key): value for key, value in description.items()}
    return {"id": f"{workload}!{name}", "profile_type": kind, "profile": fields}
