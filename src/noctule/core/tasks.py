"""`cluster.tasks`: best-effort tasks, which borrow idle nodes and die when a job needs them."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING, Protocol

from noctule.core.agent import Launch
from noctule.model.errors import DecisionError
from noctule.model.job import Attempt, State, new_job, write
from noctule.model.nodeset import NodeSet
from noctule.model.phases import Program
from noctule.model.workload import JobSpec

if TYPE_CHECKING:
    from noctule.core.cluster import Cluster


class Lender(Protocol):
    """An agent that has a say in which nodes tasks get, such as the one that manages power."""

    def lendable(self, idle: int) -> int:
        """On how many of the idle nodes a task may start."""

    def wanted(self, count: int) -> None:
        """So many tasks have found no node."""


class Tasks:
    """The running tasks, oldest first. Only agents that see best-effort tasks hear of them."""

    def __init__(self, cluster: Cluster) -> None:
        self._cluster, self._pools = cluster, cluster._pools
        self.lender: Lender | None = None

    def __iter__(self) -> Iterator[Attempt]:
        return iter(self._pools.tasks)

    def __reversed__(self) -> Iterator[Attempt]:
        return reversed(self._pools.tasks)

    def __len__(self) -> int:
        return len(self._pools.tasks)

    @property
    def room(self) -> int:
        """On how many nodes a task may start now."""
        idle = self._pools.idle.count
        return self.lender.lendable(idle) if self.lender else idle

    def ask_for_nodes(self, count: int) -> None:
        """Say that so many tasks have found no node: sleeping ones may be woken for them."""
        if self.lender:
            self.lender.wanted(count)

    def start(
        self, spec: JobSpec, program: Program | None = None, *, record: bool = True
    ) -> Attempt:
        """Start a task on the highest idle nodes, which still count as free."""
        cluster, pools = self._cluster, self._pools
        if spec.size > (idle := pools.idle.count):
            raise DecisionError(f"task {spec.id} needs {spec.size} nodes; {idle} are idle.")
        job = new_job(spec, cluster.now, 0)
        write(job, "best_effort", True)
        write(job, "state", State.RUNNING)
        nodes = NodeSet.from_bounds(pools.idle.take_highest(spec.size))
        pools.lent.add(nodes.bounds)
        launch = Launch(job, nodes, spec.walltime, spec.walltime, spec.profile, program)
        task = cluster.launches._prepare(launch, cluster._hooks.task_prepare)
        write(job, "attempts", (task,))
        pools.tasks[task] = None
        if record:
            cluster.record.tasks.append(task)
        cluster.launches._begin(task, launch)
        return task

    def clear(self, nodes: NodeSet, reason: str) -> None:
        """Kill the tasks on these nodes."""
        if self._pools.tasks:
            for task in self._pools.tasks_on(nodes):
                self._cluster.finish(task, State.KILLED, reason)

    def overlook(self) -> None:
        """Place jobs as if there were no tasks, even if that kills some while nodes are idle.

        Where it matters which nodes a job gets, sparing the tasks would change the schedule.
        """
        self._pools.spares_tasks = False

    def _ended(self, task: Attempt) -> None:
        pools = self._pools
        del pools.tasks[task]
        pools.lent.remove(task.nodes.bounds)
        pools.idle.add(task.nodes.bounds)
        write(task.job, "state", task.state)
        write(task.job, "attempts", ())  # without this cycle, an unrecorded task is freed at once
        for hook in self._cluster._hooks.task_end:
            hook(self._cluster, task)
