"""Periodic checkpoints when the gaps between a machine's failures follow any law.

From one interruption to the next, a job waits out the downtime, recovers, and keeps the work of
each period that it finishes and saves. Its efficiency is that work over the time between
interruptions, both summed over many of them. No formula gives these times for a job on a part of
the machine, so they are drawn, always with the same seed.
"""

import numpy as np

from noctule.theory.resilience.laws import FailureLaw
from noctule.theory.resilience.periods import Costs

_DRAWS = 2**18


class Interruptions:
    """Those of a job with this `mtbf`, on a machine that fails every `machine_mtbf` on average.

    The gaps have the shape of `law`. Each failure strikes the job with the same chance, and one
    within the downtime costs nothing.
    """

    def __init__(self, law: FailureLaw, machine_mtbf: float, mtbf: float, costs: Costs) -> None:
        rng, self._costs = np.random.default_rng(0), costs
        times = np.append(0.0, law.draw(rng, _DRAWS).cumsum())
        lap = _DRAWS * machine_mtbf  # the trace repeats, for a job that few failures strike
        times = times[:-1] * (lap / times[-1])
        laps, repaired = np.divmod(times + costs.downtime, lap)
        first = np.searchsorted(times, repaired, side="right")
        strikes = first + rng.geometric(min(machine_mtbf / mtbf, 1.0), _DRAWS) - 1
        cycles = (laps + strikes // _DRAWS) * lap + times[strikes % _DRAWS] - times
        self._total = float(cycles.sum())
        self._usable = np.maximum(cycles - costs.downtime - costs.recovery, 0.0)

    def waste(self, period: float) -> float:
        """The share of the time that is not useful work."""
        saved = np.floor(self._usable / (period + self._costs.checkpoint)).sum()
        return 1 - period * float(saved) / self._total

    def best_period(self, near: float) -> float:
        """Within a factor of 16. The waste has small teeth, on which a descent would catch."""
        for span in 16, 1.25:
            near = min((near * np.geomspace(1 / span, span, 41)).tolist(), key=self.waste)
        return near
