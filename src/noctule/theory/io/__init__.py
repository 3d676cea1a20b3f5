"""The mathematics of sharing a file system: strategies, PerSched, buffer sizing and periods."""

from typing import TYPE_CHECKING

from noctule.lazy import lazy_exports
from noctule.theory.io.pattern import Application, Pattern, persched
from noctule.theory.io.strategies import STRATEGIES, Request, greedy

if TYPE_CHECKING:  # these need numpy, which a run that only shares bandwidth should not pay for
    from noctule.theory.io.buffer import (
        idle_fraction,
        least_size,
        load_law,
        overflow_idle,
        size_buffer,
    )
    from noctule.theory.io.period import find_period

__all__ = [
    "STRATEGIES",
    "Application",
    "Pattern",
    "Request",
    "find_period",
    "greedy",
    "idle_fraction",
    "least_size",
    "load_law",
    "overflow_idle",
    "persched",
    "size_buffer",
]

__getattr__, __dir__ = lazy_exports(__name__)
