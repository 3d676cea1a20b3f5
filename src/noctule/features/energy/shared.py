"""The account of energy where jobs share nodes: a node draws by the cores in use."""

from collections import defaultdict

from noctule.core.agent import Launch
from noctule.core.cluster import Cluster
from noctule.features.energy.account import Account
from noctule.features.energy.hardware import micro
from noctule.features.energy.nodes import BUSY, IDLE, NodeStates
from noctule.model.job import Attempt, spec_of
from noctule.model.portions import amounts_of
from noctule.model.power import Wattage, power_model
from noctule.model.profiles import Delay

_LEAST_CORES = 1e-6
"""As in the cluster, any job takes a little of a core."""


class _Node:
    """`draw` is in microwatts. The jobs' `cores` divide it among them."""

    def __init__(self, watts: Wattage, size: int) -> None:
        self.watts, self.size, self.draw, self.since = watts, size, micro(watts.idle), 0.0
        self.cores: dict[Attempt, float] = {}


class SharedAccount(Account):
    """SimGrid's linear model. Batsim is given plain delays, so its own meter is not used."""

    def __init__(self, nodes: NodeStates) -> None:
        super().__init__(nodes, on_batsim=False)
        self._used: dict[int, _Node] = {}
        self._joules: defaultdict[Attempt, float] = defaultdict(float)

    def on_start(self, cluster: Cluster, attempt: Attempt, launch: Launch) -> None:
        amounts = amounts_of(spec_of(attempt.job).needs)
        for number in attempt.nodes:
            if (node := self._used.get(number)) is None:
                model = power_model(host := cluster.platform.hosts[number])
                assert model
                node = self._used[number] = _Node(model.watts[host.pstate], max(host.cores, 1))
            self._change(node, attempt, max(amounts[0], _LEAST_CORES) if amounts else node.size)

    def on_end(self, cluster: Cluster, attempt: Attempt) -> None:
        for number in attempt.nodes:
            if (node := self._used.get(number)) and attempt in node.cores:
                self._change(node, attempt, 0.0)
        attempt.energy = self._joules.pop(attempt, 0.0)

    def _change(self, node: _Node, attempt: Attempt, cores: float) -> None:
        now, held = self._cluster.now, node.cores
        source, before = BUSY if held else IDLE, node.draw
        if held and node.since < now:
            per_core = before * (now - node.since) / micro(sum(held.values()))
            for each, own in held.items():
                self._joules[each] += per_core * own
                self._note(each, node.since, per_core * own)
        if cores:
            held[attempt] = cores
        else:
            del held[attempt]
        working = sum(own for a, own in held.items() if type(spec_of(a.job).profile) is not Delay)
        node.since, node.draw = now, micro(node.watts.at(min(working / node.size, 1.0)))
        self.nodes.move(source, before, BUSY if held else IDLE, node.draw)
