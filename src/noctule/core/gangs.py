"""Jobs that start together, on different nodes, such as the parts of a heterogeneous job.

The first stands for all in the queue, with their total size and their longest estimate, so any
policy schedules them as one. The others are held until it is started.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

from noctule.core import queueing
from noctule.core.placing import choose_nodes
from noctule.model.errors import DecisionError
from noctule.model.job import Attempt, Job, State, write
from noctule.model.masks import nodes_of
from noctule.model.nodeset import NodeSet

if TYPE_CHECKING:
    from noctule.core.cluster import Cluster


def join(cluster: Cluster, jobs: Sequence[Job]) -> None:
    first, *others = jobs
    pause, *_ = [cluster.hold(job) for job in jobs]
    write(first, "_parts", tuple(others))
    write(first, "size", sum(job.size for job in jobs))
    write(first, "estimate", max(job.estimate for job in jobs))
    cluster._checks_needs = True
    if queueing.admit(cluster, first):
        pause.release()


def part(first: Job) -> tuple[Job, ...]:
    """Let the first stand for itself again, once it has left the queue. Gives the others."""
    others = first._parts
    write(first, "_parts", ())
    write(first, "size", first._spec.size)
    return others


def start_together(
    cluster: Cluster,
    first: Job,
    nodes: NodeSet | str | Iterable[int] | None,
    limit: float | None,
    backfilled: bool | None,
) -> Attempt:
    jobs, places = (first, *first._parts), []
    if cluster._plan.by_node is None:
        left = choose_nodes(cluster, first, nodes)
        for job in jobs:
            places.append(left.lowest(job._spec.size))
            left -= places[-1]
    elif nodes is not None:
        raise DecisionError(f"job {first.id} has parts, each with its own needs; give it no nodes.")
    else:
        (plan := cluster.plan).release(first)
        assert plan.by_node
        masks = plan.by_node.places_now(first, plan.now, first.estimate)
        places = list(map(nodes_of, masks or plan.by_node.places_now(first, plan.now, None) or ()))
    queueing.withdraw(cluster, first)
    part(first)
    for job, place in zip(jobs, places, strict=True):
        cluster._holds.pop(job, None)
        cluster._unannounced.discard(job)
        write(job, "state", State.WAITING)
        queueing.set_estimate(cluster, job)
        queueing.enqueue(cluster, job)
        cluster.start(job, place, limit=limit, backfilled=backfilled)
    return first.attempts[-1]
