"""What agents may do to the cluster beyond a policy's decisions. Not part of the public API."""

from bisect import bisect_left, insort
from collections.abc import Collection, Sequence
from math import inf

from noctule.core.agent import Launch
from noctule.core.cluster import Cluster
from noctule.core.plan import Plan
from noctule.model.decisions import SetPstate
from noctule.model.errors import DecisionError
from noctule.model.job import Attempt, Job, State
from noctule.model.nodeset import NodeSet
from noctule.model.phases import Program
from noctule.model.profiles import Profile
from noctule.model.workload import JobSpec

# Jobs and attempts


def submit(cluster: Cluster, spec: JobSpec) -> Job:
    """Submit now a job that the backend does not know. Its `spec.submit` is not read."""
    return cluster._submit(spec)


def finish(cluster: Cluster, attempt: Attempt, state: State, reason: str | None = None) -> None:
    """End a running attempt in the given state, as the runner of a program must."""
    if attempt.state is not State.RUNNING:
        raise DecisionError(f"cannot finish an attempt of job {attempt.job.id}: it has ended.")
    cluster._stop(attempt, state, reason)


def expect_end(cluster: Cluster, attempt: Attempt, time: float) -> None:
    """Change when the plan expects a running attempt to end. That causes no pass."""
    if cluster.planning:
        cluster.plan._ended(attempt)
    _, serial, size, _ = former = cluster._running[attempt]
    del cluster.releases[bisect_left(cluster.releases, former)]
    attempt.expected_end = time
    cluster._running[attempt] = release = (time, serial, size, attempt)
    insort(cluster.releases, release)
    if cluster.planning:
        cluster.plan._started(attempt)
        if cluster._nodes.draining.count:
            cluster._replan()


def relaunch(cluster: Cluster, attempt: Attempt, launch: Launch) -> None:
    """Give an attempt that has not begun the delay, limit and stretch that its launch now has."""
    cluster._delayed.pop(attempt).cancel()
    new = cluster._prepare(launch, ())
    attempt.start, attempt.limit, attempt._profile = new.start, new.limit, new._profile
    expect_end(cluster, attempt, new.expected_end)
    cluster._launch(attempt, launch, cluster._hooks.start)


def run_as(cluster: Cluster, attempt: Attempt, profile: Profile, cores: Sequence[int] = ()) -> None:
    """From `on_start`, have Batsim run a profile that lasts as long as the attempt's own.

    `cores` gives each node so many executors, in place of one.
    """
    cluster._equivalents[attempt] = profile, cores


def reopen(cluster: Cluster) -> None:
    """Something other than an end may have made room: have the policy look again."""
    cluster._plan.openings += 1
    cluster._needs_pass = True


def attempt_on(cluster: Cluster, node: int) -> Attempt | None:
    """The attempt of a normal job that holds this node, if any."""
    return next((attempt for attempt in cluster._running if node in attempt.nodes), None)


def would_fit_without(cluster: Cluster, job: Job, attempt: Attempt) -> bool:
    """Whether the job could start now if this attempt were stopped and every promise dropped."""
    plan = cluster.plan.copy()
    plan.release_all()
    plan._ended(attempt)
    return plan.fits(job)


def listen(cluster: Cluster, job: Job) -> list[str]:
    """The list to which `cluster.explain` adds its reasons for this job."""
    return cluster._reasons.setdefault(job, [])


# Best-effort tasks


def run_task(
    cluster: Cluster, spec: JobSpec, program: Program | None = None, *, record: bool = True
) -> Attempt:
    """Start a best-effort task on the highest idle nodes, which still count as free.

    A normal job that needs them kills the task. Only agents that see best-effort tasks hear of it.
    """
    nodes = cluster._nodes
    if spec.size > nodes.idle.count:
        raise DecisionError(f"task {spec.id} needs {spec.size} nodes; {nodes.idle.count} are idle.")
    job = Job(spec, cluster.now, 0)
    job.best_effort, job.state = True, State.RUNNING
    bounds = nodes.idle.take_highest(spec.size)
    nodes.lent.add(bounds)
    launch = Launch(job, NodeSet.from_bounds(bounds), spec.walltime, spec.walltime, spec.profile)
    launch.program = program
    task = cluster._prepare(launch, cluster._hooks.task_prepare)
    job.attempts = (task,)
    nodes.tasks[task] = None
    if record:
        cluster.record.tasks.append(task)
    cluster._launch(task, launch, cluster._hooks.task_start)
    return task


def tasks(cluster: Cluster) -> Collection[Attempt]:
    """The running best-effort tasks, oldest first. A live view."""
    return cluster._nodes.tasks.keys()


def overlook_tasks(cluster: Cluster) -> None:
    """Place jobs as if there were no tasks, even if that kills some while other nodes are idle.

    Where it matters which nodes a job gets, sparing the tasks would change the schedule.
    """
    cluster._nodes.spares_tasks = False
    cluster._placement = cluster._placement or (lambda job, free, _: free.lowest(job.size))


def is_settled(cluster: Cluster) -> bool:
    """In `after_policy`: whether no timer and no pass is still due at this instant."""
    return not cluster._needs_pass and cluster._timers.next_time > cluster.now


# Nodes


def idle_nodes(cluster: Cluster) -> NodeSet:
    """Free nodes that are neither parked nor lent to a task."""
    return cluster._nodes.idle.nodes


def idle_count(cluster: Cluster) -> int:
    return cluster._nodes.idle.count


def lendable(cluster: Cluster) -> int:
    """On how many of the idle nodes a best-effort task may start, given any power cap."""
    return cluster._plan._lendable(cluster._nodes.idle.count)


def want_nodes(cluster: Cluster, count: int) -> None:
    """So many best-effort tasks have found no node: sleeping ones may be woken for them."""
    if cluster._wake_for_tasks:
        cluster._wake_for_tasks(count)


def awake_count(cluster: Cluster) -> int:
    """Free nodes that are not parked."""
    return cluster.free_count - cluster._nodes.parked.count


def down_nodes(cluster: Cluster) -> NodeSet:
    return cluster._nodes.down.nodes


def parked_nodes(cluster: Cluster) -> NodeSet:
    return cluster._nodes.parked.nodes


def park(cluster: Cluster, nodes: NodeSet) -> None:
    """Make the idle ones among these nodes the last that a job is given. They stay free."""
    cluster._nodes.parked.add(cluster._nodes.idle.take(nodes).bounds)


def unpark(cluster: Cluster, nodes: NodeSet) -> None:
    """Make the parked ones among these nodes idle. A job that takes a node also unparks it."""
    cluster._nodes.idle.add(cluster._nodes.parked.take(nodes).bounds)
    cluster._plan.openings += 1


def withdraw(
    cluster: Cluster, nodes: NodeSet, *, until: float = inf, reason: str = "node down"
) -> None:
    """Take nodes out of service until `restore`: free ones at once, busy ones as their jobs end.

    Best-effort tasks on them are killed for `reason`. `until` only tells the plan when to count on
    them again. Withdrawals nest: a node returns when each has been matched by a `restore`.
    """
    cluster._clear_tasks(nodes, reason)
    free = cluster._nodes.withdraw(nodes, until)
    cluster.planning |= until < inf
    cluster._service_changed(free, in_service=False)


def restore(cluster: Cluster, nodes: NodeSet) -> None:
    cluster._service_changed(cluster._nodes.restore(nodes), in_service=True)


def plan_outages(cluster: Cluster, outages: list[tuple[float, float, int]]) -> None:
    """Tell the plan of coming outages as (start, end, node count), in place of any former list.

    When one begins, drop it from the list and `withdraw` its nodes.
    """
    cluster._outages = outages
    cluster.planning = cluster._needs_pass = True
    cluster._replan()


def use_plan(cluster: Cluster, plan: Plan) -> None:
    """From `on_begin`, replace the plan by a subclass that knows more, such as power."""
    cluster._plan, cluster.planning = plan, True
    cluster._replan()


def set_pstate(cluster: Cluster, nodes: NodeSet, pstate: int, *, switches: bool = False) -> None:
    """Have the simulator change these nodes' power state. The cluster itself does not track it.

    A start that follows a switch waits for its end on Batsim, so give it that `Launch.delay`.
    """
    cluster._outbox.append(SetPstate(nodes, pstate, switches))
