"""An application as a chain of tasks (Gainaru, Goglin, Honoré and Pallez, TPDS 2020).

Task i has a fixed memory peak and a normal length, independent of the others. That tells how much
memory a job is likely to hold after t seconds of work, and so what a checkpoint costs there.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import ArrayLike

from noctule.theory.reservations.laws import Floats, Law, equal_time
from noctule.theory.reservations.sequences import CheckpointCosts

SLANT_CHECKPOINT = (4.1, 4.83)
SLANT_RESTART = (0.6, 1.91)
"""Seconds, and seconds per GB: lines through the authors' 13 measures on their machine."""

_STEP_SECONDS, _DIP_STEPS, _MAX_STEPS = 10.0, 13, 4000


@dataclass(frozen=True)
class Chain:
    """Each task's mean length and deviation in seconds, and its memory peak in GB."""

    means: tuple[float, ...]
    deviations: tuple[float, ...]
    peaks: tuple[float, ...]

    def __post_init__(self) -> None:
        if not 0 < len(self.means) == len(self.deviations) == len(self.peaks):
            raise ValueError("a chain needs a mean, a deviation and a peak for each task")
        numbers = np.array([self.means, self.deviations, self.peaks])
        if not np.all(np.isfinite(numbers) & (numbers >= 0)) or min(self.means) == 0:
            raise ValueError("tasks need positive means, and no negative deviation or peak")

    @classmethod
    def from_runs(cls, lengths: ArrayLike, peaks: ArrayLike) -> "Chain":
        """The chain of measured runs, given with one row per run and one column per task.

        Peaks are medians: one misplaced cut would lend a task its neighbour's peak.
        """
        lengths = np.asarray(lengths, dtype=float)
        deviations = lengths.std(axis=0, ddof=int(len(lengths) > 1))
        columns = (lengths.mean(axis=0), deviations, np.median(np.asarray(peaks), axis=0))
        return cls(*(tuple(column.tolist()) for column in columns))

    @property
    def mean(self) -> float:
        return sum(self.means)

    @property
    def deviation(self) -> float:
        return float(np.linalg.norm(self.deviations))

    def as_rows(self) -> list[dict[str, float]]:
        tasks = zip(self.means, self.deviations, self.peaks, strict=True)
        return [{"mean": m, "deviation": d, "peak_gb": peak} for m, d, peak in tasks]

    def law(self, points: int = 200, upper: float | None = None) -> Law:
        """The law of the total length, in equal steps from 0."""
        from scipy.stats import norm

        if not self.deviation:
            return Law([self.mean])
        return equal_time(norm(self.mean, self.deviation), points, upper=upper)

    def sample(self, count: int, rng: np.random.Generator) -> Floats:
        """Task lengths, one row per run. A negative one is drawn again."""
        lengths = np.full((count, len(self.means)), -1.0)
        while (again := lengths <= 0).any():
            lengths[again] = rng.normal(self.means, self.deviations, lengths.shape)[again]
        return lengths

    def running(self, times: ArrayLike) -> Floats:
        """P(task i runs at t), with tasks along the last axis. The rest is: the job is over."""
        from scipy.special import ndtr

        spread = np.sqrt(np.cumsum(np.square(self.deviations))).clip(1e-12)
        ended = ndtr((np.asarray(times, dtype=float)[..., None] - np.cumsum(self.means)) / spread)
        return np.asarray(-np.diff(ended, prepend=1.0)).clip(0)

    def likely_memory(self, times: ArrayLike, tau: float = 0.1) -> Floats:
        """M_tau(t): the largest peak of the tasks that run at t with probability above tau.

        Where there is none, it is the last task's peak.
        """
        likely = self.running(times) > tau
        return np.where(likely.any(axis=-1), (likely * self.peaks).max(axis=-1), self.peaks[-1])

    def checkpoint_costs(
        self,
        tau: float | None = 0.1,
        checkpoint: tuple[float, float] = SLANT_CHECKPOINT,
        restart: tuple[float, float] = SLANT_RESTART,
    ) -> CheckpointCosts:
        """Costs for the likely memory, or for the peak if `tau` is None.

        `checkpoint` and `restart` are each a time in seconds and a time per GB.
        """

        def memory(times: Floats) -> Floats:
            if tau is None:
                return np.full_like(times, max(self.peaks))
            return self.likely_memory(times, tau)

        return CheckpointCosts(
            lambda times: checkpoint[0] + checkpoint[1] * memory(times),
            lambda times: restart[0] + restart[1] * memory(times),
        )


SLANT = Chain(
    means=(255, 871, 588, 459, 3050, 804, 1130),
    deviations=(96.7, 322, 76.8, 48.1, 263, 393, 568),
    peaks=(3.5, 10, 6, 10, 50, 3.5, 10),
)
"""The published model of a brain segmentation code, from 88 runs."""


def split_trace(
    times: ArrayLike, memory: ArrayLike, tasks: int | Sequence[float]
) -> tuple[Floats, Floats]:
    """The length and the memory peak of each task in one run's trace.

    `tasks` is either their number, or the times after the first sample at which one task gives
    way to the next. The search for cuts is our own, and finds only part of the authors'.
    """
    times, memory = np.asarray(times, dtype=float), np.asarray(memory, dtype=float)
    if len(times) < 2 or times.shape != memory.shape or np.any(np.diff(times) <= 0):
        raise ValueError("a trace needs two samples or more, at increasing times")
    times = times - times[0]
    end = times[-1] + np.median(np.diff(times))  # the last sample stands for one more interval
    cuts = _find_cuts(times, memory, tasks) if isinstance(tasks, int) else np.array(tasks, float)
    edges = np.concatenate(([0], cuts, [end]))
    firsts = np.searchsorted(times, edges)
    if np.any(np.diff(firsts) <= 0):
        raise ValueError(f"cuts must increase, and leave samples between them and before {end:g} s")
    return np.diff(edges), np.array([memory[a:b].max() for a, b in pairwise(firsts)])


def _find_cuts(times: Floats, memory: Floats, tasks: int) -> Floats:
    step = max(_STEP_SECONDS, times[-1] / _MAX_STEPS)
    _, firsts = np.unique(times // step, return_index=True)
    if not 1 <= tasks <= min(len(firsts), 100):
        raise ValueError(f"this trace can be split into 1 to {min(len(firsts), 100)} tasks")
    level = np.maximum.reduceat(memory, firsts)
    # A rolling maximum and then a rolling minimum fill the dips inside a task, and keep its edges.
    for keep in (np.max, np.min):
        level = keep(
            sliding_window_view(np.pad(level, _DIP_STEPS // 2, "edge"), _DIP_STEPS), axis=1
        )
    floor = level.max() * 1e-6 or 1.0  # a sample of zero has no logarithm
    return times[firsts[constant_pieces(np.log(level.clip(floor)), tasks)]]


def constant_pieces(levels: Floats, pieces: int) -> list[int]:
    """Where pieces 2 to k begin, in the k constant pieces of least squared error."""
    m = len(levels)
    sums, squares = np.append(0, np.cumsum(levels)), np.append(0, np.cumsum(levels**2))
    error = np.full((pieces + 1, m + 1), np.inf)  # of the first `end` points, in k pieces
    error[0, 0] = 0
    begin = np.zeros((pieces + 1, m + 1), dtype=int)
    for end in range(1, m + 1):
        last = squares[end] - squares[:end] - (sums[end] - sums[:end]) ** 2 / (end - np.arange(end))
        total = error[:-1, :end] + last
        begin[1:, end], error[1:, end] = total.argmin(axis=1), total.min(axis=1)
    cuts = [m]
    for k in range(pieces, 1, -1):
        cuts.append(int(begin[k, cuts[-1]]))
    return cuts[:0:-1]
