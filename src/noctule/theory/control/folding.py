"""How many virtual nodes one machine can carry in a test of a parallel file system.

The rule is Guilloteau et al.'s, for OrangeFS on one cluster. Its floor is ours.
"""

from typing import NamedTuple

COMPUTE_NODES = (8, 32)
IO_NODES = (1, 4)
"""The ranges on which the rule was fitted."""


class Folding(NamedTuple):
    """The breaking point, in virtual nodes per machine, and whether the fit covers the case."""

    factor: float
    fitted: bool


def folding_limit(compute_nodes: int, io_nodes: int) -> Folding:
    """The folding beyond which write and read times no longer match the full-size system's.

    >>> folding_limit(32, 4)
    Folding(factor=8.6, fitted=True)
    """
    if compute_nodes < 1 or io_nodes < 1:
        raise ValueError("there must be at least one compute node and one I/O node")
    fitted = COMPUTE_NODES[0] <= compute_nodes <= COMPUTE_NODES[1] and io_nodes <= IO_NODES[1]
    return Folding(max(1.0, (10 + 3 * compute_nodes - 5 * io_nodes) / 10), fitted)
