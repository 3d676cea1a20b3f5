"""`advise_controller`: identify the plant, tune a controller for it, and predict its response."""

from collections.abc import Callable
from copy import deepcopy
from dataclasses import dataclass, replace
from itertools import pairwise, product
from pathlib import Path
from statistics import median
from typing import Any

from noctule.features.harvest import settings as harvest
from noctule.features.harvest.cautions import instability
from noctule.features.harvest.controllers import (
    OF_THE_LOAD,
    fixed_reference,
    make_controller,
    write_delay,
)
from noctule.features.harvest.load_measures import Measures, read_load_measures
from noctule.features.io import settings as io
from noctule.model.choices import suggestion
from noctule.model.errors import InputError
from noctule.model.workload import Workload
from noctule.plugin import basics
from noctule.plugin.settings import Setting, Settings, flag_of
from noctule.simulation.simulation import simulate
from noctule.theory.control import Fit, Gains, Plant, Response, fit_log, fit_steady, respond
from noctule.theory.control.plant import MEMORY

PUBLISHED: dict[str, Any] = {"nodes": 100, "pfs_bandwidth": "149MB/s"}
"""The machine to identify where none is given. This bandwidth gives it the published gain."""
STEP_TASKS = (1, 10, 20, 30, 40, 50)
STEP_SIZES = (0.25, 0.5, 0.75, 1.0)
"""Shares of what a task writes."""
MAX_STEP_TASKS = 1_000_000
_PUBLISHED_CAPACITY = 44.7
"""Tasks a period that saturate the published server."""
_MEASURED_PERIODS = 40
_STEPS = 100
"""Of the predicted response."""

_OF_THE_MACHINE: tuple[Setting[Any], ...] = (
    *(basics.PLATFORM, basics.NODES, basics.MASTER, basics.ROLES, basics.SEED),
    *(io.PFS_BANDWIDTH, io.NODE_BANDWIDTH, harvest.JITTER),
)
_OF_THE_PLANT: tuple[Setting[Any], ...] = (
    *(harvest.TASK, harvest.WRITE, harvest.PERIOD, harvest.THREADS),
)
_OF_THE_LOOP: tuple[Setting[Any], ...] = (
    *(harvest.HARVEST, harvest.REFERENCE, harvest.SETTLING),
    *(harvest.OVERSHOOT, harvest.POLE, harvest.GAINS, harvest.DEAD_BAND),
)
FOR_ADVICE = {s.name: s for s in (*_OF_THE_MACHINE, *_OF_THE_PLANT, *_OF_THE_LOOP)}


@dataclass(frozen=True)
class ControllerAdvice:
    """A plant and a controller for it.

    Attributes:
        source: What the plant was identified from, in words.
        gains: None for a user's controller. For the model-free one, those of the PI that it equals.
        response: On the published model, which has no delay.
        delayed: On the same with the plant's delay.
    """

    source: str
    measures: Measures
    fit: Fit
    plant: Plant
    reference: float
    gains: Gains | None
    response: Response
    delayed: Response
    warnings: list[str]


def advise_controller(
    measures: str | Path | None = None,
    *,
    progress: Callable[[int, int], object] | None = None,
    **given: Any,
) -> ControllerAdvice:
    """Tune a controller from a table of measures, or else from step runs in the simulator.

    `given` holds settings of a run: those of the machine, of the tasks and of the tuning.
    """
    given = {"harvest": "pi"} | {name: value for name, value in given.items() if value is not None}
    for name in given:
        if name not in FOR_ADVICE:
            flags = map(flag_of, FOR_ADVICE)
            near = suggestion(flag_of(name), flags)
            if f"harvest_{name}" in FOR_ADVICE:
                near = f" Did you mean {flag_of(f'harvest_{name}')}?"
            raise InputError(f"{flag_of(name)} is no setting of a controller or its plant.{near}")
    settings = Settings(FOR_ADVICE.values(), given)
    period, reference = settings[harvest.PERIOD], _check_question(settings)
    if measures is None:
        source, found, nodes = _step_runs(given, settings, progress)
        fit = _fitted("the step runs", found, settings, settings[harvest.WRITE])
    else:
        if idle := next((s for s in _OF_THE_MACHINE if s.name in given), None):
            raise InputError(f"{idle.flag} is for step runs, which {measures} replaces; drop one.")
        source, nodes = str(measures), None
        found = _as_read(source, read_load_measures(measures), settings, "harvest_period" in given)
        size = settings[harvest.WRITE] if harvest.WRITE.name in given else None
        fit = _fitted(source, found, settings, size)

    late = settings[harvest.TASK] if fit.delay is None or "harvest_task" in given else fit.delay
    plant = Plant(fit.gain, period, write_delay(late, period))
    controller = make_controller(settings, plant)
    warnings = [f"Left out {count:,} rows {why}." for why, count in found.left_out.items()]
    warnings += instability(controller, plant)
    warnings += _doubts(fit, found, reference)
    limit = float(nodes or harvest.MAX_TASKS)
    response, delayed = (
        respond(deepcopy(controller), replace(plant, delay=d), reference, steps=_STEPS, limit=limit)
        for d in (0, plant.delay)
    )
    gains = getattr(controller, "gains", None)
    gains = gains if isinstance(gains, Gains) else None
    return ControllerAdvice(
        source, found, fit, plant, reference, gains, response, delayed, warnings
    )


def _check_question(settings: Settings) -> float:
    """Refuse what can be refused before any run, and give the reference."""
    choice = settings[harvest.HARVEST]
    built_in = choice is None or isinstance(choice, float) or choice in [*harvest.CONTROLLERS]
    if built_in and choice not in OF_THE_LOAD:
        raise InputError(
            f"{harvest.HARVEST.flag}: the advice is for a controller of the load; choose one of "
            f"{', '.join(OF_THE_LOAD)}, or a file."
        )
    if not settings[harvest.WRITE]:
        raise InputError(
            f"{harvest.WRITE.flag}: tasks that write nothing cause no load to control."
        )
    if (reference := fixed_reference(settings)) is None:
        raise InputError(f"{harvest.REFERENCE.flag}: a response is predicted for a fixed one.")
    make_controller(settings, Plant(1.0, settings[harvest.PERIOD]))
    return reference


def _step_runs(
    given: dict[str, Any], settings: Settings, progress: Callable[[int, int], object] | None
) -> tuple[str, Measures, int]:
    """Hold each number of tasks for each size, scaled from the published ones to this machine."""
    shared: dict[str, Any] = {
        s.name: given[s.name] for s in (*_OF_THE_MACHINE, *_OF_THE_PLANT) if s.name in given
    }
    shared = (
        ({} if "platform" in given else PUBLISHED) | shared | {"harvest_trace": 0, "io_trace": 0}
    )
    period, seconds, volume = (settings[s] for s in (harvest.PERIOD, harvest.TASK, harvest.WRITE))

    def hold(tasks: float, size: float, start: float, end: float) -> dict[str, Any]:
        own: dict[str, Any] = {
            "harvest": tasks,
            "harvest_write": size,
            "harvest_until": end,
            "window": (start, end),
        }
        return simulate(Workload([], name="steps"), **shared | own).summary

    machine = hold(0, volume, 0.0, period)
    nodes, bandwidth = machine["nodes"], machine["io_bandwidth"]
    writing = max(period, volume / (settings[io.NODE_BANDWIDTH] or bandwidth))
    scale = min(
        bandwidth * period / volume / _PUBLISHED_CAPACITY,
        nodes * period / (seconds + writing) / STEP_TASKS[-1],
    )
    start = 5 * MEMORY + 2 * (seconds + writing)
    end = start + _MEASURED_PERIODS * max(period, MEMORY / 2, period / (scale * STEP_TASKS[1]))
    total = sum(STEP_TASKS) * scale * len(STEP_SIZES) * end / period
    if max(total, 24 * end / min(period, 5.0)) > MAX_STEP_TASKS:
        raise InputError(
            f"the step runs would take over {MAX_STEP_TASKS:,} tasks or samples; identify a part "
            "of the machine with fewer --nodes, shorter tasks, or give a table of measures."
        )
    steps = [(u * scale, share * volume) for share, u in product(STEP_SIZES, STEP_TASKS)]
    loads = []
    for tasks, size in steps:
        loads.append(hold(tasks, size, start, end)["server_load_mean"])
        if progress:
            progress(len(loads), len(steps))
    source = (
        f"{len(steps)} step runs on {nodes:,} nodes and a server of {bandwidth / 1e6:,.6g} MB/s"
    )
    found = Measures([u for u, _ in steps], loads, [f for _, f in steps])
    return source, found, nodes


def _as_read(name: str, found: Measures, settings: Settings, period_is_given: bool) -> Measures:
    """Check the measures against the settings. Rows that lie far apart are steady loads."""
    period, top = settings[harvest.PERIOD], settings[harvest.THREADS]
    if max(found.loads) > 1.25 * top:
        raise InputError(
            f"{name}: has a load of {max(found.loads):g}, which a server of {top} threads cannot "
            f"reach; give yours with {harvest.THREADS.flag}."
        )
    if found.times is None or len(found.times) < 2:
        return found._replace(times=None)
    spacing = median(later - time for time, later in pairwise(found.times))
    if spacing >= max(5 * MEMORY, 2 * period):
        return found._replace(times=None)
    if abs(spacing / period - 1) > 0.1 and not period_is_given:
        raise InputError(
            f"{name}: its rows are {spacing:g} s apart, and its tasks must count a whole control "
            f"period; give that period with {harvest.PERIOD.flag}."
        )
    return found


def _fitted(name: str, found: Measures, settings: Settings, size: float | None) -> Fit:
    tasks, loads, sizes, times, _ = found
    top, period = settings[harvest.THREADS], settings[harvest.PERIOD]
    try:
        if times is None:
            return fit_steady(tasks, loads, sizes, size=size, top=top)
        return fit_log(times, tasks, loads, sizes, size=size, top=top, period=period)
    except ValueError as error:
        raise InputError(f"{name}: {error}.") from None


def _doubts(fit: Fit, found: Measures, reference: float) -> list[str]:
    doubts = []
    if fit.error is None:
        doubts.append("The fit has no measure to spare, so nothing tells how good it is.")
    elif fit.error > 0.15 * fit.gain or fit.r_squared < 0.85:
        doubts.append(
            f"The fit is loose (R squared {fit.r_squared:.2f}), so the gain may be far off. "
            "Measure longer steps, with no controller and on a quiet server."
        )
    if max(found.loads) < reference:
        doubts.append(
            f"No measure reaches the reference of {reference:g} (the highest is "
            f"{max(found.loads):.2g}), so the gain there is extrapolated."
        )
    if found.sizes and fit.size and not min(found.sizes) <= fit.size <= max(found.sizes):
        doubts.append(f"{fit.size / 1e6:g} MB lies outside the measured sizes.")
    return doubts
