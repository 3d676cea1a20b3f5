"""Jobs whose size is chosen when they start, or changes while they run."""

from collections.abc import Mapping
from operator import attrgetter

from noctule.lazy import Late
from noctule.metrics.labels import Metric
from noctule.plugin.assembly import Assembly, Stage
from noctule.plugin.feature import Feature
from noctule.plugin.settings import Setting, count, duration, one_of, or_off, share_or_percent

COLUMNS = {"minnodes": "min_nodes", "maxnodes": "max_nodes", "parallelshare": "parallel_share"}


def column_of(field: str) -> str | None:
    """Our name for a job's field, whatever its letter case and its spaces."""
    return COLUMNS.get("".join(filter(str.isalnum, str(field).lower())))


def _has_columns(assembly: Assembly) -> bool:
    extras = filter(None, map(attrgetter("extra"), assembly.workload.detailed))
    return any(map(column_of, set[str]().union(*extras)))


def _rules() -> Mapping[str, object]:
    from noctule.features.elastic.rules import RULES

    return RULES


def _models() -> Mapping[str, object]:
    from noctule.features.elastic.speedup import MODELS

    return MODELS


# fmt: off
ELASTIC: Setting[str | None] = Setting(
    "elastic", or_off(one_of("rule for sizes", _rules)), None,
    "Who chooses sizes, beside the policy: moldable, min, average or pref.", "RULE", _rules)
MALLEABLE = Setting(
    "malleable", share_or_percent, 0.0,
    "The share of the jobs whose size may change as they run.", "SHARE")
MOLDABLE = Setting(
    "moldable", share_or_percent, 0.0,
    "The share of the jobs whose size is chosen at their start.", "SHARE")
SIZE_RANGE = Setting(
    "size_range", count, 4, "Those jobs take from 1/N to N times their recorded size.", "N")
SPEEDUP = Setting(
    "speedup", str, "amdahl:0.95", "The speed-up of jobs that state no parallel_share.", "MODEL",
    _models)
RESIZE_COST = Setting(
    "resize_cost", duration, 0.0, "The time without progress after each resize.", "DURATION")
RESIZE_INTERVAL = Setting(
    "resize_interval", duration, 0.0,
    "The time between a job's scheduling points, at which alone it is resized.", "DURATION")
# fmt: on

_METRICS = {
    "moldable_jobs": Metric("Moldable jobs", "count"),
    "malleable_jobs": Metric("Malleable jobs", "count"),
    "resizes": Metric("Resizes", "count"),
}

FEATURE = Feature(
    "Jobs of changing size",
    [ELASTIC, MALLEABLE, MOLDABLE, SIZE_RANGE, SPEEDUP, RESIZE_COST, RESIZE_INTERVAL],
    install={Stage.SIZES: Late(f"{__name__}.setup", "install")},
    wanted=_has_columns,
    metrics=_METRICS,
    windowless=list(_METRICS),
    recipes={"malleable": f"{__name__}.recipe:malleable"},
)
