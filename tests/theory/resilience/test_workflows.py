import numpy as np
import pytest
from pytest import approx

from noctule.theory.resilience import Costs, Workflow, expected_time, simulate_workflow
from noctule.theory.resilience.workflows import _replay, list_schedule

COSTS = Costs(60, 60)


def parallel(count, length=36_000, size=1):
    return Workflow([length] * count, [()] * count, [size] * count)


@pytest.mark.parametrize(
    ("tasks", "strategy", "chunks", "mean"),
    [
        (1, "min-exp", 6, 36_673.9),
        (1, "check-more", 6, 36_673.9),
        (1, "basic-check-more", 54, 39_286.2),
        (10, "min-exp", 6, 38_728),
        (10, "check-more", 13, 37_914),
        (10, "basic-check-more", 54, 39_580),
        (1000, "min-exp", 6, 45_721),
        (1000, "check-more", 38, 39_926),
        (1000, "basic-check-more", 54, 40_469),
    ],
)
def test_check_values(tasks, strategy, chunks, mean):
    runs = 100 if tasks == 1000 else 500
    result = simulate_workflow(parallel(tasks), strategy, 16_384, 360_000, COSTS, draws=runs)
    assert set(result.chunks) == {chunks}
    assert result.makespans.mean() == approx(mean, abs=3.5 * result.makespans.std() / runs**0.5)
    if tasks == 1:
        assert chunks * expected_time(36_000 / chunks, 360_000, COSTS) == approx(mean, abs=0.05)


def test_frequent_failures_on_parallel_tasks_agree_with_the_closed_form():
    costs = Costs(3, 10, 7)
    result = simulate_workflow(parallel(2000, 600, 4), "min-exp", 4, 160, costs, draws=3)
    expected = 2000 * 39 * expected_time(600 / 39, 40, costs)
    assert result.makespans.mean() == approx(expected, rel=0.004)


def test_the_other_reading_of_the_factor():
    result = simulate_workflow(
        parallel(10), "check-more", 64, 360_000, COSTS, draws=1, one_plus_log=True
    )
    assert set(result.chunks) == {19}


def test_the_longest_ready_task_that_fits_goes_first():
    workflow = Workflow([5, 9, 5, 2, 7], [(), (), (), (), (0,)], [1, 1, 2, 1, 1])
    schedule = list_schedule(workflow, 3)
    assert schedule.order == [1, 0, 3, 4, 2]
    assert schedule.starts.tolist() == [0, 0, 9, 0, 5]


@pytest.mark.parametrize("seed", range(10))
def test_concurrency_and_replay_on_random_graphs(seed):
    rng = np.random.default_rng(seed)
    parents = [np.flatnonzero(rng.random(task) < 0.08).tolist() for task in range(40)]
    workflow = Workflow(rng.integers(1, 9, 40).tolist(), parents, rng.integers(1, 4, 40).tolist())
    order, starts, ends = schedule = list_schedule(workflow, 6)
    overlaps = (starts[:, None] < ends) & (starts < ends[:, None])
    assert (schedule.concurrency() == overlaps.sum(axis=1)).all()
    assert all(ends[parent] <= starts[task] for task in order for parent in parents[task])
    assert max(((starts <= now) & (now < ends)) @ workflow.sizes for now in starts) <= 6
    assert _replay(workflow, order, workflow.lengths, 6) == schedule.makespan


def test_a_late_task_is_never_overtaken():
    workflow = Workflow([4, 5, 3, 1], [(), (), (0,), (1,)], [1] * 4)
    order = list_schedule(workflow, 2).order
    assert _replay(workflow, order, [10, 5, 3, 8], 2) == 18


def test_impossible_workflows_are_named():
    with pytest.raises(ValueError, match="2 tasks wait on a cycle"):
        list_schedule(Workflow([1, 1], [(1,), (0,)], [1, 1]), 4)
    with pytest.raises(ValueError, match="needs 8 processors"):
        list_schedule(parallel(1, size=8), 4)
    with pytest.raises(ValueError, match="never end"):
        simulate_workflow(parallel(1), "min-exp", 1, 1, COSTS)
