"""Workflows as workloads: their tasks on the machine, their order, HEFT and their figures."""

from noctule.lazy import Late
from noctule.metrics.labels import Metric
from noctule.model.platform import Platform
from noctule.model.tasks import has_tasks
from noctule.model.workload import Workload
from noctule.plugin.assembly import Stage
from noctule.plugin.feature import Feature
from noctule.plugin.settings import Setting, Settings, switch

# fmt: off
EXCLUSIVE_TASKS = Setting(
    "exclusive_tasks", switch, False, "Give each task whole nodes, and not only its cores.",
    serve=False)
# fmt: on

_METRICS = {
    "workflows": Metric("Workflows", "count"),
    "workflows_failed": Metric("Workflows with a task that did not succeed", "count", "lower"),
    "mean_workflow_makespan": Metric("Mean makespan of a workflow", "s", "lower"),
    "mean_workflow_stretch": Metric("Mean stretch over the critical path", "", "lower"),
    "max_workflow_stretch": Metric("Largest stretch over the critical path", "", "lower"),
}


def _fit(workload: Workload, platform: Platform, settings: Settings) -> Workload:
    if not (FEATURE.is_given(settings) or has_tasks(workload.detailed)):
        return workload
    fitted: Workload = Late(f"{__name__}.fitting", "fit")(workload, platform, settings)
    return fitted


FEATURE = Feature(
    "Workflows",
    [EXCLUSIVE_TASKS],
    install={Stage.REQUESTS: Late(f"{__name__}.setup", "install")},
    wanted=lambda assembly: has_tasks(assembly.workload.detailed),
    fit=_fit,
    orders={"bottom-level": Late(f"{__name__}.order", "bottom_level")},
    policies={"heft": Late(f"{__name__}.heft", "Heft")},
    recipes={"workflows": f"{__name__}.recipe:workflows"},
    tables={"workflows": ("tasks", "submission_time", "critical_path")},
    section=Late(f"{__name__}.section", "add_section"),
    metrics=_METRICS,
    windowless=list(_METRICS),
)
