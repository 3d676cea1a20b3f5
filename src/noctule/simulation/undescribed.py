"""The nodes of a run that has no `--platform`: from flags, and from what the log shows."""

from collections import Counter
from collections.abc import Iterable
from itertools import islice
from typing import Any, NamedTuple

from noctule.formats.named_nodes import Node
from noctule.generators.platforms import MAX_NODES
from noctule.model.errors import InputError
from noctule.model.tasks import has_tasks
from noctule.model.units import counted
from noctule.model.workload import Workload
from noctule.plugin.basics import GPUS_PER_NODE, MEMORY_PER_NODE, NODES
from noctule.plugin.selection import CORES_PER_NODE
from noctule.plugin.settings import Settings
from noctule.simulation import inference

_KINDS_SHOWN = 8
_CURE = "The real machine may be larger; describe it with --platform."


class Nodes(NamedTuple):
    """`nodes` are named ones, or a count of equal ones. `notes` say what was inferred."""

    nodes: dict[str, Node] | tuple[int, Node]
    notes: list[str]


def nodes_for(log: Workload, size: int | None, settings: Settings) -> Nodes:
    """`log` has its jobs at their recorded times, and `size` is the number of nodes, if known."""
    asks = any(any(job.needs[:3]) for job in log.detailed if job.needs)
    stated = stated_node(settings, asks or has_tasks(log.detailed))

    def given(node: Node) -> Node:
        return (node._replace(memory=None) if "cores" in stated else node)._replace(**stated)

    is_plain = not asks and len({job.partition for job in log.jobs}) < 2
    named = {} if size and is_plain else inference.nodes_from_lists(log)
    if named and not size:
        named = {name: given(node) for name, node in named.items()}
        return Nodes(named, [_inferred("the log's node lists", named.values())])
    if size and not stated and 1 < len(set(named.values())) <= size:
        source = "the log's node lists"
        if size != len(named):
            source += f", with its {len(named):,} nodes scaled to {size:,}"
            named = _numbered(inference.resized(named.values(), size))
        return Nodes(named, [_inferred(source, named.values())])
    if size:
        node, notes = equal_node(log, size, stated, named) if asks else (given(Node()), [])
        return Nodes((size, node), notes)
    if not (nodes := inference.nodes_from_peaks(log.jobs, given)):
        raise InputError(
            f"{log.name}: its header does not give the size of the machine, and it records no "
            f"nodes and no starts to infer it from; add {NODES.flag} N or --platform FILE."
        )
    notes = [_inferred("the most that the log ran at once", nodes)]
    return Nodes(_numbered(nodes) if nodes[0].partitions else (len(nodes), nodes[0]), notes)


def stated_node(settings: Settings, jobs_share: bool) -> dict[str, Any]:
    """The fields of a `Node` that flags give. Where jobs take whole nodes, cores are a unit."""
    stated = {
        "cores": settings[CORES_PER_NODE] if jobs_share else None,
        "memory": settings[MEMORY_PER_NODE],
        "gpus": settings[GPUS_PER_NODE],
    }
    return {name: value for name, value in stated.items() if value is not None}


def equal_node(
    log: Workload, size: int, stated: dict[str, Any], named: dict[str, Node]
) -> tuple[Node, list[str]]:
    """One node for the whole machine, and a sentence on what of it was inferred."""
    # The node must not grow as a smaller machine is tried, so the log's own size comes first.
    node = inference.equal_node(log.jobs, None if named else min(log.nodes or size, MAX_NODES))
    if seen := set(named.values()):
        # The memory that was seen went with the cores that were seen, and bounds no others.
        memory = 0 if "cores" in stated else max(each.memory or 0 for each in seen)
        node = Node(
            max(node.cores, *(each.cores for each in seen)),
            memory or None,
            max(node.gpus, *(each.gpus for each in seen)),
        )
    guessed = [name for name in ("cores", "memory", "gpus") if getattr(node, name)]
    flags = [f"--{name}-per-node" for name in guessed if name not in stated]
    node = node._replace(**stated)
    note = (
        f"Inferred from the log: each node has {in_words(node)}. The real ones may be larger; "
        f"give {', '.join(flags)}, or describe them with --platform."
    )
    return node, [note] if flags and node != Node() else []


def in_words(node: Node) -> str:
    """
    >>> in_words(Node(16, 2**35, 1, "t4", partitions=("a", "b")))
    '16 cores, 32 GiB, 1 t4 GPU, in a and b'
    """
    parts = [
        counted(node.cores, "core"),
        node.memory and f"{node.memory / 2**30:.4g} GiB",
        node.gpus and counted(node.gpus, f"{node.gpu_type} GPU".strip()),
        node.partitions and f"in {' and '.join(node.partitions)}",
    ]
    return ", ".join(str(part) for part in parts if part)


def _inferred(source: str, nodes: Iterable[Node]) -> str:
    kinds = Counter(nodes)
    shown = [
        counted(count, "node") + (f" ({in_words(node)})" if node != Node() else "")
        for node, count in islice(kinds.most_common(), _KINDS_SHOWN)
    ]
    if len(kinds) > _KINDS_SHOWN:
        shown.append(f"{len(kinds) - _KINDS_SHOWN} more kinds, for {kinds.total():,} nodes in all")
    return f"The machine is inferred from {source}: {'; '.join(shown)}. {_CURE}"


def _numbered(nodes: list[Node]) -> dict[str, Node]:
    return {f"node-{at}": node for at, node in enumerate(nodes)}
