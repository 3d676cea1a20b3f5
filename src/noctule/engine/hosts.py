"""The state of each host: who holds it, its power state, and what it draws."""

from collections.abc import Iterable
from enum import IntEnum
from functools import partial

from noctule.engine.clock import Clock
from noctule.engine.meter import Meter
from noctule.engine.sharing import Resource, Sharing
from noctule.model.errors import DecisionError, InputError
from noctule.model.nodeset import NodeSet
from noctule.model.platform import Host, Platform
from noctule.model.power import PowerModel, Wattage, power_model


class HostState(IntEnum):
    SLEEPING = 0
    SWITCHING_ON = 1
    SWITCHING_OFF = 2
    IDLE = 3
    COMPUTING = 4
    """Held by a job, whatever that job does."""
    UNAVAILABLE = 5


_IDLE, _COMPUTING = HostState.IDLE, HostState.COMPUTING


class Hosts:
    """Compute hosts and stores, by id. Only with `energy` do they have power states and a meter.

    Attributes:
        counts: The number of hosts in each state.
        seconds_in_state: Summed over the hosts, each up to its last change, as Batsim counts.
        meter: Its accounts are the states.
        least_busy_watts: The power if every host had the slightest load.
    """

    def __init__(self, platform: Platform, clock: Clock, sharing: Sharing, *, energy: bool) -> None:
        self._platform, self._clock, self._sharing = platform, clock, sharing
        count = platform.size + len(platform.stores)
        self.states = [_IDLE] * count
        self.counts = [count * (state is _IDLE) for state in HostState]
        self.seconds_in_state = [0.0] * len(HostState)
        self._changed = [0.0] * count
        self._holders = [0] * count
        self._processors: dict[int, Resource] = {}
        self._resting: dict[int, HostState] = {}  # asleep or switching
        self._unavailable: set[int] = set()
        self._pstates: dict[int, int] = {}
        self._occupied = [0] * count  # by run times from a log, which stand for full load
        self._models: list[PowerModel] = []
        self.least_busy_watts = 0.0
        self.meter = Meter(clock, count, len(HostState)) if energy else None
        for host in map(platform.host, range(count) if energy else ()):
            self._models.append(_model(host, is_store=host.id >= platform.size))
            self._pstates[host.id] = host.pstate
            self.least_busy_watts += self._models[-1].watts[host.pstate].epsilon
            if self.sleeps_in(host.id, host.pstate):
                self._resting[host.id] = HostState.SLEEPING
            self._update([host.id])

    def hold(self, hosts: list[int], change: int) -> float:
        """A job takes (+1) or leaves (-1) these hosts. Returns `Meter.per_holder` for them."""
        holders = self._holders
        for host in hosts:
            holders[host] += change
        self._update(hosts)
        return self.meter.per_holder(hosts) if self.meter else 0.0

    def occupy(self, hosts: list[int], change: int) -> None:
        """A step that draws full power, and uses no resource, begins (+1) or ends (-1)."""
        if self.meter:
            for host in hosts:
                self._occupied[host] += change
            self.measure(hosts)

    def set_available(self, nodes: NodeSet, available: bool) -> None:
        """A host that is unavailable takes no new job. Those that it has go on."""
        if available:
            self._unavailable.difference_update(nodes)
        else:
            self._unavailable.update(nodes)
        self._update(list(nodes))

    def sleeps_in(self, host: int, pstate: int) -> bool:
        return any(sleep.state == pstate for sleep in self._models[host].sleeps)

    def set_pstate(self, nodes: NodeSet, pstate: int) -> float | None:
        """Change speed at once, or begin to sleep or wake. Returns the seconds that it takes."""
        arrivals: dict[float, list[int]] = {}
        for host in nodes:
            transition = self._transition(host, pstate)
            self._enter(host, pstate if transition is None else transition)
            if transition is not None:
                seconds = self._models[host].switch_seconds(transition)
                arrivals.setdefault(seconds, []).append(host)
        self.measure(nodes)
        for seconds, hosts in arrivals.items():
            self._update(hosts)
            self._clock.after(seconds, partial(self._arrive, hosts, pstate))
        return max(arrivals, default=None)

    def measure(self, hosts: Iterable[int]) -> None:
        """Tell the meter what these hosts draw, after a change in their load or their state."""
        if not self.meter:
            return
        for host in hosts:
            processor, resting = self.processor(host), self._resting.get(host)
            if self._occupied[host] or not processor.capacity:  # SimGrid's rule for speed 0
                load = 1.0
            elif resting is None:
                load = min(processor.usage / processor.capacity, 1.0)
            else:  # a switch is one flop on one core
                load = 0.0 if resting is HostState.SLEEPING else processor.peak / processor.capacity
            watts = self._models[host].watts[self._pstates[host]].at(load)
            holders = self._holders[host]
            account = (_COMPUTING if holders else _IDLE) if resting is None else resting
            self.meter.draw(host, watts, account, holders)

    def processor(self, host: int) -> Resource:
        if host not in self._processors:
            facts = self._platform.host(host)
            self._processors[host] = Resource(facts.speed * facts.cores, peak=facts.speed)
        return self._processors[host]

    def _transition(self, host: int, pstate: int) -> int | None:
        """Mark a host as switching if it must, and return the state that it passes through."""
        model, resting = self._models[host], self._resting.get(host)
        sleeps = {sleep.state: sleep for sleep in model.sleeps}
        refusal = f"host {host} cannot go to power state {pstate}"
        if pstate not in model.computing and pstate not in sleeps:
            choices = ", ".join(map(str, sorted({*model.computing, *sleeps})))
            raise DecisionError(f"{refusal}: it computes or sleeps only in {choices}.")
        if resting is HostState.SLEEPING and pstate not in sleeps:
            self._resting[host] = HostState.SWITCHING_ON
            return sleeps[self._pstates[host]].switch_on
        if resting is not None:
            raise DecisionError(f"{refusal}: it is {resting.name.lower().replace('_', ' ')}.")
        if pstate not in sleeps:
            return None
        if self._holders[host]:
            raise DecisionError(f"{refusal}, where it sleeps: a job runs on it.")
        self._resting[host] = HostState.SWITCHING_OFF
        return sleeps[pstate].switch_off

    def _arrive(self, hosts: list[int], pstate: int) -> None:
        for host in hosts:
            self._enter(host, pstate)
            if self._resting.pop(host) is HostState.SWITCHING_OFF:
                self._resting[host] = HostState.SLEEPING
        self._update(hosts)

    def _enter(self, host: int, pstate: int) -> None:
        model = self._models[host]
        before, after = model.watts[self._pstates[host]], model.watts[pstate]
        self.least_busy_watts += after.epsilon - before.epsilon
        self._pstates[host] = pstate
        speed = model.speeds[pstate]
        self._sharing.resize(self.processor(host), speed * self._platform.host(host).cores, speed)

    def _update(self, hosts: list[int]) -> None:
        now, states, changed, holders = self._clock.now, self.states, self._changed, self._holders
        counts, seconds = self.counts, self.seconds_in_state
        unusual = self._resting or self._unavailable
        for host in hosts:
            old, new = states[host], _COMPUTING if holders[host] else _IDLE
            if unusual:
                gone = host in self._unavailable
                new = HostState.UNAVAILABLE if gone else self._resting.get(host, new)
            seconds[old] += now - changed[host]
            counts[old] -= 1
            counts[new] += 1
            states[host], changed[host] = new, now
        self.measure(hosts)


def _model(host: Host, *, is_store: bool) -> PowerModel:
    if model := power_model(host):
        return model
    if not is_store:
        raise InputError(
            f"host {host.name!r} has no power figures; give it a property such as "
            '<prop id="wattage_per_state" value="95:190"/>.'
        )
    states = range(len(host.speeds))
    return PowerModel(host.speeds, tuple(Wattage(0, 0, 0) for _ in states), (), tuple(states))
