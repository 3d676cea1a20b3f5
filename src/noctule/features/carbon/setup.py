"""Reading the series, and assembling the agents that account them and put jobs off."""

from collections.abc import Mapping
from pathlib import Path

from noctule.batsim.foreign import ForeignScheduler
from noctule.features.carbon import settings as own
from noctule.features.carbon.kinds import INTENSITY, PRICES
from noctule.features.carbon.placing import own_zone, place
from noctule.features.carbon.series_files import Readings, read_series
from noctule.features.carbon.sources import Source, Sources
from noctule.formats.csv_needs import UNKNOWN
from noctule.model.calendar import Calendar, TimeZone, zone_named
from noctule.model.errors import InputError
from noctule.model.power import energy_gap
from noctule.plugin.assembly import Assembly, Stage
from noctule.plugin.basics import TRIM, WINDOW

_FILES = ((INTENSITY, own.CARBON, own.CARBON_COLUMN), (PRICES, own.PRICE, own.PRICE_COLUMN))


def install(assembly: Assembly) -> None:
    settings = assembly.settings
    files = [entry for entry in _FILES if settings.given(entry[1])]
    if not files:
        why = f"has no effect without {own.CARBON.flag} or {own.PRICE.flag}; add one"
        settings.refuse_idle(own.DEFER, why, own.FORECAST, own.REPEAT)
    elif isinstance(assembly.policy, ForeignScheduler):
        raise InputError(
            f"{files[0][1].flag} does not work with a pybatsim scheduler; give --policy one of "
            "Noctule's."
        )
    elif gap := energy_gap(assembly.platform):
        raise InputError(
            f"{files[0][1].flag} needs the watts that nodes draw, but {assembly.platform.name}: "
            f"{gap} Write a platform that has them with `noctule platform generate --nodes "
            f"{assembly.platform.size} --energy --out energy.xml`, put your own watts in its "
            "wattage_per_state, and run with --platform energy.xml."
        )
    goal = settings[own.DEFER_FOR] or (files[0][0].name if files else None)
    if files and goal not in [kind.name for kind, _, _ in files]:
        raise InputError(f"{own.DEFER_FOR.flag} {goal} needs --{goal} FILE; add that.")

    exact = settings[own.FORECAST] == own.EXACT
    read = []
    for kind, file, column in files:
        if not isinstance(path := settings[file], str | Path):
            raise InputError(f"{file.flag}: give the name of a table of dates and values.")
        forecast = settings[own.FORECAST] if kind.name == goal and not exact else None
        read.append((kind, read_series(path, kind, settings[column], forecast)))
    calendar = _calendar(assembly, [readings for _, readings in read])
    sources = []
    for kind, readings in read:
        series, expected, gaps, notes = place(
            readings, calendar, repeats=settings[own.REPEAT], since=assembly.workload.since
        )
        sources.append(Source(kind, readings.path, series, series if exact else expected, gaps))
        assembly.warnings += notes

    agent = assembly.add(Stage.USERS, Sources(sources, calendar, settings[WINDOW], settings[TRIM]))
    assembly.after_run.append(agent.write)
    if jobs := assembly.workload.jobs:
        agent.check_cover(jobs[0].submit, jobs[-1].submit, "at least ")
    _add_deferral(assembly, next((each for each in sources if each.kind.name == goal), None))


def _add_deferral(assembly: Assembly, source: Source | None) -> None:
    settings, rule = assembly.settings, assembly.settings[own.DEFER]
    slack, has_deadlines = settings[own.SLACK], _check_deadlines(assembly)
    if slack is None and not has_deadlines:
        settings.refuse_idle(
            own.DEFER,
            f"has no effect, since every job is urgent; add {own.SLACK.flag}, as in "
            f"{own.SLACK.flag} 24h, or give the workload a column `deadline`",
        )
    elif not isinstance(assembly.policy, ForeignScheduler):
        from noctule.features.carbon.deferral_setup import add_deferral  # which loads numpy

        add_deferral(assembly, rule, source)


def _check_deadlines(assembly: Assembly) -> bool:
    found = False
    for job in assembly.workload.jobs:
        if not job.extra:
            continue
        if type(job.extra.get(own.DUE)) in (int, float):
            found = True
        elif assembly.settings[own.DEFER] and (text := _deadline_text(job.extra)):
            raise InputError(
                f"{assembly.workload.name}, job {job.id}: its deadline {text[:60]!r} cannot be "
                "placed; write it as the submissions are written, or give the seconds after the "
                f"submission in a field {own.DUE}."
            )
    return found


def _deadline_text(extra: Mapping[str, object]) -> str:
    named = (v for name, v in extra.items() if str(name).lower().startswith(("deadline", own.DUE)))
    return next((text for text in map(str, named) if text.lower() not in UNKNOWN), "")


def _calendar(assembly: Assembly, files: list[Readings]) -> Calendar | None:
    """A start date with no offset is in `--time-zone`, or else on the series' own clock."""
    if (start := assembly.settings[own.START_DATE]) is None:
        calendar = assembly.workload.calendar
        return calendar if calendar and calendar.is_real else None
    clock, offset = start
    if name := assembly.settings.named("time_zone"):
        zone: TimeZone | None = TimeZone(0.0, name)
    elif offset is not None:
        zone = TimeZone(offset)
    else:
        zone = next(filter(None, (own_zone(readings, clock) for readings in files)), None)
    if zone is None:
        return Calendar(clock)
    if not zone.name:
        return Calendar(clock, zone)
    offset = zone.offset_on(clock) if offset is None else offset
    return Calendar.from_unix(clock - offset, zone_named(zone.name))
