"""The cluster as a policy sees it: the queue, the running attempts, and checked decisions."""

from bisect import bisect_left, insort
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from datetime import datetime
from operator import attrgetter
from typing import NamedTuple, TypeAlias

from noctule.core import gangs, queueing
from noctule.core.agent import Agent, Launch
from noctule.core.carrying import Carrying
from noctule.core.holds import Hold
from noctule.core.hooks import Hooks
from noctule.core.launches import Launches
from noctule.core.node_plan import NodePlan
from noctule.core.node_pools import NodePools
from noctule.core.nodes import Nodes
from noctule.core.placing import Chooser, check_start, choose_nodes
from noctule.core.plan import Plan
from noctule.core.policy import Policy
from noctule.core.resources import Pool
from noctule.core.shares import in_units
from noctule.core.signals import Signal
from noctule.core.steps import Steps
from noctule.core.tasks import Tasks
from noctule.core.timers import Timer, Timers
from noctule.model.calendar import Calendar
from noctule.model.decisions import SetPstate
from noctule.model.errors import DecisionError
from noctule.model.job import Attempt, Job, State, write
from noctule.model.masks import nodes_of
from noctule.model.needs import Layout
from noctule.model.nodeset import NodeSet
from noctule.model.platform import Platform
from noctule.model.record import Record
from noctule.model.workload import JobSpec

WAITING, HELD, RUNNING, STOPPED = State.WAITING, State.HELD, State.RUNNING, State.STOPPED
MAX_RESUBMISSIONS = 1000
"""Of one job at one instant, before the clock counts as stuck."""


class Stop(NamedTuple):
    """The cluster has ended an attempt that the backend still runs."""

    attempt: Attempt


Instruction: TypeAlias = Attempt | Stop | Job | SetPstate
"""What a backend has to carry out: run an attempt, stop it, reject a job, change a power state."""


Forecaster: TypeAlias = Callable[["Cluster", object], dict[Job, float]]


class Cluster:
    """The one owner of the run's state. It takes events, gives decisions and does no I/O.

    Attributes:
        now: The simulated time, in seconds.
        size: The number of compute nodes, in service or not.
        width: Gives how large a job is: its nodes, or where jobs share nodes its cores. A job that
            takes a larger share of a node's memory or GPUs counts as that share of its cores.
        full_width: That of the whole machine.
        free_count: Nodes on which some job can start now. On shared nodes, only `fits` tells which.
        platform: The hosts, with their speeds, cores and properties, and the stores.
        seed: The run's seed.
        counters: The policy's own counts, which the summary and campaigns report.
        planning: Whether the plan is kept up to date, as it is once anybody has asked for it.
        nodes: Takes nodes out of service, and parks them.
        tasks: The best-effort tasks.
        launches: The attempts that hold their nodes and have not begun.
        carrying: Suspends and resizes jobs.
        carbon, price: The grid's intensity and its price, if the run has these series.
        hold_ends: If an agent asks with a list, a heap of the times at which holds should end.
        microwatts: What the machine draws, kept by the account of energy if there is one.
        tuner: Takes a job and a frequency, if the policy may choose them.
        chooser: Names the nodes of some jobs in place of the placement.
    """

    # Past 30 attributes, CPython reads an instance's dict at half the speed.
    __slots__ = """
        now size free_count platform seed counters record plan_is_read releases _policy
        _agents _hooks _predictor _placement queue queue_watchers _holds _unannounced
        _running _pools _timers _plan nodes tasks launches carrying forecaster hold_ends
        calendar carbon price microwatts tuner chooser _reasons _outbox _serial _needs_pass
        _checks_needs planning width full_width
        __dict__
    """.split()  # noqa: SIM905

    def __init__(
        self,
        platform: Platform,
        policy: Policy,
        agents: Sequence[Agent] = (),
        seed: int = 0,
        layout: Layout | None = None,
    ) -> None:
        """With a `layout`, each node is followed by itself, with its cores, memory and GPUs."""
        self.now = 0.0
        self.size = self.free_count = platform.size
        self.width: Callable[[Job], float] = attrgetter("size")
        self.full_width: float = self.size
        self.platform = platform
        self.seed = seed
        self.counters: Counter[str] = Counter()
        self.record = Record(self.size)
        self.plan_is_read = any(agent.reads_plan for agent in agents)
        """Whether an agent looks for the policy's reservations in the plan."""
        self.releases: list[tuple[float, int, int, Attempt]] = []
        """Running attempts as (expected end, serial, size, attempt), sorted. Do not change it."""

        self._use(policy, agents)
        self.queue: list[Job] = []
        """`waiting` without the copy: it changes as jobs start, so do not loop over it then, and
        never change it."""
        self.queue_watchers: list[queueing.QueueWatcher] = []
        self._holds: dict[Job, list[Hold]] = {}
        self._unannounced: set[Job] = set()
        self._running: dict[Attempt, tuple[float, int, int, Attempt]] = {}
        self._pools = NodePools(self.size)
        self._timers = Timers()
        self._plan = Plan(self.size)
        self.nodes, self.tasks, self.launches = Nodes(self), Tasks(self), Launches(self)
        self.carrying = Carrying(self)
        self.forecaster: Forecaster | None = None
        self.hold_ends: list[tuple[float, int, Hold]] | None = None
        self.calendar: Calendar | None = None
        self.carbon: Signal | None = None
        self.price: Signal | None = None
        self.microwatts: int | None = None
        self.tuner: Callable[[Job, float], object] | None = None
        self.chooser: Chooser | None = None
        self._reasons: dict[Job, list[str]] = {}
        self._outbox: list[Instruction] = []
        self._serial = 0
        self._needs_pass = False
        self._checks_needs = self.planning = layout is not None
        if layout:
            self._plan.by_node = NodePlan(layout)

    def _use(self, policy: Policy, agents: Sequence[Agent]) -> None:
        self._policy, self._agents, self._hooks = policy, agents, Hooks(policy, agents)
        self._predictor, self._placement = policy.predictor, policy.placement

    # What a policy reads

    @property
    def date(self) -> datetime | None:
        """What the log's clock shows now; None if the run has no dates."""
        return self.calendar.date(self.now) if self.calendar else None

    @property
    def watts(self) -> float | None:
        """What the machine draws now; None if the platform has no watts."""
        return None if self.microwatts is None else self.microwatts / 1e6

    @property
    def waiting(self) -> list[Job]:
        """The waiting jobs in the order of arrival, as a list of your own."""
        return self.queue.copy()

    @property
    def held(self) -> list[Job]:
        """The jobs that are kept out of the queue."""
        return list(self._holds)

    @property
    def running(self) -> list[Attempt]:
        """The attempts of normal jobs, oldest first."""
        return list(self._running)

    @property
    def free_nodes(self) -> NodeSet:
        """Includes nodes that sleep or run best-effort tasks: `start` wakes or clears them."""
        if by_node := self._plan.by_node:
            return nodes_of(by_node.shares.unfilled & by_node.shares.in_service)
        return self._pools.free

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

    @property
    def asks_only_for_nodes(self) -> bool:
        """Whether a job's size and estimate are all that the job itself needs."""
        return not self._checks_needs

    def fits(self, job: Job) -> bool:
        """Whether the job can start now, given the free nodes, the power cap and reservations."""
        return job.size <= self.free_count and (not self.planning or self.plan.fits(job))

    def has_room(self, job: Job) -> bool:
        """Whether `start` would take the job, though that may break a reservation."""
        if job.size > self.free_count or (self._checks_needs and self.plan.lacking(job)):
            return False
        return not self.chooser or self.chooser.has_room(self, job)

    def forecast(self, policy: object = None) -> dict[Job, float]:
        """When each waiting job would start, if every estimate held and no job arrived.

        `policy` is a name, a class or an instance; by default it is the run's own. A job that
        would never start is given `math.inf`.
        """
        assert self.forecaster, "only a simulation can look ahead"
        return self.forecaster(self, policy)

    # What a policy decides

    def start(
        self,
        job: Job,
        nodes: NodeSet | str | Iterable[int] | None = None,
        *,
        limit: float | None = None,
        backfilled: bool | None = None,
        size: int | None = None,
    ) -> Attempt:
        """Start a waiting job, on `nodes` or else where the placement puts it.

        `limit` replaces the job's own for this attempt. `backfilled` is recorded for the metrics.
        `size` is one of `job.sizes`.
        """
        if size is not None and job.state is WAITING:
            self.resize(job, size)
        size = job.size
        checks = self._checks_needs
        if job.state is not WAITING or size > self.free_count or limit is not None or checks:
            check_start(self, job, limit)
            if job._parts:
                return gangs.start_together(self, job, nodes, limit, backfilled)
        if self.chooser and nodes is None:
            nodes = self.chooser.nodes_for(self, job)
        pools = self._pools
        idle = pools.idle
        if nodes is None and self._placement is None and size and not (checks or pools.tasks):
            # The lowest ids, as `choose_nodes` would give, at a fifth of its cost.
            if (queue := self.queue) and queue[0] is job and not self.queue_watchers:
                del queue[0]
            else:
                queueing.dequeue(self, job)
            if size > idle.count:
                idle.add(pools.parked.take_lowest(size - idle.count))
            nodes = NodeSet.from_bounds(idle.take_lowest(size))
        else:
            nodes = choose_nodes(self, job, nodes)
            queueing.dequeue(self, job)
            self.tasks.clear(nodes, "preempted")
            idle.take(nodes)
            if pools.parked.count:
                pools.parked.take(nodes)
        self.free_count -= size
        write(job, "state", RUNNING)
        write(job, "backfilled", backfilled)

        estimate = job.estimate
        if limit is None:
            limit = job.walltime
        elif estimate > limit or estimate == job.walltime:
            estimate = limit
        hooks = self._hooks
        if hooks.launches:
            launch = Launch(job, nodes, limit, estimate, job._spec.profile)
            attempt = self.launches._prepare(launch, hooks.prepare)
        else:
            attempt = Attempt(job, nodes, self.now, limit, self.now + estimate, job._spec.profile)
        write(job, "attempts", (*job.attempts, attempt))
        self._serial += 1
        self._running[attempt] = release = (attempt.expected_end, self._serial, size, attempt)
        insort(self.releases, release)
        if self.planning:
            self.plan._started(attempt)
            if self._plan.by_node:
                self.nodes._count_open(self._plan.by_node)
        if hooks.launches:
            self.launches._begin(attempt, launch)
        else:
            self._outbox.append(attempt)
        return attempt

    def set_frequency(self, job: Job, share: float) -> None:
        """Have a waiting job run at the frequency nearest to this share of the highest."""
        if not self.tuner:
            raise DecisionError("cannot choose a job's frequency: run with --dvfs policy.")
        if job.state not in (WAITING, HELD) or not 0 < share <= 1:
            raise DecisionError(
                f"cannot give job {job.id}, which is {job.state}, the frequency {share}: give a "
                "waiting job a share of the highest, such as 0.8."
            )
        self.tuner(job, share)

    def reject(self, job: Job) -> None:
        """Refuse a waiting or held job for good. It stays in the results."""
        if job.state is WAITING:
            queueing.withdraw(self, job)
        elif self._holds.pop(job, None) is None:
            raise DecisionError(f"cannot reject job {job.id}: it is {job.state}, not waiting.")
        self._unannounced.discard(job)
        self._plan.release(job)
        state = job.attempts[-1].state if job.attempts else State.REJECTED
        write(job, "state", State.KILLED if state is State.CONTINUED else state)
        self._outbox.append(job)
        others = gangs.part(job) if job._parts else ()
        for hook in self._hooks.finish:
            hook(self, job)
        for other in others:
            if other.state is HELD:
                self.reject(other)

    def hold(self, job: Job, until: float | None = None) -> Hold:
        """Keep a waiting job out of the queue until a time, or until it is released.

        It then returns to its place. A job can have several holds, and all must be lifted.
        """
        if job.state is not WAITING and job.state is not HELD:
            raise DecisionError(f"cannot hold job {job.id}: it is {job.state}, not waiting.")
        if isinstance(until, str):
            raise DecisionError(
                f"cannot hold job {job.id} until {until!r}: give the time in seconds."
            )
        hold = Hold(self, job, until)
        if job.state is WAITING:
            queueing.withdraw(self, job)
            write(job, "state", HELD)
        self._holds.setdefault(job, []).append(hold)
        return hold

    def release(self, job: Job) -> None:
        """Lift every hold on a job."""
        if job.state is not HELD:
            raise DecisionError(f"cannot release job {job.id}: it is {job.state}, not held.")
        for hold in self._holds[job].copy():
            hold.release()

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

    def suspend(self, job: Job, until: float | None = None) -> None:
        """Free a running job's nodes, keep its work, and hold it until then or until `resume`."""
        self.carrying.suspend(job, until)

    def resume(self, job: Job) -> None:
        """Put a suspended job back in its place in the queue, from where `start` takes it."""
        self.release(job)

    def resize(
        self,
        job: Job,
        size: int,
        nodes: NodeSet | str | Iterable[int] | None = None,
        *,
        at_once: bool = False,
    ) -> None:
        """Give a waiting job, or a running one that is malleable, another of `job.sizes`.

        A running job goes on in a new attempt, at its next scheduling point unless `at_once`.
        """
        self.carrying.resize(job, size, nodes, at_once)

    def resubmit(self, job: Job, *, keep_place: bool = False, priority: int = 0) -> None:
        """From `on_end`, give a job another attempt: at the back of the queue, or in its place.

        Jobs with a lower `priority` go ahead of all others, in the order of their arrival.
        """
        if job.state is not STOPPED:
            raise DecisionError(
                f"cannot resubmit job {job.id}: it is {job.state}. "
                "Resubmit a job from on_end, or with kill(job, resubmit=True)."
            )
        attempts = job.attempts
        if len(attempts) > MAX_RESUBMISSIONS and attempts[-MAX_RESUBMISSIONS].end == self.now:
            raise DecisionError(
                f"time stands still at {self.now:g} s: job {job.id} has been resubmitted "
                f"{MAX_RESUBMISSIONS:,} times at this instant."
            )
        write(job, "state", WAITING)
        write(job, "priority", priority)
        if not keep_place and not priority:
            self._serial += 1
            write(job, "rank", self._serial)

    def drop_promises(self) -> None:
        """Release every reservation, and stop keeping a plan that says no more than `releases`."""
        if self.planning:
            self._plan.release_all()
            plan = self._plan
            foresees = (
                plan.modes or plan.pools or plan.by_node or plan.bookings or self.nodes.outages
            )
            self.planning = bool(
                foresees or self.plan_is_read or self._pools.returns or self._pools.draining.count
            )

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

    # What an agent may also do

    @property
    def policy(self) -> Policy:
        return self._policy

    @property
    def agents(self) -> Sequence[Agent]:
        return self._agents

    @property
    def is_settled(self) -> bool:
        """In `after_policy`: whether no timer and no pass is still due at this instant."""
        return not self._needs_pass and self._timers.next_time > self.now

    def room_changed(self) -> None:
        """Something other than an end may have made room: have the policy look again."""
        self._plan.room_events += 1
        self._needs_pass = True

    def reasons_for(self, job: Job) -> list[str]:
        """The list to which `explain` adds its reasons for this job, from now on."""
        return self._reasons.setdefault(job, [])

    def add_agent(self, agent: Agent) -> None:
        """Have one more agent act, ahead of the others, in a run that has begun."""
        self._use(self._policy, (agent, *self._agents))
        agent.on_begin(self)

    def add_pool(self, name: str, amount: float) -> None:
        """From `on_begin`, give the machine a pool, of which each job states its own need."""
        self.plan.pools[name] = Pool(Steps(self.now, in_units(amount)))
        self._checks_needs = True

    def join(self, jobs: Sequence[Job]) -> None:
        """Have these waiting or held jobs start together. The first stands for all in the queue."""
        gangs.join(self, jobs)

    def book(self, job: Job, start: float) -> None:
        """Keep room for a held job from `start`, under any policy, until its holds are lifted."""
        if job.state is not HELD:
            raise DecisionError(f"cannot book a start for job {job.id}: it is not held.")
        self.plan.book(job, start)

    def send_back(self, job: Job, priority: int = 0) -> None:
        """Have a held job return behind those that wait now, and all of a lower `priority`."""
        if job.state is not HELD:
            raise DecisionError(f"cannot send job {job.id} back: it is not held.")
        write(job, "rank", self._next_serial())
        write(job, "priority", priority)

    def holds_on(self, job: Job) -> Sequence[Hold]:
        return self._holds.get(job, ())

    def begin_wait(self, job: Job) -> None:
        """Count a held job's wait from now: so far the workload held it, and not the scheduler."""
        if job.state is not HELD:
            raise DecisionError(f"cannot begin the wait of job {job.id}: it is not held.")
        write(job, "submit", self.now)

    def set_walltime(self, job: Job, seconds: float) -> None:
        """From an agent's `on_submit` or `on_end`, set the limit of the job's next attempt."""
        write(job, "walltime", seconds)

    def expect_end(self, attempt: Attempt, time: float) -> None:
        """Change when the plan expects a running attempt to end. That causes no pass."""
        if self.planning:
            self.plan._ended(attempt)
        _, serial, size, _ = former = self._running[attempt]
        del self.releases[bisect_left(self.releases, former)]
        write(attempt, "expected_end", time)
        self._running[attempt] = release = (time, serial, size, attempt)
        insort(self.releases, release)
        if self.planning:
            self.plan._started(attempt)
            if self._pools.draining.count:
                self._replan()

    def extend(self, attempt: Attempt, seconds: float) -> None:
        """Move the limit of an attempt that runs a program, and its expected end with it."""
        if attempt._profile is not None:
            raise DecisionError(f"cannot extend job {attempt.job.id}: the simulator has its limit.")
        write(attempt, "limit", attempt.limit + seconds)
        if not attempt.job.best_effort:
            self.expect_end(attempt, attempt.expected_end + seconds)

    def finish(self, attempt: Attempt, state: State, reason: str | None = None) -> None:
        """End a running attempt in the given state, as the runner of a program must."""
        if attempt.state is not RUNNING:
            raise DecisionError(f"cannot finish an attempt of job {attempt.job.id}: it has ended.")
        self._stop(attempt, state, reason)

    def submit(self, spec: JobSpec) -> Job:
        """Submit a job now. Its `spec.submit` is not read."""
        self._serial = rank = self._serial + 1
        jobs, limit = self.record.jobs, spec.walltime
        job = Job(spec, spec.id, spec.size, self.now, limit, limit, len(jobs), rank)  # `new_job`
        jobs.append(job)
        if (queue := self.queue) and queue[-1].priority > 0:
            insort(queue, job, key=queueing.queue_place)
        else:
            queue.append(job)
        for watcher in self.queue_watchers:
            watcher.entered(job)
        if (job.size > self.size or self._checks_needs) and not queueing.admit(self, job):
            return job
        if self._hooks.submit or self._hooks.queued or self._predictor:
            queueing.announce(self, job)
        else:
            self._needs_pass = True
        return job

    # Inner steps

    def _next_serial(self) -> int:
        self._serial += 1
        return self._serial

    def _end(self, attempt: Attempt, state: State, priority: int | None = None) -> None:
        """Record an attempt's end. With a `priority`, its job goes back to the queue."""
        write(attempt, "end", self.now)
        write(attempt, "state", state)
        job = attempt.job
        if job.best_effort:
            return self.tasks._ended(attempt)
        releases = self.releases
        del releases[bisect_left(releases, self._running.pop(attempt))]
        if self.planning:
            self.plan._ended(attempt)
        if self.planning and self._plan.by_node:
            self.nodes._leave(self._plan.by_node, attempt.nodes)
        else:
            self._pools.idle.put_back(attempt.nodes.bounds, job.size)
            self.free_count += job.size
            if self._pools.draining.count:
                self.nodes._drain(attempt.nodes, attempt.expected_end)
        self._needs_pass = True
        if self._predictor:
            self._predictor.observe(attempt)

        hooks = self._hooks
        if hooks.end or priority is not None:
            write(job, "state", STOPPED)
            if priority is not None:
                self.resubmit(job, priority=priority, keep_place=state is State.CONTINUED)
            for hook in hooks.end:
                hook(self, attempt)
            if job.state is WAITING:
                queueing.enqueue(self, job)
                return None if state is State.CONTINUED else queueing.announce(self, job)
        write(job, "state", state)
        for hook in hooks.finish:
            hook(self, job)

    def _stop(
        self, attempt: Attempt, state: State, reason: str | None, priority: int | None = None
    ) -> None:
        self.launches._call_off(attempt)
        self._outbox.append(Stop(attempt))
        attempt.reason = reason
        self._end(attempt, state, priority)

    def _replan(self) -> None:
        if self.planning:
            self.nodes._replan()
