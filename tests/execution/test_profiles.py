from itertools import islice

import pytest

from noctule.execution.programs import program_of, totals_of
from noctule.model.errors import InputError
from noctule.model.phases import Transfer, Work, return_code
from noctule.model.profiles import (
    Composed,
    Delay,
    Foreign,
    Homogeneous,
    HomogeneousTotal,
    Parallel,
    Pfs,
    Staging,
)


def test_each_kind_of_step():
    steps = (
        Delay(3),
        Homogeneous(4e9),
        HomogeneousTotal(4e9),
        Parallel((1e9, 6e9), (0,) * 4),
        Pfs(5, 7),
    )
    profile = Composed((Composed(steps, 2),), 3)
    once = [Work(3), Work(4), Work(2), Work(3), Transfer(10, write=False), Transfer(14)]
    assert list(program_of(profile, 2, (1e9, 2e9))) == once * 6
    assert totals_of(profile, 2, (1e9, 2e9)) == (72, 60, 84, 12)


@pytest.mark.parametrize("inner", [Delay(2, ret=3), Composed((Delay(1),), 2, ret=3)])
def test_a_return_code_stops_the_program(inner):
    profile = Composed((Delay(5), inner, Pfs(1, 1, ret=4)), repeat=9)
    assert sum(phase.seconds for phase in program_of(profile, 1)) == 7
    assert totals_of(profile, 1) == (7, 0, 0, 0)
    assert return_code(profile) == 3


def test_phases_are_made_one_at_a_time():
    endless = Composed((Delay(1), Pfs(0, 1)), 10**15)
    assert list(islice(program_of(endless, 1), 3)) == [Work(1), Transfer(1), Work(1)]
    assert totals_of(endless, 1).transfers == 10**15


def test_noise_spares_the_first_phase_and_keeps_the_mean():
    first, *rest = program_of(Composed((Delay(10),), 5000), 1, noise=0.5, seed=1)
    seconds = [phase.seconds for phase in rest]
    assert first == Work(10)
    assert 5 <= min(seconds) < 5.1 and 14.9 < max(seconds) <= 15
    assert sum(seconds) / len(seconds) == pytest.approx(10, abs=0.1)


@pytest.mark.parametrize(
    ("step", "why"),
    [
        (Homogeneous(1, com=1), "sends messages"),
        (Staging(1, "a", "b"), "stages data"),
        (Foreign("smpi", "{}"), "type smpi"),
    ],
)
def test_steps_that_a_program_cannot_hold(step, why):
    with pytest.raises(InputError, match=why):
        totals_of(Composed((step, Pfs(1, 1))), 2)
