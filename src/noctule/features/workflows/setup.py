"""Adding the agents of workflows to a run."""

from noctule.features.workflows import EXCLUSIVE_TASKS
from noctule.features.workflows.figures import Figures
from noctule.features.workflows.heft import Heft
from noctule.features.workflows.lengths import HostSpeeds, slowness_of, speeds_of
from noctule.model.tasks import has_tasks
from noctule.plugin.assembly import Assembly, Stage
from noctule.plugin.basics import BACKFILL_ORDER, ORDER, PLACEMENT, PLATFORM, POLICY
from noctule.plugin.traits import Trait, refuse, traits_of


def install(assembly: Assembly) -> None:
    settings, jobs = assembly.settings, assembly.workload.jobs
    if isinstance(assembly.policy, Heft):
        traits, what, cure = traits_of(assembly), f"{POLICY.flag} heft", "use --order bottom-level"
        refuse(assembly, what, traits & Trait.SHARED, f"add {EXCLUSIVE_TASKS.flag}, or {cure}")
        refuse(assembly, what, traits & (Trait.BY_NODE | Trait.JOINED | Trait.POOLS), cure)
        settings.refuse_idle(PLACEMENT, "has no effect, since heft chooses the nodes; leave it out")
    if not any(job.bottom_level is not None for job in jobs):
        for setting in ORDER, BACKFILL_ORDER:
            if str(settings[setting]).strip().lower() == "bottom-level":
                why = f"bottom-level is for workflows, and {assembly.workload.name} has none"
                settings.refuse_idle(setting, f"{why}; for the longest estimate first, use lpf")
        return
    assembly.add(Stage.ACCOUNTING, Figures())
    if len({speed for speed, _ in speeds_of(assembly.platform)}) > 1 and has_tasks(jobs):
        assembly.add(Stage.REQUESTS, HostSpeeds(slowness_of(assembly.platform)))
        assembly.needs_dynamic_jobs(PLATFORM)
