"""The power states of a host, from the properties that SimGrid and Batsim read."""

from functools import cache
from math import inf
from typing import NamedTuple

from noctule.model.errors import InputError
from noctule.model.hosts import alike
from noctule.model.nodeset import NodeSet
from noctule.model.platform import Host, Platform

WATTS = "wattage_per_state"


class Wattage(NamedTuple):
    """Watts in one power state: with no load, with the slightest load, and with every core busy."""

    idle: float
    epsilon: float
    full: float

    def at(self, load: float) -> float:
        """Watts at a load between 0 and 1."""
        return self.epsilon + load * (self.full - self.epsilon) if load > 0 else self.idle


class Sleep(NamedTuple):
    """A sleep state, and the states that a host passes through on its way there and back."""

    state: int
    switch_off: int
    switch_on: int


class PowerModel(NamedTuple):
    """`speeds` and `watts` have one entry for each power state."""

    speeds: tuple[float, ...]
    watts: tuple[Wattage, ...]
    sleeps: tuple[Sleep, ...]
    computing: tuple[int, ...]
    """The states in which jobs run: those that `sleeps` does not name."""

    def switch_seconds(self, transition: int) -> float:
        """How long a switch lasts: Batsim computes one flop in the transition state."""
        return 1 / self.speeds[transition]


def power_model(host: Host) -> PowerModel | None:
    """Read `wattage_per_state` (once `watt_per_state`) and `sleep_pstates`. None without watts.

    >>> power_model(Host(0, "n0", properties={"watt_per_state": "95:190"})).watts
    (Wattage(idle=95.0, epsilon=95.0, full=190.0),)
    """
    properties = host.properties
    watts = properties.get(WATTS, properties.get("watt_per_state"))
    if watts is None:
        return None
    try:
        return _parse(host.speeds, watts, properties.get("sleep_pstates", ""))
    except ValueError as error:
        raise InputError(f"host {host.name!r}: {error}") from None


def energy_gap(platform: Platform, *, on_batsim: bool = False) -> str | None:
    """Why the platform does not fully describe its energy, or None if it does.

    A store with no watts draws none here. Batsim aborts on it, on a master whose watts are
    wrong, and on the older name `watt_per_state`.
    """
    hosts = [host for host, _ in alike(platform.hosts)]
    needed = [*hosts, *platform.stores] if on_batsim else hosts
    master = [platform.master] if on_batsim and platform.master else []
    try:
        for host in *hosts, *platform.stores, *(m for m in master if WATTS in m.properties):
            power_model(host)
    except InputError as error:
        return str(error)
    for host in needed:
        if not has_watts(host):
            return f"host {host.name!r} has no wattages."
        if on_batsim and WATTS not in host.properties:
            return f"host {host.name!r} has watt_per_state, which Batsim ignores; call it {WATTS}."
    return None


def has_watts(host: Host) -> bool:
    return WATTS in host.properties or "watt_per_state" in host.properties


class HostKind(NamedTuple):
    """A host in its initial power state."""

    busy_watts: float
    speed: float


_last_kinds: list[tuple[Platform, list[tuple[HostKind, NodeSet]]]] = []


def kinds_of_hosts(platform: Platform) -> list[tuple[HostKind, NodeSet]]:
    """The nodes of each kind, from the lowest busy power up. A placement asks at every start."""
    if not _last_kinds or _last_kinds[0][0] is not platform:
        runs: dict[HostKind, list[NodeSet]] = {}
        for host, count in alike(platform.hosts):
            if (model := power_model(host)) is None:
                raise InputError(f"{platform.name}: give host {host.name!r} a wattage_per_state.")
            kind = HostKind(model.watts[host.pstate].full, host.speed)
            runs.setdefault(kind, []).append(NodeSet(range(host.id, host.id + count)))
        kinds = [(kind, NodeSet.union_of(sets)) for kind, sets in runs.items()]
        _last_kinds[:] = [(platform, sorted(kinds, key=lambda each: each[0].busy_watts))]
    return _last_kinds[0][1]


@cache
def _parse(speeds: tuple[float, ...], watts: str, sleeps: str) -> PowerModel:
    wattages = tuple(map(_wattage, watts.split(",")))
    if len(wattages) != len(speeds):
        raise ValueError(
            f"wattage_per_state has {len(wattages)} states and speed has {len(speeds)}; "
            "give both one entry for each state, with commas between."
        )
    states = tuple(_sleep(text, speeds) for text in sleeps.split(",") if text.strip())
    asleep = [sleep.state for sleep in states]
    switching = {state for sleep in states for state in sleep[1:]}
    if len(set(asleep) - switching) != len(asleep):
        raise ValueError(f"sleep_pstates {sleeps!r} uses a sleep state twice; give each one role.")
    computing = tuple(sorted(set(range(len(speeds))) - switching - set(asleep)))
    if not computing:
        raise ValueError(f"sleep_pstates {sleeps!r} leaves no state to compute in; add one.")
    return PowerModel(speeds, wattages, states, computing)


def _wattage(text: str) -> Wattage:
    try:
        values = [float(value) for value in text.split(":")]
    except ValueError:
        values = []
    if len(values) not in (2, 3) or not all(0 <= value < inf for value in values):
        raise ValueError(
            f"wattage_per_state has {text.strip()!r}; write watts as idle:full or "
            "idle:epsilon:full, such as 95:190.5."
        )
    return Wattage(values[0], values[-2], values[-1])


def _sleep(text: str, speeds: tuple[float, ...]) -> Sleep:
    parts = [part.strip() for part in text.split(":")]
    if len(parts) != 3 or not all(part.isdecimal() and int(part) < len(speeds) for part in parts):
        raise ValueError(
            f"sleep_pstates has {text.strip()!r}; write sleep:off:on, "
            f"with three states from 0 to {len(speeds) - 1}."
        )
    sleep = Sleep(*map(int, parts))
    if not (speeds[sleep.switch_off] and speeds[sleep.switch_on]):
        raise ValueError(
            f"sleep_pstates {text.strip()!r} switches at speed 0, which never ends; "
            "give a switch of t seconds the speed 1/t."
        )
    return sleep
