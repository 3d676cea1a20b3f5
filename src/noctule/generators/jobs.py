"""What the kinds of recipe share: sizes, run times and limits, and turning arrays into jobs."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import repeat
from math import inf
from typing import Literal

import numpy as np
from numpy.random import Generator

from noctule.generators.laws import Floats, Law, truncated
from noctule.generators.recipes import Duration
from noctule.model.errors import InputError
from noctule.model.profiles import Busy
from noctule.model.units import DAY, MINUTE, YEAR
from noctule.model.workload import JobSpec, Workload

MONDAY = 4 * DAY
"""The `start_epoch` of generated workloads: 5 January 1970."""
LONGEST = 1000 * YEAR
_ROUND_MINUTES = (5, 10, 15, 30, 60, 120, 240, 360, 480, 720, 1080, 1440, 2880, 4320, 7200, 10080)


def _uniform_accuracy(rng: Generator, count: int) -> Floats:
    return rng.uniform(0.05, 1.0, count)


@dataclass(frozen=True)
class Limits:
    """The `limits` table of a recipe. No limit is below its job's run time.

    Attributes:
        rule: `user` divides the run time by a random accuracy and rounds up, `exact` asks for the
            run time, and `none` for no limit.
        accuracy: Run time over limit, before rounding.
        round_to: The limits that users pick from. Past the last, they ask for a multiple of it.
        max: The most that a user may ask for, unless the job needs more.
    """

    rule: Literal["user", "exact", "none"] = "user"
    accuracy: Law = _uniform_accuracy
    round_to: list[Duration] = field(default_factory=lambda: [MINUTE * m for m in _ROUND_MINUTES])
    max: Duration = inf

    def __post_init__(self) -> None:
        if not all(self.round_to):
            raise ValueError("round_to cannot hold 0")

    def draw(self, rng: Generator, runtimes: Floats) -> Floats:
        if self.rule != "user":
            return runtimes if self.rule == "exact" else np.full(len(runtimes), inf)
        wished = runtimes / truncated(self.accuracy, 1e-6, 1.0)(rng, len(runtimes))
        menu = np.sort(self.round_to or [1.0])
        above = np.ceil(wished / menu[-1]) * menu[-1]
        picked = menu[np.minimum(np.searchsorted(menu, wished), len(menu) - 1)]
        limits = np.where(wished > menu[-1], above, picked)
        return np.asarray(np.maximum(np.minimum(limits, self.max), runtimes))


def draw_sizes(rng: Generator, law: Law, count: int, nodes: int, powers_of_two: float) -> Floats:
    """Whole sizes that fit the machine. A share of them moves to the nearest power of two."""
    sizes = np.rint(truncated(law, 0.5, nodes + 0.5)(rng, count)).clip(1, nodes)
    powers = 2 ** np.minimum(np.rint(np.log2(sizes)), np.floor(np.log2(nodes)))
    return np.where(rng.random(count) < powers_of_two, powers, sizes)


def draw_runtimes(rng: Generator, law: Law, count: int, resolution: float) -> Floats:
    if resolution < 1e-6:
        raise InputError("the recipe's resolution must be a microsecond or more.")
    return np.maximum(rounded(truncated(law, 0, LONGEST)(rng, count), resolution), resolution)


def rounded(times: Floats, resolution: float) -> Floats:
    return np.asarray(np.round(np.rint(times / resolution) * resolution, 6))


def span_at_load(sizes: Floats, runtimes: Floats, nodes: int, load: float) -> float:
    """The time from the first submission to the last at which these jobs offer this load."""
    span = float(np.sum(sizes * runtimes)) / (nodes * load)
    if not 0 < span <= LONGEST:
        raise InputError(
            "the recipe's jobs would arrive over more than 1,000 years; raise its load."
        )
    return span


def assemble(
    nodes: int,
    submits: Floats,
    sizes: Floats,
    runtimes: Floats,
    limits: Floats,
    users: Iterable[int] | None = None,
    recorded_wait: float | None = None,
) -> Workload:
    """A workload from arrays in the order of submission. Ids count from 1."""
    profiles = {seconds: Busy(seconds) for seconds in np.unique(runtimes).tolist()}
    names: dict[int, str] = {}
    jobs = map(
        JobSpec,
        map(str, range(1, len(submits) + 1)),
        submits.tolist(),
        sizes.astype(int).tolist(),
        limits.tolist(),
        map(profiles.__getitem__, runtimes.tolist()),
        repeat(None) if users is None else (names.setdefault(u, f"user{u + 1}") for u in users),
        repeat(recorded_wait),
    )
    return Workload(list(jobs), nodes, start_epoch=MONDAY)
