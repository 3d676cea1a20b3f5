"""The sizes on which a job can run, and what each does to its run time."""

from collections.abc import Callable
from typing import NamedTuple


class Sizes(NamedTuple):
    """
    Attributes:
        preferred: The size in the workload, on which its run time and its limit hold.
        speedup: How many times faster it is on so many nodes than on one.
        malleable: Whether its size may still change once it has begun.
        cost: Seconds without progress after each such change.
        interval: Seconds between the points at which it can change; 0 for any time.
    """

    least: int
    preferred: int
    most: int
    speedup: Callable[[int], float]
    malleable: bool = True
    cost: float = 0.0
    interval: float = 0.0

    def stretch(self, size: int) -> float:
        """Its time on so many nodes, over its time on the preferred size."""
        return self.speedup(self.preferred) / self.speedup(size)
