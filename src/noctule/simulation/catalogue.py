"""The list of all features, and of all settings."""

from functools import cache
from importlib import import_module
from os.path import isdir
from pathlib import Path
from typing import Any

from noctule.model.choices import choose, describe
from noctule.plugin import basics
from noctule.plugin.assembly import Stage
from noctule.plugin.feature import Feature
from noctule.plugin.settings import Setting

FEATURES = (
    "features.elastic",
    "features.energy",
    "features.carbon",
    "features.events",
    "features.feedback",
    "features.harvest",
    "features.holds",
    "features.io",
    "features.lookahead",
    "features.pools",
    "features.requests",
    "features.resilience",
    "features.slurm",
    "features.workflows",
    "plugin.selection",
    "batsim.settings",
)
"""Each has a `FEATURE`. This is the order of the report's sections, and that within a stage."""


@cache
def features() -> list[Feature]:
    return [import_module(f"noctule.{name}").FEATURE for name in FEATURES]


def features_by_stage() -> list[Feature]:
    """The order in which they transform a workload, and that of their flags."""
    return sorted(features(), key=lambda feature: min(feature.install, default=Stage.OBSERVERS))


@cache
def sections() -> dict[str, list[Setting[Any]]]:
    """Every setting, under its heading."""
    found: dict[str, list[Setting[Any]]] = {
        "Run": [
            basics.WORKLOAD,
            basics.PLATFORM,
            basics.NODES,
            basics.MEMORY_PER_NODE,
            basics.GPUS_PER_NODE,
            basics.MASTER,
            basics.ROLES,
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
        "Metrics": [basics.WINDOW, basics.TRIM, basics.TAU, basics.OWN_METRICS],
    }
    for feature in features_by_stage():
        found.setdefault(feature.title, []).extend(feature.settings)
    return found


@cache
def all_settings() -> dict[str, Setting[Any]]:
    every = [setting for section in sections().values() for setting in section]
    by_name = {setting.name: setting for setting in every}
    assert len(by_name) == len(every), "two features declare the same setting"
    return by_name


def with_folder_opened(given: dict[str, Any], base: Path = Path()) -> dict[str, Any]:
    """A folder that a feature knows becomes the settings that it stands for, under those given."""
    source = given.get(basics.WORKLOAD.name)
    if isinstance(source, str | Path) and source and isdir(folder := base / source):
        for feature in features():
            if feature.folder and (implied := feature.folder(folder.absolute(), given)):
                others = {name: v for name, v in given.items() if name != basics.WORKLOAD.name}
                return {name: v for name, v in implied.items() if v is not None} | others
    return given


def list_choices(setting: str) -> dict[str, str]:
    """The names that a setting takes, each with one line about it."""
    tables = {s.flag[2:]: s.choices for s in all_settings().values() if s.choices}
    table = choose("setting with choices", setting, tables)()
    return {name: describe(entry) for name, entry in table.items()}
