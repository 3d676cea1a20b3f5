"""Sets of nodes as the bits of a number, for code that intersects them at every event."""

from collections.abc import Iterator
from typing import TypeAlias

from noctule.model.nodeset import NodeSet

Mask: TypeAlias = int


def mask_of(nodes: NodeSet) -> Mask:
    if len(bounds := nodes.bounds) == 2:
        return (1 << bounds[1]) - (1 << bounds[0])
    mask, edges = 0, iter(bounds)
    for low in edges:
        mask += (1 << next(edges)) - (1 << low)
    return mask


def nodes_of(mask: Mask) -> NodeSet:
    """
    >>> nodes_of(mask_of(NodeSet("0-2 5")))
    NodeSet('0-2 5')
    """
    edges, bounds = mask ^ (mask << 1), []
    while edges:
        bounds.append(edge := edges.bit_length() - 1)
        edges ^= 1 << edge
    return NodeSet.from_bounds(tuple(bounds[::-1]))


def without(mask: Mask, others: Mask) -> Mask:
    """`mask & ~others`, in a third of its time on a large machine: Python copies a negative one."""
    return mask ^ (mask & others)


def take_from(sets: dict[float, Mask], mask: Mask) -> list[tuple[float, Mask]]:
    """Remove these nodes from disjoint sets, trying the newest first. Gives what each one lost."""
    taken = []
    for time, nodes in reversed(sets.items()):
        if part := nodes & mask:
            taken.append((time, part))
            if not (mask := mask ^ part):
                break
    for time, part in taken:
        if part == sets[time]:
            del sets[time]
        else:
            sets[time] ^= part
    return taken


def members(mask: Mask) -> Iterator[int]:
    """From the highest down."""
    while mask:
        yield (node := mask.bit_length() - 1)
        mask ^= 1 << node


def lowest(mask: Mask, count: int) -> Mask:
    """The `count` lowest nodes, or all of them if there are fewer."""
    return mask & -mask if count == 1 else mask_of(nodes_of(mask).lowest(count))


def highest(mask: Mask, count: int) -> Mask:
    """The `count` highest nodes, or all of them if there are fewer."""
    return mask ^ mask_of(nodes_of(mask).lowest(mask.bit_count() - count))
