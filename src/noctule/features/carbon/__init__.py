"""What a run emits and costs, and the rules that put off non-urgent jobs to lower either.

`series_files` reads the series, `placing` dates them and `accounts` integrates them. `deferral`
holds jobs by the published `rules`, and `planned` by our own.
"""

from operator import attrgetter

from noctule.features.carbon import settings
from noctule.lazy import Late
from noctule.metrics.labels import Metric
from noctule.plugin.assembly import Assembly, Stage
from noctule.plugin.feature import Feature
from noctule.plugin.traits import Trait


def _has_deadlines(assembly: Assembly) -> bool:
    extras = filter(None, map(attrgetter("extra"), assembly.workload.detailed))
    return any(settings.DUE in extra for extra in extras)


_OF_DEFERRAL = {
    "non_urgent_jobs": Metric("Non-urgent jobs", "count"),
    "deferred_jobs": Metric("Jobs that were put off", "count"),
    "mean_deferral": Metric("Mean time that non-urgent jobs were held", "s"),
    "mean_urgent_wait": Metric("Mean wait of urgent jobs", "s", "lower"),
    "missed_deadlines": Metric("Missed deadlines", "count", "lower"),
    "pauses": Metric("Pauses", "count"),
}

FEATURE = Feature(
    "Carbon and prices",
    settings.ALL,
    install={Stage.ACCOUNTING: Late(f"{__name__}.setup", "install")},
    needs={
        settings.CARBON: [settings.CARBON_COLUMN],
        settings.PRICE: [settings.PRICE_COLUMN],
        settings.SLACK: [settings.SLACK_SHARE],
        settings.DEFER: [settings.DEFER_FOR],
    },
    refuses={Trait.JOINED: [settings.DEFER]},
    wanted=_has_deadlines,
    tables={"carbon": ("time", "grams_per_kwh"), "price": ("time", "price_per_mwh")},
    section=Late(f"{__name__}.section", "add_section"),
    tracks=Late(f"{__name__}.tracks", "tracks"),
    metrics={
        "carbon_grams": Metric("Emissions (gCO2e)", "", "lower"),
        "work_carbon_grams": Metric("Emissions of the work (gCO2e)", "", "lower"),
        "carbon_intensity": Metric("Intensity of the energy (g/kWh)", "", "lower"),
        "work_carbon_intensity": Metric("Intensity of the work (g/kWh)", "", "lower"),
        "energy_cost": Metric("Cost of the energy", "", "lower"),
        "work_energy_cost": Metric("Cost of the work's energy", "", "lower"),
        "energy_price": Metric("Mean price of a MWh", "", "lower"),
        "work_energy_price": Metric("Mean price of the work's MWh", "", "lower"),
        **_OF_DEFERRAL,
    },
    windowless=list(_OF_DEFERRAL),
)
