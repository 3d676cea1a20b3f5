"""Users who submit a few jobs, wait for them to end, think, and come back."""

from math import inf

import numpy as np
from numpy.random import Generator

from noctule.generators.jobs import LONGEST, Limits, assemble, draw_runtimes, draw_sizes
from noctule.generators.laws import Floats, Law, truncated
from noctule.generators.recipes import MAX_JOBS, Count, Duration, Positive, Share
from noctule.model.errors import InputError
from noctule.model.workload import Workload

_SESSIONS_AT_ONCE = 64


def sessions(
    rng: Generator,
    *,
    nodes: Count,
    duration: Duration,
    size: Law,
    runtime: Law,
    session_jobs: Law,
    gap: Law,
    think_time: Law,
    users: Count | None = None,
    load: Positive | None = None,
    powers_of_two: Share = 0.0,
    limits: Limits | None = None,
) -> Workload:
    """Users with sessions and think times, for replay with feedback.

    A session has `session_jobs` jobs, `gap` apart. The next begins `think_time` after the last of
    them ends, on a machine where nothing waits, so every recorded wait is 0. Give the number of
    `users`, or a `load` up to which users are added.
    """
    if (users is None) == (load is None):
        raise InputError("a recipe of sessions needs users or load, and not both.")

    def history() -> Floats:
        """One user's submissions, sizes and run times, as three rows."""
        parts: list[Floats] = []
        now = -rng.random() * duration / 10  # so that users do not all begin together
        while now < duration:
            counts = np.rint(truncated(session_jobs, 0.5, 10_000)(rng, _SESSIONS_AT_ONCE))
            counts = np.maximum(counts, 1).astype(int)
            firsts, total = np.cumsum(counts) - counts, int(counts.sum())
            runtimes = draw_runtimes(rng, runtime, total, 1.0)
            offsets = np.cumsum(np.rint(truncated(gap, 0, LONGEST)(rng, total)))
            offsets -= np.repeat(offsets[firsts], counts)
            thinks = np.rint(truncated(think_time, 0, LONGEST)(rng, _SESSIONS_AT_ONCE))
            lengths = np.maximum.reduceat(offsets + runtimes, firsts) + thinks
            submits = np.repeat(np.rint(now) + np.cumsum(lengths) - lengths, counts) + offsets
            sizes = draw_sizes(rng, size, total, nodes, powers_of_two)
            parts.append(np.array([submits, sizes, runtimes]))
            now += lengths.sum()
            count(total)
        jobs = np.hstack(parts)
        return jobs[:, (jobs[0] >= 0) & (jobs[0] < duration)]

    drawn = 0

    def count(jobs: int) -> None:
        nonlocal drawn
        drawn += jobs
        out_of_reach = drawn > MAX_JOBS / 100 and 0 < area * 3 * MAX_JOBS < wanted * drawn < inf
        if drawn > 2 * MAX_JOBS or out_of_reach:
            raise InputError(
                f"the recipe draws over {2 * MAX_JOBS:,} jobs; shorten it or give it fewer users."
            )

    histories: list[Floats] = []
    area, first, last, wanted = 0.0, inf, -inf, inf
    while len(histories) < (users or inf) and area < wanted:
        jobs = history()
        histories.append(jobs)
        area += float(np.sum(jobs[1] * jobs[2]))
        first, last = jobs[0].min(initial=first), jobs[0].max(initial=last)
        if load is not None and last > first:
            wanted = load * nodes * (last - first)
    if area > wanted:  # the last user stops early
        later = np.cumsum((jobs[1] * jobs[2])[::-1])
        histories[-1] = jobs[:, : len(later) - np.searchsorted(later, area - wanted)]
    owners = np.repeat(np.arange(len(histories)), [each.shape[1] for each in histories])
    jobs = np.hstack(histories)
    order = np.argsort(jobs[0], kind="stable")
    submits, sizes, runtimes = jobs[:, order]
    walltimes = (limits or Limits()).draw(rng, runtimes)
    return assemble(nodes, submits, sizes, runtimes, walltimes, owners[order].tolist(), 0.0)
