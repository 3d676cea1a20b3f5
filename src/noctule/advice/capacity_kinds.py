"""A machine with several kinds of node, each of whose counts can be changed."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from noctule.advice.capacity_search import smallest
from noctule.features.slurm.machine import with_count
from noctule.features.slurm.settings import SET
from noctule.formats.named_nodes import Node
from noctule.model.job import Job, spec_of
from noctule.model.needs import WHOLE, Layout, kind_of
from noctule.model.platform import Host, Platform
from noctule.simulation.undescribed import in_words

Counts = tuple[int, ...]


class Kind(NamedTuple):
    """`like` names one such node. `ceiling` of them hold at once all the jobs that may use it."""

    like: str
    description: str
    present: int
    ceiling: int


def kinds_in(platform: Platform, jobs: Sequence[Job]) -> list[Kind]:
    """Those that some job may use."""
    layout, alike = Layout(platform), dict[object, list[Host]]()
    for host in platform.hosts:
        alike.setdefault((host.cores, *sorted(host.properties.items())), []).append(host)
    allowed = [
        (job.size, layout.allowed(spec_of(job).needs or WHOLE, job.partition)) for job in jobs
    ]
    kinds = []
    for first, *others in alike.values():
        own = kind_of(first, platform.name)
        memory = own.memory if "memory" in first.properties else None
        node = Node(first.cores, memory, own.gpus, own.gpu_type, (), tuple(sorted(own.partitions)))
        if asked := sum(size for size, nodes in allowed if nodes >> first.id & 1):
            count = 1 + len(others)
            kinds.append(Kind(first.name, in_words(node), count, count + min(asked, 64 * count)))
    return kinds


def changes_for(kinds: Sequence[Kind], counts: Counts) -> list[str]:
    """As `--slurm-set` takes them."""
    pairs = zip(kinds, counts, strict=True)
    return [f"nodes.{kind.like}={count}" for kind, count in pairs if count != kind.present]


def resized(platform: Platform, changes: Sequence[str]) -> Platform:
    for change in SET.parse(changes) or ():
        platform = with_count(platform, change)
    return platform


def fewest(meets: Callable[[Counts], bool], kinds: Sequence[Kind]) -> Counts | None:
    """Add nodes of one kind if that is enough, and else of several. Where none is needed, remove.

    The search changes one count at a time, so another mix may be as small or smaller.
    """
    present, ceilings = tuple(k.present for k in kinds), tuple(k.ceiling for k in kinds)

    def lowest(counts: Counts, at: int, floor: int, ceiling: int) -> Counts | None:
        def changed(count: int) -> Counts:
            return (*counts[:at], count, *counts[at + 1 :])

        guess = max(floor, counts[at])
        found = smallest(lambda count: meets(changed(count)), floor, guess, ceiling)
        return None if found is None else changed(found)

    counts, floors = present, (1,) * len(kinds)
    if not meets(present):
        while not meets(counts):
            if counts == ceilings:
                return None
            counts = tuple(min(2 * n, most) for n, most in zip(counts, ceilings, strict=True))
        # Beyond as many nodes as all kinds together took, one kind alone is no better answer.
        extra = sum(counts) - sum(present)
        alone = [lowest(present, at, n + 1, n + extra) for at, n in enumerate(present)]
        if enough := list(filter(None, alone)):
            return min(enough, key=sum)
        floors = present
    for at, floor in enumerate(floors):
        counts = lowest(counts, at, floor, counts[at]) or counts
    return counts
