"""The order of one instant, and the beginning and end of a run. Backends drive this."""

from collections.abc import Callable, Sequence
from math import inf

from noctule.core import controls
from noctule.core.agent import Agent
from noctule.core.cluster import Cluster
from noctule.core.policy import Policy, Predictor
from noctule.model.errors import SimulationError
from noctule.model.job import State
from noctule.model.platform import Platform
from noctule.model.record import Record

MAX_IDLE_INSTANTS = 1_000_000
"""Timers may fire this often while jobs wait and none runs, before the run counts as stuck."""
MAX_ROUNDS = 1_000_000
"""Timers and passes at one instant, before the clock counts as stuck."""


class Dispatcher:
    """At each instant a backend sets `cluster.now`, calls `end` and then `submit` for all that is
    due, calls `step`, and carries out and clears `outbox`. `timers.next_time` is also an instant.
    """

    def __init__(
        self,
        platform: Platform,
        policy: Policy,
        agents: Sequence[Agent] = (),
        seed: int = 0,
        progress: Callable[[int], object] | None = None,
    ) -> None:
        self.cluster = cluster = Cluster(platform, policy, agents, seed)
        self.end, self.submit = cluster._end, cluster._submit
        self.outbox, self.timers = cluster._outbox, cluster._timers
        self._policy, self._agents, self._progress = policy, agents, progress
        self._plain = not (cluster._hooks.early or cluster._hooks.late or policy.predictor)
        self._idle_instants = 0

    def begin(self) -> None:
        cluster = self.cluster
        if self._policy.predictor:
            self._policy.predictor.on_begin(cluster)
        for agent in self._agents:
            agent.on_begin(cluster)
        if any(agent.reads_plan for agent in self._agents):
            controls.use_plan(cluster, cluster._plan)
        self._policy.on_begin(cluster)

    def step(self) -> None:
        """Timers, early agents, one pass if it is needed, late agents.

        If these kill a job or set a timer for now, the instant takes another round.
        """
        cluster, timers = self.cluster, self.timers
        now = cluster.now
        if self._plain and timers.next_time > now:  # the usual instant, spared the loops below
            if cluster._needs_pass:
                cluster._needs_pass = False
                self._policy.decide(cluster)
            if not cluster._needs_pass and timers.next_time > now:
                return
        hooks = cluster._hooks
        for _ in range(MAX_ROUNDS):
            if timers.next_time <= now:
                timers.fire_next()
                continue
            if self._policy.predictor:
                self._correct_estimates(self._policy.predictor)
            for hook in hooks.early:
                hook(cluster)
            if decided := cluster._needs_pass:
                cluster._needs_pass = False
                self._policy.decide(cluster)
            for hook in hooks.late:
                hook(cluster, decided)
            if not cluster._needs_pass and timers.next_time > now:
                return
        raise SimulationError(
            f"time stands still at {now:g} s: the scheduler keeps killing jobs or setting timers "
            "for this same instant."
        )

    def is_over(self) -> bool:
        """Ask once after each instant, from when the backend has no more jobs to submit.

        Raises `SimulationError` if jobs wait and nothing can ever start them.
        """
        cluster = self.cluster
        if cluster._running:
            self._idle_instants = 0
            return False
        if not cluster._queue and not any(agent.busy for agent in self._agents):
            return True
        self._idle_instants += bool(cluster._queue)
        no_event_left = self.timers.next_time == inf and not cluster._nodes.tasks
        if no_event_left or self._idle_instants > MAX_IDLE_INSTANTS:
            raise self.stuck()
        return False

    def stuck(self) -> SimulationError:
        cluster = self.cluster
        jobs = cluster.waiting
        if not jobs:
            names = ", ".join(type(agent).__name__ for agent in self._agents if agent.busy)
            return SimulationError(f"at {cluster.now:g} s no event is left, yet {names} has work.")
        listed = ", ".join(f"{job.id} (size {job.size})" for job in jobs[:10])
        more = f" and {len(jobs) - 10} more" if len(jobs) > 10 else ""
        return SimulationError(
            f"{type(self._policy).__name__} leaves jobs waiting for ever: {listed}{more}. "
            f"At {cluster.now:g} s nothing runs, {cluster.free_count} of {cluster.size} nodes are "
            "free and no job is still to come. Start or reject every job."
        )

    def report_progress(self) -> None:
        if self._progress:
            cluster = self.cluster
            self._progress(len(cluster.record.jobs) - len(cluster._queue) - len(cluster._running))

    def close(self) -> Record:
        """Kill the best-effort tasks that are left, and let the agents write their figures."""
        cluster = self.cluster
        for task in list(controls.tasks(cluster)):
            controls.finish(cluster, task, State.KILLED, "end of run")
        for agent in self._agents:
            agent.on_close(cluster)
        if cluster.counters:
            cluster.record.figures["counters"] = dict(cluster.counters)
        self.report_progress()
        return cluster.record

    def _correct_estimates(self, predictor: Predictor) -> None:
        """Catch up, so that no correction needs a timer: the outcome is the same."""
        cluster = self.cluster
        for end, _, _, attempt in cluster.releases.copy() if self._overdue() else ():
            if end > cluster.now:
                break
            latest = attempt.start + attempt.limit
            while end <= cluster.now and end < latest:
                corrected = attempt.start + predictor.correct(attempt)
                end = min(corrected, latest) if corrected > end else latest
                controls.expect_end(cluster, attempt, end)

    def _overdue(self) -> bool:
        releases = self.cluster.releases
        return bool(releases) and releases[0][0] <= self.cluster.now
