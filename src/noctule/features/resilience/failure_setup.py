"""Adding node failures to a run, from a trace or from a law."""

import re
from collections.abc import Iterator
from os.path import exists
from pathlib import Path
from typing import Any

from numpy.random import default_rng

from noctule.features.resilience.failure_logs import read_failure_log
from noctule.features.resilience.failures import MAX_FAILURES, DrawnFailures, Failure, Failures
from noctule.features.resilience.laws import failure_law
from noctule.features.resilience.settings import (
    CASCADE_GAP,
    CASCADES,
    CHECKPOINT,
    DOWNTIME,
    FAILURE_SYSTEM,
    FAILURES,
    PLATFORM_AGE,
)
from noctule.model.calendar import Calendar
from noctule.model.errors import InputError
from noctule.model.units import DAY, format_duration
from noctule.plugin.assembly import Assembly, Stage
from noctule.plugin.ledger import ledger_of
from noctule.plugin.selection import LOAD, SINCE, UNTIL
from noctule.plugin.settings import (
    Settings,
    duration,
    natural,
)
from noctule.theory.resilience.laws import FailureLaw
from noctule.theory.resilience.traces import draw_failures, with_cascades

_CASCADE_SPEEDUP = 100
_ANOTHER_ERA = 365 * DAY


def true_law(assembly: Assembly) -> FailureLaw | None:
    """The law that `--failures` names; None if it is a trace, or absent."""
    value = assembly.settings[FAILURES]
    if value is None or isinstance(value, list | tuple | Path):
        return None
    # What is neither a file nor shaped like a law gets the message of a missing file.
    law_like = r"(?i)\s*[a-z-]{2,}\s*([:(].*)?"
    if isinstance(value, str) and (exists(value) or not re.fullmatch(law_like, value)):
        return None
    return failure_law(FAILURES, value, assembly.platform.size)


def drawn(assembly: Assembly, law: FailureLaw, stream: str) -> Iterator[tuple[float, int]]:
    """Times and nodes without end, from the day the nodes were new."""
    settings, nodes, jobs = assembly.settings, assembly.platform.size, assembly.workload.jobs
    if (since := settings[SINCE]) is not None:  # or all windows would meet the same failures
        seconds = since[0] - (since[1] or 0.0) if isinstance(since, tuple) else since
        stream = f"{stream} since {seconds}"
    span = settings[PLATFORM_AGE] + (jobs[-1].submit if jobs else 0.0)
    if span * nodes / law.mean > MAX_FAILURES:
        raise InputError(
            f"{FAILURES.flag}: {nodes:,} nodes that each fail every {format_duration(law.mean)} "
            f"would meet more than the limit of {MAX_FAILURES:,} failures before the last "
            "submission. Give a longer MTBF; write platform=1h for that of the whole machine."
        )
    try:
        failures = draw_failures(law, nodes, default_rng(assembly.stream(stream)))
    except ValueError as error:
        raise InputError(f"{FAILURES.flag}: {error}; give a larger one.") from None
    if not settings[CASCADES]:
        return failures
    gap = settings[CASCADE_GAP] or law.mean / nodes / _CASCADE_SPEEDUP
    rng = default_rng(assembly.stream(f"{stream} cascades"))
    return with_cascades(failures, nodes, settings[CASCADES], gap, rng)


def _trace(assembly: Assembly) -> list[Failure]:
    settings, platform = assembly.settings, assembly.platform
    source, since = settings[FAILURES], assembly.workload.since
    if isinstance(source, list | tuple):
        settings.refuse_idle(FAILURE_SYSTEM, "applies to a log, not a list; leave it out")
        _refuse_downtime(settings, "the list")
        rows = sorted((_typed(row, platform.size) for row in source), key=lambda row: row[0])
        return [(time - since, node, down) for time, node, down in rows]
    calendar = assembly.workload.calendar
    if settings.given(PLATFORM_AGE) or not (calendar and calendar.is_real):
        calendar = None
    log = read_failure_log(
        source, system=settings[FAILURE_SYSTEM], platform=platform, calendar=calendar
    )
    if log.dated and calendar:  # whose time 0 is the run's
        since = 0.0
    if log.dated and not settings.given(PLATFORM_AGE):
        _check_dates(assembly, log.failures[0][0], log.failures[-1][0], calendar)
    assembly.warnings += log.notes
    if log.nodes and log.nodes != platform.size:
        assembly.warnings.append(
            f"{source} is the log of {log.nodes} nodes, and the platform has {platform.size}."
        )
    default = settings[DOWNTIME]
    unstated = sum(downtime is None for _, _, downtime in log.failures)
    if unstated and not default:
        assembly.warnings.append(
            f"{source} gives no downtime for {unstated:,} of its failures, so those nodes are "
            f"back at once. {DOWNTIME.flag} sets one."
        )
    elif not unstated:
        _refuse_downtime(settings, source)
    return [
        (time - since, node, default if down is None else down) for time, node, down in log.failures
    ]


def _check_dates(assembly: Assembly, first: float, last: float, calendar: Calendar | None) -> None:
    """Refuse a dated trace that cannot be of the time of the jobs."""
    settings, jobs = assembly.settings, assembly.workload.jobs
    source = settings[FAILURES]
    cure = f"To replay it whatever its dates, give {PLATFORM_AGE.flag}, such as 1d."
    if assembly.workload.dates_lost:
        raise InputError(f"{source}: has dates, and {LOAD.flag} moves the jobs off theirs. {cure}")
    if not (calendar and jobs) or settings.given(SINCE) or settings.given(UNTIL):
        return
    if max(-last, first - jobs[-1].submit) > _ANOTHER_ERA:
        side = "before the first" if last < 0 else "after the last"
        raise InputError(
            f"{source}: its dates lie over a year {side} submission of the log, which begins on "
            f"{calendar.date(0):%Y-%m-%d}. {cure}"
        )


def _has_rule(settings: Settings) -> bool:
    """Whether a checkpoint rule plans with the downtime and the age, whatever really fails."""
    return isinstance(settings[CHECKPOINT], str)


def _refuse_downtime(settings: Settings, source: object) -> None:
    if not _has_rule(settings):
        why = f"has no effect, since {source} gives every downtime; leave it out"
        settings.refuse_idle(DOWNTIME, why)


def _typed(row: Any, nodes: int) -> Failure:
    try:
        time, node, downtime = row
        if natural(node) >= nodes:
            raise ValueError(f"the platform has the nodes 0 to {nodes - 1}")
        return duration(time), natural(node), duration(downtime)
    except (TypeError, ValueError) as error:
        raise InputError(f"failures: {row!r} is not a (time, node, downtime): {error}.") from None


def install(assembly: Assembly) -> None:
    settings = assembly.settings
    if not _has_rule(settings):
        settings.refuse_without(FAILURES, DOWNTIME, PLATFORM_AGE)
    if settings[FAILURES] is None:
        return
    age = settings[PLATFORM_AGE]
    if law := true_law(assembly):
        settings.refuse_idle(FAILURE_SYSTEM, "applies to a log, not a law; leave it out")
        agent = Failures(DrawnFailures(drawn(assembly, law, "failures"), settings[DOWNTIME], age))
    else:
        settings.refuse_idle(CASCADES, "applies to a law, not a trace; leave it out")
        agent = Failures([(time - age, node, down) for time, node, down in _trace(assembly)])
    assembly.add(Stage.FAILURES, agent)
    assembly.needs_dynamic_jobs(FAILURES)
    ledger_of(assembly)
