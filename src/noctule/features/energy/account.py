"""The account of energy: what each attempt draws, and the machine with it."""

from collections.abc import Callable
from dataclasses import dataclass

from noctule.core.agent import Agent, Launch
from noctule.core.cluster import Cluster
from noctule.features.energy.hardware import MICRO
from noctule.features.energy.nodes import BUSY, IDLE, NodeStates
from noctule.model.job import Attempt, Job, profile_of
from noctule.model.masks import Mask, mask_of, nodes_of, without
from noctule.model.nodeset import NodeSet
from noctule.model.profiles import Delay, Homogeneous, Parallel, Profile

_ENDLESS = 1e12
"""Seconds of flops for an attempt that an agent will end."""
_SHORTEST = 1e-3
"""Seconds. Batsim cannot time shorter work, so that stays a delay."""
_LARGEST_MATRIX = 1000
"""Nodes. Batsim wants n * n zeros beside n different amounts of flops."""


@dataclass(slots=True)
class Use:
    """The nodes of one attempt, and their frequency.

    Attributes:
        factor: Its true power over that of the model.
        works: False for Batsim's `delay`, which draws idle power.
        draw: Microwatts, from `since` on, after the `joules` so far. None until it begins.
        rest: What its nodes draw when idle.
    """

    mask: Mask
    level: int = 0
    factor: float = 1.0
    works: bool = True
    draw: int | None = None
    rest: int = 0
    since: float = 0.0
    joules: float = 0.0


class Account(Agent):
    """Comes before every other agent, so that they find the nodes of an ended attempt in order.

    A job that computes by a profile is counted at full load here, and corrected by the simulator's
    own meter after the run. With `on_batsim`, Batsim is given flops in place of run times.

    Attributes:
        uses: By job, from `prepare` if the frequency is chosen there, or else from `on_start`.
    """

    sees_best_effort = True

    def __init__(self, nodes: NodeStates, *, on_batsim: bool) -> None:
        self.nodes, self._hardware, self._on_batsim = nodes, nodes.hardware, on_batsim
        self.uses: dict[Job, Use] = {}
        self.on_void: Callable[[Attempt, Use], object] | None = None
        """Called for an attempt that ends before it has begun."""
        self.on_over: Callable[[Job], object] | None = None
        """Called first when any attempt ends."""
        self.task_joules = 0.0

    def on_begin(self, cluster: Cluster) -> None:
        self._cluster = cluster
        self.nodes.bind(cluster)

    def on_start(self, cluster: Cluster, attempt: Attempt, launch: Launch) -> None:
        job, nodes = attempt.job, self.nodes
        use = self.uses.get(job) or self.uses.setdefault(job, Use(mask_of(attempt.nodes)))
        mask = use.mask
        assert not without(mask, nodes.idle), "a job starts on a node that sleeps or switches"
        nodes.idle ^= mask
        nodes.claimed = without(nodes.claimed, mask)
        if job.best_effort:
            nodes.lent |= mask
        use.works = job.best_effort or type(launch.profile) is not Delay
        use.since, use.draw = cluster.now, self._draw(use)
        use.rest = self._hardware.idle.of(mask)
        nodes.move(IDLE, use.rest, BUSY, use.draw)
        if use.level and nodes.has_pstates:
            nodes.set_level(mask, use.level)
        if self._on_batsim and use.works and mask and (work := self._as_flops(attempt, use)):
            cores = []
            if type(work) is Homogeneous and any(g.cores > 1 for g in self._hardware.groups):
                cores = [cluster.platform.hosts[node].cores for node in attempt.nodes]
            cluster.launches.run_as(attempt, work, cores)

    def change_level(self, attempt: Attempt, level: int) -> None:
        use, now = self.uses[attempt.job], self._cluster.now
        assert use.draw is not None
        before, use.level = use.draw, level
        use.joules += (joules := before * (now - use.since) / MICRO)
        self._note(attempt, use.since, joules)
        use.since, use.draw = now, self._draw(use)
        self.nodes.move(BUSY, before, BUSY, use.draw)
        self.nodes.set_level(use.mask, level)

    def on_end(self, cluster: Cluster, attempt: Attempt) -> None:
        job, nodes = attempt.job, self.nodes
        use = self.uses.pop(job, None)
        if self.on_over:
            self.on_over(job)
        if use is None or use.draw is None:
            attempt.energy = 0.0
            if use and self.on_void:
                self.on_void(attempt, use)
            return
        mask, joules = use.mask, use.joules + use.draw * (cluster.now - use.since) / MICRO
        if use.joules:
            self._note(attempt, use.since, joules - use.joules)
        if attempt.energy is None:  # else the engine has metered it
            attempt.energy = joules
        if job.best_effort:
            self.task_joules += joules
            nodes.lent ^= mask
        nodes.idle |= mask
        nodes.move(BUSY, use.draw, IDLE, use.rest)
        if use.level and nodes.has_pstates:
            nodes.set_level(mask, 0)
        for listener in nodes.on_idle:
            listener(mask)

    def on_service(self, cluster: Cluster, nodes: NodeSet, in_service: bool) -> None:
        if in_service and (resting := without(mask_of(nodes), self.nodes.idle)):
            cluster.nodes.park(nodes_of(resting))

    def on_close(self, cluster: Cluster) -> None:
        cluster.record.spans += self.nodes.spans()

    def _note(self, attempt: Attempt, since: float, joules: float) -> None:
        if (draws := self._cluster.record.draws) is not None:
            draws.setdefault(attempt, []).append((since, self._cluster.now, joules))

    def _draw(self, use: Use) -> int:
        if not use.works:
            return self._hardware.waiting[use.level].of(use.mask)
        draw = self._hardware.busy[use.level].of(use.mask)
        return draw if use.factor == 1 else round(draw * use.factor)

    def _as_flops(self, attempt: Attempt, use: Use) -> Profile | None:
        """What keeps every node of the attempt busy for its run time."""
        profile = profile_of(attempt)
        if profile is not None and not (isinstance(profile, Delay) and profile.seconds > _SHORTEST):
            return None
        seconds, code = (profile.seconds, profile.ret) if profile else (_ENDLESS, 0)
        groups = [group for group in self._hardware.groups if group.mask & use.mask]
        speeds = [group.levels[use.level].speed for group in groups]
        if len(set(speeds)) == 1 or attempt.job.size > _LARGEST_MATRIX:
            return Homogeneous(seconds * min(speeds), 0.0, code)
        by_node = {
            node: seconds * speed
            for group, speed in zip(groups, speeds, strict=True)
            for node in nodes_of(group.mask & use.mask)
        }
        flops = tuple(by_node[node] for node in attempt.nodes)
        return Parallel(flops, (0.0,) * len(flops) ** 2, code)
