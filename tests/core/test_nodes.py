"""Nodes that leave service and return, against a table with one entry for each node."""

from math import inf
from random import Random

import pytest

from noctule import Agent, NodeSet
from tests.tools import run, tied_jobs

SIZE = 8


class Withdraws(Agent):
    """Withdrawals overlap, and their nodes return before or after the time that was announced."""

    reads_plan = True

    def __init__(self, seed):
        self.draw, self.pending = Random(seed), []
        self.until = {}

    def on_begin(self, cluster):
        for time in range(1, 60):
            cluster.call_at(time, lambda: self.act(cluster))

    def act(self, cluster):
        draw, ending = self.draw, cluster.now > 50
        if not ending and len(self.pending) < draw.randint(1, 4):
            nodes = draw.sample(range(SIZE), draw.randint(1, 3))
            until = draw.choice([inf, cluster.now + draw.randint(1, 12)])
            self.until |= {node: inf if node in self.until else until for node in nodes}
            self.pending.append(nodes)
            cluster.nodes.withdraw(NodeSet(nodes), until=until)
        elif self.pending:
            nodes = self.pending.pop(draw.randrange(len(self.pending)))
            self.until = {n: t for n, t in self.until.items() if any(n in p for p in self.pending)}
            cluster.nodes.restore(NodeSet(nodes))

    def after_policy(self, cluster, decided):
        back = [self.until.get(node, 0) for node in range(SIZE)]
        for attempt in cluster.running:
            for node in attempt.nodes:
                back[node] = max(back[node], attempt.expected_end)
                assert cluster.nodes.running_on(node) == [attempt]
        plan = cluster.plan.copy()
        plan.release_all()
        for time in range(int(cluster.now), int(cluster.now) + 20):
            assert plan.free_at(time) == sum(each <= time for each in back)


@pytest.mark.parametrize("policy", ["easy", "conservative"])
def test_the_plan_counts_on_a_node_once_its_job_has_ended_and_it_is_expected_back(policy):
    for seed in range(8):
        run(SIZE, *tied_jobs(seed, count=25), policy=policy, agents=[Withdraws(seed)])
