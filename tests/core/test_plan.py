"""The plan alone, against a list with one cell for each second."""

from math import inf
from random import Random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from noctule import Busy, JobSpec, Plan
from noctule.core import long_steps, steps
from noctule.model.job import new_job

NODES, HORIZON = 6, 120


def job(size, estimate):
    return new_job(JobSpec("j", 0.0, size, estimate, Busy(1.0)), 0.0, 0)


@given(
    st.lists(st.tuples(st.integers(1, NODES), st.integers(1, 8), st.integers(0, 9)), max_size=12)
)
def test_reservations_take_the_earliest_slot_and_leave_no_trace(draws):
    plan, free, held = Plan(NODES), [NODES] * HORIZON, []

    def book(job, start, sign):
        for second in range(start, start + job.estimate):
            free[second] -= sign * job.size

    def earliest(job):
        return next(t for t in range(HORIZON) if min(free[t : t + job.estimate]) >= job.size)

    for size, estimate, drop in draws:
        new = job(size, estimate)
        start = earliest(new)
        assert (plan.earliest_start(new), plan.fits(new)) == (start, start == 0)
        assert plan.reserve(new) == start
        book(new, start, 1)
        held.append([new, start])
        if drop < len(held):
            plan.release(held[drop][0])
            book(*held.pop(drop), -1)
            for entry in held:
                book(*entry, -1)
                entry[1] = earliest(entry[0])
                assert plan.move_forward(entry[0]) == entry[1]
                book(*entry, 1)
        assert [plan.free_at(t) for t in range(HORIZON)] == free
        assert plan.least_free(drop, drop + 5) == min(free[drop : drop + 5])
    plan.release_all()
    assert list(plan) == [(0, NODES)]


@pytest.mark.parametrize("long", [2, 1000], ids=["arrays", "lists"])
def test_moving_forward_equals_lifting_and_placing_again(long, monkeypatch):
    """Whole times make ties, and tenths make sums that round."""
    monkeypatch.setattr(steps, "LONG", long)
    monkeypatch.setattr(long_steps, "_WORTH_A_CALL", 2)
    moves = 0
    for seed in range(12):
        draw, plan, unit = Random(seed), Plan(16), [1, 0.1][seed % 2]
        jobs = [job(draw.randint(1, 16), draw.randint(1, 20) * unit) for _ in range(40)]
        if seed % 3 == 0:
            jobs.insert(30, job(5, inf))
        for each in jobs:
            plan.reserve(each)
        while len(jobs) > 12:
            plan.release(jobs.pop(draw.randrange(len(jobs))))
            plan._advance(min(held.start for held in plan.reservations.values()))
            before, free, expected = dict(plan.reservations), steps.Steps.copy(plan._nodes), {}
            for each in jobs:
                free.add(*before[each], each.size)
                start = free.earliest(each.size, each.estimate)
                expected[each] = start, start + each.estimate
                free.add(*expected[each], -each.size)
            plan.compress(jobs)
            assert (plan.reservations, list(plan)) == (expected, list(free)), seed
            first = min(expected.values())[0]
            assert plan.first_due() == (first if first == plan.now else inf)
            moves += sum(before[each] != expected[each] for each in jobs)
    assert moves > 1000


def test_the_plan_is_overbooked_for_as_long_as_nodes_are_lacking():
    plan, first, second = Plan(4), job(3, 10), job(2, 10)
    plan.reserve(first)
    assert not plan.overbooked
    plan.reserve(second, 5)
    assert plan.overbooked
    assert plan.overbooked
    plan.release(second)
    assert not plan.overbooked
    plan.occupy(2, 3, 2)
    assert plan.overbooked


def test_a_copy_goes_its_own_way():
    plan, first = Plan(4), job(3, 10)
    plan.reserve(first)
    twin = plan.copy()
    twin.release(first)
    twin.occupy(5, 7, 4)
    assert list(plan) == [(0, 1), (10, 4)]
    assert list(twin) == [(0, 4), (5, 0), (7, 4)]
    assert (len(plan.reservations), len(twin.reservations)) == (1, 0)


def test_a_job_behind_one_that_never_ends_has_no_start():
    plan = Plan(4)
    assert plan.reserve(job(3, inf)) == 0
    assert plan.reserve(job(2, 5)) == inf
    assert plan.fits(job(1, 1000))
    assert not plan.fits(job(1, inf))
