"""The mathematics of sharing a file system: strategies, PerSched, buffer sizing and periods."""

from importlib import import_module
from typing import TYPE_CHECKING

from noctule.theory.io.pattern import Application, Pattern, persched
from noctule.theory.io.strategies import STRATEGIES, Request, greedy

if TYPE_CHECKING:
    from noctule.theory.io.buffer import idle_fraction, least_size, load_law, size_buffer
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
    "persched",
    "size_buffer",
]


def __getattr__(name: str) -> object:
    # The rest needs numpy, which a run that only shares bandwidth should not pay for.
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    module = "period" if name == "find_period" else "buffer"
    return getattr(import_module(f"{__name__}.{module}"), name)
