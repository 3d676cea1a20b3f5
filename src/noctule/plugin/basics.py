"""The settings that every run has."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any

from noctule.core.agent import Agent
from noctule.core.policy import Policy, Predictor
from noctule.formats.named_nodes import parse_memory
from noctule.formats.simgrid import parse_roles
from noctule.formats.user_code import is_python_file, load_function, make_instance
from noctule.generators.platforms import MAX_NODES
from noctule.lazy import FeatureTable, Late
from noctule.metrics.schedule import Window, chosen_window
from noctule.model.errors import InputError
from noctule.model.job import Job
from noctule.model.workload import JobSpec
from noctule.plugin.settings import (
    Setting,
    Settings,
    anything,
    count,
    duration,
    natural,
    one_of,
    parts,
    positive,
    positive_duration,
    share,
    switch,
)
from noctule.policies import POLICIES
from noctule.policies.orders import every_order
from noctule.policies.placement import PLACEMENTS
from noctule.policies.predictors import PREDICTORS

BACKENDS = {
    "embedded": "Noctule's own engine, in this process.",
    "batsim": "Real Batsim, started for this run and driven over ZeroMQ.",
}


_OF_FEATURES: FeatureTable[Late] = FeatureTable({}, "policies")


def every_policy() -> dict[str, type[Policy]]:
    """The built-in ones, then those of features, which this imports."""
    return POLICIES | {name: late.load() for name, late in _OF_FEATURES.items()}


def _nodes(value: Any) -> int:
    if (nodes := count(value)) > MAX_NODES:
        raise InputError(f"{nodes:,} is past the limit of {MAX_NODES:,} nodes")
    return nodes


def _storage(value: Any) -> dict[str, str]:
    if isinstance(value, Mapping):
        return {str(label): str(host) for label, host in value.items()}
    pairs = [[part.strip() for part in pair.split("=")] for pair in str(value).split(",")]
    if any(len(pair) != 2 or not all(pair) for pair in pairs):
        raise InputError(f"write {value!r} as LABEL=HOST, with commas between several")
    return {pair[0]: pair[1] for pair in pairs}


def _window(value: Any) -> tuple[float, float]:
    if len(bounds := parts(value)) != 2:
        raise InputError(f"write {value!r} as START,END, such as 10d,30d")
    return duration(bounds[0]), duration(bounds[1])


def _function(name: str, *parameters: str) -> Callable[[Any], Any]:
    """A user's file is loaded here, once for a run. A name is left for the policy to read."""
    return lambda value: load_function(value, name, *parameters) if is_python_file(value) else value


def _predictor(value: Any) -> Any:
    return make_instance(value, Predictor) if is_python_file(value) else value


def _agents(value: Any) -> list[Any] | None:
    if isinstance(value, str):
        value = [] if value.strip().lower() == "off" else [value]
    agents = list(value) if isinstance(value, Iterable) else [value]
    for agent in agents:
        kind = agent if isinstance(agent, type) else type(agent)
        if not is_python_file(agent) and not issubclass(kind, Agent):
            raise InputError(f"{agent!r} is no FILE.py and no noctule.Agent")
    return agents or None


# fmt: off
WORKLOAD: Setting[Any] = Setting(
    "workload", anything, None, "A log, a Batsim workload or a recipe.", "FILE",
    path=True, serve=False)
PLATFORM: Setting[Any] = Setting(
    "platform", anything, None, "SimGrid XML, a slurm.conf, sinfo's output or a table of nodes.",
    "FILE", path=True)
NODES: Setting[int | None] = Setting(
    "nodes", _nodes, None, "The number of nodes. Default: the log's header, or what it shows.",
    "N", serve=False)
MEMORY_PER_NODE: Setting[float | None] = Setting(
    "memory_per_node", parse_memory, None, "The memory of each node, such as 256GiB.", "SIZE",
    serve=False)
GPUS_PER_NODE: Setting[int | None] = Setting(
    "gpus_per_node", natural, None, "The GPUs of each node. Default: what the log shows.", "N",
    serve=False)
MASTER: Setting[str | None] = Setting(
    "master", str, None, "The platform's master host, if no role or name marks it.", "HOST")
ROLES: Setting[dict[str, str] | None] = Setting(
    "roles", parse_roles, None, "Make hosts storage, master or compute_node, as Batsim's -r does.",
    "HOST,...:ROLE", join=",".join)
STORAGE: Setting[dict[str, str] | None] = Setting(
    "storage", _storage, None, "The store for each storage label. Default: the host of that name.",
    "LABEL=HOST,...", join=",".join)
SPEED = Setting(
    "speed", positive, 1.0, "Divide run times and limits by this.", "X", serve=False)
SEED = Setting("seed", natural, 0, "Every random stream derives from it.", "N")
BACKEND = Setting(
    "backend", one_of("backend", lambda: BACKENDS), "embedded", "What runs the jobs.", "NAME",
    choices=lambda: BACKENDS, serve=False)
BATSIM: Setting[str | None] = Setting(
    "batsim", str, None, "The program for --backend batsim. Default: batsim on PATH.", "PROGRAM",
    serve=False)
TIMEOUT: Setting[float | None] = Setting(
    "timeout", positive_duration, None, "Give up on a Batsim that is silent for this long.",
    "DURATION")
VALIDATE = Setting("validate", switch, False, "Check the cluster's invariants after every event.")

POLICY: Setting[Any] = Setting(
    "policy", anything, "easy", "A built-in policy, a file with your own, or a trained AGENT.json.",
    "NAME|FILE.py", choices=every_policy, path=(".py", ".json"))
ORDER: Setting[Any] = Setting(
    "order", _function("order", "job", "cluster"), None,
    "The order of the queue. Default: fcfs.", "NAME|FILE.py", choices=every_order, path=".py")
BACKFILL_ORDER: Setting[Any] = Setting(
    "backfill_order", _function("order", "job", "cluster"), None,
    "The order in which EASY tries jobs behind the head.", "NAME|FILE.py", path=".py")
STARVATION: Setting[float | None] = Setting(
    "starvation", duration, None, "Jobs that have waited longer go first, whatever the order.",
    "DURATION")
PREDICTOR: Setting[Any] = Setting(
    "predictor", _predictor, None, "The run time to plan with. Default: limit.",
    "NAME|FILE.py", choices=lambda: PREDICTORS, path=".py")
PLACEMENT: Setting[Any] = Setting(
    "placement", _function("placement", "job", "free_nodes", "cluster"), None,
    "Which free nodes a job gets. Default: lowest.", "NAME|FILE.py", choices=lambda: PLACEMENTS,
    path=".py")
AGENTS: Setting[list[Any] | None] = Setting(
    "agents", _agents, None, "Your own agent, which acts beside the policy.", "FILE.py", path=True,
    join=list)

WINDOW: Setting[tuple[float, float] | None] = Setting(
    "window", _window, None, "Measure between these times. Default: the whole run.", "START,END")
TRIM = Setting(
    "trim", share, 0.0, "Leave this share of the submission span out of the metrics at each end.",
    "SHARE")
TAU = Setting(
    "tau", positive_duration, 10.0, "The shortest run time in bounded slowdown.", "DURATION")
OWN_METRICS: Setting[list[Any] | None] = Setting(
    "own_metrics", Late("noctule.plugin.own_metrics", "load_metrics"), None,
    "A file of your own metrics, which join the summary.", "FILE.py", path=True, join=list)
# fmt: on


def measured_window(settings: Settings, jobs: Iterable[Job | JobSpec]) -> Window | None:
    """What `window` and `trim` ask for; None for the whole run."""
    return chosen_window((job.submit for job in jobs), settings[WINDOW], settings[TRIM])
