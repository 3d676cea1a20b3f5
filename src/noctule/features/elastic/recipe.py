"""The workload of Posner, Hupfeld and Finnerty (2023), on 128 nodes at a load of 1."""

from math import inf

from numpy.random import Generator

from noctule.generators.recipes import MAX_JOBS, Duration, Share
from noctule.model.errors import InputError
from noctule.model.profiles import Busy
from noctule.model.workload import JobSpec, Workload

_NODES, _SPEED = 128, 1e12
_LEAST_FLOPS, _MOST_FLOPS = 5e12, 4e17
_KINDS = {  # the preferred size -> the parallel share, and the least and the most nodes
    1: (0.999, 1, 128),
    2: (0.95, 2, 16),
    4: (0.95, 2, 16),
    8: (0.965, 2, 16),
    16: (0.985, 4, 64),
    32: (0.995, 8, 128),
    64: (0.999, 32, 128),
}


def malleable(
    rng: Generator, *, duration: Duration = 30 * 86_400.0, share: Share = 1.0
) -> Workload:
    """Posner et al.'s jobs, of which a share is malleable. The share changes nothing else."""
    if not 0 < duration <= MAX_JOBS * 1000:
        raise InputError(
            f"the recipe's duration must be above 0, and give under {MAX_JOBS:,} jobs."
        )
    drawn, left, span = [], _NODES * duration, _MOST_FLOPS - _LEAST_FLOPS
    while left > 0:
        size = 1 << int(rng.integers(1, _NODES)).bit_length() - 1
        flops = rng.normal(_LEAST_FLOPS + span * (size - 1) / (_NODES - 1), span / 100)
        parallel, least, most = _KINDS[size]
        seconds = min(max(flops, _LEAST_FLOPS), _MOST_FLOPS) / _SPEED
        seconds *= 1 - parallel + parallel / size
        fields = {"min_nodes": least, "max_nodes": most, "parallel_share": parallel}
        own = fields if rng.random() < share else None
        drawn.append((rng.uniform(0, duration), size, seconds, own))
        left -= size * seconds
    drawn.sort(key=lambda job: job[0])
    jobs = [
        JobSpec(str(number), submit, size, inf, Busy(seconds), extra=own)
        for number, (submit, size, seconds, own) in enumerate(drawn, 1)
    ]
    return Workload(jobs, _NODES)
