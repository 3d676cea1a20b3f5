"""From the value of `--io` to a strategy: a built-in one, a user's, or a PerSched pattern."""

from collections.abc import Sequence
from math import floor, inf
from typing import NamedTuple

from noctule.execution.channels import Recall
from noctule.execution.io_jobs import IoJob
from noctule.features.io import settings as io
from noctule.features.io.own_strategy import CheckedStrategy
from noctule.features.io.pattern import pattern_of
from noctule.formats.user_code import load_function
from noctule.model.errors import InputError
from noctule.model.storage import Storage
from noctule.plugin.assembly import Assembly
from noctule.plugin.settings import Settings
from noctule.theory.io.pattern import Pattern, Player
from noctule.theory.io.strategies import STRATEGIES, TIE, Request, Strategy

MAX_TICKS = 100_000_000
"""Calls that `--io-interval` may make over the workload's span."""


class Sharing(NamedTuple):
    strategy: Strategy
    recall: Recall | None = None
    periods: str | None = None
    pattern: Pattern | None = None


def plays_a_pattern(settings: Settings) -> bool:
    return settings[io.IO] == "persched" or isinstance(settings[io.IO], Pattern)


def sharing_of(
    assembly: Assembly, jobs: Sequence[IoJob], storage: Storage, window: tuple[float, float] | None
) -> Sharing:
    settings = assembly.settings
    choice, interval = settings[io.IO] or "fair-share", settings[io.IO_INTERVAL]
    if plays_a_pattern(settings):
        why = "does not apply to --io persched; leave it out"
        settings.refuse_idle(io.IO_INTERVAL, why, io.IO_PERIODS)
        if settings.given(io.BUFFER):  # another machine, which a campaign must not leave out
            raise InputError(f"{io.BUFFER.flag} {why}.")
        pattern = pattern_of(assembly, jobs, storage)
        player = Player(pattern, jobs[0].spec.submit)
        return Sharing(player, player.next_change, pattern=pattern)

    built_in = isinstance(choice, str) and choice in STRATEGIES
    for setting, reader in (io.IO_PERIODS, "set-10"), (io.IO_INTERVAL, "periodic-greedy-yield"):
        if built_in and choice != reader:
            settings.refuse_idle(setting, f"is for --io {reader} or your own, not for {choice}")
    if choice == "periodic-greedy-yield":
        interval = interval or _default_interval(jobs, storage, window)
    recall = None
    if interval:
        if jobs and _span_alone(jobs, storage)[1] / interval > MAX_TICKS:
            raise InputError(
                f"an interval of {interval:g} s would call the strategy over {MAX_TICKS:,} times; "
                "give a longer --io-interval."
            )
        recall = _every(interval, window[0] if window else 0.0, skips_one=built_in)
    periods = settings[io.IO_PERIODS] or "known"
    if built_in:
        return Sharing(STRATEGIES[choice], recall, periods if choice == "set-10" else None)
    if not callable(choice):
        choice = load_function(choice, "strategy", "pending", "bandwidth", "now", "horizon")
    return Sharing(CheckedStrategy(choice, may_wait=bool(interval)), recall, periods)


def _every(interval: float, origin: float, *, skips_one: bool) -> Recall:
    def recall(pending: Sequence[Request], now: float) -> float:
        if skips_one and len(pending) == 1:  # it has its cap already
            return inf
        return origin + (floor((now + 2 * TIE + now * 1e-14 - origin) / interval) + 1) * interval

    return recall


def _default_interval(
    jobs: Sequence[IoJob], storage: Storage, window: tuple[float, float] | None
) -> float:
    """The window's length over twice the transfers in it, were no job slowed or made to wait."""
    begin, end = window or (_span_alone(jobs, storage) if jobs else (0.0, 0.0))
    count = 0.0
    for job in jobs:
        start, length = job.spec.submit, job.length(storage)
        inside = min(start + min(length, job.spec.walltime), end) - max(start, begin)
        count += job.totals.transfers * inside / length if inside > 0 else 0.0
    if not count:
        raise InputError(
            "--io periodic-greedy-yield takes its interval from the jobs' own transfers, and they "
            "have none to count; give --io-interval."
        )
    return (end - begin) / (2 * count)


def _span_alone(jobs: Sequence[IoJob], storage: Storage) -> tuple[float, float]:
    ends = (job.spec.submit + min(job.length(storage), job.spec.walltime) for job in jobs)
    return jobs[0].spec.submit, max(ends)
