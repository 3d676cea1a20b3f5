"""Synthetic task graphs of one-processor tasks."""

import numpy as np

from noctule.model.errors import InputError
from noctule.model.seeds import stream_seed
from noctule.theory.resilience.workflows import Workflow

MAX_TASKS = 1_000_000
_PARENTS = 3


def fork_join(
    width: int, depth: int, length: float, *, spread: float = 0.5, seed: int = 0
) -> Workflow:
    """Stages of parallel tasks, with one task before, between and after them.

    Lengths are uniform within `spread` times `length` of `length`.
    """
    rng = _generator(width, depth, length, spread, seed)
    parents: list[range] = [range(0)]
    for _ in range(depth):
        fork = len(parents) - 1
        parents += [range(fork, fork + 1)] * width
        parents.append(range(fork + 1, len(parents)))
    return Workflow(_lengths(rng, len(parents), length, spread), parents, [1] * len(parents))


def layered(
    width: int, depth: int, length: float, *, spread: float = 0.5, seed: int = 0
) -> Workflow:
    """Layers of tasks, each after one to three random tasks of the layer above.

    Lengths are uniform within `spread` times `length` of `length`.
    """
    rng = _generator(width, depth, length, spread, seed)
    parents: list[list[int]] = [[] for _ in range(width)]
    for above in range(0, (depth - 1) * width, width):
        picks = (above + rng.integers(width, size=(width, _PARENTS))).tolist()
        counts = rng.integers(1, _PARENTS + 1, width)
        parents += [sorted(set(pick[:count])) for pick, count in zip(picks, counts, strict=True)]
    return Workflow(_lengths(rng, len(parents), length, spread), parents, [1] * len(parents))


SHAPES = {"fork-join": fork_join, "layered": layered}


def _generator(
    width: int, depth: int, length: float, spread: float, seed: int
) -> np.random.Generator:
    if not (width > 0 and depth > 0 and width * depth <= MAX_TASKS):
        raise InputError(
            f"a workflow of width {width} and depth {depth} cannot be made; "
            f"give positive numbers whose product is at most {MAX_TASKS:,}."
        )
    if not (length > 0 and 0 <= spread <= 1):
        raise InputError("a task's length must be positive, and its spread from 0 to 1.")
    return np.random.default_rng(stream_seed(seed, "workflow"))


def _lengths(rng: np.random.Generator, count: int, mean: float, spread: float) -> list[float]:
    lengths: list[float] = rng.uniform(mean * (1 - spread), mean * (1 + spread), count).tolist()
    return lengths
