"""The power cap. On a drop: switch off idle nodes, lower frequencies, then kill the youngest."""

from math import inf
from typing import TYPE_CHECKING

from noctule.core.agent import Agent
from noctule.core.cluster import Cluster
from noctule.features.energy.account import Account
from noctule.features.energy.budget import Budget
from noctule.features.energy.launcher import Launcher
from noctule.features.energy.steps import Changes, Requeues, follow
from noctule.model.job import Attempt
from noctule.model.masks import Mask, highest
from noctule.theory.energy import stretch

if TYPE_CHECKING:
    from noctule.execution.runner import Runner

REASON = "power cap"


class PowerCap(Agent):
    """`limits` are microwatts above the budget's floor. Unless a `surprise`, the plan has them all.

    Attributes:
        runner: Only the attempts that it runs can be slowed after they have begun.
    """

    def __init__(
        self,
        limits: Changes,
        budget: Budget,
        account: Account,
        launcher: Launcher,
        requeues: Requeues,
        *,
        surprise: bool,
    ) -> None:
        self._limits, self._budget, self._surprise = limits, budget, surprise
        self._account, self._launcher, self._requeues = account, launcher, requeues
        self._nodes = account.nodes
        self._changed = self._recovering = False
        self.runner: Runner | None = None
        if len(limits) > 1:
            self._nodes.on_idle.append(self._on_idle)

    def on_begin(self, cluster: Cluster) -> None:
        self._cluster, budget, nodes = cluster, self._budget, self._nodes
        watts = self._launcher.power.free
        known = self._limits[:1] if self._surprise else self._limits
        watts.times, watts.values = [time for time, _ in known], [value for _, value in known]
        budget.limit = known[0][1]
        follow(cluster, self._limits, self._change)
        if (excess := budget.excess()) > 0:  # no machine under such a cap would be all awake
            count = -(-excess // max(budget.awake.least, 1))
            nodes.switch_off(highest(nodes.idle, count), beforehand=True)

    def before_policy(self, cluster: Cluster) -> None:
        if self._changed:
            self._changed = False
            self._shed(cluster)
        self._launcher.release_held(cluster)

    def _change(self, at: int) -> None:
        limit = self._limits[at][1]
        if self._surprise:
            self._launcher.power.free.add(-inf, inf, limit - self._budget.limit)
        self._budget.limit, self._changed = limit, True
        self._cluster.room_changed()

    def _on_idle(self, mask: Mask) -> None:
        self._changed |= self._recovering

    def _shed(self, cluster: Cluster) -> None:
        budget, launcher = self._budget, self._launcher
        if budget.committed > budget.limit:
            for attempt in sorted(cluster.running, key=lambda attempt: attempt.start)[::-1]:
                while budget.committed > budget.limit and self._slow_down(attempt):
                    pass
        while budget.committed > budget.limit:
            charged = [each for each in cluster.running if launcher.power.grants.get(each.job)]
            if not any(self._shrink(cluster, attempt) for attempt in reversed(charged)):
                self._requeues.kill_youngest(cluster, charged, REASON)
        budget.make_room(cluster)
        if budget.excess() > 0:  # the power that was granted is there only once nodes are off
            launcher.put_off(budget.recovered_at())
        self._recovering = budget.waking_unclaimed() > 0  # they switch off only once awake

    def _shrink(self, cluster: Cluster, attempt: Attempt) -> bool:
        """By as many nodes as draw the excess, or as it can spare. False if it has none."""
        job, budget = attempt.job, self._budget
        if not (spare := cluster.carrying.spare(job)) or attempt.nodes & cluster.nodes.leaving:
            return False
        excess = budget.committed - budget.limit
        nodes = -(-excess * job.size // self._launcher.power.grants[job])
        cluster.resize(job, job.size - int(min(nodes, spare)), at_once=True)
        return True

    def _slow_down(self, attempt: Attempt) -> bool:
        """By one level, for the rest of the attempt. False if it cannot be."""
        job, runner, launcher = attempt.job, self.runner, self._launcher
        if runner is None or attempt not in runner.running:
            return False
        use, pace = self._account.uses[job], launcher.paces[job]
        level = next((o.level for o in launcher.options(job) if o.level > use.level), None)
        if level is None:
            return False
        before, after = pace.frequency, self._nodes.hardware.share_on(use.mask, level)
        runner.set_stretch(attempt, stretch(after, pace.fluid) * pace.noise)
        was, now = stretch(before, pace.planned), self._cluster.now
        longer = stretch(after, pace.planned) / was - 1
        if attempt.limit < inf:
            runner.extend(attempt, longer * (attempt.start + attempt.limit - now))
        pace.lead += (now - attempt.start) / was * longer / (1 + longer)
        pace.frequency = after
        self._account.change_level(attempt, level)
        launcher.charge(attempt)
        return True
