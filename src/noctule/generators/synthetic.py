"""Jobs drawn from independent laws, arriving as a Poisson process at a target load."""

import numpy as np
from numpy.random import Generator

from noctule.generators.arrivals import Arrivals
from noctule.generators.jobs import (
    Limits,
    assemble,
    draw_runtimes,
    draw_sizes,
    rounded,
    span_at_load,
)
from noctule.generators.laws import Law
from noctule.generators.recipes import Count, Duration, Positive, Share
from noctule.model.workload import Workload


def synthetic(
    rng: Generator,
    *,
    nodes: Count,
    jobs: Count,
    load: Positive,
    size: Law,
    runtime: Law,
    powers_of_two: Share = 0.0,
    users: Count | None = None,
    arrivals: Arrivals | None = None,
    limits: Limits | None = None,
    resolution: Duration = 1.0,
) -> Workload:
    """Sizes and run times from any laws, with Poisson arrivals, cycles or bursts.

    Each burst belongs to one of `users`, whose activity follows Zipf's law.
    """
    # One stream each, so that a change to one law leaves the other draws as they were.
    for_sizes, for_runtimes, for_limits, for_arrivals, for_users = rng.spawn(5)
    sizes = draw_sizes(for_sizes, size, jobs, nodes, powers_of_two)
    runtimes = draw_runtimes(for_runtimes, runtime, jobs, resolution)
    span = span_at_load(sizes, runtimes, nodes, load)
    submits, burst = (arrivals or Arrivals()).draw(for_arrivals, jobs, span)
    owners = None
    if users is not None:
        activity = 1 / np.arange(1, users + 1)
        owners = for_users.choice(users, jobs, p=activity / activity.sum())[burst].tolist()
    walltimes = (limits or Limits()).draw(for_limits, runtimes)
    return assemble(nodes, rounded(submits, resolution), sizes, runtimes, walltimes, owners)
