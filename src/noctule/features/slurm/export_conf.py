"""`slurm.conf` written anew, with only the keys that bear on scheduling."""

import re
from collections.abc import Iterator, Mapping

from noctule.features.slurm.aliases import Aliases
from noctule.features.slurm.config import NOT_MODELLED, OPTIONS, PARTITION_KEYS
from noctule.formats.slurm_conf import SlurmConf

_OF_NODES = (
    *("cpus", "boards", "sockets", "socketsperboard", "corespersocket", "threadspercore"),
    *("corespeccount", "realmemory", "memspeclimit", "gres", "features", "weight", "state"),
)
_OF_SLURMS_WORDS = (
    *("schedulertype", "selecttype", "selecttypeparameters", "prioritytype", "priorityflags"),
    *("accountingstorageenforce", "preempttype", "preemptmode", "topologyplugin", "state"),
    *("oversubscribe", "shared"),
)
_PLAIN = re.compile(
    r"[\d:.-]*[kmgt]?|yes|no|true|false|up|off|(\w+/)?none|infinite|unlimited", re.I
)
_WITHHELD = "withheld"


def conf_lines(conf: SlurmConf, aliases: Aliases) -> Iterator[str]:
    """Includes, defaults and node sets are resolved. No comment, path, host or password stays."""

    def pairs(values: Mapping[str, str], keys: tuple[str, ...]) -> Iterator[str]:
        wanted = {key.lower() for key in keys}
        for key, value in values.items():
            if key in wanted or NOT_MODELLED.fullmatch(key):
                text = _value(key, value, aliases)
                text = f'"{text}"' if " " in text or not text else text
                yield f"{conf.spellings.get(key, key)}={text}"

    yield f"ClusterName={aliases.one('cluster', conf.options.get('clustername', 'cluster'))}"
    yield from pairs(conf.options, OPTIONS)
    if conf.missing:  # from which a run knows that keys may be missing
        yield "Include not-exported.conf"
    for line in conf.nodes:
        yield " ".join(
            [f"NodeName={aliases.node_list(line.names)}", *pairs(line.values, _OF_NODES)]
        )
    if down := [name for line in conf.nodes for name in line.names if name in conf.down]:
        yield f"DownNodes={aliases.node_list(down)}"
    for name, values in conf.partitions.items():
        nodes = aliases.node_list(conf.members[name]) or '""'
        others = pairs({k: v for k, v in values.items() if k != "nodes"}, PARTITION_KEYS)
        yield " ".join([f"PartitionName={aliases.one('partition', name)} Nodes={nodes}", *others])


def _value(key: str, value: str, aliases: Aliases) -> str:
    match key:
        case "gres":
            return aliases.gres(value)
        case "features":
            return aliases.each("feature", value)
        case "qos":
            return aliases.one("qos", value)
        case "tresbillingweights" | "priorityweighttres":
            return aliases.tres(value)
        case "schedulerparameters":
            items = (item.partition("=") for item in value.split(","))
            return ",".join(name + sign + _plain(own) for name, sign, own in items)
    return value if key in _OF_SLURMS_WORDS else _plain(value)


def _plain(value: str) -> str:
    return value if _PLAIN.fullmatch(value) else _WITHHELD
