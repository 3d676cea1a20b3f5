"""The published rules. Each sees a forecast that begins now, and takes the machine for endless.

Wiesner et al., "Let's Wait Awhile" (Middleware 2021), and GAIA's code for the others.
"""

from collections.abc import Callable, Sequence
from math import inf
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from noctule.model.units import DAY

Floats: TypeAlias = NDArray[np.float64]
INSTANT = 1e-6
TIE = 1e-9
_PERCENTILE = 30


class Outlook:
    """A forecast as arrays: each value holds from one of the `edges` to the next."""

    def __init__(
        self, times: Sequence[float] | Floats, values: Sequence[float] | Floats, end: float
    ) -> None:
        self.edges: Floats = np.concatenate((times, [max(end, times[-1] + INSTANT)]), dtype=float)
        self.values: Floats = np.array(values, float)
        self.now, self.end = float(times[0]), end
        self.lengths = self.edges[1:] - self.edges[:-1]
        self._sums = np.concatenate(([0.0], (self.values * self.lengths).cumsum()))

    def means(self, starts: Floats | float, lengths: Floats | float) -> Floats:
        edges, sums = self.edges, self._sums
        totals = np.interp(starts + lengths, edges, sums) - np.interp(starts, edges, sums)
        return np.asarray(totals / lengths)

    def quantile(self, share: float, end: float) -> float:
        """The value that the forecast does not pass for this share of the time up to `end`."""
        order = self.values.argsort()
        reached = np.diff(np.minimum(self.edges, end))[order].cumsum()
        return float(self.values[order[reached.searchsorted(reached[-1] * share)]])


def first_least(costs: Floats) -> int:
    """Ties go to the earliest, whatever rounding has made of them."""
    least = costs.min()
    return int((costs <= least + TIE * (abs(least) + 1)).argmax())


def lowest_slot(outlook: Outlook, latest: float, length: float) -> float:
    count = outlook.edges[:-1].searchsorted(latest, "right")
    return float(outlook.edges[first_least(outlook.values[:count])])


def lowest_window(outlook: Outlook, latest: float, length: float) -> float:
    starts = _corners(outlook, latest, length)
    return float(starts[first_least(outlook.means(starts, length))])


def carbon_time(outlook: Outlook, latest: float, length: float) -> float:
    starts = _corners(outlook, latest, length)
    means = outlook.means(starts, length)
    return float(starts[first_least((means - means[0]) * length / (starts - starts[0] + length))])


def _corners(outlook: Outlook, latest: float, length: float) -> Floats:
    """Between these starts a window's cost is linear, so the best start is one of them."""
    starts = np.concatenate((outlook.edges, outlook.edges - length, [latest]))
    return np.sort(starts[(starts >= outlook.now) & (starts <= latest)])


STARTS: dict[str, Callable[[Outlook, float, float], float]] = {
    "lowest-slot": lowest_slot,
    "lowest-window": lowest_window,
    "carbon-time": carbon_time,
}


def cheapest_use(outlook: Outlook, length: float) -> Floats:
    """The seconds to run in each slot, so that they add up to `length` at the least cost."""
    order = outlook.values.argsort(kind="stable")
    lengths, used = outlook.lengths[order], np.empty(len(order))
    used[order] = np.clip(length - (lengths.cumsum() - lengths), 0, lengths)
    return used


def cheapest_stretch(outlook: Outlook, length: float) -> tuple[float, float]:
    """Among the cheapest slots that add up to `length`, the first stretch without a pause.

    Its end is `math.inf` if it is the only one.
    """
    used = cheapest_use(outlook, length)
    slots = np.flatnonzero(used > min(INSTANT, length / 2))
    starts = outlook.edges[slots]
    ends = starts + used[slots]
    # Only one slot is used in part. If the next is used, that part lies against it.
    late = np.append(slots[1:] == slots[:-1] + 1, False)
    late &= ~np.roll(late, 1)
    spare = np.where(late, outlook.edges[slots + 1] - ends, 0)
    starts, ends = starts + spare, ends + spare
    pauses = np.flatnonzero(starts[1:] > ends[:-1] + INSTANT)
    return float(starts[0]), float(ends[pauses[0]]) if len(pauses) else inf


def threshold_of(outlook: Outlook) -> float:
    """The 30th percentile of the coming day, by time."""
    return outlook.quantile(_PERCENTILE / 100, outlook.now + DAY)
