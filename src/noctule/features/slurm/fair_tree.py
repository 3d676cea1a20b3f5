"""Decayed usage, and the Fair Tree ranking that follows from it."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import groupby
from math import inf

from noctule.features.slurm.request import Request
from noctule.features.slurm.site import Association, Site, Weights

_LN_2 = 0.693  # as Slurm rounds it


class Usage:
    """Charges the running jobs once in each `PriorityCalcPeriod`.

    Attributes:
        time: Of the last calculation.
        used: By user association, in billing units times seconds.
    """

    def __init__(self, weights: Weights, charges_at_end: bool, time: float) -> None:
        self.time, self.period = time, weights.period
        self.used: dict[Association, float] = defaultdict(float)
        self._decay = 1 - _LN_2 / weights.half_life if weights.half_life else 1.0
        self._charges_at_end = charges_at_end
        self._rates: dict[Association, float] = defaultdict(float)
        self._new: dict[Request, float] = {}
        """The starts since `time`. Older jobs are summed in `_rates`."""

    def advance(self, now: float) -> None:
        period = self.period
        while self.time + period <= now:
            self.time += period
            kept = self._decay**period
            for association, rate in self._rates.items():
                self.used[association] = (self.used[association] + rate * period) * kept
            for request, start in self._new.items():
                self._charge(request, self.time - start)
                self._rates[request.association] += _rate(request)
            self._new.clear()

    def started(self, request: Request, now: float) -> None:
        self.advance(now)
        self._new[request] = now
        self._rates[request.association] += 0.0  # so that its usage decays from now on

    def ended(self, request: Request, now: float) -> None:
        self.advance(now)
        if (since := self._new.pop(request, None)) is None:
            self._rates[request.association] -= _rate(request)
        if self._charges_at_end:
            self._charge(request, now - (self.time if since is None else since))

    def _charge(self, request: Request, seconds: float) -> None:
        self.used[request.association] += _rate(request) * seconds * self._decay**seconds


def _rate(request: Request) -> float:
    return request.tres["billing"] * request.qos.usage_factor


def fair_shares(site: Site, used: dict[Association, float]) -> dict[Association, float]:
    """Each user association's factor: of N, the first in the walk has N/N, the last 1/N."""
    children: dict[Association | None, list[Association]] = defaultdict(list)
    totals: dict[Association, float] = defaultdict(float)
    for each in site.associations.values():
        above = [a for a in each.lineage()[1:] if a.shares is not None or not a.parent]
        if each.user or each.shares is not None:  # an account set to `parent` is passed through
            children[above[0] if above else None].append(each)
        for owner in (each, *above) if each.user else ():
            totals[owner] += used.get(each, 0.0)
    levels = {}
    for siblings in children.values():
        shares = sum(each.shares or 0 for each in siblings)
        usage = sum(totals[each] for each in siblings)
        for each in siblings:
            if each.shares == 0:
                levels[each] = 0.0
            elif each.shares is None or totals[each] <= 0:
                levels[each] = inf
            else:
                levels[each] = each.shares / shares / (totals[each] / usage)

    def walk(siblings: list[Association]) -> Iterator[list[Association]]:
        """The users that share a rank, from the best. Tied accounts pool their children."""
        for _, same in groupby(sorted(siblings, key=levels.__getitem__)[::-1], levels.__getitem__):
            tied = list(same)
            below = walk([child for each in tied for child in children.get(each, ())])
            if first := [each for each in tied if each.user] + next(below, []):
                yield first
            yield from below

    ranks = list(walk(children[None]))
    count = left = sum(map(len, ranks))
    factors: dict[Association, float] = {}
    for users in ranks:
        factors |= dict.fromkeys(users, left / count)
        left -= len(users)
    return factors
