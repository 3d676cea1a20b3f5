"""From the value of `--io` to a strategy: a built-in one, a user's, or a PerSched pattern."""

from collections.abc import Callable, Sequence
from inspect import isfunction, signature
from itertools import islice
from math import floor, inf
from pathlib import Path
from typing import Any, NamedTuple

from noctule.agents.io import IoJob, job_program
from noctule.core.runner_storage import Recall
from noctule.model.errors import DecisionError, InputError
from noctule.model.phases import Transfer
from noctule.model.storage import Storage
from noctule.simulation.assembly import Assembly
from noctule.simulation.features import io
from noctule.simulation.io_jobs import fit_together, slowest
from noctule.simulation.settings import Settings
from noctule.simulation.user_code import load_file
from noctule.theory.io.pattern import Application, Pattern, Player, persched
from noctule.theory.io.strategies import STRATEGIES, TIE, Request, Strategy

MAX_TICKS = 100_000_000
"""Calls that `--io-interval` may make over the workload's span."""
MAX_REFUSALS = 1_000_000
"""Calls in a row at which a user's strategy may serve nobody."""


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
        for setting in (io.IO_INTERVAL, io.IO_PERIODS, io.BUFFER):
            if settings.given(setting):
                raise InputError(f"{setting.flag} does not apply to --io persched; leave it out.")
        pattern = _pattern(assembly, jobs, storage)
        player = Player(pattern, jobs[0].spec.submit)
        return Sharing(player, player.next_change, pattern=pattern)

    built_in = isinstance(choice, str) and choice in STRATEGIES
    for setting, reader in (io.IO_PERIODS, "set-10"), (io.IO_INTERVAL, "periodic-greedy-yield"):
        if settings.given(setting) and built_in and choice != reader:
            raise InputError(f"{setting.flag} is for --io {reader} or your own, not for {choice}.")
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
    function = choice if callable(choice) else _function_in(Path(choice))
    return Sharing(_Checked(function, may_wait=bool(interval)), recall, periods)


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


# A user's strategy


def _function_in(path: Path) -> Callable[..., Any]:
    """The function named `strategy`, or like the file, or else the file's only public one."""
    module = load_file(path)
    for name in ("strategy", path.stem.replace("-", "_")):
        if callable(function := getattr(module, name, None)):
            return function  # type: ignore[no-any-return]
    own = {
        name: value
        for name, value in vars(module).items()
        if isfunction(value) and value.__module__ == module.__name__ and name[0] != "_"
    }
    if len(own) != 1:
        raise InputError(
            f"{path}: defines {', '.join(own) or 'no function'}; "
            "define one called strategy(pending, bandwidth, now, horizon)."
        )
    return own.popitem()[1]


class _Checked:
    """Refuses, at the call, rates that break a cap or that would stop the run for ever."""

    def __init__(self, function: Callable[..., Any], *, may_wait: bool) -> None:
        self._function, self._refusals_allowed = function, MAX_REFUSALS * may_wait
        self._name = getattr(function, "__name__", type(function).__name__)
        self._refusals = 0
        try:
            signature(function).bind(*range(4))
        except TypeError:
            raise InputError(
                f"--io: {self._name} must take (pending, bandwidth, now, horizon)."
            ) from None

    def __call__(
        self, pending: Sequence[Request], bandwidth: float, now: float, horizon: float
    ) -> list[float]:
        answer = self._function(tuple(pending), bandwidth, now, horizon)
        who = f"at {now:g} s the I/O strategy {self._name}"
        try:
            rates = [] if isinstance(answer, dict) else [float(rate) for rate in answer]
        except (TypeError, ValueError):
            rates = []
        if len(rates) != len(pending):
            raise DecisionError(
                f"{who} returns {answer!r:.200}; return a list with one rate for each of the "
                f"{len(pending)} requests, in their order."
            )
        slack = bandwidth * TIE
        for request, rate in zip(pending, rates, strict=True):
            if not -slack <= rate <= request.cap + slack:
                raise DecisionError(
                    f"{who} gives job {request.job_id} a rate of {rate:g}; "
                    f"give it from 0 to its cap, {request.cap:g}."
                )
        if sum(rates) > bandwidth + slack:
            raise DecisionError(
                f"{who} gives out {sum(rates):g} in all, over the bandwidth of {bandwidth:g}."
            )
        self._refusals = 0 if max(rates) > slack else self._refusals + 1
        if self._refusals > self._refusals_allowed:
            cure = "" if self._refusals_allowed else ", or have --io-interval call it again"
            raise DecisionError(
                f"{who} serves none of the {len(pending)} requests, which could wait for ever; "
                f"serve one{cure}."
            )
        return [min(max(rate, 0.0), r.cap) for r, rate in zip(pending, rates, strict=True)]


# PerSched


def _pattern(assembly: Assembly, jobs: Sequence[IoJob], storage: Storage) -> Pattern:
    name, given = assembly.workload.name, assembly.settings[io.IO]
    jobs = [job for job in jobs if job.totals.transfers]
    if not fit_together(assembly, jobs):
        raise InputError(
            f"{name}: --io persched plans for jobs that all run together, and these need more "
            f"than the {assembly.platform.size} nodes; choose an online strategy."
        )
    if reader := next((job for job in jobs if job.totals.read), None):
        raise InputError(
            f"{name}: --io persched plans for jobs that repeat work and a write, and job "
            f"{reader.spec.id} reads; choose an online strategy."
        )
    if len(ids := {job.spec.id for job in jobs}) < len(jobs):
        raise InputError(f"{name}: --io persched tells jobs apart by id; give each its own.")
    try:
        if isinstance(given, Pattern):
            if missing := ids - {app.name for app in given.applications}:
                raise ValueError(f"the pattern has no application named {min(missing)!r}")
            if given.bandwidth > storage.write.total * (1 + TIE):
                raise ValueError(f"the pattern needs a bandwidth of {given.bandwidth:g}")
            given.check()
            return given
        pattern = persched([_mean_iteration(job, storage) for job in jobs], storage.write.total)
    except ValueError as error:
        raise InputError(f"{name}: --io persched: {error}.") from None
    if uneven := [job.spec.id for job in jobs if not _is_periodic(assembly, job)]:
        assembly.warnings.append(
            f"The iterations of {len(uneven)} of the jobs differ, as in job {uneven[0]}. The "
            "pattern is made for their means, so they miss slots and fall behind it."
        )
    return pattern


def _mean_iteration(job: IoJob, storage: Storage) -> Application:
    work, _, written, count = job.totals
    size = job.spec.size
    return Application(work / count, written / count, storage.write.cap(size), size, job.spec.id)


def _is_periodic(assembly: Assembly, job: IoJob) -> bool:
    """Whether the first iterations are alike, leaving out the work before the first write."""
    iterations, work = [], 0.0
    for phase in islice(job_program(job.spec, job.profile, slowest(assembly), assembly.seed), 1000):
        if isinstance(phase, Transfer):
            iterations.append((work, phase.volume))
            work = 0.0
        else:
            work += phase.seconds
    return len(set(iterations[1:])) <= 1
