"""Single decisions. Whole runs under each strategy are in tests/core/test_runner_strategies.py."""

import random
from math import inf

import numpy as np
import pytest

from noctule.theory.io import STRATEGIES, Request, greedy
from noctule.theory.io.next_event import max_min


def requests(seed):
    draw = random.Random(seed).uniform
    return [
        Request(
            cap=min(10, draw(0.5, 14)),
            volume=10 ** draw(-3, 3),
            posted=draw(50, 100),
            release=draw(0, 50),
            progress=draw(0, 50),
            last_end=draw(0, 50),
            period=10 ** draw(0, 4),
        )
        for _ in range(1 + seed % 8)
    ]


@pytest.mark.parametrize("name", STRATEGIES)
def test_rates_respect_both_caps_and_waste_nothing(name):
    for seed in range(150):
        pending = requests(seed)
        rates = STRATEGIES[name](pending, 10.0, 100.0, (inf, 100.5, 300)[seed % 3])
        assert all(0 <= a <= r.cap for a, r in zip(rates, pending, strict=True))
        usable = min(10, sum(request.cap for request in pending))
        assert sum(rates) == pytest.approx(max(rates) if name == "exclusive" else usable)


def test_rounding_does_not_break_a_tie():
    assert greedy([Request(1, 1), Request(1, 1)], 1, [0.1 + 0.2, 0.3]) == [1, 0]


def test_look_ahead_equals_its_plain_statement():
    for seed in range(200):
        pending, scored = requests(seed), []
        for k in range(len(pending)):
            keys = [-1 if i == k else r.yield_at(100) for i, r in enumerate(pending)]
            rates = greedy(pending, 10, keys)
            pairs = list(zip(pending, rates, strict=True))
            step = min(20, *(r.volume / a for r, a in pairs if a))
            low = min((r.progress + a * step / r.cap) / (100 + step - r.release) for r, a in pairs)
            scored.append((-round(low, 9), k, rates))
        chosen = STRATEGIES["look-ahead-greedy-yield"](pending, 10, 100, 120)
        assert chosen == pytest.approx(min(scored)[2])


def test_set_10_passes_on_what_a_set_cannot_use():
    pending = [Request(2, 9, period=1), Request(10, 9, period=10), Request(10, 9, period=100)]
    assert STRATEGIES["set-10"](pending, 10, 0, inf) == pytest.approx([2, 80 / 11, 8 / 11])


def test_the_max_min_step():
    caps = np.array([10.0, 8, 5])
    one = np.ones((1, 1))
    rates = max_min(caps, np.array([4.8, 6, 7.2]), np.full(3, 10.0), 2 * one, caps * one, 10 * one)
    assert rates[0] == pytest.approx([8.2222, 1.7778, 0], abs=5e-5)
