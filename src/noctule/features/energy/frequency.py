"""The rules that choose a job's frequency."""

from math import inf
from typing import NamedTuple

from noctule.features.energy.hardware import Hardware
from noctule.theory.energy import stretch
from noctule.theory.energy.dvfs import least

HIGHEST, FIXED, LEAST_ENERGY, POLICY = "highest", "fixed", "least-energy", "policy"


class Rule(NamedTuple):
    """`level` is that of the fixed rule. `max_slowdown` bounds the stretch that is believed."""

    name: str = HIGHEST
    level: int = 0
    max_slowdown: float = inf

    def levels(self, hardware: Hardware, fluid: float, *, curious: bool = False) -> list[int]:
        """The level that the rule wants, then the slower ones to which a cap may push the job.

        A `curious` scheduler tries one step down at least, since the top teaches it nothing.
        """
        if self.name == FIXED:
            return [self.level]
        shares = hardware.shares
        allowed = [x for x in shares if stretch(x, fluid) <= self.max_slowdown + 1e-12]
        first = 0
        if self.name == LEAST_ENERGY:
            watts = [draw.of(hardware.all) for draw in hardware.busy]
            energies = [stretch(x, fluid) * watts[at] for at, x in enumerate(allowed)]
            first = max(shares.index(least(allowed, energies)), curious and len(shares) > 1)
        return list(range(first, max(len(allowed), first + 1)))
