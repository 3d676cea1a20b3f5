"""Stochastic jobs: the users who resubmit, their strategies, and speculative backfilling."""

from noctule.features.requests import settings
from noctule.lazy import Late
from noctule.metrics.labels import Metric
from noctule.plugin.assembly import Stage
from noctule.plugin.feature import Feature
from noctule.plugin.traits import Trait

FEATURE = Feature(
    "Stochastic jobs",
    settings.ALL,
    install={Stage.REQUESTS: Late(f"{__name__}.setup", "install")},
    needs={
        settings.CHECKPOINTS: [settings.CHECKPOINT_COST],
        settings.CHECKPOINT_COST: [settings.RECOVERY_COST],
    },
    refuses={Trait.BY_NODE | Trait.JOINED | Trait.POOLS: [settings.BACKFILLING]},
    recipes={"stochastic": f"{__name__}.recipes:stochastic"},
    policies={"batches": Late(f"{__name__}.batches", "Batches")},
    section=Late(f"{__name__}.section", "add_section"),
    metrics={
        "mean_stretch": Metric("Mean stretch", "", "lower"),
        "outlasted_requests": Metric("Requests that jobs outlasted", "count"),
        "speculations": Metric("Speculative starts", "count"),
        "speculations_won": Metric("Speculative starts that succeeded", "count"),
    },
)
