"""A twin of Slurm: its schedulers, priorities and limits, from a site's own files."""

from noctule.features.slurm.settings import SETTINGS
from noctule.lazy import Late
from noctule.metrics.labels import Metric
from noctule.plugin.assembly import Stage
from noctule.plugin.feature import Feature

_WAITS = ("mean_wait", "p95_wait", "recorded_mean_wait", "recorded_p95_wait")
_METRICS = {
    f"{figure}_by_{group}": Metric(f"{label}, {group}", "s", "lower")
    for group in ("partition", "account", "size")
    for figure, label in (("mean_wait", "Mean wait"), ("p95_wait", "95th percentile of wait"))
} | {
    "recorded_mean_wait": Metric("Mean wait in the log", "s"),
    "recorded_p95_wait": Metric("95th percentile of wait in the log", "s"),
    "rejected_by_limit": Metric("Rejected by the limit", "count"),
}

FEATURE = Feature(
    "Slurm",
    SETTINGS,
    install={Stage.USERS: Late(f"{__name__}.setup", "install")},
    transform=Late(f"{__name__}.jobs", "as_submitted"),
    policies={"slurm": Late(f"{__name__}.policy", "Slurm")},
    folder=Late(f"{__name__}.folder", "settings_of"),
    machine=Late(f"{__name__}.machine", "machine_of"),
    section=Late(f"{__name__}.section", "add_section"),
    tables={"slurm_waits": ("jobs", "rejected", *_WAITS)},
    metrics=_METRICS,
    windowless=list(_METRICS),
)
