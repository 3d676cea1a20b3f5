"""What every description of a machine comes down to: named nodes, each with its resources."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from noctule.formats.node_lists import MAX_NAMES
from noctule.model.errors import InputError
from noctule.model.platform import Host, Platform

MIB = 2**20
SINFO = "sinfo -N -o '%N|%P|%c|%m|%G|%f|%T'"
PROPERTIES = {"memory", "gpus", "gpu_type", "features", "partition", "weight"}
_MEMORY = re.compile(r"(\d+(?:\.\d*)?(?:e\+?\d\d?)?) *(?:([kmgtp])(i?)(b?)|(b|bytes?))?", re.I)


class Node(NamedTuple):
    """A node of a machine. `memory` is in bytes, and None sets no limit."""

    cores: int = 1
    memory: float | None = None
    gpus: float = 0
    gpu_type: str = ""
    features: tuple[str, ...] = ()
    partitions: tuple[str, ...] = ()
    weight: int | None = None

    @property
    def properties(self) -> dict[str, str]:
        """As a SimGrid host has them."""
        facts = {
            "memory": self.memory is not None and _size(self.memory),
            "gpus": self.gpus and f"{self.gpus:g}",
            "gpu_type": self.gpu_type,
            "features": ",".join(self.features),
            "partition": ",".join(self.partitions),
            "weight": self.weight is not None and str(self.weight),
        }
        return {name: value for name, value in facts.items() if isinstance(value, str) and value}


def make_platform(
    nodes: Mapping[str, Node],
    name: str = "platform",
    default_partition: str | None = None,
    warnings: Iterable[str] = (),
) -> Platform:
    """A machine of these named nodes, whose ids follow their order.

    Args:
        default_partition: Where the jobs that name no partition run. By default, anywhere.
        warnings: Sentences that every run on it shows.
    """
    if not 0 < len(nodes) <= MAX_NAMES:
        raise InputError(f"{name}: has {len(nodes):,} usable nodes; give from 1 to {MAX_NAMES:,}.")
    properties = {node: node.properties for node in set(nodes.values())}
    hosts = [
        Host(at, host, cores=node.cores, properties=properties[node])
        for at, (host, node) in enumerate(nodes.items())
    ]
    return Platform(hosts, name=name, default_partition=default_partition, warnings=tuple(warnings))


def parse_memory(value: str | float, unit: str = "") -> float:
    """Bytes. As in Slurm, `64G` is 64 GiB; `64GB` is in powers of 1000. `unit` is a bare number's.

    >>> parse_memory("2K"), parse_memory("2kB"), parse_memory(2, "MiB")
    (2048.0, 2000.0, 2097152.0)
    """
    text = str(value).strip()
    match = _MEMORY.fullmatch(text + unit if text[-1:].isdigit() else text)
    if not match or not 0 < float(match[1]) < 1e18:
        raise ValueError(f"{value!r} is no amount of memory; write it as 64GiB")
    number, prefix, binary, byte, bytes_alone = match.groups()
    if not (prefix or bytes_alone) and float(number) < 2**27:
        raise ValueError(f"the memory {value!r} has no unit; write it as 64GiB or 64000MiB")
    power = "kmgtp".index(prefix.lower()) + 1 if prefix else 0
    return float(number) * (1000.0 if byte and not binary else 1024.0) ** power


def gpus_in(gres: str) -> Counter[str]:
    """How many GPUs of each type a node's GRES holds.

    >>> gpus_in("gpu:a100:2(S:0,1),gpu:a100:2,mps:400"), gpus_in("gpu"), gpus_in("(null)")
    (Counter({'a100': 4}), Counter({'': 1}), Counter())
    """
    gpus: Counter[str] = Counter()
    for item in re.sub(r"\([^()]*\)", "", gres).split(","):
        name, *rest = re.split("[:=]", item.strip().removeprefix("gres/").removeprefix("gres:"))
        if name.lower() != "gpu":
            continue
        count = rest.pop() if rest and rest[-1].isdecimal() else "1"
        types = [word for word in rest if word.lower() != "no_consume"]
        if len(types) > 1 or len(count) > 6 or not all(w[:1].isalnum() for w in types):
            raise ValueError(f"the GRES {item[:80]!r} is malformed; write gpu:4 or gpu:a100:4")
        gpus["".join(types)] += int(count)
    return +gpus


def names_in(text: str) -> tuple[str, ...]:
    """Partitions or features, with commas, semicolons or bars between them."""
    names = map(str.strip, re.split("[,;|]", text.replace("(null)", "")))
    return tuple(dict.fromkeys(filter(None, names)))


def _size(count: float) -> str:
    return f"{count / MIB:.0f}MiB" if count % MIB == 0 else f"{count:.0f}B"
