"""A cluster on which to play the future as the plan expects it: no arrival, no surprise."""

from collections.abc import Iterable, Sequence
from copy import copy
from functools import partial
from math import inf

from msgspec.structs import replace

from noctule.core.agent import Agent, Launch
from noctule.core.cluster import Cluster, Forecaster
from noctule.core.copying import copy_state
from noctule.core.dispatcher import Dispatcher
from noctule.core.holds import Hold
from noctule.core.policy import Policy
from noctule.core.resources import Mode
from noctule.core.timers import Timers
from noctule.model.job import Job, State, write
from noctule.model.profiles import Busy
from noctule.model.record import Record


def expected_starts(cluster: Cluster, policy: Policy, nested: Forecaster) -> dict[Job, float]:
    """Play a copy of the policy on a copy of the cluster, until every job has started.

    `nested` answers if that policy asks for a forecast in its turn.
    """
    jobs = [*cluster.queue, *cluster.held]
    ghost, ghost_jobs, ghost_policy = _ghost(cluster, jobs, policy)
    ghost.forecaster = nested
    dispatcher, tried = Dispatcher(ghost), [len(job.attempts) for job in jobs]
    if policy is not cluster._policy:
        ghost_policy.predictor = None  # the jobs keep the estimates that they have
        dispatcher.change_policy(ghost_policy)
    ghost.request_pass()
    while True:
        while ghost.releases and ghost.releases[0][0] <= ghost.now:
            dispatcher.end(ghost.releases[0][3], State.SUCCEEDED)
        dispatcher.step()
        next_end = ghost.releases[0][0] if ghost.releases else inf
        if not (ghost.queue or ghost.held) or min(next_end, dispatcher.timers.next_time) == inf:
            break
        dispatcher.is_over()  # which refuses timers that go on for ever
        ghost.now = max(ghost.now, min(next_end, dispatcher.timers.next_time))
    return {
        job: twin.attempts[before].start if len(twin.attempts) > before else inf
        for job, twin, before in zip(jobs, ghost_jobs, tried, strict=True)
    }


def _ghost(cluster: Cluster, jobs: list[Job], policy: Policy) -> tuple[Cluster, list[Job], Policy]:
    """It has none of the agents, whose state holds the true future, and no true run time."""
    bare, timers = copy(cluster), Timers()
    bare._use(policy, (_AsPlanned(),))
    bare._timers, bare._outbox, bare._reasons, bare._predictor = timers, [], {}, None
    bare.record = Record(cluster.size, cluster.record.jobs)
    bare.tasks, bare.launches = copy(cluster.tasks), type(cluster.launches)(cluster)
    bare.tasks.lender = bare.chooser = None
    bare.tuner = cluster.tuner and _keep_frequency
    bare._plan = plan = copy(cluster._plan)
    plan.modes = _KnownModes(cluster, jobs) if plan.modes else None
    if policy is not cluster._policy:
        bare.queue_watchers = []
    # An agent's timer holds the true future, even if it is a partial of a method of the cluster.
    kept = [
        timer
        for timer in cluster._timers.pending()
        if timer.callback in (cluster.request_pass, cluster.room_changed)
        or timer.owner is policy
        or isinstance(timer.owner, Hold)
    ]
    replaced = {id(cluster): bare, id(cluster._timers): timers, id(cluster._plan): plan}
    ghost, jobs, policy, kept = copy_state((bare, jobs, policy, kept), bare, replaced=replaced)

    for timer in kept:
        ghost._timers.set(timer)
    for hold in [hold for holds in ghost._holds.values() for hold in holds]:
        if hold.until is not None and not hold._timer:
            ghost.call_at(max(hold.until, ghost.now), hold.release)
    for task in list(ghost.tasks):
        ghost.finish(task, State.KILLED)
    for job in (*jobs, *(attempt.job for attempt in ghost.running)):
        write(job, "_spec", replace(job._spec, profile=Busy(job.estimate), recorded_wait=None))
    ghost.carrying.ordered.clear()
    for attempt in ghost.running:
        write(attempt, "_profile", None)
    for time, pool in ghost._pools.returns.items():
        ghost.call_at(max(time, ghost.now), partial(ghost.nodes.restore, pool.nodes))
    changes = [time for pool in plan.pools.values() for time in pool.free.times]
    for time in {*changes, *(end for _, end, _ in ghost.nodes.outages)}:
        if ghost.now < time < inf:
            ghost.call_at(time, ghost.room_changed)
    return ghost, jobs, policy


def _keep_frequency(job: Job, share: float) -> None:
    """A forecast plays each job at the frequency that it has."""


class _KnownModes:
    """The modes that the plan would reserve with, for any start."""

    def __init__(self, cluster: Cluster, jobs: list[Job]) -> None:
        modes = cluster._plan.modes
        assert modes
        everyone = (*jobs, *(attempt.job for attempt in cluster.running))
        self._modes = {job.number: modes.later(job) for job in everyone}

    def later(self, job: Job) -> Sequence[Mode]:
        return self._modes[job.number]

    now = later

    def briefly(self, job: Job, seconds: float) -> Iterable[Mode]:
        return [mode._replace(stretch=1.0) for mode in self.later(job)]


class _AsPlanned(Agent):
    """Starts each job in the first mode that fits."""

    def prepare(self, cluster: Cluster, launch: Launch) -> None:
        job = launch.job
        if not cluster.planning or (modes := (plan := cluster.plan).modes) is None:
            return
        plan.release(job)
        known = modes.later(job)
        fitting = (m for m in known if plan.admits(job.size, m, launch.estimate, launch.limit))
        mode = next(fitting, known[-1])
        launch.limit, launch.estimate = mode.seconds(launch.limit), mode.seconds(launch.estimate)
        for name, amount in mode.needs:
            plan.pools[name].grants[job] = amount
