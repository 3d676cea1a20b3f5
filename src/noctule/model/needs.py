"""What a job needs beyond a number of nodes, and what each kind of node has."""

import re
from collections.abc import Iterable
from math import inf
from typing import NamedTuple

from noctule.model.errors import InputError
from noctule.model.hosts import alike
from noctule.model.masks import Mask
from noctule.model.platform import Host, Platform
from noctule.model.units import parse_bytes

RESOURCES = ("cores", "memory", "gpus")


class Needs(NamedTuple):
    """Of each of a job's nodes. With no amount at all, or if `exclusive`, it takes them whole.

    Attributes:
        memory: Bytes.
        gpu_type: Any of several, as in `v100|a100`.
        constraint: Features of the node, as in `ib&(skylake|icelake)`.
        pools: The name of each pool that it draws on, with the amount for the whole job.
    """

    cores: float = 0.0
    memory: float = 0.0
    gpus: float = 0.0
    gpu_type: str | None = None
    constraint: str | None = None
    exclusive: bool = False
    pools: tuple[tuple[str, float], ...] = ()

    @property
    def is_whole(self) -> bool:
        return self.exclusive or not (self.cores or self.memory or self.gpus)


WHOLE = Needs()


class NodeKind(NamedTuple):
    """`memory` is `math.inf` where the platform does not give it. Names are in lower case."""

    cores: float
    memory: float = inf
    gpus: float = 0.0
    gpu_type: str = ""
    features: frozenset[str] = frozenset()
    partitions: frozenset[str] = frozenset()


class Layout:
    """The kinds of node in a platform, from each host's `core` and properties.

    Partitions, features and types of GPU restrict jobs only if some node has one.

    Attributes:
        kinds: The nodes of each kind.
    """

    def __init__(self, platform: Platform) -> None:
        self.size = platform.size
        self.kinds: dict[NodeKind, Mask] = {}
        for host, count in alike(platform.hosts):
            kind = kind_of(host, platform.name)
            self.kinds[kind] = self.kinds.get(kind, 0) | ((1 << count) - 1) << host.id
        self.partitions = frozenset().union(*(kind.partitions for kind in self.kinds))
        self.features = frozenset().union(*(kind.features for kind in self.kinds))
        self.has_gpu_types = any(kind.gpu_type for kind in self.kinds)

    def allowed(self, needs: Needs, partition: str | None) -> Mask:
        """The nodes that could hold such a job if they were empty."""
        return self._narrowed(needs, partition, 0)[0]

    def shortage(self, needs: Needs, partition: str | None, size: int) -> str | None:
        """What keeps such a job from ever running here, if anything does."""
        return self._narrowed(needs, partition, size)[1]

    def counts_are_enough(self, jobs: Iterable[tuple[Needs, str | None]]) -> bool:
        """Whether each of these needs, in its partition, may use any node and leaves none of it."""
        everywhere = (1 << self.size) - 1
        return all(
            self.allowed(needs, partition) == everywhere
            and (needs.is_whole or all(needs.cores >= kind.cores for kind in self.kinds))
            for needs, partition in jobs
        )

    def _narrowed(self, needs: Needs, partition: str | None, size: int) -> tuple[Mask, str | None]:
        partitions, types = _names(partition or ""), _names(needs.gpu_type or "")
        constraint = needs.constraint if self.features else None
        tests = {
            "nodes": lambda kind: (
                not (partitions and self.partitions) or partitions & kind.partitions
            ),
            "constraint": lambda kind: not constraint or satisfies(kind.features, constraint),
            "gpus": lambda kind: needs.gpus <= kind.gpus,
            "gpu_type": lambda kind: (
                not (types and self.has_gpu_types) or types & _names(kind.gpu_type)
            ),
            "cores": lambda kind: needs.cores <= kind.cores,
            "memory": lambda kind: needs.memory <= kind.memory,
        }
        kinds = self.kinds
        for name, test in tests.items():
            kinds = {kind: nodes for kind, nodes in kinds.items() if test(kind)}  # type: ignore[no-untyped-call]
            if (allowed := sum(kinds.values())).bit_count() < size:
                return allowed, name
        return allowed, None


def satisfies(features: frozenset[str], constraint: str) -> bool:
    """As in Slurm, `&` and `|` bind from left to right, and a comma means `&`.

    >>> [satisfies(frozenset({"ib", "v100"}), c) for c in ("IB&(a100|V100)", "ib,big", "x|ib")]
    [True, False, True]
    """
    stack: list[tuple[bool, str]] = []
    value, operator = True, "&"
    for token in re.findall(r"[&|,()\[\]]|[^&|,()\[\]\s]+", constraint.lower()):
        if token in "([":
            stack.append((value, operator))
            value, operator = True, "&"
        elif token in "&|,":
            operator = token
        else:
            term = token.partition("*")[0] in features
            if token in ")]":
                term, (value, operator) = value, stack.pop() if stack else (True, "&")
            value = value or term if operator == "|" else value and term
    return value


def _names(text: str) -> frozenset[str]:
    return frozenset(filter(None, map(str.strip, re.split(r"[,|]", text.lower()))))


def kind_of(host: Host, place: str) -> NodeKind:
    facts = {**host.zone_properties, **host.properties}
    try:
        memory = parse_bytes(facts["memory"]) if "memory" in facts else inf
        if not 0 <= (gpus := float(facts.get("gpus", 0))) < inf:
            raise ValueError(f"{gpus} is no number of GPUs")
    except ValueError as error:
        raise InputError(f"{place}: host {host.name}: {error}; correct that property.") from None
    names = (_names(facts.get(name, "")) for name in ("features", "partition"))
    return NodeKind(max(host.cores, 1), memory, gpus, facts.get("gpu_type", "").lower(), *names)
