"""Assembling the agents of requests, and refusing what they cannot be used with."""

from collections.abc import Mapping
from typing import Any

from noctule.features.requests.accounts import RequestAccounts
from noctule.features.requests.settings import (
    BACKFILLING,
    CHECKPOINT_COST,
    CHECKPOINTS,
    COST,
    FIT,
    LEARNING,
    PAST_RUNS,
    RECOVERY_COST,
    REQUESTS,
    WINDOW,
)
from noctule.features.requests.speculative import SpeculativeBackfilling
from noctule.features.requests.strategies import Strategy
from noctule.features.requests.users import Requests, application_of
from noctule.model.errors import InputError
from noctule.model.profiles import Delay
from noctule.plugin import basics
from noctule.plugin.assembly import Assembly, Stage
from noctule.plugin.basics import SPEED
from noctule.plugin.ledger import ledger_of
from noctule.plugin.settings import Setting, flag_of, positive
from noctule.theory.io.pattern import Pattern
from noctule.theory.reservations import Chain, CheckpointCosts
from noctule.theory.reservations.sequences import parse_prices


def install(assembly: Assembly) -> None:
    settings = assembly.settings
    backfills = settings[BACKFILLING]
    settings.refuse_without(REQUESTS, COST, CHECKPOINTS, *(() if backfills else LEARNING))
    if not settings[REQUESTS] and not backfills:
        return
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
    ledger = ledger_of(assembly, shares=False)
    requests = assembly.add(Stage.REQUESTS, Requests(ledger, strategy, past, costs))
    accounts = RequestAccounts(requests, settings[basics.WINDOW], settings[basics.TRIM])
    assembly.add(Stage.REQUESTS, accounts)
    if backfills:
        # Before the harvester takes the nodes that are left, or they are put to sleep.
        backfilling = assembly.add(Stage.REQUESTS, SpeculativeBackfilling(requests))
        assembly.add(Stage.RUNNER, backfilling.guard)
    assembly.needs_dynamic_jobs(_cause(assembly))


def _cause(assembly: Assembly) -> Setting[Any]:
    return REQUESTS if assembly.settings[REQUESTS] else BACKFILLING


def _refuse_pairs(assembly: Assembly, rule: str) -> None:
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
        settings.refuse_idle(CHECKPOINTS, why, *(() if settings[BACKFILLING] else LEARNING))
    if settings.named("io") == "persched" or isinstance(settings.named("io"), Pattern):
        raise InputError(
            f"--io persched plans one attempt of each job, and {_cause(assembly).flag} adds "
            "others; choose an online strategy."
        )
    if checkpoints == "none":
        return
    if rival := next(filter(settings.named, ("checkpoint", "recovery_cost")), None):
        raise InputError(
            f"{CHECKPOINTS.flag} and {flag_of(rival)} each decide how a job saves and restarts; "
            f"keep one. {RECOVERY_COST.flag} is also paid after a failure."
        )
    if other := next((j for j in assembly.workload.jobs if not isinstance(j.profile, Delay)), None):
        raise InputError(
            f"{CHECKPOINTS.flag} needs jobs that are plain run times, but job {other.id} "
            "computes or moves data by a profile; leave it out."
        )


def _known(assembly: Assembly) -> tuple[dict[str, list[float]], dict[str, Chain]]:
    """The past runs and the chains that jobs carry in their fields, at the speed of this run."""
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
