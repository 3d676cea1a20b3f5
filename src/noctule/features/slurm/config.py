"""What `slurm.conf` says of scheduling, after the changes that the user wants to try."""

import re
from pathlib import Path

from noctule.features.slurm.folder import is_conf
from noctule.features.slurm.settings import CONF, SET, Change
from noctule.features.slurm.site import MEGABYTE, Parameters, Weights
from noctule.features.slurm.values import cap, read, seconds, tres_weights, words
from noctule.formats.slurm_conf import SlurmConf, read_slurm_conf
from noctule.model.choices import suggestion
from noctule.model.errors import InputError
from noctule.plugin.basics import PLATFORM
from noctule.plugin.settings import Settings, non_negative, positive

_WEIGHTS = ("Age", "Fairshare", "JobSize", "Partition", "QOS", "Assoc")
_OF_PRIORITY = (
    *(f"PriorityWeight{name}" for name in (*_WEIGHTS, "TRES")),
    *("PriorityMaxAge", "PriorityDecayHalfLife", "PriorityCalcPeriod", "PriorityFavorSmall"),
    "PriorityFlags",
)
OPTIONS = (
    *("SchedulerType", "SchedulerParameters", "SelectType", "SelectTypeParameters", "PriorityType"),
    *("AccountingStorageEnforce", "DefMemPerCPU", "DefMemPerNode", *_OF_PRIORITY),
)
PARTITION_KEYS = (
    *("Nodes", "Default", "MaxTime", "DefaultTime", "MinNodes", "MaxNodes", "Priority", "QOS"),
    *("PriorityTier", "PriorityJobFactor", "TRESBillingWeights", "DefMemPerCPU", "DefMemPerNode"),
    "OverSubscribe",
)
_MODELLED_WORDS = {
    "SchedulerType": "sched/backfill|sched/builtin",
    "SchedulerParameters": "|".join((*Parameters._fields, "bf_continue|max_script_size")),
    "SelectType": "select/(cons_tres|cons_res|linear)",
    "SelectTypeParameters": "cr_(core|cpu)(_memory)?|cr_memory|cr_core_default_dist_block",
    "PriorityType": "priority/(basic|multifactor)",
    "PriorityFlags": r"fair_tree|max_tres|no_normal_\w+",
}
NOT_MODELLED = re.compile(
    r"preempt\w*|topology\w*|priority\w+|licenses|overtimelimit|maxmemper\w+|suspendtime|jobdefaults"
    r"|jobsubmitplugins|burstbuffertype|completewait|def(cpu|mem)pergpu|maxcpusper\w+|lln|state"
    r"|exclusive(user|topo)|oversubscribe|shared|reqresv|selecttypeparameters|resvoverrun|mcsplugin"
)
_OFF = re.compile(r"(\w+/)?(none|default)|off|no|0|-1|up|infinite|unlimited|exclusive|force:1|")
_OF_NO_BEARING = re.compile(
    r"acc|allow|auth|backup|batchstart|bcast|burst|cache|certmgr|checkpoint|cli|cluster|comm|control"
    r"|core|cpufreq|cred|crypto|datap|debug|dependency|disable|eio|enforcepart|epilog|ext|fairshared"
    r"|fast|federation|firstjob|getenv|gpufreq|grestypes|group|hash|health|inactive|interactive|job"
    r"|keepalive|kill|launch|log|mail|max|mcs|mem|message|minjob|mpi|node|over|plug|power|prep|private"
    r"|proctrack|prolog|propagate|reboot|reconfig|requeue|resume|resv|return|route|salloc|sbcast|sched"
    r"|scron|slurm|srun|statesave|suspend|switch|task|tcp|tls|tmpfs|track|tree|unkill|usepam|vsize"
    r"|wait|x11|default"
)
"""The beginnings of Slurm's other options."""


def conf_of(settings: Settings, *, changed: bool = True) -> SlurmConf:
    """An empty one, which stands for Slurm's defaults, if no file is given."""
    platform = settings.as_given(PLATFORM)
    path = settings[CONF] or (platform if is_conf(platform) else None)
    conf = read_slurm_conf(path, skip_missing=True) if path else SlurmConf(Path("slurm.conf"))
    for change in settings[SET] or () if changed else ():
        if change.scope == "partition":
            check_key(change, PARTITION_KEYS)
            for name in named(change, list(conf.partitions)):
                conf.partitions[name] = conf.partitions[name] | {change.key: change.value}
        elif change.key in Parameters._fields and not change.scope:
            _parameter({change.key: change.value}, change.key, SET.flag)
            others = conf.options.get("schedulerparameters", "")
            conf.options["schedulerparameters"] = f"{others},{change.key}={change.value}"
        elif not change.scope:
            check_key(change, (*OPTIONS, *Parameters._fields))
            conf.options[change.key] = change.value
    return conf


def check_key(change: Change, keys: tuple[str, ...]) -> None:
    spelled = {key.lower(): key for key in keys}
    if change.key not in spelled:
        raise InputError(
            f"{SET.flag} {change.text}: the model does not read that key, so it would change "
            f"nothing.{suggestion(change.key, spelled)} It reads {', '.join(keys)}."
        )


def named(change: Change, known: list[str]) -> list[str]:
    if not (found := list(filter(change.names, known))):
        raise InputError(
            f"{SET.flag} {change.text}: the site's files have no {change.name!r} of that kind."
            + suggestion(change.name, known)
        )
    return found


def parameters_of(conf: SlurmConf) -> Parameters:
    values = words(conf.options.get("schedulerparameters", ""))
    return Parameters(*(_parameter(values, key, str(conf.path)) for key in Parameters._fields))


def _parameter(values: dict[str, str], key: str, at: str) -> float:
    parsers = dict.fromkeys(("bf_resolution", "bf_max_job_test"), positive)
    parsers |= {"bf_window": _minutes, "bf_interval": _interval, "sched_interval": _interval}
    default: float = Parameters._field_defaults[key]
    return read(values, key, parsers.get(key, non_negative), default, at)


def _minutes(text: str) -> float:
    try:
        return positive(text)
    except ValueError as error:
        raise ValueError(f"{error}; it counts minutes") from None


def _interval(text: str) -> float:
    """-1 turns the pass off, and 0 has it run as often as Slurm can."""
    return max(cap(text), 1.0)


def weights_of(conf: SlurmConf, changes: list[Change]) -> Weights | None:
    """Weights with no `PriorityType` mean multifactor, which is the default from Slurm 23.11."""
    options, at, default = conf.options, str(conf.path), Weights()
    kind = options.get("prioritytype", "").lower()
    if "multifactor" not in kind and (kind or not any("priorityweight" in k for k in options)):
        for change in changes:
            if not change.scope and change.key in map(str.lower, _OF_PRIORITY):
                raise InputError(
                    f"{SET.flag} {change.text} has no effect under priority/basic; add "
                    "PriorityType=priority/multifactor."
                )
        return None
    age, fairshare, jobsize, partition, qos, assoc = (
        read(options, f"PriorityWeight{name}", non_negative, 0.0, at) for name in _WEIGHTS
    )
    return Weights(
        age,
        fairshare,
        jobsize,
        partition,
        qos,
        assoc,
        read(options, "PriorityWeightTRES", tres_weights, {}, at),
        max(read(options, "PriorityMaxAge", seconds, default.max_age, at), 1.0),
        read(options, "PriorityDecayHalfLife", seconds, default.half_life, at),
        max(read(options, "PriorityCalcPeriod", seconds, default.period, at), 1.0),
        options.get("priorityfavorsmall", "").lower() in ("yes", "true", "1"),
    )


def partition_values(conf: SlurmConf, name: str | None) -> dict[str, str]:
    """Those of the default partition, for no name."""
    wanted = (name or conf.default_partition or "").lower().partition(",")[0]
    return next((own for key, own in conf.partitions.items() if key.lower() == wanted), {})


def default_memory(conf: SlurmConf, partition: str | None) -> tuple[float, float]:
    """Bytes for each CPU, and for each node. At most one is above 0."""
    for values in partition_values(conf, partition), conf.options:
        per_cpu, per_node = (
            read(values, key, cap, 0.0, str(conf.path)) for key in ("DefMemPerCPU", "DefMemPerNode")
        )
        if 0 < per_cpu < 1e18:
            return per_cpu * MEGABYTE, 0.0
        if 0 < per_node < 1e18:
            return 0.0, per_node * MEGABYTE
    return 0.0, 0.0


def passed_over(conf: SlurmConf) -> tuple[list[str], list[str]]:
    """What is set and bears on scheduling but is not modelled, and the keys that are unknown."""
    unmodelled, unknown = [], []
    for option, known in _MODELLED_WORDS.items():
        given = words(conf.options.get(option.lower(), ""))
        unmodelled += [f"{option}={word}" for word in given if not re.fullmatch(known, word)]
    for key, value in conf.options.items():
        if key in map(str.lower, OPTIONS):
            continue
        if NOT_MODELLED.fullmatch(key):
            unmodelled += [] if _OFF.fullmatch(value.lower()) else [_as_written(conf, key, value)]
        elif not _OF_NO_BEARING.match(key):
            unknown.append(_as_written(conf, key, value))
    for name, values in conf.partitions.items():
        unmodelled += [
            f"{_as_written(conf, key, value)} of the partition {name}"
            for key, value in values.items()
            if key == "oversubscribe" or key not in map(str.lower, PARTITION_KEYS)
            if NOT_MODELLED.fullmatch(key) and not _OFF.fullmatch(value.lower())
        ]
    return unmodelled, unknown


def _as_written(conf: SlurmConf, key: str, value: str) -> str:
    return f"{conf.spellings.get(key, key)}={value[:60]}"
