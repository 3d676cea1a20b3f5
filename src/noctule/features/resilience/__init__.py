"""Failures, checkpoints and node stealing, and where they send node time."""

from noctule.features.resilience import settings
from noctule.lazy import Late
from noctule.metrics.labels import Metric
from noctule.plugin.assembly import Stage
from noctule.plugin.feature import Feature
from noctule.plugin.traits import Trait

FEATURE = Feature(
    "Failures and checkpoints",
    settings.ALL,
    install={
        Stage.FAILURES: Late(f"{__name__}.failure_setup", "install"),
        Stage.CHECKPOINTS: Late(f"{__name__}.checkpoint_setup", "install"),
    },
    needs={
        settings.FAILURES: [settings.FAILURE_SYSTEM, settings.CASCADES],
        settings.CASCADES: [settings.CASCADE_GAP],
        settings.CHECKPOINT: [
            settings.CHECKPOINT_COST,
            settings.CHECKPOINT_VOLUME,
            settings.ASSUMED_FAILURES,
        ],
    },
    refuses={
        Trait.BY_NODE | Trait.JOINED | Trait.POOLS: [settings.STEALING],
        Trait.SHARED: [settings.CHECKPOINT_VOLUME],
    },
    tables={"failures": ("time", "node")},
    section=Late(f"{__name__}.section", "add_section"),
    tracks=Late(f"{__name__}.tracks", "tracks"),
    metrics={
        "failures": Metric("Node failures", "count"),
        "job_failures": Metric("Failures that struck a job", "count"),
        "checkpoints": Metric("Checkpoints", "count"),
        "thefts": Metric("Victims of node stealing", "count"),
        "useful_share": Metric("Node time in work that was kept", "share", "higher"),
        "checkpoint_share": Metric("Node time in checkpoints", "share"),
        "recovery_share": Metric("Node time in recoveries", "share"),
        "failure_loss_share": Metric("Node time lost to failures", "share", "lower"),
        "stealing_loss_share": Metric("Node time lost to stealing", "share"),
        "other_loss_share": Metric("Node time lost to other kills", "share"),
        "idle_share": Metric("Node time idle", "share"),
        "down_share": Metric("Node time down", "share"),
    },
)
