"""Agents: whatever acts around the policy, from users and failures to the harvester."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

from noctule.model.job import Attempt, Job
from noctule.model.nodeset import NodeSet
from noctule.model.phases import Program
from noctule.model.profiles import Profile

if TYPE_CHECKING:
    from noctule.core.cluster import Cluster


@dataclass(slots=True)
class Launch:
    """An attempt that is about to start. Each agent in turn may change all but job and nodes."""

    job: Job
    nodes: NodeSet
    limit: float
    estimate: float
    profile: Profile
    program: Program | None = None
    """If set, it runs in place of the profile, and an agent must `finish` the attempt."""
    stretch: float = 1.0
    """Multiplies a delay profile, or a program's work. The limit is not stretched with it."""
    delay: float = 0.0
    """Seconds for which the nodes are held before the attempt starts, as while they wake."""


class Agent:
    """Override the hooks that you need: the others cost nothing. Agents run in a fixed order."""

    reads_plan = False
    """Set it to find the policy's reservations in `cluster.plan`."""
    sees_best_effort = False
    """Set it to have `prepare`, `on_start` and `on_end` called for best-effort tasks too."""

    @property
    def busy(self) -> bool:
        """Whether the run must go on though no job is left. Timers alone do not keep it going."""
        return False

    def on_begin(self, cluster: Cluster) -> None:
        """The run begins, at time 0."""

    def on_submit(self, cluster: Cluster, job: Job) -> None:
        """A job has entered the queue, first or again. Set its `walltime` here, or reject it."""

    def on_resize(self, cluster: Cluster, job: Job, former: int) -> None:
        """A job has a new size for its next attempt, in place of the `former` one."""

    def prepare(self, cluster: Cluster, launch: Launch) -> None:
        """The nodes are chosen. Change the launch, or raise `DecisionError` to end the run."""

    def on_start(self, cluster: Cluster, attempt: Attempt, launch: Launch) -> None:
        """An attempt begins to run, after the launch's delay."""

    def on_end(self, cluster: Cluster, attempt: Attempt) -> None:
        """An attempt has ended, perhaps before its delay had passed. It can be resubmitted now."""

    def on_finish(self, cluster: Cluster, job: Job) -> None:
        """A job has reached its final state, which may be rejection."""

    def on_service(self, cluster: Cluster, nodes: NodeSet, in_service: bool) -> None:
        """Nodes have left the service, or come back to it as idle nodes."""

    def before_policy(self, cluster: Cluster) -> None:
        """Runs at every instant, after the ends, the submissions and the timers."""

    def after_policy(self, cluster: Cluster, decided: bool) -> None:
        """Runs last at every instant. `decided` tells whether the policy has just made a pass."""

    def on_close(self, cluster: Cluster) -> None:
        """The run is over: add figures, tables and warnings to `cluster.record`."""
