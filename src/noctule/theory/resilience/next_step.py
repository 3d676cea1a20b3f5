"""NEXT (NextStep), after Benoit, Perotin, Robert and Vivien (2022): checkpoints under any law.

Plan every checkpoint of the work that is left so as to maximise the efficiency: the expected
work saved over the expected time, both up to the next failure or the job's end. With time in
quanta, and S(t) the probability that no node fails within t:

    F[n][x] = max over y < x of F[n-1][y] + (x - y) S(x + n C)      x quanta in n chunks
    T[n]    = S(0) + S(1) + ... + S(W + n C - 1)

The plan is that of the n with the largest F[n][W] / T[n].
"""

from math import ceil, inf, log
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from noctule.theory.resilience.laws import FailureLaw, Floats

_QUANTA_PER_MTBF = 300
_MAX_QUANTA = 4096
_NEGLIGIBLE = 1e-4
"""No plan reaches beyond the time where the survival falls under this."""
_PATIENCE = 5
"""Chunk counts tried past the best one."""
_AGE_RATIO = 1.1
_MAX_TABLE = 2 * 10**7


class NextPlan(NamedTuple):
    chunks: list[float]
    """Seconds of work before each checkpoint."""
    saved_work: float
    time: float
    complete: bool
    """False if the plan stops where a failure is all but certain, before the job's end."""


def plan_next(
    law: FailureLaw,
    ages: ArrayLike,
    work: float,
    checkpoint: float,
    *,
    quantum: float | None = None,
) -> NextPlan:
    """The NEXT plan for `work` seconds on nodes of these ages.

    Given a `quantum`, solve the recurrence in full. Otherwise choose one, group nodes of
    similar ages, stop at the horizon, and give up on more chunks once they stop paying.
    """
    ages = np.asarray(ages, dtype=float)
    if not (len(ages) and ages.min() >= 0):
        raise ValueError("NEXT needs the age of at least one node, and no negative age")
    if not (work > 0 and 0 < checkpoint < inf):
        raise ValueError("NEXT needs a positive amount of work and a positive checkpoint cost")
    if quantum is not None:
        return _full_plan(law, ages, work, checkpoint, quantum)

    mtbf = law.mean / len(ages)
    survival = _SurvivalCurve(law, ages, shortest=min(mtbf, checkpoint) / _QUANTA_PER_MTBF)
    planned = min(work, survival.horizon)
    quantum = min(mtbf, planned + checkpoint) / _QUANTA_PER_MTBF
    quantum = max(checkpoint / ceil(checkpoint / quantum), planned / _MAX_QUANTA)
    quanta = max(1, round(planned / quantum))
    # Past twice the horizon the survival adds nothing to the sums.
    reach = min(planned + quanta * checkpoint, 2 * survival.horizon)
    times = quantum * np.arange(min(ceil(reach / quantum), 64 * _MAX_QUANTA) + 2, dtype=float)
    cuts, saved, time = _solve(survival.at(times), quanta, checkpoint / quantum, _PATIENCE)
    return NextPlan(
        _chunks(cuts, quantum, planned), saved * quantum, time * quantum, planned == work
    )


def cumulative_hazard(law: FailureLaw, ages: ArrayLike, times: ArrayLike) -> Floats:
    """-ln S at each time, with nodes grouped by age in geometric bins, each at its mean age."""
    ages = np.asarray(ages, dtype=float)
    aged = ages[ages > 0]
    bins = np.floor(np.log(aged) / log(_AGE_RATIO)).astype(np.intp)
    bins -= bins.min(initial=0)
    counts, totals = np.bincount(bins), np.bincount(bins, aged)
    used = counts > 0
    means = np.append(totals[used] / counts[used], 0.0)
    return _hazard(law, means, np.append(counts[used], len(ages) - len(aged)), np.asarray(times))


def _hazard(law: FailureLaw, ages: Floats, counts: NDArray[np.intp], times: Floats) -> Floats:
    lost = law.log_survival(ages)[:, None] - law.log_survival(ages[:, None] + times)
    return np.asarray((counts[:, None] * lost).sum(axis=0))


class _SurvivalCurve:
    """S(t), interpolated: the cumulative hazard is nearly straight on logarithmic axes."""

    def __init__(self, law: FailureLaw, ages: Floats, shortest: float) -> None:
        self._log_times = np.arange(log(shortest), log(1e4 * law.mean / len(ages)), 0.125)
        hazard = cumulative_hazard(law, ages, np.exp(self._log_times))
        self._log_hazard = np.log(np.maximum.accumulate(np.maximum(hazard, 1e-300)))
        log_horizon = np.interp(log(-log(_NEGLIGIBLE)), self._log_hazard, self._log_times)
        self.horizon = float(np.exp(log_horizon))

    def at(self, times: Floats) -> Floats:
        """The survival at times that rise from 0."""
        log_hazard = np.interp(np.log(times[1:]), self._log_times, self._log_hazard)
        return np.append(1.0, np.exp(-np.exp(log_hazard)))


def _full_plan(
    law: FailureLaw, ages: Floats, work: float, checkpoint: float, quantum: float
) -> NextPlan:
    distinct, counts = np.unique(ages, return_counts=True)
    if not quantum > 0 or (
        work / quantum * max(work / quantum, len(distinct) * (1 + checkpoint / quantum))
        > _MAX_TABLE
    ):
        raise ValueError("the full recurrence is too large; give a longer quantum, or none")
    quanta = max(1, round(work / quantum))
    times = quantum * np.arange(ceil(quanta * (1 + checkpoint / quantum)) + 1, dtype=float)
    survival = np.exp(-_hazard(law, distinct, counts, times))
    cuts, saved, time = _solve(survival, quanta, checkpoint / quantum, patience=quanta)
    return NextPlan(_chunks(cuts, quantum, work), saved * quantum, time * quantum, True)


def _chunks(cuts: list[int], quantum: float, work: float) -> list[float]:
    """The last chunk takes up what rounding the work to quanta left over."""
    return [float(chunk) for chunk in np.diff([*(cut * quantum for cut in cuts), work])]


def _solve(
    survival: Floats, work: int, checkpoint: float, patience: int
) -> tuple[list[int], float, float]:
    """Where each chunk starts, F and T, all in quanta."""
    grid = np.arange(len(survival), dtype=float)
    elapsed = np.append(0.0, survival[:-1].cumsum())
    quanta = np.arange(work + 1, dtype=float)
    starts: list[NDArray[np.intp]] = []  # starts[n - 1][x - n] is the best y
    saved = np.zeros(1)  # F[n][x] for x from n up
    best = (-1.0, 0, 0.0, 0.0)
    for n in range(1, work + 1):
        alive = np.interp(quanta[n:] + n * checkpoint, grid, survival, right=0.0)
        before = _best_predecessors(saved, alive)
        saved = saved[before] + (quanta[1 : len(alive) + 1] - before) * alive
        starts.append(before + (n - 1))
        time = float(np.interp(work + n * checkpoint, grid, elapsed))
        if saved[-1] / time > best[0]:
            best = (saved[-1] / time, n, float(saved[-1]), time)
        elif n - best[1] >= patience:
            break
    cuts = [work]
    for n in range(best[1], 0, -1):
        cuts.append(int(starts[n - 1][cuts[-1] - n]))
    return cuts[:0:-1], best[2], best[3]


def _best_predecessors(saved: Floats, alive: Floats) -> NDArray[np.intp]:
    """For each i, the first j <= i that maximises `saved[j] - j * alive[i]`.

    Such a j is where the slope of the concave hull of `saved` falls to `alive[i]`, and that
    hull's slopes are the isotonic regression of the differences. So one n costs O(W log W).
    """
    from scipy.optimize import isotonic_regression

    if len(saved) == 1:
        return np.zeros(len(alive), dtype=np.intp)
    hull = isotonic_regression(-np.diff(saved))
    best = np.searchsorted(hull.x, -alive)
    index = np.arange(len(alive))
    # Where that j lies beyond i, the objective rises along the hull up to i: so i itself is
    # best if it is on the hull. Otherwise, which is rare, search.
    beyond = best > index
    best[beyond] = index[beyond]
    beyond[hull.blocks[:-1]] = False
    for i in np.flatnonzero(beyond):
        best[i] = np.argmax(saved[: i + 1] - index[: i + 1] * alive[i])
    return best
