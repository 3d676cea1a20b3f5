"""The cluster as a policy sees it: the queue, the running attempts, and checked decisions."""

from bisect import bisect_left, insort
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from copy import copy
from math import inf
from operator import attrgetter
from typing import NamedTuple, TypeAlias

from noctule.core.agent import Agent, Launch
from noctule.core.hooks import Calls, Hooks
from noctule.core.nodes import Nodes
from noctule.core.plan import Plan
from noctule.core.policy import Placement, Policy
from noctule.core.steps import Steps
from noctule.core.timers import Timer, Timers
from noctule.model.decisions import SetPstate
from noctule.model.errors import DecisionError
from noctule.model.job import Attempt, Job, State
from noctule.model.nodeset import NodeSet
from noctule.model.platform import Platform
from noctule.model.profiles import Delay, Profile
from noctule.model.record import Record
from noctule.model.workload import JobSpec

WAITING, RUNNING, STOPPED = State.WAITING, State.RUNNING, State.STOPPED
SHORTEST_ESTIMATE = 1e-6
"""Seconds. A job of no length must still find its nodes free."""
queue_place = attrgetter("priority", "rank")


class Stop(NamedTuple):
    """The cluster has ended an attempt that the backend still runs."""

    attempt: Attempt


Instruction: TypeAlias = Attempt | Stop | Job | SetPstate
"""What a backend has to carry out: run an attempt, stop it, reject a job, change a power state."""


class Cluster:
    """The one owner of the run's state. It takes events, gives decisions and does no I/O.

    Attributes:
        now: The simulated time, in seconds.
        size: The number of compute nodes, in service or not.
        free_count: Nodes on which a job can start now.
        platform: The hosts, with their speeds, cores and properties, and the stores.
        seed: The run's seed.
        counters: The policy's own counts, which the summary and campaigns report.
    """

    def __init__(
        self, platform: Platform, policy: Policy, agents: Sequence[Agent] = (), seed: int = 0
    ) -> None:
        self.now = 0.0
        self.size = self.free_count = platform.size
        self.platform = platform
        self.seed = seed
        self.counters: Counter[str] = Counter()
        self.record = Record(self.size)
        self.resubmissions = 0
        self.planning = False
        """Whether anybody has asked for the plan, which is kept up to date from then on."""
        self.plan_is_read = any(agent.reads_plan for agent in agents)
        """Whether an agent looks for the policy's reservations in the plan."""
        self.releases: list[tuple[float, int, int, Attempt]] = []
        """Running attempts as (expected end, serial, size, attempt), sorted. Do not change it."""

        self._hooks = Hooks(policy, agents)
        self._predictor, self._placement = policy.predictor, policy.placement
        self._queue: list[Job] = []
        self.queue: Sequence[Job] = self._queue
        """`waiting` without the copy: it changes as jobs start, so do not loop over it then."""
        self._running: dict[Attempt, tuple[float, int, int, Attempt]] = {}
        self._nodes = Nodes(self.size)
        self._timers = Timers()
        self._plan = Plan(self.size)
        self._outages: list[tuple[float, float, int]] = []
        self._delayed: dict[Attempt, Timer] = {}
        self._equivalents: dict[Attempt, tuple[Profile, Sequence[int]]] = {}
        self._wake_for_tasks: Callable[[int], object] | None = None
        self._reasons: dict[Job, list[str]] = {}
        self._outbox: list[Instruction] = []
        self._serial = 0
        self._needs_pass = False

    # What a policy reads

    @property
    def waiting(self) -> list[Job]:
        """The waiting jobs in the order of arrival, as a list of your own."""
        return self._queue.copy()

    @property
    def running(self) -> list[Attempt]:
        """The attempts of normal jobs, oldest first."""
        return list(self._running)

    @property
    def free_nodes(self) -> NodeSet:
        """Includes nodes that sleep or run best-effort tasks: `start` wakes or clears them."""
        return self._nodes.free

    @property
    def plan(self) -> Plan:
        """Free nodes over time. What the policy reserves in it, late agents respect."""
        if not self.planning:
            self.planning = True
            self._replan()
        plan = self._plan
        if self.now > plan._nodes.times[0]:
            plan._advance(self.now)
        return plan

    def fits(self, job: Job) -> bool:
        """Whether the job can start now, given the free nodes, the power cap and reservations."""
        return job.size <= self.free_count and (not self.planning or self.plan.fits(job))

    # What a policy decides

    def start(
        self,
        job: Job,
        nodes: NodeSet | str | Iterable[int] | None = None,
        *,
        limit: float | None = None,
        backfilled: bool | None = None,
    ) -> Attempt:
        """Start a waiting job, on `nodes` or else where the placement puts it.

        `limit` replaces the job's own for this attempt. `backfilled` is recorded for the metrics.
        """
        size = job.size
        if job.state is not WAITING or size > self.free_count or limit is not None:
            self._check_start(job, limit)
        idle = self._nodes.idle
        if nodes is None and self._placement is None and 0 < size <= idle.count:
            if (queue := self._queue) and queue[0] is job:
                del queue[0]
            else:
                self._dequeue(job)
            nodes = NodeSet.from_bounds(idle.take_lowest(size))
        elif nodes is None and self._placement is None and size and not self._nodes.tasks:
            self._dequeue(job)
            idle.add(self._nodes.parked.take_lowest(size - idle.count))
            nodes = NodeSet.from_bounds(idle.take_lowest(size))
        else:
            nodes = self._choose_nodes(job, nodes)
            self._dequeue(job)
            self._take(nodes)
        self.free_count -= size
        job.state = RUNNING
        job.backfilled = backfilled

        estimate = job.estimate
        if limit is None:
            limit = job.walltime
        elif estimate > limit or estimate == job.walltime:
            estimate = limit
        hooks = self._hooks
        if hooks.launches:
            launch = Launch(job, nodes, limit, estimate, job._spec.profile)
            attempt = self._prepare(launch, hooks.prepare)
        else:
            attempt = Attempt(job, nodes, self.now, limit, self.now + estimate)
        job.attempts += (attempt,)
        self._serial += 1
        self._running[attempt] = release = (attempt.expected_end, self._serial, size, attempt)
        insort(self.releases, release)
        if self.planning:
            self.plan._started(attempt)
        if hooks.launches:
            self._launch(attempt, launch, hooks.start)
        else:
            self._outbox.append(attempt)
        return attempt

    def reject(self, job: Job) -> None:
        """Refuse a waiting job for good. It stays in the results."""
        if job.state is not WAITING:
            raise DecisionError(f"cannot reject job {job.id}: it is {job.state}, not waiting.")
        self._dequeue(job)
        self._plan.release(job)
        self._plan.openings += 1
        job.state = job.attempts[-1].state if job.attempts else State.REJECTED
        self._outbox.append(job)
        for hook in self._hooks.finish:
            hook(self, job)

    def kill(
        self, job: Job, *, resubmit: bool = False, priority: int = 0, reason: str = "killed"
    ) -> None:
        """End a running job and free its nodes at once. `resubmit` puts it back in the queue.

        A job that has ended at this very instant is left as it is.
        """
        if job.state is not RUNNING:
            if job.attempts and job.attempts[-1].end == self.now:
                return
            raise DecisionError(f"cannot kill job {job.id}: it is {job.state}, not running.")
        self._stop(job.attempts[-1], State.KILLED, reason, priority if resubmit else None)

    def resubmit(self, job: Job, *, keep_place: bool = False, priority: int = 0) -> None:
        """From `on_end`, give a job another attempt: at the back of the queue, or in its place.

        Jobs with a lower `priority` go ahead of all others, in the order of their arrival.
        """
        if job.state is not STOPPED:
            raise DecisionError(
                f"cannot resubmit job {job.id}: it is {job.state}. "
                "Resubmit a job from on_end, or with kill(job, resubmit=True)."
            )
        job.state, job.priority = WAITING, priority
        self.resubmissions += 1
        if not keep_place and not priority:
            job.rank = self._serial = self._serial + 1

    def wake_at(self, time: float) -> Timer:
        """Have `decide` run at a later time. Timers never keep a finished run going."""
        if not time > self.now:
            raise DecisionError(f"cannot wake at {time}: it is already {self.now}.")
        return self._timers.add(time, self.request_pass)

    def call_at(self, time: float, callback: Callable[[], object]) -> Timer:
        """Have a function called at `time`, which may be now. That alone causes no `decide`."""
        if not time >= self.now:
            raise DecisionError(f"cannot set a timer for {time}: it is already {self.now}.")
        return self._timers.add(time, callback)

    def request_pass(self) -> None:
        """Have `decide` run at this instant."""
        self._needs_pass = True

    def explain(self, job: Job, reason: str) -> None:
        """Say why a job is left waiting in this pass, for `noctule explain` to show."""
        if job in self._reasons:
            self._reasons[job].append(reason)

    def validate(self) -> None:
        """Check that the state is consistent, for tests. Raises `AssertionError` if it is not."""
        from noctule.core.invariants import check_invariants

        check_invariants(self)

    # Events, which come through the dispatcher

    def _submit(self, spec: JobSpec) -> Job:
        self._serial += 1
        job = Job(spec, self.now, self._serial)
        self.record.jobs.append(job)
        self._queue.append(job)
        if job.size > self.size:
            self.reject(job)
        elif self._hooks.submit or self._hooks.queued or self._predictor:
            self._announce(job)
        else:
            self._needs_pass = True
        return job

    def _end(self, attempt: Attempt, state: State, priority: int | None = None) -> None:
        """Record an attempt's end. With a `priority`, its job goes back to the queue."""
        attempt.end = self.now
        attempt.state = state
        job = attempt.job
        if job.best_effort:
            return self._end_task(attempt)
        releases = self.releases
        del releases[bisect_left(releases, self._running.pop(attempt))]
        if self.planning:
            self.plan._ended(attempt)
        self._nodes.idle.add(attempt.nodes.bounds)
        self.free_count += job.size
        if self._nodes.draining.count and (drained := self._nodes.draining.take(attempt.nodes)):
            self._nodes.down.add(self._nodes.idle.take(drained).bounds)
            self._service_changed(drained, in_service=False)
        self._needs_pass = True
        if self._predictor:
            self._predictor.observe(attempt)

        hooks = self._hooks
        if hooks.end or priority is not None:
            job.state = STOPPED
            if priority is not None:
                self.resubmit(job, priority=priority)
            for hook in hooks.end:
                hook(self, attempt)
            if job.state is WAITING:
                insort(self._queue, job, key=queue_place)
                return self._announce(job)
        job.state = state
        for hook in hooks.finish:
            hook(self, job)

    # Inner steps

    def _announce(self, job: Job) -> None:
        """Let the agents, the predictor and then the policy see a job that entered the queue."""
        for hook in self._hooks.submit:
            hook(self, job)
            if job.state is not WAITING:
                return
        job.estimate = job.walltime
        if self._predictor:
            job.estimate = max(min(self._predictor.predict(job), job.walltime), SHORTEST_ESTIMATE)
        self._needs_pass = True
        for hook in self._hooks.queued:
            hook(self, job)

    def _dequeue(self, job: Job) -> None:
        queue = self._queue
        try:
            if len(queue) < 64:  # comparing pointers beats a keyed search
                queue.remove(job)
            else:
                del queue[queue.index(job, bisect_left(queue, queue_place(job), key=queue_place))]
        except ValueError:
            raise DecisionError(f"job {job.id} is not in this cluster's queue yet.") from None

    def _check_start(self, job: Job, limit: float | None) -> None:
        if job.state is not WAITING:
            raise DecisionError(f"cannot start job {job.id}: it is {job.state}, not waiting.")
        if job.size > self.free_count:
            raise DecisionError(
                f"cannot start job {job.id}: it needs {job.size} nodes and {self.free_count} "
                f"are free ({str(self.free_nodes) or 'none'})."
            )
        if limit is not None and not limit > 0:
            raise DecisionError(f"cannot start job {job.id} with a limit of {limit} s.")

    def _choose_nodes(self, job: Job, asked: NodeSet | str | Iterable[int] | None) -> NodeSet:
        if asked is None:
            if not job.size:  # data staging
                return NodeSet()
            if self._placement is None:
                return self._nodes.pick_beyond_idle(job.size)
            asked = self._place(job, self._placement)
        refusal = f"cannot start job {job.id}, of size {job.size}, on nodes"
        try:
            nodes = NodeSet(asked)
        except (TypeError, ValueError) as error:
            raise DecisionError(f"{refusal} {asked!r}: {error}.") from None
        if len(nodes) != job.size:
            raise DecisionError(f"{refusal} {nodes}: that is {len(nodes)} of them.")
        if taken := nodes - self.free_nodes:
            unknown = taken - NodeSet(range(self.size))
            fault = f"there is no node {unknown}" if unknown else f"{taken} is not free"
            raise DecisionError(f"{refusal} {nodes}: {fault} (free: {self.free_nodes}).")
        return nodes

    def _place(self, job: Job, placement: Placement) -> NodeSet:
        """A job that needs sleeping nodes takes all others, and the placement picks the rest."""
        if job.size <= len(offered := self._nodes.offered):
            return placement(job, offered, self)
        rest, parked = copy(job), self._nodes.parked
        rest.size -= self.free_count - parked.count
        if rest.size <= 0:
            return self._nodes.pick_beyond_idle(job.size)
        return self.free_nodes - parked.nodes | NodeSet(placement(rest, parked.nodes, self))

    def _take(self, nodes: NodeSet) -> None:
        self._clear_tasks(nodes, "preempted")
        self._nodes.idle.take(nodes)
        if self._nodes.parked.count:
            self._nodes.parked.take(nodes)

    def _prepare(self, launch: Launch, hooks: Calls) -> Attempt:
        for hook in hooks:
            hook(self, launch)
        start = self.now + launch.delay
        expected_end = start + min(launch.estimate, launch.limit)
        attempt = Attempt(launch.job, launch.nodes, start, launch.limit, expected_end)
        profile = launch.profile
        if launch.stretch != 1 and isinstance(profile, Delay):
            profile = type(profile)(profile.seconds * launch.stretch, profile.ret)
        attempt._profile = profile if launch.program is None else None
        return attempt

    def _launch(self, attempt: Attempt, launch: Launch, hooks: Calls) -> None:
        if attempt.start > self.now:
            self._delayed[attempt] = self.call_at(
                attempt.start, lambda: self._launch(attempt, launch, hooks)
            )
            return
        self._delayed.pop(attempt, None)
        self._outbox.append(attempt)
        for hook in hooks:
            hook(self, attempt, launch)

    def _stop(
        self, attempt: Attempt, state: State, reason: str | None, priority: int | None = None
    ) -> None:
        if timer := self._delayed.pop(attempt, None):
            timer.cancel()
            attempt.start = self.now
        self._outbox.append(Stop(attempt))
        attempt.reason = reason
        self._end(attempt, state, priority)

    def _clear_tasks(self, nodes: NodeSet, reason: str) -> None:
        if self._nodes.tasks:
            for task in self._nodes.tasks_on(nodes):
                self._stop(task, State.KILLED, reason)

    def _end_task(self, task: Attempt) -> None:
        del self._nodes.tasks[task]
        self._nodes.lent.remove(task.nodes.bounds)
        self._nodes.idle.add(task.nodes.bounds)
        task.job.state = task.state
        task.job.attempts = ()  # without this cycle, a task that nobody records is freed at once
        for hook in self._hooks.task_end:
            hook(self, task)

    def _service_changed(self, nodes: NodeSet, *, in_service: bool) -> None:
        self.free_count += len(nodes) if in_service else -len(nodes)
        self._needs_pass = True
        self._replan()
        if nodes:
            for hook in self._hooks.service:
                hook(self, nodes, in_service)

    def _replan(self) -> None:
        if self.planning:
            self._plan._rebase(self._unreserved_nodes())

    def _unreserved_nodes(self) -> Steps:
        """Free nodes over time from scratch, leaving out the policy's reservations."""
        nodes = self._nodes
        draining = nodes.draining.nodes
        changes: Counter[float] = Counter()
        for end, _, size, attempt in self.releases:
            changes[end] += size - len(attempt.nodes & draining) if draining else size
            for time, pool in nodes.returns.items() if draining else ():
                changes[max(time, end)] += len(attempt.nodes & draining & pool.nodes)
        for time, pool in nodes.returns.items():
            changes[time] += len(pool.nodes - draining)
        steps = Steps(self.now, self.free_count)
        for time in sorted(changes):
            steps.add(time, inf, changes[time])
        for start, end, count in self._outages:
            steps.add(start, end, -count)
        return steps
