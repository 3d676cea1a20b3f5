"""Finding the plant in measures: steady loads, or a log of the load over time.

The model is the authors': load = c0 + c1*f + c2*u + g*f*u, for u tasks a period that each write f
bytes. With one size, it is a straight line in u.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

from noctule.theory.control.plant import MEMORY, PERIOD, THREADS

if TYPE_CHECKING:
    from numpy.typing import NDArray

SATURATED = 0.95
"""From this share of the top load, the sensor no longer follows the tasks."""
LEAST_SPREAD = 0.1
"""The numbers of tasks must range over this share of the largest."""
LEAST_EXPLAINED = 0.6
"""The R squared under which other causes drown the tasks."""
_LONGEST_DELAY = 40
"""Periods."""


@dataclass(frozen=True)
class Fit:
    """A plant's steady behaviour.

    Attributes:
        gain: The steady load for one task a period, of `size` bytes if sizes were measured.
        error: The standard error of `gain`; None if no measure was to spare.
        coefficients: (c0, c1, c2, g), per byte. With one size, c1 and g are 0.
        r_squared: The share of the loads' variance that the model explains.
        used: Measures in the fit. `saturated` more were left out.
        delay: For a log, the seconds by which the load answers later than the model has it.
    """

    gain: float
    error: float | None
    size: float | None
    coefficients: tuple[float, float, float, float]
    r_squared: float
    used: int
    saturated: int
    delay: float | None = None

    def load(self, tasks: float, size: float = 0.0) -> float:
        c0, c1, c2, g = self.coefficients
        return c0 + c1 * size + (c2 + g * size) * tasks


def fit_steady(
    tasks: Sequence[float],
    loads: Sequence[float],
    sizes: Sequence[float] | None = None,
    *,
    size: float | None = None,
    top: float = THREADS,
) -> Fit:
    """Fit the loads that were reached with `tasks` held in each period.

    The gain is for tasks that write `size` bytes, by default the largest of `sizes`. Raises
    `ValueError`, with the reason, if the measures cannot tell it.
    """
    import numpy as np

    u, y, f = _columns(tasks, loads, sizes)
    return _checked(_fit(u, y, f, np.asarray(y < SATURATED * top), size))


def fit_log(
    times: Sequence[float],
    tasks: Sequence[float],
    loads: Sequence[float],
    sizes: Sequence[float] | None = None,
    *,
    size: float | None = None,
    top: float = THREADS,
    period: float = PERIOD,
) -> Fit:
    """Fit a log whose rows hold the load at a time, and the tasks a period from then on.

    The tasks are averaged as the sensor would, so no step has to be held until it settles. The
    delay is the one that fits best.
    """
    import numpy as np

    (u, y, f), t = _columns(tasks, loads, sizes), np.asarray(times, dtype=float)
    if len(t) != len(u) or not (np.diff(t) > 0).all():
        raise ValueError("each measure needs a time of its own, in rising order")
    if len(t) < 8:
        raise ValueError(f"{len(t)} rows are too few for a log; give 8 or more, or leave out time")
    spacing = float(np.median(np.diff(t)))
    felt, volume = _as_sensed(t, u), _as_sensed(t, u * f)
    if np.ptp(f):
        f = np.divide(volume, felt, out=f.copy(), where=felt > 1e-9)
    # What the sensor missed at its ceiling takes some time to fade from the average.
    last_saturated = np.maximum.accumulate(np.where(y < SATURATED * top, -np.inf, t))
    usable = t - last_saturated > 2 * MEMORY
    stride, fits = max(1, round(period / spacing)), list[Fit]()
    for rows in range(0, min(_LONGEST_DELAY * stride, len(t) // 4) + 1, stride):
        early, late = slice(stride, len(t) - rows), slice(stride + rows, None)
        kept = np.exp((t[0] - t[early]) / MEMORY)  # of the load at which the log begins
        held, reached = felt[early] / (1 - kept), (y[late] - kept * y[rows]) / (1 - kept)
        try:
            fit = _fit(held, reached, f[early], usable[late], size)
        except ValueError:
            if not fits:
                raise
            break
        fits.append(replace(fit, delay=rows * spacing))
    best = max(fits, key=lambda fit: (fit.gain > 0, round(fit.r_squared, 9)))
    # Successive readings of an average are no independent measures.
    dependence = float(np.tanh(spacing / MEMORY / 2)) ** -0.5
    return _checked(replace(best, error=best.error and best.error * dependence))


def _as_sensed(times: NDArray[Any], levels: NDArray[Any]) -> NDArray[Any]:
    """The one-minute average, from 0, of levels that each hold until the next time."""
    import numpy as np

    means = [0.0]
    for kept, level in zip(
        np.exp(-np.diff(times) / MEMORY).tolist(), levels.tolist(), strict=False
    ):
        means.append(kept * means[-1] + (1 - kept) * level)
    return np.array(means)


def _columns(
    tasks: Sequence[float], loads: Sequence[float], sizes: Sequence[float] | None
) -> tuple[NDArray[Any], NDArray[Any], NDArray[Any]]:
    import numpy as np

    u, y = np.asarray(tasks, dtype=float), np.asarray(loads, dtype=float)
    f = np.zeros(len(u)) if sizes is None else np.asarray(sizes, dtype=float)
    if not len(u) == len(y) == len(f) or not all(np.isfinite(c).all() for c in (u, y, f)):
        raise ValueError("tasks, loads and sizes must be finite numbers, as many of each")
    return u, y, f


def _fit(
    u: NDArray[Any], y: NDArray[Any], f: NDArray[Any], usable: NDArray[Any], size: float | None
) -> Fit:
    import numpy as np

    saturated = int((~usable).sum())
    u, y, f = u[usable], y[usable], f[usable]
    if len(u) < 2 or np.ptp(u) <= LEAST_SPREAD * u.max():
        left = f", once {saturated} at the sensor's ceiling are left out" * bool(saturated)
        seen = f"tasks range only from {u.min():g} to {u.max():g}" if len(u) else "none is usable"
        raise ValueError(
            f"the measures vary too little to fit: {seen}{left}; hold several numbers of tasks "
            "in turn, such as 1, 10, 20 and 30"
        )
    if not np.ptp(y) > 1e-9:
        raise ValueError(
            f"the measures vary too little to fit: the load is always {y[0]:g}; submit more tasks"
        )
    largest, most = float(f.max()), float(u.max())
    one, u = np.ones(len(u)), u / most  # columns of one magnitude
    if np.ptp(f):
        size = size or largest
        columns, weights = [one, f / largest, u, u * f / largest], [0, 0, 1, size / largest]
    elif size and largest and abs(size / largest - 1) > 1e-6:
        raise ValueError(
            f"every task wrote {largest / 1e6:g} MB, which tells nothing of {size / 1e6:g} MB; "
            "measure that size, or several"
        )
    else:
        size, columns, weights = largest or None, [one, u], [0, 1]
    matrix, pick = np.column_stack(columns), np.array(weights) / most
    solution, _, rank, _ = np.linalg.lstsq(matrix, y, rcond=1e-6)
    if rank < len(columns):
        raise ValueError(
            "the measures vary too little to tell size from number; measure at least two numbers "
            "of tasks for each of two sizes"
        )
    residual, spare = float(((y - matrix @ solution) ** 2).sum()), len(y) - len(columns)
    leverage = float(pick @ np.linalg.inv(matrix.T @ matrix) @ pick)
    c0, c1, c2, g = map(float, solution if len(columns) == 4 else (solution[0], 0, solution[1], 0))
    return Fit(
        gain=float(pick @ solution),
        error=(residual / spare * leverage) ** 0.5 if spare else None,
        size=size,
        coefficients=(c0, c1 / (largest or 1), c2 / most, g / most / (largest or 1)),
        r_squared=1 - residual / float(((y - y.mean()) ** 2).sum()),
        used=len(y),
        saturated=saturated,
    )


def _checked(fit: Fit) -> Fit:
    if fit.gain <= 3 * (fit.error or 0.0):
        noise = f", give or take {fit.error:.2g}" if fit.error else ""
        raise ValueError(
            f"the load does not clearly rise with the tasks ({fit.gain:.2g} a task{noise}); "
            "vary them more, or measure for longer on a quieter server"
        )
    if fit.r_squared < LEAST_EXPLAINED:
        raise ValueError(
            f"the tasks explain only {fit.r_squared:.0%} of the load's variance, too little to "
            "trust a gain; hold very different numbers of tasks in turn, with no controller and "
            "while nothing else loads the server"
        )
    return fit
