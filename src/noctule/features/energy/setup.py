"""Assembling the agents of energy, and refusing what the platform or the workload cannot do."""

from math import inf
from typing import Any

from noctule.batsim.foreign import ForeignScheduler
from noctule.execution.runner import Runner
from noctule.features.energy import settings as energy
from noctule.features.energy.account import Account
from noctule.features.energy.admission import Admission
from noctule.features.energy.budget import Budget
from noctule.features.energy.cap import PowerCap
from noctule.features.energy.capacity import Capacity
from noctule.features.energy.figures import Figures
from noctule.features.energy.frequency import FIXED, HIGHEST, LEAST_ENERGY, POLICY, Rule
from noctule.features.energy.frugal import Frugal
from noctule.features.energy.hardware import Hardware
from noctule.features.energy.launcher import Launcher, Learning
from noctule.features.energy.limits import cap_steps, capacity_steps, check_cap
from noctule.features.energy.nodes import NodeStates
from noctule.features.energy.shared import SharedAccount
from noctule.features.energy.shares import FIELD, Belief, Truth
from noctule.features.energy.shutdown import IdleShutdown
from noctule.features.energy.steps import Changes, Requeues, ahead_of_drops
from noctule.features.energy.waking import WakingShutdown
from noctule.model.errors import InputError
from noctule.model.hosts import alike
from noctule.model.power import energy_gap, has_watts
from noctule.model.profiles import Delay
from noctule.plugin.assembly import Assembly, Stage
from noctule.plugin.basics import PLACEMENT
from noctule.plugin.ledger import ledger_of
from noctule.plugin.runner import runner_of
from noctule.plugin.settings import Setting
from noctule.plugin.traits import Trait, traits_of
from noctule.policies.placement import least_energy

_NEAR = 0.005
"""A fixed frequency may miss one of the platform's by this much."""
_LEAD = 2e-3
"""Seconds by which nodes are off before a drop of the cap that was known."""


def install(assembly: Assembly) -> None:
    settings = assembly.settings
    if not settings.given(energy.POWER_CAP):
        settings.refuse_without(energy.DVFS, *energy.OF_FREQUENCY)
    if isinstance(assembly.policy, ForeignScheduler):  # which is metered by its simulator
        return
    asked = [setting for setting in energy.NEED_POWER if settings.given(setting)]
    places = assembly.policy.placement is least_energy
    hardware = _hardware(assembly, [*asked, *[PLACEMENT] * places])
    cap = cap_steps(assembly, hardware) if hardware and settings.given(energy.POWER_CAP) else None
    counts = capacity_steps(assembly) if settings.given(energy.CAPACITY) else None
    if (surprise := settings[energy.SURPRISE]) and not (counts or len(cap or ()) > 1):
        settings.refuse_idle(
            energy.SURPRISE,
            f"has no effect unless {energy.POWER_CAP.flag} or {energy.CAPACITY.flag} is a table "
            "of steps; add one",
        )
    requeues = Requeues()
    if counts or len(cap or ()) > 1:
        assembly.add(Stage.POWER, requeues)
        ledger_of(assembly, shares=False)
        assembly.needs_dynamic_jobs(energy.CAPACITY if counts else energy.POWER_CAP)

    launcher: Launcher | None = None
    limits: Changes = [(0.0, 0)]
    keeper: PowerCap | None = None
    if hardware:
        account = _add_account(assembly, hardware, asked, cap)
        if asked:
            launcher, limits, keeper = _add_levers(assembly, account, cap, counts, requeues)
    if counts:
        assembly.add(Stage.POWER, Capacity(counts, requeues, surprise=surprise))
    if keeper:  # after a drop of capacity, which frees power too
        assembly.add(Stage.POWER, keeper)
    if counts or cap:
        counts = counts or [(0.0, assembly.platform.size)]
        assembly.add(Stage.POWER, Admission(counts, limits, launcher, surprise=surprise))


def _hardware(assembly: Assembly, asked: list[Setting[Any]]) -> Hardware | None:
    platform = assembly.platform
    hosts = [host for host, _ in alike(platform.hosts)]
    if not all(host.speeds for host in hosts):
        if asked:
            raise InputError(
                f"{asked[0].flag} needs the hosts' speeds, which Batsim 4 does not tell; give "
                "`noctule serve` the same file with --platform."
            )
        assembly.warnings.append("To account energy, give `noctule serve` the --platform file.")
        return None
    if (gap := energy_gap(platform)) is None:
        return Hardware(platform)
    if asked:
        if bare := next((host for host in hosts if not has_watts(host)), None):
            raise _lacking(assembly, asked[0], f"power states, and host {bare.name!r} has none")
        raise InputError(f"{platform.name}: {asked[0].flag} needs power states, and {gap}")
    if has_watts(hosts[0]):
        assembly.warnings.append(f"No energy is accounted: {platform.name}: {gap}")
    return None


def _lacking(assembly: Assembly, setting: Setting[Any], what: str) -> InputError:
    return InputError(
        f"{assembly.platform.name}: {setting.flag} needs {what}. Write a platform that has them "
        f"with `noctule platform generate --nodes {assembly.platform.size} --energy --out "
        "energy.xml`, and run with --platform energy.xml; or copy its speed, wattage_per_state "
        "and sleep_pstates into your own."
    )


def _add_account(
    assembly: Assembly, hardware: Hardware, asked: list[Setting[Any]], cap: Changes | None
) -> Account:
    backend, stores = assembly.backend, assembly.platform.stores
    shared = Trait.SHARED in traits_of(assembly)
    on_batsim = not shared and (backend == "batsim" or (backend == "serve" and bool(asked)))
    if on_batsim and (gap := energy_gap(assembly.platform, on_batsim=True)):
        if bare := next((store for store in stores if not has_watts(store)), None):
            gap = (
                f"Batsim needs watts on store {bare.name!r} too; "
                'add <prop id="wattage_per_state" value="0:0:0"/>.'
            )
        if asked:
            raise InputError(f"{assembly.platform.name}: for {asked[0].flag}, {gap}")
        on_batsim = False
    if on_batsim:
        for flag in "--energy", "--enable-dynamic-jobs":
            assembly.batsim_flags.setdefault(flag, asked[0].flag if asked else "--platform")
    computed = bool(assembly.computing())
    nodes = NodeStates(hardware, has_pstates=on_batsim or (backend == "embedded" and computed))
    account = SharedAccount(nodes) if shared else Account(nodes, on_batsim=on_batsim)
    assembly.add(Stage.USERS, account)
    assembly.after_run.append(Figures(assembly, account, cap).write)
    return account


def _add_levers(
    assembly: Assembly,
    account: Account,
    cap: Changes | None,
    counts: Changes | None,
    requeues: Requeues,
) -> tuple[Launcher, Changes, PowerCap | None]:
    settings, nodes, hardware = assembly.settings, account.nodes, account.nodes.hardware
    sleeps, surprise = settings[energy.SHUTDOWN], settings[energy.SURPRISE]
    if sleeps and any(group.sleep is None for group in hardware.groups):
        raise _lacking(assembly, energy.SHUTDOWN, "sleep states on every host")
    rule = _rule(assembly, hardware)
    _check_jobs(assembly)
    truth = Truth(settings[energy.FLUID_SHARE], settings[energy.RUN_NOISE], assembly.seed)
    model = settings[energy.DVFS_MODEL]
    belief = Belief(1.0 if model == "classical" else model)

    budget = Budget(nodes, sleeps=sleeps) if cap else None
    limits = _limits(assembly, hardware, cap, budget) if cap and budget else [(0.0, 0)]
    away = assembly.platform.size - counts[-1][1] if counts else 0
    frugal = Frugal(budget, hardware, limits, away) if budget and hardware.groups[1:] else None
    slows = bool(cap and cap[1:]) and surprise and rule.name != FIXED and len(hardware.shares) > 1
    if slows:
        runner_of(assembly, energy.SURPRISE, transfers=False)
    launcher = Launcher(account, rule, truth, belief, budget, frugal, sleeps=sleeps, programs=slows)
    assembly.add(Stage.POWER, launcher)
    if belief.learns:
        assembly.add(Stage.POWER, Learning(launcher, belief))
    if sleeps:
        if cap and settings[energy.WAKE_AHEAD]:
            raise InputError(
                f"{energy.WAKE_AHEAD.flag} does not work with {energy.POWER_CAP.flag}; leave one "
                "out."
            )
        ahead = settings[energy.WAKE_AHEAD] or (settings.named("defer") and not cap)
        shutdown = WakingShutdown if ahead else IdleShutdown
        assembly.add(Stage.POWER, shutdown(nodes, settings[energy.SHUTDOWN_AFTER]))
    if cap is None or budget is None:
        return launcher, limits, None

    keeper = PowerCap(limits, budget, account, launcher, requeues, surprise=surprise)
    if len(cap) > 1:
        keeper.runner = assembly.find(Runner)
    return launcher, limits, keeper


def _limits(assembly: Assembly, hardware: Hardware, cap: Changes, budget: Budget) -> Changes:
    """What the cap leaves above the budget's floor."""
    check_cap(assembly, hardware, cap)
    kept = 1 - assembly.settings[energy.POWER_MARGIN]
    limits = [(time, max(round(watts * kept) - budget.floor, 0)) for time, watts in cap]
    if budget.sleeps and not assembly.settings[energy.SURPRISE]:
        return ahead_of_drops(limits, hardware.fall_seconds + _LEAD)
    return limits


def _rule(assembly: Assembly, hardware: Hardware) -> Rule:
    settings, shares = assembly.settings, hardware.shares
    name, wanted = settings[energy.DVFS] or (HIGHEST, 1.0)
    bound = settings[energy.MAX_SLOWDOWN]
    if len(shares) == 1 and (name in (LEAST_ENERGY, POLICY) or wanted != 1):
        raise _lacking(assembly, energy.DVFS, "power states slower than the hosts' initial one")
    chooses = name == LEAST_ENERGY or (name == HIGHEST and settings.given(energy.POWER_CAP))
    if not chooses:
        why = (
            f"has no effect with {energy.DVFS.flag} {name}; leave it out, or use "
            f"{energy.DVFS.flag} {LEAST_ENERGY}"
        )
        settings.refuse_idle(energy.MAX_SLOWDOWN, why, energy.DVFS_MODEL)
        if wanted == 1 and name != POLICY:
            settings.refuse_idle(energy.FLUID_SHARE, why)
    nearest = min(shares, key=lambda share: abs(share - wanted))
    if abs(nearest - wanted) > _NEAR:
        raise InputError(
            f"{energy.DVFS.flag}: {assembly.platform.name} has no frequency {wanted:g}; as shares "
            f"of the highest, it has {', '.join(f'{share:.3g}' for share in shares)}."
        )
    return Rule(name, shares.index(nearest), inf if bound is None else bound)


def _check_jobs(assembly: Assembly) -> None:
    name, jobs = assembly.workload.name, assembly.workload.jobs
    for job in jobs:
        if job.extra and (share := job.extra.get(FIELD)) is not None:
            try:
                energy.fluid_share(share)
            except ValueError as error:
                raise InputError(f"{name}, job {job.id}: {FIELD}: {error}.") from None
    if assembly.settings.given(energy.RUN_NOISE) and (computing := assembly.computing()):
        raise InputError(
            f"{energy.RUN_NOISE.flag} needs jobs that are run times, but the simulator works out "
            f"the time and the power of job {computing[0].id} from its profile; leave it out."
        )
    if delays := sum(type(job.profile) is Delay for job in jobs):
        assembly.warnings.append(
            f"{delays:,} of the jobs are Batsim delays, which draw idle power at any frequency. "
            "For busy power, convert the workload to SWF or CSV."
        )
