"""Checkpoints for a graph of tasks, after Benoit, Perotin, Robert and Sun (2022).

The slowest of many parallel tasks sets the makespan, so each should checkpoint more often than
it would alone. Failures are Exponential.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from heapq import heappop, heappush
from math import inf
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from noctule.theory.resilience.laws import Floats
from noctule.theory.resilience.periods import Costs, young_daly_period

WORKFLOW_STRATEGIES = {
    "min-exp": "Young/Daly for each task, which minimises its own expected time.",
    "check-more": "More checkpoints for a task that runs beside many others.",
    "basic-check-more": "As if every task ran beside as many as there are processors.",
}
_MAX_FAILURES_PER_RUN = 10**7


@dataclass(frozen=True)
class Workflow:
    """Task i lasts `lengths[i]` seconds on `sizes[i]` processors, after the tasks `parents[i]`."""

    lengths: Sequence[float]
    parents: Sequence[Sequence[int]]
    sizes: Sequence[int]

    def __post_init__(self) -> None:
        count = len(self.lengths)
        if not 0 < count == len(self.parents) == len(self.sizes):
            raise ValueError("a workflow needs a length, parents and a size for each task")
        if not all(0 <= length < inf for length in self.lengths) or min(self.sizes) < 1:
            raise ValueError("a task needs a length of 0 or more, and at least one processor")
        if not all(0 <= parent < count for parents in self.parents for parent in parents):
            raise ValueError(f"a task's parents must be among the tasks 0 to {count - 1}")

    def __len__(self) -> int:
        return len(self.lengths)


class ListSchedule(NamedTuple):
    order: list[int]
    starts: Floats
    ends: Floats

    @property
    def makespan(self) -> float:
        return float(self.ends.max())

    def concurrency(self) -> NDArray[np.intp]:
        """For each task, the tasks whose run overlaps its own, itself included."""
        lasting = self.ends > self.starts
        begun = np.searchsorted(np.sort(self.starts[lasting]), self.ends, side="left")
        over = np.searchsorted(np.sort(self.ends[lasting]), self.starts, side="right")
        return np.where(lasting, begun - over, 1)


class WorkflowRuns(NamedTuple):
    chunks: NDArray[np.intp]
    """How many checkpoints each task takes."""
    makespans: Floats
    failure_free_makespan: float


def list_schedule(workflow: Workflow, processors: int) -> ListSchedule:
    """Without failures or checkpoints, start the longest ready task that fits, again and again."""
    lengths, sizes = workflow.lengths, workflow.sizes
    if max(sizes) > processors:
        raise ValueError(f"a task needs {max(sizes)} processors, and there are {processors}")
    children: list[list[int]] = [[] for _ in lengths]
    ready: dict[int, list[tuple[float, int]]] = defaultdict(list)  # one heap per size
    for task, parents in enumerate(workflow.parents):
        for parent in parents:
            children[parent].append(task)
        if not parents:
            heappush(ready[sizes[task]], (-lengths[task], task))
    missing = [len(parents) for parents in workflow.parents]
    running: list[tuple[float, int]] = []
    order, starts, now, free = [], np.zeros(len(workflow)), 0.0, processors
    while True:
        while fitting := [heap for size, heap in ready.items() if heap and size <= free]:
            _, task = heappop(min(fitting, key=lambda heap: heap[0]))
            order.append(task)
            starts[task], free = now, free - sizes[task]
            heappush(running, (now + lengths[task], task))
        if not running:
            break
        now = running[0][0]
        while running and running[0][0] == now:
            _, task = heappop(running)
            free += sizes[task]
            for child in children[task]:
                missing[child] -= 1
                if not missing[child]:
                    heappush(ready[sizes[child]], (-lengths[child], child))
    if len(order) < len(workflow):
        raise ValueError(f"{len(workflow) - len(order)} tasks wait on a cycle of dependencies")
    return ListSchedule(order, starts, starts + np.asarray(lengths))


def simulate_workflow(
    workflow: Workflow,
    strategy: str,
    processors: int,
    node_mtbf: float,
    costs: Costs,
    *,
    draws: int = 50,
    seed: int = 0,
    one_plus_log: bool = False,
) -> WorkflowRuns:
    """Makespans under failures, with tasks started as early as the list schedule's order allows.

    A task is cut into ceil(f T / W_YD) chunks, each with its checkpoint. With Delta tasks
    beside it, f is max(1, ln Delta), as in the authors' code, or else 1 + ln Delta.
    """
    if strategy not in WORKFLOW_STRATEGIES:
        choices = ", ".join(WORKFLOW_STRATEGIES)
        raise ValueError(f"there is no strategy {strategy!r}; choose from {choices}")
    schedule = list_schedule(workflow, processors)
    beside = {"min-exp": 1, "check-more": schedule.concurrency(), "basic-check-more": processors}
    log_delta = np.log(np.minimum(np.asarray(beside[strategy]), processors))
    factor = 1 + log_delta if one_plus_log else np.maximum(1, log_delta)
    lengths, sizes = np.asarray(workflow.lengths), np.asarray(workflow.sizes)
    period = young_daly_period(node_mtbf, costs) / np.sqrt(sizes)
    chunks = np.maximum(1, np.ceil(factor * lengths / period)).astype(np.intp)

    rng = np.random.default_rng(seed)
    durations = (_durations(lengths, chunks, node_mtbf / sizes, costs, rng) for _ in range(draws))
    makespans = [_replay(workflow, schedule.order, d.tolist(), processors) for d in durations]
    return WorkflowRuns(chunks, np.array(makespans), schedule.makespan)


def _durations(
    lengths: Floats, chunks: NDArray[np.intp], mtbf: Floats, costs: Costs, rng: np.random.Generator
) -> Floats:
    """Draw each task's time: its chunks, plus what each failure costs."""
    first_try = lengths / chunks + costs.checkpoint
    retry = first_try + costs.recovery
    risk = -np.expm1(-first_try / mtbf)
    if (chunks * risk * np.exp(np.minimum(retry / mtbf, 100))).sum() > _MAX_FAILURES_PER_RUN:
        raise ValueError("the MTBF is too short for these tasks and costs: they would never end")

    def time_lost(tasks: NDArray[np.intp], exposed: Floats) -> Floats:
        """Up to a failure that is known to strike within `exposed`, and through its downtime."""
        mean = mtbf[tasks]
        into = -mean * np.log1p(rng.random(len(tasks)) * np.expm1(-exposed[tasks] / mean))
        return np.asarray(np.bincount(tasks, into + costs.downtime, len(lengths)), dtype=float)

    struck = rng.binomial(chunks, risk)
    once = np.repeat(np.arange(len(lengths)), struck)
    again = np.repeat(once, rng.geometric(np.exp(-retry[once] / mtbf[once])) - 1)
    lost = time_lost(once, first_try) + time_lost(again, retry)
    return np.asarray(chunks * first_try + struck * costs.recovery + lost)


def _replay(workflow: Workflow, order: list[int], durations: list[float], free: int) -> float:
    ends = [0.0] * len(order)
    running: list[tuple[float, int]] = []
    now = 0.0
    for task in order:
        for parent in workflow.parents[task]:
            if ends[parent] > now:
                now = ends[parent]
        size = workflow.sizes[task]
        while free < size:
            end, released = heappop(running)
            now, free = max(now, end), free + released
        free -= size
        ends[task] = now + durations[task]
        heappush(running, (ends[task], size))
    return max(ends)
