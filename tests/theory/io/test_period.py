import numpy as np
import pytest

from noctule.theory.io import find_period
from noctule.theory.io.period import sample


def square(seconds, burst):
    return (np.arange(seconds * 10) % 200 < burst * 10).astype(float)


@pytest.mark.parametrize(("burst", "confidence"), [(10, 0.9504), (5, 0.8108), (1, 0.6122)])
def test_square_waves(burst, confidence):
    period = find_period(square(200, burst))
    assert period.seconds == 20
    assert period.confidence == pytest.approx(confidence, abs=5e-5)


def test_a_trace_that_ends_in_mid_period_does_not_give_the_harmonic():
    assert find_period(square(210, 5)).seconds == 20


def test_noise_has_no_period():
    noise = np.random.default_rng(0).random((1000, 2000))
    assert not any(find_period(signal) for signal in noise)


@pytest.mark.parametrize("signal", [[], [1.0], [0.0] * 50, [3.0] * 50, [0.0] * 49 + [1.0]])
def test_flat_signals_have_no_period(signal):
    assert find_period(signal) is None


def test_sampling_keeps_short_and_overlapping_bursts():
    assert sample([0.2, 1, 1.5], [0.3, 3, 2], [10, 1, 4], range(5)) == pytest.approx([1, 3, 1, 0])
