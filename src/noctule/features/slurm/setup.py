"""From the settings to a `Site`, and to the agents of a run."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from math import inf

from noctule.features.slurm import config
from noctule.features.slurm.accounting import ASSOC_LIMITS, QOS_LIMITS, Accounting, spelled
from noctule.features.slurm.caveats import contradictions, missing_parts, notes_under_slurm
from noctule.features.slurm.downtime import Downtime, down_over_time, drained_earlier
from noctule.features.slurm.folder import own_folder
from noctule.features.slurm.jobs import released_holds
from noctule.features.slurm.machine import changes_machine
from noctule.features.slurm.policy import Slurm
from noctule.features.slurm.request import partition_names, qos_name
from noctule.features.slurm.results import Results
from noctule.features.slurm.settings import ASSOC, EVENTS, JITTER, QOS, RESERVATIONS, SET, Change
from noctule.features.slurm.site import Partition, Period, Site
from noctule.features.slurm.values import cap, read, seconds, tres_weights, words
from noctule.formats.slurm_conf import SlurmConf
from noctule.model.errors import InputError
from noctule.model.masks import Mask
from noctule.model.needs import Layout
from noctule.model.platform import Platform
from noctule.plugin.assembly import Assembly, Stage
from noctule.plugin.basics import NODES, PLACEMENT
from noctule.plugin.settings import non_negative


def install(assembly: Assembly) -> None:
    settings, policy = assembly.settings, assembly.policy
    site = _site(assembly)
    if isinstance(policy, Slurm):
        settings.refuse_idle(
            PLACEMENT, "has no effect, since Slurm chooses its nodes; leave it out"
        )
        policy.site, policy.jitter = site, settings[JITTER]
        policy.jitter_seed = assembly.stream("slurm")
        assembly.workload = replace(assembly.workload, notes=notes_under_slurm(assembly.workload))
    else:
        why = "has no effect without --policy slurm; leave it out"
        settings.refuse_idle(JITTER, why)
        if not all(map(changes_machine, settings[SET] or ())):
            raise InputError(f"{SET.flag} can change only the nodes without --policy slurm.")
    if site.down:
        assembly.add(Stage.FAILURES, Downtime(site.down))
    assembly.add(Stage.ACCOUNTING, Results())


def _site(assembly: Assembly) -> Site:
    settings, platform, jobs = assembly.settings, assembly.platform, assembly.recorded.jobs
    changes, conf = settings[SET] or [], config.conf_of(settings)
    assembly.inputs += conf.files
    layout, tables = assembly.layout or Layout(platform), Accounting(changes)
    ids = {host.name: host.id for host in platform.hosts}
    members = {((job.account or "").lower(), (job.user or "nobody").lower()) for job in jobs}
    associations = tables.associations(
        settings[ASSOC], conf.options.get("clustername", ""), members
    )
    folder, calendar = own_folder(settings), assembly.workload.calendar
    last_end = max((job.recorded_start + (job.runtime or 0) for job in jobs), default=0.0)
    downtime = _closed(tables.periods(settings[EVENTS], calendar, ids, down=True), last_end)
    reservations = tables.periods(settings[RESERVATIONS], calendar, ids, down=False)
    partitions = _partitions(conf, layout, {job.partition for job in jobs})
    levels = {qos_name(job.extra or {}) or "normal" for job in jobs}
    levels |= {each.qos for each in partitions.values() if each.qos}
    enforced = words(conf.options.get("accountingstorageenforce", ""))
    weights = config.weights_of(conf, changes)
    site = Site(
        layout,
        config.parameters_of(conf),
        "builtin" not in conf.options.get("schedulertype", "").lower(),
        weights,
        frozenset(words(conf.options.get("priorityflags", ""))),
        not {"limits", "safe", "all"}.isdisjoint(enforced),
        _by_weight(platform),
        partitions,
        tables.qos(settings[QOS], levels),
        associations,
        {user: account for account, user, _ in reversed(associations) if user},
        _closed(reservations, last_end),
        down_over_time(drained_earlier(downtime, jobs, ids) if folder else downtime),
        ids if folder else {},
        frozenset(spelled(change).key for change in changes),
        calendar.unix_time if calendar else 0.0,
        frozenset() if weights else released_holds(jobs),
    )
    _refuse_idle_changes(site, changes)
    if folder and not any(map(changes_machine, changes)):
        assembly.warnings += contradictions(jobs, site, platform, folder)
    if conf.nodes and settings.given(NODES):
        assembly.warnings.append(
            f"{NODES.flag} sets aside the nodes of {conf.path.name}. To keep them and change the "
            f"count of one kind, give {SET.flag} nodes.NODE=N in its place."
        )
    if isinstance(assembly.policy, Slurm):
        assembly.warnings += [
            *missing_parts(assembly, site, conf, tables.unmodelled),
            *tables.notes,
        ]
    elif site.reservations or site.enforces_limits or site.weights:
        assembly.warnings.append(
            "Only --policy slurm has Slurm's priorities, limits and reservations."
        )
    return site


def _refuse_idle_changes(site: Site, changes: Sequence[Change]) -> None:
    limits = {name.lower() for name in (*ASSOC_LIMITS, *QOS_LIMITS)}
    for change in map(spelled, changes):
        if change.key in limits and not site.enforces_limits:
            cure = "AccountingStorageEnforce=limits"
        elif change.key in ("share", "priority", "priorityjobfactor") and not site.weights:
            if (change.scope, change.key) == ("partition", "priority"):  # which is the tier too
                continue
            cure = "PriorityType=priority/multifactor, and a weight"
        else:
            continue
        raise InputError(f"{SET.flag} {change.text} has no effect at this site; add {cure}.")


def _closed(periods: list[Period], last_end: float) -> list[Period]:
    """What had not ended at the export ends with the log, lest jobs wait for ever."""
    closed = [each._replace(end=last_end) if each.end == inf else each for each in periods]
    return [each for each in closed if each.end > max(each.start, 0)]


def _by_weight(platform: Platform) -> list[Mask]:
    masks: dict[float, Mask] = defaultdict(int)
    for host in platform.hosts:
        masks[read(host.properties, "Weight", non_negative, 1.0, host.name)] |= 1 << host.id
    return [masks[weight] for weight in sorted(masks)]


def _partitions(conf: SlurmConf, layout: Layout, in_log: set[str | None]) -> dict[str, Partition]:
    names = {name for text in in_log for name in partition_names(text)}
    partitions = {}
    for name in sorted(names | set(map(str.lower, conf.partitions))):
        values, at = config.partition_values(conf, name), f"{conf.path}, partition {name}"
        both = read(values, "Priority", non_negative, 1.0, at)
        is_any = not name or not layout.partitions
        partitions[name] = Partition(
            name,
            sum(nodes for kind, nodes in layout.kinds.items() if is_any or name in kind.partitions),
            read(values, "PriorityTier", non_negative, both, at),
            read(values, "PriorityJobFactor", non_negative, both, at),
            read(values, "MaxTime", seconds, inf, at),
            read(values, "MinNodes", non_negative, 0.0, at),
            read(values, "MaxNodes", cap, inf, at),
            values.get("qos", "").lower(),
            read(values, "TRESBillingWeights", tres_weights, {}, at),
            config.default_memory(conf, name)[0],
        )
    return partitions
