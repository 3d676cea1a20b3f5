"""How a job enters the cluster's queue, and how it leaves it."""

from __future__ import annotations

from bisect import bisect_left, insort
from operator import attrgetter
from typing import TYPE_CHECKING, Protocol

from noctule.model.errors import DecisionError
from noctule.model.job import Job, State, write
from noctule.model.record import REJECTED_FOR

if TYPE_CHECKING:
    from noctule.core.cluster import Cluster

WAITING, HELD = State.WAITING, State.HELD
SHORTEST_ESTIMATE = 1e-6
"""Seconds. A job of no length must still find its nodes free."""
queue_place = attrgetter("priority", "rank")


class QueueWatcher(Protocol):
    """Keeps the queue in an order of its own."""

    def entered(self, job: Job) -> None:
        """The job is in the queue. Its estimate is not yet known."""

    def left(self, job: Job) -> None: ...


def admit(cluster: Cluster, job: Job) -> bool:
    """Reject a job that this machine can never hold."""
    short = cluster._plan.shortage(job) if job.size <= cluster.size else None
    if short:
        cluster.record.columns.setdefault(REJECTED_FOR, {})[job] = short
    if short or job.size > cluster.size:
        cluster.reject(job)
    return job.state in (WAITING, HELD)


def announce(cluster: Cluster, job: Job) -> None:
    """Let the agents, the predictor and then the policy see a job that entered the queue."""
    for hook in cluster._hooks.submit:
        hook(cluster, job)
        if job.state is not WAITING and job.state is not HELD:
            return
    set_estimate(cluster, job)
    if job.state is HELD:
        return cluster._unannounced.add(job)
    cluster._needs_pass = True
    for hook in cluster._hooks.queued:
        hook(cluster, job)


def set_estimate(cluster: Cluster, job: Job) -> None:
    estimate = job.walltime
    if cluster._predictor:
        estimate = max(min(cluster._predictor.predict(job), estimate), SHORTEST_ESTIMATE)
    for part in job._parts:
        estimate = max(estimate, part.estimate)
    write(job, "estimate", estimate)


def unhold(cluster: Cluster, job: Job) -> None:
    """The policy hears of a job once, so that it can hold it from `on_submit`."""
    del cluster._holds[job]
    if job in cluster._plan.bookings:
        cluster._plan.release(job)
        cluster._plan.room_events += 1
    write(job, "state", WAITING)
    enqueue(cluster, job)
    cluster._needs_pass = True
    if job in cluster._unannounced:
        cluster._unannounced.remove(job)
        for hook in cluster._hooks.queued:
            hook(cluster, job)


def enqueue(cluster: Cluster, job: Job) -> None:
    insort(cluster.queue, job, key=queue_place)
    for watcher in cluster.queue_watchers:
        watcher.entered(job)


def withdraw(cluster: Cluster, job: Job) -> None:
    """Take a job out of the queue, with its reservation."""
    dequeue(cluster, job)
    cluster._plan.release(job)
    cluster._plan.room_events += 1


def dequeue(cluster: Cluster, job: Job) -> None:
    queue = cluster.queue
    try:
        if len(queue) < 64 or queue[0] is job:  # comparing pointers beats a keyed search
            queue.remove(job)
        elif queue[-1] is job:  # as when a job is held as it arrives
            queue.pop()
        else:
            del queue[queue.index(job, bisect_left(queue, queue_place(job), key=queue_place))]
    except ValueError:
        raise DecisionError(f"job {job.id} is not in this cluster's queue yet.") from None
    for watcher in cluster.queue_watchers:
        watcher.left(job)
