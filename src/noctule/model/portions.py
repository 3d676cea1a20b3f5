"""How much of the machine a job holds, where nodes are shared or differ."""

from collections import Counter
from collections.abc import Iterable, Mapping
from math import inf
from typing import NamedTuple, TypeAlias

from noctule.model.job import Attempt, Job
from noctule.model.masks import Mask, nodes_of
from noctule.model.needs import WHOLE, Layout, Needs, NodeKind
from noctule.model.nodeset import NodeSet
from noctule.model.workload import JobSpec

CORES, MEMORY, GPUS = range(3)
Amounts: TypeAlias = tuple[float, float, float]
"""The cores, memory and GPUs that a job holds on each of its nodes."""


class Weights(NamedTuple):
    """Both are in nodes, and equal a job's size if no job shares a node.

    Attributes:
        dominant: The largest share that it holds of any resource of a node, summed over its nodes.
        used: Its share of the machine's main resource, times the number of nodes.
    """

    dominant: float
    used: float


def amounts_of(needs: Needs | None) -> Amounts | None:
    """None for whole nodes."""
    return None if needs is None or needs.is_whole else needs[:3]


class Kinds:
    """The kinds of node, and the resource by which `utilization` goes.

    Attributes:
        of_node: The number of each node's kind.
        main: The cores, or failing any job that states them the GPUs, then the memory. None if no
            job shares a node.
    """

    def __init__(self, kinds: Mapping[NodeKind, Mask], asked: Iterable[Amounts | None]) -> None:
        self.kinds, self.nodes = list(kinds), list(map(nodes_of, kinds.values()))
        self.of_node = [0] * sum(map(len, self.nodes))
        for number, nodes in enumerate(self.nodes):
            for low, high in nodes.intervals():
                self.of_node[low:high] = [number] * (high - low)
        self.capacities: list[Amounts] = [kind[:3] for kind in kinds]
        pairs = list(zip(self.capacities, self.nodes, strict=True))
        totals = [sum(has[at] * len(nodes) for has, nodes in pairs) for at in range(3)]
        shared = [amounts for amounts in asked if amounts]
        stated = (
            at
            for at in (CORES, GPUS, MEMORY)
            if 0 < totals[at] < inf and any(a[at] for a in shared)
        )
        self.main = next(stated, CORES) if shared else None
        self._per_node = totals[self.main or CORES] / max(len(self.of_node), 1)
        self._weights: dict[tuple[int, Amounts | None], Weights] = {}

    def count(self, nodes: NodeSet) -> Iterable[tuple[int, int]]:
        """The kinds among these nodes, each with its number of them."""
        bounds = nodes.bounds
        if len(bounds) == 2 and bounds[1] - bounds[0] == 1:
            return ((self.of_node[bounds[0]], 1),)
        if len(self.kinds) == 1:
            return ((0, len(nodes)),)
        return Counter(map(self.of_node.__getitem__, nodes)).items()

    def weights(self, nodes: NodeSet, amounts: Amounts | None = None) -> Weights:
        dominant = used = 0.0
        for kind, count in self.count(nodes):
            each = self._weights.get((kind, amounts)) or self._weigh(kind, amounts)
            dominant, used = dominant + count * each[0], used + count * each[1]
        return Weights(dominant, used)

    def _weigh(self, kind: int, amounts: Amounts | None) -> Weights:
        has = self.capacities[kind]
        shares = [a / b for a, b in zip(amounts, has, strict=True) if b] if amounts else [1.0]
        used = 1.0 if self.main is None else (amounts or has)[self.main] / self._per_node
        self._weights[kind, amounts] = weights = Weights(max(shares), used)
        return weights


class Portions(Kinds):
    """The same for a run that is being played."""

    def __init__(self, layout: Layout, jobs: Iterable[JobSpec]) -> None:
        asked = {(job.needs, job.partition) for job in jobs}
        held = (n for n, partition in asked if n and layout.allowed(n, partition))
        super().__init__(layout.kinds, map(amounts_of, held))
        self.layout = layout
        self.cores = sum(kind.cores * mask.bit_count() for kind, mask in layout.kinds.items())
        self._cores: dict[tuple[Needs | None, str | None], float] = {}

    def cores_of(self, job: Job) -> float:
        """Its dominant share in cores, with that of the jobs that start together with it."""
        if job._parts:
            return sum(self._on_a_node(j._spec) * j._spec.size for j in (job, *job._parts))
        return self._on_a_node(job._spec) * job.size

    def _on_a_node(self, spec: JobSpec) -> float:
        """A waiting job has no nodes yet, so this is on the kind where it takes least."""
        if (cores := self._cores.get(key := (spec.needs, spec.partition))) is None:
            allowed = self.layout.allowed(spec.needs or WHOLE, spec.partition)
            cores = self._cores[key] = min(
                (
                    self._weigh(at, amounts_of(spec.needs)).dominant * kind.cores
                    for at, (kind, nodes) in enumerate(self.layout.kinds.items())
                    if nodes & allowed
                ),
                default=0.0,
            )
        return cores

    def of(self, attempt: Attempt) -> Weights:
        return self.weights(attempt.nodes, amounts_of(attempt.job._spec.needs))
