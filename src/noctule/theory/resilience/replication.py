"""Running every process twice, after Ferreira et al. (2011) and Casanova et al. (2012).

Nodes go in pairs, and the job is interrupted only when both nodes of one pair have failed. All are
then replaced. It still checkpoints, at the Young/Daly period for its mean time to interruption.
Failures are Exponential and independent, the job scales perfectly, and a checkpoint takes as long
at any size.
"""

from bisect import bisect_left
from typing import NamedTuple

from noctule.theory.resilience.periods import Costs, expected_time, young_daly_period

_MOST_PAIRS = 2**60


class Replication(NamedTuple):
    """The same nodes, used in pairs or singly. A share is that of their time which is useful."""

    nodes: int
    time_to_interruption: float
    period: float
    replicated_share: float
    """At most a half, since the second copy adds no work."""
    plain_share: float


def failures_to_interruption(pairs: int) -> float:
    """The mean number of failures until a pair is lost: 1 + 4^n / C(2n, n).

    Failures that strike a node which is already down count too, so they come at a constant rate.

    >>> [round(failures_to_interruption(pairs), 3) for pairs in (1, 2, 4)]
    [3.0, 3.667, 4.657]
    """
    from scipy.special import beta

    if pairs < 1:
        raise ValueError("replication needs two nodes at least")
    return 1 + pairs * float(beta(float(pairs), 0.5))


def replication(nodes: int, node_mtbf: float, costs: Costs) -> Replication:
    """Replication against Young/Daly alone. An odd node is left idle.

    The waste is that of Exponential interruptions with the same mean.
    """
    pairs = nodes // 2
    interrupted = failures_to_interruption(pairs) * node_mtbf / (2 * pairs)
    return Replication(
        nodes,
        interrupted,
        young_daly_period(interrupted, costs),
        pairs / nodes * _useful(interrupted, costs),
        _useful(node_mtbf / nodes, costs),
    )


def replication_threshold(node_mtbf: float, costs: Costs) -> int:
    """The fewest nodes, an even number, that do more useful work in pairs than singly."""

    def wins(pairs: int) -> bool:
        both = replication(2 * pairs, node_mtbf, costs)
        return both.replicated_share > both.plain_share or both.plain_share == 0

    return 2 * bisect_left(range(_MOST_PAIRS), True, lo=1, key=wins)


def _useful(mtbf: float, costs: Costs) -> float:
    period = young_daly_period(mtbf, costs)
    return period / expected_time(period, mtbf, costs)
