"""Stochastic jobs: request strategies, and speculative backfilling."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any

from noctule.model.errors import InputError
from noctule.model.profiles import Delay
from noctule.plugin.accounts import keep_account
from noctule.plugin.assembly import Assembly, Feature, Stage
from noctule.plugin.settings import Setting, count, duration, one_of, or_off, positive, switch

if TYPE_CHECKING:
    from noctule.theory.reservations import Chain, CheckpointCosts


def _late(name: str) -> Callable[[], Mapping[str, object]]:
    return lambda: resolve_name(f"noctule.{name}")


def _unless(default: str, parse: Callable[[Any], Any]) -> Callable[[Any], Any]:
    """A manifest spells out every default, and checking those must not import numpy."""
    return lambda value: value if value == default else parse(value)


def _prices(value: Any) -> Any:
    from noctule.theory.reservations.sequences import HPC, parse_prices

    prices = parse_prices(value)
    return "hpc" if prices == HPC else prices


_RULES = _late("features.requests.strategies:RULES")
_FITS = _late("theory.reservations.learning:FITS")
_CHECKPOINTS = _late("theory.reservations.optimal:CHECKPOINTS")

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


def install(assembly: Assembly) -> None:
    settings = assembly.settings
    backfills = settings[BACKFILLING]
    settings.refuse_without(REQUESTS, COST, CHECKPOINTS, *(() if backfills else _LEARNING))
    settings.refuse_without(CHECKPOINTS, CHECKPOINT_COST)
    settings.refuse_without(CHECKPOINT_COST, RECOVERY_COST)
    if not settings[REQUESTS] and not backfills:
        return
    from noctule.execution.runner import Runner
    from noctule.features.requests.accounts import RequestAccounts
    from noctule.features.requests.speculative import SpeculativeBackfilling
    from noctule.features.requests.strategies import Strategy
    from noctule.features.requests.users import Requests, application_of
    from noctule.plugin import basics
    from noctule.theory.reservations.sequences import parse_prices

    rule = settings[REQUESTS] or "limit"
    _refuse_pairs(assembly, rule)
    jobs = assembly.workload.jobs
    names = {name for job in jobs if (name := application_of(job)) is not None}
    if jobs and not names:
        raise InputError(
            f"{_cause(assembly).flag} learns from the runs of "
            f"each application or user, and {assembly.workload.name} names neither; give its jobs "
            "an application or a user."
        )
    strategy = Strategy(
        rule,
        settings[CHECKPOINTS],
        settings[FIT],
        parse_prices(settings[COST]),
        settings[PAST_RUNS],
        settings[WINDOW],
    )
    past, chains = _known(assembly)
    costs = _costs(assembly, names, chains) if settings.given(CHECKPOINTS) else {}
    requests = assembly.add(Stage.REQUESTS, Requests(strategy, past, costs))
    accounts = RequestAccounts(
        requests,
        lambda: assembly.find(Runner),
        settings[basics.WINDOW],
        settings[basics.TRIM],
    )
    assembly.add(Stage.REQUESTS, accounts)
    keep_account(assembly, shares=False)
    if backfills:
        # Before the harvester takes the nodes that are left, or they are put to sleep.
        backfilling = assembly.add(Stage.REQUESTS, SpeculativeBackfilling(requests))
        assembly.add(Stage.RUNNER, backfilling.guard)
    assembly.needs_dynamic_jobs(_cause(assembly))


def _cause(assembly: Assembly) -> Setting[Any]:
    return REQUESTS if assembly.settings[REQUESTS] else BACKFILLING


def _periodic(assembly: Assembly) -> str | None:
    """The flag that brings the agent of periodic checkpoints into this run, if any."""
    from noctule.features.resilience import checkpoint_settings as checkpoints

    if assembly.settings.given(checkpoints.CHECKPOINT):
        return checkpoints.CHECKPOINT.flag
    return checkpoints.RECOVERY_COST.flag if assembly.settings[checkpoints.RECOVERY_COST] else None


def _refuse_pairs(assembly: Assembly, rule: str) -> None:
    from noctule.features.io.strategy import plays_a_pattern

    settings = assembly.settings
    checkpoints = settings[CHECKPOINTS]
    why = (
        f"has no meaning with {REQUESTS.flag} {rule}; leave it out, or use {REQUESTS.flag} "
        "speculative"
    )
    if rule != "speculative":
        settings.refuse_idle(COST, why, *(() if settings[BACKFILLING] else (FIT,)))
        if checkpoints == "optional":
            raise InputError(f"{CHECKPOINTS.flag} optional {why}.")
    if rule == "limit":
        settings.refuse_idle(CHECKPOINTS, why, *(() if settings[BACKFILLING] else _LEARNING))
    if plays_a_pattern(settings):
        raise InputError(
            f"--io persched plans one attempt of each job, and {_cause(assembly).flag} adds "
            "others; choose an online strategy."
        )
    if checkpoints == "none":
        return
    if rival := _periodic(assembly):
        raise InputError(
            f"{CHECKPOINTS.flag} and {rival} each decide how a job saves and restarts; keep one. "
            f"{RECOVERY_COST.flag} is also paid after a failure."
        )
    if other := next((j for j in assembly.workload.jobs if not isinstance(j.profile, Delay)), None):
        raise InputError(
            f"{CHECKPOINTS.flag} needs jobs that are plain run times, but job {other.id} "
            "computes or moves data by a profile; leave it out."
        )


def _known(assembly: Assembly) -> tuple[dict[str, list[float]], dict[str, Chain]]:
    """The past runs and the chains that jobs carry in their fields, at the speed of this run."""
    from noctule.features.requests.users import application_of
    from noctule.plugin.basics import SPEED
    from noctule.theory.reservations import Chain

    speed, wanted = assembly.settings[SPEED], assembly.settings[PAST_RUNS]
    past: dict[str, list[float]] = {}
    chains: dict[str, Chain] = {}
    for job in assembly.workload.jobs:
        if not job.extra or (name := application_of(job)) is None:
            continue
        try:
            if wanted and isinstance(runs := job.extra.get("past_runs", []), list):
                past.setdefault(name, [])
                past[name] = past[name] or [positive(run) / speed for run in runs[-wanted:]]
            if isinstance(tasks := job.extra.get("tasks"), list) and name not in chains:
                means, deviations, peaks = zip(*tasks, strict=True)
                times = (tuple(time / speed for time in column) for column in (means, deviations))
                chains[name] = Chain(next(times), next(times), peaks)
        except (ValueError, TypeError) as error:
            raise InputError(
                f"{assembly.workload.name}, job {job.id}: past_runs must list seconds, and tasks "
                f"must list [mean, deviation, GB] ({error})."
            ) from None
    return past, chains


def _costs(
    assembly: Assembly, names: set[str], chains: Mapping[str, Chain]
) -> dict[str, CheckpointCosts]:
    """A cost that is given holds for all, except for the chains under `memory`."""
    from noctule.theory.reservations import CheckpointCosts

    settings = assembly.settings
    kind, checkpoint = settings[CHECKPOINTS], settings[CHECKPOINT_COST]
    if kind == "memory" and not chains:
        raise InputError(
            f"{CHECKPOINTS.flag} memory needs an application that is a chain of tasks; use all."
        )
    costs = {}
    if checkpoint is not None:
        restart = settings[RECOVERY_COST]
        constant = CheckpointCosts(checkpoint, checkpoint if restart is None else restart)
        costs = dict.fromkeys(names, constant)
    if checkpoint is None or kind == "memory":
        for name, chain in chains.items():
            costs[name] = (
                chain.checkpoint_costs(None) if kind == "all" else chain.checkpoint_costs()
            )
    if unknown := names - costs.keys():
        raise InputError(
            f"{CHECKPOINTS.flag}: the memory of application {min(unknown)!r} is not known; add "
            f"{CHECKPOINT_COST.flag}, such as 5m."
        )
    return costs


_LEARNING = (PAST_RUNS, WINDOW, FIT)
FEATURE = Feature(
    "Stochastic jobs",
    Stage.REQUESTS,
    (REQUESTS, *_LEARNING, COST, CHECKPOINTS, CHECKPOINT_COST, RECOVERY_COST, BACKFILLING),
    install=install,
)
