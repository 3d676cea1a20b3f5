"""Batsim 4's side of its protocol: the requests that it sends and the replies that it accepts."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from typing import Annotated, Any, Literal, TypeAlias

from msgspec import DecodeError, Meta, Struct, ValidationError, convert, json

from noctule.formats.batsim_profiles import explain
from noctule.model.errors import DecisionError, InputError
from noctule.model.nodeset import NodeSet
from noctule.model.platform import Host, Platform
from noctule.model.profiles import Composed

DECIMALS = 6
"""Batsim prints every real number with this many."""

Json: TypeAlias = dict[str, Any]
_Time = Annotated[float, Meta(ge=-1e300, le=1e300)]


@dataclass(frozen=True, slots=True)
class Options:
    """The flags of Batsim that change what it says and accepts."""

    energy: bool = False
    forward_profiles_on_submission: bool = False
    enable_dynamic_jobs: bool = False
    acknowledge_dynamic_jobs: bool = False
    enable_profile_reuse: bool = False
    enable_compute_sharing: bool = False
    disable_storage_sharing: bool = False
    forward_unknown_events: bool = False
    sched_cfg: str = ""

    def __post_init__(self) -> None:
        if self.enable_profile_reuse and not self.enable_dynamic_jobs:
            raise InputError("--enable-profile-reuse needs --enable-dynamic-jobs; add it.")

    def switches(self) -> list[str]:
        """The flags that are on, as Batsim's command line spells them."""
        return ["--" + name.replace("_", "-") for name, on in asdict(self).items() if on is True]


class ExecuteJob(Struct):
    job_id: str
    alloc: str
    mapping: Annotated[dict[str, str | int], Meta(min_length=1)] | None = None
    storage_mapping: Annotated[dict[str, int], Meta(min_length=1)] | None = None
    additional_io_job: Json | None = None


class RejectJob(Struct):
    job_id: str


class KillJob(Struct):
    job_ids: Annotated[list[str], Meta(min_length=1)]


class CallMeLater(Struct):
    timestamp: _Time


class RegisterProfile(Struct):
    workload_name: str
    profile_name: str
    profile: Json


class RegisterJob(Struct):
    job_id: str
    job: Json


class SetResourceState(Struct):
    resources: str
    state: Annotated[str, Meta(pattern=r"^[0-9]{1,9}$")]


class SetJobMetadata(Struct):
    job_id: str
    metadata: str


class Query(Struct):
    requests: Annotated[dict[Literal["consumed_energy"], Json], Meta(min_length=1)]


class Notify(Struct):
    type: Literal["registration_finished", "continue_registration"]


class ChangeJobState(Struct):
    job_id: str
    job_state: str


class Unheard(Struct):
    """Batsim takes these, and only workflows and `recv` profiles would act on them."""


_DECISIONS: dict[str, type[Struct]] = {
    "EXECUTE_JOB": ExecuteJob,
    "REJECT_JOB": RejectJob,
    "KILL_JOB": KillJob,
    "CALL_ME_LATER": CallMeLater,
    "REGISTER_PROFILE": RegisterProfile,
    "REGISTER_JOB": RegisterJob,
    "SET_RESOURCE_STATE": SetResourceState,
    "SET_JOB_METADATA": SetJobMetadata,
    "QUERY": Query,
    "NOTIFY": Notify,
    "CHANGE_JOB_STATE": ChangeJobState,
    "ANSWER": Unheard,
    "TO_JOB_MSG": Unheard,
}


class ReplyEvent(Struct):
    timestamp: _Time
    type: str
    data: Json


class Reply(Struct):
    now: _Time
    events: list[ReplyEvent]


_decode_reply = json.Decoder(Reply).decode


def read_reply(message: bytes) -> Reply:
    try:
        return _decode_reply(message)
    except ValidationError as error:
        raise DecisionError(f"the reply breaks the protocol: {explain(error)}.") from None
    except (DecodeError, UnicodeDecodeError, RecursionError) as error:
        raise DecisionError(f"the reply is not JSON ({error}): {message[:80]!r}") from None


def read_decision(event: ReplyEvent) -> Struct:
    if event.type not in _DECISIONS:
        raise DecisionError(f"there is no such event; Batsim 4 takes {', '.join(_DECISIONS)}.")
    try:
        return convert(event.data, _DECISIONS[event.type])
    except ValidationError as error:
        raise DecisionError(f"{explain(error)}.") from None


def read_hosts(text: str, platform: Platform) -> NodeSet:
    """The hosts that a scheduler names, which must all exist."""
    try:
        nodes = NodeSet(text)
    except ValueError:
        nodes = NodeSet()
    if not nodes or "," in text:  # Batsim would stop reading at a comma
        raise DecisionError(f"{text!r} is not a set of hosts; write it as in '0-2 5'.")
    count = platform.size + len(platform.stores)
    if nodes.bounds[-1] > count:
        raise DecisionError(f"there is no host {nodes.bounds[-1] - 1}; the last is {count - 1}.")
    return nodes


def read_mapping(mapping: Mapping[str, str | int], hosts: int) -> list[int]:
    """For each executor, the place of its host in the allocation."""
    places = [str(mapping.get(str(executor))) for executor in range(len(mapping))]
    if not all(place.isdecimal() and int(place) < hosts for place in places):
        raise DecisionError(
            f"the mapping must give each executor from 0 to {len(mapping) - 1} "
            f"a place from 0 to {hosts - 1} in the allocation."
        )
    return list(map(int, places))


def request(now: float, events: list[Json]) -> bytes:
    return json.encode({"now": round(now, DECIMALS), "events": events})


def event(time: float, kind: str, data: Json) -> Json:
    return {"timestamp": round(time, DECIMALS), "type": kind, "data": data}


def printed(value: Any, depth: int = 30) -> Any:
    """A JSON value as it leaves Batsim, so that a scheduler reads the same numbers from both."""
    kind = type(value)
    if kind is float:
        return round(value, DECIMALS)
    if kind is dict and depth:  # the bound keeps a custom field from exhausting the stack
        return {key: printed(item, depth - 1) for key, item in value.items()}
    return [printed(item, depth - 1) for item in value] if kind is list and depth else value


def beginning(
    platform: Platform, options: Options, paths: Mapping[str, str], profiles: Mapping[str, Json]
) -> Json:
    """The data of SIMULATION_BEGINS."""
    return {
        "nb_resources": platform.size + len(platform.stores),
        "nb_compute_resources": platform.size,
        "nb_storage_resources": len(platform.stores),
        "allow_compute_sharing": options.enable_compute_sharing,
        "allow_storage_sharing": not options.disable_storage_sharing,
        "config": {
            "redis-enabled": False,
            "redis-hostname": "127.0.0.1",
            "redis-port": 6379,
            "redis-prefix": "default",
            "profiles-forwarded-on-submission": options.forward_profiles_on_submission,
            "dynamic-jobs-enabled": options.enable_dynamic_jobs,
            "dynamic-jobs-acknowledged": options.acknowledge_dynamic_jobs,
            "profile-reuse-enabled": options.enable_profile_reuse,
            "sched-config": options.sched_cfg,
            "forward-unknown-events": options.forward_unknown_events,
        },
        "compute_resources": list(map(_resource, platform.hosts)),
        "storage_resources": list(map(_resource, platform.stores)),
        "workloads": paths,
        "profiles": printed(dict(profiles)),
    }


def _resource(host: Host) -> Json:
    return {
        "id": host.id,
        "name": host.name,
        "state": "idle",
        "properties": {"role": "", **host.properties},
        "zone_properties": dict(host.zone_properties),
    }


def progress(name: str, path: Sequence[tuple[Composed, int]], fraction: float | None) -> Json:
    """One job's entry in JOB_KILLED."""
    if not path:
        if fraction is None:
            return {"profile_name": name, "current_task_index": -1}
        return {"profile_name": name, "progress": round(fraction, DECIMALS)}
    sequence, index = path[0]
    inner = progress(sequence.names[index % len(sequence.names)], path[1:], fraction)
    return {"profile_name": name, "current_task_index": index, "current_task": inner}
