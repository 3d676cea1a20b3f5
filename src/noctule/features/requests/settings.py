"""Stochastic jobs: request strategies, and speculative backfilling."""

from collections.abc import Callable
from typing import Any

from noctule.lazy import Late
from noctule.plugin.settings import Setting, count, duration, one_of, or_off, switch


def _unless(default: str, parse: Callable[[Any], Any]) -> Callable[[Any], Any]:
    """A manifest spells out every default, and checking those must not import numpy."""
    return lambda value: value if value == default else parse(value)


def _prices(value: Any) -> Any:
    from noctule.theory.reservations.sequences import HPC, parse_prices

    prices = parse_prices(value)
    return "hpc" if prices == HPC else prices


_RULES = Late("noctule.features.requests.strategies", "RULES").load
_FITS = Late("noctule.theory.reservations.learning", "FITS").load
_CHECKPOINTS = Late("noctule.theory.reservations.optimal", "CHECKPOINTS").load

# fmt: off
REQUESTS: Setting[str | None] = Setting(
    "requests", or_off(one_of("request strategy", _RULES)), None,
    "How jobs choose their walltime. One that outlasts it is resubmitted with the next request.",
    "STRATEGY", choices=_RULES)
PAST_RUNS: Setting[int | None] = Setting(
    "past_runs", count, None,
    "Learn from this many runs of each application, then stop. Default: learn as the run goes.",
    "N")
WINDOW: Setting[int | None] = Setting(
    "request_window", count, None, "Keep learning, from this many of the last runs.", "N")
FIT = Setting(
    "request_fit", _unless("auto", one_of("fit", _FITS)), "auto",
    "How a law is learned from past runs.", "NAME", choices=_FITS)
COST: Setting[Any] = Setting(
    "request_cost", _unless("hpc", _prices), "hpc",
    "The prices that speculative requests minimize.", "hpc|cloud|A,B,G")
CHECKPOINTS = Setting(
    "request_checkpoints", _unless("none", one_of("kind of checkpoints", _CHECKPOINTS)), "none",
    "Which reservations end with a checkpoint.", "NAME", choices=_CHECKPOINTS, serve=False)
CHECKPOINT_COST: Setting[float | None] = Setting(
    "request_checkpoint_cost", duration, None,
    "The time that it takes. Default, for a chain of tasks: from its memory.", "DURATION",
    serve=False)
RECOVERY_COST: Setting[float | None] = Setting(
    "request_recovery_cost", duration, None,
    "The time to restart from it. Default: as long as the checkpoint.", "DURATION", serve=False)
BACKFILLING = Setting(
    "speculative_backfilling", switch, False,
    "Start jobs in gaps shorter than their requests, where they may well finish.")
# fmt: on

LEARNING = (PAST_RUNS, WINDOW, FIT)
ALL = (REQUESTS, *LEARNING, COST, CHECKPOINTS, CHECKPOINT_COST, RECOVERY_COST, BACKFILLING)
