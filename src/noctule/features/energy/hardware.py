"""What each node draws in each state.

Powers are whole microwatts, so that adding one and taking it away leaves no trace. Sets of nodes
are bit masks: a job moves its nodes through several sets, and `NodeSet` would triple a run's cost.
"""

from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

from noctule.model.errors import InputError
from noctule.model.hosts import alike
from noctule.model.masks import Mask, lowest
from noctule.model.platform import Host, Platform
from noctule.model.power import PowerModel, power_model
from noctule.theory.energy import Switch

MICRO = 1_000_000


class Draw:
    """Microwatts for each node."""

    def __init__(self, parts: Iterable[tuple[Mask, int]]) -> None:
        merged: dict[int, Mask] = defaultdict(int)
        for mask, each in parts:
            merged[each] |= mask
        self._parts = sorted(merged.items(), reverse=True)
        self.most, self.least = self._parts[0][0], self._parts[-1][0]

    def of(self, mask: Mask) -> int:
        if self.most == self.least:
            return self.most * mask.bit_count()
        return sum(each * (mask & nodes).bit_count() for each, nodes in self._parts)

    def at_worst(self, count: int) -> int:
        """What the hungriest `count` nodes draw."""
        if self.most == self.least:
            return self.most * count
        total = 0
        for each, nodes in self._parts:
            taken = min(count, nodes.bit_count())
            total, count = total + each * taken, count - taken
        return total

    def least_of(self, mask: Mask, count: int, last: Mask = 0) -> Mask:
        """The `count` of these nodes that draw least. Among equals, those in `last` come last."""
        taken = 0
        for _, nodes in reversed(self._parts):
            for part in mask & nodes & ~last, mask & nodes & last:
                taken |= lowest(part, min(count - taken.bit_count(), part.bit_count()))
        return taken


class Level(NamedTuple):
    """A power state in which jobs run. `share` is its speed over that of the initial state."""

    share: float
    pstate: int
    speed: float
    idle: int
    busy: int


class Group:
    """Nodes with the same power states.

    Attributes:
        levels: One for each of the machine's `shares`: its slowest state that is no slower.
        sleep: The sleep state that draws least; None if it has none.
        off: What it draws there. `falling` and `rising` are what the two switches draw.
    """

    def __init__(self, mask: Mask, model: PowerModel, initial: int, cores: int) -> None:
        self.mask, self.cores = mask, cores
        speeds, watts = model.speeds, model.watts
        top = speeds[initial]
        slower = {speeds[state]: state for state in model.computing if 0 < speeds[state] < top}
        self.levels = [
            Level(
                round(speeds[state] / top, 9) if top else 1.0,
                *(state, speeds[state], micro(watts[state].idle), micro(watts[state].full)),
            )
            for state in (initial, *(slower[speed] for speed in sorted(slower, reverse=True)))
        ]
        self.idle = self.off = self.falling = self.rising = self.levels[0].idle
        self.fall_seconds = self.rise_seconds = 0.0
        self.sleep: int | None = None
        if model.sleeps:
            self.sleep, down, up = min(model.sleeps, key=lambda sleep: watts[sleep.state].idle)
            # SimGrid counts a host of speed 0 as loaded, and a switch loads one core.
            self.off = micro(watts[self.sleep].at(not speeds[self.sleep]))
            self.falling, self.rising = (micro(watts[state].at(1 / cores)) for state in (down, up))
            self.fall_seconds, self.rise_seconds = map(model.switch_seconds, (down, up))

    @property
    def break_even(self) -> float:
        down, up = self.fall_seconds, self.rise_seconds
        costs = down, down * self.falling / MICRO, up, up * self.rising / MICRO
        return Switch(self.idle / MICRO, self.off / MICRO, *costs).break_even


class Hardware:
    """The power states of a platform whose compute hosts all have some.

    Attributes:
        shares: The frequencies of all nodes, from 1 down. A level is an index into this.
        busy: What a node draws under a job, for each level.
        stores: The constant microwatts of the storage hosts, as Batsim counts them.
    """

    def __init__(self, platform: Platform) -> None:
        masks: dict[tuple[PowerModel, int, int], Mask] = defaultdict(int)
        for host, count in alike(platform.hosts):
            model = power_model(host)
            assert model
            if host.pstate not in model.computing:
                raise InputError(
                    f"{platform.name}: host {host.name!r} starts in power state {host.pstate}, "
                    f'where no job runs; give it pstate="{model.computing[0]}".'
                )
            masks[model, host.pstate, host.cores] |= ((1 << count) - 1) << host.id
        self.all: Mask = (1 << platform.size) - 1
        self.groups = groups = [Group(mask, *facts) for facts, mask in masks.items()]
        self.shares = sorted({level.share for g in groups for level in g.levels}, reverse=True)
        for group in groups:
            group.levels = [
                min(level for level in group.levels if level.share >= x) for x in self.shares
            ]
        levels = range(len(self.shares))
        self.busy = [Draw((g.mask, g.levels[at].busy) for g in groups) for at in levels]
        self.waiting = [Draw((g.mask, g.levels[at].idle) for g in groups) for at in levels]
        self.idle, self.off = self.waiting[0], Draw((g.mask, g.off) for g in groups)
        self.stores = sum(map(_store_draw, platform.stores))
        self.fall_seconds = max(group.fall_seconds for group in groups)
        self.rise_seconds = max(group.rise_seconds for group in groups)

    def share_on(self, mask: Mask, level: int) -> float:
        """The frequency of the slowest of these nodes at this level, which paces their job."""
        if len(self.groups) == 1:
            return self.shares[level]
        return min((g.levels[level].share for g in self.groups if g.mask & mask), default=1.0)


def micro(watts: float) -> int:
    return round(watts * MICRO)


def _store_draw(store: Host) -> int:
    model = power_model(store)
    return micro(model.watts[store.pstate].at(not store.speed)) if model else 0
