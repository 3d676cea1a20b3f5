"""The default observation: one row for each slot, from what a real scheduler knows."""

from collections.abc import Callable, Sequence
from math import log, log1p
from struct import Struct
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from noctule.core.cluster import Cluster
from noctule.model.job import Job
from noctule.model.units import DAY

Observe: TypeAlias = Callable[[Cluster, Sequence[Job]], Any]

COLUMNS = ("present", "wait", "estimate", "size", "log_size", "fits", "free", "queue")
MAX_SLOTS = 65_536
_ROW = Struct(f"{len(COLUMNS)}f")
_LONGEST = 30 * DAY
_LONGEST_QUEUE = 1024
_PER_TIME, _PER_QUEUE = 1 / log1p(_LONGEST), 1 / log1p(_LONGEST_QUEUE)


def observe(cluster: Cluster, jobs: Sequence[Job], slots: int) -> NDArray[np.float32]:
    """Numbers from 0 to 1. No scale comes from the log, which would tell of its run times.

    Most queues are short, and packing their rows costs less than numpy's calls would.
    """
    now, nodes, free, planning = cluster.now, cluster.size, cluster.free_count, cluster.planning
    free_share, per_size = free / nodes, 1 / log(nodes + 1)
    queue = log1p(min(len(cluster.queue), _LONGEST_QUEUE)) * _PER_QUEUE
    pack = _ROW.pack
    rows = [
        pack(
            1.0,
            log1p(wait) * _PER_TIME if (wait := now - job.submit) < _LONGEST else 1.0,
            log1p(job.estimate) * _PER_TIME if job.estimate < _LONGEST else 1.0,
            (size := job.size) / nodes,
            log1p(size) * per_size,
            1.0 if size <= free and (not planning or cluster.fits(job)) else 0.0,
            free_share,
            queue,
        )
        for job in jobs
    ]
    table = bytearray().join(rows).ljust(slots * _ROW.size, b"\0")
    return np.ndarray((slots, len(COLUMNS)), np.float32, table)


def action_mask(jobs: int, slots: int, may_wait: bool) -> NDArray[np.bool_]:
    mask = np.zeros(slots + 1, np.bool_)
    mask[:jobs], mask[slots] = True, may_wait
    return mask
