"""The list of all features, and of all settings."""

from functools import cache
from importlib import import_module
from typing import Any

from noctule.plugin import basics
from noctule.plugin.assembly import Feature
from noctule.plugin.settings import Setting

_MODULES = (
    "features.resilience.checkpoint_settings",
    "features.energy.settings",
    "features.events.settings",
    "features.resilience.failure_settings",
    "features.feedback.settings",
    "features.harvest.settings",
    "features.io.settings",
    "batsim.settings",
    "features.requests.settings",
    "plugin.selection",
)


@cache
def features() -> list[Feature]:
    """In the order in which they are installed."""
    found = [import_module(f"noctule.{name}").FEATURE for name in _MODULES]
    return sorted(found, key=lambda feature: feature.stage)


@cache
def sections() -> dict[str, list[Setting[Any]]]:
    """Every setting, under its heading."""
    found: dict[str, list[Setting[Any]]] = {
        "Run": [
            basics.WORKLOAD,
            basics.PLATFORM,
            basics.NODES,
            basics.MASTER,
            basics.STORAGE,
            basics.SPEED,
            basics.SEED,
            basics.VALIDATE,
            basics.AGENTS,
        ],
        "Backend": [basics.BACKEND, basics.BATSIM, basics.TIMEOUT],
        "Policy": [
            basics.POLICY,
            basics.ORDER,
            basics.BACKFILL_ORDER,
            basics.STARVATION,
            basics.PREDICTOR,
            basics.PLACEMENT,
        ],
        "Metrics": [basics.WINDOW, basics.TRIM, basics.TAU],
    }
    for feature in features():
        found.setdefault(feature.title, []).extend(feature.settings)
    return found


@cache
def all_settings() -> dict[str, Setting[Any]]:
    every = [setting for section in sections().values() for setting in section]
    by_name = {setting.name: setting for setting in every}
    assert len(by_name) == len(every), "two features declare the same setting"
    return by_name
