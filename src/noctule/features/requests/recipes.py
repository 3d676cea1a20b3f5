"""Mixes of applications whose run times are random, as in Gainaru et al., ICPP 2019.

An application's first job carries what its users know of it, in `extra`: `past_runs`, drawn from
the same law as its jobs but apart from them, and for a chain its `tasks`.
"""

from dataclasses import dataclass
from typing import Annotated, Any

import numpy as np
from numpy.random import Generator

from noctule.generators.arrivals import Arrivals
from noctule.generators.jobs import assemble, draw_runtimes, draw_sizes, rounded
from noctule.generators.laws import Draw, Floats, Law, parse_law, shares, truncated
from noctule.generators.recipes import MAX_JOBS, Count, Duration, Positive, Share
from noctule.model.choices import choose
from noctule.model.errors import InputError
from noctule.model.units import parse_duration
from noctule.model.workload import Workload
from noctule.theory.reservations import SLANT, Chain

_PILOT_JOBS = 10_000


def _chain(value: Any) -> Chain:
    if isinstance(value, Chain):
        return value
    if isinstance(value, str):
        return choose("chain", value, {"slant": SLANT})
    if not value or not all(isinstance(task, list | tuple) and len(task) == 3 for task in value):
        raise ValueError('give "slant", or a list of tasks such as [["5m", "1m", 3.5]]')
    means, deviations, peaks = zip(*value, strict=True)
    seconds = (tuple(map(parse_duration, column)) for column in (means, deviations))
    return Chain(next(seconds), next(seconds), tuple(map(float, peaks)))


@dataclass(frozen=True)
class ApplicationRecipe:
    """One `[[applications]]` table of a recipe.

    Attributes:
        limit: The longest that it can run. Its law is cut there, and it is every job's walltime.
        runtime: The law of its run times, unless it is a chain.
        tasks: A chain: "slant", or each task's mean, deviation and memory peak in GB.
        weight: How often it is submitted, relative to the others.
        shifts_to: The law of its run times once the share `shifts_at` of the duration has passed.
    """

    name: str
    limit: Duration
    runtime: Law | None = None
    tasks: Annotated[Chain, _chain] | None = None
    size: Law | None = None
    weight: Positive = 1.0
    shifts_to: Law | None = None
    shifts_at: Share = 0.5

    def __post_init__(self) -> None:
        if (self.runtime is None) == (self.tasks is None):
            raise ValueError("give it either a runtime or tasks")

    def runtimes(self, rng: Generator, progress: Floats) -> Floats:
        """Whole seconds for jobs that are submitted at these shares of the duration."""

        def draw(law: Draw, count: int) -> Floats:
            cut = truncated(law, 0, self.limit)
            return draw_runtimes(rng, cut, count, resolution=1.0).clip(max=self.limit)

        seconds = draw(self.runtime or self._chain_totals, len(progress))
        if self.shifts_to:
            late = progress > self.shifts_at
            seconds[late] = draw(self.shifts_to, int(late.sum()))
        return seconds

    def sizes(self, rng: Generator, count: int, nodes: int) -> Floats:
        return draw_sizes(rng, self.size or parse_law(1), count, nodes, powers_of_two=0)

    def _chain_totals(self, rng: Generator, count: int) -> Floats:
        assert self.tasks
        return np.asarray(self.tasks.sample(count, rng).sum(axis=1))


def stochastic(
    rng: Generator,
    *,
    nodes: Count,
    duration: Duration,
    load: Positive,
    applications: list[ApplicationRecipe],
    past_runs: Count = 500,
    arrivals: Arrivals | None = None,
) -> Workload:
    """Applications with a law of run times each, and past runs for request strategies to learn.

    `load` is the expected one: with heavy tails, a single draw can be far from it.
    """
    names = [application.name for application in applications]
    if not names or len(set(names)) < len(names):
        raise InputError("the recipe needs one application or more, each with a name of its own.")
    for_pilot, for_arrivals, for_jobs, for_past = rng.spawn(4)
    odds = shares([application.weight for application in applications], len(names))
    evenly = np.linspace(0, 1, _PILOT_JOBS)
    areas = [
        each.runtimes(for_pilot, evenly).mean() * each.sizes(for_pilot, _PILOT_JOBS, nodes).mean()
        for each in applications
    ]
    expected_jobs = load * nodes * duration / (odds @ areas)
    if not 2 <= expected_jobs <= MAX_JOBS:
        raise InputError(
            f"the recipe gives {expected_jobs:.3g} jobs, and 2 to {MAX_JOBS:,} are possible; "
            "change its duration or its load."
        )
    count = round(expected_jobs)
    submits, _ = (arrivals or Arrivals()).draw(for_arrivals, count, duration)
    kinds = for_arrivals.choice(len(names), count, p=odds)
    sizes, runtimes = np.empty(count), np.empty(count)
    for kind, application in enumerate(applications):
        own = kinds == kind
        sizes[own] = application.sizes(for_jobs, int(own.sum()), nodes)
        runtimes[own] = application.runtimes(for_jobs, submits[own] / duration)
    limits = np.array([application.limit for application in applications])[kinds]
    workload = assemble(nodes, rounded(submits, 1.0), sizes, runtimes, limits, kinds.tolist())

    for job, kind in zip(workload.jobs, kinds.tolist(), strict=True):
        job.application = names[kind]
    for kind, first in zip(*np.unique(kinds, return_index=True), strict=True):
        application = applications[kind]
        known: dict[str, Any] = {
            "past_runs": application.runtimes(for_past, np.zeros(past_runs)).tolist()
        }
        if chain := application.tasks:
            known["tasks"] = np.transpose([chain.means, chain.deviations, chain.peaks]).tolist()
        workload.jobs[first].extra = known
    return workload
