"""A setting that some runs of a campaign can use is left out of the others, and not refused."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import replace
from typing import Any

from noctule.campaign.grid import Point
from noctule.model.errors import NoEffectError
from noctule.plugin.basics import PLACEMENT, PREDICTOR
from noctule.plugin.settings import Settings
from noctule.simulation.catalogue import all_settings

_PLAIN = {PLACEMENT.name: "lowest", PREDICTOR.name: "limit"}
"""Values that only spell out what happens without the setting."""


def without_unused_settings(
    points: Sequence[Point],
    checks: Sequence[Callable[[Mapping[str, Any]], object]],
    naming_errors: Callable[[Point], AbstractContextManager[None]],
) -> list[Point]:
    """The points, each without the settings that a check finds to have no effect on it.

    Every point passes one check before any meets the next, so the quick ones go first.
    """
    kept, unused = list(points), dict[tuple[str, Any], tuple[Point, NoEffectError]]()
    for check in checks:
        for at, point in enumerate(kept):
            with naming_errors(point):
                while error := _refusal(check, kept[at].settings):
                    settings = {k: v for k, v in kept[at].settings.items() if k not in error.names}
                    if len(settings) == len(kept[at].settings):
                        raise error
                    kept[at] = replace(point, settings=settings)
                    for name in (name for name in error.names if name not in point.drawn):
                        unused.setdefault(_written(point, name), (point, error))
        for key, (point, error) in unused.items():
            if not any(_uses(other, key[0]) for other in kept if _written(other, key[0]) == key):
                with naming_errors(point):
                    raise _about(key[0], error)
    return kept


def _refusal(
    check: Callable[[Mapping[str, Any]], object], settings: Mapping[str, Any]
) -> NoEffectError | None:
    try:
        check(settings)
    except NoEffectError as error:
        return error.with_traceback(None)  # which would hold a whole workload
    return None


def _written(point: Point, name: str) -> tuple[str, Any]:
    """One line of the campaign: an axis as a whole, or one value in `[run]` or in a case."""
    return name, point.fixed.get(name)


def _uses(point: Point, name: str) -> bool:
    setting = all_settings()[name]
    checked = Settings([setting], point.settings)
    return checked.given(setting) and str(checked[setting]).lower() != _PLAIN.get(name)


def _about(name: str, error: NoEffectError) -> NoEffectError:
    """The error names only the first of its settings."""
    first, flag = (all_settings()[each].flag for each in (error.names[0], name))
    return NoEffectError(str(error).replace(first, flag, 1), name)
