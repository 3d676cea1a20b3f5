"""What a job really does once it runs: Batsim's profile types, and a log's run time."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple, TypeAlias


@dataclass(slots=True, unsafe_hash=True)  # not frozen: a log builds one per distinct run time
class Delay:
    """Batsim's `delay`. It draws idle power, and is killed if it equals the job's limit."""

    seconds: float
    ret: int = 0


@dataclass(slots=True, unsafe_hash=True)
class Busy(Delay):
    """A run time from a log or a generator.

    It stands for real work, so it draws busy power and succeeds if it equals the job's limit.
    """


@dataclass(frozen=True, slots=True)
class Parallel:
    """Flops for each executor, and bytes from executor i to j at `com[i * n + j]`, if any."""

    cpu: tuple[float, ...]
    com: tuple[float, ...]
    ret: int = 0


@dataclass(frozen=True, slots=True)
class Homogeneous:
    """Flops on each executor, and bytes for each ordered pair of executors."""

    cpu: float
    com: float = 0.0
    ret: int = 0


@dataclass(frozen=True, slots=True)
class HomogeneousTotal:
    """`Homogeneous` with both amounts divided by the number of executors."""

    cpu: float
    com: float = 0.0
    ret: int = 0


@dataclass(frozen=True, slots=True)
class Pfs:
    """Bytes that each executor reads from, and writes to, the store with this label."""

    bytes_to_read: float
    bytes_to_write: float
    storage: str = "pfs"
    ret: int = 0


@dataclass(frozen=True, slots=True)
class Staging:
    """Bytes moved between the two stores with these labels."""

    nb_bytes: float
    source: str
    target: str
    ret: int = 0


@dataclass(frozen=True, slots=True)
class Composed:
    """`steps` in order, `repeat` times. `names` are the steps' names in the file, if any."""

    steps: tuple["Profile", ...]
    repeat: int = 1
    ret: int = 0
    names: tuple[str, ...] = ()


@dataclass(frozen=True, slots=True)
class Foreign:
    """A profile kept as its JSON text. Only real Batsim runs it, unless it is a `UsageTrace`."""

    kind: str
    json: str
    ret: int = 0


class Usage(NamedTuple):
    """One line of a usage trace: this share of a host's cores compute `flops` each."""

    share: float
    flops: float


@dataclass(frozen=True, slots=True)
class UsageTrace(Foreign):
    """Batsim's `usage_trace` with its files read: the lines of each rank.

    `places` gives the executor of each rank. Without it, the ranks go round the executors.
    """

    ranks: tuple[tuple[Usage, ...], ...] = field(default=(), compare=False, repr=False)
    places: tuple[int, ...] = ()


Profile: TypeAlias = (
    Delay | Parallel | Homogeneous | HomogeneousTotal | Pfs | Staging | Composed | Foreign
)


def leaves(profiles: Iterable[Profile]) -> Iterator[Profile]:
    """The steps that are not composed, in no order. A shared sequence is opened once."""
    pending, seen = list(profiles), set()
    while pending:
        step = pending.pop()
        if not isinstance(step, Composed):
            yield step
        elif id(step) not in seen:
            seen.add(id(step))
            pending += step.steps


def storage_labels(profile: Profile) -> set[str]:
    """The labels of the stores that a profile uses."""
    labels: set[str] = set()
    for step in leaves([profile]):
        if isinstance(step, Pfs):
            labels.add(step.storage)
        elif isinstance(step, Staging):
            labels.update((step.source, step.target))
    return labels
