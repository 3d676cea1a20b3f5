"""Periodic checkpoints under Exponential failures.

A job works for W, then checkpoints for C. A failure loses everything since the last finished
checkpoint; the job then waits for D and recovers for R. Failures strike work, checkpoints and
recoveries. `mtbf` is that of the whole job: a node's MTBF over the number of nodes.
Every period here is W, the work between two checkpoints.
"""

from dataclasses import dataclass
from math import ceil, exp, expm1, floor, inf, sqrt


@dataclass(frozen=True, slots=True)
class Costs:
    """Seconds for a checkpoint (C), a recovery (R) and the downtime before it (D)."""

    checkpoint: float
    recovery: float
    downtime: float = 0.0

    def __post_init__(self) -> None:
        for name in ("checkpoint", "recovery", "downtime"):
            if not 0 <= (seconds := getattr(self, name)) < inf:
                raise ValueError(f"the {name} time must be 0 or more, not {seconds:g}")


def young_daly_period(mtbf: float, costs: Costs) -> float:
    """sqrt(2 mu C), after Young (1974) and Daly (2006)."""
    _check(mtbf, costs)
    return sqrt(2 * mtbf * costs.checkpoint)


def refined_period(mtbf: float, costs: Costs) -> float:
    """sqrt(2 (mu - D - R) C) - C, after Aupy, Robert, Vivien and Zaidouni (2014).

    Their period includes the checkpoint, hence the last term.
    """
    _check(mtbf, costs)
    shortest = costs.downtime + costs.recovery + costs.checkpoint / 2
    if mtbf <= shortest:
        raise ValueError(
            f"an MTBF of {mtbf:g} s is too short for the refined period, which needs more than "
            f"downtime + recovery + half a checkpoint = {shortest:g} s; use the exact period"
        )
    return sqrt(2 * (mtbf - costs.downtime - costs.recovery) * costs.checkpoint) - costs.checkpoint


def exact_period(mtbf: float, costs: Costs) -> float:
    """The W that minimises `expected_time(W) / W`: mu (1 + Lambert(-exp(-C/mu - 1)))."""
    from scipy.special import lambertw

    _check(mtbf, costs)
    ratio = costs.checkpoint / mtbf
    if ratio < 1e-8:  # rounding swamps Lambert's function so near its branch point
        return young_daly_period(mtbf, costs) - 2 * costs.checkpoint / 3
    return mtbf * (1 + float(lambertw(-exp(-ratio - 1)).real))


def expected_time(work: float, mtbf: float, costs: Costs) -> float:
    """E(W) = (mu + D) exp(R/mu) (exp((W + C)/mu) - 1), to do `work` and checkpoint it.

    >>> round(expected_time(15.4919, 40, Costs(3, 3, 1)), 3)
    25.973
    """
    if not mtbf > 0 or not work >= 0:
        raise ValueError(f"the MTBF and the work must be positive, not {mtbf:g} and {work:g}")
    try:
        retries = exp(costs.recovery / mtbf) * expm1((work + costs.checkpoint) / mtbf)
    except OverflowError:
        return inf
    return (mtbf + costs.downtime) * retries


def overhead(period: float, mtbf: float, costs: Costs) -> float:
    """Expected time added, over the failure-free time. It can exceed 1."""
    return expected_time(period, mtbf, costs) / period - 1


def waste(period: float, mtbf: float, costs: Costs) -> float:
    """The share of the expected time that is not useful work."""
    return 1 - period / expected_time(period, mtbf, costs)


def expected_makespan(work: float, chunks: int, mtbf: float, costs: Costs) -> float:
    """The expected time of a job cut into equal chunks, the last one checkpointed too."""
    return chunks * expected_time(work / chunks, mtbf, costs)


def chunk_count(work: float, period: float) -> int:
    """The fewest chunks of at most `period`, forgiving the rounding of earlier subtractions."""
    return max(1, ceil(work / period - 1e-9))


def best_chunk_count(work: float, mtbf: float, costs: Costs) -> int:
    """The number of equal chunks that minimises `expected_makespan`."""
    ideal = work / exact_period(mtbf, costs)
    counts = max(1, floor(ideal)), max(1, ceil(ideal))
    return min(counts, key=lambda count: expected_makespan(work, count, mtbf, costs))


def wrong_mtbf_price(
    factor: float, mtbf: float, costs: Costs, *, first_order: bool = False
) -> float:
    """What the overhead is multiplied by if Young/Daly is given `factor` times the true MTBF.

    The first-order model C/W + W/(2 mu) charges the same for half and for twice the MTBF.
    The exact one charges more for optimism.
    """
    wrong, right = young_daly_period(factor * mtbf, costs), young_daly_period(mtbf, costs)
    if first_order:
        return (wrong / right + right / wrong) / 2
    return overhead(wrong, mtbf, costs) / overhead(right, mtbf, costs)


def _check(mtbf: float, costs: Costs) -> None:
    if not mtbf > 0:
        raise ValueError(f"the MTBF must be a positive time, not {mtbf:g}")
    if costs.checkpoint == 0:
        raise ValueError("a checkpoint that costs nothing has no best period; give it a cost")
