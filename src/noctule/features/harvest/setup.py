"""Assembling the harvester, its sensor and its accounts."""

from collections.abc import Callable
from dataclasses import replace
from math import inf

from noctule.core.cluster import Cluster
from noctule.execution.io_jobs import Programs
from noctule.execution.runner import Runner
from noctule.features.harvest import settings as harvest
from noctule.features.harvest.accounts import HarvestAccounts
from noctule.features.harvest.cautions import instability, out_of_reach
from noctule.features.harvest.controllers import fixed_reference, make_controller, write_delay
from noctule.features.harvest.harvester import Bag, Harvester, Loop
from noctule.features.harvest.sensor import DynamicReference, OutsideLoad, Sensor
from noctule.model.errors import InputError
from noctule.model.hosts import alike
from noctule.model.storage import Storage
from noctule.model.units import YEAR, format_duration
from noctule.plugin import basics
from noctule.plugin.assembly import Assembly, Stage
from noctule.plugin.runner import runner_of
from noctule.plugin.settings import Settings
from noctule.theory.control.plant import Plant, load_per_byte

MAX_PERIODS = 10_000_000
MAX_SPAN = 10 * YEAR


def install(assembly: Assembly) -> None:
    settings = assembly.settings
    if not settings.given(harvest.HARVEST):
        return
    period, until = settings[harvest.PERIOD], settings[harvest.UNTIL] or inf
    bag = Bag(
        settings[harvest.BAG] or inf,
        settings[harvest.TASK] / settings[basics.SPEED],
        settings[harvest.WRITE],
        settings[harvest.JITTER],
    )
    _check_length(assembly, bag, period, until)
    assembly.needs_dynamic_jobs(harvest.HARVEST)
    runner = assembly.find(Runner)
    if bag.volume or settings.named("io"):
        runner = runner_of(assembly, harvest.HARVEST, transfers=bag.volume > 0)
    pfs = runner.pfs if runner else None

    plant = None
    if pfs and bag.volume:
        plant = Plant(
            settings[harvest.PLANT] or bag.volume * per_byte(settings, pfs.storage), period
        )
    controller = make_controller(settings, plant)
    if plant:
        delayed = replace(plant, delay=write_delay(bag.seconds, period))
        assembly.warnings += instability(controller, delayed)
        assembly.warnings += out_of_reach(settings, plant, bag.seconds, assembly.platform.size)
    outside = OutsideLoad(*settings[harvest.OUTSIDE] or ())
    horizon = settings[harvest.HORIZON]
    if horizon is None:
        horizon = bag.seconds + (pfs.storage.seconds_alone(1, 0.0, bag.volume) if pfs else 0.0)
    harvester = Harvester(
        bag,
        Loop(controller, _reference(assembly, runner), period, horizon, until),
        Sensor(settings[harvest.THREADS], pfs, outside),
        HarvestAccounts(basics.measured_window(settings, assembly.workload.jobs)),
        seed=assembly.stream("harvest"),
        trace=settings[harvest.TRACE],
        spares_tasks=_nodes_are_interchangeable(assembly),
    )
    assembly.add(Stage.HARVEST, harvester)


def per_byte(settings: Settings, storage: Storage) -> float:
    """The steady load for each byte a period, as the bandwidths have it."""
    total, node = storage.write
    return load_per_byte(total, settings[harvest.PERIOD], settings[harvest.THREADS], node)


def _reference(assembly: Assembly, runner: Runner | None) -> Callable[[Cluster], float]:
    settings = assembly.settings
    if (load := fixed_reference(settings)) is not None:
        return lambda cluster: load
    if not (runner and runner.pfs and (programs := assembly.find(Programs))):
        raise InputError(
            f"{harvest.REFERENCE.flag} dynamic follows the I/O of normal jobs, and this run shares "
            f"no file system; add --io, or give a {harvest.WRITE.flag} above 0."
        )
    storage, gain, volume = runner.pfs.storage, settings[harvest.PLANT], settings[harvest.WRITE]
    rates = {
        key: (job.totals.read + job.totals.written) / length
        for key, job in programs.jobs.items()
        if (length := job.length(storage))
    }
    factor = (gain / volume if gain else per_byte(settings, storage)) * settings[harvest.PERIOD]
    reference = DynamicReference(runner, rates, factor, settings[harvest.THREADS])
    return assembly.add(Stage.ACCOUNTING, reference)


def _nodes_are_interchangeable(assembly: Assembly) -> bool:
    """Whether a job fares the same on any nodes, so that it can be steered around the tasks."""
    return (
        assembly.policy.placement is None
        and len([*alike(assembly.platform.hosts)]) == 1
        and not assembly.computing()
        and not assembly.has(Stage.FAILURES)
        and not assembly.has(Stage.CHECKPOINTS)
    )


def _check_length(assembly: Assembly, bag: Bag, period: float, until: float) -> None:
    jobs = assembly.workload.jobs
    span = max(jobs[-1].submit if jobs else 0.0, bag.seconds)
    if until < inf:
        span = until
    elif bag.tasks < inf:
        span = max(span, bag.tasks * bag.seconds / assembly.platform.size)
    if span > min(MAX_SPAN, MAX_PERIODS * period):
        raise InputError(
            f"harvesting for {format_duration(span)} in periods of {format_duration(period)} is "
            f"past the limit of {MAX_PERIODS:,} periods or 10 years; give a longer "
            f"{harvest.PERIOD.flag}, or an earlier {harvest.UNTIL.flag}."
        )
