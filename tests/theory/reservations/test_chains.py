from itertools import combinations

import numpy as np
import pytest
from pytest import approx

from noctule.theory.reservations import CLOUD, SLANT, Chain, optimal_sequence, split_trace
from noctule.theory.reservations.chains import constant_pieces


def test_slant_totals():
    assert SLANT.mean == 7157
    assert SLANT.deviation == approx(817.0, abs=0.05)
    assert np.average(SLANT.peaks, weights=SLANT.means) == approx(25.756, abs=5e-4)


def test_which_task_runs():
    running = SLANT.running(6000)
    assert running[4:] == approx([0.037, 0.481, 0.403], abs=5e-4)
    assert 1 - running.sum() == approx(0.078, abs=5e-4)


def test_likely_memory():
    seconds = np.arange(12000)
    memory = SLANT.likely_memory(seconds)
    changes = np.flatnonzero(np.diff(memory, prepend=0))
    assert dict(zip(changes, memory[changes], strict=True)) == {0: 3.5, 132: 10, 1727: 50, 5783: 10}
    assert np.flatnonzero(SLANT.running(seconds).max(axis=1) <= 0.1)[0] == 8204


@pytest.mark.parametrize(
    ("checkpoints", "tau", "cost", "first"),
    [("none", None, 8985.5, 8580), ("all", None, 8166.3, 7140), ("all", 0.1, 7621.3, 6480)],
)
def test_slant_sequences(checkpoints, tau, cost, first):
    law = SLANT.law(200, upper=12000)
    best = optimal_sequence(law, CLOUD, checkpoints, SLANT.checkpoint_costs(tau))
    assert best.expected_cost(law, CLOUD) == approx(cost, abs=0.05)
    assert best.milestones[0] == first


def test_samples_give_the_chain_back():
    lengths = SLANT.sample(20_000, np.random.default_rng(0))
    assert lengths.min() > 0
    again = Chain.from_runs(lengths, [SLANT.peaks])
    assert again.means == approx(SLANT.means, rel=0.035)  # redrawing lifts tasks 6 and 7 by 3%
    assert again.deviations[2:5] == approx(SLANT.deviations[2:5], rel=0.02)


def test_pieces_equal_brute_force():
    rng = np.random.default_rng(0)
    for pieces in (1, 2, 3, 4) * 5:
        levels = rng.normal(size=10)
        best = min(
            combinations(range(1, 10), pieces - 1),
            key=lambda cuts, x=levels: sum(len(p) * p.var() for p in np.split(x, cuts)),
        )
        assert constant_pieces(levels, pieces) == list(best)


def test_a_trace_is_split_at_its_steps_and_not_at_its_dips():
    times = np.arange(0, 3000, 2)
    memory = np.select([times < 500, times < 2000], [2.0, 50.0], 8.0)
    memory[(times > 600) & (times < 1900) & (times % 200 < 60)] = 1
    for tasks in (3, [500, 2000]):
        lengths, peaks = split_trace(times, memory, tasks)
        assert (lengths.tolist(), peaks.tolist()) == ([500, 1500, 1000], [2, 50, 8])
    for tasks in (0, 500, [2000, 500], [4000]):
        with pytest.raises(ValueError):
            split_trace(times, memory, tasks)


def test_what_the_real_runs_say_of_the_model(public_data):
    table = np.loadtxt(public_data / "runtimes/SLANT_task_durations.csv", delimiter=",", skiprows=1)
    lengths, peaks = table[:, 5].reshape(88, 7), table[:, 6].reshape(88, 7) / 1e6
    chain = Chain.from_runs(lengths, peaks)
    assert chain.means == approx([260, 869, 590, 460, 3048, 800, 1130], abs=0.5)
    assert chain.peaks[3] == approx(13, abs=0.7)
    assert np.corrcoef(lengths.T)[0, [1, 4]] == approx([0.998, 0.114], abs=0.01)
    assert np.loadtxt(public_data / "runtimes/SLANT_walltime.log").mean() == approx(7511, abs=0.5)
