"""Harvesting idle nodes: the harvester, its sensor and its accounts."""

from noctule.features.harvest import settings
from noctule.lazy import Late
from noctule.metrics.labels import Metric
from noctule.plugin.assembly import Stage
from noctule.plugin.feature import Feature
from noctule.plugin.traits import Trait

FEATURE = Feature(
    "Harvesting",
    (settings.HARVEST, *settings.OTHERS),
    install={Stage.HARVEST: Late(f"{__name__}.setup", "install")},
    needs={settings.HARVEST: settings.OTHERS},
    refuses={Trait.BY_NODE: [settings.HARVEST]},
    tables={"harvest": ("time", "load", "reference")},
    section=Late(f"{__name__}.section", "add_section"),
    tracks=Late(f"{__name__}.tracks", "tracks"),
    metrics={
        "harvest_window_start": Metric("Harvest window start", "s"),
        "harvest_window_end": Metric("Harvest window end", "s"),
        "harvest_normal_share": Metric("Node time in normal jobs", "share"),
        "harvest_useful_share": Metric("Node time in tasks that were done", "share", "higher"),
        "harvest_killed_share": Metric("Node time in tasks that were killed", "share", "lower"),
        "harvest_idle_share": Metric("Node time in no job and no task", "share", "lower"),
        "harvest_tasks_done": Metric("Tasks done", "count", "higher"),
        "harvest_tasks_killed": Metric("Tasks killed", "count", "lower"),
        "harvest_tasks_cut": Metric("Tasks cut short by the end", "count"),
        "harvest_tasks_left": Metric("Tasks left in the bag", "count", "lower"),
        "harvest_makespan": Metric("Time to empty the bag", "s", "lower"),
        "harvest_trace_end": Metric("Tasks are recorded until", "s"),
        "server_load_mean": Metric("Mean load of the file server"),
        "server_load_reference": Metric("Mean reference"),
        "server_load_above": Metric("Time above the reference", "share", "lower"),
        "server_load_overshoot": Metric("Overshoot", "share", "lower"),
        "server_load_rapidity": Metric("Rapidity (periods)", "count", "lower"),
        "server_load_precision": Metric("Precision (mean error)", "", "lower"),
    },
)
