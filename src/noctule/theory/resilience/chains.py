"""Checkpoints between the tasks of a chain, run once or over and over. Failures are Exponential.

Tasks are numbered from 0. A chunk runs from the checkpoint of task i to that of task j, so it
pays C_j once, and R_i after each failure.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from math import ceil, isfinite, sqrt
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from noctule.theory.resilience.laws import Floats

MAX_CHAIN_TASKS = 20_000
MAX_ITERATION_TASKS = 500


@dataclass(frozen=True)
class Chain:
    """Seconds for each task, for the checkpoint after it, and for a recovery from that one."""

    lengths: Sequence[float]
    checkpoints: Sequence[float]
    recoveries: Sequence[float]

    def __post_init__(self) -> None:
        if not 0 < len(self.lengths) == len(self.checkpoints) == len(self.recoveries):
            raise ValueError("a chain needs a length, a checkpoint and a recovery for each task")
        times = np.array([self.lengths, self.checkpoints, self.recoveries], dtype=float)
        if not (np.isfinite(times).all() and times.min() >= 0 and times[0].min() > 0):
            raise ValueError("a chain's tasks must have positive lengths, and no negative cost")

    def __len__(self) -> int:
        return len(self.lengths)


class ChainPlan(NamedTuple):
    checkpointed: list[int]
    expected_time: float


class CheckpointPattern(NamedTuple):
    """A cycle of chunks that repeats without end."""

    checkpointed: list[int]
    """Places in the pattern: task t of its iteration k is `k * len(chain) + t`."""
    iterations: int
    slowdown: float
    """Expected time over work."""


def plan_chain(chain: Chain, mtbf: float, downtime: float = 0.0) -> ChainPlan:
    """The checkpoints that minimise the expected time of one pass (Toueg and Babaoglu 1984).

    The last task is always checkpointed, and starting over from the first costs no recovery.
    """
    _check(chain, mtbf, downtime, MAX_CHAIN_TASKS)
    ends = np.append(0.0, np.cumsum(chain.lengths))
    recoveries = np.append(0.0, chain.recoveries)
    best, previous = np.zeros(len(ends)), [0]
    for j in range(1, len(ends)):
        work = ends[j] - ends[:j]
        times = best[:j] + _cost(work, chain.checkpoints[j - 1], recoveries[:j], mtbf, downtime)
        previous.append(int(times.argmin()))
        best[j] = times[previous[j]]
    cuts = [len(chain)]
    while previous[cuts[-1]]:
        cuts.append(previous[cuts[-1]])
    return ChainPlan([cut - 1 for cut in reversed(cuts)], float(best[-1]))


def optimal_pattern(chain: Chain, mtbf: float, downtime: float = 0.0) -> CheckpointPattern:
    """The pattern of least slowdown for an endless chain (Du, Marchal, Pallez, Robert 2022).

    A pattern is a cycle in the graph whose vertices are tasks and whose edges are chunks. One
    that beats the slowdown rho has a negative weight when a chunk weighs cost - rho work. So
    look for such a cycle, lower rho to its slowdown, and repeat.
    """
    _check(chain, mtbf, downtime, MAX_ITERATION_TASKS)
    n, ends = len(chain), np.cumsum(chain.lengths)
    iteration, tasks = float(ends[-1]), np.arange(n)
    checkpoint, recovery = np.array(chain.checkpoints), np.array(chain.recoveries)[:, None]
    fewest = (tasks - tasks[:, None] - 1) % n + 1
    least_work = ends - ends[:, None] + iteration * (tasks <= tasks[:, None])

    pattern = simple_pattern("each-task", chain, mtbf, downtime)
    while True:
        rho = pattern.slowdown
        # The weight is convex in the work, so the lightest chunk from i to j is one of the two
        # that surround the point where its derivative vanishes.
        ideal = mtbf * np.log(rho * mtbf / (mtbf + downtime)) - recovery - checkpoint
        laps = np.maximum(0, np.floor((ideal - least_work) / iteration))
        work = least_work + iteration * np.array([laps, laps + 1])
        weights = _cost(work, checkpoint, recovery, mtbf, downtime) - rho * work
        steps = fewest + n * (laps + weights.argmin(axis=0)).astype(np.intp)
        cycle = _negative_cycle(weights.min(axis=0), tolerance=1e-12 * iteration)
        if not cycle:
            return pattern
        hops = {i: int(steps[i, j]) for i, j in zip(cycle, cycle[1:] + cycle[:1], strict=True)}
        better = _follow(chain, cycle[0], hops.__getitem__, mtbf, downtime)
        if better.slowdown >= rho:
            return pattern
        pattern = better


def simple_pattern(
    strategy: str, chain: Chain, mtbf: float, downtime: float = 0.0
) -> CheckpointPattern:
    """The pattern into which one of the four simple `STRATEGIES` settles."""
    _check(chain, mtbf, downtime, MAX_ITERATION_TASKS)
    if strategy not in STRATEGIES:
        raise ValueError(f"there is no strategy {strategy!r}; choose from {', '.join(STRATEGIES)}")
    step = STRATEGIES[strategy]
    return _follow(chain, len(chain) - 1, lambda task: step(chain, task, mtbf), mtbf, downtime)


def _each_task(chain: Chain, task: int, mtbf: float) -> int:
    """Checkpoint every task."""
    return 1


def _each_iteration(chain: Chain, task: int, mtbf: float) -> int:
    """Checkpoint the last task of every iteration."""
    return len(chain)


def _young_daly_average(chain: Chain, task: int, mtbf: float) -> int:
    """Work for the Young/Daly period of the mean cost, then checkpoint at the next task's end."""
    return _tasks_to_fill(chain, task, sqrt(2 * mtbf * float(np.mean(chain.checkpoints))))


def _young_daly_minimum(chain: Chain, task: int, mtbf: float) -> int:
    """Work for the Young/Daly period of the least cost, then checkpoint that cheapest task."""
    cheapest = int(np.argmin(chain.checkpoints))
    count = _tasks_to_fill(chain, task, sqrt(2 * mtbf * chain.checkpoints[cheapest]))
    return count + (cheapest - task - count) % len(chain)


STRATEGIES: dict[str, Callable[[Chain, int, float], int]] = {
    "each-task": _each_task,
    "each-iteration": _each_iteration,
    "young-daly-average": _young_daly_average,
    "young-daly-minimum": _young_daly_minimum,
}
"""Each gives the number of tasks from one checkpointed task to the next."""


def _tasks_to_fill(chain: Chain, task: int, work: float) -> int:
    ahead = np.cumsum(np.roll(chain.lengths, -task - 1))
    laps = max(0, ceil(work / ahead[-1]) - 1)
    return laps * len(chain) + int(np.searchsorted(ahead, work - laps * ahead[-1])) + 1


def _follow(
    chain: Chain, task: int, step: Callable[[int], int], mtbf: float, downtime: float
) -> CheckpointPattern:
    """Hop from checkpoint to checkpoint until a task comes back, and price that cycle."""
    n, ends = len(chain), np.cumsum(chain.lengths)
    seen: dict[int, int] = {}
    while task not in seen:
        seen[task] = step(task)
        task = (task + seen[task]) % n
    cycle = list(seen)[list(seen).index(task) :]
    first = cycle.index(min(cycle))
    places = np.cumsum([min(cycle), *(seen[i] for i in cycle[first:] + cycle[:first])])
    laps, tasks = np.divmod(places, n)
    work = np.diff(laps * ends[-1] + ends[tasks])
    checkpoints, recoveries = np.take(chain.checkpoints, tasks), np.take(chain.recoveries, tasks)
    time = _cost(work, checkpoints[1:], recoveries[:-1], mtbf, downtime).sum()
    iterations = int(laps[-1])
    checkpointed = sorted((places[:-1] % (iterations * n)).tolist())
    return CheckpointPattern(checkpointed, iterations, float(time / work.sum()))


def _negative_cycle(weights: Floats, tolerance: float) -> list[int]:
    """Bellman-Ford from every vertex at once. The vertices of a negative cycle in order, if any."""
    n = len(weights)
    distance, parent = np.zeros(n), np.full(n, -1)
    while True:
        through = distance[:, None] + weights
        lower = through.min(axis=0) < distance - tolerance
        if not lower.any():
            return []
        parent[lower], distance[lower] = through.argmin(axis=0)[lower], through.min(axis=0)[lower]
        if cycle := _cycle_above(int(distance.argmin()), parent):
            return cycle


def _cycle_above(vertex: int, parent: NDArray[np.intp]) -> list[int]:
    path: dict[int, int] = {}
    while vertex >= 0 and vertex not in path:
        path[vertex] = len(path)
        vertex = int(parent[vertex])
    return list(path)[path[vertex] :][::-1] if vertex >= 0 else []


def _cost(
    work: Floats, checkpoint: ArrayLike, recovery: ArrayLike, mtbf: float, downtime: float
) -> Floats:
    """`periods.expected_time` on arrays."""
    with np.errstate(over="ignore"):
        retries = np.exp(np.divide(recovery, mtbf)) * np.expm1(np.add(work, checkpoint) / mtbf)
        return np.asarray((mtbf + downtime) * retries)


def _check(chain: Chain, mtbf: float, downtime: float, most: int) -> None:
    if not (mtbf > 0 and downtime >= 0 and isfinite(mtbf + downtime)):
        raise ValueError("the MTBF must be positive, and the downtime 0 or more")
    if len(chain) > most:
        raise ValueError(f"the chain has {len(chain)} tasks, and the limit is {most}")
    longest = max(np.add(chain.lengths, chain.checkpoints)) + max(chain.recoveries)
    if longest > 100 * mtbf:
        raise ValueError(
            f"an MTBF of {mtbf:g} s is too short for a task that needs {longest:g} s with its "
            "checkpoint and recovery: it would never end"
        )
