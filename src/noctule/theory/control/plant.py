"""The file server as a controller sees it: its load average, and a first-order model of that.

After Guilloteau et al. (2021 to 2023). The load y answers the u tasks that are
submitted in a period as y(k+1) = a*y(k) + b*u(k).
"""

from dataclasses import dataclass
from math import exp, inf

SAMPLING = 5.0
"""Seconds between two updates of the load average."""
MEMORY = 60.0
"""The time constant of the one-minute load average, in seconds."""
THREADS = 8
"""Of the published server, and so the highest load that it can show."""
PERIOD = 30.0
"""The published control period, in seconds."""
HEADROOM = 0.9
"""The share of the top load that the dynamic reference hands out."""

_KEPT = exp(-SAMPLING / MEMORY)


class LoadAverage:
    """The kernel's one-minute load average, on a server with this many threads.

    >>> sensor = LoadAverage()
    >>> round([sensor.sample(8) for _ in range(12)][-1], 5)
    5.05696
    """

    def __init__(self, threads: int = THREADS) -> None:
        self.threads = threads
        self.load = 0.0

    def sample(self, writers: float) -> float:
        """Count 5 s more, with this many clients. Those beyond the threads go unseen."""
        self.load = self.load * _KEPT + min(writers, self.threads) * (1 - _KEPT)
        return self.load


@dataclass(frozen=True)
class Plant:
    """The linear model of the load.

    Attributes:
        gain: The steady load that one task in each period causes.
        period: The control period, in seconds.
        delay: Whole periods by which a task writes later than the published model has it.
    """

    gain: float
    period: float = PERIOD
    delay: int = 0

    def __post_init__(self) -> None:
        if not (0 < self.gain < inf and 0 < self.period < inf and self.b > 0 and self.delay >= 0):
            raise ValueError("a plant needs a gain and a period above 0, and no negative delay")

    @property
    def a(self) -> float:
        return exp(-self.period / MEMORY)

    @property
    def b(self) -> float:
        return self.gain * (1 - self.a)


def load_per_byte(
    bandwidth: float, period: float = PERIOD, threads: int = THREADS, node_bandwidth: float = inf
) -> float:
    """The steady load for each byte that is written in a period, when tasks write together.

    Such a burst keeps every thread busy until the server has moved it. Nodes too slow for that
    hold one thread each, for longer.
    """
    return max(threads / bandwidth, 1 / node_bandwidth) / period


def dynamic_reference(expected_load: float, threads: int = THREADS) -> float:
    """What is left of 90% of the top load, once normal jobs have what they are expected to need."""
    return max(0.0, HEADROOM * threads - expected_load)
