import numpy as np
import pytest

from noctule.theory.io import idle_fraction, least_size, load_law, overflow_idle
from noctule.theory.io.buffer import stress

TEN = load_law([(40, 0.2)] * 10)


def test_two_senders():
    law = load_law([(2, 0.5)] * 2)
    assert idle_fraction(law, 0, bandwidth=2) == pytest.approx(1 / 5)
    assert idle_fraction(law, 2, bandwidth=2) == pytest.approx(1 / 9)


@pytest.mark.parametrize(
    ("size", "lazy", "idle"),
    [
        (0, 0, 0.24736),
        (50, 0, 0.11591),
        (100, 0, 0.03774),
        (200, 0, 0.00834),
        (400, 0, 0.00049),
        (200, 0.2, 0.00978),
        (400, 0.2, 0.00088),
    ],
)
def test_ten_senders(size, lazy, idle):
    assert idle_fraction(TEN, size, lazy=lazy) == pytest.approx(idle, abs=6e-6)


def test_the_chain_agrees_with_a_walk():
    senders = [(70, 0.3), (45, 0.5), (33, 0.6), (90, 0.1)]
    volumes, chances = np.array(senders).T
    loads = (np.random.default_rng(1).random((200_000, 4)) < chances) @ volumes
    content = idle = 0
    for load in loads.tolist():
        if content > 60:
            idle, content = idle + 1, max(0, content - 100)
        elif content >= 30 or load > 100:
            content = max(0, content + load - 100)
    expected = idle_fraction(load_law(senders), 60, lazy=0.5)
    assert idle / len(loads) == pytest.approx(expected, abs=0.003)


def test_the_closer_model():
    found = [100 * overflow_idle(TEN, size) for size in (0, 50, 100, 200, 400)]
    assert found == pytest.approx([11.41, 4.99, 2.21, 0.51, 0.03], abs=0.006)
    assert overflow_idle(load_law([(40, 0.5)] * 2), 10) == 0


def test_the_closer_model_agrees_with_a_lazy_walk():
    loads = 40 * np.random.default_rng(1).binomial(10, 0.2, 200_000)
    content = waited = 0
    for load in loads.tolist():
        if content >= 30 or load > 100:
            content = max(0, content + load - 100)
        waited, content = waited + max(0, content - 60) / 100, min(content, 60)
    expected = overflow_idle(TEN, 60, lazy=0.5)
    assert waited / (waited + len(loads)) == pytest.approx(expected, abs=0.001)


def test_senders_below_one_unit_still_count():
    assert stress(load_law([(0.3, 0.5)] * 400)) == pytest.approx(0.6)


@pytest.mark.parametrize("target", [0.3, 0.1, 0.01])
def test_least_size_equals_a_scan(target):
    law = load_law([(4, 0.2)] * 10)
    scan = next(size for size in range(99) if idle_fraction(law, size, 10) <= target)
    assert least_size(law, target, 10) == scan


def test_no_buffer_helps_a_file_system_that_is_too_slow():
    with pytest.raises(ValueError, match=r"no buffer brings the idle time under 50\.0%"):
        least_size(load_law([(100, 0.5)] * 4), 0.01)
