"""All that the model knows of one Slurm installation. Names are in lower case, times in seconds."""

from bisect import bisect_right
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from math import inf
from operator import itemgetter
from types import MappingProxyType
from typing import NamedTuple, TypeAlias

from noctule.formats.node_lists import expand
from noctule.model.masks import Mask
from noctule.model.needs import Layout
from noctule.model.units import DAY, MINUTE
from noctule.model.workload import JobSpec

MEGABYTE = 2**20
Tres: TypeAlias = Mapping[str, float]
"""Amounts under Slurm's names: `cpu`, `mem` in megabytes, `node`, `gres/gpu` and `billing`."""
Caps: TypeAlias = dict[tuple[str, str], float]
"""(A limit such as `GrpTRES`, what it counts) -> the most. It may count `jobs` or `seconds` too."""


class Parameters(NamedTuple):
    """`SchedulerParameters`, with their defaults. `bf_window` is in minutes. A cap of 0 is off."""

    sched_interval: float = 60
    batch_sched_delay: float = 3
    default_queue_depth: float = 100
    bf_interval: float = 30
    bf_resolution: float = 60
    bf_window: float = 1440
    bf_max_job_test: float = 500
    bf_max_job_array_resv: float = 20
    bf_max_job_user: float = 0
    bf_max_job_part: float = 0
    bf_max_job_user_part: float = 0
    bf_max_job_assoc: float = 0
    bf_max_job_start: float = 0


class Weights(NamedTuple):
    """The settings of `priority/multifactor`."""

    age: float = 0
    fairshare: float = 0
    jobsize: float = 0
    partition: float = 0
    qos: float = 0
    assoc: float = 0
    tres: Tres = MappingProxyType({})
    max_age: float = 7 * DAY
    half_life: float = 7 * DAY
    period: float = 5 * MINUTE
    favor_small: bool = False


@dataclass(eq=False)
class Partition:
    name: str
    nodes: Mask
    tier: float = 1
    factor: float = 1
    max_time: float = inf
    min_nodes: float = 0
    max_nodes: float = inf
    qos: str = ""
    billing: Tres = field(default_factory=dict)
    memory_per_cpu: float = 0
    """The default, in bytes."""


@dataclass(eq=False)
class Qos:
    name: str
    priority: float = 0
    usage_factor: float = 1
    flags: frozenset[str] = frozenset()
    caps: Caps = field(default_factory=dict)


@dataclass(eq=False)
class Association:
    """An account, or with a `user` one of its members. `shares` is None for Slurm's `parent`."""

    account: str
    user: str = ""
    partition: str = ""
    parent: "Association | None" = None
    shares: float | None = 1
    priority: float | None = None
    default_qos: str = ""
    caps: Caps = field(default_factory=dict)

    def lineage(self) -> list["Association"]:
        """Itself, then each account above it."""
        return [self, *(self.parent.lineage() if self.parent else ())]


Associations: TypeAlias = dict[tuple[str, str, str], Association]
"""By account, user and partition."""


class Period(NamedTuple):
    """A reservation, or a node's downtime."""

    start: float
    end: float
    nodes: Mask
    name: str = ""


@dataclass
class Site:
    """
    Attributes:
        weights: None under `priority/basic`.
        flags: `PriorityFlags`.
        by_weight: The nodes of each `Weight`, from the lowest.
        partitions: Every one that a job names. That of the name "" is the default.
        accounts: The account of each user, for the jobs that name none.
        down: From each time on, the nodes that take no job.
        node_ids: By name, if the log was recorded on these nodes; else empty.
        released: The ids of the jobs that rejoined the queue at its back.
        epoch: The Unix time of time 0, since Slurm rounds on its own clock.
        tried: The keys that the user has changed, in lower case.
    """

    layout: Layout
    parameters: Parameters
    backfills: bool
    weights: Weights | None
    flags: frozenset[str]
    enforces_limits: bool
    by_weight: Sequence[Mask]
    partitions: dict[str, Partition]
    qos: dict[str, Qos]
    associations: Associations
    accounts: dict[str, str]
    reservations: Sequence[Period]
    down: Sequence[tuple[float, Mask]]
    node_ids: Mapping[str, int]
    tried: frozenset[str]
    epoch: float
    released: frozenset[str]

    def up_at(self, time: float) -> Mask:
        at = bisect_right(self.down, time, key=itemgetter(0))
        return (1 << self.layout.size) - 1 & ~(self.down[at - 1][1] if at else 0)

    def recorded_nodes(self, spec: JobSpec) -> Mask:
        """None at all unless this machine has every one of them."""
        names = expand(spec.recorded_nodes or "") if self.node_ids else []
        nodes = sum({1 << self.node_ids[name] for name in names if name in self.node_ids})
        return nodes if nodes.bit_count() == spec.size else 0

    def association(self, account: str | None, user: str | None, partition: str) -> Association:
        """A user or an account that the table lacks is added, with one share."""
        user, known = (user or "nobody").lower(), self.associations
        account = (account or self.accounts.get(user, "root")).lower()
        if found := known.get((account, user, partition)) or known.get((account, user, "")):
            return found
        root = known.setdefault(("root", "", ""), Association("root"))
        parent = known.setdefault((account, "", ""), Association(account, parent=root))
        return known.setdefault((account, user, ""), Association(account, user, parent=parent))

    def total(self, nodes: Mask) -> Tres:
        counts = [(kind, (own & nodes).bit_count()) for kind, own in self.layout.kinds.items()]
        return {
            "node": nodes.bit_count(),
            "cpu": sum(kind.cores * count for kind, count in counts),
            "mem": sum(kind.memory * count for kind, count in counts if count) / MEGABYTE,
            "gres/gpu": sum(kind.gpus * count for kind, count in counts),
        }
