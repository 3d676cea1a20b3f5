"""What a batch system's accounting tells of each stay of a job, as rows and as columns."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, fields
from itertools import compress, islice
from math import inf
from operator import attrgetter
from typing import Any

_ROWS_AT_ONCE = 512


@dataclass(slots=True)
class Allocation:
    """One stay of a job on its nodes. What the log does not tell is None, 0 or empty.

    Attributes:
        runtime: Seconds, without those spent suspended; None if it has not ended.
        wait: Seconds from its eligibility, where the log states it.
        cpus: Of the whole job, as are `memory`, in bytes, and `gpus`.
        state: Slurm's word for it, in lower case.
    """

    id: str
    submit: float
    runtime: float | None
    state: str
    eligible: float | None = None
    start: float | None = None
    end: float | None = None
    wait: float | None = None
    limit: float = inf
    nodes: int = 0
    cpus: float = 0
    user: str = ""
    name: str = ""
    account: str = ""
    partition: str = ""
    cluster: str = ""
    memory: float = 0.0
    gpus: float = 0.0
    gpu_type: str = ""
    constraint: str = ""
    exclusive: bool = False
    node_list: str = ""
    after: tuple[str, ...] = ()
    think_time: float = 0.0
    recorded_hold: float = 0.0
    group: str = ""
    extra: dict[str, Any] | None = field(default=None, compare=False)


_DEFAULTS = {each.name: each.default for each in fields(Allocation)}


class Allocations:
    """Many of them, as a column for each field. A field that has no column keeps its default."""

    def __init__(self, columns: dict[str, Sequence[Any]]) -> None:
        self._columns = columns

    def __len__(self) -> int:
        return len(self._columns["id"])

    def __getitem__(self, name: str) -> Sequence[Any]:
        return self._columns[name] if name in self._columns else [_DEFAULTS[name]] * len(self)

    def __iter__(self) -> Iterator[Allocation]:
        return map(Allocation, *(self[name] for name in _DEFAULTS))

    def has_any(self, *names: str) -> bool:
        """Whether some row has a value for one of these fields."""
        return any(any(self._columns.get(name, ())) for name in names)

    def with_column(self, name: str, cells: Sequence[Any]) -> "Allocations":
        return Allocations(self._columns | {name: cells})

    def where(self, keep: Sequence[object]) -> "Allocations":
        if all(keep):
            return self
        return Allocations({k: list(compress(cells, keep)) for k, cells in self._columns.items()})


def in_columns(rows: Iterable[Allocation]) -> Iterator[Allocations]:
    values = map(attrgetter(*_DEFAULTS), rows)
    while some := list(islice(values, _ROWS_AT_ONCE)):
        yield Allocations(dict(zip(_DEFAULTS, zip(*some, strict=True), strict=True)))
