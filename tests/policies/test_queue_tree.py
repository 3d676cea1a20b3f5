"""The tree of a long queue, against a scan."""

from math import inf
from random import Random

import pytest

from noctule.policies import queue_tree
from noctule.policies.queue_tree import FIRST, QueueTree


@pytest.mark.parametrize("widest", [4, 32])
def test_the_tree_finds_what_a_scan_finds(widest, monkeypatch):
    monkeypatch.setattr(queue_tree, "WIDEST", widest)
    draw, tree, entries, hits = Random(widest), QueueTree(), [], 0
    for step in range(4000):
        if draw.random() < (0.8 if step % 1000 < 400 else 0.2):  # it fills, and drains to nothing
            size = draw.randint(1, 30)
            estimate = draw.choice([inf, 600 // size, draw.randint(1, 600)])
            entries.append(((0, draw.choice([0, step, draw.random()]), step), estimate, None, size))
            tree.add(entries[-1])
        elif entries:
            tree.remove(entries.pop(draw.randrange(len(entries)))[0])
        after = draw.choice(entries)[0] if entries and step % 2 else FIRST
        free, extra, shadow = draw.randint(1, 30), draw.randint(-9, 5), draw.randint(10, 100)
        fitting = [e for e in entries if e[3] <= free and (e[3] <= extra or 10 + e[1] <= shadow)]
        expected = min((entry for entry in fitting if entry[0] > after), default=None)
        assert tree.first(after, free, extra, 10, shadow) == expected, step
        hits += expected is not None
    assert 1000 < hits < 3500
