"""The runs of a campaign, checked and named before any of them starts."""

import json
import shutil
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import chdir, contextmanager, nullcontext
from copy import deepcopy
from dataclasses import dataclass, replace
from functools import cache
from os.path import abspath, dirname
from pathlib import Path
from typing import Any

from noctule.campaign.grid import Point, check_size, describe
from noctule.campaign.identity import Identities
from noctule.campaign.paths import anchored, bare_files, named_files
from noctule.campaign.task import error_line
from noctule.campaign.unused_settings import without_unused_settings
from noctule.campaign.windows import CHOOSES_JOBS, SHORT, WINDOW, Cut, cut_of, run_alone
from noctule.metrics.labels import Metric
from noctule.metrics.own import described
from noctule.model.errors import InputError, NoEffectError
from noctule.model.platform import Platform
from noctule.model.workload import Workload
from noctule.plugin import basics
from noctule.plugin.settings import Settings
from noctule.simulation.catalogue import all_settings
from noctule.simulation.garbage import rare_collections
from noctule.simulation.manifest import batsim_build
from noctule.simulation.preparation import prepare
from noctule.simulation.request import Request, make_request
from noctule.simulation.sources import own_modules, search_path


@dataclass(frozen=True)
class PlannedRun:
    name: str
    point: Point
    """Its settings have absolute paths."""
    inputs: dict[str, str | None]
    cut: Cut | None
    """The windows to measure, if it is a continuous replay."""
    folder: str | None
    """Where it works, if not in the working folder."""
    places: list[str]
    """Every folder from which it may find a file, the one where it works first."""


class Planner:
    """Checks every run's settings, and reads every run's inputs.

    Reading a log costs a good part of a run, so runs that differ only in their seed, their window,
    their queue order or their policy's arguments share one reading.
    """

    def __init__(self, base: Path, split: float | None, separate: bool, warm_up: float) -> None:
        self._base, self._split, self._separate, self._warm_up = base, split, separate, warm_up
        self._identities = Identities()
        self._batsim_build = cache(batsim_build)
        self._search_path = search_path()
        self._checked: dict[tuple[object, str], NoEffectError | None] = {}
        self._inputs: dict[str, list[Path]] = {}  # also those that named files lead to
        self._cuts: dict[str, Cut] = {}
        self.own_metrics: dict[str, Metric] = {}

    def plan(self, points: Sequence[Point]) -> list[PlannedRun]:
        anchored_points = []
        for point in points:
            with _naming_errors(point):
                point = replace(point, settings=anchored(point.settings, self._base))
            anchored_points.append(point)
        checks = self._check_settings, self._check_inputs
        anchored_points = without_unused_settings(anchored_points, checks, _naming_errors)
        planned = []
        for point, cut in list(self._in_windows(anchored_points)):
            measured = {"split": cut.length} if cut else {}
            with _naming_errors(point):
                folder, bare = bare_files(point.settings, self._base)
                name, inputs = self._identities.of_run(
                    point.settings | self._simulator(point.settings) | measured,
                    [*self._inputs[_files_key(point.settings)], *bare],
                )
            homes = dict.fromkeys([str(self._base), *map(dirname, inputs), *self._search_path])
            works_in, places = str(folder) if bare else None, [str(folder), *homes]
            planned.append(PlannedRun(name, point, inputs, cut, works_in, places))
        return planned

    def _check_settings(self, settings: Mapping[str, Any]) -> None:
        Settings([basics.SEED], settings)
        self._once(self._build_policy, settings, _key(settings, set(settings) - {"seed"}))

    def _build_policy(self, settings: Mapping[str, Any]) -> None:
        with self._as_in_a_run(settings):
            (request := _request(settings)).claim(
                ("since", "until", "window") if self._split else ()
            )
        functions = request.settings[basics.OWN_METRICS]
        for name, about in described(functions or ()).items():
            if self.own_metrics.setdefault(name, about) != about:
                raise InputError(f"two runs describe the metric {name} differently; rename one.")

    def _once(
        self, check: Callable[[Mapping[str, Any]], object], settings: Mapping[str, Any], key: str
    ) -> None:
        if (check, key) not in self._checked:
            try:
                check(settings)
                self._checked[check, key] = None
            except NoEffectError as error:
                self._checked[check, key] = error
        if refusal := self._checked[check, key]:
            raise refusal

    @contextmanager
    def _as_in_a_run(self, settings: Mapping[str, Any]) -> Iterator[None]:
        folder, bare = bare_files(settings, self._base)
        with chdir(folder) if bare else nullcontext(), own_modules():
            yield

    def _simulator(self, settings: Mapping[str, Any]) -> dict[str, str]:
        """Another build of Batsim makes another run."""
        checked = Settings((basics.BACKEND, basics.BATSIM), settings)
        if checked[basics.BACKEND] != "batsim":
            return {}
        return {"batsim build": self._batsim_build(checked[basics.BATSIM])}

    def _check_inputs(self, settings: Mapping[str, Any]) -> None:
        self._once(self._prepare, settings, self._reading(settings) + _files_key(settings))

    def _prepare(self, settings: Mapping[str, Any]) -> None:
        with self._as_in_a_run(settings), rare_collections():
            assembly = prepare(_request(settings))[0]
            self._inputs[_files_key(settings)] = [Path(abspath(path)) for path in assembly.inputs]

    def _reading(self, settings: Mapping[str, Any]) -> str:
        shared = {"seed", "starvation", "backfill_order"}
        if "predictor" not in settings:  # whether that has an effect depends on the order
            shared.add("order")
        return _key(settings, all_settings().keys() - shared)

    def _in_windows(self, points: Sequence[Point]) -> Iterator[tuple[Point, Cut | None]]:
        """The runs to make, each with the windows to measure in it."""
        for point in points:
            if not self._split:
                yield point, None
                continue
            with _naming_errors(point):
                cut = self._cut(point.settings, self._split)
            check_size({"runs": len(points), "windows": len(cut.windows)})
            if not self._separate:
                columns = dict.fromkeys((WINDOW, "since", "until"))
                fixed = {k: v for k, v in (columns | point.fixed).items() if k not in point.swept}
                yield Point(point.settings, point.swept, fixed | {SHORT: False}), cut
                continue
            for window in cut.windows:
                swept = point.swept | {WINDOW: window.number}
                period = {"since": window.since, "until": window.until, SHORT: window.short}
                labels = {name: label for name, label in period.items() if name not in swept}
                settings = point.settings | run_alone(cut, window, self._warm_up)
                yield Point(settings, swept, point.fixed | labels), None

    def _cut(self, settings: Mapping[str, Any], length: float) -> Cut:
        if self._warm_up and (clash := [n for n in ("window", "trim", "load") if settings.get(n)]):
            raise InputError(
                f"warm_up and {clash[0]} both decide which jobs are measured; keep one."
            )
        source = settings.get("workload")
        is_log = isinstance(source, str | Path) and not str(source).lower().endswith(".toml")
        key = _key(settings, CHOOSES_JOBS if is_log else (*CHOOSES_JOBS, "seed"))
        if key not in self._cuts:
            self._cuts[key] = cut_of(settings, length)
        return self._cuts[key]


def _request(settings: Mapping[str, Any]) -> Request:
    for name in ("policy", "seed", "nodes", "order"):
        if isinstance(settings.get(name), list):
            raise InputError(f"{name} takes one value; to try several, move it to the grid.")
    given = {  # a check must leave no trace on a policy that was given as an object
        name: value if isinstance(value, Workload | Platform) else deepcopy(value)
        for name, value in settings.items()
    }
    request = make_request(given)
    program = request.settings[basics.BATSIM] or "batsim"
    if request.settings[basics.BACKEND] == "batsim" and not shutil.which(program):
        raise InputError(
            f"there is no program {program}; put Batsim on PATH, or name it as batsim."
        )
    return request


def _files_key(settings: Mapping[str, Any]) -> str:
    named = [n for n, value in settings.items() if n == "workload" or named_files(value)]
    return _key(settings, set(named) - {"policy"})


def _key(settings: Mapping[str, Any], names: Collection[str]) -> str:
    chosen = [(name, value) for name, value in settings.items() if name in names]
    return json.dumps(chosen, default=lambda v: str(v) if isinstance(v, Path) else id(v))


@contextmanager
def _naming_errors(point: Point) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # a policy's constructor may raise anything
        where = f"with {describe(point.swept)}: " if point.swept else ""
        message = str(error) if isinstance(error, InputError) else error_line(error)
        if "takes no such argument" in message:
            message += " (A setting that only some runs take belongs in a case.)" * (
                "policy" in point.swept and "Did you mean" not in message
            )
        raise InputError(where + message) from error
