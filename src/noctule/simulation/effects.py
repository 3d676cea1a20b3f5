"""The settings that only the assembled run shows to have no effect. Features check their own."""

from noctule.model.hosts import alike
from noctule.model.profiles import Delay
from noctule.model.tasks import is_task
from noctule.plugin.assembly import Assembly, Stage
from noctule.plugin.basics import ORDER, PLACEMENT, PREDICTOR, STORAGE
from noctule.policies import POLICIES
from noctule.policies.fcfs import Fcfs
from noctule.policies.orders import arrival, lqf, make_order, sqf
from noctule.policies.placement import fastest, least_energy
from noctule.simulation.machine import labels_of


def refuse_idle(assembly: Assembly) -> None:
    settings, policy = assembly.settings, assembly.policy
    only_ranks = type(policy) is Fcfs and policy.predictor and not assembly.agents
    if only_ranks and make_order(settings[ORDER] or "fcfs") in (arrival, sqf, lqf):
        settings.refuse_idle(
            PREDICTOR,
            "has no effect, since --policy fcfs in this order reads no run times; leave it "
            "out, or use a policy that backfills",
        )
    # Under `serve`, the jobs may be unknown until Batsim submits them.
    if assembly.backend == "serve":
        return
    if settings.given(PLACEMENT):
        _check_placement(assembly)
    if settings.given(STORAGE) and not labels_of(assembly.workload.jobs):
        from noctule.execution.runner import Runner

        if not ((runner := assembly.find(Runner)) and runner.pfs):
            settings.refuse_idle(STORAGE, "has no effect, since no job does I/O; leave it out")


def _check_placement(assembly: Assembly) -> None:
    settings, placement = assembly.settings, assembly.policy.placement
    hosts = [host for host, _ in alike(assembly.platform.hosts)]
    if not assembly.has(Stage.HARVEST):  # where any placement decides which tasks are killed
        cure = "leave it out, or give a --platform whose hosts differ"
        if placement is fastest and len({host.speed for host in hosts}) == 1:
            settings.refuse_idle(PLACEMENT, f"fastest has no effect on hosts of one speed; {cure}")
        if placement is least_energy and all(
            (host.speeds, host.properties) == (hosts[0].speeds, hosts[0].properties)
            for host in hosts
        ):
            settings.refuse_idle(PLACEMENT, f"energy has no effect on hosts of one kind; {cure}")
    jobs = assembly.workload.jobs
    if placement is fastest and all(isinstance(j.profile, Delay) and not is_task(j) for j in jobs):
        cause = f"the jobs of {assembly.workload.name} are run times, which ignore a host's speed"
        # Energy, failures and the user's own code can still tell one host from another.
        if not assembly.agents and type(assembly.policy) in POLICIES.values():
            settings.refuse_idle(
                PLACEMENT,
                f"fastest has no effect, since {cause}; leave it out, or give jobs that compute",
            )
        assembly.warnings.append(f"{PLACEMENT.flag} fastest shortens no job: {cause}.")
