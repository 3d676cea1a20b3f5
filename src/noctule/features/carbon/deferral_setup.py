"""Assembling the agent of a rule, and refusing what it cannot work with."""

from noctule.features.carbon import settings as own
from noctule.features.carbon.deferral import Deadlines, Deferral
from noctule.features.carbon.pausing import Interruptible, Pausing, Threshold
from noctule.features.carbon.planned import Planned
from noctule.features.carbon.sources import Source
from noctule.model.errors import InputError
from noctule.model.profiles import Delay
from noctule.model.units import DAY
from noctule.plugin.assembly import Assembly, Stage
from noctule.plugin.ledger import ledger_of
from noctule.plugin.traits import Trait, refuse, traits_of

_AGENTS = {"interruptible": Interruptible, "threshold": Threshold, "planned": Planned}


def add_deferral(assembly: Assembly, rule: str | None, source: Source | None) -> None:
    settings = assembly.settings
    leeway = settings[own.SLACK], settings[own.SLACK_SHARE], assembly.stream("slack")
    if not (rule and source):
        assembly.add(Stage.ACCOUNTING, Deadlines(*leeway))
        return
    what = f"{own.DEFER.flag} {rule}"
    if settings.choice("policy") == "slurm":
        raise InputError(f"{what} does not work with --policy slurm; choose another policy.")
    for other in "elastic", "malleable", "moldable":
        if settings.named(other):
            raise InputError(f"{what} does not work with --{other}; leave one out.")
    agent = _AGENTS.get(rule, Deferral)(rule, source.kind.name, source.series, *leeway)
    assembly.add(Stage.DEFERRAL, agent)
    if isinstance(agent, Planned):
        refuse(assembly, what, traits_of(assembly) & Trait.BY_NODE, "choose another rule")
        agent.forecast_moves = source.forecast is None
    if isinstance(agent, Pausing):
        profiled = (job for job in assembly.workload.jobs if not isinstance(job.profile, Delay))
        if not settings.named("checkpoint") and (job := next(profiled, None)):
            raise InputError(
                f"{what} pauses jobs, but job {job.id} has a profile and takes no checkpoints; "
                "add --checkpoint, or choose another rule."
            )
        agent.ledger = ledger_of(assembly, shares=False)
        assembly.needs_dynamic_jobs(own.DEFER)
    if source.forecast not in (None, source.series) and (settings[own.SLACK] or 0) > DAY:
        assembly.warnings.append(
            f"The column of {own.FORECAST.flag} is taken as known over the whole slack. If each "
            "value was issued only a day ahead, the saving is overstated."
        )
