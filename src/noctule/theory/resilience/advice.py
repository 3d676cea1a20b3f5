"""What period a job should checkpoint at, and what a failure log says of its MTBF."""

from collections.abc import Callable, Sequence
from functools import partial
from math import inf
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from noctule.theory.resilience import periods
from noctule.theory.resilience.laws import Exponential, FailureLaw, FittedLaw
from noctule.theory.resilience.periods import Costs
from noctule.theory.resilience.renewal import Interruptions

WRONG_FACTORS = (0.1, 0.25, 0.5, 1.0, 2.0, 4.0, 10.0)
_ENOUGH_GAPS = 20
_EVIDENT = 4.63
"""A lead in AIC that Exponential gaps give a law with one more parameter once in 100 times."""


class PeriodAdvice(NamedTuple):
    rule: str
    period: float
    """Seconds of work between two checkpoints."""
    waste: float
    overhead: float


class WrongMtbf(NamedTuple):
    """Young/Daly when it is told `factor` times the true MTBF."""

    factor: float
    period: float
    waste: float
    price: float
    """What the overhead is multiplied by."""
    first_order_price: float


class CheckpointAdvice(NamedTuple):
    periods: list[PeriodAdvice]
    """The best first. The refined period is left out where its formula does not hold."""
    wrong_mtbf: list[WrongMtbf]
    notes: list[str]
    waste: Callable[[float], float]
    """Of any period."""


def advise_checkpoint(
    mtbf: float, costs: Costs, law: FailureLaw | None = None, machine_mtbf: float | None = None
) -> CheckpointAdvice:
    """The three periods of a job with this MTBF, and their cost under Exponential failures.

    With the `law` of the gaps between the machine's failures, the cost is that under this law, and
    its own best period comes first. `machine_mtbf` is their mean, if the job has only some nodes.
    """
    found = {"exact": periods.exact_period(mtbf, costs)}
    if costs.checkpoint + costs.recovery > 10 * mtbf:
        raise ValueError(
            f"an MTBF of {mtbf:g} s is too short for a checkpoint and a recovery that take "
            f"{costs.checkpoint + costs.recovery:g} s: the job would never end. Use fewer nodes "
            "or a cheaper checkpoint"
        )
    found["young-daly"] = periods.young_daly_period(mtbf, costs)
    notes = []
    try:
        found["refined"] = periods.refined_period(mtbf, costs)
    except ValueError as error:
        notes.append(f"No refined period: {error}.")
    if law:
        interruptions = Interruptions(law, machine_mtbf or mtbf, mtbf, costs)
        waste: Callable[[float], float] = interruptions.waste
        best = min(interruptions.best_period(found["exact"]), *found.values(), key=waste)
        found = {"fitted": best, **found}
    else:
        waste = partial(periods.waste, mtbf=mtbf, costs=costs)

    def overhead(period: float) -> float:
        if not law:
            return periods.overhead(period, mtbf, costs)
        return lost / (1 - lost) if (lost := waste(period)) < 1 else inf

    if overhead(next(iter(found.values()))) == inf:
        raise ValueError(
            "the failures leave no time for a recovery and a checkpoint: the job would never end. "
            "Use fewer nodes or a cheaper checkpoint"
        )
    rows = [PeriodAdvice(rule, w, waste(w), overhead(w)) for rule, w in found.items()]
    wrong = []
    for factor in WRONG_FACTORS:
        period = periods.young_daly_period(factor * mtbf, costs)
        price = overhead(period) / overhead(found["young-daly"])
        rough = periods.wrong_mtbf_price(factor, mtbf, costs, first_order=True)
        wrong.append(WrongMtbf(factor, period, waste(period), price, rough))
    return CheckpointAdvice(rows, wrong, notes, waste)


def evident_law(fits: Sequence[FittedLaw], gaps: int) -> FailureLaw | None:
    """The law that fits so many gaps best, if they rule out the Exponential one."""
    plain = next((fit.aic for fit in fits if type(fit.law) is Exponential), -inf)
    return fits[0].law if gaps >= _ENOUGH_GAPS and fits[0].aic < plain - _EVIDENT else None


def job_mtbf(times: ArrayLike, nodes: ArrayLike, share: float = 1.0) -> float:
    """The mean time between interruptions of a job on this share of a logged machine's nodes.

    Where k nodes fail at one instant, the job is struck once, with the chance 1 - (1 - share)^k.
    The first instant only starts the clock.

    >>> job_mtbf([0, 10, 10, 20], [0, 0, 1, 0]), job_mtbf([0, 10, 10, 20], [0, 0, 1, 0], 0.5)
    (10.0, 16.0)
    """
    distinct = np.unique(np.array([times, nodes], dtype=float), axis=1)
    instants, counts = np.unique(distinct[0], return_counts=True)
    if len(instants) < 2:
        raise ValueError("an MTBF needs failures at two different times at least")
    if not 0 < share <= 1:
        raise ValueError("a job cannot have more nodes than its machine, or none")
    return float(np.ptp(instants) / (1 - (1 - share) ** counts[1:]).sum())
