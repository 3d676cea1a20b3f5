import random
from dataclasses import replace

import pytest

from noctule.theory.io import Application, persched
from noctule.theory.io.pattern import Piece, fill

T1 = Application(4480, 128.2, 5.12, 512)
T2 = Application(76.8, 235.8, 0.64, 64)
AP = Application(15360, 423.4, 1.28, 128)


@pytest.mark.parametrize(
    ("mix", "shortest", "bound", "efficiency", "dilation"),
    [
        ([T2] * 10, 900, 0.172, 0.0973, 1.896),
        ([T1, T2, T2], 4544, 0.827, 0.824, 1.007),
        ([AP] * 5, 16000, 0.979, 0.979, 1.000),
        ([T1, AP], 16000, 0.988, 0.986, 1.009),
    ],
)
def test_published_table(mix, shortest, bound, efficiency, dilation):
    pattern = persched(mix, 3, shortest=shortest)
    pattern.check()
    assert pattern.efficiency_bound(640) == pytest.approx(bound, abs=1e-3)
    assert pattern.system_efficiency(640) == pytest.approx(efficiency, abs=1e-3)
    assert pattern.dilation == pytest.approx(dilation, abs=2e-3)


@pytest.mark.parametrize(
    ("t2", "ap", "efficiency", "dilation"),
    [(8, 1, 0.290, 1.429), (6, 2, 0.480, 1.087), (4, 3, 0.647, 1.014)],
)
def test_published_table_with_many_instances(t2, ap, efficiency, dilation):
    """A narrower search than the study's, which takes seconds."""
    pattern = persched([T2] * t2 + [AP] * ap, 3, shortest=16000, span=1.1)
    pattern.check()
    assert pattern.system_efficiency(640) == pytest.approx(efficiency, abs=0.01)
    assert pattern.dilation == pytest.approx(dilation, rel=0.05)


def test_two_equal_applications_take_turns():
    pattern = persched([Application(1, 1, 1)] * 2, 1)
    assert (pattern.length, pattern.dilation) == (2, 1)
    assert pattern.transfers == [[[Piece(0, 1, 1)]], [[Piece(1, 2, 1)]]]


@pytest.mark.parametrize("seed", range(30))
def test_random_patterns_are_valid(seed):
    draw = random.Random(seed).uniform
    mix = [Application(draw(1, 9), draw(1, 20), draw(1, 8)) for _ in range(2 + seed % 5)]
    pattern = persched(mix, 7, step=0.1)
    pattern.check()
    assert pattern.dilation >= 1 - 1e-9
    assert pattern.system_efficiency(9) <= pattern.efficiency_bound(9) + 1e-9


@pytest.mark.parametrize(
    ("second", "fault"),
    [
        ([[Piece(0.5, 1.5, 1)]], "exceeds the bandwidth at 0.5"),
        ([[Piece(1, 1.5, 2)]], "exceeds its cap"),
        ([[Piece(1, 1.5, 1)]], "moves 0.5"),
        ([[Piece(1, 2, 1)], [Piece(2, 3, 1)]], "no time to work"),
        ([], "no instance"),
    ],
)
def test_the_check_finds_each_fault(second, fault):
    pattern = fill([Application(1, 1, 1)] * 2, 1, 4)
    with pytest.raises(ValueError, match=fault):
        replace(pattern, transfers=[[[Piece(0, 1, 1)]], second]).check()


def test_hopeless_searches_are_refused():
    with pytest.raises(ValueError, match="differ so much"):
        persched([Application(1, 1, 1), Application(1e6, 1, 1)], 1)
    with pytest.raises(ValueError, match="room for every"):
        persched([Application(1, 100, 1)] * 12, 1)
