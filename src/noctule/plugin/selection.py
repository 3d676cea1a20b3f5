"""How a log is read, which of its jobs are kept, and how they are scaled."""

from dataclasses import replace
from math import inf
from typing import Any

from noctule.model.calendar import Date, zone_named
from noctule.model.errors import InputError
from noctule.model.needs import Layout
from noctule.model.platform import Platform
from noctule.model.units import format_duration
from noctule.model.unsimulated import with_fresh_notes
from noctule.model.workload import Workload
from noctule.plugin.assembly import Assembly, Stage
from noctule.plugin.basics import (
    GPUS_PER_NODE,
    MASTER,
    MEMORY_PER_NODE,
    NODES,
    PLATFORM,
    ROLES,
    SEED,
    SPEED,
)
from noctule.plugin.feature import Feature
from noctule.plugin.settings import (
    Setting,
    Settings,
    count,
    date,
    duration,
    one_of,
    positive,
    positive_duration,
)
from noctule.plugin.traits import Trait, refuse, traits_of

_SIZES = {"nodes": "Whole nodes.", "cpus": "CPUs, for a machine whose jobs share nodes."}
_STATES = (
    *("completed", "failed", "cancelled", "timeout", "node_fail", "out_of_memory"),
    *("preempted", "requeued", "boot_fail", "deadline"),
)


def _names(value: Any) -> list[str]:
    words = value if isinstance(value, list | tuple) else str(value).replace("|", ",").split(",")
    if not (names := [name for word in words if (name := str(word).strip())]):
        raise ValueError("give at least one name, with commas between several")
    return names


def _states(value: Any) -> list[str]:
    states = [name.lower() for name in _names(value)]
    if unknown := [state for state in states if state not in _STATES]:
        raise ValueError(f"there is no state {unknown[0]!r}; choose among {', '.join(_STATES)}")
    return states


def _moment(value: Any) -> float | Date:
    """A date, or seconds from the log's time 0."""
    from noctule.formats.cells import is_date

    text = str(value).strip()
    return date(text) if is_date(text) else duration(text)


def _zone(value: Any) -> str:
    return str(zone_named(str(value).strip()))


def _limit(value: Any) -> dict[str, float]:
    text = str(value).strip().lower()
    if not text.endswith("x"):
        return {"seconds": positive_duration(text)}
    if (factor := positive(text[:-1])) < 1:
        raise ValueError(f"{value} would kill every job that it is given to; use 1x or more")
    return {"factor": factor}


# fmt: off
COLUMNS: Setting[list[str] | None] = Setting(
    "columns", _names, None,
    "The columns of a table with no header, in order; or OURS=THEIRS to rename some.", "A,B,...",
    serve=False, join=",".join)
SIZE_IN: Setting[str | None] = Setting(
    "size_in", one_of("unit of size", lambda: _SIZES), None,
    "What a size counts, in a table that has both. Default: nodes.", "nodes|cpus", serve=False)
STATES: Setting[list[str] | None] = Setting(
    "states", _states, None, "Keep the jobs that ended so in the log, such as completed,timeout.",
    "A,B,...", serve=False, join=",".join)
PARTITION: Setting[list[str] | None] = Setting(
    "partition", _names, None, "Keep the jobs of these partitions.", "A,B,...", serve=False,
    join=",".join)
TIME_ZONE: Setting[str | None] = Setting(
    "time_zone", _zone, None, "The zone of the log's clock, where the log does not name it.",
    "Europe/Paris", serve=False)
SINCE: Setting[float | Date | None] = Setting(
    "since", _moment, None, "Keep the jobs submitted from then on, which becomes time 0.",
    "DATE|DURATION", serve=False)
UNTIL: Setting[float | Date | None] = Setting(
    "until", _moment, None, "Keep the jobs submitted before then.", "DATE|DURATION", serve=False)
CORES_PER_NODE: Setting[int | None] = Setting(
    "cores_per_node", count, None,
    "The cores of each node. Sizes that count only processors become whole nodes of this many.",
    "N", serve=False)
DEFAULT_LIMIT: Setting[dict[str, float] | None] = Setting(
    "default_limit", _limit, None,
    "The limit of jobs that have none: a duration, or a multiple of the run time such as 3x.",
    "DURATION|Nx", serve=False)
DEMAND = Setting(
    "demand", positive, 1.0, "Multiply the work by this, by copying or removing users.", "X",
    serve=False)
LOAD: Setting[float | None] = Setting(
    "load", positive, None, "Scale the time between submissions to reach this offered load.", "X",
    serve=False)
# fmt: on

_SELECTING: tuple[Setting[Any], ...] = (
    *(TIME_ZONE, PARTITION, SINCE, UNTIL),
    *(CORES_PER_NODE, DEFAULT_LIMIT, DEMAND, LOAD),
)


def transform(workload: Workload, settings: Settings) -> Workload:
    if not any(map(settings.given, _SELECTING)):
        return workload
    from noctule.generators import transforms

    if zone := settings[TIME_ZONE]:
        workload = transforms.in_time_zone(workload, zone)
    if partitions := settings[PARTITION]:
        workload = transforms.select_partitions(workload, partitions)
    if settings[SINCE] is not None or settings[UNTIL] is not None:
        workload = transforms.select_period(workload, *_period(workload, settings))
    if cores := settings[CORES_PER_NODE]:
        workload = transforms.cores_to_nodes(workload, cores)
    if limit := settings[DEFAULT_LIMIT]:
        workload = transforms.fill_limits(workload, **limit)
    if settings.given(DEMAND):
        workload = transforms.scale_demand(workload, settings[DEMAND], settings[SEED])
    if load := settings[LOAD]:
        workload = transforms.scale_to_load(workload, load, *_machine(workload, settings))
    return with_fresh_notes(workload)


def as_recorded(log: Workload, settings: Settings) -> Workload:
    """The chosen partitions in the chosen unit, with no job moved, copied or cut off."""
    if log.origin:
        log = replace(log.origin, nodes=log.nodes)
    kept = {PARTITION.name: settings[PARTITION], CORES_PER_NODE.name: settings[CORES_PER_NODE]}
    return transform(log, Settings(_SELECTING, kept))


def time_of(setting: Setting[Any], workload: Workload, settings: Settings, default: float) -> float:
    """`since` or `until`, in seconds from the workload's time 0."""
    moment: float | Date | None = settings[setting]
    if moment is None:
        return default
    if not (calendar := workload.calendar):
        if isinstance(moment, tuple):
            raise InputError(
                f"{workload.name}: does not say on which date it begins; give {setting.flag} a "
                "duration from its time 0, such as 30d."
            )
        return moment
    try:
        return calendar.time(moment) if isinstance(moment, tuple) else calendar.place(moment)
    except ValueError as error:
        raise InputError(f"{workload.name}: the date of {setting.flag} {error}.") from None


def _period(workload: Workload, settings: Settings) -> tuple[float, float]:
    since, until = time_of(SINCE, workload, settings, 0.0), time_of(UNTIL, workload, settings, inf)
    if workload.jobs and not any(since <= job.submit < until for job in workload.jobs):
        first, last = (format_duration(workload.jobs[at].submit) for at in (0, -1))
        raise InputError(
            f"{workload.name}: no job is submitted between --since and --until; its jobs come "
            f"from {first} to {last} after its time 0. `noctule workload describe` gives the date."
        )
    return since, until


def _machine(workload: Workload, settings: Settings) -> tuple[int, list[float]]:
    size, node = platform_size(settings)
    if not (size := size or settings[NODES] or workload.nodes):
        raise InputError(f"{workload.name}: --load needs the size of the machine; add --nodes N.")
    return size, node


def platform_size(settings: Settings) -> tuple[int | None, list[float]]:
    """Its nodes, and the cores, memory and GPUs of the mean one, with 0 for what is not given."""
    flags = settings[CORES_PER_NODE], settings[MEMORY_PER_NODE], settings[GPUS_PER_NODE]
    stated = [amount or 0 for amount in flags]
    if (platform := settings[PLATFORM]) is None:
        return None, stated
    if not isinstance(platform, Platform):
        from noctule.formats.machine_files import read_machine

        platform = read_machine(platform, settings[MASTER], settings[ROLES])
    kinds = Layout(platform).kinds
    if platform.network and {kind[:3] for kind in kinds} == {(1, inf, 0)}:
        return platform.size, stated  # SimGrid's default of one core describes no node
    totals = (sum(kind[:3][at] * kinds[kind].bit_count() for kind in kinds) for at in range(3))
    return platform.size, [total / platform.size for total in totals]


def _install(assembly: Assembly) -> None:
    """Warn of the settings whose meaning shifts with a selection."""
    settings = assembly.settings
    if (
        settings[LOAD]
        and (shared := traits_of(assembly) & Trait.SHARED)
        and not platform_size(settings)[1][0]
    ):
        cure = f"add {CORES_PER_NODE.flag} N or {PLATFORM.flag} FILE, with the cores of its nodes"
        refuse(assembly, f"{LOAD.flag} alone", shared, cure)
    if (load := settings[LOAD]) and settings.given(SPEED):
        assembly.warnings.append(
            f"{LOAD.flag} applies before {SPEED.flag}, so the machine is offered a load of "
            f"{load / settings[SPEED]:.3g}."
        )


FEATURE = Feature(
    "Reading, selecting and scaling the workload",
    (COLUMNS, SIZE_IN, STATES, *_SELECTING),
    install={Stage.USERS: _install},
    transform=transform,
)
