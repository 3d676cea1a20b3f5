"""Adding periodic checkpoints and node stealing to a run."""

from functools import partial
from itertools import dropwhile, islice
from math import inf
from typing import Any

from noctule.execution.io_jobs import communicating
from noctule.features.resilience.check_more import task_periods
from noctule.features.resilience.checkpoints import Checkpoints
from noctule.features.resilience.failure_setup import drawn, true_law
from noctule.features.resilience.failures import Failures
from noctule.features.resilience.laws import failure_law
from noctule.features.resilience.planner import Planner
from noctule.features.resilience.settings import (
    ASSUMED_FAILURES,
    CHECK_MORE,
    CHECKPOINT,
    CHECKPOINT_COST,
    CHECKPOINT_VOLUME,
    DOWNTIME,
    FAILURES,
    PLATFORM_AGE,
    RECOVERY_COST,
    STEALING,
)
from noctule.features.resilience.stealing import Stealing
from noctule.model.errors import InputError
from noctule.model.tasks import has_tasks
from noctule.model.units import format_duration
from noctule.plugin.assembly import Assembly, Stage
from noctule.plugin.ledger import ledger_of
from noctule.plugin.runner import runner_of
from noctule.plugin.settings import Setting
from noctule.theory.resilience import Exponential, failure_gaps, regimes
from noctule.theory.resilience.rules import RULES, History

MAX_CHECKPOINTS = 5_000_000
_SAMPLED_FAILURES = 10_000
_RULES = RULES | {CHECK_MORE: RULES["young-daly"]}
"""CheckMore shortens that period for some jobs."""


def install(assembly: Assembly) -> None:
    settings = assembly.settings
    saving = settings.given(CHECKPOINT)
    if not isinstance(settings[CHECKPOINT], str):
        why = f"has no effect on a fixed period; leave it out, or give {CHECKPOINT.flag} a rule"
        settings.refuse_idle(ASSUMED_FAILURES, why)
    settings.refuse_without(FAILURES, STEALING, *([] if saving else [RECOVERY_COST]))
    checkpoints = _add_checkpoints(assembly, saving) if saving or settings[RECOVERY_COST] else None
    if variant := settings[STEALING]:
        if variant[0] != "1" and not saving:
            raise InputError(
                f"{STEALING.flag} {variant} waits for the victim's checkpoint, and jobs take none; "
                f"add {CHECKPOINT.flag}, or use the variant 1{variant[1:]}."
            )
        if failures := assembly.find(Failures):
            assembly.add(Stage.FAILURES, Stealing(variant, failures, checkpoints))
            if failures.trace is None and not settings[DOWNTIME]:
                settings.refuse_idle(
                    STEALING,
                    f"has no effect without {DOWNTIME.flag}, since a failed node is back at "
                    "once; add that",
                )


def _add_checkpoints(assembly: Assembly, saving: bool) -> Checkpoints:
    settings = assembly.settings
    cause: Setting[Any] = CHECKPOINT if saving else RECOVERY_COST
    rule, cost, volume = (
        settings[CHECKPOINT],
        settings[CHECKPOINT_COST],
        settings[CHECKPOINT_VOLUME],
    )
    if not saving:
        rule, cost, volume = inf, 0.0, None
    elif (cost is None) == (volume is None):
        raise InputError(
            f"{CHECKPOINT.flag} needs one cost: a time, as in {CHECKPOINT_COST.flag} 5m, or the "
            f"bytes of each node, as in {CHECKPOINT_VOLUME.flag} 64GB."
        )
    if spec := next(communicating([job for job in assembly.workload.jobs if job.size]), None):
        raise InputError(
            f"{cause.flag} cannot cut job {spec.id}, whose profile has more than delays, flops and "
            "PFS transfers; replace its other steps with delays."
        )
    runner = runner_of(assembly, CHECKPOINT_VOLUME if volume else cause, transfers=bool(volume))
    recovery = settings[RECOVERY_COST]
    planner = Planner(
        _RULES[rule] if isinstance(rule, str) else rule or inf,
        cost,
        cost if recovery is None else recovery,
        volume or 0.0,
        runner.pfs.storage if runner.pfs else None,
        settings[DOWNTIME],
        _history(assembly, rule) if isinstance(rule, str) else None,
        settings[PLATFORM_AGE],
    )
    if rule == CHECK_MORE:
        if not has_tasks(jobs := assembly.workload.jobs):
            raise InputError(
                f"{CHECKPOINT.flag} {rule} is for the tasks of workflows, and "
                f"{assembly.workload.name} has none; use young-daly."
            )
        planner.own_periods = task_periods(jobs, assembly.platform, planner.period)
    _check_periods(assembly, planner)
    return assembly.add(Stage.CHECKPOINTS, Checkpoints(planner, runner, ledger_of(assembly)))


def _history(assembly: Assembly, rule: str) -> History:
    """What the rule believes of the nodes, kept up to date as they fail."""
    settings, nodes = assembly.settings, assembly.platform.size
    age, assumed = settings[PLATFORM_AGE], settings[ASSUMED_FAILURES]
    failures = assembly.find(Failures)
    times = [time for time, _, _ in failures.trace or ()] if failures else []
    law = true_law(assembly) if assumed is None else failure_law(ASSUMED_FAILURES, assumed, nodes)
    if rule == "bi-periodic" and law:  # from failures like those to come, but not those
        sample = dropwhile(lambda failure: failure[0] < age, drawn(assembly, law, "regimes"))
        times = [time for time, _ in islice(sample, _SAMPLED_FAILURES)]
    if law is None:
        if len(set(times)) < 2:
            raise InputError(
                f"{CHECKPOINT.flag} {rule} needs an MTBF; give {FAILURES.flag} a law or a trace of "
                f"several failures, or add {ASSUMED_FAILURES.flag} exponential:10y."
            )
        law = Exponential(nodes * (times[-1] - times[0]) / (len(times) - 1))
        assembly.warnings.append(
            f"{CHECKPOINT.flag} {rule} assumes Exponential failures with the trace's MTBF, "
            f"{format_duration(law.mean)} for a node. {ASSUMED_FAILURES.flag} gives it another law."
        )
    try:
        history = History(
            law, nodes, regimes(failure_gaps(times)) if rule == "bi-periodic" else None
        )
    except ValueError as error:
        raise InputError(f"{FAILURES.flag}: {error}; give a longer trace.") from None
    if failures:
        failures.observers.append(partial(_record, history, age))
    return history


def _record(history: History, age: float, time: float, node: int) -> None:
    history.record(time + age, node)


def _check_periods(assembly: Assembly, planner: Planner) -> None:
    """A formula that fails for one job, or a period typed in the wrong unit, is named at once."""
    total = 0.0
    for job in assembly.workload.jobs:
        if 0 < job.size <= assembly.platform.size:
            try:
                total += min(job.runtime or 0.0, job.walltime) / planner.period(job)
            except ValueError as error:
                raise InputError(
                    f"{CHECKPOINT.flag}: for job {job.id}, of {job.size} nodes, {error}."
                ) from None
    if total > MAX_CHECKPOINTS:
        raise InputError(
            f"{CHECKPOINT.flag}: the jobs would take {total:.3g} checkpoints, past the limit of "
            f"{MAX_CHECKPOINTS:,}; give a longer period, or a shorter workload."
        )
