"""The order of one instant, and the beginning and end of a run. Backends drive this."""

from collections.abc import Callable
from math import inf
from operator import attrgetter

from noctule.core import queueing
from noctule.core.cluster import Cluster
from noctule.core.policy import Policy, Predictor
from noctule.model.errors import SimulationError
from noctule.model.job import State
from noctule.model.record import Record

MAX_IDLE_INSTANTS = 1_000_000
"""Timers may fire this often while jobs wait and none runs, before the run counts as stuck."""
MAX_ROUNDS = 1_000_000
"""Timers and passes at one instant, before the clock counts as stuck."""


class Dispatcher:
    """At each instant a backend sets `cluster.now`, calls `end` and then `submit` for all that is
    due, calls `step`, and carries out and clears `outbox`. `timers.next_time` is also an instant.

    Attributes:
        by_caller: Whether the caller of the simulation decides, in place of the policy.
        paused: Whether the instant stands where `decide` would run.
        until: A backend plays no instant after this time.
        suspend: Hands control back to the caller, from a backend that cannot simply return.
    """

    def __init__(self, cluster: Cluster, progress: Callable[[int], object] | None = None) -> None:
        self.cluster = cluster
        self.end, self.submit = cluster._end, cluster.submit
        self.outbox, self.timers = cluster._outbox, cluster._timers
        self.progress = progress
        self.by_caller = self.paused = False
        self.until = inf
        self.suspend: Callable[[], object] = tuple
        self._idle_instants = 0

    def begin(self) -> None:
        cluster = self.cluster
        if cluster._predictor:
            cluster._predictor.on_begin(cluster)
        for agent in cluster._agents:
            agent.on_begin(cluster)
        if cluster.plan_is_read:
            cluster.planning = True
            cluster._replan()
        cluster._policy.on_begin(cluster)

    def change_policy(self, policy: Policy) -> None:
        """The new policy finds the queue as if each job had just entered it, with no promises."""
        cluster = self.cluster
        is_new_predictor = policy.predictor is not cluster._predictor
        for timer in self.timers.pending():
            if timer.owner is cluster._policy:
                timer.cancel()
        cluster._use(policy, cluster._agents)
        cluster._plan.release_all()
        cluster.queue_watchers.clear()
        if is_new_predictor:
            if policy.predictor:
                policy.predictor.on_begin(cluster)
                ended = [a for job in cluster.record.jobs for a in job.attempts if a.end < inf]
                for attempt in sorted(ended, key=attrgetter("end")):
                    policy.predictor.observe(attempt)
            for job in (*cluster.queue, *cluster.held):
                queueing.set_estimate(cluster, job)
        policy.on_begin(cluster)
        for job in cluster.waiting:
            if job.state is State.WAITING:
                policy.on_submit(cluster, job)
        if not self.paused:
            cluster.request_pass()

    def step(self) -> bool:
        """Timers, early agents, one pass if it is needed, late agents. Gives `paused`.

        If these kill a job or set a timer for now, the instant takes another round. A paused
        instant goes on with the next call.
        """
        cluster, timers = self.cluster, self.timers
        now, hooks = cluster.now, cluster._hooks
        for _ in range(MAX_ROUNDS):
            if self.paused:
                self.paused, decided = False, True
            elif timers.next_time <= now:
                timers.fire_next()
                continue
            else:
                if cluster._predictor:
                    self._correct_estimates(cluster._predictor)
                for hook in hooks.early:
                    hook(cluster)
                decided, cluster._needs_pass = cluster._needs_pass, False
                if decided and self.by_caller:
                    self.paused = True
                    return True
            if decided and not self.by_caller:
                cluster._policy.decide(cluster)
            for hook in hooks.late:
                hook(cluster, decided)
            if not cluster._needs_pass and timers.next_time > now:
                return False
        raise SimulationError(
            f"time stands still at {now:g} s: the scheduler keeps killing jobs or setting timers "
            "for this same instant."
        )

    def stepper(self) -> Callable[[], bool]:
        """`step`, or a faster form of it, for a backend to call until it returns to its caller."""
        return self.step if self.by_caller or self.paused else self._step_unpaused

    def _step_unpaused(self) -> bool:
        """The usual instant, with no agent and no timer, is spared the loop of `step`."""
        cluster = self.cluster
        if cluster._hooks.only_policy and self.timers.next_time > cluster.now:
            if cluster._needs_pass:
                cluster._needs_pass = False
                cluster._policy.decide(cluster)
            if not cluster._needs_pass and self.timers.next_time > cluster.now:
                return False
        return self.step()

    @property
    def has_work_now(self) -> bool:
        """Whether the present instant is unfinished, or the caller has acted since it ended."""
        return self.paused or bool(self.outbox) or not self.cluster.is_settled

    def is_over(self) -> bool:
        """Ask once after each instant, from when the backend has no more jobs to submit.

        Raises `SimulationError` if jobs wait and nothing can ever start them.
        """
        cluster = self.cluster
        if cluster._running:
            self._idle_instants = 0
            return False
        if not (cluster.queue or cluster._holds or any(a.busy for a in cluster._agents)):
            return True
        self._idle_instants += bool(cluster.queue or cluster._holds)
        no_event_left = self.timers.next_time == inf and not cluster.tasks
        if no_event_left or self._idle_instants > MAX_IDLE_INSTANTS:
            raise self.stuck()
        return False

    def stuck(self) -> SimulationError:
        cluster = self.cluster
        jobs = cluster.waiting + cluster.held
        if not jobs:
            names = ", ".join(type(agent).__name__ for agent in cluster._agents if agent.busy)
            return SimulationError(f"at {cluster.now:g} s no event is left, yet {names} has work.")
        who = "the caller" if self.by_caller else type(cluster._policy).__name__
        listed = ", ".join(f"{job.id} (size {job.size})" for job in jobs[:10])
        more = f" and {len(jobs) - 10} more" if len(jobs) > 10 else ""
        return SimulationError(
            f"{who} leaves jobs waiting for ever: {listed}{more}. "
            f"At {cluster.now:g} s nothing runs, {cluster.free_count} of {cluster.size} nodes are "
            "free and no job is still to come. Start or reject every job."
        )

    def report_progress(self) -> None:
        if self.progress:
            cluster = self.cluster
            unfinished = len(cluster.queue) + len(cluster._holds) + len(cluster._running)
            self.progress(len(cluster.record.jobs) - unfinished)

    def close(self) -> Record:
        """Kill the best-effort tasks that are left, and let the agents write their figures."""
        cluster = self.cluster
        for task in list(cluster.tasks):
            cluster.finish(task, State.KILLED, "end of run")
        for agent in cluster._agents:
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
                cluster.expect_end(attempt, end)

    def _overdue(self) -> bool:
        releases = self.cluster.releases
        return bool(releases) and releases[0][0] <= self.cluster.now
