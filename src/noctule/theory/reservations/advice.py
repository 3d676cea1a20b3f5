"""From past run times to the requests worth making, and what they save."""

from dataclasses import dataclass
from math import inf, sqrt

import numpy as np
from numpy.typing import ArrayLike

from noctule.theory.reservations.laws import Floats, kaplan_meier
from noctule.theory.reservations.learning import LawFit, fit_law, within
from noctule.theory.reservations.optimal import optimal_sequence
from noctule.theory.reservations.sequences import (
    FREE,
    HPC,
    CheckpointCosts,
    Prices,
    RequestSequence,
)


@dataclass(frozen=True)
class WalltimeAdvice:
    """The optimal sequence for a fitted law, beside the habit of asking for the longest run.

    Both costs are expected under that law. A job that outlasts the habit asks for the upper
    bound, or else for half as much again each time. `killed` are the runs that needed more time.
    """

    runs: Floats
    killed: Floats
    fit: LawFit
    sequence: RequestSequence
    expected_cost: float
    longest_run_cost: float

    @property
    def saving(self) -> float:
        """The share of the habit's cost that is saved. Forced checkpoints can make it negative."""
        return 1 - self.expected_cost / self.longest_run_cost

    @property
    def misfit(self) -> float:
        """The largest gap between the fitted law and the runs: Kolmogorov and Smirnov's D."""
        (seen, beyond), law = kaplan_meier(self.runs, self.killed), self.fit.law
        gaps = np.abs(beyond + (1 - beyond) * seen.survival(law.values) - law.tails()[1:])
        return float(gaps[law.values <= (self.longest if beyond else inf)].max(initial=0.0))

    @property
    def fits_badly(self) -> bool:
        """By that test, at its 5% level."""
        runs = len(self.runs) + len(self.killed)
        return self.fit.name != "discrete" and self.misfit > 1.36 / sqrt(runs)

    @property
    def longest(self) -> float:
        return float(np.append(self.runs, self.killed).max())

    @property
    def finished(self) -> Floats:
        """For each request, the probability that the job is over by its end."""
        return (1 - self.fit.law.survival(self.sequence.milestones)).clip(0, 1)


def advise_walltime(
    runs: ArrayLike,
    prices: Prices = HPC,
    checkpoints: str = "none",
    costs: CheckpointCosts = FREE,
    *,
    fit: str | LawFit = "auto",
    upper: float = inf,
    killed: ArrayLike = (),
) -> WalltimeAdvice:
    """Fit a law to the runs, unless `fit` is one already, and find its optimal sequence.

    `upper` is the longest that a run can take. The sequence then ends there. `killed` has the
    times of other runs, which were stopped at their limit and needed more.
    """
    runs, killed = within(runs, killed, upper)
    longest = float(np.append(runs, killed).max())
    fitted = fit_law(runs, fit, upper=upper, killed=killed) if isinstance(fit, str) else fit
    sequence = optimal_sequence(fitted.law, prices, checkpoints, costs)
    last = upper if upper < inf else longest  # a fit may leave out a stray long run
    sequence = sequence.reaching(last, last)
    habit = RequestSequence((longest,))
    cost, habit_cost = (each.expected_cost(fitted.law, prices, upper) for each in (sequence, habit))
    advice = WalltimeAdvice(runs, killed, fitted, sequence, cost, habit_cost)
    if fit == "auto" and advice.fits_badly:  # no family has several modes
        return advise_walltime(
            runs, prices, checkpoints, costs, fit="discrete", upper=upper, killed=killed
        )
    return advice
