"""Energy in a run: the account, frequencies, idle shutdown, the power cap and variable capacity.

`hardware` says what nodes can draw and `nodes` follows what they do draw. `launcher` gives each
attempt its frequency and wakes its nodes, as `plan` has foreseen. Each other module is one agent.
"""

from noctule.features.energy import settings
from noctule.lazy import Late
from noctule.metrics.labels import Metric
from noctule.model.hosts import alike
from noctule.plugin.assembly import Assembly, Stage
from noctule.plugin.feature import Feature
from noctule.plugin.traits import Trait
from noctule.policies.placement import least_energy


def _is_metered(assembly: Assembly) -> bool:
    host, _ = next(alike(assembly.platform.hosts))
    has_watts = not host.properties.keys().isdisjoint(("wattage_per_state", "watt_per_state"))
    return has_watts or assembly.policy.placement is least_energy


FEATURE = Feature(
    "Energy",
    settings.ALL,
    install={Stage.POWER: Late(f"{__name__}.setup", "install")},
    needs={
        settings.SHUTDOWN: [settings.SHUTDOWN_AFTER, settings.WAKE_AHEAD],
        settings.POWER_CAP: [settings.POWER_MARGIN],
    },
    refuses={
        Trait.BY_NODE | Trait.JOINED: [*settings.NEED_POWER, settings.CAPACITY],
        Trait.POOLS: [settings.POWER_CAP, settings.CAPACITY],
    },
    wanted=_is_metered,
    tables={"power": ("time", "watts"), "power_cap": ("time", "watts")},
    section=Late(f"{__name__}.section", "add_section"),
    tracks=Late(f"{__name__}.tracks", "tracks"),
    metrics={
        "energy_joules": Metric("Energy", "J", "lower"),
        "busy_joules": Metric("Energy of nodes that jobs hold", "J"),
        "idle_joules": Metric("Energy of idle nodes", "J"),
        "switching_joules": Metric("Energy of switching nodes", "J"),
        "off_joules": Metric("Energy of sleeping nodes", "J"),
        "mean_watts": Metric("Mean power", "W"),
        "peak_watts": Metric("Peak power", "W", "lower"),
        "mean_job_joules": Metric("Energy per job", "J", "lower"),
        "best_effort_joules": Metric("Energy of best-effort tasks", "J"),
        "batsim_joules": Metric("Energy by Batsim's own meter", "J"),
        "mean_frequency": Metric("Mean frequency", "share"),
        "switch_offs": Metric("Nodes switched off", "count"),
        "cap_violations": Metric("Violations of the cap", "count", "lower"),
        "seconds_above_cap": Metric("Time above the cap", "s", "lower"),
        "joules_above_cap": Metric("Energy above the cap", "J", "lower"),
        "never_fit": Metric("Rejected for the cap or the capacity", "count"),
        "requeued": Metric("Killed and requeued by drops", "count", "lower"),
    },
)
