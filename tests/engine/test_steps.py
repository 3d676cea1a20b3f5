"""The stepped clock gives the floats of a plain pass over everything at every step."""

from functools import partial
from math import inf
from random import Random

import pytest

from noctule.engine import steps
from noctule.engine.simulator import RunTask


@pytest.mark.parametrize("many", [1, 20, 10**6])
def test_no_short_cut_changes_a_bit(monkeypatch, many):
    monkeypatch.setattr(steps, "_MANY", many)
    rng, clock, ended = Random(many), steps.SteppedClock(), []
    sleeps, tasks = {}, {}  # number -> the clock's own handle, what is left, and a rate

    def step_plainly(at_most):
        lengths = [left / rate for _, left, rate in (*sleeps.values(), *tasks.values()) if rate]
        seconds, due = min([at_most, *lengths]), []
        for things, least in (sleeps, steps.PRECISION), (tasks, steps.DONE):
            for number, thing in list(things.items()):
                thing[1] -= thing[2] * seconds
                if not thing[1] >= least:
                    due.append(number)
                    del things[number]
        return seconds, sorted(due)

    for number in range(0, 600, 2):
        seconds = rng.choice([0.1, 0.3, rng.uniform(0, 30)])
        sleeps[number] = [clock.sleep(seconds, partial(ended.append, number)), seconds, 1.0]
        clock.work(task := RunTask(()), partial(ended.append, number + 1), clock.new_rank())
        tasks[number + 1] = [task, 1.0, 0.0]
        for thing in tasks[number + 1], tasks[rng.choice(list(tasks))]:
            thing[2] = rng.choice([0.0, inf, 10.0, 1 / 0.3, rng.random(), rng.random() / 10])
            clock.set_rate(thing[0], thing[2])
        if rng.random() < 0.3 and len(sleeps) > 1:
            clock.cancel(sleeps.pop(rng.choice(list(sleeps)))[0])
            clock.drop(tasks.pop(rng.choice(list(tasks)))[0])
        for at_most in rng.choice([0.0, 0.1, inf]), *(10 ** rng.uniform(-20, -12) for _ in "ab"):
            ended.clear()
            assert (clock.step(at_most), ended) == step_plainly(at_most)
    assert tasks
    assert all(clock.remaining(task) == left for task, left, _ in tasks.values())
